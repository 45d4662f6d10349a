//! The networks that say how much to raise each pair.

use wiretell_core::Pairs;
use wiretell_nn::small::{Grid, Groups, Pass};

use crate::Network;

const LAYERS: usize = 3;
const WIDTH: usize = 32;
/// The share of a layer's update that is applied. Whole updates drown what tells nodes apart.
const UPDATE: f32 = 0.1;
/// Through softplus, training starts with a twentieth of a link added.
const FIRST_BIAS: f32 = -3.0;

/// What makes the raises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Message passing on the true tree.
    Gnn,
    /// A perceptron on a pair's identity and delay.
    Mlp,
    /// A number for each pair.
    Free,
}

/// A true tree as a generator's input. Delays count in mean links.
pub(super) struct Generator {
    kind: Kind,
    receivers: usize,
    nodes: usize,
    node_features: Grid,
    heights: Grid,
    /// For each link in each direction: its ends and its features.
    senders: Vec<u32>,
    hearers: Vec<u32>,
    link_features: Grid,
    /// For each node, the links that reach it.
    heard: Groups,
    /// For each pair: its receivers, and where they part.
    ends: [Vec<u32>; 2],
    meetings: Vec<u32>,
}

impl Generator {
    pub fn new(kind: Kind, network: &Network) -> Self {
        let (tree, depths) = (&network.tree, network.tree.depths());
        let (receivers, nodes) = (tree.receivers(), tree.parents().len());
        let heights: Vec<f32> =
            network.heights.iter().map(|height| (height / network.scale.mean_link) as f32).collect();
        let degree = |node: usize| (tree.children(node).len() + usize::from(node != tree.root())) as f32;
        let (deepest, highest) =
            (depths.iter().copied().max().unwrap_or(1) as f32, heights.iter().copied().fold(1.0, f32::max));
        let of_node = |node: usize| {
            let share = tree.beneath(node).len() as f32 / receivers as f32;
            let kind = [node < receivers, node == tree.root()].map(f32::from);
            [kind[0], kind[1], degree(node).ln(), depths[node] as f32 / deepest, heights[node] / highest, share]
        };
        // Both ways: a receiver has no children, and would otherwise hear nothing.
        let (senders, hearers) = tree.arcs().map(|(from, to)| (from as u32, to as u32)).unzip();
        let of_link = |(from, to): (usize, usize)| [(heights[from] - heights[to]).abs(), f32::from(from < to)];
        let ends: (Vec<_>, Vec<_>) = Pairs::each(receivers).map(|(a, b)| (a as u32, b as u32)).unzip();
        Self {
            node_features: Grid::new((0..nodes).flat_map(of_node).collect(), 6),
            link_features: Grid::new(tree.arcs().flat_map(of_link).collect(), 2),
            heard: Groups::new(nodes, tree.arcs().enumerate().map(|(arc, (_, to))| (to, arc))),
            heights: Grid::new(heights.iter().map(|height| height / highest).collect(), 1),
            meetings: tree.meetings().iter().map(|&node| node.into()).collect(),
            ends: ends.into(),
            kind,
            receivers,
            nodes,
            senders,
            hearers,
        }
    }

    /// A layer on several inputs side by side is a sum of layers, each of which can run before rows are repeated.
    fn embeddings(&self, pass: &mut Pass) -> Grid {
        let mut nodes = pass.dense(&self.node_features, WIDTH) + pass.weight([self.nodes, WIDTH], 0.0, 0.5);
        for _ in 0..LAYERS {
            let [from, to] =
                [&self.senders, &self.hearers].map(|ends| pass.linear(&nodes, WIDTH).gather(ends.clone(), 1));
            let messages = (from + to + pass.dense(&self.link_features, WIDTH)).relu();
            let hidden = (pass.dense(&messages.means(&self.heard), WIDTH) + pass.linear(&nodes, WIDTH)).relu();
            nodes = nodes.plus(UPDATE, &pass.dense(&hidden, WIDTH));
        }
        nodes
    }

    /// For each pair, the number whose softplus is its raise.
    pub fn run(&self, pass: &mut Pass) -> Grid {
        let both = || self.ends[0].iter().zip(&self.ends[1]).flat_map(|(&a, &b)| [a, b]).collect();
        let hidden = match self.kind {
            Kind::Free => return pass.weight([self.meetings.len(), 1], FIRST_BIAS, 0.5),
            Kind::Mlp => {
                let delays = pass.dense(&self.heights, WIDTH).gather(self.meetings.clone(), 1);
                let first = (pass.weight([self.receivers, WIDTH], 0.0, 0.5).gather(both(), 2) + delays).relu();
                pass.dense(&first, WIDTH)
            }
            Kind::Gnn => {
                // The sum and the product do not depend on which receiver comes first.
                let nodes = self.embeddings(pass);
                let [a, b] = self.ends.clone().map(|ends| nodes.gather(ends, 1));
                let meetings = pass.dense(&nodes, WIDTH) + pass.linear(&self.heights, WIDTH);
                pass.linear(&nodes, WIDTH).gather(both(), 2)
                    + pass.linear(&(a * b), WIDTH)
                    + meetings.gather(self.meetings.clone(), 1)
            }
        };
        // Uncentred, the first steps drive every output far below zero together, where softplus passes no gradient.
        pass.linear(&hidden.relu(), 1).centred_on(&pass.weight([1, 1], FIRST_BIAS, 0.0))
    }
}
