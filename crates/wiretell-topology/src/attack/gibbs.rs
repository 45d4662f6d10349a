//! The paper's own attacker, without the truth among its candidates.

use rand::RngExt;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Seed};

use super::{Attack, Tomography, rnj};
use crate::posterior::{candidates, fits, posterior};
use crate::{Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "gibbs",
    summary: "draws from a Gibbs posterior over rnj's tree, its neighbours and the star",
    source: "RoTO, arXiv 2508.12852, 2025",
    params: &[
        Param::new("beta", "auto", "its confidence; auto makes the posterior that of the true noise"),
        Param::new("candidates", "50", "the most trees that it weighs"),
    ],
    build: |args| {
        let beta = args.unless_auto("beta", |key| args.number(key, 0.0..=MOST_BETA))?;
        Ok(Attack::Unaware(Box::new(Gibbs { beta, candidates: args.count("candidates", 2..=1000)? })))
    },
};

const MOST_BETA: f64 = 1e6;

struct Gibbs {
    beta: Option<f64>,
    candidates: usize,
}

impl Tomography for Gibbs {
    fn tree(&self, observed: &Pairs, scale: Scale, seed: Seed) -> Tree {
        let mut rng = seed.rng();
        let mut trees = candidates(&[(&rnj(observed, scale.min_link), self.candidates - 2)], &mut rng);
        let beta = self.beta.unwrap_or(((scale.mean_link / scale.noise).powi(2) / 2.0).min(MOST_BETA));
        let (shares, mut rest) = (posterior(&fits(&trees, observed, scale), beta, scale), rng.random::<f64>());
        let drawn = shares.iter().position(|share| {
            rest -= share;
            rest < 0.0
        });
        trees.swap_remove(drawn.unwrap_or(shares.len() - 1))
    }
}
