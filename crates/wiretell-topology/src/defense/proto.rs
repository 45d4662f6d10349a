//! ProTO, and the two baselines that build on its random trees. All three are reconstructions.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::{argmax, greatest, mean, ratio};
use wiretell_core::{Pairs, Seconds, Seed};

use super::Method;
use crate::{Network, Plan, Tree, Triplets, cheapest_plan};

pub(super) const PROTO: Entry<Box<dyn Method>> = Entry {
    name: "proto",
    summary: "the cheapest plan for a random fake tree (our reconstruction)",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[],
    build: |_| Ok(Box::new(Proto)),
};

pub(super) const ANTITOMO: Entry<Box<dyn Method>> = Entry {
    name: "antitomo",
    summary: "of many random fake trees, the one that best balances likeness and cost (our reconstruction)",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[Param::new("candidates", "50", "the random trees")],
    build: |args| Ok(Box::new(AntiTomo { candidates: args.count("candidates", 1..=100_000)? })),
};

pub(super) const SECURENT: Entry<Box<dyn Method>> = Entry {
    name: "securent",
    summary: "moves the delays part of the way to a random tree's, keeping their sum (our add-only reconstruction)",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[Param::new("remain", "40%", "the share of the squared distance to the random tree that is left")],
    build: |args| Ok(Box::new(SecureNt { remain: args.share("remain", 0.0..=1.0)? })),
};

fn random_target(network: &Network, seed: Seed) -> (Tree, Pairs) {
    let fake = network.tree.random_like(&mut seed.rng());
    let target = cheapest_plan(&fake, &network.shared, network.scale.min_link);
    (fake, target)
}

struct Proto;

impl Method for Proto {
    fn plan(&self, network: &Network, _: Option<Seconds>, seed: Seed) -> Plan {
        Plan::new(random_target(network, seed).1)
    }
}

struct AntiTomo {
    candidates: usize,
}

impl Method for AntiTomo {
    fn plan(&self, network: &Network, _: Option<Seconds>, seed: Seed) -> Plan {
        let triplets = Triplets::new(&network.tree);
        let figures = |nth: usize| {
            let (fake, target) = random_target(network, seed.nth(nth));
            (triplets.distance(&fake), Plan::new(target).cost(network))
        };
        let (distances, costs): (Vec<f64>, Vec<f64>) = (0..self.candidates).map(figures).unzip();
        let usual = mean(&costs);
        let scores: Vec<f64> =
            distances.iter().zip(costs).map(|(distance, cost)| distance - ratio(cost, usual)).collect();
        Plan::new(random_target(network, seed.nth(argmax(&scores))).1)
    }
}

struct SecureNt {
    remain: f64,
}

impl Method for SecureNt {
    fn plan(&self, network: &Network, _: Option<Seconds>, seed: Seed) -> Plan {
        let (shared, fake) = (&network.shared, random_target(network, seed).1);
        // The authors' gradient steps follow a straight line, so their end has a closed form.
        let (shrink, way) = (ratio(mean(&shared.delays), mean(&fake.delays)), 1.0 - self.remain.sqrt());
        let moved = shared.zip(&fake, |truth, fake| truth + way * (fake * shrink - truth));
        let lift = greatest(&shared.zip(&moved, |truth, moved| truth - moved).delays);
        Plan::new(moved.map(|delay| delay + lift))
    }
}
