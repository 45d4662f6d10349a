use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Device, Epoch, Error, Host, Observed, Pretrained, Result, Samples, Seed, Train, View};

/// The features of one sample. NaN stands for an absent value.
pub type Row = Arc<[f32]>;

/// For each sample, a probability for each class.
pub type Scores = Vec<Vec<f32>>;

/// Turns one sample into numbers. It sees nothing else, so its rows may be shared between splits.
pub trait Extractor: Send + Sync {
    /// The name of the feature set. Equal names must mean equal rows.
    fn name(&self) -> &'static str;

    /// The name of each feature.
    fn columns(&self) -> Vec<String>;

    /// The value of each feature.
    fn extract(&self, sample: &Observed) -> Vec<f64>;
}

/// A way to learn what traffic tells.
pub trait Attack: Send + Sync {
    /// Learns from the training side. Scaling, selection and tuning all happen in here.
    fn fit(&self, train: &Train, seed: Seed, host: &dyn Host) -> Result<Box<dyn Model>>;

    /// Restores a model from what [`Model::save`] gave.
    fn load(&self, state: &[u8], device: Device) -> Result<Box<dyn Model>>;

    /// Whether it is a deep attack. A defense that faced none is called provisional.
    fn is_deep(&self) -> bool {
        false
    }

    /// The views that it can read, its usual one first.
    fn views(&self) -> &'static [View] {
        &[View::Sizes]
    }

    /// What it learnt from before it was given any training side.
    fn prior(&self, _host: &dyn Host) -> Result<Prior> {
        Ok(Prior::default())
    }
}

/// The traffic that an attack brings knowledge of.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Prior {
    /// The flows with a packet of one of these [identities](crate::Payload::identity).
    pub flows: HashSet<u64>,
    /// Whether there were others, which no one kept a record of.
    pub has_unrecorded: bool,
}

/// What an attack learnt.
pub trait Model: Send + Sync {
    /// Probabilities for each sample. The greatest is the model's answer.
    fn predict(&self, samples: &Samples) -> Result<Scores>;

    /// For a network, what its last hidden layer makes of each sample.
    fn embed(&self, _samples: &Samples) -> Option<Result<Vec<Row>>> {
        None
    }

    /// The model itself, if it can say what each feature contributes.
    fn explainer(&self) -> Option<&dyn Explain> {
        None
    }

    /// How each epoch went, where it was trained in epochs.
    fn learning_curve(&self) -> &[Epoch] {
        &[]
    }

    /// How pre-training on the training side went, where there was any.
    fn pretrained(&self) -> Option<Pretrained> {
        None
    }

    /// Its state, for [`Attack::load`].
    fn save(&self) -> Result<Vec<u8>>;
}

/// A model that can be asked about rows of named features.
pub trait Explain: Sync {
    /// The features that it reads.
    fn extractor(&self) -> &dyn Extractor;

    /// Probabilities for each row.
    fn scores(&self, rows: &[Row]) -> Scores;

    /// For each row, each feature's Shapley value for the probability of that row's class in `classes`.
    fn shap_values(&self, rows: &[Row], classes: &[usize]) -> Vec<Vec<f64>>;
}

/// Encodes state as MessagePack with field names, which lets a later release add fields.
pub fn save_state(state: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(state).map_err(|error| Error::Input(format!("the model cannot be saved: {error}")))
}

/// Decodes what [`save_state`] gave.
pub fn load_state<T: DeserializeOwned>(state: &[u8]) -> Result<T> {
    rmp_serde::from_slice(state).map_err(|error| Error::Input(format!("the model is damaged: {error}")))
}
