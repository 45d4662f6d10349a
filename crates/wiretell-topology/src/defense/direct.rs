//! Searches fake trees for the most distortion that a budget buys.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::{mean, ratio};
use wiretell_core::{Seconds, Seed};

use super::Method;
use super::anneal::{anneal, unit};
use crate::{Network, Plan, Triplets};

pub(super) const ENTRY: Entry<Box<dyn Method>> = Entry {
    name: "direct",
    summary: "anneals a fake tree for the most wrong triplets within the budget",
    source: "",
    params: &[
        Param::new("goal", "triplets", "`mixed` counts lost clades as much as wrong triplets"),
        Param::new("reach", "auto", "the triplet distance past which nothing is paid for; auto is a random tree's"),
        Param::new("steps", "15000", "moves to try"),
    ],
    build: |args| {
        let is_mixed = args.choice("goal", &[("triplets", false), ("mixed", true)])?;
        let reach = args.unless_auto("reach", |key| args.share(key, 0.0..=1.0))?;
        Ok(Box::new(Direct { is_mixed, reach, steps: args.count("steps", 1..=100_000_000)? }))
    },
};

/// What a draft loses for each whole budget that it spends, so that of two equal ones the cheaper wins.
const THRIFT: f64 = 0.05;
/// Random trees whose mean distance is taken for chance.
const RANDOM_TREES: usize = 16;

struct Direct {
    is_mixed: bool,
    reach: Option<f64>,
    steps: usize,
}

impl Method for Direct {
    fn plan(&self, network: &Network, budget: Option<Seconds>, seed: Seed) -> Plan {
        let (truth, budget) = (&network.tree, budget.unwrap_or(network.scale.mean_link));
        let (triplets, mut rng, clades) =
            (Triplets::new(truth), seed.derive("chance").rng(), Vec::from_iter(truth.clades()));
        // An answer that is reliably wrong informs, so nothing is paid past chance. A guess among three pairs gives 2/3.
        let chance =
            || mean(&[(); RANDOM_TREES].map(|()| triplets.distance(&truth.random_like(&mut rng)))).max(2.0 / 3.0);
        let reach = self.reach.unwrap_or_else(chance);
        let unit = unit(network, budget);
        anneal(network, self.steps, budget, seed, |sketch, draft| {
            let mut distortion = draft.distance.min(reach);
            if self.is_mixed {
                let lost = sketch.overlaps(draft, truth, &clades).iter().filter(|&&overlap| overlap < 1.0).count();
                distortion = (distortion + ratio(lost as f64, clades.len() as f64)) / 2.0;
            }
            distortion - THRIFT * draft.cost / unit
        })
    }
}
