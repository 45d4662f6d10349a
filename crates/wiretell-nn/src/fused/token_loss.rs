//! Cross-entropy over a whole vocabulary. The logits would fill hundreds of megabytes, so they are made a tile at a time,
//! and made again for the backward pass.

use std::ops::Range;

use rayon::prelude::*;
use wiretell_core::vector::{decay, vectorised};

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, Write, multiply};
use super::pointwise::{add_up, combine, greatest, sum_over};

/// The rows and the tokens of a tile, which stays in the cache.
const TILE: [usize; 2] = [192, 256];
/// The tokens that one thread takes at a time.
const SHARE: usize = 16 * TILE[1];

/// Its inputs are a row for each hidden token, a row for each token of the vocabulary, and their biases.
pub(super) struct TokenLoss {
    pub targets: Vec<u32>,
    pub channels: usize,
    /// For each row, the logarithm of the sum of its exponentials.
    pub normalisers: Vec<f32>,
}

impl TokenLoss {
    /// Visits the products in each tile of one share of the vocabulary.
    fn tiles(
        &self,
        [hidden, table, biases]: [&[f32]; 3],
        share: usize,
        mut visit: impl FnMut(Range<usize>, Range<usize>, &mut [f32]),
    ) {
        let cut =
            |all: Range<usize>, step| all.clone().step_by(step).map(move |start| start..all.end.min(start + step));
        let ([hidden, table], mut tile) =
            ([hidden, table].map(|rows| Matrix::new(rows, self.channels)), Buffer::new(TILE[0] * TILE[1]));
        for tokens in cut(share * SHARE..biases.len().min((share + 1) * SHARE), TILE[1]) {
            for rows in cut(0..self.targets.len(), TILE[0]) {
                let tile = &mut tile[..rows.len() * tokens.len()];
                multiply(
                    tile,
                    tokens.len(),
                    Write::Replace,
                    hidden.rows(rows.clone()),
                    table.rows(tokens.clone()).transposed(),
                );
                visit(rows, tokens.clone(), tile);
            }
        }
    }
}

impl Kernel<3> for TokenLoss {
    fn forward(&mut self, inputs @ [hidden, table, biases]: [&[f32]; 3], _: bool) -> Buffer {
        // Each row's greatest logit, and its sum of exponentials below that.
        let joined = |(top, sum): (f32, f32), (other, more): (f32, f32)| {
            (top.max(other), sum * decay(top.max(other) - top) + more * decay(top.max(other) - other))
        };
        let of_share = |share: usize| {
            let mut sums = vec![(f32::MIN, 0.0); self.targets.len()];
            self.tiles(inputs, share, |rows, tokens, tile| {
                vectorised(
                    #[inline(always)]
                    || {
                        for (logits, sum) in tile.chunks_mut(tokens.len()).zip(&mut sums[rows]) {
                            combine(logits, &biases[tokens.start..], |product, bias| product + bias);
                            let top = greatest(logits);
                            for logit in &mut *logits {
                                *logit = decay(top - *logit);
                            }
                            *sum = joined(*sum, (top, sum_over(logits, logits, |power, _| power)));
                        }
                    },
                );
            });
            sums
        };
        let shares: Vec<_> = (0..biases.len().div_ceil(SHARE)).into_par_iter().map(of_share).collect();
        let totals = (0..self.targets.len()).filter_map(|row| shares.iter().map(|sums| sums[row]).reduce(joined));
        self.normalisers = totals.map(|(top, sum)| top + sum.ln()).collect();
        let losses = hidden.chunks(self.channels).zip(&self.targets).zip(&self.normalisers).map(
            |((row, &target), normaliser)| {
                let own = &table[target as usize * self.channels..][..self.channels];
                f64::from(normaliser - sum_over(row, own, |a, b| a * b) - biases[target as usize])
            },
        );
        [(losses.sum::<f64>() / self.targets.len() as f64) as f32][..].into()
    }

    fn backward(
        &self,
        Passed { inputs: inputs @ [hidden, table, biases], gradient, .. }: Passed<3>,
    ) -> [Option<Buffer>; 3] {
        let (channels, scale) = (self.channels, gradient[0] / self.targets.len() as f32);
        let (mut at_table, mut at_biases) = (Buffer::new(table.len()), Buffer::zeros(biases.len()));
        let shares = at_table.par_chunks_mut(SHARE * channels).zip(at_biases.par_chunks_mut(SHARE)).enumerate();
        let at_hidden = shares.map(|(share, (at_table, at_biases))| {
            let mut at_hidden = vec![0.0; hidden.len()];
            self.tiles(inputs, share, |rows, tokens, tile| {
                let first = tokens.start - share * SHARE;
                vectorised(
                    #[inline(always)]
                    || {
                        for (logits, row) in tile.chunks_mut(tokens.len()).zip(rows.clone()) {
                            let normaliser = self.normalisers[row];
                            combine(logits, &biases[tokens.start..], |product, bias| {
                                decay(normaliser - product - bias) * scale
                            });
                            if let Some(own) = logits.get_mut((self.targets[row] as usize).wrapping_sub(tokens.start)) {
                                *own -= scale;
                            }
                            combine(&mut at_biases[first..], logits, |sum, gradient| sum + gradient);
                        }
                    },
                );
                let (tile, [hidden, table]) =
                    (Matrix::new(tile, tokens.len()), [hidden, table].map(|rows| Matrix::new(rows, channels)));
                multiply(&mut at_hidden[rows.start * channels..], channels, Write::Add, tile, table.rows(tokens));
                let write = if rows.start == 0 { Write::Replace } else { Write::Add };
                multiply(&mut at_table[first * channels..], channels, write, tile.transposed(), hidden.rows(rows));
            });
            at_hidden
        });
        [add_up(hidden.len(), at_hidden.collect()), at_table, at_biases].map(Some)
    }
}
