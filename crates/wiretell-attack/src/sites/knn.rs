//! Wang's k-nearest-neighbour attack. Weights are learnt on the training side alone.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Attack, Device, Host, Model, Result, Row, Samples, Scores, Seed, Train, load_state, save_state};
use wiretell_learn::neighbours::{Points, WeightRule, learn_weights};

use super::unanimity::Unanimity;
use super::wang;
use crate::sheet::FeatureSet;

/// Small data sets are cycled through, since the weights need thousands of rounds to move.
const AUTO_ROUNDS: (usize, usize) = (6000, 20_000);

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "knn",
    summary: "nearest neighbours under a learnt weighted distance",
    source: "Wang, Cai, Nithyanand, Johnson and Goldberg, USENIX Security 2014",
    params: &[
        Param::new("features", "corrected", "corrected, original, untimed, fixed, 2019 or thesis"),
        Param::new("update", "corrected", "weight update: corrected, original or fixed"),
        Param::new("k", "2", "neighbours that must agree in an open world; a closed world takes the nearest"),
        Param::new("rounds", "auto", "learning rounds; `auto` is one for each monitored trace, from 6,000 to 20,000"),
    ],
    build: |args| {
        let sets = [wang::CORRECTED, wang::ORIGINAL, wang::UNTIMED, wang::FIXED, wang::LATER, wang::THESIS];
        let rules =
            [("corrected", WeightRule::Corrected), ("original", WeightRule::Original), ("fixed", WeightRule::Fixed)];
        Ok(Arc::new(Knn {
            set: args.choice("features", &sets.map(|set| (set.name.trim_start_matches("wang-"), set)))?,
            rule: args.choice("update", &rules)?,
            k: args.count("k", 1..=100)?,
            rounds: args.unless_auto("rounds", |key| args.count(key, 0..=10_000_000))?,
        }))
    },
};

struct Knn {
    set: FeatureSet,
    rule: WeightRule,
    k: usize,
    rounds: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    set: FeatureSet,
    points: Points,
    labels: Vec<usize>,
    weights: Vec<f64>,
    decision: Unanimity,
}

fn widened(set: &FeatureSet, row: &Row) -> Vec<f64> {
    wang::as_learner_reads(set, row.iter().map(|&value| value.into()).collect())
}

impl Attack for Knn {
    fn fit(&self, train: &Train, _: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let mut order: Vec<usize> = (0..train.labels().len()).collect();
        let unmonitored = |place: &usize| Some(train.labels()[*place]) == train.background();
        order.sort_by_key(unmonitored);
        let monitored = order.partition_point(|place| !unmonitored(place));
        let train = train.select(&order);
        let points =
            Points::new(train.samples().features(&self.set)?.par_iter().map(|row| widened(&self.set, row)).collect());
        let rounds = self.rounds.unwrap_or(monitored.clamp(AUTO_ROUNDS.0, AUTO_ROUNDS.1));
        let weights = learn_weights(&points, &train.labels()[..monitored], self.rule, rounds);
        let decision = Unanimity { k: self.k, classes: train.classes(), background: train.background() };
        Ok(Box::new(Fitted { set: self.set, points, labels: train.labels().to_vec(), weights, decision }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        let search = self.points.search(&self.weights);
        let scores = |row: &Row| {
            let nearest = search.nearest(&self.points.narrowed(&widened(&self.set, row)), self.decision.depth(), None);
            self.decision.scores(&nearest.iter().map(|neighbour| self.labels[neighbour.index]).collect::<Vec<_>>())
        };
        Ok(samples.features(&self.set)?.par_iter().map(scores).collect())
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}
