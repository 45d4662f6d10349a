//! The ops in burn's own terms. They run on a GPU, and are what the fused ops are tested against.

use burn_tensor::activation::{log_softmax, relu, sigmoid, softmax};
use burn_tensor::backend::Backend;
use burn_tensor::module::{conv1d, max_pool1d};
use burn_tensor::ops::ConvOptions;
use burn_tensor::{Distribution, Int, Tensor, TensorData};

use crate::ops::{Activation, Adam, Cell, Dropout, EPSILON, Finish, Gelu, NO_ROW, Ops, Recurrence, Sequences, tensor};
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

fn numbers<B: Backend>(rows: impl Iterator<Item = u32>, device: &B::Device) -> Tensor<B, 1, Int> {
    let rows: Vec<i32> = rows.map(|row| row as i32).collect();
    Tensor::from_data(TensorData::from(&rows[..]), device)
}

/// From sequences that lie end to end to [sequence, head, step, channel], with zeros for padding.
fn by_head<B: Backend>(rows: Tensor<B, 2>, lengths: &Lengths, heads: usize) -> Tensor<B, 4> {
    let padded = |span: std::ops::Range<usize>| {
        span.map(|row| row as u32).chain(std::iter::repeat(NO_ROW)).take(lengths.capacity)
    };
    let shape = [lengths.count(), lengths.capacity, heads, rows.dims()[1] / heads];
    Stock::gather(rows, lengths.spans().into_iter().flat_map(padded).collect(), 1).reshape(shape).swap_dims(1, 2)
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

    fn affine(input: Tensor<B, 2>, weight: Tensor<B, 2>, bias: Tensor<B, 2>) -> Tensor<B, 2> {
        input.matmul(weight) + bias
    }

    fn gather(table: Tensor<B, 2>, rows: Vec<u32>, each: usize) -> Tensor<B, 2> {
        let (device, channels) = (table.device(), table.dims()[1]);
        let mask = tensor(rows.iter().map(|&row| f32::from(row != NO_ROW)).collect(), [rows.len(), 1], &device);
        let found =
            table.select(0, numbers(rows.iter().map(|&row| if row == NO_ROW { 0 } else { row }), &device)) * mask;
        if each == 1 { found } else { found.reshape([rows.len() / each, each, channels]).sum_dim(1).flatten(1, 2) }
    }

    fn gelu(input: Tensor<B, 2>, kind: Gelu) -> Tensor<B, 2> {
        let x = || input.clone();
        let odd = match kind {
            Gelu::Exact => (x() * std::f32::consts::FRAC_1_SQRT_2).erf(),
            Gelu::Tanh => ((x() * x() * Gelu::CUBE + 1.0) * x() * Gelu::SCALE).tanh(),
        };
        (odd + 1.0) * x() * 0.5
    }

    fn layer_norm([first, second]: [Tensor<B, 2>; 2], affine: Tensor<B, 2>, epsilon: f32) -> Tensor<B, 2> {
        let sum = first + second;
        let apart = sum.clone() - sum.mean_dim(1);
        let deviation = ((apart.clone() * apart.clone()).mean_dim(1) + epsilon).sqrt();
        apart / deviation * affine.clone().narrow(0, 0, 1) + affine.narrow(0, 1, 1)
    }

    fn attend(
        queries: Tensor<B, 2>,
        memory: Tensor<B, 2>,
        heads: usize,
        asking: &Lengths,
        lengths: &Lengths,
    ) -> Tensor<B, 2> {
        let (device, channels, steps) = (queries.device(), queries.dims()[1], lengths.capacity);
        let all_heads = memory.dims()[1] / channels * heads;
        let memory = by_head(memory, lengths, all_heads);
        let [keys, values] = [0, all_heads - heads].map(|first| memory.clone().narrow(1, first, heads));
        let mask =
            lengths.each.iter().flat_map(|&length| (0..steps).map(move |step| if step < length { 0.0 } else { -1e30 }));
        let scores = by_head(queries, asking, heads).matmul(keys.swap_dims(2, 3)) / ((channels / heads) as f32).sqrt();
        let weights = softmax(scores + tensor(mask.collect(), [lengths.count(), 1, 1, steps], &device), 3);
        let padded = weights.matmul(values).swap_dims(1, 2).reshape([asking.count() * asking.capacity, channels]);
        let rows = (0..)
            .step_by(asking.capacity)
            .zip(asking.each.iter())
            .flat_map(|(first, &length)| first..first + length as u32);
        padded.select(0, numbers(rows, &device))
    }

    fn token_loss(hidden: Tensor<B, 2>, table: Tensor<B, 2>, biases: Tensor<B, 2>, targets: Vec<u32>) -> Tensor<B, 2> {
        let targets = numbers(targets.into_iter(), &hidden.device()).unsqueeze_dim(1);
        log_softmax(hidden.matmul(table.transpose()) + biases, 1).gather(1, targets).mean_dim(0).neg()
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
