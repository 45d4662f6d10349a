//! Page loads: each recording is one sample.

use std::collections::HashMap;

use rayon::prelude::*;
use wiretell_core::{Dataset, Intake, Packet, Partition, Recording, Task};

use super::{label_of, whole_recordings};

/// Makes samples of page loads. Each visit is its own group unless it names one.
pub fn site_dataset(recordings: Vec<Recording>, intake: &mut Intake) -> Dataset {
    let fingerprints: Vec<u64> =
        recordings.par_iter().map(|recording| Packet::fingerprint(&recording.trace.packets)).collect();
    let (mut groups, mut named, mut first_copies) = (Partition::new(recordings.len()), HashMap::new(), HashMap::new());
    let (mut copies, mut across) = (0, 0);
    for (index, (recording, fingerprint)) in recordings.iter().zip(fingerprints).enumerate() {
        groups.join(index, recording.group.as_ref().map_or(index, |group| *named.entry(group).or_insert(index)));
        // A copy on the other side of the split would be an answer known in advance.
        let first = *first_copies.entry((label_of(recording), fingerprint)).or_insert(index);
        if recordings[first].side != recording.side {
            across += 1;
        } else if first != index {
            groups.join(index, first);
            copies += 1;
        }
    }
    intake.notes.extend(
        (copies > 0)
            .then(|| format!("Traces that are exact copies of another stay on its side of the split: {copies}.")),
    );
    intake.notes.extend(
        (across > 0).then(|| format!("The given sides leak: {across} traces have an exact copy on the other side.")),
    );

    intake.notes.extend(crate::inspect::first_direction(&recordings));
    whole_recordings(Task::Sites, recordings, groups)
}
