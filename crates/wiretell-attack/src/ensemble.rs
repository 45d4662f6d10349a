//! The default attack: kernel ridge regression on ranked features, and a forest.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    Attack, Device, Extractor, Host, Model, Result, Row, Samples, Scores, Seed, Train, load_state, save_state,
};
use wiretell_learn::{Blend, BlendParams};

use crate::profile::{features, sizes_vary};

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "ensemble",
    summary: "kernel ridge on ranked views of order, timing and sizes, and a forest; weighted on a training fold",
    source: "",
    params: &[
        Param::new("trees", "200", "trees in the forest"),
        Param::new("exact", "20000", "most training samples that the kernel solves exactly"),
        Param::new("landmarks", "8000", "samples that stand for all beyond that"),
    ],
    build: |args| {
        Ok(Arc::new(Ensemble {
            trees: args.count("trees", 2..=10_000)?,
            exact: args.count("exact", 1..=50_000)?,
            landmarks: args.count("landmarks", 1..=30_000)?,
        }))
    },
};

struct Ensemble {
    trees: usize,
    exact: usize,
    landmarks: usize,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    with_sizes: bool,
    blend: Blend,
}

impl Attack for Ensemble {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let with_sizes = sizes_vary(train.thinned(500, seed).samples())?;
        let rows: Vec<Row> = train.samples().features(&features(with_sizes))?;
        let columns = features(with_sizes).columns();
        let view_of = |place: &usize| columns[*place].split('_').next();
        let places: Vec<usize> = (0..columns.len()).collect();
        let views: Vec<Vec<usize>> = places.chunk_by(|a, b| view_of(a) == view_of(b)).map(<[usize]>::to_vec).collect();
        let held_out = train.validation(0.3);
        let params = BlendParams {
            views: &views,
            held_out: &held_out,
            trees: self.trees,
            exact: self.exact,
            landmarks: self.landmarks,
        };
        Ok(Box::new(Fitted { with_sizes, blend: Blend::fit(&rows, train.labels(), train.classes(), params, seed) }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        Ok(self.blend.probabilities(&samples.features(&features(self.with_sizes))?))
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}
