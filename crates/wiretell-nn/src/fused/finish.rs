//! Batch normalisation or a bias, a residual, an activation and dropout, while the numbers are in the cache.

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::pointwise::combine;
use crate::ops::{Activation, Dropout, EPSILON};

/// The least numbers in a line: whole rows that are worked on as one, so that few channels still fill the vectors.
const LINE_NUMBERS: usize = 512;
/// The lines that one thread takes at a time.
const PART_LINES: usize = 32;

/// How rows of some channels are cut into lines and parts.
#[derive(Clone, Copy)]
struct Cut {
    channels: usize,
    line: usize,
    part: usize,
}

impl Cut {
    fn new(channels: usize) -> Self {
        let line = LINE_NUMBERS.next_multiple_of(channels);
        Self { channels, line, part: line * PART_LINES }
    }

    /// One value for each channel, repeated along a line.
    fn along(self, value: impl Fn(usize) -> f32) -> Vec<f32> {
        (0..self.channels).map(value).collect::<Vec<_>>().repeat(self.line / self.channels)
    }

    /// Adds up each part's two lines of sums by channel, in order.
    fn totals(self, parts: Vec<[Vec<f32>; 2]>) -> [Vec<f64>; 2] {
        [0, 1].map(|which| {
            let mut totals = vec![0.0; self.channels];
            for row in parts.iter().flat_map(|sums| sums[which].chunks(self.channels)) {
                totals.iter_mut().zip(row).for_each(|(total, &sum)| *total += f64::from(sum));
            }
            totals
        })
    }
}

/// Adds `weights * (values - centre)` to `sums`.
#[inline(always)]
fn add_products(sums: &mut [f32], weights: &[f32], values: &[f32], centre: &[f32]) {
    for (((sum, weight), value), centre) in sums.iter_mut().zip(weights).zip(values).zip(centre) {
        *sum += weight * (value - centre);
    }
}

/// Each channel's mean, then each one's variance.
pub(super) fn moments(rows: &[f32], channels: usize) -> Vec<f32> {
    let (cut, count) = (Cut::new(channels), (rows.len() / channels) as f64);
    // Measured from one of the rows, a small variance is not lost beside a large mean.
    let origin = cut.along(|channel| rows[rows.len() / channels / 2 * channels + channel]);
    let sums = |part: &[f32]| {
        let [mut sums, mut squares] = [vec![0.0; cut.line], vec![0.0; cut.line]];
        vectorised(
            #[inline(always)]
            || {
                for line in part.chunks(cut.line) {
                    for (((sum, square), value), origin) in sums.iter_mut().zip(&mut squares).zip(line).zip(&origin) {
                        *sum += value - origin;
                        *square += (value - origin) * (value - origin);
                    }
                }
            },
        );
        [sums, squares]
    };
    let [sums, squares] = cut.totals(rows.par_chunks(cut.part).map(sums).collect());
    let means = sums.iter().zip(&origin).map(|(sum, &origin)| sum / count + f64::from(origin));
    let variances = sums.iter().zip(squares).map(|(sum, square)| (square / count - (sum / count).powi(2)).max(0.0));
    means.chain(variances).map(|moment| moment as f32).collect()
}

/// Its inputs are the rows, the gains and biases, and perhaps a residual.
pub(super) struct Finishing {
    pub moments: Vec<f32>,
    /// Whether the moments are the batch's own, so that the gradient runs through them.
    pub of_batch: bool,
    pub activation: Activation,
    pub dropout: Option<Dropout>,
}

impl Finishing {
    fn cut(&self) -> Cut {
        Cut::new(self.moments.len() / 2)
    }

    fn inverse_deviation(&self, channel: usize) -> f32 {
        1.0 / (self.moments[self.moments.len() / 2 + channel] + EPSILON).sqrt()
    }

    /// The gradient before the activation, with each channel's sum of it and of its product with the centred input.
    fn through_activation<const N: usize>(&self, passed: &Passed<N>, mean: &[f32]) -> (Buffer, [Vec<f64>; 2]) {
        let (cut, mut gradient) = (self.cut(), Buffer::new(passed.gradient.len()));
        let undropped = self.dropout.map_or(1.0, |dropout| 1.0 - dropout.share);
        let sums = gradient.par_chunks_mut(cut.part).enumerate().map(|(index, part)| {
            let [mut sums, mut products] = [vec![0.0; cut.line], vec![0.0; cut.line]];
            vectorised(
                #[inline(always)]
                || {
                    for (line, first) in part.chunks_mut(cut.line).zip((index * cut.part..).step_by(cut.line)) {
                        line.copy_from_slice(&passed.gradient[first..first + line.len()]);
                        if let Some(dropout) = self.dropout {
                            dropout.apply(line, first);
                        }
                        self.activation.pass_back(line, &passed.output[first..], undropped);
                        combine(&mut sums, line, |sum, gradient| sum + gradient);
                        add_products(&mut products, line, &passed.inputs[0][first..], mean);
                    }
                },
            );
            [sums, products]
        });
        let sums = cut.totals(sums.collect());
        (gradient, sums)
    }
}

