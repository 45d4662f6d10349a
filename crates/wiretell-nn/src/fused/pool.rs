//! Max-pooling with dropout.

use std::ops::Range;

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

/// Channels whose best values so far stay in registers.
const RUN: usize = 32;

/// The greatest of each of `N` channels over some taps, which lie `spacing` apart, and which tap that was: the first of
/// equals. `floor` stands for the padding.
#[inline(always)]
fn contest<const N: usize>(values: &[f32], taps: usize, spacing: usize, floor: f32, learning: bool) -> [[f32; N]; 2] {
    let (mut best, mut winners) = ([floor; N], [PADDING; N]);
    for tap in 0..taps {
        let row = &values[tap * spacing..][..N];
        for lane in 0..N {
            winners[lane] = if learning && row[lane] > best[lane] { tap as f32 } else { winners[lane] };
            best[lane] = if row[lane] > best[lane] { row[lane] } else { best[lane] };
        }
    }
    [best, winners]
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

    /// Pools some channels of one sequence, `N` at a time. Winners are kept if `LEARNING`.
    #[inline(always)]
    fn pool_channels<const N: usize, const LEARNING: bool>(
        &self,
        channels: Range<usize>,
        input: &[f32],
        output: &mut [f32],
        winners: &mut [f32],
    ) {
        let (window, all, length) = (self.window, self.channels, input.len() / self.channels);
        for step in 0..if channels.is_empty() { 0 } else { output.len() / all } {
            let (within, first) = window.taps_within(step, window.width, length);
            let floor = if within.len() < window.width { 0.0 } else { f32::NEG_INFINITY };
            for channel in channels.clone().step_by(N) {
                let found =
                    contest::<N>(&input[first * all + channel..], within.len(), window.dilation * all, floor, LEARNING);
                output[step * all + channel..][..N].copy_from_slice(&found[0]);
                if LEARNING {
                    winners[step * all + channel..][..N].copy_from_slice(&found[1]);
                }
            }
        }
    }

    fn pool<const LEARNING: bool>(&mut self, input: &[f32]) -> Buffer {
        let (channels, in_runs) = (self.channels, self.channels / RUN * RUN);
        let [mut output, mut winners] = [(); 2].map(|()| Buffer::new(self.output.total() * channels));
        let spans = self.input.spans().into_par_iter().zip(self.output.spans());
        let work = spans.zip(self.parts(&mut output, &self.output)).zip(self.parts(&mut winners, &self.output));
        work.for_each(|(((from, to), output), winners)| {
            let input = &input[from.start * channels..from.end * channels];
            vectorised(
                #[inline(always)]
                || {
                    self.pool_channels::<RUN, LEARNING>(0..in_runs, input, output, winners);
                    self.pool_channels::<1, LEARNING>(in_runs..channels, input, output, winners);
                    if let Some(dropout) = self.dropout {
                        dropout.apply(output, to.start * channels);
                    }
                },
            );
        });
        self.winners = Some(winners);
        output
    }
}

impl Kernel<1> for Pool {
    fn forward(&mut self, [input]: [&[f32]; 1], learning: bool) -> Buffer {
        if learning { self.pool::<true>(input) } else { self.pool::<false>(input) }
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
