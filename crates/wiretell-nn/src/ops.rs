//! What models are made of. There are two sets: our fused ops for the processor, and burn's own for any back end.

use burn_tensor::backend::Backend;
use burn_tensor::{Tensor, TensorData};
use serde::{Deserialize, Serialize};
use wiretell_core::Seed;

use crate::shape::{Lengths, Window};

/// Added to a variance before dividing by its root.
pub(crate) const EPSILON: f32 = 1e-5;

/// Stands for a row of zeros among the numbers of rows.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// A batch of sequences, with a row for each step and a column for each channel. Whether there are rows for padding is
/// up to the ops that made it. Where every sequence is full, there is no difference.
#[derive(Clone)]
pub(crate) struct Sequences<B: Backend> {
    pub rows: Tensor<B, 2>,
    pub lengths: Lengths,
}

impl<B: Backend> Sequences<B> {
    /// Each row as a sequence of one step.
    pub fn of_rows(rows: Tensor<B, 2>) -> Self {
        Self { lengths: Lengths::full(rows.dims()[0], 1), rows }
    }

    pub fn channels(&self) -> usize {
        self.rows.dims()[1]
    }

    /// The same numbers, with steps split or joined so that each has `channels`.
    pub fn with_channels(self, channels: usize) -> Self {
        let [rows, before] = self.rows.dims();
        let lengths = self.lengths.map(|length| length * before / channels);
        Self { rows: self.rows.reshape([rows * before / channels, channels]), lengths }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activation {
    Identity,
    Relu,
    Elu,
    Tanh,
}

/// A value times the chance that a normal variable lies below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gelu {
    /// By the error function.
    Exact,
    /// By tanh of a cubic, as in ALBERT.
    Tanh,
}

impl Gelu {
    /// The root of 2 / pi.
    pub(crate) const SCALE: f32 = 0.797_884_6;
    pub(crate) const CUBE: f32 = 0.044_715;
}

/// Zeroes a share of values and scales the others up to match.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Dropout {
    pub share: f32,
    pub seed: Seed,
}

/// What follows a product: `dropout(activation(normalised * gain + bias + residual))`. A step may hold several runs of
/// its channels, as an image's column does.
pub(crate) struct Finish<B: Backend> {
    /// A row of each channel's mean and one of its variance. Without them, the batch's own are used.
    pub moments: Option<Tensor<B, 2>>,
    /// A row of each channel's gain and one of its bias.
    pub affine: Tensor<B, 2>,
    pub residual: Option<Tensor<B, 2>>,
    pub activation: Activation,
    pub dropout: Option<Dropout>,
}

/// A recurrent cell. Its weights have a row for each input, each unit and the bias, and four columns for each unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cell {
    /// The columns are the input, forget and output gates, and the candidate.
    Lstm,
    /// The columns are the reset and update gates, and the candidate's parts from the input and from the state.
    Gru,
}

/// One pass of a cell over full sequences.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Recurrence {
    pub cell: Cell,
    pub reverse: bool,
    /// Whether to give the final state alone.
    pub last_only: bool,
}

impl Recurrence {
    /// The step that is read in some turn.
    pub fn step(self, turn: usize, steps: usize) -> usize {
        if self.reverse { steps - 1 - turn } else { turn }
    }
}

/// The coefficients of one AdamW step, with the correction for its early bias folded into `rate`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Adam {
    pub rate: f32,
    /// What weight decay leaves of a weight.
    pub shrink: f32,
}

impl Adam {
    pub const MEMORY: [f32; 2] = [0.9, 0.999];
    pub const EPSILON: f32 = 1e-8;

    /// Those of the step numbered `count`, from 1.
    pub fn at_step(count: f32, rate: f32, decay: f32) -> Self {
        let [first, second] = Self::MEMORY.map(|memory| 1.0 - memory.powf(count));
        Self { rate: rate * second.sqrt() / first, shrink: 1.0 - rate * decay }
    }
}

pub(crate) trait Ops<B: Backend> {
    /// About how many steps are best answered at a time.
    const ANSWERED_STEPS: usize;

    /// Takes the first steps of a tensor of [sequence, step, channel].
    fn pack(dense: Tensor<B, 3>, lengths: Lengths) -> Sequences<B>;

    /// The reverse of `pack`, with zeros for padding.
    fn unpack(input: Sequences<B>) -> Tensor<B, 3>;

    /// The matrix product.
    fn linear(input: Tensor<B, 2>, weight: Tensor<B, 2>) -> Tensor<B, 2>;

    /// The matrix product plus a row.
    fn affine(input: Tensor<B, 2>, weight: Tensor<B, 2>, bias: Tensor<B, 2>) -> Tensor<B, 2>;

    /// A row for every `each` of `rows`: the sum of those rows of the table.
    fn gather(table: Tensor<B, 2>, rows: Vec<u32>, each: usize) -> Tensor<B, 2>;

    fn gelu(input: Tensor<B, 2>, kind: Gelu) -> Tensor<B, 2>;

    /// Normalises each row of a sum. `affine` is a row of gains and one of biases.
    fn layer_norm(terms: [Tensor<B, 2>; 2], affine: Tensor<B, 2>, epsilon: f32) -> Tensor<B, 2>;

    /// Attention of each sequence's queries to its own memory, whose rows hold a key and then a value, or one thing that
    /// is both. Sequences lie end to end.
    fn attend(
        queries: Tensor<B, 2>,
        memory: Tensor<B, 2>,
        heads: usize,
        asking: &Lengths,
        lengths: &Lengths,
    ) -> Tensor<B, 2>;

    /// The mean cross-entropy of each row's target, where a token's logit is the product with its row plus its bias.
    fn token_loss(hidden: Tensor<B, 2>, table: Tensor<B, 2>, biases: Tensor<B, 2>, targets: Vec<u32>) -> Tensor<B, 2>;

    /// `weight` has a row for each tap and input channel, in that order, and a column for each output channel.
    fn convolve(input: Sequences<B>, weight: Tensor<B, 2>, window: Window) -> Sequences<B>;

    /// Gives the result and the moments that it used.
    fn finish(input: Sequences<B>, finish: Finish<B>) -> (Sequences<B>, Tensor<B, 2>);

    /// The two in one, which ops may do faster.
    fn convolve_and_finish(
        input: Sequences<B>,
        weight: Tensor<B, 2>,
        window: Window,
        finish: Finish<B>,
    ) -> (Sequences<B>, Tensor<B, 2>) {
        Self::finish(Self::convolve(input, weight, window), finish)
    }

    /// The greatest value in each window. Padding counts as zero.
    fn pool(input: Sequences<B>, window: Window, dropout: Option<Dropout>) -> Sequences<B>;

    /// From [step, channel, sequence] to [step, unit, sequence].
    fn recur(input: Tensor<B, 3>, weight: Tensor<B, 2>, recurrence: Recurrence) -> Tensor<B, 3>;

    /// Moves a weight, and the running means of its gradient and of that gradient's square.
    fn descend(state: [Tensor<B, 2>; 3], gradient: Tensor<B, 2>, adam: Adam) -> [Tensor<B, 2>; 3];
}

pub(crate) fn tensor<B: Backend, const D: usize>(values: Vec<f32>, shape: [usize; D], on: &B::Device) -> Tensor<B, D> {
    Tensor::from_data(TensorData::new(values, shape), on)
}

pub(crate) fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().expect("every tensor holds f32")
}
