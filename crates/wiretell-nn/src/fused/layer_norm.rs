//! Layer normalisation of a sum.

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::pointwise::{PART, add_up, combine, sum_over};

/// Its inputs are the two terms, and a row of gains and one of biases.
pub(super) struct LayerNorm {
    pub channels: usize,
    pub epsilon: f32,
}

impl LayerNorm {
    fn part(&self) -> usize {
        PART.next_multiple_of(self.channels)
    }

    /// Fills `row` with the normalised sum, and gives the factor that did it. Doing it again costs less than keeping it.
    #[inline(always)]
    fn normalise(&self, row: &mut [f32], first: &[f32], second: &[f32]) -> f32 {
        for ((sum, first), second) in row.iter_mut().zip(first).zip(second) {
            *sum = first + second;
        }
        let mean = sum_over(row, row, |x, _| x) / self.channels as f32;
        let variance = sum_over(row, row, |x, _| (x - mean) * (x - mean)) / self.channels as f32;
        let factor = 1.0 / (variance + self.epsilon).sqrt();
        for value in row {
            *value = (*value - mean) * factor;
        }
        factor
    }
}

impl Kernel<3> for LayerNorm {
    fn forward(&mut self, [first, second, affine]: [&[f32]; 3], _: bool) -> Buffer {
        let ((gains, biases), mut output) = (affine.split_at(self.channels), Buffer::new(first.len()));
        output.par_chunks_mut(self.part()).enumerate().for_each(|(index, part)| {
            vectorised(
                #[inline(always)]
                || {
                    for (row, at) in part.chunks_mut(self.channels).zip((index * self.part()..).step_by(self.channels))
                    {
                        self.normalise(row, &first[at..], &second[at..]);
                        for ((value, gain), bias) in row.iter_mut().zip(gains).zip(biases) {
                            *value = *value * gain + bias;
                        }
                    }
                },
            );
        });
        output
    }

    fn backward(&self, Passed { inputs: [first, second, affine], gradient, .. }: Passed<3>) -> [Option<Buffer>; 3] {
        let (channels, [mut at_first, mut at_second]) = (self.channels, [(); 2].map(|()| Buffer::new(first.len())));
        let parts = at_first.par_chunks_mut(self.part()).zip(at_second.par_chunks_mut(self.part())).enumerate();
        let sums = parts.map(|(index, (part, copy))| {
            let (mut sums, mut normal) = (vec![0.0; 2 * channels], vec![0.0; channels]);
            vectorised(
                #[inline(always)]
                || {
                    let (at_gains, at_biases) = sums.split_at_mut(channels);
                    for (row, at) in part.chunks_mut(channels).zip((index * self.part()..).step_by(channels)) {
                        let (factor, gradient) =
                            (self.normalise(&mut normal, &first[at..], &second[at..]), &gradient[at..]);
                        for ((sum, gradient), normal) in at_gains.iter_mut().zip(gradient).zip(&normal) {
                            *sum += gradient * normal;
                        }
                        combine(at_biases, gradient, |sum, gradient| sum + gradient);
                        for ((value, gradient), gain) in row.iter_mut().zip(gradient).zip(affine) {
                            *value = gradient * gain;
                        }
                        let level = sum_over(row, row, |x, _| x) / channels as f32;
                        let tilt = sum_over(row, &normal, |x, normal| x * normal) / channels as f32;
                        combine(row, &normal, |x, normal| (x - level - tilt * normal) * factor);
                    }
                },
            );
            copy.copy_from_slice(part);
            sums
        });
        let at_affine = add_up(2 * channels, sums.collect());
        [at_first, at_second, at_affine].map(Some)
    }
}
