//! Functions of one number, written so that loops over them turn into vector instructions.

use wiretell_core::vector::decay;

use super::buffer::{Buffer, LINE};
use crate::ops::{Activation, Dropout};

/// The numbers that one thread takes at a time.
pub(super) const PART: usize = 16 << 10;

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    let decayed = decay(2.0 * x.abs());
    ((1.0 - decayed) / (1.0 + decayed)).copysign(x)
}

#[inline(always)]
pub(super) fn sigmoid(x: f32) -> f32 {
    let decayed = decay(x.abs());
    (if x < 0.0 { decayed } else { 1.0 }) / (1.0 + decayed)
}

#[inline(always)]
fn elu(x: f32) -> f32 {
    if x > 0.0 { x } else { decay(x.abs()) - 1.0 }
}

/// Zero for a number that is fading away. Many processors are very slow on subnormal ones.
#[inline(always)]
pub(super) fn flushed(x: f32) -> f32 {
    if x.abs() < 1e-24 { 0.0 } else { x }
}

/// Applies a function to each number.
#[inline(always)]
fn change(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

/// Changes each number by the one in the same place of `others`.
#[inline(always)]
pub(super) fn combine(values: &mut [f32], others: &[f32], function: impl Fn(f32, f32) -> f32) {
    for (value, other) in values.iter_mut().zip(others) {
        *value = function(*value, *other);
    }
}

/// Folds what `term` makes of the numbers in the same places of two rows of one length. A compiler may not reorder a sum,
/// so each lane of the vectors has its own.
#[inline(always)]
fn fold(
    first: &[f32],
    second: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks::<LINE>(), second.as_chunks::<LINE>());
    let mut lanes = [start; LINE];
    for (first, second) in first.iter().zip(second) {
        for lane in 0..LINE {
            lanes[lane] = join(lanes[lane], term(first[lane], second[lane]));
        }
    }
    // Hidden from the optimiser, which would otherwise narrow the loop above to suit the steps below.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    first_rest.iter().zip(second_rest).fold(lanes[0], |all, (&first, &second)| join(all, term(first, second)))
}

#[inline(always)]
pub(super) fn sum_over(first: &[f32], second: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    fold(first, second, 0.0, term, |sum, term| sum + term)
}

#[inline(always)]
pub(super) fn greatest(values: &[f32]) -> f32 {
    fold(values, values, f32::MIN, |value, _| value, |top, value| if value > top { value } else { top })
}

/// Adds up the sums of several threads, in order.
pub(super) fn add_up(count: usize, parts: Vec<Vec<f32>>) -> Buffer {
    let mut total = Buffer::zeros(count);
    parts.iter().for_each(|part| combine(&mut total, part, |total, part| total + part));
    total
}

impl Activation {
    #[inline(always)]
    pub(super) fn apply(self, values: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => change(values, |x| if x < 0.0 { 0.0 } else { x }),
            Self::Elu => change(values, elu),
            Self::Tanh => change(values, tanh),
        }
    }

    /// Multiplies gradients by the slope where the activation gave `outputs * scale`.
    #[inline(always)]
    pub(super) fn pass_back(self, gradients: &mut [f32], outputs: &[f32], scale: f32) {
        match self {
            Self::Identity => {}
            Self::Relu => combine(gradients, outputs, |gradient, y| if y > 0.0 { gradient } else { 0.0 }),
            Self::Elu => {
                combine(gradients, outputs, |gradient, y| gradient * if y > 0.0 { 1.0 } else { y * scale + 1.0 })
            }
            Self::Tanh => combine(gradients, outputs, |gradient, y| gradient * (1.0 - y * y * (scale * scale))),
        }
    }
}

impl Dropout {
    /// Drops among numbers that start at place `first` of their tensor. The choice is a hash of the place, so that the
    /// backward pass needs no mask and threads need no order.
    #[inline(always)]
    pub(super) fn apply(self, values: &mut [f32], first: usize) {
        let (limit, scale) = ((f64::from(self.share) * 2f64.powi(32)) as u32, 1.0 / (1.0 - self.share));
        let (first, key) = ((first as u32).wrapping_add(self.seed.0 as u32), (self.seed.0 >> 32) as u32);
        for (place, value) in values.iter_mut().enumerate() {
            let hash = (first.wrapping_add(place as u32) ^ key).wrapping_mul(0x9e37_79b1);
            let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b);
            let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
            *value = if hash < limit { 0.0 } else { *value * scale };
        }
    }
}
