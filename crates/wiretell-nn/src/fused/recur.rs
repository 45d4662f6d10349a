//! A recurrent layer. Each thread takes a strip of sequences through all their steps.

use std::ops::Range;

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::buffer::Buffer;
use super::cell::LANES;
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, Write, multiply};
use super::pointwise::combine;
use crate::ops::Recurrence;

/// The most sequences in a strip.
const STRIP: usize = 64;

/// Some sequences of the batch, side by side.
struct Strip {
    sequences: Range<usize>,
    /// Their count, filled up to whole vectors.
    width: usize,
    /// For each turn and one more, what the gates read: the input, the state before, and a row of ones.
    read: Buffer,
    /// For learning, each turn's gates, and the memory before each turn and after the last.
    gates: Buffer,
    memories: Buffer,
}

pub(super) struct Recur {
    recurrence: Recurrence,
    steps: usize,
    channels: usize,
    count: usize,
    units: usize,
    strips: Vec<Strip>,
}

impl Recur {
    pub fn new(recurrence: Recurrence, [steps, channels, count]: [usize; 3], units: usize) -> Self {
        Self { recurrence, steps, channels, count, units, strips: Vec::new() }
    }

    pub fn output_shape(&self) -> [usize; 3] {
        [if self.recurrence.last_only { 1 } else { self.steps }, self.units, self.count]
    }

    fn depth(&self) -> usize {
        self.channels + self.units + 1
    }

    /// Where a turn's state goes in the output, if it does.
    fn output_of(&self, turn: usize) -> Option<Range<usize>> {
        let step = if self.recurrence.last_only {
            (turn + 1 == self.steps).then_some(0)?
        } else {
            self.recurrence.step(turn, self.steps)
        };
        Some(step * self.units * self.count..(step + 1) * self.units * self.count)
    }

    fn input_of(&self, turn: usize) -> Range<usize> {
        let step = self.recurrence.step(turn, self.steps);
        step * self.channels * self.count..(step + 1) * self.channels * self.count
    }

    /// Copies a strip's rows to their columns in rows of the whole batch.
    fn copy_out(&self, strip: &Strip, rows: &[f32], whole: &mut [f32]) {
        for (whole, row) in whole.chunks_mut(self.count).zip(rows.chunks(strip.width)) {
            whole[strip.sequences.clone()].copy_from_slice(&row[..strip.sequences.len()]);
        }
    }

    fn forward_strip(&self, sequences: Range<usize>, [input, weight]: [&[f32]; 2], learning: bool) -> Strip {
        let width = sequences.len().next_multiple_of(LANES);
        let (inputs, units, depth) = (self.channels * width, self.units * width, self.depth() * width);
        let kept = if learning { self.steps } else { 1 };
        let (mut read, mut gates) = (Buffer::new((self.steps + 1) * depth), Buffer::new(kept * 4 * units));
        let (mut memories, mut memory) = (Buffer::new((kept + 1) * units), vec![0.0; units]);
        read[inputs..inputs + units].fill(0.0);
        memories[..units].fill(0.0);
        for turn in 0..self.steps {
            let (now, next) = read[turn * depth..].split_at_mut(depth);
            for (row, whole) in now.chunks_mut(width).zip(input[self.input_of(turn)].chunks(self.count)) {
                let (row, spare) = row.split_at_mut(sequences.len());
                row.copy_from_slice(&whole[sequences.clone()]);
                spare.fill(0.0);
            }
            now[inputs + units..].fill(1.0);
            let gates = &mut gates[turn % kept * 4 * units..][..4 * units];
            multiply(gates, width, Write::Replace, Matrix::new(weight, self.depth()), Matrix::new(now, width));
            vectorised(
                #[inline(always)]
                || self.recurrence.cell.advance(gates, &mut memory, &mut next[inputs..inputs + units]),
            );
            if learning {
                memories[(turn + 1) * units..][..units].copy_from_slice(&memory);
            }
        }
        Strip { sequences, width, read, gates, memories }
    }

