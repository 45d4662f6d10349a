//! Heights for a given tree. A node's height is its delay from the source.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wiretell_core::{Pairs, Partition, Seconds};

use crate::Tree;
use crate::tree::NONE;

/// The least shared delays that are at least `shared` and show `fake` with no link under `gap`.
pub fn cheapest_plan(fake: &Tree, shared: &Pairs, gap: Seconds) -> Pairs {
    let mut heights = vec![0.0; fake.parents().len()];
    for (&node, &delay) in fake.meetings().iter().zip(&shared.delays) {
        heights[usize::from(node)] = delay.max(heights[usize::from(node)]);
    }
    fake.clades().rev().for_each(|node| heights[node] = heights[node].max(heights[fake.parents()[node]] + gap));
    fake.shared(&heights)
}

/// The measurements of the pairs that part at one node.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Block {
    pub sum: f64,
    pub count: f64,
}

impl Block {
    #[inline]
    pub fn mean(self) -> f64 {
        self.sum / self.count
    }

    #[inline]
    pub fn plus(self, other: Self, sign: f64) -> Self {
        Self { sum: self.sum + sign * other.sum, count: self.count + sign * other.count }
    }

    /// The blocks of each node of a tree.
    pub fn of(tree: &Tree, observed: &Pairs) -> Vec<Self> {
        let mut blocks = vec![Self::default(); tree.parents().len()];
        for (&node, &sum) in tree.meetings().iter().zip(&observed.delays) {
            blocks[usize::from(node)] = blocks[usize::from(node)].plus(Self { sum, count: 1.0 }, 1.0);
        }
        blocks
    }
}

/// A key that sorts as the number does.
fn key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// Isotonic regression on a tree: the values nearest to the blocks' means with no node below its parent. Empty blocks get 0.
pub(crate) fn isotonic(parents: &[usize], blocks: &[Block]) -> Vec<f64> {
    let mut means: Vec<f64> = blocks.iter().map(|block| if block.count > 0.0 { block.mean() } else { 0.0 }).collect();
    let is_below =
        |node: usize| blocks[node].count > 0.0 && parents[node] != NONE && means[node] < means[parents[node]];
    if !(0..blocks.len()).any(is_below) {
        return means;
    }
    let filled = || (0..blocks.len()).filter(|&node| blocks[node].count > 0.0);
    let mut open: BinaryHeap<_> = filled().map(|node| Reverse((key(means[node]), node))).collect();
    // A set is known by its lowest member, so its topmost one is kept apart.
    let (mut sets, mut pooled, mut tops) =
        (Partition::new(blocks.len()), blocks.to_vec(), Vec::from_iter(0..blocks.len()));
    let mut is_closed = vec![false; blocks.len()];
    while let Some(Reverse((mean, set))) = open.pop() {
        if sets.lowest(set) != set || is_closed[set] || mean != key(pooled[set].mean()) {
            continue;
        }
        match Some(parents[tops[set]]).filter(|&parent| parent != NONE).map(|parent| sets.lowest(parent)) {
            Some(above) if !is_closed[above] => {
                sets.join(set, above);
                let joined = set.min(above);
                (pooled[joined], tops[joined]) = (pooled[above].plus(pooled[set], 1.0), tops[above]);
                open.push(Reverse((key(pooled[joined].mean()), joined)));
            }
            _ => is_closed[set] = true,
        }
    }
    filled().for_each(|node| means[node] = pooled[sets.lowest(node)].mean());
    means
}

/// How much of the sum of squared measurements some heights explain.
pub(crate) fn explained(blocks: &[Block], heights: &[Seconds]) -> f64 {
    blocks.iter().zip(heights).map(|(block, height)| height * (2.0 * block.sum - block.count * height)).sum()
}

/// The heights that best explain an observation.
#[derive(Debug, Clone)]
pub struct Fit {
    /// Each node's; a receiver's is 0, since shared delays say nothing of it.
    pub heights: Vec<Seconds>,
    /// The sum of squared residuals.
    pub error: f64,
}

impl Fit {
    /// Least squares, with no link between inner nodes under `gap`.
    pub fn new(tree: &Tree, observed: &Pairs, gap: Seconds) -> Self {
        let (blocks, depths) = (Block::of(tree, observed), tree.depths());
        let lowered =
            |(block, &depth): (&Block, &usize)| Block { sum: block.sum - block.count * gap * depth as f64, ..*block };
        let mut heights = isotonic(tree.parents(), &blocks.iter().zip(&depths).map(lowered).collect::<Vec<_>>());
        tree.inner().for_each(|node| heights[node] += gap * depths[node] as f64);
        let residuals =
            tree.meetings().iter().zip(&observed.delays).map(|(&node, delay)| delay - heights[usize::from(node)]);
        Self { error: residuals.map(|residual| residual * residual).sum(), heights }
    }
}
