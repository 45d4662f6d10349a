//! Small networks on the processor, for callers that bring their own wiring, loss and loop.
//!
//! A [`Pass`] makes each weight when it is first asked for, so a network is just a function that asks in a fixed order.

mod arithmetic;
mod learner;
mod rectify;
mod sparse;
mod tape;

use std::sync::Arc;

use wiretell_core::Seed;

use self::arithmetic::{Centre, Product, Sum};
pub use self::learner::{Learner, Lesson, Pass};
use self::rectify::Rectify;
use self::sparse::Sparse;
pub use self::tape::Grid;
use super::attend::Attend;
use super::gather::Gather;
use crate::ops::Dropout;
use crate::shape::Lengths;

/// Groups of rows, such as each node's neighbours.
pub struct Groups {
    entries: Arc<[([u32; 2], f32)]>,
    count: usize,
}

impl Groups {
    /// `count` groups, from pairs of a group and a row in it.
    pub fn new(count: usize, members: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut sizes = vec![0f32; count];
        members.clone().for_each(|(group, _)| sizes[group] += 1.0);
        Self {
            entries: members.map(|(group, row)| ([group as u32, row as u32], sizes[group].recip())).collect(),
            count,
        }
    }
}

impl Grid {
    /// Fixed numbers, row after row.
    pub fn new(values: Vec<f32>, columns: usize) -> Self {
        Self::leaf(Arc::new(values), columns, false)
    }

    /// A row for every `each` of `rows`: the sum of those rows.
    pub fn gather(&self, rows: Vec<u32>, each: usize) -> Self {
        Self::of(Gather { rows, each, channels: self.columns }, [self], self.columns)
    }

    /// A row for each of some groups of rows: their mean.
    pub fn means(&self, groups: &Groups) -> Self {
        Self::of(
            Sparse { entries: groups.entries.clone(), rows: groups.count, channels: self.columns },
            [self],
            self.columns,
        )
    }

    /// With `factor` times `other` added.
    pub fn plus(&self, factor: f32, other: &Self) -> Self {
        Self::of(Sum(factor), [self, other], self.columns)
    }

    /// Moved so that its mean is the one number of `centre`.
    pub fn centred_on(&self, centre: &Self) -> Self {
        Self::of(Centre, [self, centre], self.columns)
    }

    /// Zero in place of what is negative.
    pub fn relu(&self) -> Self {
        Self::of(Rectify(None), [self], self.columns)
    }

    /// As [`Self::relu`], and then a share of the numbers is dropped.
    pub fn relu_dropping(&self, share: f32, seed: Seed) -> Self {
        Self::of(Rectify(Some(Dropout { share, seed })), [self], self.columns)
    }

    /// Each run of `each` rows attends to its own run of `memory`, whose runs have these lengths.
    pub fn attend(&self, each: usize, memory: &Self, lengths: &[usize]) -> Self {
        let runs = Lengths { each: lengths.into(), capacity: lengths.iter().copied().max().unwrap_or(1) };
        let kernel = Attend::new(1, [self.columns, memory.columns], &Lengths::full(lengths.len(), each), &runs);
        Self::of(kernel, [self, memory], self.columns)
    }
}

impl std::ops::Add for Grid {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.plus(1.0, &other)
    }
}

impl std::ops::Mul for Grid {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::of(Product, [&self, &other], self.columns)
    }
}
