//! What the neural attacks share: a way to read samples, an architecture, and the settings of the training loop.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Args, Param};
use wiretell_core::{
    Attack, Device, Epoch, Host, Model, Observed, Pretrained, Result, Row, Samples, Scores, Seed, Train, View,
    load_state, save_state,
};
use wiretell_nn::{Albert, Architecture, Blueprint, Input, Network, Recipe, StoredNetwork, Weights};

/// Longer inputs get a smaller batch in proportion, so that a step's memory stops growing.
const FULL_BATCH_STEPS: usize = 20_000;
/// Validation scores wander for some epochs while the rate is high.
const LEAST_PATIENCE: usize = 10;

/// How samples become a network's input. Models store it, so what a stored one computes must never change.
pub(crate) trait Reading: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The views that it reads, the usual one first.
    const VIEWS: &[View] = &[View::Sizes];

    /// The most steps, the numbers at each, and the numbers about a whole input.
    fn shape(&self) -> [usize; 3];

    fn encode(&self, sample: &Observed) -> Vec<Input>;
}

/// The defaults of the training loop.
#[derive(Clone, Copy)]
pub(crate) struct Defaults {
    /// What `epochs=auto` gives on large data.
    pub epochs: usize,
    /// The steps that it aims for on small data, where an epoch is only a few.
    pub steps: usize,
    pub batch: &'static str,
    pub rate: &'static str,
    pub validation: &'static str,
    pub smoothing: &'static str,
}

impl Defaults {
    fn epochs_for(self, steps_per_epoch: usize) -> usize {
        (self.steps / steps_per_epoch.max(1)).clamp(self.epochs, 10 * self.epochs)
    }

    /// An attack's own parameters, and then the loop's seven.
    pub const fn after<const ALL: usize>(self, own: &[Param]) -> [Param; ALL] {
        let common = [
            Param::new("epochs", "auto", "most passes over the training samples; `auto` gives more on small data"),
            Param::new("batch", self.batch, "samples in each step"),
            Param::new("rate", self.rate, "highest learning rate"),
            Param::new("patience", "auto", "epochs without a gain in validation before it winds up: a third of all"),
            Param::new("validation", self.validation, "share of each class's training groups that choose the epoch"),
            Param::new("weights", "equal", "`equal` for each sample, `balanced` for each class, or `root` between"),
            Param::new("smoothing", self.smoothing, "share of each label that is spread over all classes"),
        ];
        assert!(ALL == own.len() + common.len());
        let mut all = [common[0]; ALL];
        let (first, rest) = all.split_at_mut(own.len());
        first.copy_from_slice(own);
        rest.copy_from_slice(&common);
        all
    }
}

/// What a SPEC says of the training loop. What it leaves to `auto` is fitted to the data and the network.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    defaults: Defaults,
    epochs: Option<usize>,
    patience: Option<usize>,
    batch: Option<usize>,
    rate: Option<f64>,
    validation: f64,
    balance: f64,
    smoothing: f64,
}

impl Settings {
    pub fn new(defaults: Defaults, args: &Args) -> Result<Self> {
        let epochs = |key| args.unless_auto(key, |key| args.count(key, 1..=10_000));
        Ok(Self {
            defaults,
            epochs: epochs("epochs")?,
            patience: epochs("patience")?,
            batch: args.unless_auto("batch", |key| args.count(key, 2..=4096))?,
            rate: args.unless_auto("rate", |key| args.number(key, 1e-7..=1.0))?,
            validation: args.share("validation", 0.0..=0.5)?,
            balance: args.choice("weights", &[("equal", 0.0), ("root", 0.5), ("balanced", 1.0)])?,
            smoothing: args.share("smoothing", 0.0..=0.5)?,
        })
    }

    fn recipe_for(self, samples: usize, input_steps: usize, encoder: Option<Albert>) -> Recipe {
        let Self { validation, balance, smoothing, .. } = self;
        // A large encoder has the memory for fewer flows at a time.
        let batch = self.batch.unwrap_or(if encoder.is_some_and(|encoder| encoder.hidden > 512) { 8 } else { 32 });
        let rate = self.rate.unwrap_or(encoder.map_or(1e-3, Albert::usual_rate));
        let batch = (batch * FULL_BATCH_STEPS / input_steps).clamp(2, batch);
        let epochs = self.epochs.unwrap_or(self.defaults.epochs_for(samples.div_ceil(batch)));
        let patience = self.patience.unwrap_or((epochs / 3).max(LEAST_PATIENCE));
        Recipe { batch, epochs, patience, rate, validation, balance, smoothing }
    }

