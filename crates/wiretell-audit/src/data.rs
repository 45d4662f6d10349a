//! What an audit says of its data, whatever the attacks find.

use std::collections::HashSet;

use wiretell_core::stats::ratio;
use wiretell_core::{Content, Conversation, Dataset, Fold, Intake, Side, Split, Task};

use crate::results::{Class, Data, FlowFacts};
use crate::verdict::naming_note;

/// The share of a class's flows in one capture from which its score says little of other captures.
const DOMINANT: f64 = 0.8;

fn flow_facts(dataset: &Dataset, split: &Split) -> FlowFacts {
    let flow = |sample: usize| dataset.recordings[dataset.samples[sample].recording].trace.flow.as_deref();
    let share = |has: &dyn Fn(&Conversation) -> bool| {
        let all = dataset.samples.len();
        ratio((0..all).filter_map(flow).filter(|flow| has(flow)).count() as f64, all as f64)
    };
    let [encrypted, clear, unrecognised, empty] =
        [Content::Encrypted, Content::Clear, Content::Unrecognised, Content::Empty]
            .map(|content| share(&|flow| flow.content == content));
    let payloads = |sample: usize| {
        let payloads: Vec<&[u8]> = flow(sample)?.payloads.iter().map(|payload| &payload.bytes[..]).collect();
        (!payloads.is_empty()).then_some(payloads)
    };
    let (mut duplicates, mut tested) = (0, 0);
    for fold in &split.folds {
        let known: HashSet<_> = fold.side(Side::Train).filter_map(payloads).collect();
        duplicates += fold.side(Side::Test).filter_map(payloads).filter(|own| known.contains(own)).count();
        tested += fold.side(Side::Test).count();
    }
    FlowFacts {
        encrypted,
        clear,
        unrecognised,
        empty,
        background: share(&|flow| flow.is_background),
        named: share(&|flow| !flow.names.is_empty()),
        duplicates_across_split: ratio(duplicates as f64, tested as f64),
    }
}

/// The classes with several captures, of which one holds most flows.
fn dominated(dataset: &Dataset) -> Vec<&str> {
    let mut members: Vec<_> = dataset.samples.iter().map(|sample| (sample.label.classes()[0], sample.group)).collect();
    members.sort_unstable();
    let is_dominated = |class: &&[(usize, usize)]| {
        let largest = class.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
        largest < class.len() && largest as f64 >= DOMINANT * class.len() as f64
    };
    members.chunk_by(|a, b| a.0 == b.0).filter(is_dominated).map(|class| &*dataset.classes[class[0].0]).collect()
}

pub(crate) fn data(dataset: &Dataset, mut intake: Intake, split: &Split) -> Data {
    let class = |(name, &time_blocks): (&String, &bool)| Class { name: name.clone(), train: 0, test: 0, time_blocks };
    let mut classes: Vec<Class> = dataset.classes.iter().zip(&split.blocked).map(class).collect();
    let members = |fold: &Fold, side| {
        fold.scored(dataset, side).into_iter().flat_map(|sample| dataset.samples[sample].label.classes())
    };
    members(&split.folds[0], Side::Train).for_each(|&class| classes[class].train += 1);
    split.folds.iter().flat_map(|fold| members(fold, Side::Test)).for_each(|&class| classes[class].test += 1);
    let mut note = |applies: fn(&Class) -> bool, what: &str| {
        let names: Vec<&str> = classes.iter().filter(|class| applies(class)).map(|class| class.name.as_str()).collect();
        intake.notes.extend(naming_note(what, &names));
    };
    note(
        |class| class.time_blocks,
        "One capture or group each, so split into time blocks, which flatters the attacker",
    );
    note(|class| class.test == 0, "Too few samples to be tested");
    note(|class| class.train == 0, "No training samples, so never recognised");
    let is_flows = dataset.task == Task::Apps;
    if is_flows {
        intake.notes.extend(naming_note("One capture holds at least 80% of the flows of each of", &dominated(dataset)));
    }
    Data {
        flows: is_flows.then(|| flow_facts(dataset, split)),
        generated: false,
        intake,
        packets_used: dataset.recordings.iter().map(|recording| recording.trace.packets.len() as u64).sum(),
        traces: dataset.recordings.len(),
        samples: dataset.samples.iter().filter(|sample| sample.scored).count(),
        window_seconds: dataset.window,
        classes,
    }
}
