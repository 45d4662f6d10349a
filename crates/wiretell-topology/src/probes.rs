//! What an attacker can measure. The truth stays private.

use rand::RngExt;
use rand_distr::{Binomial, StandardNormal};
use wiretell_core::stats::{mean, quantile};
use wiretell_core::{Pairs, Rng, Seconds, Seed};

use crate::defense::Defense;
use crate::{Network, Plan, Scale};

/// How sure [`probes_to_expose`] is.
const CONFIDENCE: f64 = 0.95;

/// A queue can only lengthen a delay.
#[inline]
pub(crate) fn noise(deviation: Seconds, rng: &mut Rng) -> Seconds {
    deviation * rng.sample::<f64, _>(StandardNormal).max(0.0)
}

/// The probes for each of `pairs` after which, 19 times in 20, one has escaped the defender for every pair.
pub fn probes_to_expose(pairs: usize, missed: f64) -> Option<u64> {
    let each_fails = -(CONFIDENCE.ln() / pairs as f64).exp_m1();
    (missed > 0.0).then(|| (each_fails.ln() / (-missed).ln_1p()).ceil().max(1.0) as u64)
}

/// How repeated probes of one pair become one figure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reduce {
    Least,
    Mean,
    Quantile(f64),
}

/// A defended network, as seen from its source.
pub struct Probes<'a> {
    /// One probe of each pair, as in the paper. The defender catches them all.
    pub once: Pairs,
    network: &'a Network,
    defense: &'a Defense,
    plan: &'a Plan,
    missed: f64,
}

impl<'a> Probes<'a> {
    /// `missed` is the share of probes that the defender fails to recognise.
    pub fn new(network: &'a Network, defense: &'a Defense, plan: &'a Plan, missed: f64, seed: Seed) -> Self {
        let mut rng = seed.rng();
        let once = plan.target.map(|delay| delay + noise(network.scale.noise, &mut rng));
        Self { once, network, defense, plan, missed: if plan.holds_all { 0.0 } else { missed } }
    }

    /// What is known of the delays.
    pub fn scale(&self) -> Scale {
        self.network.scale
    }

    /// Each receiver's end-to-end delay, which ordinary traffic reveals.
    pub fn end_to_end(&self) -> Vec<Seconds> {
        self.plan.end_to_end(self.network)
    }

    /// The probes for each pair that expose them all, if any escape.
    pub fn enough(&self) -> Option<u64> {
        probes_to_expose(self.once.delays.len(), self.missed)
    }

    /// `count` probes of each pair, under the plan or, for an `epoch` after the first, under one drawn anew.
    pub(crate) fn repeated(&self, count: u64, reduce: Reduce, epoch: usize, seed: Seed) -> Pairs {
        let redrawn = (epoch > 0).then(|| self.defense.plan(self.network, seed.derive("plan")));
        let (mut rng, deviation, mut samples) = (seed.rng(), self.network.scale.noise, Vec::new());
        let escapes = Binomial::new(count, self.missed).ok();
        redrawn.as_ref().unwrap_or(self.plan).target.zip(&self.network.shared, |target, truth| {
            let escaped = escapes.map_or(0, |escapes| rng.sample(escapes));
            samples.clear();
            for (delay, count) in [(truth, escaped), (target, count - escaped)] {
                for _ in 0..count {
                    samples.push(delay + noise(deviation, &mut rng));
                    // Half of all probes meet no queue, and none can come in under those.
                    if reduce == Reduce::Least && samples.last() == Some(&delay) {
                        break;
                    }
                }
            }
            match reduce {
                Reduce::Least => wiretell_core::stats::least(&samples),
                Reduce::Mean => mean(&samples),
                Reduce::Quantile(share) => quantile(&mut samples, share),
            }
        })
    }
}