    /// Trains a network, whose weights start at random but for those that `learnt` holds.
    pub fn fit<R: Reading>(
        self,
        train: &Train,
        reading: R,
        (architecture, learnt): (Architecture, &Weights),
        seed: Seed,
        host: &dyn Host,
    ) -> Result<Fitted<R, Network>> {
        let [steps, channels, extras] = reading.shape();
        let blueprint = Blueprint { architecture, steps, channels, extras, classes: train.classes() };
        let recipe = self.recipe_for(train.labels().len(), steps, architecture.encoder());
        let network =
            wiretell_nn::train(train, (blueprint, learnt), &|sample| reading.encode(sample), recipe, seed, host)?;
        Ok(Fitted { reading, network, pretrained: None })
    }
}

struct Neural<F> {
    architecture: Architecture,
    settings: Settings,
    choose_reading: F,
}

/// An attack whose reading may be fitted to the training side.
pub(crate) fn neural<R: Reading>(
    architecture: Architecture,
    defaults: Defaults,
    args: &Args,
    choose_reading: impl Fn(&Train) -> Result<R> + Send + Sync + 'static,
) -> Result<Arc<dyn Attack>> {
    Ok(Arc::new(Neural { architecture, settings: Settings::new(defaults, args)?, choose_reading }))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fitted<R, N> {
    reading: R,
    network: N,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pretrained: Option<Pretrained>,
}

pub(crate) fn load<R: Reading>(state: &[u8], device: Device) -> Result<Box<dyn Model>> {
    let Fitted::<R, StoredNetwork> { reading, network, pretrained } = load_state(state)?;
    Ok(Box::new(Fitted { network: Network::load(network, reading.shape(), device)?, reading, pretrained }))
}

impl<R: Reading, F: Fn(&Train) -> Result<R> + Send + Sync> Attack for Neural<F> {
    fn fit(&self, train: &Train, seed: Seed, host: &dyn Host) -> Result<Box<dyn Model>> {
        let (reading, start) = ((self.choose_reading)(train)?, (self.architecture, &Weights::default()));
        Ok(Box::new(self.settings.fit(train, reading, start, seed, host)?))
    }

    fn load(&self, state: &[u8], device: Device) -> Result<Box<dyn Model>> {
        load::<R>(state, device)
    }

    fn is_deep(&self) -> bool {
        true
    }

    fn views(&self) -> &'static [View] {
        R::VIEWS
    }
}

impl<R: Reading> Model for Fitted<R, Network> {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        self.network.predict(samples, &|sample| self.reading.encode(sample))
    }

    fn embed(&self, samples: &Samples) -> Option<Result<Vec<Row>>> {
        Some(self.network.embed(samples, &|sample| self.reading.encode(sample)))
    }

    fn learning_curve(&self) -> &[Epoch] {
        self.network.learning_curve()
    }

    fn pretrained(&self) -> Option<Pretrained> {
        self.pretrained
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(&Fitted {
            reading: self.reading.clone(),
            network: self.network.stored(),
            pretrained: self.pretrained,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_data_gets_more_epochs_and_long_inputs_a_smaller_batch() {
        let defaults = Defaults { epochs: 30, steps: 1500, batch: "", rate: "", validation: "", smoothing: "" };
        let (epochs, patience, batch, rate) = (None, None, Some(32), None);
        let settings =
            Settings { defaults, epochs, patience, batch, rate, validation: 0.1, balance: 0.0, smoothing: 0.0 };
        let found = [(6000, 5000), (800, 5000), (9, 5000), (6000, 40_000)]
            .map(|(samples, steps)| settings.recipe_for(samples, steps, None));
        assert_eq!(
            found.map(|recipe| [recipe.epochs, recipe.patience, recipe.batch]),
            [[30, 10, 32], [60, 20, 32], [300, 100, 32], [30, 10, 16]]
        );
    }
}
