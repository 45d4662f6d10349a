//! Var-CNN (Bhat et al., 2019), with the paper's causal convolutions and totals. The paper trains a network for each
//! channel and averages them; here they share a head, as in WFlib.

use burn_tensor::backend::Backend;

use super::{Batch, joined};
use crate::layers::Layers;
use crate::ops::Activation::{Identity, Relu};
use crate::ops::{Ops, Sequences};
use crate::shape::Window;

fn encoder<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    name: &str,
    input: Sequences<B>,
    width: usize,
) -> Sequences<B> {
    let stem = layers.stage(&format!("{name}.stem"), input, width, Window::same(7).strided(2), Relu);
    let mut signal = layers.pool(name, stem, Window::same(3).strided(2), 0.0);
    for (block, [near, far]) in [[1, 2], [4, 8]].repeat(4).into_iter().enumerate() {
        let (name, channels) = (format!("{name}.block{block}"), width << (block / 2));
        let stride = channels / signal.channels();
        let shortcut = match stride {
            1 => signal.clone(),
            _ => layers.stage(
                &format!("{name}.shortcut"),
                signal.clone(),
                channels,
                Window::plain(1).strided(stride),
                Identity,
            ),
        };
        signal = layers.stage(&format!("{name}.0"), signal, channels, Window::causal(3, near).strided(stride), Relu);
        signal =
            layers.stage(&format!("{name}.1"), signal, channels, Window::causal(3, far), Relu.after_adding(shortcut));
    }
    layers.average(signal)
}

pub(super) fn varcnn<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    batch: Batch<B>,
    width: usize,
    classes: usize,
) -> Sequences<B> {
    let mut parts = Vec::new();
    for channel in 0..batch.steps.dims()[2] {
        let input = O::pack(batch.steps.clone().narrow(2, channel, 1), batch.lengths.clone());
        parts.push(encoder(layers, &format!("encoder{channel}"), input, width).rows);
    }
    if let Some(totals) = batch.extras {
        let totals = layers.linear("totals", Sequences::of_rows(totals), 32);
        parts.push(layers.normalise("totals", totals, Relu).rows);
    }
    let hidden = layers.linear("dense", joined(parts), 16 * width);
    let hidden = layers.normalise("dense", hidden, Relu.dropping(0.5));
    layers.dense("output", hidden, classes, Identity)
}
