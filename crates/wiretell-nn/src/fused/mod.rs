//! Our own ops for the processor. Sequences lie end to end, so no work goes into padding. Work is divided by the data
//! alone and summed in order, so results do not depend on the number of threads.

mod attend;
mod buffer;
mod cell;
mod convolve;
mod descend;
mod finish;
mod gather;
mod gelu;
mod glue;
mod layer_norm;
mod linear;
mod matrix;
mod mix;
mod padding;
mod pointwise;
mod pool;
mod recur;
pub mod small;
#[cfg(test)]
mod tests;
mod tiling;
mod token_loss;
mod winograd;

use burn_flex::FlexTensor;
use burn_tensor::{Tensor, TensorPrimitive};

use self::attend::Attend;
pub(crate) use self::buffer::release;
use self::convolve::Convolve;
use self::finish::{Finishing, Forward};
use self::gather::Gather;
use self::glue::{OnCpu, apply, in_order, raw, slice};
use self::layer_norm::LayerNorm;
use self::linear::Linear;
use self::padding::Padding;
use self::pool::Pool;
use self::recur::Recur;
use self::tiling::Tiling;
use self::token_loss::TokenLoss;
use crate::ops::{Adam, Dropout, Finish, Gelu, Ops, Recurrence, Sequences, tensor, values};
use crate::shape::{Lengths, Window};

pub(crate) struct Fused;

fn convolution<B: OnCpu>(
    input: Sequences<B>,
    weight: Tensor<B, 2>,
    window: Window,
    ending: Option<(Forward, Option<FlexTensor>)>,
) -> Sequences<B> {
    let (lengths, outputs) = (window.output(&input.lengths), weight.dims()[1]);
    let mut kernel =
        Convolve::new(Tiling::new(window, lengths.capacity, input.channels(), outputs), &input.lengths, &lengths);
    kernel.ending = ending;
    Sequences { rows: apply(kernel, [raw(input.rows), raw(weight)], [lengths.total(), outputs]), lengths }
}

impl<B: OnCpu> Ops<B> for Fused {
    /// Enough to pay for reading the weights, and few enough for the cache.
    const ANSWERED_STEPS: usize = 1 << 16;

    fn pack(dense: Tensor<B, 3>, lengths: Lengths) -> Sequences<B> {
        let [count, capacity, channels] = dense.dims();
        let shape = [lengths.total(), channels];
        let rows = match shape[0] == count * capacity {
            true => dense.reshape(shape),
            false => apply(Padding { lengths: lengths.clone(), channels, adds: false }, [raw(dense)], shape),
        };
        Sequences { rows, lengths }
    }

    fn unpack(Sequences { rows, lengths }: Sequences<B>) -> Tensor<B, 3> {
        let [total, channels] = rows.dims();
        let shape = [lengths.count(), lengths.capacity, channels];
        match total == shape[0] * shape[1] {
            true => rows.reshape(shape),
            false => apply(Padding { lengths, channels, adds: true }, [raw(rows)], shape),
        }
    }

    fn linear(input: Tensor<B, 2>, weight: Tensor<B, 2>) -> Tensor<B, 2> {
        let ([rows, inputs], [_, outputs]) = (input.dims(), weight.dims());
        apply(Linear { inputs, outputs }, [raw(input), raw(weight)], [rows, outputs])
    }

    fn affine(input: Tensor<B, 2>, weight: Tensor<B, 2>, bias: Tensor<B, 2>) -> Tensor<B, 2> {
        let ([rows, inputs], [_, outputs]) = (input.dims(), weight.dims());
        apply(Linear { inputs, outputs }, [input, weight, bias].map(raw), [rows, outputs])
    }

    fn gather(table: Tensor<B, 2>, rows: Vec<u32>, each: usize) -> Tensor<B, 2> {
        let shape = [rows.len() / each, table.dims()[1]];
        apply(Gather { rows, each, channels: shape[1] }, [raw(table)], shape)
    }

    fn gelu(input: Tensor<B, 2>, kind: Gelu) -> Tensor<B, 2> {
        let shape = input.dims();
        apply(kind, [raw(input)], shape)
    }

