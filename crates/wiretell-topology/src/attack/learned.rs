//! Learns, on other networks, how the defense moves triples of receivers, and moves them back.

use rand::RngExt;
use rayon::prelude::*;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::{argmax, softmax};
use wiretell_core::{Result, Rng, Seed};
use wiretell_nn::small::{Grid, Learner, Pass};

use super::regression::fading;
use super::{Attack, Inference, Informed, Prepared, Stranger, rnj};
use crate::defense::Defense;
use crate::score::closest;
use crate::{Fit, Probes, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "learned",
    summary: "a network, trained behind the defense on generated graphs, that names each triple's closest pair",
    source: "",
    params: &[
        Param::new("networks", "auto", "the graphs to train on; auto is 8 to 128, the fewer the larger they are"),
        Param::new("end-to-end", "yes", "whether it knows each receiver's end-to-end delay"),
    ],
    build: |args| {
        Ok(Attack::Aware(Box::new(Learned {
            networks: args.unless_auto("networks", |key| args.count(key, 1..=10_000))?,
            knows_ends: args.choice("end-to-end", &[("yes", true), ("no", false)])?,
        })))
    },
};

const UNITS: usize = 48;
const STATES: usize = 4;
const OF_NODE: usize = 5;
const FEATURES: usize = 5 * OF_NODE + 16;
const TRAINING_TRIPLES: usize = 64_000;
const STEPS: usize = 1200;
const BATCH: usize = 256;
/// Past this many triples a sample is answered, which puts the distance within 0.005.
const ANSWERED_TRIPLES: usize = 40_000;

struct Learned {
    networks: Option<usize>,
    knows_ends: bool,
}

/// What the attacker has measured of one network. Delays count in mean links.
struct Seen {
    tree: Tree,
    nodes: Vec<[f32; OF_NODE]>,
    ends: Vec<f32>,
}

impl Seen {
    fn new(probes: &Probes, knows_ends: bool) -> Self {
        let (scale, tree) = (probes.scale(), rnj(&probes.once, probes.scale().min_link));
        let (heights, depths) = (Fit::new(&tree, &probes.once, 0.0).heights, tree.depths());
        let of_node = |node: usize| {
            let gap = heights.get(tree.parents()[node]).map_or(0.0, |above| heights[node] - above) / scale.mean_link;
            let size = (tree.beneath(node).len() as f64).ln() / (tree.receivers() as f64).ln();
            [
                heights[node] / scale.mean_link,
                size,
                (depths[node] as f64).ln_1p(),
                gap,
                (tree.children(node).len() as f64).ln_1p(),
            ]
        };
        let end = |delay: f64| if knows_ends { (delay / scale.mean_link) as f32 } else { 0.0 };
        Self {
            nodes: (0..heights.len()).map(|node| of_node(node).map(|value| value as f32)).collect(),
            ends: probes.end_to_end().into_iter().map(end).collect(),
            tree,
        }
    }

    /// The triple with its seemingly closest pair first, and its features.
    fn read(&self, mut triple: [usize; 3]) -> ([usize; 3], [f32; FEATURES]) {
        triple.sort_by(|&a, &b| self.ends[a].total_cmp(&self.ends[b]));
        let left_out = closest(&self.tree, triple).min(2);
        triple[left_out..].rotate_left(1);
        let ([a, b, c], tree) = (triple, &self.tree);
        let [parents, ends] = [triple.map(|own| self.nodes[tree.parents()[own]][0]), triple.map(|own| self.ends[own])];
        let nodes = [tree.meeting(a, b), tree.meeting(a, c), tree.parents()[a], tree.parents()[b], tree.parents()[c]];
        let same = [(0, 1), (0, 2), (0, 3), (1, 4)].map(|(first, second)| f32::from(nodes[first] == nodes[second]));
        let apart = |of: [f32; 3]| [of[0] - of[1], of[0] - of[2], of[1] - of[2]].map(f32::abs);
        let beyond = [0, 1, 2].map(|own| ends[own] - parents[own]);
        let mut features = [0.0; FEATURES];
        let parts = nodes
            .iter()
            .flat_map(|&node| self.nodes[node])
            .chain(same)
            .chain([ends, beyond, apart(ends), apart(parents)].into_iter().flatten());
        features.iter_mut().zip(parts).for_each(|(feature, part)| *feature = part);
        (triple, features)
    }
}

