//! How alike two trees over the same receivers are.

mod edit;
mod triplets;

use wiretell_core::stats::ratio;

pub use self::edit::edit_distance;
pub use self::triplets::Triplets;
pub(crate) use self::triplets::{Counts, LANES, closest};
use crate::Tree;
use crate::attack::Inference;

/// The scores that need a whole tree.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Likeness {
    /// The paper's equation 38.
    pub ted_similarity: f64,
    /// Its equations 39 to 42. A receiver always has one link, so the term for degrees is 0.
    pub structural_similarity: f64,
    /// The same, with the degree of each receiver's parent.
    pub parent_degree_similarity: f64,
    /// Its equation 43, where a link is known by the receivers beneath it.
    pub link_distance: f64,
    /// The Jaccard distance of the sets of clades.
    pub clade_distance: f64,
    /// Whether the trees are the same.
    pub is_exact: bool,
}

/// An inference beside the truth.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    /// The share of triples of receivers whose closest pair, or lack of one, is wrong.
    pub triplet_distance: f64,
    /// Absent where the attacker gives triplets and no tree.
    pub likeness: Option<Likeness>,
}

/// The most links between two receivers.
fn diameter(tree: &Tree) -> usize {
    let (mut reach, mut longest) = (vec![0; tree.parents().len()], 0);
    for (node, &parent) in tree.parents()[..tree.root()].iter().enumerate() {
        longest = longest.max(reach[parent] + reach[node] + 1);
        reach[parent] = reach[parent].max(reach[node] + 1);
    }
    longest
}

impl Likeness {
    /// Compares `inferred` with `truth`.
    pub fn new(truth: &Tree, inferred: &Tree) -> Self {
        let (trees, receivers) = ([truth, inferred], truth.receivers());
        let apart = |count: &dyn Fn(&Tree) -> usize| {
            let [a, b] = trees.map(count);
            a.abs_diff(b) as f64 / a.max(b) as f64
        };
        let counts = apart(&|tree| tree.parents().len()) + apart(&|tree| tree.root()) + apart(&diameter);
        let degree = |tree: &Tree, receiver: usize| {
            let parent = tree.parents()[receiver];
            tree.children(parent).len() + usize::from(parent != tree.root())
        };
        let degrees_apart: usize = (0..receivers).map(|own| degree(truth, own).abs_diff(degree(inferred, own))).sum();
        let degrees = degrees_apart as f64 / (0..receivers).map(|own| degree(truth, own)).sum::<usize>() as f64;
        let common = truth.clades().filter(|&clade| truth.twin(clade, inferred).is_some()).count();
        let either = truth.clades().len() + inferred.clades().len() - common;
        let nodes = truth.parents().len() + inferred.parents().len();
        Self {
            ted_similarity: 1.0 - edit_distance(truth, inferred) as f64 / nodes as f64,
            structural_similarity: 1.0 - counts / 4.0,
            parent_degree_similarity: 1.0 - (counts + degrees.min(1.0)) / 4.0,
            link_distance: (either - common) as f64 / (either + receivers) as f64,
            clade_distance: ratio((either - common) as f64, either as f64),
            is_exact: truth == inferred,
        }
    }
}

impl Comparison {
    /// Compares `inference` with `truth`.
    pub fn new(truth: &Tree, inference: &Inference) -> Self {
        match inference {
            Inference::Tree(tree) => Self {
                triplet_distance: Triplets::new(truth).distance(tree),
                likeness: Some(Likeness::new(truth, tree)),
            },
            Inference::Triplets(answers) => {
                let wrong = answers.iter().filter(|&&(triple, answer)| closest(truth, triple) != answer).count();
                Self { triplet_distance: ratio(wrong as f64, answers.len() as f64), likeness: None }
            }
        }
    }
}

/// The fifth of a tree's clades that serve the most receivers.
pub fn critical_clades(tree: &Tree) -> Vec<usize> {
    let mut clades = Vec::from_iter(tree.clades());
    clades.sort_by_key(|&clade| std::cmp::Reverse(tree.beneath(clade).len()));
    clades.truncate(clades.len().div_ceil(5));
    clades
}
