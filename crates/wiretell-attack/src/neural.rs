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
/// Validation scores wander for some epochs while the rate is high.
const LEAST_PATIENCE: usize = 10;

/// How samples become a network's input. Models store it, so what a stored one computes must never change.
pub(crate) trait Reading: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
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
    pub smoothing: &'static str,
}

impl Defaults {
    fn epochs_for(self, steps_per_epoch: usize) -> usize {
        (self.steps / steps_per_epoch.max(1)).clamp(self.epochs, 10 * self.epochs)
    }

    /// An attack's own parameters, and then the loop's seven.
    pub const fn after<const ALL: usize>(self, own: &[Param]) -> [Param; ALL] {
        let common = [
            Param::new(
                "epochs",
                "auto",
                "most passes over the training samples: 30 (varcnn 12), and more on small data",
            ),
            Param::new("batch", self.batch, "samples in each step"),
            Param::new("rate", self.rate, "highest learning rate"),
            Param::new("patience", "auto", "epochs without a gain in validation before it winds up: a third of all"),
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
    defaults: Defaults,
    /// Its epochs and patience are 0 where they are to fit the data.
    recipe: Recipe,
    choose_reading: F,
}

/// An attack whose reading may be fitted to the training side.
pub(crate) fn neural<R: Reading>(
    architecture: Architecture,
    defaults: Defaults,
    args: &Args,
    choose_reading: impl Fn(&Train) -> Result<R> + Send + Sync + 'static,
) -> Result<Arc<dyn Attack>> {
    let unless_auto = |key| args.unless_auto(key, |key| args.count(key, 1..=10_000)).map(Option::unwrap_or_default);
    let recipe = Recipe {
        epochs: unless_auto("epochs")?,
        batch: args.count("batch", 2..=4096)?,
        rate: args.number("rate", 1e-7..=1.0)?,
        patience: unless_auto("patience")?,
        validation: args.share("validation", 0.0..=0.5)?,
        balance: args.choice("weights", &[("equal", 0.0), ("root", 0.5), ("balanced", 1.0)])?,
        smoothing: args.share("smoothing", 0.0..=0.5)?,
    };
    Ok(Arc::new(Neural { architecture, defaults, recipe, choose_reading }))
}

impl<F> Neural<F> {
    fn recipe_for(&self, samples: usize, input_steps: usize) -> Recipe {
        let batch = (self.recipe.batch * FULL_BATCH_STEPS / input_steps).clamp(2, self.recipe.batch);
        let or = |given: usize, fitted: usize| if given == 0 { fitted } else { given };
        let epochs = or(self.recipe.epochs, self.defaults.epochs_for(samples.div_ceil(batch)));
        Recipe { batch, epochs, patience: or(self.recipe.patience, (epochs / 3).max(LEAST_PATIENCE)), ..self.recipe }
    }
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
        let encode = |sample: &Observed| reading.encode(sample);
        let network =
            wiretell_nn::train(train, blueprint, &encode, self.recipe_for(train.labels().len(), steps), seed, host)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_data_gets_more_epochs_and_long_inputs_a_smaller_batch() {
        let defaults = Defaults { epochs: 30, steps: 1500, batch: "", rate: "", smoothing: "" };
        let recipe =
            Recipe { epochs: 0, batch: 32, rate: 0.1, patience: 0, validation: 0.1, balance: 0.0, smoothing: 0.0 };
        let attack = Neural { architecture: Architecture::Df, defaults, recipe, choose_reading: () };
        let found = [(6000, 5000), (800, 5000), (9, 5000), (6000, 40_000)]
            .map(|(samples, steps)| attack.recipe_for(samples, steps));
        assert_eq!(
            found.map(|recipe| [recipe.epochs, recipe.patience, recipe.batch]),
            [[30, 10, 32], [60, 20, 32], [300, 100, 32], [30, 10, 16]]
        );
    }
}
