//! Weighted sums of a few rows: Winograd's transforms. They are so small that `gemm` spends longer setting up.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrix::Write;

/// The most rows that a mixer makes.
const MAX_TARGETS: usize = 17;

/// For each source row, its weight in each target row.
#[derive(Default)]
pub(super) struct Mixer(Vec<[f32; MAX_TARGETS]>);

/// Some of a mixer's sources or targets. `values` starts with the first of them.
pub(super) struct Rows<V> {
    pub which: Range<usize>,
    pub values: V,
    pub stride: usize,
}

impl Mixer {
    pub fn new(sources: usize, targets: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        assert!(targets <= MAX_TARGETS);
        let row = |source| std::array::from_fn(|target| if target < targets { weight(source, target) } else { 0.0 });
        Self((0..sources).map(row).collect())
    }

    #[inline]
    pub fn mix(&self, from: Rows<&[f32]>, to: Rows<&mut [f32]>, columns: usize, write: Write) {
        pulp::Arch::new().dispatch(Mixing { weights: &self.0[from.which.clone()], from, to, columns, write });
    }
}

struct Mixing<'a> {
    weights: &'a [[f32; MAX_TARGETS]],
    from: Rows<&'a [f32]>,
    to: Rows<&'a mut [f32]>,
    columns: usize,
    write: Write,
}

impl Mixing<'_> {
    /// Sums that stay in registers: `ROWS` targets by `VECTORS` vectors.
    #[inline(always)]
    fn patch<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, first: usize, column: usize) {
        let (mut sums, width) = ([[simd.splat_f32s(0.0); VECTORS]; ROWS], VECTORS * S::F32_LANES);
        for (source, weights) in self.weights.iter().enumerate() {
            let values = S::as_simd_f32s(&self.from.values[source * self.from.stride + column..][..width]).0;
            for (sums, &weight) in sums.iter_mut().zip(&weights[first..first + ROWS]) {
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), value, *sum);
                }
            }
        }
        let start = (first - self.to.which.start) * self.to.stride + column;
        for (row, sums) in sums.into_iter().enumerate() {
            let values = S::as_mut_simd_f32s(&mut self.to.values[start + row * self.to.stride..][..width]).0;
            for (value, sum) in values.iter_mut().zip(sums) {
                *value = if self.write == Write::Add { simd.add_f32s(*value, sum) } else { sum };
            }
        }
    }

    /// Does as many columns from `column` on as fill whole patches, and gives the next.
    #[inline(always)]
    fn sweep<S: Simd, const VECTORS: usize>(&mut self, simd: S, mut column: usize) -> usize {
        while column + VECTORS * S::F32_LANES <= self.columns {
            let Range { start: mut first, end } = self.to.which;
            while first < end {
                // Patches are evened out: one of few rows would wait on its own sums.
                let rows = (end - first).div_ceil((end - first).div_ceil(6));
                match rows {
                    6 => self.patch::<S, 6, VECTORS>(simd, first, column),
                    5 => self.patch::<S, 5, VECTORS>(simd, first, column),
                    4 => self.patch::<S, 4, VECTORS>(simd, first, column),
                    3 => self.patch::<S, 3, VECTORS>(simd, first, column),
                    2 => self.patch::<S, 2, VECTORS>(simd, first, column),
                    _ => self.patch::<S, 1, VECTORS>(simd, first, column),
                }
                first += rows;
            }
            column += VECTORS * S::F32_LANES;
        }
        column
    }
}

impl WithSimd for Mixing<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let column = self.sweep::<S, 2>(simd, 0);
        let column = self.sweep::<S, 1>(simd, column);
        self.sweep::<_, 1>(pulp::Scalar::new(), column);
    }
}
