//! One defense on each draw of a network.

use std::borrow::Cow;

use rayon::prelude::*;
use wiretell_core::stats::{greatest, mean, quantile, ratio};
use wiretell_core::{Result, Seed};
use wiretell_topology::attack::{Attack, Inference};
use wiretell_topology::defense::Defense;
use wiretell_topology::{Comparison, Network, Plan, Probes, Tree, expected_divergence};

use super::ms;
use super::results::{Cost, Delay};
use crate::interval::{mean_amount, mean_share};
use crate::results::Estimate;

/// Every defense meets the same networks, noise and attackers' seeds, so that differences are its own.
pub(crate) struct Defended<'a> {
    draws: Vec<(&'a Network, Cow<'a, Plan>)>,
    defense: &'a Defense,
    missed: f64,
    seed: Seed,
}

impl<'a> Defended<'a> {
    /// Plans for each network, unless one plan is `fixed` for all.
    pub fn new(
        networks: &[&'a Network],
        defense: &'a Defense,
        fixed: Option<&'a Plan>,
        missed: f64,
        seed: Seed,
    ) -> Self {
        let planned = |(draw, &network): (usize, &&'a Network)| {
            (
                network,
                fixed.map_or_else(|| Cow::Owned(defense.plan(network, seed.derive("plan").nth(draw))), Cow::Borrowed),
            )
        };
        Self { draws: networks.par_iter().with_max_len(1).enumerate().map(planned).collect(), defense, missed, seed }
    }

    pub fn holds_all(&self) -> bool {
        self.draws[0].1.holds_all
    }

    fn probes(&self, draw: usize) -> Probes<'_> {
        let (network, plan) = &self.draws[draw];
        Probes::new(network, self.defense, plan, self.missed, self.seed.derive("noise").nth(draw))
    }

    /// How an attack does in the first `draws`, and the tree that it gives in the first of them.
    pub fn attacked(&self, attack: &Attack, draws: usize) -> Result<(Vec<Comparison>, Option<Tree>)> {
        let infer = attack.prepare(self.defense, self.draws[0].0, self.seed.derive("rehearsal"))?;
        let attempt = |draw: usize| {
            let inference = infer(&self.probes(draw), self.seed.derive("attack").nth(draw))?;
            let comparison = Comparison::new(&self.draws[draw].0.tree, &inference);
            Ok((comparison, if let (0, Inference::Tree(tree)) = (draw, inference) { Some(tree) } else { None }))
        };
        let (comparisons, mut trees): (Vec<_>, Vec<_>) =
            (0..draws).into_par_iter().with_max_len(1).map(attempt).collect::<Result<_>>()?;
        Ok((comparisons, trees.swap_remove(0)))
    }

    pub fn divergence(&self) -> Estimate {
        let of = |(draw, (network, plan)): (usize, &(&Network, Cow<Plan>))| {
            expected_divergence(
                network,
                &plan.target,
                &self.probes(draw).once,
                self.seed.derive("divergence").nth(draw),
            )
        };
        mean_share(&self.draws.par_iter().enumerate().map(of).collect::<Vec<_>>())
    }

    /// The 99th percentile of the delay that evens out receivers' end-to-end delays.
    pub fn padding_ms(&self) -> f64 {
        let padding = |(network, plan): &(&Network, Cow<Plan>)| {
            let added =
                plan.end_to_end(network).into_iter().zip(network.end_to_end()).map(|(padded, own)| padded - own);
            quantile(&mut added.collect::<Vec<_>>(), 0.99)
        };
        ms(mean(&self.draws.iter().map(padding).collect::<Vec<_>>()))
    }

    pub fn cost(&self, false_positives: f64) -> Cost {
        let each = |of: &dyn Fn(&Network, &Plan) -> f64| {
            self.draws.iter().map(|(network, plan)| of(network, plan)).collect::<Vec<_>>()
        };
        let held = |share: f64| each(&|network, plan| quantile(&mut plan.added(network).delays, share));
        let added = each(&|network, plan| ms(plan.cost(network)));
        Cost {
            bandwidth: 0.0,
            delay_ms: Delay {
                mean: mean(&added),
                p95: ms(mean(&held(0.95))),
                p99: ms(mean(&held(0.99))),
                max: ms(greatest(&held(1.0))),
            },
            added_delay_ms: mean_amount(&added),
            concealment: mean_share(&each(&|network, plan| 1.0 / (1.0 + plan.cost(network) / network.scale.mean_link))),
            ordinary_delay_ms: ms(mean(&each(&|network, plan| plan.ordinary_delay(network, false_positives)))),
            trusted_error: ratio(mean(&added), ms(mean(&each(&|network, _| mean(&network.shared.delays))))),
        }
    }
}
