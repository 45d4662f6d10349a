//! The sizes of a batch of sequences, and how a sliding window changes them.

use std::ops::Range;
use std::sync::Arc;

/// How long each sequence of a batch is. Past its end a sequence is zero at every layer, and is not computed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Lengths {
    /// From 1 to `capacity`.
    pub each: Arc<[usize]>,
    /// The length of a full sequence.
    pub capacity: usize,
}

impl Lengths {
    pub fn full(count: usize, capacity: usize) -> Self {
        Self { each: vec![capacity; count].into(), capacity }
    }

    pub fn count(&self) -> usize {
        self.each.len()
    }

    pub fn total(&self) -> usize {
        self.each.iter().sum()
    }

    pub fn map(&self, change: impl Fn(usize) -> usize) -> Self {
        Self { each: self.each.iter().map(|&length| change(length)).collect(), capacity: change(self.capacity) }
    }

    /// The steps of each sequence when they lie end to end.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let span = |end: &mut usize, &length: &usize| Some(std::mem::replace(end, *end + length)..*end);
        self.each.iter().scan(0, span).collect()
    }
}

/// Where a convolution or a pool looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub width: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Zeros before the first step.
    pub before: usize,
    /// Zeros after a full sequence.
    pub after: usize,
}

impl Window {
    /// Without padding.
    pub const fn plain(width: usize) -> Self {
        Self { width, stride: 1, dilation: 1, before: 0, after: 0 }
    }

    /// Padded so that it keeps the length.
    pub const fn same(width: usize) -> Self {
        Self { before: (width - 1) / 2, after: width / 2, ..Self::plain(width) }
    }

    /// Keeps the length, and looks only back.
    pub const fn causal(width: usize, dilation: usize) -> Self {
        Self { dilation, before: (width - 1) * dilation, ..Self::plain(width) }
    }

    pub const fn strided(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// The steps from its first tap to its last.
    pub fn reach(self) -> usize {
        (self.width - 1) * self.dilation + 1
    }

    pub fn output(self, input: &Lengths) -> Lengths {
        let capacity = (input.capacity + self.before + self.after - self.reach()) / self.stride + 1;
        Lengths { capacity, ..input.map(|length| length.div_ceil(self.stride).min(capacity)) }
    }

    /// Which of `taps` taps of the window at output `step` fall within `length`, and where the first of those falls.
    #[inline(always)]
    pub fn taps_within(self, step: usize, taps: usize, length: usize) -> (Range<usize>, usize) {
        let start = step * self.stride;
        if start >= self.before && start - self.before + (taps - 1) * self.dilation < length {
            return (0..taps, start - self.before);
        }
        let first_from = |place: usize| (place + self.before).saturating_sub(start).div_ceil(self.dilation).min(taps);
        let within = first_from(0)..first_from(length);
        let first = if within.is_empty() { 0 } else { start + within.start * self.dilation - self.before };
        (within, first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_shortens_each_sequence_and_the_capacity() {
        let pooled = Window::plain(8).strided(4).output(&Lengths { each: [1, 9, 5000].into(), capacity: 5000 });
        assert_eq!(pooled, Lengths { each: [1, 3, 1249].into(), capacity: 1249 });
        assert_eq!(pooled.spans(), [0..1, 1..4, 4..1253]);
    }

    #[test]
    fn taps_on_padding_are_left_out() {
        // At step 5 the taps fall on -3, 1 and 5.
        assert_eq!(Window::causal(3, 4).taps_within(5, 3, 6), (1..3, 1));
        // At step 4 they fall on 1 to 8.
        assert_eq!(Window::same(8).taps_within(4, 8, 6), (0..5, 1));
    }
}
