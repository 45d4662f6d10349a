//! All that an interrupted run needs to end exactly as it would have.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use wiretell_core::{Epoch, Observed, Result, Train};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{Encode, Weights};

/// How far a run has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Course {
    pub step: usize,
    /// The sum of this epoch's losses.
    pub losses: f64,
    pub curve: Vec<Epoch>,
    /// The weights after the best epoch.
    pub best: Weights,
}

/// A finished run needs its course alone.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint<C> {
    pub course: C,
    /// The weights and the optimiser's state.
    pub unfinished: Option<(Weights, [Weights; 2])>,
}

/// Stands for the settings and for every input and label, so that no other run's checkpoint is ever taken up.
pub(super) fn key(settings: impl Debug, sides: [&Train; 2], encode: &Encode) -> Result<u128> {
    let of_sample = |sample: &Observed| {
        let inputs = encode(sample);
        let numbers = inputs.iter().flat_map(|input| input.steps.iter().chain(&input.extras));
        xxhash_rust::xxh3::xxh3_64(&numbers.flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>())
    };
    let mut hash = Xxh3Default::new();
    hash.update(format!("{} {settings:?}", env!("CARGO_PKG_VERSION")).as_bytes());
    for side in sides {
        hash.update(format!("{:?} {:?}", side.labels(), side.samples().map(of_sample)?).as_bytes());
    }
    Ok(hash.digest128())
}
