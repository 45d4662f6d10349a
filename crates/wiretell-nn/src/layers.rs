//! Layers with named weights. A weight is made when it is first asked for, so a model is one function.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use rand::RngExt;
use wiretell_core::Seed;

use crate::ops::{Activation, Cell, Dropout, EPSILON, Finish, Ops, Recurrence, Sequences, tensor};
use crate::shape::Window;

/// Ends the names of the matrices that multiply, which are the ones that decay.
pub(crate) const WEIGHT: &str = ".weight";
/// Ends the names of tables that a step reads few rows of.
pub(crate) const TABLE: &str = ".table";
/// Ends the names of running means and variances, which are measured and not learnt.
pub(crate) const MOMENTS: &str = ".moments";

pub(crate) type Tensors<B> = BTreeMap<String, Tensor<B, 2>>;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Mode {
    /// Makes the weights: at random, or as zeros where only their shapes matter.
    Declare(Option<Seed>),
    /// With dropout, and with the batch's own moments.
    Learn(Seed),
    /// With the batch's own moments alone.
    Measure,
    Answer,
}

/// One pass through a model.
pub(crate) struct Layers<B: Backend, O> {
    pub tensors: Tensors<B>,
    /// The moments of this batch.
    pub measured: Tensors<B>,
    /// What the last dense layer was given.
    pub hidden: Option<Tensor<B, 2>>,
    mode: Mode,
    device: B::Device,
    ops: PhantomData<O>,
}

/// What ends a layer.
pub(crate) struct Ending<B: Backend> {
    activation: Activation,
    dropout: f32,
    residual: Option<Tensor<B, 2>>,
}

impl<B: Backend> From<Activation> for Ending<B> {
    fn from(activation: Activation) -> Self {
        activation.dropping(0.0)
    }
}

impl Activation {
    pub(crate) fn dropping<B: Backend>(self, share: f32) -> Ending<B> {
        Ending { activation: self, dropout: share, residual: None }
    }

    pub(crate) fn after_adding<B: Backend>(self, residual: Sequences<B>) -> Ending<B> {
        Ending { residual: Some(residual.rows), ..self.into() }
    }
}

impl<B: Backend, O: Ops<B>> Layers<B, O> {
    pub fn new(tensors: Tensors<B>, mode: Mode, device: &B::Device) -> Self {
        Self { tensors, measured: Tensors::new(), hidden: None, mode, device: device.clone(), ops: PhantomData }
    }

    /// A matrix whose value at (row, column) starts as `first` makes it from a draw between -1 and 1.
    fn matrix(&mut self, name: String, shape: [usize; 2], first: impl Fn(usize, usize, f32) -> f32) -> Tensor<B, 2> {
        let made = |name: &String| {
            let Mode::Declare(Some(seed)) = self.mode else { return Tensor::zeros(shape, &self.device) };
            let mut rng = seed.derive(name).rng();
            let places = (0..shape[0]).flat_map(|row| (0..shape[1]).map(move |column| (row, column)));
            let values = places.map(|(row, column)| first(row, column, rng.random::<f32>() * 2.0 - 1.0));
            tensor(values.collect(), shape, &self.device)
        };
        self.tensors.entry(name).or_insert_with_key(made).clone()
    }

    /// Starts uniform within one over the root of its rows, as in PyTorch.
    pub fn weight(&mut self, name: &str, shape: [usize; 2]) -> Tensor<B, 2> {
        self.sparse_weight(name, shape, shape[0])
    }

    /// A weight of which only so many rows count at a time.
    pub fn sparse_weight(&mut self, name: &str, shape: [usize; 2], active: usize) -> Tensor<B, 2> {
        let bound = (active as f32).sqrt().recip();
        self.matrix(name.to_owned() + WEIGHT, shape, |_, _, draw| draw * bound)
    }

