//! Traffic that another tool defended, or that was collected behind a real defense.

use std::collections::HashMap;
use std::path::Path;

use wiretell_core::stats::ratio;
use wiretell_core::{CELL_BYTES, Dataset, Error, Fold, Recording, Result, Seed, SizeUnit, Split, SplitRule, Trace};
use wiretell_defense::{Cost, paired_cost, totals_cost};

use crate::verdict::{some_names, with_commas};

/// Defended traces, ready to be audited beside undefended ones.
pub struct Recorded {
    /// What results call it.
    pub name: String,
    /// Its samples.
    pub dataset: Dataset,
    pub(crate) cost: Cost,
    /// For each recording, its original, if all have one.
    originals: Option<Vec<usize>>,
}

/// What a defended copy shares with its original: its label, and its file's name without folders or extension.
fn identity(recording: &Recording) -> (Option<&str>, Option<&std::ffi::OsStr>, Option<&str>) {
    let (file, part) =
        recording.name.rsplit_once('#').map_or((&*recording.name, None), |(file, part)| (file, Some(part)));
    (recording.label.as_deref(), Path::new(file).file_stem(), part)
}

fn originals(defended: &Dataset, undefended: &Dataset) -> Option<Vec<usize>> {
    let by = |key: &dyn Fn(&Recording) -> String| {
        let mut places: HashMap<_, _> = undefended.recordings.iter().map(key).zip(0..).collect();
        let is_unique = places.len() == undefended.recordings.len();
        defended.recordings.iter().map(|own| places.remove(&key(own)).filter(|_| is_unique)).collect()
    };
    let by_name: Option<Vec<usize>> = by(&|recording| recording.name.clone());
    by_name.or_else(|| by(&|recording| format!("{:?}", identity(recording))))
}

/// Tools that count bytes write a cell as 512, 514 or 543 of them, or as its packet's size.
fn restore_cells(defended: &mut Dataset, undefended: &Dataset) {
    let mut sizes = defended.recordings.iter().flat_map(|recording| &recording.trace.packets).map(|packet| packet.size);
    let is_one_size = sizes.next().is_some_and(|first| sizes.all(|size| size == first));
    if is_one_size && undefended.recordings.iter().all(|recording| recording.trace.unit == SizeUnit::Cells) {
        for Recording { trace, .. } in &mut defended.recordings {
            trace.unit = SizeUnit::Cells;
            trace.packets.iter_mut().for_each(|packet| packet.size = CELL_BYTES);
        }
    }
}

/// Each defended trace is set against the mean undefended one of its label, or on a watched link against as long a time.
fn unpaired_cost(defended: &Dataset, undefended: &Dataset) -> Cost {
    let weight = |trace: &Trace| trace.span.unwrap_or(1.0);
    let mut totals: HashMap<Option<&str>, [f64; 3]> = HashMap::new();
    for Recording { label, trace, .. } in &undefended.recordings {
        let bytes = trace.packets.iter().map(|packet| f64::from(packet.size)).sum();
        let sums = totals.entry(label.as_deref()).or_default();
        sums.iter_mut().zip([bytes, trace.duration(), weight(trace)]).for_each(|(sum, more)| *sum += more);
    }
    totals_cost(defended.recordings.iter().map(|Recording { label, trace, .. }| {
        let [bytes, duration, all] = totals.get(&label.as_deref()).copied().unwrap_or_default();
        (ratio(bytes, all) * weight(trace), ratio(duration, all) * weight(trace), trace)
    }))
}

impl Recorded {
    /// `dataset` must have the classes of `undefended`, and be cut as it is.
    pub fn new(name: String, mut dataset: Dataset, undefended: &Dataset) -> Result<Self> {
        for (these, those, what) in [(&dataset, undefended, "alone have"), (undefended, &dataset, "lack")] {
            let only = these.classes.iter().filter(|class| !those.classes.contains(class));
            let only: Vec<&str> = only.map(String::as_str).collect();
            if !only.is_empty() {
                return Err(Error::Input(format!(
                    "{name}: the defended traces {what} the classes {}",
                    some_names(&only)
                )));
            }
        }
        restore_cells(&mut dataset, undefended);
        let originals = originals(&dataset, undefended);
        let cost = match &originals {
            Some(originals) => {
                let pairs = originals.iter().zip(&dataset.recordings);
                paired_cost(&Vec::from_iter(pairs.map(|(&nth, own)| (&undefended.recordings[nth].trace, &own.trace))))?
            }
            None => unpaired_cost(&dataset, undefended),
        };
        Ok(Self { name, dataset, cost, originals })
    }

    /// Its folds. A whole trace goes where its original went, since copies lose their dates and groups.
    pub(crate) fn folds(&self, undefended: &Split, rule: SplitRule, seed: Seed) -> Result<Vec<Fold>> {
        match self.originals.as_ref().filter(|_| self.dataset.window.is_none()) {
            Some(originals) => {
                let folds: Vec<Fold> = undefended.folds.iter().map(|fold| fold.of_samples(originals)).collect();
                match folds.iter().all(|fold| fold.has_both_sides(&self.dataset)) {
                    true => Ok(folds),
                    false => Err(Error::Input(format!(
                        "{}: the defended traces do not cover both sides of the split",
                        self.name
                    ))),
                }
            }
            None => Ok(Split::new(&self.dataset, rule, seed)?.folds),
        }
    }

    /// How its cost was found.
    pub(crate) fn note(&self) -> String {
        let is_marked = self.dataset.recordings.iter().any(|recording| !recording.trace.dummies.is_empty());
        let how = match (&self.originals, self.cost.delay_ms.is_known()) {
            (Some(_), true) if is_marked => "paired with their originals; their dummy marks are hidden from attackers",
            (Some(_), true) => "paired with their originals; dummies are not marked, so delays are the least possible",
            (Some(_), false) => "named as the originals but not made of their packets, so delays are unknown",
            (None, _) => "not paired with originals, so costs are against each class's mean and delays are unknown",
        };
        format!("{}: {} defended traces, {how}.", self.name, with_commas(self.dataset.recordings.len()))
    }
}
