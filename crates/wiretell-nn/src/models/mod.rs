//! The architectures. Each is written once, for any back end and either set of ops.

mod albert;
mod bytes;
mod df;
mod packets;
mod pert;
mod robust;
mod slots;
mod varcnn;

use burn_tensor::Tensor;
use burn_tensor::activation::log_softmax;
use burn_tensor::backend::Backend;
use serde::{Deserialize, Serialize};

pub use self::albert::Albert;
pub(crate) use self::albert::{ENCODER, TOKEN_BIASES};
pub use self::bytes::{HAST_BYTES, SQUARE};
use self::packets::Packets;
pub use self::pert::Pert;
use crate::Input;
use crate::layers::Layers;
use crate::ops::{Cell, Ops, Sequences, tensor};
use crate::shape::Lengths;
use crate::tokens::{PACKET_TOKENS, VOCABULARY};

/// A kind of network. Stored models name theirs, so what each computes must never change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Architecture {
    /// Deep Fingerprinting: eight wide convolutions and three dense layers.
    Df,
    /// Var-CNN: a dilated, causal ResNet-18 for each channel.
    VarCnn {
        /// The channels of the first stage. Each later one doubles them.
        width: usize,
    },
    /// Robust Fingerprinting: convolutions over a matrix of two rows, and a mean.
    Robust,
    /// Two narrow convolutions.
    Cnn,
    /// Two bidirectional LSTMs.
    Lstm {
        /// The units of each direction.
        units: usize,
    },
    /// Two GRUs.
    Gru {
        /// The units of each.
        units: usize,
    },
    /// Two dense layers at each step.
    Mlp,
    /// Two wide convolutions over bytes.
    Cnn1d,
    /// Two convolutions over bytes in a square.
    Cnn2d,
    /// HAST-I: two convolutions over one-hot bytes.
    Hast1,
    /// HAST-II: convolutions over each packet's one-hot bytes, and two LSTMs over the packets.
    Hast2,
    /// PERT's classifier.
    Pert(Pert),
    /// PERT's encoder alone. Its logits are a row for each token, and it learns to name the hidden ones.
    Albert(Albert),
}

impl Architecture {
    /// The fewest steps that leave something after its pools.
    pub fn least_steps(self) -> usize {
        match self {
            Self::Df => 596,
            Self::Robust => 64,
            Self::Cnn => 6,
            Self::Cnn2d => SQUARE * SQUARE,
            Self::Hast2 => 1 + HAST_BYTES,
            Self::Pert(_) | Self::Albert(_) => PACKET_TOKENS,
            _ => 1,
        }
    }

    /// Its encoder, if it has one.
    pub fn encoder(self) -> Option<Albert> {
        match self {
            Self::Pert(Pert { encoder, .. }) | Self::Albert(encoder) => Some(encoder),
            _ => None,
        }
    }

    /// Whether its inputs number the rows of a table, and so must not be scaled.
    pub(crate) fn reads_tokens(self) -> bool {
        matches!(self, Self::Hast1 | Self::Hast2 | Self::Pert(_) | Self::Albert(_))
    }

    /// Whether it has batch normalisation.
    pub(crate) fn normalises(self) -> bool {
        matches!(self, Self::Df | Self::VarCnn { .. } | Self::Robust)
    }

    /// Roughly how many numbers a training step holds for each step of each input.
    pub(crate) fn numbers_per_step(self) -> usize {
        match self {
            Self::Df | Self::Cnn | Self::Cnn1d | Self::Cnn2d | Self::Hast1 => 400,
            Self::Hast2 => 3000,
            Self::Pert(Pert { encoder, .. }) => encoder.numbers_per_token(),
            // One token in seven is hidden, and has a probability for every token there is.
            Self::Albert(encoder) => encoder.numbers_per_token() + VOCABULARY / 7,
            Self::Robust | Self::Mlp => 800,
            Self::VarCnn { width } => 30 * width,
            Self::Lstm { units } => 40 * units,
            Self::Gru { units } => 20 * units,
        }
    }
}

