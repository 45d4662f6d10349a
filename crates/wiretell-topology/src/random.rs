//! Trees drawn at random.

use rand::RngExt;
use rand::seq::SliceRandom;
use wiretell_core::Rng;

use crate::Tree;
use crate::tree::{NONE, dissolve};

impl Tree {
    /// A tree with as many receivers and clades, and nothing else in common: random pairs are joined, and then a random
    /// subset of the clades is kept.
    pub fn random_like(&self, rng: &mut Rng) -> Self {
        let receivers = self.receivers();
        let (mut parents, mut open) = (vec![NONE; 2 * receivers - 1], Vec::from_iter(0..receivers));
        for node in receivers..parents.len() {
            (0..2).for_each(|_| parents[open.swap_remove(rng.random_range(0..open.len()))] = node);
            open.push(node);
        }
        let mut clades = Vec::from_iter(receivers..parents.len() - 1);
        clades.shuffle(rng);
        clades[self.clades().len()..].iter().for_each(|&node| dissolve(&mut parents, node));
        Self::new(receivers, &parents)
    }

    /// The tree after one move: a subtree is pruned and grafted elsewhere, or a link is collapsed. It may be the same tree.
    pub(crate) fn neighbour(&self, rng: &mut Rng) -> Self {
        let mut parents = self.parents().to_vec();
        if !self.clades().is_empty() && rng.random_bool(0.2) {
            dissolve(&mut parents, rng.random_range(self.clades()));
        } else {
            let moved = rng.random_range(0..self.root());
            let mut places = std::iter::repeat_with(|| rng.random_range(0..parents.len()));
            let place = places.find(|&place| !self.is_within(place, moved)).unwrap_or(self.root());
            if place >= self.receivers() && rng.random_bool(0.5) {
                parents[moved] = place;
            } else {
                parents.push(parents[place]);
                (parents[moved], parents[place]) = (parents.len() - 1, parents.len() - 1);
            }
        }
        Self::new(self.receivers(), &parents)
    }
}
