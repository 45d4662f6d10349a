//! Cross-entropy over a whole vocabulary, a tile at a time. A tile's logits become exponentials while they are in the
//! cache, and go to memory once, for the backward pass.

use std::ops::Range;

use rayon::prelude::*;
use wiretell_core::vector::{decay, vectorised};

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, Write, multiply};
use super::pointwise::{add_up, combine, flushed, greatest, sum_over};

/// The rows and the tokens of a tile.
const TILE: [usize; 2] = [192, 256];
/// The tokens that one thread takes at a time.
const SHARE: usize = 16 * TILE[1];

/// Its inputs are a row for each hidden token, a row for each token of the vocabulary, and their biases.
pub(super) struct TokenLoss {
    targets: Vec<u32>,
    channels: usize,
    /// For each row, the logarithm of the sum of its exponentials.
    normalisers: Vec<f32>,
    /// Tile after tile, each row's exponentials below its greatest logit there. And for each share, those greatest logits.
    kept: Option<(Buffer, Vec<Vec<f32>>)>,
}

impl TokenLoss {
    pub fn new(targets: Vec<u32>, channels: usize) -> Self {
        Self { targets, channels, normalisers: Vec::new(), kept: None }
    }

    /// The rows and tokens of each tile in one share of the vocabulary.
    fn tiles(&self, share: usize, vocabulary: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let cut =
            |all: Range<usize>, step| all.clone().step_by(step).map(move |start| start..all.end.min(start + step));
        let tokens = cut(share * SHARE..vocabulary.min((share + 1) * SHARE), TILE[1]);
        tokens.flat_map(move |tokens| cut(0..self.targets.len(), TILE[0]).map(move |rows| (rows, tokens.clone())))
    }
}

impl Kernel<3> for TokenLoss {
    fn forward(&mut self, [hidden, table, biases]: [&[f32]; 3], _: bool) -> Buffer {
        let (count, [left, right]) = (self.targets.len(), [hidden, table].map(|rows| Matrix::new(rows, self.channels)));
        // A greatest logit, and a sum of exponentials below it.
        let joined = |(top, sum): (f32, f32), (other, more): (f32, f32)| {
            (top.max(other), sum * decay(top.max(other) - top) + more * decay(top.max(other) - other))
        };
        let of_share = |(share, powers): (usize, &mut [f32])| {
            let (mut sums, mut tops, mut tile, mut at) =
                (vec![(f32::MIN, 0.0); count], Vec::new(), Buffer::new(TILE[0] * TILE[1]), 0);
            for (rows, tokens) in self.tiles(share, biases.len()) {
                multiply(
                    &mut tile,
                    tokens.len(),
                    Write::Replace,
                    left.rows(rows.clone()),
                    right.rows(tokens.clone()).transposed(),
                );
                vectorised(
                    #[inline(always)]
                    || {
                        for (logits, sum) in tile.chunks_mut(tokens.len()).zip(&mut sums[rows]) {
                            combine(logits, &biases[tokens.start..], |product, bias| product + bias);
                            let (top, powers) = (greatest(logits), &mut powers[at..at + tokens.len()]);
                            combine(powers, logits, |_, logit| decay(top - logit));
                            (*sum, at) =
                                (joined(*sum, (top, sum_over(powers, powers, |power, _| power))), at + tokens.len());
                            tops.push(top);
                        }
                    },
                );
            }
            (sums, tops)
        };
        let mut powers = Buffer::new(count * biases.len());
        let (shares, tops): (Vec<_>, Vec<_>) = powers.par_chunks_mut(count * SHARE).enumerate().map(of_share).unzip();
        let totals = (0..count).filter_map(|row| shares.iter().map(|sums| sums[row]).reduce(joined));
        (self.normalisers, self.kept) = (totals.map(|(top, sum)| top + sum.ln()).collect(), Some((powers, tops)));
        let losses = hidden.chunks(self.channels).zip(&self.targets).zip(&self.normalisers).map(
            |((row, &target), normaliser)| {
                let own = &table[target as usize * self.channels..][..self.channels];
                f64::from(normaliser - sum_over(row, own, |a, b| a * b) - biases[target as usize])
            },
        );
        [(losses.sum::<f64>() / count as f64) as f32][..].into()
    }

    fn backward(&self, Passed { inputs: [hidden, table, biases], gradient, .. }: Passed<3>) -> [Option<Buffer>; 3] {
        let Some((powers, tops)) = &self.kept else { return [None, None, None] };
        let (channels, count) = (self.channels, self.targets.len());
        let (scale, [left, right]) =
            (gradient[0] / count as f32, [hidden, table].map(|rows| Matrix::new(rows, channels)));
        let (mut at_table, mut at_biases) = (Buffer::new(table.len()), Buffer::zeros(biases.len()));
        let shares = (
            at_table.par_chunks_mut(SHARE * channels),
            at_biases.par_chunks_mut(SHARE),
            powers.par_chunks(count * SHARE),
            tops,
        );
        let at_hidden = shares.into_par_iter().enumerate().map(|(share, (at_table, at_biases, mut powers, tops))| {
            let (mut at_hidden, mut tile, mut tops) =
                (vec![0.0; hidden.len()], Buffer::new(TILE[0] * TILE[1]), tops.iter());
            for (rows, tokens) in self.tiles(share, biases.len()) {
                let (first, tile) = (tokens.start - share * SHARE, &mut tile[..rows.len() * tokens.len()]);
                vectorised(
                    #[inline(always)]
                    || {
                        for ((at_logits, row), top) in
                            tile.chunks_mut(tokens.len()).zip(rows.clone()).zip(tops.by_ref())
                        {
                            let factor = decay(self.normalisers[row] - top) * scale;
                            combine(at_logits, powers, |_, power| flushed(power * factor));
                            powers = &powers[tokens.len()..];
                            if let Some(own) =
                                at_logits.get_mut((self.targets[row] as usize).wrapping_sub(tokens.start))
                            {
                                *own -= scale;
                            }
                            combine(&mut at_biases[first..], at_logits, |sum, gradient| sum + gradient);
                        }
                    },
                );
                let (tile, write) =
                    (Matrix::new(tile, tokens.len()), if rows.start == 0 { Write::Replace } else { Write::Add });
                multiply(&mut at_hidden[rows.start * channels..], channels, Write::Add, tile, right.rows(tokens));
                multiply(&mut at_table[first * channels..], channels, write, tile.transposed(), left.rows(rows));
            }
            at_hidden
        });
        [add_up(hidden.len(), at_hidden.collect()), at_table, at_biases].map(Some)
    }
}
