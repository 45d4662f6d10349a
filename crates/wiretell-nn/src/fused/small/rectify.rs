//! ReLU and dropout in one pass, where nothing is normalised.

use wiretell_core::vector::vectorised;

use crate::fused::buffer::Buffer;
use crate::fused::glue::{Kernel, Passed};
use crate::ops::{Activation, Dropout};

pub(super) struct Rectify(pub Option<Dropout>);

impl Rectify {
    /// A copy of `values`, changed and then thinned.
    #[inline(always)]
    fn copy(&self, values: &[f32], change: impl FnOnce(&mut [f32])) -> Buffer {
        let mut copy = Buffer::new(values.len());
        vectorised(
            #[inline(always)]
            || {
                copy.copy_from_slice(values);
                change(&mut copy);
                if let Some(dropout) = self.0 {
                    dropout.apply(&mut copy, 0);
                }
            },
        );
        copy
    }
}

impl Kernel<1> for Rectify {
    fn forward(&mut self, [input]: [&[f32]; 1], _: bool) -> Buffer {
        self.copy(
            input,
            #[inline(always)]
            |values| Activation::Relu.apply(values),
        )
    }

    fn backward(&self, Passed { output, gradient, .. }: Passed<1>) -> [Option<Buffer>; 1] {
        [Some(self.copy(
            gradient,
            #[inline(always)]
            |gradients| Activation::Relu.pass_back(gradients, output, 1.0),
        ))]
    }
}
