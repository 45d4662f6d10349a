//! A dense layer's product.

use super::buffer::Buffer;
use super::glue::{Kernel, Passed};
use super::matrix::{Matrix, multiply_in_parallel};

pub(super) struct Linear {
    pub inputs: usize,
    pub outputs: usize,
}

fn product(count: usize, left: Matrix, right: Matrix) -> Buffer {
    let mut out = Buffer::new(count);
    multiply_in_parallel(&mut out, left, right);
    out
}

impl Kernel<2> for Linear {
    fn forward(&mut self, [input, weight]: [&[f32]; 2], _: bool) -> Buffer {
        let count = input.len() / self.inputs * self.outputs;
        product(count, Matrix::new(input, self.inputs), Matrix::new(weight, self.outputs))
    }

    fn backward(&self, Passed { inputs: [input, weight], gradient, wanted, .. }: Passed<2>) -> [Option<Buffer>; 2] {
        let gradient = Matrix::new(gradient, self.outputs);
        rayon::join(
            || wanted[0].then(|| product(input.len(), gradient, Matrix::new(weight, self.outputs).transposed())),
            || wanted[1].then(|| product(weight.len(), Matrix::new(input, self.inputs).transposed(), gradient)),
        )
        .into()
    }
}
