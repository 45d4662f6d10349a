//! A fixed matrix with few entries, times some rows.

use std::sync::Arc;

use wiretell_core::vector::vectorised;

use crate::fused::buffer::Buffer;
use crate::fused::glue::{Kernel, Passed};
use crate::fused::pointwise::combine;

pub(super) struct Sparse {
    /// Each entry's row and column, and its value.
    pub entries: Arc<[([u32; 2], f32)]>,
    pub rows: usize,
    pub channels: usize,
}

impl Sparse {
    /// `side` is 0 for the matrix and 1 for its transpose.
    fn product(&self, side: usize, input: &[f32], count: usize) -> Buffer {
        let (mut output, channels) = (Buffer::zeros(count), self.channels);
        vectorised(
            #[inline(always)]
            || {
                for &(place, weight) in &*self.entries {
                    let [to, from] = [side, 1 - side].map(|side| place[side] as usize * channels);
                    combine(&mut output[to..to + channels], &input[from..], |sum, value| sum + weight * value);
                }
            },
        );
        output
    }
}

impl Kernel<1> for Sparse {
    fn forward(&mut self, [input]: [&[f32]; 1], _: bool) -> Buffer {
        self.product(0, input, self.rows * self.channels)
    }

    fn backward(&self, Passed { inputs: [input], gradient, .. }: Passed<1>) -> [Option<Buffer>; 1] {
        [Some(self.product(1, gradient, input.len()))]
    }
}
