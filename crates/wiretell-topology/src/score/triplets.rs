//! The triplet distance, without visiting triples.
//!
//! A set of receivers is summed up by how many of them lie inside each true clade, and how many beside it, under its parent.
//! From the counts of two sibling sets and of their whole node follows how many triples they get right or wrong.

use wiretell_core::vector::vectorised;

use crate::Tree;

/// The clades in one [`Counts`].
pub(crate) const LANES: usize = 8;

/// Which of three receivers is left out of the closest pair, or 3 if they all part at one node.
#[inline]
pub(crate) fn closest(tree: &Tree, [a, b, c]: [usize; 3]) -> usize {
    let meetings = [tree.meeting(b, c), tree.meeting(a, c), tree.meeting(a, b)];
    (0..3).find(|&left_out| meetings[left_out] < meetings[(left_out + 1) % 3]).unwrap_or(3)
}

/// A set's receivers inside and beside a few true clades.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub inside: [u16; LANES],
    beside: [u16; LANES],
}

impl Counts {
    /// The counts of two sets together.
    #[inline(always)]
    pub fn plus(&self, other: &Self) -> Self {
        Self {
            inside: std::array::from_fn(|lane| self.inside[lane].wrapping_add(other.inside[lane])),
            beside: std::array::from_fn(|lane| self.beside[lane].wrapping_add(other.beside[lane])),
        }
    }
}

fn add(sums: &mut [Counts], more: &[Counts]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.plus(more));
}

/// A true tree, ready to have others compared with it.
pub struct Triplets {
    /// How many [`Counts`] a set has.
    pub(crate) width: usize,
    /// Those of each receiver by itself.
    pub(crate) single: Vec<Counts>,
    everyone: Vec<Counts>,
    receivers: usize,
    /// The triples that have a closest pair in truth.
    resolved: usize,
}

impl Triplets {
    /// Prepares `truth`.
    pub fn new(truth: &Tree) -> Self {
        let (receivers, width) = (truth.receivers(), truth.clades().len().div_ceil(LANES).max(1));
        let (mut single, mut resolved) = (vec![Counts::default(); receivers * width], 0);
        for (nth, clade) in truth.clades().enumerate() {
            let (size, around) = (truth.beneath(clade).len(), truth.beneath(truth.parents()[clade]));
            resolved += size * (size - 1) / 2 * (around.len() - size);
            for &receiver in around {
                let counts = &mut single[receiver * width + nth / LANES];
                (if truth.is_within(receiver, clade) { &mut counts.inside } else { &mut counts.beside })[nth % LANES] =
                    1;
            }
        }
        let mut everyone = vec![Counts::default(); width];
        single.chunks(width).for_each(|counts| add(&mut everyone, counts));
        Self { width, single, everyone, receivers, resolved }
    }

    /// What two sibling sets add to the count of wrong triples, beyond a star's, by parting at a node that has `whole`
    /// beneath it. `sizes` are those of the three sets.
    #[inline(always)]
    pub(crate) fn added_errors(&self, [left, right, whole]: [&[Counts]; 3], sizes: [usize; 3]) -> i64 {
        // No sum is more than twice the triples that the node resolves, so none overflows.
        let mut spared = [0u32; LANES];
        for (((left, right), whole), everyone) in left.iter().zip(right).zip(whole).zip(&self.everyone) {
            for (lane, spared) in spared.iter_mut().enumerate() {
                let [left, right, whole, everyone] = [left, right, whole, everyone]
                    .map(|counts| [u32::from(counts.inside[lane]), u32::from(counts.beside[lane])]);
                let agreeing = (left[0] * right[0]).wrapping_mul(everyone[1].wrapping_sub(whole[1]));
                let crossing = (left[0] * right[1])
                    .wrapping_add(right[0] * left[1])
                    .wrapping_mul(everyone[0].wrapping_sub(whole[0]));
                *spared = spared.wrapping_add(agreeing.wrapping_mul(2)).wrapping_add(crossing);
            }
        }
        (sizes[0] * sizes[1] * (self.receivers - sizes[2])) as i64 - i64::from(spared.iter().sum::<u32>())
    }

    /// The distance of a tree whose nodes add so many errors.
    #[inline(always)]
    pub(crate) fn share(&self, added_errors: i64) -> f64 {
        let triples = self.receivers * (self.receivers - 1) * (self.receivers - 2) / 6;
        (self.resolved as i64 + added_errors) as f64 / triples as f64
    }

    /// The share of triples whose closest pair, or lack of one, differs in `other`.
    pub fn distance(&self, other: &Tree) -> f64 {
        let (width, mut errors) = (self.width, 0);
        let (mut rows, mut earlier) = (self.single.clone(), vec![Counts::default(); width]);
        rows.resize(other.parents().len() * width, Counts::default());
        for node in other.clades() {
            let (done, whole) = rows.split_at_mut(node * width);
            let (whole, mut count) = (&mut whole[..width], 0);
            other.children(node).iter().for_each(|&child| add(whole, &done[child * width..]));
            earlier.fill(Counts::default());
            for &child in other.children(node) {
                let (own, size) = (&done[child * width..][..width], other.beneath(child).len());
                errors += vectorised(
                    #[inline(always)]
                    || self.added_errors([&earlier, own, whole], [count, size, other.beneath(node).len()]),
                );
                add(&mut earlier, own);
                count += size;
            }
        }
        self.share(errors)
    }
}
