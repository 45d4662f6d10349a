//! Penalised maximum likelihood, searched by reversible-jump Markov chain Monte Carlo.

use rand::RngExt;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Rng, Seed};

use super::{Attack, Tomography, rnj};
use crate::fit::{Block, explained, isotonic};
use crate::tree::NONE;
use crate::{Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "mle",
    summary: "the tree of the highest penalised likelihood that a reversible-jump chain visits",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[Param::new("steps", "10000", "births and deaths of nodes to propose")],
    build: |args| Ok(Attack::Unaware(Box::new(Mle { steps: args.count("steps", 0..=10_000_000)? }))),
};

/// The least noise that the likelihood assumes, as a share of the mean link.
const LEAST_NOISE: f64 = 1e-3;

struct Mle {
    steps: usize,
}

#[derive(Clone, Copy)]
enum Jump {
    /// Two siblings get a node of their own.
    Birth([usize; 2]),
    /// A node with two children hands them to its parent.
    Death(usize),
}

/// A tree that changes in place. Inner nodes come and go, so some numbers are spare.
struct Chain<'a> {
    observed: &'a Pairs,
    parents: Vec<usize>,
    children: Vec<Vec<usize>>,
    beneath: Vec<Vec<usize>>,
    blocks: Vec<Block>,
    spare: Vec<usize>,
}

impl<'a> Chain<'a> {
    fn new(tree: &Tree, observed: &'a Pairs) -> Self {
        let (used, all) = (tree.parents().len(), 2 * tree.receivers() - 1);
        let each = |of: fn(&Tree, usize) -> &[usize]| {
            (0..all).map(|node| if node < used { of(tree, node).to_vec() } else { Vec::new() }).collect()
        };
        let (mut parents, mut blocks) = (tree.parents().to_vec(), Block::of(tree, observed));
        parents.resize(all, NONE);
        blocks.resize(all, Block::default());
        Self {
            observed,
            parents,
            children: each(Tree::children),
            beneath: each(Tree::beneath),
            blocks,
            spare: (used..all).collect(),
        }
    }

    /// How many jumps each inner node offers.
    fn offers(&self) -> impl Iterator<Item = (usize, usize)> {
        (self.observed.receivers..self.parents.len()).map(|node| match self.children[node].len() {
            2 => (node, usize::from(self.parents[node] != NONE)),
            count => (node, Pairs::count(count)),
        })
    }

    fn jumps(&self) -> usize {
        self.offers().map(|offer| offer.1).sum()
    }

    fn propose(&self, jumps: usize, rng: &mut Rng) -> Option<Jump> {
        let mut rest = rng.random_range(0..jumps);
        let (node, _) = self.offers().find(|offer| rest.checked_sub(offer.1).map(|less| rest = less).is_none())?;
        let children = &self.children[node];
        if children.len() == 2 {
            return Some(Jump::Death(node));
        }
        let first = rng.random_range(0..children.len());
        Some(Jump::Birth([children[first], children[(first + rng.random_range(1..children.len())) % children.len()]]))
    }

    /// Makes a jump, and gives the one that undoes it. `known` is the block of a node that is born, if that is at hand.
    fn make(&mut self, jump: Jump, known: Option<Block>) -> Option<(Jump, Block)> {
        match jump {
            Jump::Birth([a, b]) => {
                let (parent, node) = (self.parents[a], self.spare.pop()?);
                let block = known.unwrap_or_else(|| {
                    let with =
                        |&own: &usize| self.beneath[b].iter().map(|&other| self.observed.get(own, other)).sum::<f64>();
                    Block {
                        sum: self.beneath[a].iter().map(with).sum(),
                        count: (self.beneath[a].len() * self.beneath[b].len()) as f64,
                    }
                });
                self.children[parent].retain(|&child| child != a && child != b);
                self.children[parent].push(node);
                self.children[node].extend([a, b]);
                self.beneath[node] = [&self.beneath[a][..], &self.beneath[b]].concat();
                (self.parents[node], self.parents[a], self.parents[b]) = (parent, node, node);
                (self.blocks[node], self.blocks[parent]) = (block, self.blocks[parent].plus(block, -1.0));
                Some((Jump::Death(node), block))
            }
            Jump::Death(node) => {
                let (parent, block) = (self.parents[node], std::mem::take(&mut self.blocks[node]));
                let [a, b] = [self.children[node].pop()?, self.children[node].pop()?];
                self.children[parent].retain(|&child| child != node);
                self.children[parent].extend([a, b]);
                (self.parents[node], self.parents[a], self.parents[b]) = (NONE, parent, parent);
                self.blocks[parent] = self.blocks[parent].plus(block, 1.0);
                self.spare.push(node);
                Some((Jump::Birth([a, b]), block))
            }
        }
    }
}

impl Tomography for Mle {
    fn tree(&self, observed: &Pairs, scale: Scale, seed: Seed) -> Tree {
        let (mut chain, mut rng) = (Chain::new(&rnj(observed, scale.min_link), observed), seed.rng());
        let variance = scale.noise.max(LEAST_NOISE * scale.mean_link).powi(2);
        let penalty = (observed.receivers as f64).log2() / 2.0;
        // Both terms are short of the log-likelihood by a constant.
        let score_of = |chain: &Chain| {
            explained(&chain.blocks, &isotonic(&chain.parents, &chain.blocks)) / (2.0 * variance)
                + penalty * chain.spare.len() as f64
        };
        let (mut score, mut jumps) = (score_of(&chain), chain.jumps());
        let mut best = (score, chain.parents.clone());
        for _ in 0..self.steps {
            let Some((back, block)) = chain.propose(jumps, &mut rng).and_then(|jump| chain.make(jump, None)) else {
                break;
            };
            let (new_score, new_jumps) = (score_of(&chain), chain.jumps());
            if rng.random::<f64>() < (new_score - score).exp() * jumps as f64 / new_jumps as f64 {
                (score, jumps) = (new_score, new_jumps);
            } else {
                chain.make(back, Some(block));
            }
            if score > best.0 {
                best = (score, chain.parents.clone());
            }
        }
        Tree::new(observed.receivers, &best.1)
    }
}
