//! Simulated annealing over fake trees, from the true one.

use rand::RngExt;
use wiretell_core::vector::vectorised;
use wiretell_core::{Seconds, Seed};

use super::sketch::{Draft, Sketch};
use crate::{Network, Plan, cheapest_plan};

/// The first temperature and the last, for a small tree.
const TEMPERATURES: [f64; 2] = [0.03, 0.0002];
/// Past this many receivers a move changes less, so the search runs colder.
const SMALL: f64 = 14.0;
/// What a draft loses for costing twice the budget, at first and at last. It must end up within it.
const OVERSPENDING: [f64; 2] = [0.4, 4.0];

/// The cost by which spending is judged: the budget, or a little where that is next to nothing.
pub(super) fn unit(network: &Network, budget: Seconds) -> Seconds {
    budget + network.scale.mean_link / 30.0
}

/// The cheapest plan for the tree with the highest `score` that costs at most `budget`. If none does, it adds nothing.
pub(super) fn anneal(
    network: &Network,
    steps: usize,
    budget: Seconds,
    seed: Seed,
    score: impl Fn(&Sketch, &Draft) -> f64,
) -> Plan {
    let ((mut sketch, mut kept), mut rng) = (Sketch::new(network), seed.rng());
    let (mut kept_score, mut draft) = (score(&sketch, &kept), Draft::default());
    let (mut best_score, mut best) = (if kept.cost <= budget { kept_score } else { f64::NEG_INFINITY }, kept.clone());
    let mut temperature = TEMPERATURES[0] * (SMALL / network.receivers.len() as f64).min(1.0).powf(1.3);
    let mut fine = OVERSPENDING[0] / unit(network, budget);
    let [cooling, rising] = [TEMPERATURES, OVERSPENDING].map(|[first, last]| (last / first).powf(1.0 / steps as f64));
    for _ in 0..steps {
        (temperature, fine) = (temperature * cooling, fine * rising);
        draft.copy(&kept);
        if !draft.change(&mut rng) {
            continue;
        }
        vectorised(
            #[inline(always)]
            || sketch.measure(&mut draft),
        );
        let new_score = score(&sketch, &draft);
        if new_score > best_score && draft.cost <= budget {
            best.copy(&draft);
            best_score = new_score;
        }
        let gain = new_score - kept_score - fine * ((draft.cost - budget).max(0.0) - (kept.cost - budget).max(0.0));
        if gain >= 0.0 || rng.random::<f64>() < (gain / temperature).exp() {
            std::mem::swap(&mut kept, &mut draft);
            kept_score = new_score;
        }
    }
    let found = best_score.is_finite().then(|| cheapest_plan(&best.tree(), &network.shared, network.scale.min_link));
    Plan::new(found.unwrap_or_else(|| network.shared.clone()))
}
