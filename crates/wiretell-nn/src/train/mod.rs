//! The one training loop.

mod checkpoint;
mod feed;
mod schedule;

use wiretell_core::stats::argmax;
use wiretell_core::{Epoch, Error, Host, Result, Seed, Status, Train, load_state, save_state};

use self::checkpoint::{Checkpoint, Course};
use self::feed::{Feed, SHARD_BYTES, hold_out};
pub(crate) use self::schedule::planned_rate;
use self::schedule::{Schedule, is_best};
use crate::input::Scaling;
use crate::{Blueprint, Encode, Input, Lesson, Network, Weights, engine};

/// The samples that scaling is learnt from.
const SCALING_SAMPLES: usize = 2048;
/// About how many steps running moments remember.
const MOMENTS_MEMORY: usize = 50;
/// The batches that moments are measured on anew.
const MEASURED_BATCHES: usize = 4;
/// The most memory that one step may need: six times what the largest default takes.
const MAX_STEP_BYTES: usize = 16 << 30;

/// How to train.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Recipe {
    /// The most passes over the samples.
    pub epochs: usize,
    /// The most samples in a step.
    pub batch: usize,
    /// The highest learning rate.
    pub rate: f64,
    /// Epochs without a gain on the validation groups, after which training winds up.
    pub patience: usize,
    /// The share of each class's groups that validate.
    pub validation: f64,
    /// Each sample counts as its class's size to the power of minus this: 0 for alike, 1 for classes alike.
    pub balance: f64,
    /// The share of each label that is spread over all classes.
    pub smoothing: f64,
}

struct Run<'a> {
    network: Network,
    course: Course,
    feed: Feed<'a>,
    validation: Train<'a>,
    /// For each class, how much one of its samples counts. The mean over samples is 1.
    class_weights: Vec<f64>,
    schedule: Schedule,
    recipe: Recipe,
    key: u128,
    host: &'a dyn Host,
}

fn class_weights(sizes: &[usize], balance: f64) -> Vec<f64> {
    let weights = sizes.iter().map(|&size| (size.max(1) as f64).powf(-balance));
    let total: f64 = weights.clone().zip(sizes).map(|(weight, &size)| weight * size as f64).sum();
    weights.map(|weight| weight * sizes.iter().sum::<usize>() as f64 / total).collect()
}

