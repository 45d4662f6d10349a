use rand::RngExt;
use wiretell_core::Pairs;

use super::objective::bottlenecks;
use super::*;
use crate::{Delays, Map, Routing, gabriel};

fn network(seed: Seed) -> Network {
    let graph = gabriel(20, seed);
    Routing::new(&graph, Map::new(&graph, Delays::PAPER).unwrap(), None, &[], 0.1).unwrap().draw(seed).unwrap()
}

/// The loss and its gradient as a function of the output, with candidates and noise held still.
fn objective<'a>(network: &'a Network, around: &[f64]) -> impl Fn(&[f64]) -> (f64, Vec<f64>) + use<'a> {
    let mut rng = Seed(9).rng();
    let adversary =
        Adversary::new(network, &Triplets::new(&network.tree), &Raised::new(network, around).target, &mut rng);
    let late = network.shared.map(|_| noise(network.scale.noise, &mut rng));
    move |output| Raised::new(network, output).loss(&adversary, &late, &betas(), 0.1)
}

#[test]
fn the_projection_is_the_closure_by_strongest_paths() {
    let mut rng = Seed(1).rng();
    let raised = Pairs { receivers: 9, delays: (0..36).map(|_| f64::from(rng.random_range(0..12))).collect() };
    let mut closed = raised.clone();
    for via in 0..9 {
        for (a, b) in Pairs::each(9).filter(|&(a, b)| a != via && b != via) {
            closed.delays[Pairs::place(a, b)] = closed.get(a, b).max(closed.get(a, via).min(closed.get(b, via)));
        }
    }
    assert_eq!(bottlenecks(&raised).iter().map(|&at| raised.delays[at as usize]).collect::<Vec<_>>(), closed.delays);
}

#[test]
fn the_objectives_gradient_matches_finite_differences() {
    for seed in (0..5).map(Seed) {
        let (network, mut rng) = (network(seed), seed.rng());
        let output: Vec<f64> = network.shared.delays.iter().map(|_| rng.random_range(-3.0..0.5)).collect();
        let objective = objective(&network, &output);
        let gradient = objective(&output).1;
        assert_eq!(gradient.iter().filter(|slope| **slope != 0.0).count(), network.receivers.len() - 1);
        for (place, slope) in gradient.iter().enumerate() {
            let [up, down] = [1e-6, -1e-6].map(|step| {
                let mut moved = output.clone();
                moved[place] += step;
                objective(&moved).0
            });
            assert!(((up - down) / 2e-6 - slope).abs() < 1e-7, "{place}: {} and {slope}", (up - down) / 2e-6);
        }
    }
}

#[test]
fn every_weights_gradient_matches_finite_differences() {
    let network = network(Seed(2));
    for kind in [Kind::Gnn, Kind::Mlp, Kind::Free] {
        let (generator, mut learner) = (Generator::new(kind, &network), Learner::new(Seed(3)));
        let output = |learner: &Learner| {
            generator.run(&mut learner.answering()).values().iter().copied().map(f64::from).collect::<Vec<_>>()
        };
        let objective = objective(&network, &output(&learner));
        let mut pass = learner.learning();
        let grid = generator.run(&mut pass);
        let lesson = pass.backward(grid, objective(&output(&learner)).1.iter().map(|&slope| slope as f32).collect());
        let gradients = lesson.gradients();
        learner.descend(lesson, 0.0);
        for (weight, gradient) in gradients.iter().enumerate() {
            let place = wiretell_core::stats::argmax(&gradient.iter().map(|slope| slope.abs()).collect::<Vec<_>>());
            // Weights are single precision, and a long step may cross a tie, so the best of three steps counts.
            let errors = [1e-2, 2e-3, 2e-4].map(|step| {
                let [up, down, _] = [step, -2.0 * step, step].map(|amount| {
                    learner.nudge(weight, place, amount);
                    objective(&output(&learner)).0
                });
                ((up - down) / f64::from(2.0 * step) / f64::from(gradient[place]) - 1.0).abs()
            });
            assert!(wiretell_core::stats::least(&errors) < 0.02, "{kind:?}, weight {weight}: {errors:?}");
        }
    }
}
