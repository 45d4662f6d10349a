//! The ops in burn's own terms. They run on a GPU, and are what the fused ops are tested against.

use burn_tensor::activation::{relu, sigmoid};
use burn_tensor::backend::Backend;
use burn_tensor::module::{conv1d, max_pool1d};
use burn_tensor::ops::ConvOptions;
use burn_tensor::{Distribution, Tensor};

use crate::ops::{Activation, Adam, Cell, Dropout, EPSILON, Finish, Ops, Recurrence, Sequences, tensor};
use crate::shape::{Lengths, Window};

/// Keeps a row for every step up to the capacity, and masks the padding.
pub(crate) struct Stock;

fn masked<B: Backend>(rows: Tensor<B, 2>, lengths: &Lengths) -> Tensor<B, 2> {
    let ([steps, _], capacity) = (rows.dims(), lengths.capacity);
    if lengths.total() == steps {
        return rows;
    }
    let mask = lengths.each.iter().flat_map(|&length| (0..capacity).map(move |step| f32::from(step < length)));
    let mask = tensor(mask.collect(), [steps, 1], &rows.device());
    rows * mask
}

fn dropped<B: Backend>(rows: Tensor<B, 2>, dropout: Option<Dropout>) -> Tensor<B, 2> {
    let Some(Dropout { share, seed }) = dropout else { return rows };
    B::seed(&rows.device(), seed.0);
    let mask = rows.random_like(Distribution::Bernoulli(f64::from(1.0 - share))) / (1.0 - share);
    rows * mask
}

/// As [sequence, channel, step], with the window's zeros at both ends.
fn padded<B: Backend>(input: Sequences<B>, window: Window) -> Tensor<B, 3> {
    let dense = Stock::unpack(input).swap_dims(1, 2);
    let ([count, channels, _], device) = (dense.dims(), dense.device());
    let zeros = |steps: usize| (steps > 0).then(|| Tensor::zeros([count, channels, steps], &device));
    Tensor::cat([zeros(window.before), Some(dense), zeros(window.after)].into_iter().flatten().collect(), 2)
}

impl<B: Backend> Ops<B> for Stock {
    /// Enough to keep a GPU busy.
    const ANSWERED_STEPS: usize = 1 << 20;

    fn pack(dense: Tensor<B, 3>, lengths: Lengths) -> Sequences<B> {
        Sequences { rows: masked(dense.flatten(0, 1), &lengths), lengths }
    }

    fn unpack(input: Sequences<B>) -> Tensor<B, 3> {
        let shape = [input.lengths.count(), input.lengths.capacity, input.channels()];
        input.rows.reshape(shape)
    }

    fn linear(input: Tensor<B, 2>, weight: Tensor<B, 2>) -> Tensor<B, 2> {
        input.matmul(weight)
    }

    fn convolve(input: Sequences<B>, weight: Tensor<B, 2>, window: Window) -> Sequences<B> {
        let (lengths, shape) = (window.output(&input.lengths), [window.width, input.channels(), weight.dims()[1]]);
        let options = ConvOptions::new([window.stride], [0], [window.dilation], 1);
        let output = conv1d(padded(input, window), weight.reshape(shape).swap_dims(0, 2), None, options);
        Self::pack(output.swap_dims(1, 2), lengths)
    }

    fn finish(input: Sequences<B>, finish: Finish<B>) -> (Sequences<B>, Tensor<B, 2>) {
        let (step, Sequences { rows, lengths }) = (input.channels(), input.with_channels(finish.affine.dims()[1]));
        let moments = finish.moments.unwrap_or_else(|| {
            let mean = rows.clone().sum_dim(0) / lengths.total() as f32;
            let apart = masked(rows.clone() - mean.clone(), &lengths);
            Tensor::cat(vec![mean, (apart.clone() * apart).sum_dim(0) / lengths.total() as f32], 0)
        });
        let pair = |rows: &Tensor<B, 2>| [0, 1].map(|row| rows.clone().narrow(0, row, 1));
        let ([mean, variance], [gain, bias]) = (pair(&moments), pair(&finish.affine));
        let sum = (rows - mean) * (gain / (variance + EPSILON).sqrt()) + bias;
        let sum = finish.residual.into_iter().fold(sum, |sum, residual| residual.reshape(sum.dims()) + sum);
        let rows = match finish.activation {
            Activation::Identity => sum,
            Activation::Relu => relu(sum),
            Activation::Elu => {
                let above = relu(sum.clone());
                (sum - above.clone()).exp() - 1.0 + above
            }
            Activation::Tanh => sum.tanh(),
        };
        (
            Sequences { rows: masked(dropped(rows, finish.dropout), &lengths), lengths }.with_channels(step),
            moments.detach(),
        )
    }

    fn pool(input: Sequences<B>, window: Window, dropout: Option<Dropout>) -> Sequences<B> {
        let lengths = window.output(&input.lengths);
        let output = max_pool1d(padded(input, window), window.width, window.stride, 0, window.dilation, false);
        let Sequences { rows, lengths } = Self::pack(output.swap_dims(1, 2), lengths);
        Sequences { rows: dropped(rows, dropout), lengths }
    }

    fn recur(input: Tensor<B, 3>, weight: Tensor<B, 2>, recurrence: Recurrence) -> Tensor<B, 3> {
        let ([steps, _, count], units, device) = (input.dims(), weight.dims()[1] / 4, input.device());
        let (weight, ones) = (weight.transpose(), Tensor::ones([1, count], &device));
        let mut states = vec![Tensor::<B, 2>::zeros([units, count], &device); steps];
        let (mut state, mut memory) = (states[0].clone(), states[0].clone());
        for step in (0..steps).map(|turn| recurrence.step(turn, steps)) {
            let read = vec![input.clone().narrow(0, step, 1).flatten(0, 1), state.clone(), ones.clone()];
            let gates = weight.clone().matmul(Tensor::cat(read, 0));
            let [first, second, third, fourth] = [0, 1, 2, 3].map(|gate| gates.clone().narrow(0, gate * units, units));
            state = match recurrence.cell {
                Cell::Lstm => {
                    memory = sigmoid(second) * memory + sigmoid(first) * fourth.tanh();
                    sigmoid(third) * memory.clone().tanh()
                }
                Cell::Gru => {
                    let candidate = (third + sigmoid(first) * fourth).tanh();
                    candidate.clone() + sigmoid(second) * (state - candidate)
                }
            };
            states[step] = state.clone();
        }
        Tensor::stack(if recurrence.last_only { vec![state] } else { states }, 0)
    }

    fn descend([weight, mean, square]: [Tensor<B, 2>; 3], gradient: Tensor<B, 2>, adam: Adam) -> [Tensor<B, 2>; 3] {
        let [first, second] = Adam::MEMORY;
        let mean = mean * first + gradient.clone() * (1.0 - first);
        let square = square * second + gradient.clone() * gradient * (1.0 - second);
        [weight * adam.shrink - mean.clone() * adam.rate / (square.clone().sqrt() + Adam::EPSILON), mean, square]
    }
}
