//! What the neural attacks share. Both learn to predict each pair's delay, and hand their predictions to `rnj`.

use rand::RngExt;
use rand_distr::StandardNormal;
use wiretell_core::spec::Args;
use wiretell_core::stats::{deviation, mean};
use wiretell_core::{Pairs, Result, Rng, Seconds};

use crate::Scale;

/// Pairs that go through a network at a time when it only answers.
const ANSWERED: usize = 2048;
/// The most steps unless epochs are given. A large tree has many pairs to each node, and needs few passes.
const USUAL_STEPS: usize = 4000;

/// The share of the learning rate that is left at a step: half a cosine.
pub(super) fn fading(step: usize, steps: usize) -> f64 {
    (1.0 + (std::f64::consts::PI * step as f64 / steps as f64).cos()) / 2.0
}

/// How long and on what a network trains.
pub(super) struct Course {
    epochs: Option<usize>,
    /// The most noise that is added to a batch's targets, as a share of the mean link.
    augment: f64,
}

impl Course {
    pub fn new(args: &Args) -> Result<Self> {
        let epochs = args.unless_auto("epochs", |key| args.count(key, 1..=100_000))?;
        Ok(Self { epochs, augment: args.number("augment", 0.0..=10.0)? })
    }

    /// The batches to learn from.
    pub fn steps(&self, observed: &Pairs, batch: usize, usual_epochs: usize) -> usize {
        let each = observed.delays.len().div_ceil(batch);
        self.epochs.map_or((usual_epochs * each).min(USUAL_STEPS), |epochs| epochs * each)
    }
}

/// An observation, centred and scaled for a network to learn.
pub(super) struct Targets<'a> {
    observed: &'a Pairs,
    centre: Seconds,
    unit: Seconds,
    augment: Seconds,
}

impl<'a> Targets<'a> {
    pub fn new(observed: &'a Pairs, scale: Scale, course: &Course) -> Self {
        let (centre, unit) = (mean(&observed.delays), deviation(&observed.delays).max(scale.mean_link));
        Self { observed, centre, unit, augment: course.augment * scale.mean_link }
    }

    pub fn scaled(&self, delay: Seconds) -> f32 {
        ((delay - self.centre) / self.unit) as f32
    }

    /// The gradient of the mean squared error, against targets with fresh noise of a random strength.
    pub fn gradient(&self, pairs: &[(usize, usize)], predicted: &[f32], rng: &mut Rng) -> Vec<f32> {
        let strength = self.augment * rng.random::<f64>();
        let slope = |(&(a, b), predicted): (&(usize, usize), &f32)| {
            let target = self.scaled(self.observed.get(a, b) + strength * rng.sample::<f64, _>(StandardNormal));
            2.0 * (predicted - target) / pairs.len() as f32
        };
        pairs.iter().zip(predicted).map(slope).collect()
    }

    /// Every pair's delay, as `answer` predicts it.
    pub fn predict(&self, answer: impl FnMut(&[(usize, usize)]) -> Vec<f32>) -> Pairs {
        let pairs: Vec<_> = Pairs::each(self.observed.receivers).collect();
        // A network that has diverged knows no more than the mean.
        let delay = |value: f32| self.centre + if value.is_finite() { f64::from(value) * self.unit } else { 0.0 };
        Pairs {
            receivers: self.observed.receivers,
            delays: pairs.chunks(ANSWERED).flat_map(answer).map(delay).collect(),
        }
    }
}
