//! What a long training run needs from the program around it, which owns the clock, the files and the screen.

use serde::{Deserialize, Serialize};

/// Where neural networks run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Device {
    /// The processor.
    #[default]
    Cpu,
    /// An NVIDIA GPU, by its number.
    Cuda(usize),
}

/// One pass over the training samples.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean loss on the batches, as they were learnt from.
    pub loss: f64,
    /// The mean loss on the validation groups, where there are any.
    pub validation_loss: Option<f64>,
    /// The accuracy on them, with classes weighted as in training.
    pub validation_accuracy: Option<f64>,
    /// Whether the model is the one that this epoch left.
    pub kept: bool,
}

/// How pre-training went. Losses are mean cross-entropies of hidden tokens in held-out packets, in nats.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pretrained {
    /// The packets to learn from.
    pub packets: usize,
    /// The batches learnt from.
    pub steps: usize,
    /// The held-out packets that were scored.
    pub held_out: usize,
    /// The encoder's loss.
    pub masked_loss: Option<f64>,
    /// The loss of guessing by how often each token occurs.
    pub frequency_loss: Option<f64>,
}

/// How far a network's training has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Status<'a> {
    /// Batches learnt from, those before an interruption included.
    pub step: usize,
    /// Batches in all, unless it stops early.
    pub steps: usize,
    /// Epochs in all, likewise.
    pub epochs: usize,
    /// The mean loss of this epoch so far.
    pub loss: f64,
    /// Whether it learns without labels.
    pub is_pretraining: bool,
    /// The epochs that are over.
    pub curve: &'a [Epoch],
}

/// The program around a training run. Unless a method is overridden: the processor, no progress and no checkpoints.
pub trait Host: Sync {
    /// Where networks run.
    fn device(&self) -> Device {
        Device::Cpu
    }

    /// The pre-trained encoder at a path that a SPEC names, in the form that `wiretell_nn::Encoder` saves.
    fn encoder(&self, path: &str) -> crate::Result<Vec<u8>> {
        Err(crate::Error::Usage(format!("{path}: this program opens no encoder files")))
    }

    /// Hears of each batch.
    fn trained(&self, _status: &Status) {}

    /// The state last kept under `key`, which stands for all that a run's outcome depends on.
    fn checkpoint(&self, _key: u128) -> Option<Vec<u8>> {
        None
    }

    /// Offers a checkpoint, after each batch. `state` is costly, so call it only where one is due.
    fn offer_checkpoint(&self, _key: u128, _is_final: bool, _state: &dyn Fn() -> crate::Result<Vec<u8>>) {}
}

/// Hears nothing and keeps nothing.
pub struct Silent;

impl Host for Silent {}
