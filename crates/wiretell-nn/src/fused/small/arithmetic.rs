//! Sums and products, number by number.

use wiretell_core::vector::vectorised;

use crate::fused::buffer::Buffer;
use crate::fused::glue::{Kernel, Passed};
use crate::fused::pointwise::combine;

fn combined(first: &[f32], second: &[f32], function: impl Fn(f32, f32) -> f32) -> Buffer {
    let mut output = Buffer::from(first);
    vectorised(
        #[inline(always)]
        || combine(&mut output, second, function),
    );
    output
}

/// The first input, and so many times the second.
pub(super) struct Sum(pub f32);

impl Kernel<2> for Sum {
    fn forward(&mut self, [first, second]: [&[f32]; 2], _: bool) -> Buffer {
        let factor = self.0;
        combined(first, second, |first, second| first + factor * second)
    }

    fn backward(&self, Passed { gradient, .. }: Passed<2>) -> [Option<Buffer>; 2] {
        [1.0, self.0].map(|factor| Some(combined(gradient, gradient, |gradient, _| factor * gradient)))
    }
}

pub(super) struct Product;

impl Kernel<2> for Product {
    fn forward(&mut self, [first, second]: [&[f32]; 2], _: bool) -> Buffer {
        combined(first, second, |first, second| first * second)
    }

    fn backward(&self, Passed { inputs: [first, second], gradient, .. }: Passed<2>) -> [Option<Buffer>; 2] {
        [second, first].map(|other| Some(combined(gradient, other, |gradient, other| gradient * other)))
    }
}

/// Moves the first input so that its mean is the one number of the second.
pub(super) struct Centre;

fn total(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

fn moved(values: &[f32], centre: f32) -> Buffer {
    let shift = centre - (total(values) / values.len() as f64) as f32;
    combined(values, values, |value, _| value + shift)
}

impl Kernel<2> for Centre {
    fn forward(&mut self, [values, centre]: [&[f32]; 2], _: bool) -> Buffer {
        moved(values, centre[0])
    }

    fn backward(&self, Passed { gradient, .. }: Passed<2>) -> [Option<Buffer>; 2] {
        [Some(moved(gradient, 0.0)), Some(Buffer::from(&[total(gradient) as f32][..]))]
    }
}
