//! A defender can only add delay, so the least of many probes is one that it missed.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Error, Result, Seed};

use super::{Attack, Inference, Informed, Prepared, Stranger, rnj};
use crate::Probes;
use crate::defense::Defense;
use crate::probes::Reduce;

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "min-probe",
    summary: "rnj on the least of repeated probes, some of which escape the defender (--missed)",
    source: "",
    params: &[
        Param::new("probes", "auto", "for each pair; auto is enough to expose every pair 19 times in 20"),
        Param::new("reduce", "min", "min, mean, median, or low for the 0.5% quantile"),
        Param::new("plans", "1", "how many plans it meets, if the defender draws them anew"),
    ],
    build: |args| {
        let reductions = [
            ("min", Reduce::Least),
            ("mean", Reduce::Mean),
            ("median", Reduce::Quantile(0.5)),
            ("low", Reduce::Quantile(0.005)),
        ];
        Ok(Attack::Aware(Box::new(MinProbe {
            probes: args.unless_auto("probes", |key| args.count(key, 1..=1_000_000_000))?.map(|count| count as u64),
            reduce: args.choice("reduce", &reductions)?,
            plans: args.count("plans", 1..=1000)?,
        })))
    },
};

/// Probes for each pair where none escapes. They still take the noise away.
const USUAL_PROBES: u64 = 1000;
/// The most probes that are simulated one by one, for all pairs and for one.
const MOST_SIMULATED: [u64; 2] = [1_000_000_000, 10_000_000];

struct MinProbe {
    probes: Option<u64>,
    reduce: Reduce,
    plans: usize,
}

impl MinProbe {
    fn infer(&self, probes: &Probes, seed: Seed) -> Result<Inference> {
        let count = self.probes.or(probes.enough()).unwrap_or(USUAL_PROBES);
        let most = (MOST_SIMULATED[0] / probes.once.delays.len() as u64).min(MOST_SIMULATED[1]);
        if self.reduce != Reduce::Least && count > most {
            return Err(Error::Usage(format!("min-probe: only reduce=min takes more than {most} probes a pair here")));
        }
        let epoch = |epoch: usize| probes.repeated(count, self.reduce, epoch, seed.nth(epoch));
        let least = (1..self.plans).map(epoch).fold(epoch(0), |least, next| least.zip(&next, f64::min));
        // Repeating takes noise away, so shorter links can be told.
        let sharper = (count as f64).powf(0.25).min(4.0);
        Ok(Inference::Tree(rnj(&least, probes.scale().min_link / sharper)))
    }
}

impl Informed for MinProbe {
    fn prepare(&self, _: &Defense, _: &Stranger, _: usize, _: Seed) -> Result<Prepared<'_>> {
        Ok(Box::new(|probes, seed| self.infer(probes, seed)))
    }
}
