//! A fake tree that is being edited, with its distance from the truth and the cost of its cheapest plan kept up to date.
//!
//! It is binary, and a collapsed link makes its two ends one node. A move recomputes the nodes above it and nothing else.

use std::collections::VecDeque;

use rand::RngExt;
use wiretell_core::stats::mean;
use wiretell_core::{Pairs, Rng, Seconds};

use crate::score::{Counts, LANES};
use crate::tree::NONE;
use crate::{Network, Tree, Triplets};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Node {
    parent: u16,
    children: [u16; 2],
    /// The topmost node that collapsed links join it to.
    top: u16,
    /// Its receivers.
    size: u16,
    /// Where its counts are. An inner node has two places, so that a move can be taken back for free.
    row: u16,
    /// The rank of the highest true node at which its two sides meet.
    rank: u16,
    is_collapsed: bool,
    is_stale: bool,
    errors: i64,
}

/// One version of the tree.
#[derive(Debug, Clone, Default)]
pub(super) struct Draft {
    nodes: Vec<Node>,
    root: usize,
    /// Its triplet distance from the truth.
    pub distance: f64,
    /// The mean delay that its cheapest plan adds.
    pub cost: Seconds,
}

impl Draft {
    pub fn copy(&mut self, other: &Self) {
        self.nodes.clone_from(&other.nodes);
        (self.root, self.distance, self.cost) = (other.root, other.distance, other.cost);
    }

