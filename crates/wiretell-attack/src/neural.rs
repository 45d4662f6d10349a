//! What the neural attacks share: a way to read samples, an architecture, and the settings of the training loop.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Args, Param};
use wiretell_core::{
    Attack, Device, Epoch, Host, Model, Observed, Result, Samples, Scores, Seed, Train, load_state, save_state,
};
use wiretell_nn::{Architecture, Blueprint, Input, Network, Recipe, StoredNetwork};

/// Longer inputs get a smaller batch in proportion, so that a step's memory stops growing.
const FULL_BATCH_STEPS: usize = 20_000;

/// How samples become a network's input. Models store it, so what a stored one computes must never change.
pub(crate) trait Reading: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The most steps, the numbers at each, and the numbers about a whole input.
    fn shape(&self) -> [usize; 3];

    fn encode(&self, sample: &Observed) -> Vec<Input>;
}

/// The defaults of the training loop, spelt as a user would.
pub(crate) struct Defaults {
    pub epochs: &'static str,
    pub batch: &'static str,
    pub rate: &'static str,
    pub patience: &'static str,
    pub smoothing: &'static str,
}

impl Defaults {
    /// An attack's own parameters, and then the loop's seven.
    pub const fn after<const ALL: usize>(self, own: &[Param]) -> [Param; ALL] {
        let common = [
            Param::new("epochs", self.epochs, "most passes over the training samples"),
            Param::new("batch", self.batch, "samples in each step"),
            Param::new("rate", self.rate, "highest learning rate"),
            Param::new("patience", self.patience, "epochs without a gain in validation before it winds up"),
            Param::new("validation", "0.1", "share of each class's training groups that choose the epoch"),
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

struct Neural<F> {
    architecture: Architecture,
    recipe: Recipe,
    choose_reading: F,
}

/// An attack whose reading may be fitted to the training side.
pub(crate) fn neural<R: Reading>(
    architecture: Architecture,
    args: &Args,
    choose_reading: impl Fn(&Train) -> Result<R> + Send + Sync + 'static,
) -> Result<Arc<dyn Attack>> {
    let recipe = Recipe {
        epochs: args.count("epochs", 1..=10_000)?,
        batch: args.count("batch", 2..=4096)?,
        rate: args.number("rate", 1e-7..=1.0)?,
        patience: args.count("patience", 1..=10_000)?,
        validation: args.share("validation", 0.0..=0.5)?,
        balance: args.choice("weights", &[("equal", 0.0), ("root", 0.5), ("balanced", 1.0)])?,
        smoothing: args.share("smoothing", 0.0..=0.5)?,
    };
    Ok(Arc::new(Neural { architecture, recipe, choose_reading }))
}

#[derive(Serialize, Deserialize)]
struct Fitted<R, N> {
    reading: R,
    network: N,
}

impl<R: Reading, F: Fn(&Train) -> Result<R> + Send + Sync> Attack for Neural<F> {
    fn fit(&self, train: &Train, seed: Seed, host: &dyn Host) -> Result<Box<dyn Model>> {
        let reading = (self.choose_reading)(train)?;
        let [steps, channels, extras] = reading.shape();
        let blueprint =
            Blueprint { architecture: self.architecture, steps, channels, extras, classes: train.classes() };
        let batch = (self.recipe.batch * FULL_BATCH_STEPS / steps).clamp(2, self.recipe.batch);
        let encode = |sample: &Observed| reading.encode(sample);
        let network = wiretell_nn::train(train, blueprint, &encode, Recipe { batch, ..self.recipe }, seed, host)?;
        Ok(Box::new(Fitted { reading, network }))
    }

    fn load(&self, state: &[u8], device: Device) -> Result<Box<dyn Model>> {
        let Fitted::<R, StoredNetwork> { reading, network } = load_state(state)?;
        Ok(Box::new(Fitted { network: Network::load(network, reading.shape(), device)?, reading }))
    }

    fn is_deep(&self) -> bool {
        true
    }
}

impl<R: Reading> Model for Fitted<R, Network> {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        self.network.predict(samples, &|sample| self.reading.encode(sample))
    }

    fn learning_curve(&self) -> &[Epoch] {
        self.network.learning_curve()
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(&Fitted { reading: self.reading.clone(), network: self.network.stored() })
    }
}
