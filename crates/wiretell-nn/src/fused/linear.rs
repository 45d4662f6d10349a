//! A dense layer's product, and perhaps its bias.

use rayon::prelude::*;

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, Write, multiply_in_parallel};
use super::pointwise::{PART, add_up, combine};

pub(super) struct Linear {
    pub inputs: usize,
    pub outputs: usize,
}

fn product(count: usize, left: Matrix, right: Matrix) -> Buffer {
    let mut out = Buffer::new(count);
    multiply_in_parallel(&mut out, Write::Replace, left, right);
    out
}

impl Linear {
    fn part(&self) -> usize {
        (4 * PART).next_multiple_of(self.outputs)
    }

    fn column_sums(&self, rows: &[f32]) -> Buffer {
        let of_part = |part: &[f32]| {
            let mut sums = vec![0.0; self.outputs];
            part.chunks(self.outputs).for_each(|row| combine(&mut sums, row, |sum, value| sum + value));
            sums
        };
        add_up(self.outputs, rows.par_chunks(self.part()).map(of_part).collect())
    }
}

impl<const N: usize> Kernel<N> for Linear {
    fn forward(&mut self, inputs: [&[f32]; N], _: bool) -> Buffer {
        let (input, weight) = (Matrix::new(inputs[0], self.inputs), Matrix::new(inputs[1], self.outputs));
        let count = inputs[0].len() / self.inputs * self.outputs;
        let Some(bias) = inputs.get(2) else { return product(count, input, weight) };
        let mut out = Buffer::new(count);
        out.par_chunks_mut(self.part())
            .for_each(|part| part.chunks_mut(self.outputs).for_each(|row| row.copy_from_slice(bias)));
        multiply_in_parallel(&mut out, Write::Add, input, weight);
        out
    }

    fn backward(&self, Passed { inputs, gradient, wanted, .. }: Passed<N>) -> [Option<Buffer>; N] {
        let (input, weight, rows) = (inputs[0], inputs[1], Matrix::new(gradient, self.outputs));
        let (at_input, at_weight) = rayon::join(
            || wanted[0].then(|| product(input.len(), rows, Matrix::new(weight, self.outputs).transposed())),
            || wanted[1].then(|| product(weight.len(), Matrix::new(input, self.inputs).transposed(), rows)),
        );
        let mut found = [at_input, at_weight, (N > 2).then(|| self.column_sums(gradient))];
        std::array::from_fn(|input| found[input].take())
    }
}
