//! Inputs that hold several packets, each opened by [`CLS`].

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use rand::RngExt;

use crate::Input;
use crate::layers::Layers;
use crate::ops::{Cell, Dropout, NO_ROW, Ops, Recurrence};
use crate::shape::Lengths;
use crate::tokens::{CLS, PACKET_TOKENS};

/// The packets of a batch, end to end.
pub(super) struct Packets {
    pub tokens: Vec<u32>,
    /// Each token's place in its packet.
    pub places: Vec<u32>,
    pub lengths: Lengths,
    /// For each input and each of its slots, which packet is there.
    slots: Vec<u32>,
    slots_each: usize,
}

impl Packets {
    pub fn of(inputs: &[Input], slots_each: usize) -> Self {
        let (mut packets, mut slots) = (Vec::new(), vec![NO_ROW; inputs.len() * slots_each]);
        for (input, slots) in inputs.iter().zip(slots.chunks_mut(slots_each)) {
            for (packet, slot) in input.steps.chunk_by(|_, &next| next != CLS as f32).zip(slots) {
                *slot = packets.len() as u32;
                packets.push(packet);
            }
        }
        // No op takes an empty batch.
        packets.extend(packets.is_empty().then_some(&[CLS as f32][..]));
        Self {
            tokens: packets.iter().flat_map(|packet| packet.iter().map(|&token| token as u32)).collect(),
            places: packets.iter().flat_map(|packet| 0..packet.len() as u32).collect(),
            lengths: Lengths { each: packets.iter().map(|packet| packet.len()).collect(), capacity: PACKET_TOKENS },
            slots,
            slots_each,
        }
    }

    /// Takes a share of the tokens out. The others keep their places.
    pub fn leave_out(&mut self, Dropout { share, seed }: Dropout) {
        let mut rng = seed.rng();
        let all = self.tokens.iter().copied().zip(self.places.iter().copied());
        (self.tokens, self.places) = all.filter(|&(token, _)| token == CLS || rng.random::<f32>() >= share).unzip();
        self.lengths.each = self.tokens.chunk_by(|_, &next| next != CLS).map(<[u32]>::len).collect();
    }

    /// From a row for each packet to [input, slot, channel], with zeros where a flow has run out of packets.
    pub fn by_input<B: Backend, O: Ops<B>>(&self, rows: Tensor<B, 2>) -> Tensor<B, 3> {
        let shape = [self.slots.len() / self.slots_each, self.slots_each, rows.dims()[1]];
        O::gather(rows, self.slots.clone(), 1).reshape(shape)
    }
}

/// The last state of two LSTMs that read each input's packets in turn.
pub(super) fn read_in_turn<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    packets: Tensor<B, 3>,
    units: usize,
) -> Tensor<B, 2> {
    let read = |signal, (name, last_only)| {
        layers.recur(name, signal, units, Recurrence { cell: Cell::Lstm, reverse: false, last_only })
    };
    [("join0", false), ("join1", true)]
        .into_iter()
        .fold(packets.permute([1, 2, 0]), read)
        .flatten::<2>(0, 1)
        .transpose()
}
