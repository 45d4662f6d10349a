//! A trained network, and what it says of samples.

use serde::{Deserialize, Serialize};
use wiretell_core::stats::softmax;
use wiretell_core::{Device, Epoch, Error, Result, Row, Samples, Scores};

use crate::input::Scaling;
use crate::{Albert, Blueprint, Encode, Engine, Input, Weights, engine};

/// A network as a model file holds it.
#[derive(Serialize, Deserialize)]
pub struct StoredNetwork {
    pub(crate) blueprint: Blueprint,
    pub(crate) scaling: Scaling,
    pub(crate) weights: Weights,
    pub(crate) curve: Vec<Epoch>,
}

/// A network that is ready to answer.
pub struct Network {
    pub(crate) blueprint: Blueprint,
    pub(crate) scaling: Scaling,
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) curve: Vec<Epoch>,
}

impl Network {
    /// Puts a stored network on a device. `shape` is the steps, channels and extras that it will be given.
    pub fn load(stored: StoredNetwork, shape: [usize; 3], device: Device) -> Result<Self> {
        let StoredNetwork { blueprint, scaling, weights, curve } = stored;
        let agrees = shape == [blueprint.steps, blueprint.channels, blueprint.extras] && scaling.suits(&blueprint);
        let is_sound = blueprint.architecture.encoder().is_none_or(Albert::is_sound);
        if !agrees || !is_sound || blueprint.steps < blueprint.architecture.least_steps() {
            return Err(Error::Input("the model is damaged: its sizes disagree".into()));
        }
        Ok(Self { engine: engine(blueprint, weights, device)?, blueprint, scaling, curve })
    }

    /// What [`Self::load`] takes.
    pub fn stored(&self) -> StoredNetwork {
        let (scaling, curve) = (self.scaling.clone(), self.curve.clone());
        StoredNetwork { blueprint: self.blueprint, scaling, weights: self.engine.weights(), curve }
    }

    /// How each epoch of its training went.
    pub fn learning_curve(&self) -> &[Epoch] {
        &self.curve
    }

    /// Each sample's probabilities, from the mean logits of its sequences. Samples stream through in batches.
    pub fn predict(&self, samples: &Samples, encode: &Encode) -> Result<Scores> {
        let scores = self.scores(samples, encode);
        crate::fused::release();
        scores
    }

    /// Each sample's last hidden layer, as the mean over its sequences.
    pub fn embed(&self, samples: &Samples, encode: &Encode) -> Result<Vec<Row>> {
        let rows = self.means(samples, encode, |inputs| self.engine.embeddings(inputs), Row::from);
        crate::fused::release();
        rows
    }

    pub(crate) fn scores(&self, samples: &Samples, encode: &Encode) -> Result<Scores> {
        self.means(samples, encode, |inputs| self.engine.logits(inputs), softmax)
    }

    fn means<T: Send>(
        &self,
        samples: &Samples,
        encode: &Encode,
        answer: impl Fn(&[Input]) -> Vec<f32> + Sync,
        finish: fn(Vec<f32>) -> T,
    ) -> Result<Vec<T>> {
        samples.map_in_batches(self.engine.answered_together(), encode, |batch, scores| {
            // Cover traffic makes one sequence like the last, for weeks.
            let (mut distinct, mut places): (Vec<Input>, Vec<usize>) = Default::default();
            let counts: Vec<usize> = batch.iter().map(Vec::len).collect();
            for input in batch.drain(..).flatten().map(|input| self.scaling.applied(input)) {
                if distinct.last() != Some(&input) {
                    distinct.push(input);
                }
                places.push(distinct.len() - 1);
            }
            let answers = answer(&distinct);
            let width = answers.len() / distinct.len().max(1);
            let mut rows = places.into_iter().map(|place| &answers[place * width..][..width]);
            scores.extend(counts.into_iter().map(|count| {
                let mut mean = vec![0.0; width];
                for row in rows.by_ref().take(count) {
                    mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += value / count as f32);
                }
                finish(mean)
            }));
        })
    }
}
