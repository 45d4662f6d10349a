//! Attention within each sequence. Sequences lie end to end, so there is nothing to mask.

use std::ops::Range;

use rayon::prelude::*;
use wiretell_core::vector::{decay, vectorised};

use super::buffer::{Buffer, parts};
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, Write, multiply};
use super::pointwise::{combine, greatest, sum_over};
use crate::shape::Lengths;

/// Its inputs are the queries, and rows that hold a key and then a value.
pub(super) struct Attend {
    heads: usize,
    channels: usize,
    /// The columns of the memory: twice the channels, unless keys and values are the same.
    columns: usize,
    /// Each sequence's queries, and its keys and values.
    spans: Vec<(Range<usize>, Range<usize>)>,
    /// For each sequence, head and query, the weight of each value.
    weights: Option<Buffer>,
}

impl Attend {
    pub fn new(heads: usize, [channels, columns]: [usize; 2], asking: &Lengths, lengths: &Lengths) -> Self {
        Self {
            heads,
            channels,
            columns,
            spans: asking.spans().into_iter().zip(lengths.spans()).collect(),
            weights: None,
        }
    }

    fn width(&self) -> usize {
        self.channels / self.heads
    }

    fn scale(&self) -> f32 {
        (self.width() as f32).sqrt().recip()
    }

    fn weight_counts(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().map(|(asking, asked)| self.heads * asking.len() * asked.len())
    }

    /// One head's columns of some rows.
    fn head<'a>(&self, all: &'a [f32], columns: usize, rows: &Range<usize>, head: usize) -> Matrix<'a> {
        Matrix::new(all, columns).rows(rows.clone()).columns(head * self.width()..(head + 1) * self.width())
    }

    fn keys_and_values<'a>(&self, memory: &'a [f32], rows: &Range<usize>, head: usize) -> [Matrix<'a>; 2] {
        [head, (self.columns - self.channels) / self.width() + head]
            .map(|head| self.head(memory, self.columns, rows, head))
    }
}

impl Kernel<2> for Attend {
    fn forward(&mut self, [queries, memory]: [&[f32]; 2], _: bool) -> Buffer {
        let (channels, scale) = (self.channels, self.scale());
        let (mut output, mut weights) = (Buffer::new(queries.len()), Buffer::new(self.weight_counts().sum()));
        let outputs = parts(&mut output, self.spans.iter().map(|span| span.0.len() * channels));
        (&self.spans, outputs, parts(&mut weights, self.weight_counts())).into_par_iter().for_each(
            |((asking, asked), output, weights)| {
                for (head, weights) in weights.chunks_mut(asking.len() * asked.len()).enumerate() {
                    let [keys, values] = self.keys_and_values(memory, asked, head);
                    multiply(
                        weights,
                        asked.len(),
                        Write::Replace,
                        self.head(queries, channels, asking, head),
                        keys.transposed(),
                    );
                    vectorised(
                        #[inline(always)]
                        || {
                            for row in weights.chunks_mut(asked.len()) {
                                let top = greatest(row);
                                for weight in &mut *row {
                                    *weight = decay((top - *weight) * scale);
                                }
                                let share = 1.0 / sum_over(row, row, |weight, _| weight);
                                for weight in row {
                                    *weight *= share;
                                }
                            }
                        },
                    );
                    multiply(
                        &mut output[head * self.width()..],
                        channels,
                        Write::Replace,
                        Matrix::new(weights, asked.len()),
                        values,
                    );
                }
            },
        );
        self.weights = Some(weights);
        output
    }

    fn backward(&self, Passed { inputs: [queries, memory], gradient, .. }: Passed<2>) -> [Option<Buffer>; 2] {
        let (channels, columns, width, scale) = (self.channels, self.columns, self.width(), self.scale());
        let write = if columns == channels { Write::Add } else { Write::Replace };
        let (mut at_queries, mut at_memory) = (Buffer::new(queries.len()), Buffer::new(memory.len()));
        let mut rest = self.weights.as_deref().unwrap_or_default();
        let weights: Vec<&[f32]> = self.weight_counts().filter_map(|count| rest.split_off(..count)).collect();
        let of_queries = parts(&mut at_queries, self.spans.iter().map(|span| span.0.len() * channels));
        let of_memory = parts(&mut at_memory, self.spans.iter().map(|span| span.1.len() * columns));
        (&self.spans, weights, of_queries, of_memory).into_par_iter().for_each_init(
            Vec::new,
            |at_scores, ((asking, asked), weights, at_queries, at_memory)| {
                at_scores.resize(asking.len() * asked.len(), 0.0);
                for (head, weights) in weights.chunks(at_scores.len()).enumerate() {
                    let [keys, values] = self.keys_and_values(memory, asked, head);
                    let [queries, gradient] = [queries, gradient].map(|rows| self.head(rows, channels, asking, head));
                    multiply(at_scores, asked.len(), Write::Replace, gradient, values.transposed());
                    vectorised(
                        #[inline(always)]
                        || {
                            for (row, weights) in at_scores.chunks_mut(asked.len()).zip(weights.chunks(asked.len())) {
                                let mean = sum_over(row, weights, |gradient, weight| gradient * weight);
                                combine(row, weights, |gradient, weight| (gradient - mean) * weight * scale);
                            }
                        },
                    );
                    let [at_scores, weights] = [&at_scores[..], weights].map(|rows| Matrix::new(rows, asked.len()));
                    multiply(&mut at_queries[head * width..], channels, Write::Replace, at_scores, keys);
                    multiply(&mut at_memory[head * width..], columns, Write::Replace, at_scores.transposed(), queries);
                    multiply(
                        &mut at_memory[columns - channels + head * width..],
                        columns,
                        write,
                        weights.transposed(),
                        gradient,
                    );
                }
            },
        );
        [Some(at_queries), Some(at_memory)]
    }
}
