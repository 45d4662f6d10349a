//! A random forest with probabilities, leaf ids and class weights.

mod bins;
mod grow;
mod leaf_index;
mod search;
mod shap;

use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::vector::vectorised;
use wiretell_core::{Row, Scores, Seed};

use self::bins::bin_columns;
use self::grow::{Item, grow};
pub use self::leaf_index::LeafIndex;

/// Rows that walk down a tree together, so that their loads overlap.
const LANES: usize = 8;
/// Rows that meet one tree while it is in the cache.
const BLOCK: usize = 512;

/// How to grow a forest. The rest is as in scikit-learn: Gini, bootstrap, the root of the features tried at a node.
#[derive(Debug, Clone, Copy)]
pub struct ForestParams<'a> {
    /// The number of trees.
    pub trees: usize,
    /// The weight of each class; equal if left out.
    pub class_weights: Option<&'a [f64]>,
    /// The features to use; all if left out.
    pub features: Option<&'a [usize]>,
}

impl ForestParams<'_> {
    /// So many trees on all features, with equal weights.
    pub fn trees(trees: usize) -> Self {
        Self { trees, class_weights: None, features: None }
    }
}

/// Feature, threshold, left child. The right child follows the left. A leaf is its own left child.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Node(u32, f32, u32);

impl Node {
    fn leaf(index: usize) -> Self {
        Self(0, f32::INFINITY, index as u32)
    }

    /// An absent value goes left.
    #[inline(always)]
    fn next(&self, row: &[f32]) -> u32 {
        self.2 + u32::from(row[self.0 as usize] > self.1)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Tree {
    nodes: Vec<Node>,
    /// The training weight that reached each node.
    weights: Vec<f32>,
    /// Where each node's votes start, and where the last one's end.
    vote_starts: Vec<u32>,
    /// Class and share.
    votes: Vec<(u32, f32)>,
}

impl Tree {
    fn with_votes(mut self, mut votes: Vec<(u32, u32, f32)>) -> Self {
        self.vote_starts = vec![0; self.nodes.len() + 1];
        votes.iter().for_each(|vote| self.vote_starts[vote.0 as usize + 1] += 1);
        (1..self.vote_starts.len()).for_each(|node| self.vote_starts[node] += self.vote_starts[node - 1]);
        votes.sort_unstable_by_key(|&(node, class, _)| (node, class));
        self.votes = votes.into_iter().map(|(_, class, share)| (class, share)).collect();
        self.nodes.shrink_to_fit();
        self.weights.shrink_to_fit();
        self
    }

    fn votes(&self, leaf: usize) -> &[(u32, f32)] {
        &self.votes[self.vote_starts[leaf] as usize..self.vote_starts[leaf + 1] as usize]
    }

    /// Calls `reach` with each row's place and leaf.
    #[inline(always)]
    fn descend(&self, rows: &[Row], mut reach: impl FnMut(usize, usize)) {
        for (chunk, rows) in rows.chunks(LANES).enumerate() {
            let lanes: [&[f32]; LANES] = std::array::from_fn(|lane| &*rows[lane.min(rows.len() - 1)]);
            let mut at = [0u32; LANES];
            let mut moved = 1;
            while moved != 0 {
                moved = 0;
                for (at, row) in at.iter_mut().zip(lanes) {
                    let next = self.nodes[*at as usize].next(row);
                    moved |= next ^ std::mem::replace(at, next);
                }
            }
            at[..rows.len()].iter().enumerate().for_each(|(lane, &leaf)| reach(chunk * LANES + lane, leaf as usize));
        }
    }
}

/// A fitted forest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forest {
    trees: Vec<Tree>,
    classes: usize,
}

impl Forest {
    /// Grows a forest on at least one row. Trees grow in parallel, each from its own seed.
    pub fn fit(rows: &[Row], labels: &[usize], classes: usize, params: ForestParams, seed: Seed) -> Self {
        let all: Vec<usize> = (0..rows.first().map_or(0, |row| row.len())).collect();
        let columns = bin_columns(rows, params.features.unwrap_or(&all));
        let weights = whole_weights(params.class_weights, labels, classes);
        let tree = |index: usize| {
            let mut rng = seed.nth(index).rng();
            let mut draws = vec![0u32; rows.len()];
            (0..rows.len()).for_each(|_| draws[rng.random_range(0..rows.len() as u32) as usize] += 1);
            let (mut items, mut drawn) = (vec![Item::default(); rows.len() + 1], 0);
            for (row, (&draws, &class)) in draws.iter().zip(labels).enumerate() {
                items[drawn] = Item { row: row as u32, class: class as u32, weight: draws * weights[class] };
                drawn += usize::from(draws > 0);
            }
            vectorised(
                #[inline(always)]
                || grow(&columns, classes, columns.len().isqrt(), &mut items[..drawn], &mut rng),
            )
        };
        Self {
            trees: (0..params.trees).into_par_iter().inspect(|_| wiretell_core::Interrupt::check()).map(tree).collect(),
            classes,
        }
    }

