//! AdamW in one pass over the weights, in place.

use burn_flex::FlexTensor;
use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::glue::{in_order, slice};
use super::pointwise::{PART, flushed};
use crate::ops::Adam;

#[inline(always)]
pub(super) fn step([weights, means, squares]: [&mut [f32]; 3], gradients: &[f32], adam: Adam) {
    let [first, second] = Adam::MEMORY;
    for (((weight, mean), square), gradient) in weights.iter_mut().zip(means).zip(squares).zip(gradients) {
        *mean = flushed(*mean * first + gradient * (1.0 - first));
        *square = flushed(*square * second + gradient * gradient * (1.0 - second));
        *weight = *weight * adam.shrink - *mean * adam.rate / (square.sqrt() + Adam::EPSILON);
    }
}

pub(super) fn descend(state: [FlexTensor; 3], gradient: &FlexTensor, adam: Adam) -> [FlexTensor; 3] {
    let (mut state, gradient) = (state.map(|tensor| tensor.to_contiguous()), in_order(gradient));
    let [weights, means, squares] = state.each_mut().map(|tensor| tensor.storage_mut::<f32>().par_chunks_mut(PART));
    (weights, means, squares, slice(&gradient).par_chunks(PART)).into_par_iter().for_each(
        |(weights, means, squares, gradients)| {
            vectorised(
                #[inline(always)]
                || step([weights, means, squares], gradients, adam),
            );
        },
    );
    state
}
