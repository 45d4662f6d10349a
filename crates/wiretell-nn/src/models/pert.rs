//! PERT's classifier (He, Yang and Chen, 2020): each packet through one encoder, and a head over them all.

use burn_tensor::backend::Backend;
use serde::{Deserialize, Serialize};

use super::Albert;
use super::packets::{Packets, read_in_turn};
use crate::Input;
use crate::layers::Layers;
use crate::ops::Activation::{Identity, Tanh};
use crate::ops::{Ops, Sequences};
use crate::tokens::CLS;

/// How PERT is put together.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pert {
    /// The encoder.
    pub encoder: Albert,
    /// Whether two LSTMs join the packets, where the paper sets them side by side.
    pub is_recurrent: bool,
    /// Whether the head alone learns.
    pub is_frozen: bool,
    /// The share of tokens that each training step leaves out.
    pub token_dropout: f32,
}

pub(super) fn pert<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    pert: Pert,
    (inputs, slots): (&[Input], usize),
    classes: usize,
) -> Sequences<B> {
    let mut packets = Packets::of(inputs, slots);
    if let Some(dropout) = layers.dropout("tokens", pert.token_dropout) {
        packets.leave_out(dropout);
    }
    let encoded = pert.encoder.encode(layers, &packets, |token| token == CLS);
    let encoded = packets.by_input::<B, O>(if pert.is_frozen { encoded.detach() } else { encoded });
    let joined =
        if pert.is_recurrent { read_in_turn(layers, encoded, pert.encoder.hidden) } else { encoded.flatten(1, 2) };
    let hidden = layers.dense("dense", Sequences::of_rows(joined), 768, Tanh.dropping(0.5));
    layers.dense("output", hidden, classes, Identity)
}
