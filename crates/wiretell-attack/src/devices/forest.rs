//! A random forest on the statistics of a window or a flow.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    Attack, Device, Explain, Extractor, Host, Model, Result, Row, Samples, Scores, Seed, Task, Train, View, load_state,
    save_state,
};
use wiretell_learn::{Forest, ForestParams};

use super::features::{FULL, REPORT_24, REPORT_32};
use crate::apps::features::{FLOWS, FLOWS_IN_VIEW};
use crate::sheet::FeatureSet;

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "forest",
    summary: "a random forest on statistics of sizes and gaps, or on any view of a flow",
    source: "features=32 and 24: Damarla and Sarwate, IoT Device Identification Against Shaped Traffic",
    params: &[
        Param::new("features", "full", "full, which suits the task and the view, or the report's 32 or 24"),
        Param::new("trees", "100", "trees in the forest"),
        Param::new("weights", "equal", "`equal` for each sample, or `balanced` so that each class counts alike"),
    ],
    build: |args| {
        Ok(Arc::new(WindowForest {
            set: args.choice("features", &[("full", FULL), ("32", REPORT_32), ("24", REPORT_24)])?,
            trees: args.count("trees", 1..=10_000)?,
            balanced: args.choice("weights", &[("equal", false), ("balanced", true)])?,
        }))
    },
};

struct WindowForest {
    set: FeatureSet,
    trees: usize,
    balanced: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fitted {
    pub set: FeatureSet,
    pub forest: Forest,
}

impl Attack for WindowForest {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let weights: Vec<f64> = train.class_sizes().into_iter().map(|size| 1.0 / size.max(1) as f64).collect();
        let params =
            ForestParams { class_weights: self.balanced.then_some(&weights), ..ForestParams::trees(self.trees) };
        let set = match (self.set.name == FULL.name, train.task(), train.view()) {
            (true, Task::Apps, View::Sizes) => FLOWS,
            (true, Task::Apps, _) => FLOWS_IN_VIEW,
            _ => self.set,
        };
        let forest = Forest::fit(&train.samples().features(&set)?, train.labels(), train.classes(), params, seed);
        Ok(Box::new(Fitted { set, forest }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }

    fn views(&self) -> &'static [View] {
        if self.set.name == FULL.name { &View::EVERY } else { &[View::Sizes] }
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        Ok(self.scores(&samples.features(&self.set)?))
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        Some(self)
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}

impl Explain for Fitted {
    fn extractor(&self) -> &dyn Extractor {
        &self.set
    }

    fn scores(&self, rows: &[Row]) -> Scores {
        self.forest.probabilities(rows)
    }

    fn shap_values(&self, rows: &[Row], classes: &[usize]) -> Vec<Vec<f64>> {
        self.forest.shap_values(rows, classes)
    }
}
