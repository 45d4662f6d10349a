//! A data set made of a training side alone, so that a search cannot touch test data.

use crate::{Dataset, Fold, Observation, Recording, Sample, Side, Trace, Windows};

impl Fold {
    /// A copy of the earliest `share` of the training groups of the classes that `keep` accepts, split again by time
    /// with `validation` of them to test on. The fold must be in order of time within each recording.
    pub fn rehearsal(
        &self,
        dataset: &Dataset,
        keep: impl Fn(usize) -> bool,
        share: f64,
        validation: f64,
    ) -> (Dataset, Self) {
        let (observation, mut fold) = (Observation::undefended(dataset), self.clone());
        let is_kept = |sample: usize| dataset.has_label_sets() || keep(dataset.samples[sample].label.classes()[0]);
        fold.sides = (0..self.sides.len())
            .map(|sample| self.sides[sample].filter(|&side| side == Side::Train && is_kept(sample)))
            .collect();
        for (latest, side) in
            [(1.0 - share, None), (validation, Some(Side::Test))].into_iter().filter(|step| step.0 > 0.0)
        {
            let (samples, marks) =
                (Vec::from_iter(fold.side(Side::Train)), fold.train_where(&observation, |_| true).validation(latest));
            samples.into_iter().zip(marks).filter(|marked| marked.1).for_each(|(sample, _)| fold.sides[sample] = side);
        }
        let (classes, mut origins) = (dataset.classes.clone(), Vec::new());
        let mut part = Dataset { recordings: Vec::new(), samples: Vec::new(), classes, ..*dataset };
        for (place, recording) in dataset.recordings.iter().enumerate() {
            let all = dataset.samples_of(place);
            let Some(last) = all.clone().rfind(|&sample| fold.sides[sample].is_some()) else { continue };
            let mut trace: Trace = recording.trace.clone();
            if let Some(length) = dataset.window.filter(|_| last + 1 < all.end) {
                let (windows, count) = (Windows::new(&trace, length), last + 1 - all.start);
                trace.packets.truncate(trace.packets.partition_point(|packet| windows.of(packet.time) < count));
                trace.span = Some(windows.start(count));
            }
            origins.extend(all.start..=last);
            let moved = |sample: &Sample| Sample { recording: part.recordings.len(), ..sample.clone() };
            part.samples.extend(dataset.samples[all.start..=last].iter().map(moved));
            let Recording { name, label, group, side, .. } = recording;
            part.recordings.push(Recording {
                name: name.clone(),
                label: label.clone(),
                group: group.clone(),
                side: *side,
                trace,
            });
        }
        (part, fold.of_samples(&origins))
    }
}
