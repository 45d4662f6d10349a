//! Deep Fingerprinting (Sirinam et al., 2018), which Tik-Tok shares. Pools have no padding, as in WFlib.

use burn_tensor::backend::Backend;

use super::Batch;
use crate::layers::Layers;
use crate::ops::Activation::{Elu, Identity, Relu};
use crate::ops::{Ops, Sequences};
use crate::shape::Window;

pub(super) fn df<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, batch: Batch<B>, classes: usize) -> Sequences<B> {
    let mut signal = O::pack(batch.steps, batch.lengths);
    for (block, (channels, activation)) in [(32, Elu), (64, Relu), (128, Relu), (256, Relu)].into_iter().enumerate() {
        for layer in 0..2 {
            signal = layers.stage(&format!("block{block}.{layer}"), signal, channels, Window::same(8), activation);
        }
        signal = layers.pool(&format!("block{block}"), signal, Window::plain(8).strided(4), 0.1);
    }
    signal = layers.flatten(signal);
    for (name, dropout) in [("dense0", 0.7), ("dense1", 0.5)] {
        signal = layers.linear(name, signal, 512);
        signal = layers.normalise(name, signal, Relu.dropping(dropout));
    }
    layers.dense("output", signal, classes, Identity)
}