/// An architecture with the sizes of its input and output.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Blueprint {
    /// The kind of network.
    pub architecture: Architecture,
    /// The most steps in an input.
    pub steps: usize,
    /// The numbers at each step.
    pub channels: usize,
    /// The numbers about a whole input.
    pub extras: usize,
    /// The classes that it scores.
    pub classes: usize,
}

/// Inputs as tensors.
struct Batch<B: Backend> {
    /// [sequence, step, channel], padded with zeros.
    steps: Tensor<B, 3>,
    lengths: Lengths,
    extras: Option<Tensor<B, 2>>,
}

/// Rows side by side.
fn joined<B: Backend>(parts: impl IntoIterator<Item = Tensor<B, 2>>) -> Sequences<B> {
    Sequences::of_rows(Tensor::cat(parts.into_iter().collect(), 1))
}

impl Blueprint {
    fn batch<B: Backend>(&self, inputs: &[Input], device: &B::Device) -> Batch<B> {
        let (count, full) = (inputs.len(), self.steps * self.channels);
        let mut steps = vec![0.0; count * full];
        steps
            .chunks_mut(full)
            .zip(inputs)
            .for_each(|(row, input)| row[..input.steps.len()].copy_from_slice(&input.steps));
        let each = inputs.iter().map(|input| (input.steps.len() / self.channels).max(1)).collect();
        let extras = || inputs.iter().flat_map(|input| input.extras.iter().copied()).collect();
        Batch {
            steps: tensor(steps, [count, self.steps, self.channels], device),
            lengths: Lengths { each, capacity: self.steps },
            extras: (self.extras > 0).then(|| tensor(extras(), [count, self.extras], device)),
        }
    }

    /// A row of logits for each input.
    pub(crate) fn logits<B: Backend, O: Ops<B>>(
        &self,
        layers: &mut Layers<B, O>,
        inputs: &[Input],
        device: &B::Device,
    ) -> Tensor<B, 2> {
        let (batch, classes) = (|| self.batch(inputs, device), self.classes);
        let slots = self.steps / self.architecture.least_steps();
        let output = match self.architecture {
            Architecture::Df => df::df(layers, batch(), classes),
            Architecture::VarCnn { width } => varcnn::varcnn(layers, batch(), width, classes),
            Architecture::Robust => robust::robust(layers, batch(), classes),
            Architecture::Cnn => slots::cnn(layers, batch(), classes),
            Architecture::Lstm { units } => slots::recurrent(layers, batch(), Cell::Lstm, units, classes),
            Architecture::Gru { units } => slots::recurrent(layers, batch(), Cell::Gru, units, classes),
            Architecture::Mlp => slots::mlp(layers, batch(), classes),
            Architecture::Cnn1d => bytes::cnn1d(layers, batch(), classes),
            Architecture::Cnn2d => bytes::cnn2d(layers, batch(), classes),
            Architecture::Hast1 => bytes::hast1(layers, (inputs, self.steps), classes),
            Architecture::Hast2 => bytes::hast2(layers, (inputs, slots), classes),
            Architecture::Pert(pert) => pert::pert(layers, pert, (inputs, slots), classes),
            Architecture::Albert(albert) => return albert.encode(layers, &Packets::of(inputs, 1), |_| true),
        };
        output.rows
    }

    /// The loss of a batch. `targets` weigh each class's negative log-probability, for each input.
    pub(crate) fn loss<B: Backend, O: Ops<B>>(
        &self,
        layers: &mut Layers<B, O>,
        (inputs, targets): (&[Input], Vec<f32>),
        device: &B::Device,
    ) -> Tensor<B, 1> {
        if let Architecture::Albert(albert) = self.architecture {
            return albert.masked_loss(layers, inputs).flatten(0, 1);
        }
        let logits = self.logits(layers, inputs, device);
        let targets = tensor(targets, logits.dims(), device);
        (log_softmax(logits, 1) * targets).sum().neg()
    }
}
