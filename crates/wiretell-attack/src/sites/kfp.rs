//! k-fingerprinting: a forest's vote in a closed world, and neighbours by shared leaves in an open one.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Attack, Device, Host, Model, Result, Samples, Scores, Seed, Train, load_state, save_state};
use wiretell_learn::{Forest, ForestParams, LeafIndex};

use super::kfp_features::KFP;
use super::unanimity::Unanimity;

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "kfp",
    summary: "k-fingerprinting: a random forest on 175 features",
    source: "Hayes and Danezis, USENIX Security 2016",
    params: &[
        Param::new("trees", "1000", "trees in the forest"),
        Param::new("k", "3", "neighbours that must agree in an open world"),
    ],
    build: |args| Ok(Arc::new(Kfp { trees: args.count("trees", 1..=10_000)?, k: args.count("k", 1..=100)? })),
};

struct Kfp {
    trees: usize,
    k: usize,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    forest: Forest,
    open_world: Option<Fingerprints>,
}

#[derive(Serialize, Deserialize)]
struct Fingerprints {
    index: LeafIndex,
    labels: Vec<usize>,
    decision: Unanimity,
}

impl Attack for Kfp {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let rows = train.samples().features(&KFP)?;
        let forest = Forest::fit(&rows, train.labels(), train.classes(), ForestParams::trees(self.trees), seed);
        let open_world = train.background().map(|background| Fingerprints {
            index: LeafIndex::new(&forest, &rows),
            labels: train.labels().to_vec(),
            decision: Unanimity { k: self.k, classes: train.classes(), background: Some(background) },
        });
        Ok(Box::new(Fitted { forest, open_world }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        let rows = samples.features(&KFP)?;
        let Some(Fingerprints { index, labels, decision }) = &self.open_world else {
            return Ok(self.forest.probabilities(&rows));
        };
        let scores =
            |nearest: Vec<usize>| decision.scores(&nearest.into_iter().map(|row| labels[row]).collect::<Vec<_>>());
        Ok(index.nearest(&self.forest, &rows, decision.depth()).into_par_iter().map(scores).collect())
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}
