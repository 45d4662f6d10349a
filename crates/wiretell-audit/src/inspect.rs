//! What a set of recordings holds, and what is odd about it.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde::Serialize;
use wiretell_core::stats::ratio;
use wiretell_core::{Packet, Recording, SizeUnit, Trace, UNMONITORED, natural_order};

use crate::verdict::{naming_note, percent, some_names, with_commas};

/// Page loads with fewer packets have most likely failed.
const SHORT: usize = 50;

/// One label's traces.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct ClassFacts {
    /// The label; none for traces without one.
    pub label: Option<String>,
    /// Its traces.
    pub traces: usize,
    /// Their packets.
    pub packets: usize,
}

/// Each label's traces, in natural order.
pub fn class_facts(recordings: &[Recording]) -> Vec<ClassFacts> {
    let mut classes: HashMap<&Option<String>, ClassFacts> = HashMap::new();
    for recording in recordings {
        let class = classes
            .entry(&recording.label)
            .or_insert_with(|| ClassFacts { label: recording.label.clone(), ..Default::default() });
        class.traces += 1;
        class.packets += recording.trace.packets.len();
    }
    let mut classes: Vec<ClassFacts> = classes.into_values().collect();
    classes.sort_by(|a, b| natural_order(a.label.as_deref().unwrap_or(""), b.label.as_deref().unwrap_or("")));
    classes
}

fn label(recording: &Recording) -> &str {
    recording.label.as_deref().unwrap_or("no label")
}

fn short_loads(recordings: &[Recording]) -> Option<String> {
    let short: Vec<&Recording> = recordings
        .iter()
        .filter(|r| r.trace.span.is_none() && r.trace.flow.is_none() && r.trace.packets.len() < SHORT)
        .collect();
    let shortest = short.iter().map(|recording| recording.trace.packets.len()).min()?;
    let mut by_class: BTreeMap<&str, usize> = BTreeMap::new();
    short.iter().for_each(|recording| *by_class.entry(label(recording)).or_default() += 1);
    let mut by_class: Vec<(&str, usize)> = by_class.into_iter().collect();
    by_class.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let worst: Vec<String> = by_class.iter().map(|(label, count)| format!("{label} ({count})")).collect();
    Some(format!(
        "{} traces are very short, under {SHORT} packets (the shortest has {shortest}). They are kept, since a filter would thin some classes most: {}.",
        with_commas(short.len()),
        some_names(&worst.iter().map(String::as_str).collect::<Vec<_>>())
    ))
}

fn duplicates(recordings: &[Recording]) -> Option<String> {
    // Short flows recur by themselves, so a flow repeats another only if it also does so at the same time.
    let fingerprint =
        |trace: &Trace| (Packet::fingerprint(&trace.packets), trace.flow.as_ref().map(|flow| (flow.ends, trace.start)));
    let hashes: Vec<_> = recordings.par_iter().map(|recording| fingerprint(&recording.trace)).collect();
    let mut first = HashMap::new();
    let with_packets = recordings.iter().zip(hashes).filter(|(recording, _)| !recording.trace.packets.is_empty());
    let pairs: Vec<(&Recording, &Recording)> = with_packets
        .map(|(r, hash)| (r, *first.entry(hash).or_insert(r)))
        .filter(|(a, b)| !std::ptr::eq(*a, *b))
        .collect();
    let ((copy, original), relabelled) = (pairs.first()?, pairs.iter().filter(|(a, b)| a.label != b.label).count());
    Some(format!(
        "{} traces are exact duplicates, {relabelled} of them under another label; {} repeats {}.",
        with_commas(pairs.len()),
        copy.name,
        original.name
    ))
}

fn uneven(classes: &[ClassFacts]) -> Option<String> {
    let sized = || {
        classes
            .iter()
            .filter_map(|class| Some((class.traces, class.label.as_deref().filter(|label| *label != UNMONITORED)?)))
    };
    let ((fewest, small), (most, large)) = (sized().min()?, sized().max()?);
    (most >= 2 * fewest).then(|| format!("Classes are uneven: {large} has {most} traces and {small} has {fewest}."))
}

/// Monitored and unmonitored traces that were collected differently can be told apart by that alone.
pub(crate) fn first_direction(recordings: &[Recording]) -> Option<String> {
    let [monitored, unmonitored] = [false, true].map(|wanted| {
        let firsts =
            recordings.iter().filter(|r| (label(r) == UNMONITORED) == wanted).filter_map(|r| r.trace.packets.first());
        (firsts.clone().count() >= 100)
            .then(|| ratio(firsts.clone().filter(|first| !first.is_out()).count() as f64, firsts.count() as f64))
    });
    let (monitored, unmonitored) = (monitored?, unmonitored?);
    ((monitored - unmonitored).abs() > 0.1).then(|| {
        let [monitored, unmonitored] = [monitored, unmonitored].map(percent);
        format!("{monitored} of monitored traces start with an incoming packet, and {unmonitored} of unmonitored ones: they were probably collected differently, which makes false positives look rarer than they are.")
    })
}

/// What is odd about these recordings, in sentences.
pub fn oddities(recordings: &[Recording]) -> Vec<String> {
    let count = |is_odd: &dyn Fn(&Recording) -> bool, what: &str| {
        let names: Vec<&str> =
            recordings.iter().filter(|recording| is_odd(recording)).map(|recording| recording.name.as_str()).collect();
        naming_note(&format!("{} traces {what}", with_commas(names.len())), &names)
    };
    let any_cells = recordings.iter().any(|recording| recording.trace.unit == SizeUnit::Cells);
    let one_way = |r: &Recording| {
        r.trace.packets.len() >= SHORT && r.trace.packets.iter().all(|p| p.direction == r.trace.packets[0].direction)
    };
    let found = [
        short_loads(recordings),
        duplicates(recordings),
        uneven(&class_facts(recordings)),
        first_direction(recordings),
        count(&|recording| recording.label.is_none(), "have no label"),
        count(&|recording| recording.trace.packets.is_empty(), "have no Internet TCP or UDP"),
        count(&one_way, "go one way only"),
        count(
            &|recording| recording.trace.packets.len() >= SHORT && recording.trace.duration() == 0.0,
            "have no times",
        ),
        count(
            &|recording| any_cells && recording.trace.unit == SizeUnit::Bytes,
            "count bytes where the others count cells",
        ),
    ];
    found.into_iter().flatten().collect()
}