    /// Starts with a deviation of 0.02, as in BERT.
    pub fn table(&mut self, name: &str, shape: [usize; 2]) -> Tensor<B, 2> {
        self.matrix(name.to_owned() + TABLE, shape, |_, _, draw| draw * 0.02 * 3f32.sqrt())
    }

    /// A row of biases.
    pub fn zeros(&mut self, name: &str, channels: usize) -> Tensor<B, 2> {
        self.matrix(format!("{name}.bias"), [1, channels], |_, _, _| 0.0)
    }

    /// A row of gains and one of biases.
    fn gains(&mut self, name: &str, channels: usize) -> Tensor<B, 2> {
        self.matrix(format!("{name}.affine"), [2, channels], |row, _, _| f32::from(row == 0))
    }

    /// A dense layer with a bias, and nothing after it.
    pub fn affine(&mut self, name: &str, input: Tensor<B, 2>, outputs: usize) -> Tensor<B, 2> {
        let [weight, bias] = self.affine_parts(name, [input.dims()[1], outputs]);
        O::affine(input, weight, bias)
    }

    /// Such a layer's weight and bias.
    pub fn affine_parts(&mut self, name: &str, shape: [usize; 2]) -> [Tensor<B, 2>; 2] {
        [self.weight(name, shape), self.zeros(name, shape[1])]
    }

    pub fn layer_norm(
        &mut self,
        name: &str,
        input: Tensor<B, 2>,
        residual: Tensor<B, 2>,
        epsilon: f32,
    ) -> Tensor<B, 2> {
        let affine = self.gains(name, input.dims()[1]);
        O::layer_norm([input, residual], affine, epsilon)
    }

    /// What to drop, while learning.
    pub fn dropout(&self, name: &str, share: f32) -> Option<Dropout> {
        let Mode::Learn(seed) = self.mode else { return None };
        (share > 0.0).then(|| Dropout { share, seed: seed.derive(name) })
    }

    /// Batch normalisation, and then the ending.
    fn normalisation(&mut self, name: &str, channels: usize, ending: Ending<B>) -> Finish<B> {
        let affine = self.gains(name, channels);
        let running = self.matrix(name.to_owned() + MOMENTS, [2, channels], |row, _, _| f32::from(row == 1));
        let (moments, Ending { activation, dropout, residual }) =
            ((!matches!(self.mode, Mode::Learn(_) | Mode::Measure)).then_some(running), ending);
        Finish { moments, affine, residual, activation, dropout: self.dropout(name, dropout) }
    }

    /// A bias, and then the ending.
    fn bias(&mut self, name: &str, channels: usize, Ending { activation, dropout, residual }: Ending<B>) -> Finish<B> {
        let bias = self.zeros(name, channels);
        let row = |value: f32| Tensor::full([1, channels], value, &self.device);
        let (neutral, affine) =
            (Tensor::cat(vec![row(0.0), row(1.0 - EPSILON)], 0), Tensor::cat(vec![row(1.0), bias], 0));
        Finish { moments: Some(neutral), affine, residual, activation, dropout: self.dropout(name, dropout) }
    }

    fn note(&mut self, name: &str, (output, moments): (Sequences<B>, Tensor<B, 2>)) -> Sequences<B> {
        self.measured.insert(name.to_owned() + MOMENTS, moments);
        output
    }

    /// The same dense product at each step.
    pub fn linear(&mut self, name: &str, input: Sequences<B>, outputs: usize) -> Sequences<B> {
        let weight = self.weight(name, [input.channels(), outputs]);
        Sequences { rows: O::linear(input.rows, weight), ..input }
    }

    pub fn normalise(&mut self, name: &str, input: Sequences<B>, ending: impl Into<Ending<B>>) -> Sequences<B> {
        let finish = self.normalisation(name, input.channels(), ending.into());
        self.note(name, O::finish(input, finish))
    }

