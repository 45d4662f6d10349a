//! Remembers how numbers were computed, and takes a gradient back through them.
//!
//! burn's tape locks every graph in the process after each backward pass. Networks that train side by side on one pool of
//! threads would deadlock on that, so the small ones put the same kernels on this tape, which shares nothing.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::fused::buffer::Buffer;
use crate::fused::glue::{Kernel, Passed};
use crate::fused::pointwise::combine;

pub(super) type Numbers = Arc<dyn Deref<Target = [f32]> + Send + Sync>;
/// From an op's output and the gradient there to the gradients at its inputs.
type Back = dyn Fn(&[f32], &[f32]) -> Vec<(Grid, Buffer)> + Send + Sync;

/// Rows of numbers that remember how they were computed.
#[derive(Clone)]
pub struct Grid {
    pub(super) numbers: Numbers,
    pub(super) columns: usize,
    /// Where a gradient is wanted: a number that is higher than those of its inputs.
    pub(super) turn: Option<u64>,
    back: Option<Arc<Back>>,
}

impl Grid {
    pub(super) fn leaf(numbers: Numbers, columns: usize, is_tracked: bool) -> Self {
        static TURNS: AtomicU64 = AtomicU64::new(0);
        Self { numbers, columns, turn: is_tracked.then(|| TURNS.fetch_add(1, Ordering::Relaxed)), back: None }
    }

    /// Runs a kernel whose output has `columns`.
    pub(super) fn of<const N: usize>(mut kernel: impl Kernel<N>, inputs: [&Self; N], columns: usize) -> Self {
        let wanted = inputs.map(|input| input.turn.is_some());
        let output = kernel.forward(inputs.map(Self::values), wanted.contains(&true));
        let (grid, inputs) = (Self::leaf(Arc::new(output), columns, wanted.contains(&true)), inputs.map(Self::clone));
        let back = move |output: &[f32], gradient: &[f32]| {
            let found =
                kernel.backward(Passed { inputs: inputs.each_ref().map(Self::values), output, gradient, wanted });
            inputs.iter().zip(found).filter_map(|(input, found)| Some((input.clone(), found?))).collect()
        };
        Self { back: grid.turn.map(|_| Arc::new(back) as _), ..grid }
    }

    /// Its numbers, row after row.
    pub fn values(&self) -> &[f32] {
        &self.numbers
    }

    /// The gradient at each tracked leaf, by its turn, given the one here.
    pub(super) fn backward(self, gradient: &[f32]) -> BTreeMap<u64, Buffer> {
        let mut open = BTreeMap::from_iter(self.turn.map(|turn| (turn, (self, Buffer::from(gradient)))));
        let mut leaves = BTreeMap::new();
        while let Some((turn, (grid, gradient))) = open.pop_last() {
            let Some(back) = &grid.back else {
                leaves.insert(turn, gradient);
                continue;
            };
            for (input, more) in back(grid.values(), &gradient) {
                match input.turn.map(|turn| (turn, open.get_mut(&turn))) {
                    Some((_, Some((_, sum)))) => combine(sum, &more, |sum, more| sum + more),
                    Some((turn, None)) => drop(open.insert(turn, (input, more))),
                    None => {}
                }
            }
        }
        leaves
    }
}
