//! NeuTomography, adapted: the original predicts unmeasured paths between known nodes, and finds no hidden ones.

use rand::seq::SliceRandom;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Seed};
use wiretell_nn::small::{Grid, Learner, Pass};

use super::regression::{Course, Targets, fading};
use super::{Attack, Tomography, rnj};
use crate::{Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "neutomography",
    summary: "rnj on a perceptron's predictions of each pair's delay (our adaptation)",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[
        Param::new("epochs", "auto", "passes over the pairs; auto is 150, or 4,000 steps where that is less"),
        Param::new("augment", "0.25", "the most noise added in training, as a share of the mean link"),
    ],
    build: |args| Ok(Attack::Unaware(Box::new(NeuTomography(Course::new(args)?)))),
};

const WIDTHS: [usize; 4] = [128, 256, 128, 64];
const DROPOUT: f32 = 0.2;
const RATE: f64 = 0.005;
const BATCH: usize = 64;
const USUAL_EPOCHS: usize = 150;

struct NeuTomography(Course);

/// With `dropout`, it is for learning.
fn network(pass: &mut Pass, receivers: usize, pairs: &[(usize, usize)], dropout: Option<Seed>) -> Grid {
    // A pair is a vector with two ones, so the first layer is a sum of two rows.
    let ends = pairs.iter().flat_map(|&(a, b)| [a as u32, b as u32]).collect();
    let mut rows = pass.weight([receivers, WIDTHS[0]], 0.0, 0.5).gather(ends, 2);
    for (layer, width) in WIDTHS[1..].iter().copied().chain([1]).enumerate() {
        let active = match dropout {
            Some(seed) => rows.relu_dropping(DROPOUT, seed.nth(layer)),
            None => rows.relu(),
        };
        rows = pass.dense(&active, width);
    }
    rows
}

impl Tomography for NeuTomography {
    fn tree(&self, observed: &Pairs, scale: Scale, seed: Seed) -> Tree {
        let (receivers, targets) = (observed.receivers, Targets::new(observed, scale, &self.0));
        let (mut learner, mut rng) = (Learner::new(seed.derive("weights")), seed.rng());
        let (mut pairs, steps) = (Vec::from_iter(Pairs::each(receivers)), self.0.steps(observed, BATCH, USUAL_EPOCHS));
        for step in 0..steps {
            let batch = pairs.partial_shuffle(&mut rng, BATCH).0;
            let mut pass = learner.learning();
            // Dropout blurs delays by more than a link, so the second half of training does without.
            let output = network(&mut pass, receivers, batch, (2 * step < steps).then(|| seed.nth(step)));
            let gradient = targets.gradient(batch, output.values(), &mut rng);
            let lesson = pass.backward(output, gradient);
            learner.descend(lesson, RATE * fading(step, steps));
        }
        rnj(
            &targets.predict(|pairs| network(&mut learner.answering(), receivers, pairs, None).values().to_vec()),
            scale.min_link,
        )
    }
}
