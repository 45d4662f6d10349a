//! ChameleonNet, reconstructed from RoTO's description of it.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::ratio;
use wiretell_core::{Seconds, Seed};

use super::Method;
use super::anneal::anneal;
use crate::{Network, Plan, critical_clades};

pub(super) const ENTRY: Entry<Box<dyn Method>> = Entry {
    name: "chameleonnet",
    summary: "a fake tree in which the nodes that serve the most receivers have no likeness (our reconstruction)",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[
        Param::new("weight", "0.1", "the overlap that is worth one mean link of added delay"),
        Param::new("steps", "5000", "moves to try"),
    ],
    build: |args| {
        Ok(Box::new(ChameleonNet {
            weight: args.number("weight", 0.0..=1000.0)?,
            steps: args.count("steps", 1..=100_000_000)?,
        }))
    },
};

struct ChameleonNet {
    weight: f64,
    steps: usize,
}

impl Method for ChameleonNet {
    fn plan(&self, network: &Network, _: Option<Seconds>, seed: Seed) -> Plan {
        let critical = critical_clades(&network.tree);
        anneal(network, self.steps, f64::INFINITY, seed, |sketch, draft| {
            let overlap: f32 = sketch.overlaps(draft, &network.tree, &critical).iter().sum();
            -ratio(overlap.into(), critical.len() as f64) - self.weight * draft.cost / network.scale.mean_link
        })
    }
}