/// All triples of some receivers or, if there are more than `most`, so many at random.
fn triples(receivers: usize, most: usize, rng: &mut Rng) -> Vec<[usize; 3]> {
    if receivers * (receivers - 1) * (receivers - 2) / 6 <= most {
        return (0..receivers).flat_map(|c| (0..c).flat_map(move |b| (0..b).map(move |a| [a, b, c]))).collect();
    }
    (0..most).filter_map(|_| rand::seq::index::sample_array(rng, receivers)).collect()
}

/// Standardises features by the training triples' means and deviations.
struct Scaler([[f32; FEATURES]; 2]);

impl Scaler {
    fn new(examples: &[([f32; FEATURES], usize)]) -> Self {
        let mean = |of: &dyn Fn(&[f32; FEATURES]) -> f32| {
            (examples.iter().map(|example| f64::from(of(&example.0))).sum::<f64>() / examples.len() as f64) as f32
        };
        let means: [f32; FEATURES] = std::array::from_fn(|feature| mean(&|row| row[feature]));
        // A feature that hardly varied in training must not swamp the others later.
        let gain = |feature: usize| mean(&|row| (row[feature] - means[feature]).powi(2)).sqrt().max(0.1).recip();
        Self([means, std::array::from_fn(gain)])
    }

    fn logits<'a>(&self, pass: &mut Pass, rows: impl Iterator<Item = &'a [f32; FEATURES]>) -> Grid {
        let [means, gains] = &self.0;
        let scaled: Vec<[f32; FEATURES]> =
            rows.map(|row| std::array::from_fn(|at| (row[at] - means[at]) * gains[at])).collect();
        let hidden = pass.dense(&Grid::new(scaled.into_flattened(), FEATURES), UNITS).relu();
        pass.dense(&hidden, STATES)
    }
}

fn train(examples: &[([f32; FEATURES], usize)], scaler: &Scaler, seed: Seed) -> Learner {
    let (mut learner, mut rng) = (Learner::new(seed), seed.rng());
    for step in 0..STEPS {
        let batch: Vec<_> = (0..BATCH).map(|_| &examples[rng.random_range(0..examples.len())]).collect();
        let mut pass = learner.learning();
        let logits = scaler.logits(&mut pass, batch.iter().map(|example| &example.0));
        let mut gradient = Vec::with_capacity(BATCH * STATES);
        for (logits, example) in logits.values().chunks(STATES).zip(&batch) {
            let shares = softmax(logits.to_vec()).into_iter().enumerate();
            gradient.extend(shares.map(|(state, share)| (share - f32::from(state == example.1)) / BATCH as f32));
        }
        let lesson = pass.backward(logits, gradient);
        learner.descend(lesson, 0.01 * fading(step, STEPS));
    }
    learner
}

impl Informed for Learned {
    fn prepare(&self, defense: &Defense, stranger: &Stranger, receivers: usize, seed: Seed) -> Result<Prepared<'_>> {
        let networks = self.networks.unwrap_or((2000 / receivers).clamp(8, 128));
        let examples_of = |nth: usize| {
            let (seed, network) = (seed.nth(nth), stranger(seed.nth(nth).derive("network"))?);
            let plan = defense.plan(&network, seed.derive("plan"));
            let seen = Seen::new(&Probes::new(&network, defense, &plan, 0.0, seed.derive("noise")), self.knows_ends);
            let read = triples(network.receivers.len(), TRAINING_TRIPLES / networks, &mut seed.rng())
                .into_iter()
                .map(|triple| seen.read(triple));
            Ok(read.map(|(triple, features)| (features, closest(&network.tree, triple))).collect())
        };
        let examples = (0..networks).into_par_iter().map(examples_of).collect::<Result<Vec<Vec<_>>>>()?.concat();
        let scaler = Scaler::new(&examples);
        let learner = train(&examples, &scaler, seed.derive("training"));
        Ok(Box::new(move |probes, seed| {
            let seen = Seen::new(probes, self.knows_ends);
            let (triples, rows): (Vec<_>, Vec<_>) = triples(probes.once.receivers, ANSWERED_TRIPLES, &mut seed.rng())
                .into_iter()
                .map(|triple| seen.read(triple))
                .unzip();
            let logits = scaler.logits(&mut learner.answering(), rows.iter());
            Ok(Inference::Triplets(triples.into_iter().zip(logits.values().chunks(STATES).map(argmax)).collect()))
        }))
    }
}
