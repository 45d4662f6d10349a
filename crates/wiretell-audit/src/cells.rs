//! Steps of an audit that are done once and kept, so that a study can resume and be shared out.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wiretell_core::{Result, load_state, save_state};

use crate::Progress;

/// One attack, on one view, against one defense.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cell {
    /// The defense's SPEC, or the name of recorded traces.
    pub defense: String,
    /// The attack's SPEC.
    pub attack: String,
    /// What the attack sees.
    pub view: &'static str,
}

/// What one step's outcome depends on, besides the data, the audit's settings and the seed.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    /// What is computed.
    pub kind: &'a str,
    /// For which defense and attack.
    pub cell: &'a Cell,
    /// The folds that come after its own.
    pub folds_left: usize,
}

impl Cell {
    /// The step after which the cell is whole.
    pub fn last_step(&self) -> Step<'_> {
        Step { kind: "cell", cell: self, folds_left: 0 }
    }
}

/// Where steps are kept.
pub trait Store: Sync {
    /// What was kept for a step, if it is whole.
    fn load(&self, step: Step) -> Result<Option<Vec<u8>>>;

    /// Keeps a step's outcome.
    fn keep(&self, step: Step, outcome: &[u8]) -> Result<()>;
}

/// What was kept for a step, or else what `compute` gives, which is then kept.
pub(crate) fn once<T: Serialize + DeserializeOwned>(
    progress: &dyn Progress,
    step: Step,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let Some(store) = progress.store() else { return compute() };
    if let Some(kept) = store.load(step)? {
        return load_state(&kept);
    }
    let outcome = compute()?;
    store.keep(step, &save_state(&outcome)?)?;
    Ok(outcome)
}
