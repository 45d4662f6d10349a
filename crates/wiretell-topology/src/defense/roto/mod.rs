//! RoTO: a generator of added delays, trained against a Gibbs attacker.
//!
//! As printed it does not work. `docs/roto.md` lists each departure and its reason.

mod generator;
mod objective;
#[cfg(test)]
mod tests;

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Seconds, Seed};
use wiretell_nn::small::Learner;

use self::generator::{Generator, Kind};
use self::objective::Raised;
use super::Method;
use crate::attack::rnj;
use crate::posterior::{Adversary, betas};
use crate::probes::noise;
use crate::{Network, Plan, Triplets};

pub(super) const ENTRY: Entry<Box<dyn Method>> = Entry {
    name: "roto",
    summary: "a message-passing network raises delays, trained against a Gibbs attacker at its worst confidence",
    source: "RoTO, arXiv 2508.12852, 2025",
    params: &[
        Param::new("lambda", "0.1", "the weight of cost; with a budget, where its search starts"),
        Param::new("iterations", "150", "steps of Adam"),
        Param::new("generator", "gnn", "`mlp` is the paper's ablation, and `free` has a number for each pair"),
        Param::new("sampling", "yes", "`no` trains without noise"),
        Param::new("adversarial", "yes", "`no` trains against a confidence of 1 alone"),
    ],
    build: |args| {
        let is = |key| args.choice(key, &[("yes", true), ("no", false)]);
        Ok(Box::new(Roto {
            lambda: args.number("lambda", 1e-6..=1e6)?,
            iterations: args.count("iterations", 1..=1_000_000)?,
            kind: args.choice("generator", &[("gnn", Kind::Gnn), ("mlp", Kind::Mlp), ("free", Kind::Free)])?,
            is_sampling: is("sampling")?,
            betas: if is("adversarial")? { betas() } else { vec![1.0] },
        }))
    },
};

/// Iterations between two sets of candidates.
const REFRESHED_EVERY: usize = 10;
/// How fast the weight of cost follows what is spent of a budget.
const PACE: f64 = 0.1;

struct Roto {
    lambda: f64,
    iterations: usize,
    kind: Kind,
    is_sampling: bool,
    betas: Vec<f64>,
}

impl Method for Roto {
    fn plan(&self, network: &Network, budget: Option<Seconds>, seed: Seed) -> Plan {
        let (generator, triplets) = (Generator::new(self.kind, network), Triplets::new(&network.tree));
        let (mut learner, mut rng, mut lambda) = (Learner::new(seed.derive("weights")), seed.rng(), self.lambda);
        let deviation = if self.is_sampling { network.scale.noise } else { 0.0 };
        let (mut best, mut adversary) = ((f64::NEG_INFINITY, Plan::new(network.shared.clone())), None);
        for iteration in 0..self.iterations {
            let mut pass = learner.learning();
            let output = generator.run(&mut pass);
            let values: Vec<f64> = output.values().iter().copied().map(f64::from).collect();
            if !values.iter().all(|value| value.is_finite()) {
                break;
            }
            let raised = Raised::new(network, &values);
            adversary.take_if(|_| iteration % REFRESHED_EVERY == 0);
            let adversary =
                adversary.get_or_insert_with(|| Adversary::new(network, &triplets, &raised.target, &mut rng));
            let (_, gradient) =
                raised.loss(adversary, &network.shared.map(|_| noise(deviation, &mut rng)), &self.betas, lambda);
            let lesson = pass.backward(output, gradient.iter().map(|&slope| slope as f32).collect());
            learner.descend(lesson, if self.kind == Kind::Free { 0.1 } else { 0.01 });
            let plan = Plan::new(raised.target);
            let Some(budget) = budget else {
                best.1 = plan;
                continue;
            };
            let cost = plan.cost(network);
            lambda = (lambda * (PACE * (cost / budget - 1.0).min(3.0)).exp()).clamp(1e-6, 1e6);
            let distance = (cost <= budget).then(|| triplets.distance(&rnj(&plan.target, network.scale.min_link)));
            if let Some(distance) = distance.filter(|&distance| distance > best.0) {
                best = (distance, plan);
            }
        }
        best.1
    }
}
