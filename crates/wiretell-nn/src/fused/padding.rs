//! Between sequences that lie end to end and sequences that are padded to their capacity.

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use crate::shape::Lengths;

pub(super) struct Padding {
    pub lengths: Lengths,
    pub channels: usize,
    /// Whether the forward pass adds padding. The backward pass does the other.
    pub adds: bool,
}

impl Padding {
    fn convert(&self, values: &[f32], adds: bool) -> Buffer {
        let (channels, full) = (self.channels, self.lengths.capacity * self.channels);
        let mut out = if adds {
            Buffer::zeros(self.lengths.count() * full)
        } else {
            Buffer::new(self.lengths.total() * channels)
        };
        for (sequence, span) in self.lengths.spans().into_iter().enumerate() {
            let (packed, padded, count) = (span.start * channels, sequence * full, span.len() * channels);
            let (from, to) = if adds { (packed, padded) } else { (padded, packed) };
            out[to..to + count].copy_from_slice(&values[from..from + count]);
        }
        out
    }
}

impl Kernel<1> for Padding {
    fn forward(&mut self, [input]: [&[f32]; 1], _: bool) -> Buffer {
        self.convert(input, self.adds)
    }

    fn backward(&self, passed: Passed<1>) -> [Option<Buffer>; 1] {
        [Some(self.convert(passed.gradient, !self.adds))]
    }
}
