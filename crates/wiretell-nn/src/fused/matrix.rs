//! Matrix products, by `gemm`, which picks its instructions at run time.

use std::ops::Range;

use rayon::prelude::*;

/// Multiplications that are worth handing to another thread.
pub(super) const TASK: usize = 1 << 20;

/// A view of some numbers as a matrix.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// Whole rows, end to end.
    #[inline]
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self::spaced(values, [values.len() / columns, columns], columns)
    }

    /// Rows that start `stride` apart.
    #[inline]
    pub fn spaced(values: &'a [f32], shape: [usize; 2], stride: usize) -> Self {
        Self { values, shape, strides: [stride, 1] }
    }

    #[inline]
    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline]
    pub fn rows(self, rows: Range<usize>) -> Self {
        let values = self.values.get(rows.start * self.strides[0]..).unwrap_or_default();
        Self { values, shape: [rows.len(), self.shape[1]], ..self }
    }

    #[inline]
    pub fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    #[inline]
    fn fits(self) -> bool {
        let [rows, columns] = self.shape;
        rows * columns == 0 || (rows - 1) * self.strides[0] + (columns - 1) * self.strides[1] < self.values.len()
    }
}

/// What a product does with the numbers that were there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    Replace,
    Add,
}

/// Writes `left` times `right` to rows of `out` that start `stride` apart, on this thread.
#[inline]
pub(super) fn multiply(out: &mut [f32], stride: usize, write: Write, left: Matrix, right: Matrix) {
    in_blocks(out, stride, write, left, right, None);
}

/// As [`multiply`], on all threads. The blocks depend on the shapes alone, and so does the result.
pub(super) fn multiply_in_parallel(out: &mut [f32], write: Write, left: Matrix, right: Matrix) {
    let ([rows, depth], columns) = (left.shape, right.shape[1]);
    let tasks = (rows * depth * columns / TASK).clamp(1, 32).next_power_of_two();
    let side = |length: usize| length.div_ceil(tasks).next_multiple_of(64);
    let block = if rows >= columns { [side(rows), columns] } else { [rows, side(columns)] };
    in_blocks(out, columns, write, left, right, Some(block));
}

#[inline]
#[allow(unsafe_code, reason = "gemm takes pointers")]
fn in_blocks(out: &mut [f32], stride: usize, write: Write, left: Matrix, right: Matrix, block: Option<[usize; 2]>) {
    struct Shared(*mut f32);
    // SAFETY: threads write through it to blocks that do not overlap.
    unsafe impl Sync for Shared {}

    let ([rows, depth], columns) = (left.shape, right.shape[1]);
    assert!(depth == right.shape[0] && left.fits() && right.fits());
    assert!(columns <= stride && Matrix::spaced(out, [rows, columns], stride).fits());
    if rows * columns == 0 {
        return;
    }
    let out = &Shared(out.as_mut_ptr());
    let product = |rows: Range<usize>, columns: Range<usize>| {
        let (first, left, right) = (rows.start * stride + columns.start, left.rows(rows), right.columns(columns));
        let [[left_row, left_column], [right_row, right_column]] =
            [left, right].map(|matrix| matrix.strides.map(|stride| stride as isize));
        // SAFETY: all three matrices lie within their slices, as asserted above, and `out` is borrowed mutably.
        unsafe {
            gemm::gemm(
                left.shape[0],
                right.shape[1],
                depth,
                out.0.add(first),
                1,
                stride as isize,
                write == Write::Add,
                left.values.as_ptr(),
                left_column,
                left_row,
                right.values.as_ptr(),
                right_column,
                right_row,
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    };
    let Some([height, width]) = block else { return product(0..rows, 0..columns) };
    let across = columns.div_ceil(width);
    (0..rows.div_ceil(height) * across).into_par_iter().for_each(|block| {
        let (row, column) = (block / across * height, block % across * width);
        product(row..rows.min(row + height), column..columns.min(column + width));
    });
}