    fn layer_norm([first, second]: [Tensor<B, 2>; 2], affine: Tensor<B, 2>, epsilon: f32) -> Tensor<B, 2> {
        let shape = first.dims();
        apply(LayerNorm { channels: shape[1], epsilon }, [first, second, affine].map(raw), shape)
    }

    fn attend(
        queries: Tensor<B, 2>,
        memory: Tensor<B, 2>,
        heads: usize,
        asking: &Lengths,
        lengths: &Lengths,
    ) -> Tensor<B, 2> {
        let shape = queries.dims();
        apply(Attend::new(heads, [shape[1], memory.dims()[1]], asking, lengths), [queries, memory].map(raw), shape)
    }

    fn token_loss(hidden: Tensor<B, 2>, table: Tensor<B, 2>, biases: Tensor<B, 2>, targets: Vec<u32>) -> Tensor<B, 2> {
        let kernel = TokenLoss::new(targets, hidden.dims()[1]);
        apply(kernel, [hidden, table, biases].map(raw), [1, 1])
    }

    fn convolve(input: Sequences<B>, weight: Tensor<B, 2>, window: Window) -> Sequences<B> {
        convolution(input, weight, window, None)
    }

    fn convolve_and_finish(
        input: Sequences<B>,
        weight: Tensor<B, 2>,
        window: Window,
        finish: Finish<B>,
    ) -> (Sequences<B>, Tensor<B, 2>) {
        let Some(moments) = finish.moments.clone().filter(|_| !B::ad_enabled(&weight.device())) else {
            return Self::finish(Self::convolve(input, weight, window), finish);
        };
        let Finish { affine, residual, activation, dropout, .. } = finish;
        let finishing = Finishing { moments: values(moments.clone()), of_batch: false, activation, dropout };
        let ending = (Forward::new(&finishing, &values(affine)), residual.map(|rows| in_order(B::plain(&raw(rows)))));
        (convolution(input, weight, window, Some(ending)), moments)
    }

    fn finish(Sequences { rows, lengths }: Sequences<B>, finish: Finish<B>) -> (Sequences<B>, Tensor<B, 2>) {
        let (Finish { moments, affine, residual, activation, dropout }, shape) = (finish, rows.dims());
        let (of_batch, channels, device, rows) = (moments.is_none(), affine.dims()[1], rows.device(), raw(rows));
        let moments = moments.map_or_else(|| finish::moments(slice(&in_order(B::plain(&rows))), channels), values);
        let used = tensor(moments.clone(), [2, channels], &device);
        let kernel = Finishing { moments, of_batch, activation, dropout };
        let rows = match residual {
            Some(residual) => apply(kernel, [rows, raw(affine), raw(residual)], shape),
            None => apply(kernel, [rows, raw(affine)], shape),
        };
        (Sequences { rows, lengths }, used)
    }

    fn pool(input: Sequences<B>, window: Window, dropout: Option<Dropout>) -> Sequences<B> {
        let (lengths, channels) = (window.output(&input.lengths), input.channels());
        let kernel = Pool { window, dropout, channels, input: input.lengths, output: lengths.clone(), winners: None };
        Sequences { rows: apply(kernel, [raw(input.rows)], [lengths.total(), channels]), lengths }
    }

    fn recur(input: Tensor<B, 3>, weight: Tensor<B, 2>, recurrence: Recurrence) -> Tensor<B, 3> {
        let kernel = Recur::new(recurrence, input.dims(), weight.dims()[1] / 4);
        let shape = kernel.output_shape();
        apply(kernel, [raw(input), raw(weight)], shape)
    }

    fn descend(state: [Tensor<B, 2>; 3], gradient: Tensor<B, 2>, adam: Adam) -> [Tensor<B, 2>; 3] {
        let state =
            descend::descend(state.map(|tensor| B::plain(&raw(tensor)).clone()), B::plain(&raw(gradient)), adam);
        state.map(|plain| Tensor::from_primitive(TensorPrimitive::Float(B::untracked(plain))))
    }
}