    /// One tree on every row, which tries every feature at each node.
    pub fn lone_tree(rows: &[Row], labels: &[usize], classes: usize, seed: Seed) -> Self {
        let columns = bin_columns(rows, &(0..rows.first().map_or(0, |row| row.len())).collect::<Vec<_>>());
        let mut items: Vec<Item> =
            (0..).zip(labels).map(|(row, &class)| Item { row, class: class as u32, weight: 1 }).collect();
        Self { trees: vec![grow(&columns, classes, columns.len(), &mut items, &mut seed.rng())], classes }
    }

    /// The mean of the trees' class shares, for each row.
    pub fn probabilities(&self, rows: &[Row]) -> Scores {
        let blocks = rows.par_chunks(BLOCK).flat_map_iter(|rows| {
            let mut sums = vec![vec![0.0; self.classes]; rows.len()];
            for tree in &self.trees {
                tree.descend(rows, |row, leaf| {
                    tree.votes(leaf).iter().for_each(|&(class, share)| sums[row][class as usize] += share);
                });
            }
            sums.iter_mut().flatten().for_each(|sum| *sum /= self.trees.len() as f32);
            sums
        });
        blocks.collect()
    }

    /// For each tree, the id of the leaf that each row reaches.
    pub fn leaves(&self, rows: &[Row]) -> Vec<Vec<u32>> {
        let leaves_of = |tree: &Tree| {
            let mut leaves = vec![0; rows.len()];
            tree.descend(rows, |row, leaf| leaves[row] = leaf as u32);
            leaves
        };
        self.trees.par_iter().map(leaves_of).collect()
    }
}

/// Class weights as whole numbers, as fine as the tree's sums can hold.
fn whole_weights(weights: Option<&[f64]>, labels: &[usize], classes: usize) -> Vec<u32> {
    let Some(weights) = weights else { return vec![1; classes] };
    let scale = f64::from(1 << 28) / labels.iter().map(|&label| weights[label]).sum::<f64>();
    weights.iter().map(|weight| ((weight * scale) as u32).max(1)).collect()
}

#[cfg(test)]
mod tests {
    use wiretell_core::stats::argmax;

    use super::*;

    fn rows(values: &[[f32; 2]]) -> Vec<Row> {
        values.iter().map(|row| Row::from(*row)).collect()
    }

    #[test]
    fn the_cut_falls_halfway_and_absent_values_go_low() {
        let train = rows(&[[[1.0, 7.0], [3.0, 7.0]]; 30].concat());
        let forest = Forest::fit(&train, &[0, 1].repeat(30), 2, ForestParams::trees(5), Seed(0));
        let asked = rows(&[[1.99, 0.0], [2.01, 0.0], [f32::NAN, 0.0]]);
        assert_eq!(forest.probabilities(&asked), [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]);
        assert_eq!(forest.leaves(&asked)[0], [1, 2, 1]);
    }

    #[test]
    fn it_learns_a_chessboard_with_more_values_than_bins() {
        let mut rng = Seed(3).rng();
        let points: Vec<[f32; 2]> =
            (0..5000).map(|_| [rng.random_range(-2.0..2.0), rng.random_range(-2.0..2.0)]).collect();
        let labels: Vec<usize> = points.iter().map(|[x, y]| (x.floor() + y.floor()).rem_euclid(2.0) as usize).collect();
        let forest = Forest::fit(&rows(&points[..4000]), &labels[..4000], 2, ForestParams::trees(30), Seed(0));
        let answers = forest.probabilities(&rows(&points[4000..]));
        let right = answers.iter().zip(&labels[4000..]).filter(|(scores, label)| argmax(scores) == **label).count();
        assert!(right > 950, "{right}");
    }

    #[test]
    fn class_weights_move_the_shares_of_a_mixed_leaf() {
        let (train, labels) = (rows(&[[0.0; 2]; 1000]), [0, 0, 0, 1].repeat(250));
        let share = |class_weights| {
            let params = ForestParams { class_weights, ..ForestParams::trees(50) };
            Forest::fit(&train, &labels, 2, params, Seed(0)).probabilities(&train[..1])[0][1]
        };
        assert!((share(None) - 0.25).abs() < 0.01);
        assert!((share(Some(&[1.0, 3.0])) - 0.5).abs() < 0.01);
    }
}