    /// A dense layer with a bias.
    pub fn dense(
        &mut self,
        name: &str,
        input: Sequences<B>,
        outputs: usize,
        ending: impl Into<Ending<B>>,
    ) -> Sequences<B> {
        self.hidden = Some(input.rows.clone());
        let products = self.linear(name, input, outputs);
        self.biased(name, products, ending)
    }

    pub fn biased(&mut self, name: &str, input: Sequences<B>, ending: impl Into<Ending<B>>) -> Sequences<B> {
        let finish = self.bias(name, input.channels(), ending.into());
        O::finish(input, finish).0
    }

    /// A convolution with a bias.
    pub fn convolve(
        &mut self,
        name: &str,
        input: Sequences<B>,
        outputs: usize,
        window: Window,
        ending: Ending<B>,
    ) -> Sequences<B> {
        let weight = self.weight(name, [window.width * input.channels(), outputs]);
        O::convolve_and_finish(input, weight, window, self.bias(name, outputs, ending)).0
    }

    /// A convolution and its batch normalisation, which makes a bias needless.
    pub fn stage(
        &mut self,
        name: &str,
        input: Sequences<B>,
        outputs: usize,
        window: Window,
        ending: impl Into<Ending<B>>,
    ) -> Sequences<B> {
        let weight = self.weight(name, [window.width * input.channels(), outputs]);
        self.stage_with(name, input, (weight, window), outputs, ending)
    }

    /// A stage with any weights. Each output step may hold several runs of `channels`, which are normalised as one.
    pub fn stage_with(
        &mut self,
        name: &str,
        input: Sequences<B>,
        (weight, window): (Tensor<B, 2>, Window),
        channels: usize,
        ending: impl Into<Ending<B>>,
    ) -> Sequences<B> {
        let finish = self.normalisation(name, channels, ending.into());
        self.note(name, O::convolve_and_finish(input, weight, window, finish))
    }

    pub fn pool(&self, name: &str, input: Sequences<B>, window: Window, dropout: f32) -> Sequences<B> {
        O::pool(input, window, self.dropout(name, dropout))
    }

    /// Each sequence as one row, with zeros for its padding.
    pub fn flatten(&self, input: Sequences<B>) -> Sequences<B> {
        Sequences::of_rows(O::unpack(input).flatten(1, 2))
    }

    /// Each sequence's mean over its own steps.
    pub fn average(&self, input: Sequences<B>) -> Sequences<B> {
        let steps = input.lengths.each.iter().map(|&length| length as f32).collect();
        let steps = tensor(steps, [input.lengths.count(), 1], &self.device);
        Sequences::of_rows(O::unpack(input).sum_dim(1).flatten(1, 2) / steps)
    }

    /// From [step, channel, sequence] to [step, unit, sequence].
    pub fn recur(&mut self, name: &str, input: Tensor<B, 3>, units: usize, recurrence: Recurrence) -> Tensor<B, 3> {
        let (channels, bound) = (input.dims()[1], (units as f32).sqrt().recip());
        let (shape, is_gru) = ([channels + units + 1, 4 * units], recurrence.cell == Cell::Gru);
        // A GRU's candidate has one part that reads the input alone, and one that reads the state alone.
        let used = |row: usize, column: usize| match column / units {
            2 if is_gru => f32::from(!(channels..channels + units).contains(&row)),
            3 if is_gru => f32::from(row >= channels),
            _ => 1.0,
        };
        // The second gate keeps the memory. Starting it open lets gradients reach the early steps.
        let opened = |row: usize, column: usize| f32::from(row == channels + units && column / units == 1);
        let first = |row, column, draw: f32| draw * bound * used(row, column) + opened(row, column);
        let mut weight = self.matrix(name.to_owned() + WEIGHT, shape, first);
        if is_gru && matches!(self.mode, Mode::Learn(_)) {
            let mask = (0..shape[0]).flat_map(|row| (0..shape[1]).map(move |column| used(row, column)));
            weight = weight * tensor(mask.collect(), shape, &self.device);
        }
        O::recur(input, weight, recurrence)
    }
}
