//! A linear model on which pairs of bytes occur.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    Attack, Device, Error, Host, KEPT_BYTES, KEPT_PACKETS, Model, Observed, Result, Samples, Scores, Seed, Train, View,
    load_state, save_state,
};
use wiretell_learn::{Linear, LinearParams};

/// It holds two numbers for each class and pair, which is 1 GB at this many.
const MAX_CLASSES: usize = 2000;

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "bigram",
    summary: "softmax regression on which overlapping pairs of bytes occur",
    source: "",
    params: &[
        Param::new("packets", "5", "first packets with payload that are read"),
        Param::new("bytes", "256", "bytes read of each"),
        Param::new("epochs", "10", "passes over the training samples"),
        Param::new("rate", "0.5", "AdaGrad's step"),
    ],
    build: |args| {
        let reading =
            Pairs { packets: args.count("packets", 1..=KEPT_PACKETS)?, bytes: args.count("bytes", 2..=KEPT_BYTES)? };
        let params =
            LinearParams { epochs: args.count("epochs", 1..=1000)?, rate: args.number("rate", 1e-4..=100.0)? as f32 };
        Ok(Arc::new(Bigram { reading, params }))
    },
};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pairs {
    packets: usize,
    bytes: usize,
}

impl Pairs {
    /// The distinct pairs, in the order of their first occurrence.
    fn of(self, sample: &Observed) -> Vec<u16> {
        let (mut seen, mut pairs) = ([0u64; 1 << 10], Vec::new());
        for bytes in sample.shown.strings().take(self.packets) {
            for pair in
                bytes[..bytes.len().min(self.bytes)].windows(2).map(|pair| u16::from_be_bytes([pair[0], pair[1]]))
            {
                let (word, bit) = (&mut seen[usize::from(pair >> 6)], 1 << (pair & 63));
                pairs.extend((*word & bit == 0).then_some(pair));
                *word |= bit;
            }
        }
        pairs
    }
}

struct Bigram {
    reading: Pairs,
    params: LinearParams,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    reading: Pairs,
    linear: Linear,
}

impl Attack for Bigram {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        if train.classes() > MAX_CLASSES {
            return Err(Error::Input(format!(
                "{} classes are over bigram's limit of {MAX_CLASSES}; use forest",
                train.classes()
            )));
        }
        let rows = train.samples().map(|sample| self.reading.of(sample))?;
        let linear = Linear::fit(&rows, train.labels(), train.classes(), self.params, seed);
        Ok(Box::new(Fitted { reading: self.reading, linear }))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        let fitted = Some(load_state::<Fitted>(state)?).filter(|fitted| fitted.linear.is_whole());
        Ok(Box::new(fitted.ok_or(Error::Input("the model is damaged: its sizes disagree".into()))?))
    }

    fn views(&self) -> &'static [View] {
        super::BYTE_VIEWS
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        Ok(self.linear.probabilities(&samples.map(|sample| self.reading.of(sample))?))
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}
