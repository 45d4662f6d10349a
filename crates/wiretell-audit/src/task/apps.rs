//! Applications: each flow is one sample, and its capture is its group.

use std::collections::{HashMap, HashSet};

use wiretell_core::{Dataset, Intake, Partition, Recording, Side, Task};

use super::{label_of, whole_recordings};

/// Makes samples of flows.
pub fn app_dataset(recordings: Vec<Recording>, intake: &mut Intake) -> Dataset {
    let mut captures: HashMap<&str, HashSet<Option<&str>>> = HashMap::new();
    recordings.iter().for_each(|flow| _ = captures.entry(label_of(flow)).or_default().insert(flow.group.as_deref()));
    let (mut groups, mut named, mut first_copies) = (Partition::new(recordings.len()), HashMap::new(), HashMap::new());
    let mut copies = 0;
    for (index, flow) in recordings.iter().enumerate() {
        // A class with one capture is cut into time blocks, also where it shares that capture with other classes.
        let alone = Some(label_of(flow)).filter(|label| captures[label].len() == 1);
        groups.join(index, *named.entry((&flow.group, alone)).or_insert(index));
        // The same packet at the same time: one capture is a copy or a part of the other.
        let Some(identity) = flow.trace.start.and(flow.trace.identities().next()) else { continue };
        let first = *first_copies.entry((label_of(flow), flow.side == Some(Side::Test), identity)).or_insert(index);
        copies += usize::from(recordings[first].group != flow.group);
        groups.join(index, first);
    }
    intake.notes.extend(
        (copies > 0)
            .then(|| format!("Flows that two captures hold, which therefore stay on one side together: {copies}.")),
    );
    whole_recordings(Task::Apps, recordings, groups)
}
