//! Max-pooling with dropout.

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::buffer::{Buffer, parts};
use super::glue::{Kernel, Passed};
use crate::ops::Dropout;
use crate::shape::{Lengths, Window};

/// Stands for the winning tap where padding won.
const PADDING: f32 = -1.0;

pub(super) struct Pool {
    pub window: Window,
    pub dropout: Option<Dropout>,
    pub channels: usize,
    pub input: Lengths,
    pub output: Lengths,
    /// For each output, which of the taps within the sequence won.
    pub winners: Option<Buffer>,
}

/// Takes `row` where it beats `best`. Of equals, the first stays.
#[inline(always)]
fn contest(best: &mut [f32], winners: &mut [f32], row: &[f32], tap: f32) {
    for ((best, winner), &value) in best.iter_mut().zip(winners).zip(row) {
        // Written as arithmetic, since a store under a condition is slow with AVX2.
        *winner += if value > *best { tap - *winner } else { 0.0 };
        *best = if value > *best { value } else { *best };
    }
}

#[inline(always)]
fn reward(row: &mut [f32], winners: &[f32], gradients: &[f32], tap: f32) {
    for ((sum, &winner), &gradient) in row.iter_mut().zip(winners).zip(gradients) {
        *sum += if winner == tap { gradient } else { 0.0 };
    }
}

impl Pool {
    fn parts<'a>(&self, values: &'a mut [f32], lengths: &Lengths) -> Vec<&'a mut [f32]> {
        parts(values, lengths.each.iter().map(|length| length * self.channels))
    }
}

impl Kernel<1> for Pool {
    fn forward(&mut self, [input]: [&[f32]; 1], _: bool) -> Buffer {
        let (window, channels) = (self.window, self.channels);
        let [mut output, mut winners] = [(); 2].map(|()| Buffer::new(self.output.total() * channels));
        let spans = self.input.spans().into_par_iter().zip(self.output.spans());
        let work = spans.zip(self.parts(&mut output, &self.output)).zip(self.parts(&mut winners, &self.output));
        work.for_each(|(((from, to), output), winners)| {
            vectorised(
                #[inline(always)]
                || {
                    for (step, (best, winners)) in
                        output.chunks_mut(channels).zip(winners.chunks_mut(channels)).enumerate()
                    {
                        let (within, first) = window.taps_within(step, window.width, from.len());
                        best.fill(if within.len() < window.width { 0.0 } else { f32::NEG_INFINITY });
                        winners.fill(PADDING);
                        for tap in 0..within.len() {
                            let row = from.start + first + tap * window.dilation;
                            contest(best, winners, &input[row * channels..], tap as f32);
                        }
                    }
                    if let Some(dropout) = self.dropout {
                        dropout.apply(output, to.start * channels);
                    }
                },
            );
        });
        self.winners = Some(winners);
        output
    }

    fn backward(&self, Passed { inputs: [input], gradient, .. }: Passed<1>) -> [Option<Buffer>; 1] {
        let (window, channels, winners) = (self.window, self.channels, self.winners.as_deref().unwrap_or_default());
        let mut at_input = Buffer::new(input.len());
        self.parts(&mut at_input, &self.input).into_par_iter().zip(self.output.spans()).for_each(|(at_input, to)| {
            let (length, mut kept) = (at_input.len() / channels, vec![0.0; channels]);
            at_input.fill(0.0);
            vectorised(
                #[inline(always)]
                || {
                    for (step, place) in to.map(|row| row * channels).enumerate() {
                        kept.copy_from_slice(&gradient[place..place + channels]);
                        if let Some(dropout) = self.dropout {
                            dropout.apply(&mut kept, place);
                        }
                        let (within, first) = window.taps_within(step, window.width, length);
                        for tap in 0..within.len() {
                            let row = first + tap * window.dilation;
                            reward(&mut at_input[row * channels..], &winners[place..], &kept, tap as f32);
                        }
                    }
                },
            );
        });
        [Some(at_input)]
    }
}