    fn receivers(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    fn parent(&self, node: usize) -> usize {
        self.nodes[node].parent.into()
    }

    fn is_within(&self, mut node: usize, top: usize) -> bool {
        while self.nodes[node].size < self.nodes[top].size {
            node = self.parent(node);
        }
        node == top
    }

    fn make_stale(&mut self, mut node: usize) {
        while !std::mem::replace(&mut self.nodes[node].is_stale, true) && node != self.root {
            node = self.parent(node);
        }
    }

    /// Puts `new` where `old` is.
    fn replace(&mut self, old: usize, new: usize) {
        let parent = self.parent(old);
        self.nodes[new].parent = parent as u16;
        if old == self.root {
            self.root = new;
        } else {
            let side = usize::from(usize::from(self.nodes[parent].children[1]) == old);
            self.nodes[parent].children[side] = new as u16;
        }
    }

    /// A node other than the root. Most nodes are small, so half of the time a few links are climbed.
    fn pick(&self, rng: &mut Rng) -> usize {
        let mut node = (self.root + rng.random_range(1..self.nodes.len())) % self.nodes.len();
        let climbs = if rng.random() { rng.random_range(0..self.nodes.len().isqrt()) } else { 0 };
        for _ in 0..climbs {
            node = if self.parent(node) == self.root { node } else { self.parent(node) };
        }
        node
    }

    /// Prunes and grafts a subtree, or toggles a link. Says whether it found a move.
    pub fn change(&mut self, rng: &mut Rng) -> bool {
        let (moved, receivers) = (self.pick(rng), self.receivers());
        let joint = self.parent(moved);
        if rng.random_bool(0.2) {
            let toggled = if moved < receivers { joint } else { moved };
            self.nodes[toggled].is_collapsed ^= true;
            return toggled != self.root;
        }
        let place = if rng.random_ratio(1, 16) { self.root } else { self.pick(rng) };
        if place == joint || self.is_within(place, moved) {
            return false;
        }
        let [a, b] = self.nodes[joint].children.map(usize::from);
        let (sibling, was_root) = (a + b - moved, joint == self.root);
        self.nodes[sibling].is_collapsed &= self.nodes[joint].is_collapsed;
        self.replace(joint, sibling);
        let above = self.parent(sibling);
        self.replace(place, joint);
        self.nodes[joint].children = [moved as u16, place as u16];
        (self.nodes[moved].parent, self.nodes[place].parent) = (joint as u16, joint as u16);
        // The new node takes over the link above its place, or becomes one with the node above or below.
        let kind = rng.random_range(0..4);
        self.nodes[joint].is_collapsed = self.nodes[place].is_collapsed && place >= receivers || kind == 0;
        self.nodes[place].is_collapsed = kind == 1;
        self.nodes[moved].is_collapsed &= rng.random::<bool>();
        self.make_stale(joint);
        if !was_root {
            self.make_stale(above);
        }
        true
    }

    pub fn tree(&self) -> Tree {
        let above = |node: usize| if node == self.root { NONE } else { self.nodes[self.parent(node)].top.into() };
        Tree::new(self.receivers(), &(0..self.nodes.len()).map(above).collect::<Vec<_>>())
    }
}

/// What all drafts over one network share.
pub(super) struct Sketch {
    triplets: Triplets,
    rows: Vec<Counts>,
    /// Each true clade's place among the heights, where the root's is 0.
    ranks: Vec<[u16; LANES]>,
    ranked_heights: Vec<Seconds>,
    mean_shared: Seconds,
    gap: Seconds,
    /// Room for the inner nodes from the root down, and for their heights.
    order: Vec<usize>,
    heights: Vec<Seconds>,
}

impl Sketch {
    /// Also gives the draft of the true tree.
    pub fn new(network: &Network) -> (Self, Draft) {
        let (tree, triplets) = (&network.tree, Triplets::new(&network.tree));
        let (receivers, mut by_height) = (tree.receivers(), Vec::from_iter(tree.clades()));
        by_height.sort_by(|&a, &b| network.heights[a].total_cmp(&network.heights[b]));
        let mut ranks = vec![[0; LANES]; triplets.width];
        by_height.iter().zip(1..).for_each(|(clade, rank)| ranks.as_flattened_mut()[clade - receivers] = rank);
        let mut nodes: Vec<Node> = (0..receivers as u16).map(|row| Node { size: 1, row, ..Node::default() }).collect();
        let mut made = Vec::from_iter(0..receivers as u16);
        for node in tree.inner() {
            let mut open: VecDeque<u16> = tree.children(node).iter().map(|&child| made[child]).collect();
            while let (Some(a), Some(b)) = (open.pop_front(), open.pop_front()) {
                let joint = nodes.len() as u16;
                [a, b].iter().for_each(|&child| nodes[usize::from(child)].parent = joint);
                nodes.push(Node {
                    children: [a, b],
                    row: 2 * joint,
                    is_collapsed: !open.is_empty(),
                    is_stale: true,
                    ..Node::default()
                });
                open.push_back(joint);
            }
            made.push(nodes.len() as u16 - 1);
        }
        let mut rows = triplets.single.clone();
        rows.resize(2 * nodes.len() * triplets.width, Counts::default());
        let mut sketch = Self {
            ranked_heights: [tree.root()].iter().chain(&by_height).map(|&node| network.heights[node]).collect(),
            mean_shared: mean(&network.shared.delays),
            gap: network.scale.min_link,
            order: Vec::new(),
            heights: vec![0.0; nodes.len()],
            triplets,
            rows,
            ranks,
        };
        let mut draft = Draft { root: nodes.len() - 1, nodes, ..Draft::default() };
        sketch.measure(&mut draft);
        (sketch, draft)
    }

    #[inline(always)]
    fn counts(&self, node: &Node) -> &[Counts] {
        &self.rows[usize::from(node.row) * self.triplets.width..][..self.triplets.width]
    }

    /// Counts a stale node's receivers anew, in its other row.
    #[inline(always)]
    fn recount(&mut self, node: &mut Node, [left, right]: [Node; 2]) {
        (node.row, node.size) = (node.row ^ 1, left.size + right.size);
        let [own, left, right] = [node.row, left.row, right.row].map(|row| usize::from(row) * self.triplets.width);
        let mut highest = [0; LANES];
        for (nth, ranks) in self.ranks.iter().enumerate() {
            let (left, right) = (self.rows[left + nth], self.rows[right + nth]);
            self.rows[own + nth] = left.plus(&right);
            for lane in 0..LANES {
                highest[lane] =
                    highest[lane].max(left.inside[lane].min(right.inside[lane]).min(1).wrapping_mul(ranks[lane]));
            }
        }
        node.rank = highest.into_iter().fold(0, u16::max);
    }

