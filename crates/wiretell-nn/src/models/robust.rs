//! Robust Fingerprinting (Shen et al., 2023), as in WFlib. Its input is a matrix of two rows: our two channels.

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;

use super::Batch;
use crate::layers::Layers;
use crate::ops::Activation::Relu;
use crate::ops::{Ops, Sequences};
use crate::shape::Window;

const WIDE: Window = Window { before: 1, after: 1, ..Window::plain(6) };

/// A 3 x 6 convolution of an image two rows high. Each step holds the channels of the upper row and then of the lower,
/// so it is a plain convolution whose weights repeat, and the third of the work that would fall on padding is spared.
fn stage_of_two_rows<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    name: &str,
    input: Sequences<B>,
    outputs: usize,
) -> Sequences<B> {
    let inputs = input.channels() / 2;
    let weight = layers.weight(name, [3 * WIDE.width * inputs, outputs]).reshape([3, WIDE.width, inputs, outputs]);
    let [above, level, below] = [0, 1, 2].map(|row| weight.clone().narrow(0, row, 1));
    let (upper, lower) = (Tensor::cat(vec![level.clone(), below], 2), Tensor::cat(vec![above, level], 2));
    layers.stage_with(name, input, (Tensor::cat(vec![upper, lower], 3).flatten(0, 2), WIDE), outputs, Relu)
}

/// Halves the channels by putting the second half after the first in time, as the authors' reshape does.
fn folded<B: Backend, O: Ops<B>>(input: Sequences<B>) -> Sequences<B> {
    let lengths = input.lengths.map(|length| input.lengths.capacity + length);
    O::pack(Tensor::cat(O::unpack(input).chunk(2, 2), 1), lengths)
}

pub(super) fn robust<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    batch: Batch<B>,
    classes: usize,
) -> Sequences<B> {
    let mut signal = O::pack(batch.steps, batch.lengths);
    for (block, channels) in [32, 64].into_iter().enumerate() {
        for layer in 0..2 {
            signal = stage_of_two_rows(layers, &format!("image{block}.{layer}"), signal, channels);
        }
        // The second pool is 2 x 2: two steps of both rows.
        let (step, width) = if block == 0 { (2 * channels, 3) } else { (channels, 4) };
        signal =
            layers.pool(&format!("image{block}"), signal.with_channels(step), Window::plain(width).strided(width), 0.1);
    }
    signal = folded::<B, O>(signal);
    for (block, channels) in [[128, 128], [256, 256], [512, classes]].into_iter().enumerate() {
        if block > 0 {
            signal = layers.pool(&format!("block{block}"), signal, Window::plain(3).strided(3), 0.3);
        }
        for (layer, channels) in channels.into_iter().enumerate() {
            signal = layers.stage(&format!("block{block}.{layer}"), signal, channels, Window::same(3), Relu);
        }
    }
    layers.average(signal)
}
