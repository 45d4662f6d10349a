//! The four small networks of iPET (Shenoi et al., 2023), which read every slot of a window, empty or not.

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;

use super::{Batch, joined};
use crate::layers::Layers;
use crate::ops::Activation::{Identity, Relu, Tanh};
use crate::ops::{Cell, Ops, Recurrence, Sequences};
use crate::shape::{Lengths, Window};

fn every_slot<B: Backend, O: Ops<B>>(batch: &Batch<B>) -> Sequences<B> {
    O::pack(batch.steps.clone(), Lengths::full(batch.lengths.count(), batch.lengths.capacity))
}

/// Joins the silence to what was learnt from the slots, and classifies.
fn head<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    learnt: Tensor<B, 2>,
    batch: Batch<B>,
    (units, dropout): (usize, f32),
    classes: usize,
) -> Sequences<B> {
    let hidden = layers.dense("dense", joined([learnt].into_iter().chain(batch.extras)), units, Tanh.dropping(dropout));
    layers.dense("output", hidden, classes, Identity)
}

pub(super) fn cnn<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, batch: Batch<B>, classes: usize) -> Sequences<B> {
    let mut signal = every_slot::<B, O>(&batch);
    for (name, dropout) in [("layer0", 0.0), ("layer1", 0.5)] {
        signal = layers.convolve(name, signal, 64, Window::plain(3), Relu.dropping(dropout));
    }
    let learnt = layers.flatten(layers.pool("pool", signal, Window::plain(2).strided(2), 0.0));
    head(layers, learnt.rows, batch, (100, 0.0), classes)
}

pub(super) fn mlp<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, batch: Batch<B>, classes: usize) -> Sequences<B> {
    let signal = layers.dense("layer0", every_slot::<B, O>(&batch), 128, Tanh.dropping(0.2));
    let signal = layers.dense("layer1", signal, 32, Tanh);
    let learnt = layers.flatten(signal);
    head(layers, learnt.rows, batch, (100, 0.2), classes)
}

/// The LSTMs read both ways, and the GRUs forwards.
pub(super) fn recurrent<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    batch: Batch<B>,
    cell: Cell,
    units: usize,
    classes: usize,
) -> Sequences<B> {
    let ways = &[("forward", false), ("backward", true)][..if cell == Cell::Lstm { 2 } else { 1 }];
    let mut signal = batch.steps.clone().permute([1, 2, 0]);
    for (layer, last_only) in [false, true].into_iter().enumerate() {
        let read = |&(way, reverse): &(&str, bool)| {
            layers.recur(&format!("layer{layer}.{way}"), signal.clone(), units, Recurrence { cell, reverse, last_only })
        };
        signal = Tensor::cat(ways.iter().map(read).collect(), 1);
    }
    head(layers, signal.flatten::<2>(0, 1).transpose(), batch, (128, 0.2), classes)
}
