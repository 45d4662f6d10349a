//! How recordings become labelled samples. That is all that tells one task from another.

mod apps;
mod devices;
mod events;
mod gateway;
mod sites;

use std::collections::{HashMap, HashSet};

use wiretell_core::{
    Dataset, Error, Intake, Label, Partition, Recording, Result, Sample, Task, UNMONITORED, numbered_classes,
};

pub use self::apps::app_dataset;
pub use self::devices::{DeviceOptions, Observer, UNKNOWN, device_dataset};
pub use self::events::EventOptions;
pub use self::sites::site_dataset;
use crate::verdict::naming_note;

/// The most classes. Published sets have up to a few thousand.
const MAX_CLASSES: usize = 10_000;

fn label_of(recording: &Recording) -> &str {
    recording.label.as_deref().unwrap_or_default()
}

/// The file that a recording is part of.
pub fn file_of(recording: &Recording) -> &str {
    recording.name.rsplit_once('#').map_or(&recording.name, |parts| parts.0)
}

/// Takes out the recordings that `leaves` picks, and accounts for their packets.
fn leave_out(
    recordings: &mut Vec<Recording>,
    intake: &mut Intake,
    reason: &str,
    leaves: impl Fn(&Recording) -> bool,
) -> Vec<Recording> {
    let left: Vec<Recording> = recordings.extract_if(.., |recording| leaves(recording)).collect();
    intake.skip(reason, left.iter().map(|recording| recording.trace.packets.len()).sum());
    left
}

/// Keeps the recordings that have a label, and says which do not.
pub fn keep_labelled(recordings: &mut Vec<Recording>, intake: &mut Intake) {
    let left = leave_out(recordings, intake, "in a trace without a label", |recording| recording.label.is_none());
    let is_flows = left.iter().any(|recording| recording.trace.flow.is_some());
    let mut names: Vec<&str> =
        left.iter().map(|recording| if is_flows { file_of(recording) } else { &recording.name }).collect();
    names.dedup();
    let what = if is_flows {
        format!("Left out for want of a label, {} flows in", left.len())
    } else {
        "Left out for want of a label".into()
    };
    intake.notes.extend(naming_note(&what, &names));
}

/// Refuses a data set that nothing can be learnt from.
pub fn check_learnable(dataset: &Dataset) -> Result<()> {
    let how = "give each class a folder, name files CLASS-NUMBER, or pass --labels";
    match &dataset.classes[..] {
        [] => Err(Error::Input(format!("no labelled traffic found; {how}"))),
        [only] if !dataset.has_label_sets() => {
            Err(Error::Input(format!("all traffic has one label, {only:?}, and at least two are needed; {how}")))
        }
        all if all.len() > MAX_CLASSES => {
            Err(Error::Input(format!("{} classes are over the limit of {MAX_CLASSES}; {how}", all.len())))
        }
        _ => Ok(()),
    }
}

/// A sample of each whole recording. Groups are in order of time, or of names in a class with an undated recording.
fn whole_recordings(task: Task, recordings: Vec<Recording>, mut groups: Partition) -> Dataset {
    let (classes, places) = numbered_classes(recordings.iter().map(label_of), UNMONITORED);
    let undated: HashSet<&str> =
        recordings.iter().filter(|recording| recording.trace.start.is_none()).map(label_of).collect();
    let place_in_time =
        |recording: &Recording| recording.trace.start.filter(|_| !undated.contains(label_of(recording)));
    let members = recordings.iter().enumerate().map(|(index, own)| (groups.lowest(index), place_in_time(own)));
    let sample = |(recording, group): (usize, usize)| {
        let label = Label::One(places[label_of(&recordings[recording])]);
        Sample { recording, window: 0, label, group, scored: true }
    };
    let samples = numbered_in_order(members.collect()).into_iter().enumerate().map(sample).collect();
    Dataset { task, recordings, samples, window: None, classes, background: places.get(UNMONITORED).copied() }
}

/// Numbers groups in order of their earliest member, given each member's group and its place in time.
fn numbered_in_order<G: std::hash::Hash + Eq + Clone, T: Ord>(members: Vec<(G, T)>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..members.len()).collect();
    order.sort_by_key(|&member| &members[member].1);
    let (mut numbers, mut seen) = (vec![0; members.len()], HashMap::new());
    for member in order {
        let next = seen.len();
        numbers[member] = *seen.entry(members[member].0.clone()).or_insert(next);
    }
    numbers
}