    /// Brings a changed draft up to date. It overwrites the counts of any draft but the one that it was copied from.
    #[inline(always)]
    pub fn measure(&mut self, draft: &mut Draft) {
        let (receivers, mut order, nodes) = (draft.receivers(), std::mem::take(&mut self.order), &mut draft.nodes);
        order.resize(receivers + 1, 0);
        order[0] = draft.root;
        let mut found = 1;
        for next in 0..receivers - 1 {
            for child in nodes[order[next]].children {
                order[found] = child.into();
                found += usize::from(usize::from(child) >= receivers);
            }
        }
        order.truncate(receivers - 1);
        for &node in order.iter().rev() {
            if nodes[node].is_stale {
                let children = nodes[node].children.map(|child| nodes[usize::from(child)]);
                self.recount(&mut nodes[node], children);
            }
        }
        nodes[draft.root].is_collapsed = false;
        let mut errors = 0;
        for &node in &order {
            let own = nodes[node];
            let top = if own.is_collapsed { usize::from(nodes[usize::from(own.parent)].top) } else { node };
            if nodes[top].is_stale || top != usize::from(own.top) {
                let sets = [usize::from(own.children[0]), usize::from(own.children[1]), top].map(|set| &nodes[set]);
                let added =
                    self.triplets.added_errors(sets.map(|set| self.counts(set)), sets.map(|set| set.size.into()));
                (nodes[node].errors, nodes[node].top) = (added, top as u16);
            }
            errors += nodes[node].errors;
            let so_far = if top == node { 0.0 } else { self.heights[top] };
            self.heights[top] = so_far.max(self.ranked_heights[usize::from(own.rank)]);
        }
        let mut shown = 0.0;
        for &node in &order {
            let Node { top, parent, children, is_collapsed, .. } = nodes[node];
            let least = if node == draft.root { 0.0 } else { self.heights[usize::from(parent)] + self.gap };
            self.heights[node] =
                if is_collapsed { self.heights[usize::from(top)] } else { self.heights[node].max(least) };
            let [left, right] = children.map(|child| u32::from(nodes[usize::from(child)].size));
            shown += f64::from(left * right) * self.heights[node];
            nodes[node].is_stale = false;
        }
        (draft.distance, draft.cost) =
            (self.triplets.share(errors), shown / Pairs::count(receivers) as f64 - self.mean_shared);
        self.order = order;
    }

    /// For each of some true clades, its greatest Jaccard overlap with a clade of `draft`.
    pub fn overlaps(&self, draft: &Draft, truth: &Tree, clades: &[usize]) -> Vec<f32> {
        let (receivers, mut greatest) = (draft.receivers(), vec![0f32; clades.len()]);
        for node in (receivers..draft.nodes.len()).filter(|&node| !draft.nodes[node].is_collapsed && node != draft.root)
        {
            let (counts, size) = (self.counts(&draft.nodes[node]), f32::from(draft.nodes[node].size));
            for (greatest, &clade) in greatest.iter_mut().zip(clades) {
                let common = f32::from(counts[(clade - receivers) / LANES].inside[(clade - receivers) % LANES]);
                *greatest = greatest.max(common / (size + truth.beneath(clade).len() as f32 - common));
            }
        }
        greatest
    }
}

#[cfg(test)]
mod tests {
    use wiretell_core::Seed;

    use super::*;
    use crate::{Delays, Map, Plan, Routing, cheapest_plan, gabriel};

    #[test]
    fn drafts_keep_the_figures_of_their_trees_whether_moves_are_kept_or_not() {
        for (nodes, seed) in [(8, Seed(1)), (30, Seed(2)), (90, Seed(3))] {
            let graph = gabriel(nodes, seed);
            let network = Routing::new(&graph, Map::new(&graph, Delays::PAPER).unwrap(), None, &[], 0.1)
                .unwrap()
                .draw(seed)
                .unwrap();
            let ((mut sketch, mut kept), mut rng) = (Sketch::new(&network), seed.rng());
            assert!(kept.tree() == network.tree && kept.distance == 0.0 && kept.cost.abs() < 1e-9);
            for _ in 0..500 {
                let mut draft = kept.clone();
                if draft.change(&mut rng) {
                    sketch.measure(&mut draft);
                    let plan = Plan::new(cheapest_plan(&draft.tree(), &network.shared, 0.1));
                    assert_eq!(draft.distance, Triplets::new(&network.tree).distance(&draft.tree()));
                    assert!((draft.cost - plan.cost(&network)).abs() < 1e-9);
                    kept = if rng.random() { draft } else { kept };
                }
            }
        }
    }
}
