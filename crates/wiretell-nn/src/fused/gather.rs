//! Rows of a table, by number.

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::pointwise::{PART, combine};
use crate::ops::NO_ROW;

pub(super) struct Gather {
    pub rows: Vec<u32>,
    /// How many of them add up to one row of the output.
    pub each: usize,
    pub channels: usize,
}

impl Kernel<1> for Gather {
    fn forward(&mut self, [table]: [&[f32]; 1], _: bool) -> Buffer {
        let (channels, each, count) = (self.channels, self.each, PART.div_ceil(self.channels));
        let mut output = Buffer::new(self.rows.len() / each * channels);
        output.par_chunks_mut(count * channels).zip(self.rows.par_chunks(count * each)).for_each(|(part, rows)| {
            part.fill(0.0);
            vectorised(
                #[inline(always)]
                || {
                    for (sums, rows) in part.chunks_mut(channels).zip(rows.chunks(each)) {
                        for &row in rows.iter().filter(|&&row| row != NO_ROW) {
                            combine(sums, &table[row as usize * channels..], |sum, value| sum + value);
                        }
                    }
                },
            );
        });
        output
    }

    /// Each thread owns a share of the table, and passes over the rows that are not in it.
    fn backward(&self, Passed { inputs: [table], gradient, .. }: Passed<1>) -> [Option<Buffer>; 1] {
        let (channels, mut at_table) = (self.channels, Buffer::new(table.len()));
        let share = (table.len() / channels).div_ceil(4);
        at_table.par_chunks_mut(share * channels).enumerate().for_each(|(part, sums)| {
            sums.fill(0.0);
            vectorised(
                #[inline(always)]
                || {
                    for (gradient, rows) in gradient.chunks(channels).zip(self.rows.chunks(self.each)) {
                        for own in
                            rows.iter().map(|&row| (row as usize).wrapping_sub(part * share)).filter(|&own| own < share)
                        {
                            combine(&mut sums[own * channels..], gradient, |sum, value| sum + value);
                        }
                    }
                },
            );
        });
        [Some(at_table)]
    }
}
