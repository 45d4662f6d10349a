//! PERT's two classic baselines: one decision tree.

use std::sync::Arc;

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Attack, Device, Host, Model, Result, Seed, Train, View, load_state};
use wiretell_learn::Forest;

use super::features::{SERIES, STATISTICS};
use crate::devices::forest::Fitted;
use crate::sheet::FeatureSet;

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "tree",
    summary: "one decision tree on a flow's statistics, or also on its first ten packets",
    source: "ML-1 and ML-2 of He, Yang and Chen, PERT, ITU Kaleidoscope 2020",
    params: &[Param::new(
        "features",
        "statistics",
        "`statistics`, or `series`, which reads the server's port in --view all",
    )],
    build: |args| Ok(Arc::new(Tree(args.choice("features", &[("statistics", STATISTICS), ("series", SERIES)])?))),
};

struct Tree(FeatureSet);

impl Attack for Tree {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let forest = Forest::lone_tree(&train.samples().features(&self.0)?, train.labels(), train.classes(), seed);
        Ok(Box::new(Fitted { set: self.0, forest }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }

    fn views(&self) -> &'static [View] {
        &[View::Sizes, View::All]
    }
}
