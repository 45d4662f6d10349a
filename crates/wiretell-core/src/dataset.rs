use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Seconds, Timestamp, Trace, Windows};

/// The label of page loads that the observer does not monitor. It makes a world open.
pub const UNMONITORED: &str = "unmonitored";

/// What the observer asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Which page was loaded through this tunnel?
    Sites,
    /// Which devices are in this home, and what are they doing?
    Devices,
    /// Which application made this flow?
    Apps,
}

impl Task {
    /// The task's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sites => "sites",
            Self::Devices => "devices",
            Self::Apps => "apps",
        }
    }
}

/// A side of a split.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The attacker learns from it.
    Train,
    /// The attacker is scored on it.
    Test,
}

/// A trace with what its source says about it.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Recording {
    /// Its path below the data set's folder.
    pub name: String,
    /// Its class.
    pub label: Option<String>,
    /// Recordings of one group stay on one side of a split.
    pub group: Option<String>,
    /// The side that the user chose for it.
    pub side: Option<Side>,
    /// Its packets.
    pub trace: Trace,
}

/// Something that a user did with a device, or that it sensed.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// The earliest that it can have happened.
    pub time: Timestamp,
    /// How much later it may have been: 60 s for a log that gives whole minutes.
    pub precision: Seconds,
    /// The device's label.
    pub device: String,
    /// What happened.
    pub kind: String,
}

/// The right answer for a sample.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Label {
    /// One class.
    One(usize),
    /// Any number of classes, such as the devices active behind a gateway.
    Set(Box<[usize]>),
}

impl Label {
    /// The classes that it names.
    pub fn classes(&self) -> &[usize] {
        match self {
            Self::One(class) => std::slice::from_ref(class),
            Self::Set(classes) => classes,
        }
    }
}

/// One question to the attacker. Its boundaries are the same under every defense.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    /// The recording that it is cut from.
    pub recording: usize,
    /// Which window of the recording it is; 0 where recordings are not cut.
    pub window: usize,
    /// The right answer.
    pub label: Label,
    /// Its group. Groups are numbered in order of time.
    pub group: usize,
    /// Whether it counts by itself. A window in which a device was idle counts only in scores added up over time.
    pub scored: bool,
}

/// Labelled samples and the traces that they are cut from.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// The task that cut the samples.
    pub task: Task,
    /// The traces.
    pub recordings: Vec<Recording>,
    /// The samples, by recording and then by window.
    pub samples: Vec<Sample>,
    /// The length of a window, where recordings are cut into windows.
    pub window: Option<Seconds>,
    /// The name of each class.
    pub classes: Vec<String>,
    /// The class that stands for "none of the others".
    pub background: Option<usize>,
}

impl Dataset {
    /// Whether labels are sets.
    pub fn has_label_sets(&self) -> bool {
        matches!(self.samples.first(), Some(Sample { label: Label::Set(_), .. }))
    }

    /// Whether its traces hold directions alone, as some published sets do.
    pub fn is_untimed(&self) -> bool {
        let traces = || self.recordings.iter().map(|recording| &recording.trace);
        traces().all(|trace| trace.duration() == 0.0) && traces().any(|trace| trace.packets.len() > 1)
    }

    /// The samples cut from one recording.
    pub fn samples_of(&self, recording: usize) -> Range<usize> {
        let first_from = |limit| self.samples.partition_point(|sample| sample.recording < limit);
        first_from(recording)..first_from(recording + 1)
    }

    /// The time at which a sample starts within its recording.
    pub fn offset(&self, sample: &Sample) -> Seconds {
        self.window
            .map_or(0.0, |length| Windows::new(&self.recordings[sample.recording].trace, length).start(sample.window))
    }

    /// A sample's recording and, for a window, its offset.
    pub fn name(&self, sample: &Sample) -> String {
        let name = &self.recordings[sample.recording].name;
        if self.window.is_some() { format!("{name}@{}", self.offset(sample)) } else { name.clone() }
    }

    /// A sample's class, or its classes joined by `+`.
    pub fn label(&self, sample: &Sample) -> String {
        sample.label.classes().iter().map(|&class| self.classes[class].as_str()).collect::<Vec<_>>().join("+")
    }

    /// When a sample starts, where its source says.
    pub fn start(&self, sample: &Sample) -> Option<Timestamp> {
        Some(self.recordings[sample.recording].trace.start?.plus(self.offset(sample)))
    }
}

/// A typed name without its letter case and Unicode form.
pub fn folded(name: &str) -> String {
    name.to_lowercase().nfkc().collect()
}

/// Orders names as people do: 2 before 10.
pub fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    // The crate compares digits after a leading zero as decimals and passes over spaces, so it needs a tie-break.
    natord::compare(a, b).then_with(|| a.cmp(b))
}

/// The distinct labels in natural order, with `last` at the end, and each one's place.
pub fn numbered_classes<'a>(
    labels: impl Iterator<Item = &'a str>,
    last: &str,
) -> (Vec<String>, HashMap<String, usize>) {
    let distinct: HashSet<&str> = labels.collect();
    let mut names: Vec<String> = distinct.into_iter().map(String::from).collect();
    names.sort_by(|a, b| (a == last).cmp(&(b == last)).then_with(|| natural_order(a, b)));
    let places = names.iter().cloned().zip(0..).collect();
    (names, places)
}
