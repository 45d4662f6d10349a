//! One step of an LSTM or a GRU, and its derivative. Each slice has a row for each unit and a column for each sequence.

use std::array::from_fn;

use super::pointwise::{flushed, sigmoid, tanh};
use crate::ops::Cell;

/// Numbers that are worked on together. Copied into arrays, they cannot overlap, so the compiler makes vectors of them.
pub(super) const LANES: usize = 16;
type Lanes = [f32; LANES];

#[inline(always)]
fn quarters(gates: &[Lanes], at: usize) -> [Lanes; 4] {
    from_fn(|gate| gates[gate * (gates.len() / 4) + at])
}

#[inline(always)]
fn set_quarters(gates: &mut [Lanes], at: usize, values: [Lanes; 4]) {
    for (gate, values) in values.into_iter().enumerate() {
        gates[gate * (gates.len() / 4) + at] = values;
    }
}

impl Cell {
    /// Turns the gates' sums into their values, and gives the new memory and state. A GRU's memory is its state.
    #[inline(always)]
    pub(super) fn advance(self, gates: &mut [f32], memory: &mut [f32], state: &mut [f32]) {
        let squashed = gates.len() / 4 * if self == Self::Lstm { 3 } else { 2 };
        for gate in &mut gates[..squashed] {
            *gate = sigmoid(*gate);
        }
        let [first, second, third, fourth] = split(gates);
        match self {
            Self::Lstm => {
                for (((memory, input), forget), candidate) in memory.iter_mut().zip(first).zip(second).zip(fourth) {
                    *candidate = tanh(*candidate);
                    *memory = *forget * *memory + *input * *candidate;
                }
                for ((state, memory), output) in state.iter_mut().zip(memory).zip(third) {
                    *state = *output * tanh(*memory);
                }
            }
            Self::Gru => {
                for ((candidate, reset), recalled) in third.iter_mut().zip(first).zip(fourth) {
                    *candidate = tanh(*candidate + *reset * *recalled);
                }
                for ((memory, update), candidate) in memory.iter_mut().zip(second).zip(third) {
                    *memory = *candidate + *update * (*memory - *candidate);
                }
                state.copy_from_slice(memory);
            }
        }
    }

    /// From the gradients at a step's state and memory to those at its gates' sums and at the memory before it.
    #[inline(always)]
    pub(super) fn retreat(
        self,
        gates: &[f32],
        memories: [&[f32]; 2],
        at_state: &[f32],
        at_memory: &mut [f32],
        at_gates: &mut [f32],
    ) {
        let [gates, before, after, at_state] =
            [gates, memories[0], memories[1], at_state].map(|all| all.as_chunks::<LANES>().0);
        let (at_memory, at_gates) = (at_memory.as_chunks_mut::<LANES>().0, at_gates.as_chunks_mut().0);
        for (at, at_memory) in at_memory.iter_mut().enumerate() {
            let (before, after, at_state, mut carried) = (before[at], after[at], at_state[at], *at_memory);
            let ([first, second, third, fourth], mut found) = (quarters(gates, at), [[0.0; LANES]; 4]);
            match self {
                Self::Lstm => {
                    for lane in 0..LANES {
                        let [input, forget, output, candidate] = [first[lane], second[lane], third[lane], fourth[lane]];
                        let shown = tanh(after[lane]);
                        let total = carried[lane] + at_state[lane] * output * (1.0 - shown * shown);
                        found[0][lane] = total * candidate * input * (1.0 - input);
                        found[1][lane] = total * before[lane] * forget * (1.0 - forget);
                        found[2][lane] = at_state[lane] * shown * output * (1.0 - output);
                        found[3][lane] = total * input * (1.0 - candidate * candidate);
                        carried[lane] = flushed(total * forget);
                    }
                }
                Self::Gru => {
                    for lane in 0..LANES {
                        let [reset, update, candidate, recalled] =
                            [first[lane], second[lane], third[lane], fourth[lane]];
                        let total = carried[lane] + at_state[lane];
                        let at_candidate = total * (1.0 - update) * (1.0 - candidate * candidate);
                        found[0][lane] = at_candidate * recalled * reset * (1.0 - reset);
                        found[1][lane] = total * (before[lane] - candidate) * update * (1.0 - update);
                        found[2][lane] = at_candidate;
                        found[3][lane] = at_candidate * reset;
                        carried[lane] = flushed(total * update);
                    }
                }
            }
            *at_memory = carried;
            set_quarters(at_gates, at, found);
        }
        for gradient in at_gates.as_flattened_mut() {
            *gradient = flushed(*gradient);
        }
    }
}

#[inline(always)]
fn split(gates: &mut [f32]) -> [&mut [f32]; 4] {
    let (front, back) = gates.split_at_mut(gates.len() / 2);
    let ((first, second), (third, fourth)) = (front.split_at_mut(back.len() / 2), back.split_at_mut(back.len() / 2));
    [first, second, third, fourth]
}
