//! Windows labelled by what the user did.
//!
//! A log's time is only near the traffic's. So an event is pinned to the busiest window within its slack, by undefended
//! bytes, and the other windows within the slack count neither as that event nor as quiet.

use std::collections::{BTreeMap, BTreeSet};

use wiretell_core::{
    Dataset, Error, Event, Intake, Label, Recording, Result, Seconds, Windows, folded, numbered_classes,
};

use super::{label_of, leave_out};
use crate::verdict::{naming_note, some_names};

const NO_EVENT: &str = "no event";

/// The events to ask about.
#[derive(Debug, Clone)]
pub struct EventOptions {
    /// The logs' rows.
    pub events: Vec<Event>,
    /// Devices of the logs, each with the device in whose traffic its events show.
    pub carriers: Vec<(String, String)>,
    /// How far traffic may lie from an event's time.
    pub slack: Seconds,
}

/// Events under the labels of the devices that carry them.
pub(super) struct Matched {
    by_device: BTreeMap<String, Vec<Event>>,
    slack: Seconds,
}

fn words(name: &str) -> Vec<String> {
    folded(name).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether `label` reads as the hub of `device`, as `acme-hub-01` does of `acme-lock-01`.
fn is_hub_of(label: &str, device: &str) -> bool {
    let (label, device) = (words(label), words(device));
    let differing: Vec<&String> = label.iter().zip(&device).filter(|(a, b)| a != b).map(|pair| pair.0).collect();
    label.len() == device.len()
        && label.len() > 1
        && matches!(differing[..], [word] if ["hub", "bridge", "gateway"].contains(&word.as_str()))
}

impl EventOptions {
    /// Finds each event's device, and leaves out the devices without events.
    pub(super) fn matched(&self, recordings: &mut Vec<Recording>, intake: &mut Intake) -> Result<Matched> {
        let labels: BTreeSet<String> = recordings.iter().map(|recording| label_of(recording).to_owned()).collect();
        let named = |name: &str| labels.iter().find(|label| words(label) == words(name));
        let mut carriers = BTreeMap::new();
        for device in self.events.iter().map(|event| &event.device).collect::<BTreeSet<_>>() {
            let carrier = match self.carriers.iter().find(|(logged, _)| words(logged) == words(device)) {
                Some((_, carrier)) => Some(
                    named(carrier).ok_or(Error::Input(format!("--event-device: no device is labelled {carrier:?}")))?,
                ),
                None => named(device).or_else(|| {
                    let hub = labels.iter().find(|label| is_hub_of(label, device))?;
                    intake.notes.push(format!("Events of {device} are looked for in the traffic of {hub}."));
                    Some(hub)
                }),
            };
            carriers.insert(device, carrier);
        }
        let mut by_device: BTreeMap<String, Vec<Event>> = BTreeMap::new();
        for (event, carrier) in self.events.iter().filter_map(|event| Some((event, carriers[&event.device]?))) {
            by_device.entry(carrier.clone()).or_default().push(event.clone());
        }
        by_device.values_mut().for_each(|events| events.sort_by_key(|event| event.time));
        let strangers: Vec<&str> =
            carriers.iter().filter(|(_, carrier)| carrier.is_none()).map(|(device, _)| device.as_str()).collect();
        if by_device.is_empty() {
            let message = format!(
                "no event is of a captured device; the logs name {}; map one with --event-device",
                some_names(&strangers)
            );
            return Err(Error::Input(message));
        }
        intake.notes.extend(naming_note("In the logs but not captured", &strangers));
        leave_out(recordings, intake, "of a device without events", |recording| {
            !by_device.contains_key(label_of(recording))
        });
        let quiet: Vec<&str> =
            labels.iter().filter(|label| !by_device.contains_key(*label)).map(String::as_str).collect();
        intake.notes.extend(naming_note("No events, so left out", &quiet));
        Ok(Matched { by_device, slack: self.slack })
    }
}

pub(super) fn label_events(dataset: &mut Dataset, matched: &Matched, intake: &mut Intake) -> Result<()> {
    let window = dataset.window.unwrap_or_default();
    let (mut pinned, mut near, mut within): (BTreeMap<usize, String>, BTreeSet<usize>, usize) = Default::default();
    for (index, recording) in dataset.recordings.iter().enumerate() {
        let (windows, trace, device) = (dataset.samples_of(index), &recording.trace, label_of(recording));
        let (grid, mut bytes) = (Windows::new(trace, window), vec![0u64; windows.len()]);
        trace.packets.iter().for_each(|packet| bytes[grid.of(packet.time)] += u64::from(packet.size));
        for event in &matched.by_device[device] {
            let Some(time) = trace
                .start
                .map(|start| event.time.since(start))
                .filter(|&time| time + event.precision >= 0.0 && Some(time) <= trace.span)
            else {
                continue;
            };
            let last = grid.of(time + event.precision + matched.slack).min(windows.len() - 1);
            let candidates = grid.of(time - matched.slack)..=last;
            near.extend(candidates.clone().map(|candidate| windows.start + candidate));
            let busiest =
                candidates.max_by_key(|&candidate| (bytes[candidate], candidate == grid.of(time))).unwrap_or(last);
            pinned.entry(windows.start + busiest).or_insert_with(|| format!("{device}: {}", event.kind));
            within += 1;
        }
    }
    if pinned.is_empty() {
        return Err(Error::Input("no event falls within its device's captures; check --timezone".into()));
    }
    let logged: usize = matched.by_device.values().map(Vec::len).sum();
    let (outside, shared) = (logged.saturating_sub(within), within - pinned.len());
    intake.notes.push(format!(
        "Of {logged} logged events, {outside} fall outside the captures and {shared} share a window with another."
    ));
    let (names, places) = numbered_classes(pinned.values().map(String::as_str).chain([NO_EVENT]), NO_EVENT);
    for (index, sample) in dataset.samples.iter_mut().enumerate() {
        sample.label = Label::One(places[pinned.get(&index).map_or(NO_EVENT, String::as_str)]);
        sample.scored = pinned.contains_key(&index) || !near.contains(&index);
    }
    (dataset.background, dataset.classes) = (Some(places[NO_EVENT]), names);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_the_same_in_any_case_punctuation_and_unicode_form() {
        for name in ["Tür-Lock 1", "tu\u{308}r_lock_1", "TÜR ＬＯＣＫ １"] {
            assert_eq!(words(name), ["tür", "lock", "1"], "{name}");
        }
    }
}
