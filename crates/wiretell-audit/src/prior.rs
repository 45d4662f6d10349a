//! Keeps what an attack learnt beforehand, such as a pre-trained encoder, away from the test side.

use wiretell_core::{Dataset, Error, Fold, Host, Prior, Result, Side};

use crate::plan::Trial;
use crate::task::file_of;
use crate::verdict::some_names;

/// The captures on the test side that hold a flow which the attack has seen.
pub(crate) fn seen_captures<'a>(prior: &Prior, dataset: &'a Dataset, folds: &[Fold]) -> Vec<&'a str> {
    let tested = folds.iter().flat_map(|fold| fold.side(Side::Test));
    let tested = tested.map(|sample| &dataset.recordings[dataset.samples[sample].recording]);
    let known = tested.filter(|flow| flow.trace.identities().any(|identity| prior.flows.contains(&identity)));
    let mut captures: Vec<&str> = known.map(file_of).collect();
    captures.sort_unstable();
    captures.dedup();
    captures
}

/// What each attack has seen. One that saw the test side is refused, and one that may have is noted.
pub(crate) fn checked_priors(
    trials: &[Trial],
    dataset: &Dataset,
    folds: &[Fold],
    host: &dyn Host,
    notes: &mut Vec<String>,
) -> Result<Vec<Prior>> {
    let mut checked = |Trial { spec, attack, .. }: &Trial| {
        let prior = attack.prior(host)?;
        let note = format!(
            "{spec}: the encoder has no full record of what it was trained on, so test captures cannot be ruled out."
        );
        notes.extend((prior.has_unrecorded && !notes.contains(&note)).then_some(note));
        match &seen_captures(&prior, dataset, folds)[..] {
            [] => Ok(prior),
            seen => Err(Error::Input(format!(
                "{spec}: the encoder was pre-trained on test captures: {}. Pre-train on others, or leave `encoder` out to use the training side",
                some_names(seen)
            ))),
        }
    };
    trials.iter().map(&mut checked).collect()
}