    /// The gradient at the strip's input in each turn, and its share of the gradient at the weights.
    fn backward_strip(&self, strip: &Strip, passed: &Passed<2>) -> [Buffer; 2] {
        let (width, weight) = (strip.width, Matrix::new(passed.inputs[1], 4 * self.units));
        let (inputs, units, depth) = (self.channels * width, self.units * width, self.depth() * width);
        let (mut at_input, mut at_weight) = (Buffer::new(self.steps * inputs), Buffer::zeros(passed.inputs[1].len()));
        let [mut at_read, mut at_memory, mut at_gates] = [inputs + units, units, 4 * units].map(Buffer::zeros);
        for turn in (0..self.steps).rev() {
            let at_state = &mut at_read[inputs..];
            let at_output = self.output_of(turn).map_or(&[][..], |place| &passed.gradient[place]);
            let (gates, memories) = (&strip.gates[turn * 4 * units..][..4 * units], &strip.memories[turn * units..]);
            vectorised(
                #[inline(always)]
                || {
                    for (row, whole) in at_state.chunks_mut(width).zip(at_output.chunks(self.count)) {
                        combine(row, &whole[strip.sequences.clone()], |sum, gradient| sum + gradient);
                    }
                    self.recurrence.cell.retreat(
                        gates,
                        [memories, &memories[units..]],
                        at_state,
                        &mut at_memory,
                        &mut at_gates,
                    );
                },
            );
            let (read, at_gates) =
                (Matrix::new(&strip.read[turn * depth..][..depth], width), Matrix::new(&at_gates, width));
            multiply(&mut at_weight, 4 * self.units, Write::Add, read, at_gates.transposed());
            multiply(&mut at_read, width, Write::Replace, weight.rows(0..self.channels + self.units), at_gates);
            at_input[turn * inputs..][..inputs].copy_from_slice(&at_read[..inputs]);
        }
        [at_input, at_weight]
    }
}

impl Kernel<2> for Recur {
    fn forward(&mut self, [input, weight]: [&[f32]; 2], learning: bool) -> Buffer {
        let columns = 4 * self.units;
        let by_gate: Vec<f32> =
            (0..columns).flat_map(|column| weight[column..].iter().step_by(columns)).copied().collect();
        let size = self.count.div_ceil(2).next_multiple_of(LANES).min(STRIP);
        let strip = |first: usize| self.forward_strip(first..self.count.min(first + size), [input, &by_gate], learning);
        self.strips = (0..self.count).into_par_iter().step_by(size).map(strip).collect();
        let mut output = Buffer::new(self.output_shape().iter().product());
        for (turn, place) in (0..self.steps).filter_map(|turn| Some((turn, self.output_of(turn)?))) {
            for strip in &self.strips {
                let state = &strip.read[((turn + 1) * self.depth() + self.channels) * strip.width..];
                self.copy_out(strip, state, &mut output[place.clone()]);
            }
        }
        output
    }

    fn backward(&self, passed: Passed<2>) -> [Option<Buffer>; 2] {
        let found: Vec<[Buffer; 2]> = self.strips.par_iter().map(|strip| self.backward_strip(strip, &passed)).collect();
        let mut at_weight = Buffer::zeros(passed.inputs[1].len());
        found.iter().for_each(|[_, share]| combine(&mut at_weight, share, |sum, share| sum + share));
        let at_input = passed.wanted[0].then(|| {
            let mut whole = Buffer::new(passed.inputs[0].len());
            for (strip, [at_input, _]) in self.strips.iter().zip(&found) {
                for (turn, rows) in at_input.chunks(self.channels * strip.width).enumerate() {
                    self.copy_out(strip, rows, &mut whole[self.input_of(turn)]);
                }
            }
            whole
        });
        [at_input, Some(at_weight)]
    }
}
