//! DeepNT, adapted. The original starts from a nearly true adjacency, which an attacker lacks, so this starts from `rnj`'s tree.

use rand::seq::index::sample_array;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Seed};
use wiretell_nn::small::{Grid, Groups, Learner, Pass};

use super::regression::{Course, Targets, fading};
use super::{Attack, Tomography, rnj};
use crate::{Fit, Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "deepnt",
    summary: "rnj on the predictions of a graph network that attends over paths (our adaptation)",
    source: "Hu, Wang and Zhao, 2025",
    params: &[
        Param::new("epochs", "auto", "passes over the pairs; auto is 200, or 4,000 steps where that is less"),
        Param::new("augment", "0.3", "the most noise added in training, as a share of the mean link"),
    ],
    build: |args| Ok(Attack::Unaware(Box::new(DeepNt(Course::new(args)?)))),
};

const LAYERS: usize = 3;
const WIDTH: usize = 64;
const RATE: f64 = 0.001;
/// A batch is the three pairs of each of so many triples.
const TRIPLES: usize = 11;
const USUAL_EPOCHS: usize = 200;
/// Every 50 of those.
const REBUILDS: usize = 4;
/// The weight of the rule that a triple's two least delays are equal.
const CONSISTENCY: f32 = 0.1;

struct DeepNt(Course);

/// The tree that the network believes for now.
struct Belief {
    tree: Tree,
    /// How badly it fits the observation, with a price on each node.
    misfit: f64,
    features: Grid,
    neighbours: Groups,
}

impl Belief {
    fn new(tree: Tree, observed: &Pairs, scale: Scale, targets: &Targets) -> Self {
        let (Fit { heights, error }, nodes) = (Fit::new(&tree, observed, 0.0), tree.parents().len());
        let of_node = |node: usize| {
            let is_receiver = node < tree.receivers();
            let height = heights[if is_receiver { tree.parents()[node] } else { node }];
            [targets.scaled(height), f32::from(is_receiver), tree.beneath(node).len() as f32 / tree.receivers() as f32]
        };
        Self {
            misfit: error + tree.inner().len() as f64 * (observed.receivers as f64).log2() * scale.noise.powi(2),
            features: Grid::new((0..nodes).flat_map(of_node).collect(), 3),
            neighbours: Groups::new(nodes, tree.arcs()),
            tree,
        }
    }

    fn network(&self, pass: &mut Pass, pairs: &[(usize, usize)]) -> Grid {
        let mut nodes = pass.dense(&self.features, WIDTH);
        for _ in 0..LAYERS {
            nodes = pass.dense(&nodes.means(&self.neighbours), WIDTH).relu() + nodes;
        }
        // Each node on a pair's path, and whether the path turns there.
        let (mut steps, mut turns, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
        for &(a, b) in pairs {
            let (top, before) = (self.tree.meeting(a, b), steps.len());
            let climb = |from: usize| {
                std::iter::successors(Some(from), |&node| Some(self.tree.parents()[node]).filter(|&up| up != top))
            };
            steps.extend(climb(a).chain([top]).chain(climb(b)).map(|node| node as u32));
            turns.extend(steps[before..].iter().map(|&node| u32::from(node as usize == top)));
            lengths.push(steps.len() - before);
        }
        let paths = nodes.gather(steps, 1) + pass.weight([2, WIDTH], 0.0, 2.0).gather(turns, 1);
        let ends = nodes.gather(pairs.iter().flat_map(|&(a, b)| [a as u32, b as u32]).collect(), 1);
        let read = pass.dense(&ends, WIDTH).attend(2, &paths, &lengths);
        pass.dense(&read.gather((0..2 * pairs.len() as u32).collect(), 2), 1)
    }
}

impl Tomography for DeepNt {
    fn tree(&self, observed: &Pairs, scale: Scale, seed: Seed) -> Tree {
        let (targets, steps) =
            (Targets::new(observed, scale, &self.0), self.0.steps(observed, 3 * TRIPLES, USUAL_EPOCHS));
        let (mut learner, mut rng) = (Learner::new(seed.derive("weights")), seed.rng());
        let believe = |delays: &Pairs| Belief::new(rnj(delays, scale.min_link), observed, scale, &targets);
        let mut belief = believe(observed);
        for step in 0..steps {
            let triples = (0..TRIPLES).filter_map(|_| sample_array(&mut rng, observed.receivers));
            let batch: Vec<_> = triples.flat_map(|[a, b, c]| [(a, b), (a, c), (b, c)]).collect();
            let mut pass = learner.learning();
            let output = belief.network(&mut pass, &batch);
            let predicted = output.values();
            let mut gradient = targets.gradient(&batch, predicted, &mut rng);
            for (slopes, delays) in gradient.chunks_mut(3).zip(predicted.chunks(3)) {
                let mut order = [0, 1, 2];
                order.sort_by(|&a, &b| delays[a].total_cmp(&delays[b]));
                let pull = 2.0 * CONSISTENCY * (delays[order[1]] - delays[order[0]]) / TRIPLES as f32;
                (slopes[order[0]], slopes[order[1]]) = (slopes[order[0]] - pull, slopes[order[1]] + pull);
            }
            let lesson = pass.backward(output, gradient);
            learner.descend(lesson, RATE * fading(step, steps));
            if (steps - 1 - step).is_multiple_of(steps.div_ceil(REBUILDS)) {
                let rebuilt = believe(
                    &targets.predict(|pairs| belief.network(&mut learner.answering(), pairs).values().to_vec()),
                );
                // A half-trained network would lose clades for good. The last word is the network's, though.
                if rebuilt.misfit <= belief.misfit || step + 1 == steps {
                    belief = rebuilt;
                }
            }
        }
        belief.tree
    }
}
