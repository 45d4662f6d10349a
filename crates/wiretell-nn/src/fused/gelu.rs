//! The activation of a transformer. Its slope does not follow from its output, so it is no part of `finish`.

use rayon::prelude::*;
use wiretell_core::vector::{decay, vectorised};

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::pointwise::{PART, sigmoid};
use crate::ops::Gelu;

/// The value and the slope.
#[inline(always)]
fn by_tanh(x: f32) -> [f32; 2] {
    let (scale, square) = (2.0 * Gelu::SCALE, x * x * Gelu::CUBE);
    let gate = sigmoid(scale * x * (1.0 + square));
    [x * gate, gate + x * gate * (1.0 - gate) * scale * (1.0 + 3.0 * square)]
}

/// The same by Abramowitz and Stegun's 7.1.26, which gives the error function to single precision.
#[inline(always)]
fn exact(x: f32) -> [f32; 2] {
    let (bell, t) = (decay(0.5 * x * x), 1.0 / (1.0 + 0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2 * x.abs()));
    let series =
        [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6].iter().fold(1.061_405_4, |sum, term| sum * t + term);
    let tail = 0.5 * series * t * bell;
    let below = if x < 0.0 { tail } else { 1.0 - tail };
    [x * below, below + x * bell * 0.5 * Gelu::SCALE]
}

impl Gelu {
    /// What `pick` makes of each input's value and slope, and of the number in the same place of `others`.
    #[inline(always)]
    fn map(self, input: &[f32], others: &[f32], pick: impl Fn([f32; 2], f32) -> f32 + Sync) -> Buffer {
        let mut output = Buffer::new(input.len());
        (output.par_chunks_mut(PART), input.par_chunks(PART), others.par_chunks(PART)).into_par_iter().for_each(
            |(output, input, others)| {
                vectorised(
                    #[inline(always)]
                    || {
                        let all = output.iter_mut().zip(input).zip(others);
                        match self {
                            Self::Tanh => {
                                for ((out, &x), &other) in all {
                                    *out = pick(by_tanh(x), other)
                                }
                            }
                            Self::Exact => {
                                for ((out, &x), &other) in all {
                                    *out = pick(exact(x), other)
                                }
                            }
                        }
                    },
                );
            },
        );
        output
    }
}

impl Kernel<1> for Gelu {
    fn forward(&mut self, [input]: [&[f32]; 1], _: bool) -> Buffer {
        self.map(input, input, |[value, _], _| value)
    }

    fn backward(&self, Passed { inputs: [input], gradient, .. }: Passed<1>) -> [Option<Buffer>; 1] {
        [Some(self.map(input, gradient, |[_, slope], gradient| slope * gradient))]
    }
}
