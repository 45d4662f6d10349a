//! What the controls show.

use super::percent;
use crate::controls::{LINK_TYPE_ONLY, SHUFFLED_LABELS, TIMESTAMP_ONLY};
use crate::results::Control;

/// The accuracy from which a control is said to solve a data set.
const SOLVED: f64 = 0.9;

/// Whether a control that looks at no traffic closes most of the gap between a blind guess and a perfect one.
pub(super) fn solves(Control { name, accuracy, largest_class, .. }: &Control) -> bool {
    name != SHUFFLED_LABELS && accuracy.value >= SOLVED.max((1.0 + largest_class) / 2.0)
}

/// What a control shows, if anything.
pub(super) fn warning(control: &Control) -> Option<String> {
    let figure = percent(control.accuracy.value);
    let beats_guessing = control.accuracy.low.is_some_and(|low| low > control.largest_class);
    let what = match &*control.name {
        SHUFFLED_LABELS if beats_guessing => {
            return Some(format!(
                "The {SHUFFLED_LABELS} control scored {figure}, above a blind guess: distrust these results."
            ));
        }
        TIMESTAMP_ONLY => "timestamps",
        LINK_TYPE_ONLY => "link types",
        _ => return None,
    };
    match solves(control) {
        true => Some(format!(
            "This data set can be solved from its {what}: they alone give {figure}, so a score may only show how it was collected."
        )),
        false => beats_guessing
            .then(|| format!("The captures' {what} alone give {figure}, so the classes were not collected alike.")),
    }
}
