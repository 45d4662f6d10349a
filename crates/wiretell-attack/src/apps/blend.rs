//! The fast attacks together, for an observer who sees everything. One forest on all of it leans on whatever tells its
//! training flows apart, where a mean lets a name settle what sizes cannot, and the other way round.

use std::sync::Arc;

use rayon::prelude::*;
use serde_bytes::ByteBuf;
use wiretell_core::spec::Entry;
use wiretell_core::{Attack, Device, Host, Model, Result, Samples, Scores, Seed, Train, View, load_state, save_state};

/// Stored models hold theirs in this order.
const MEMBERS: [(&str, View); 4] =
    [("forest", View::Sizes), ("forest", View::All), ("bigram", View::Names), ("bigram", View::All)];

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "blend",
    summary: "the mean of forest on sizes, bigram on names, and both on all views of a flow",
    source: "",
    params: &[],
    build: |_| Ok(Arc::new(Blend)),
};

struct Blend;

struct Fitted(Vec<Box<dyn Model>>);

impl Attack for Blend {
    fn fit(&self, train: &Train, seed: Seed, host: &dyn Host) -> Result<Box<dyn Model>> {
        let fit = |(spec, view)| train.narrowed(view, |train| crate::parse(spec)?.fit(train, seed, host));
        Ok(Box::new(Fitted(MEMBERS.into_par_iter().map(fit).collect::<Result<_>>()?)))
    }

    fn load(&self, state: &[u8], device: Device) -> Result<Box<dyn Model>> {
        let states = MEMBERS.into_iter().zip(load_state::<[ByteBuf; MEMBERS.len()]>(state)?);
        Ok(Box::new(Fitted(
            states.map(|((spec, _), state)| crate::parse(spec)?.load(&state, device)).collect::<Result<_>>()?,
        )))
    }

    fn views(&self) -> &'static [View] {
        &[View::All]
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        let mut means: Scores = vec![Vec::new(); samples.len()];
        for ((_, view), model) in MEMBERS.into_iter().zip(&self.0) {
            for (mean, scores) in means.iter_mut().zip(samples.narrowed(view, |samples| model.predict(samples))?) {
                mean.resize(scores.len(), 0.0);
                mean.iter_mut().zip(scores).for_each(|(mean, score)| *mean += score / MEMBERS.len() as f32);
            }
        }
        Ok(means)
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(&self.0.iter().map(|model| model.save().map(ByteBuf::from)).collect::<Result<Vec<_>>>()?)
    }
}