/// The forward pass, ready for any rows.
pub(super) struct Forward {
    scale: Vec<f32>,
    shift: Vec<f32>,
    activation: Activation,
    dropout: Option<Dropout>,
}

impl Forward {
    pub fn new(finishing: &Finishing, affine: &[f32]) -> Self {
        let (cut, Finishing { moments, activation, dropout, .. }) = (finishing.cut(), finishing);
        let scale = cut.along(|channel| affine[channel] * finishing.inverse_deviation(channel));
        let shift = cut.along(|channel| affine[cut.channels + channel] - moments[channel] * scale[channel]);
        Self { scale, shift, activation: *activation, dropout: *dropout }
    }

    /// Fills whole rows that start at place `first` of the output: from the same place of `input`, or else in place.
    pub fn apply(&self, rows: &mut [f32], first: usize, input: Option<&[f32]>, residual: Option<&[f32]>) {
        vectorised(
            #[inline(always)]
            || {
                for (line, first) in rows.chunks_mut(self.scale.len()).zip((first..).step_by(self.scale.len())) {
                    if let Some(input) = input {
                        line.copy_from_slice(&input[first..first + line.len()]);
                    }
                    for ((value, scale), shift) in line.iter_mut().zip(&self.scale).zip(&self.shift) {
                        *value = *value * scale + shift;
                    }
                    if let Some(residual) = residual {
                        combine(line, &residual[first..], |value, residual| value + residual);
                    }
                    self.activation.apply(line);
                    if let Some(dropout) = self.dropout {
                        dropout.apply(line, first);
                    }
                }
            },
        );
    }
}

impl<const N: usize> Kernel<N> for Finishing {
    fn forward(&mut self, inputs: [&[f32]; N], _: bool) -> Buffer {
        let (forward, part, mut output) =
            (Forward::new(self, inputs[1]), self.cut().part, Buffer::new(inputs[0].len()));
        let fill = |(index, rows)| forward.apply(rows, index * part, Some(inputs[0]), inputs.get(2).copied());
        output.par_chunks_mut(part).enumerate().for_each(fill);
        output
    }

    fn backward(&self, passed: Passed<N>) -> [Option<Buffer>; N] {
        let (cut, rows, affine) = (self.cut(), passed.inputs[0], passed.inputs[1]);
        let mean = cut.along(|channel| self.moments[channel]);
        let (mut gradient, [sums, products]) = self.through_activation(&passed, &mean);
        let at_gain = (0..cut.channels).map(|channel| products[channel] as f32 * self.inverse_deviation(channel));
        let at_affine: Vec<f32> = at_gain.chain(sums.iter().map(|&sum| sum as f32)).collect();
        let share = if self.of_batch { cut.channels as f32 / rows.len() as f32 } else { 0.0 };
        let scale = cut.along(|channel| affine[channel] * self.inverse_deviation(channel));
        let level = cut.along(|channel| sums[channel] as f32 * share);
        let tilt = cut.along(|channel| -at_affine[channel] * self.inverse_deviation(channel) * share);
        let mut at_residual = (N > 2).then(|| Buffer::new(rows.len()));
        let mut copies: Vec<_> = at_residual.iter_mut().flat_map(|all| all.chunks_mut(cut.part)).map(Some).collect();
        copies.resize_with(rows.len().div_ceil(cut.part), || None);
        gradient.par_chunks_mut(cut.part).zip(rows.par_chunks(cut.part)).zip(copies).for_each(
            |((part, rows), copy)| {
                copy.into_iter().for_each(|copy| copy.copy_from_slice(part));
                vectorised(
                    #[inline(always)]
                    || {
                        for (line, rows) in part.chunks_mut(cut.line).zip(rows.chunks(cut.line)) {
                            add_products(line, &tilt, rows, &mean);
                            for ((gradient, level), scale) in line.iter_mut().zip(&level).zip(&scale) {
                                *gradient = (*gradient - level) * scale;
                            }
                        }
                    },
                );
            },
        );
        let mut found = [Some(gradient), Some(at_affine[..].into()), at_residual];
        std::array::from_fn(|input| found[input].take())
    }
}