impl Run<'_> {
    fn targets(&self, places: &[usize]) -> Vec<f32> {
        let (classes, smoothing) = (self.class_weights.len(), self.recipe.smoothing);
        let row = |&place: &usize| {
            let label = self.feed.train.labels()[place];
            let weight = self.class_weights[label] / places.len() as f64;
            let share = move |class| smoothing / classes as f64 + f64::from(class == label) * (1.0 - smoothing);
            (0..classes).map(move |class| (weight * share(class)) as f32)
        };
        places.iter().flat_map(row).collect()
    }

    fn step(&mut self, places: &[usize], inputs: &[Input]) -> Result<()> {
        let (number, steps_per_epoch) = (self.course.step, self.schedule.steps_per_epoch);
        let rate = (self.recipe.rate * self.schedule.rate(number, &self.course.curve)) as f32;
        let seed = self.feed.seed.derive("dropout").nth(number);
        let lesson = Lesson { inputs, targets: self.targets(places), number, rate, seed };
        self.course.losses += f64::from(self.network.engine.learn(lesson));
        self.course.step += 1;
        let loss = self.course.losses / (number % steps_per_epoch + 1) as f64;
        if !loss.is_finite() {
            return Err(Error::Input(format!("training diverged at rate={}; set a lower one", self.recipe.rate)));
        }
        if self.course.step.is_multiple_of(steps_per_epoch) {
            self.end_epoch(loss)?;
        }
        let (course, engine) = (&self.course, &self.network.engine);
        let epochs = self.schedule.epochs(&course.curve);
        self.host.trained(&Status {
            step: course.step,
            steps: epochs * steps_per_epoch,
            epochs,
            loss,
            is_pretraining: false,
            curve: &course.curve,
        });
        let unfinished = || (!self.is_over()).then(|| (engine.weights(), engine.optimiser()));
        self.host.offer_checkpoint(self.key, self.is_over(), &|| {
            save_state(&Checkpoint { course, unfinished: unfinished() })
        });
        Ok(())
    }

    /// In short epochs the running moments stem from other weights. Where a channel hardly varies, normalisation blows
    /// that lag up until the answers are nonsense.
    fn refresh_moments(&mut self) -> Result<()> {
        let epoch = self.course.curve.len();
        let draw = |places: &Vec<usize>| {
            Ok(self.feed.draw(places, epoch)?.into_iter().map(|input| self.network.scaling.applied(input)).collect())
        };
        let batches = self.feed.batches(epoch).iter().take(MEASURED_BATCHES).map(draw).collect::<Result<Vec<_>>>()?;
        self.network.engine.measure(&batches);
        Ok(())
    }

    fn end_epoch(&mut self, loss: f64) -> Result<()> {
        if self.schedule.steps_per_epoch < MOMENTS_MEMORY && self.network.blueprint.architecture.normalises() {
            self.refresh_moments()?;
        }
        let (scores, labels) =
            (self.network.scores(self.validation.samples(), self.feed.encode)?, self.validation.labels());
        let mean = |value: fn(&[f32], usize) -> f64| {
            let weighted =
                scores.iter().zip(labels).map(|(scores, &label)| self.class_weights[label] * value(scores, label));
            (!labels.is_empty())
                .then(|| weighted.sum::<f64>() / labels.iter().map(|&label| self.class_weights[label]).sum::<f64>())
        };
        let validation_loss = mean(|scores, label| -f64::from(scores[label]).ln());
        let validation_accuracy = mean(|scores, label| f64::from(argmax(scores) == label));
        let course = &mut self.course;
        course.losses = 0.0;
        course.curve.push(Epoch { loss, validation_loss, validation_accuracy, kept: false });
        if is_best(&course.curve) {
            let last = course.curve.len() - 1;
            course.curve.iter_mut().enumerate().for_each(|(number, epoch)| epoch.kept = number == last);
            course.best = self.network.engine.weights();
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.course.curve.len() >= self.schedule.epochs(&self.course.curve)
    }

    fn finish_epoch(&mut self) -> Result<()> {
        let (epoch, Blueprint { steps, channels, .. }) = (self.course.curve.len(), self.network.blueprint);
        let shard = (SHARD_BYTES / (self.recipe.batch * steps * channels * size_of::<f32>())).max(1);
        for batches in self.feed.batches(epoch)[self.course.step % self.schedule.steps_per_epoch..].chunks(shard) {
            let mut inputs = self.feed.draw(&batches.concat(), epoch)?.into_iter();
            for places in batches {
                let scaled = inputs.by_ref().take(places.len()).map(|input| self.network.scaling.applied(input));
                self.step(places, &scaled.collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}

pub(crate) fn check_memory(blueprint: &Blueprint, batch: usize) -> Result<()> {
    let each = blueprint.steps * blueprint.architecture.numbers_per_step() * size_of::<f32>();
    if batch * each <= MAX_STEP_BYTES {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "a batch of {batch} would need about {} GiB, over the limit of {}; set batch={} or less",
        (batch * each) >> 30,
        MAX_STEP_BYTES >> 30,
        MAX_STEP_BYTES / each
    )))
}

/// Trains a network, or goes on from the host's checkpoint of the same run. The result is that of the best epoch.
/// Weights start at random, but for those that `learnt` holds.
pub fn train(
    train: &Train,
    (blueprint, learnt): (Blueprint, &Weights),
    encode: &Encode,
    recipe: Recipe,
    seed: Seed,
    host: &dyn Host,
) -> Result<Network> {
    check_memory(&blueprint, recipe.batch.min(train.labels().len()))?;
    let (train, validation) = hold_out(train, recipe.validation, seed);
    let (device, class_weights) = (host.device(), class_weights(&train.class_sizes(), recipe.balance));
    let key = checkpoint::key((blueprint, learnt.checksum(), recipe, seed, device), [&train, &validation], encode)?;
    let feed = Feed { train, encode, batch: recipe.batch, seed };
    let sampled: Vec<usize> = feed.batches(0).into_iter().flatten().take(SCALING_SAMPLES).collect();
    let scaling = Scaling::fit(&feed.draw(&sampled, 0)?, &blueprint);

    // A checkpoint that does not load only costs the time that it would have saved.
    let found = host.checkpoint(key).and_then(|bytes| load_state::<Checkpoint<Course>>(&bytes).ok());
    let (course, unfinished) = found.map(|found| (found.course, found.unfinished)).unwrap_or_default();
    let (weights, optimiser) =
        unfinished.unwrap_or_else(|| (blueprint.first_weights(seed).taking(learnt), Default::default()));
    let mut network = Network { blueprint, scaling, engine: engine(blueprint, weights, device)?, curve: Vec::new() };
    network.engine.restore_optimiser(optimiser);

    let schedule =
        Schedule { epochs: recipe.epochs, steps_per_epoch: feed.steps_per_epoch(), patience: recipe.patience };
    let mut run = Run { network, course, feed, validation, class_weights, schedule, recipe, key, host };
    while !run.is_over() {
        run.finish_epoch()?;
    }
    crate::fused::release();
    Ok(Network { engine: engine(blueprint, run.course.best, device)?, curve: run.course.curve, ..run.network })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_weights_average_one_over_the_samples() {
        assert_eq!(class_weights(&[1, 4, 0], 0.0), [1.0; 3]);
        assert_eq!(class_weights(&[1, 4], 1.0), [2.5, 0.625]);
        assert_eq!(class_weights(&[1, 4], 0.5), [5.0 / 3.0, 2.5 / 3.0]);
    }

    #[test]
    fn a_batch_too_large_for_memory_is_refused_with_one_that_fits() {
        // An input takes 5,000 x 400 x 4 = 8 million bytes.
        let blueprint =
            Blueprint { architecture: crate::Architecture::Df, steps: 5000, channels: 1, extras: 0, classes: 2 };
        assert!(check_memory(&blueprint, 2147).is_ok());
        assert!(check_memory(&blueprint, 2148).unwrap_err().to_string().ends_with("set batch=2147 or less"));
    }
}
