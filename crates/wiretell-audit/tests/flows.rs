//! What an audit of flows must find by itself, and what it must refuse.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use wiretell_audit::results::{Control, Results};
use wiretell_audit::task::app_dataset;
use wiretell_audit::{Plan, audit, demo};
use wiretell_core::{Conversation, Intake, Recording, Seed, Side, Silent, Split, SplitRule, Task, Timestamp, View};

/// Generated flows after some change to each, given the number of its class.
fn flows(change: impl Fn(&mut Recording, &mut Conversation, u8)) -> Vec<Recording> {
    let mut all = demo::recordings(Task::Apps, Seed(1));
    for (place, recording) in all.iter_mut().enumerate() {
        let mut flow = Arc::unwrap_or_clone(recording.trace.flow.take().unwrap());
        change(recording, &mut flow, (place / 12 % 5) as u8);
        recording.trace.flow = Some(Arc::new(flow));
    }
    all
}

fn run(recordings: Vec<Recording>, views: &[View], defense: &str) -> Results {
    let (mut intake, plan) =
        (Intake::default(), Plan::with_views(Task::Apps, &[], views, &[defense.into()], None).unwrap());
    audit(&app_dataset(recordings, &mut intake), intake, &plan, &Silent).unwrap()
}

fn control<'a>(results: &'a Results, name: &str) -> &'a Control {
    results.controls.iter().find(|control| control.name == name).unwrap()
}

fn accuracy(results: &Results, defense: usize, view: View) -> f64 {
    results.strongest_in(&results.defenses[defense], view).unwrap().score.accuracy.value
}

#[test]
fn the_name_gives_the_app_away_under_any_shaper_and_ciphertext_adds_nothing() {
    let results = run(flows(|_, _, _| ()), &[], "tamaraw");
    let summary = results.verdict.last().unwrap();
    assert!(
        summary.starts_with("The server name gives the app away") && summary.contains("; ciphertext adds nothing"),
        "{summary}"
    );
    assert!(summary.ends_with("a host name stays visible in 100.0% of flows."), "{summary}");
    assert!(
        accuracy(&results, 0, View::Names) > 0.85
            && accuracy(&results, 1, View::Names) == accuracy(&results, 0, View::Names)
    );
    assert!(
        accuracy(&results, 1, View::Sizes) < accuracy(&results, 0, View::Sizes) - 0.2
            && accuracy(&results, 0, View::Ciphertext) < 0.3
    );
    assert!(results.defenses[0].random_flows.is_some() && results.defenses[1].provisional);
    assert!(
        control(&results, "timestamp-only").accuracy.value <= 0.2
            && control(&results, "link-type-only").accuracy.value == 0.2
    );
    assert!(!serde_json::to_string(&results).unwrap().contains(".example"));
}

#[test]
fn a_cipher_that_leaks_is_caught_by_swapping_it_for_random_bytes() {
    let weak = flows(|_, flow, class| flow.payloads[1].bytes[10..30].fill(class));
    let results = run(weak, &[View::Ciphertext], "none");
    let swapped = control(&results, "random-ciphertext");
    assert!(
        accuracy(&results, 0, View::Ciphertext) > 0.9 && swapped.accuracy.value < 0.35 && swapped.falls == Some(true)
    );
    assert!(results.verdict.last().unwrap().contains("when ciphertext is swapped for random bytes"));
}

#[test]
fn classes_that_were_captured_on_their_own_days_and_links_are_called_solved() {
    let apart = flows(|recording, flow, class| {
        recording.trace.start = recording.trace.start.map(|start| start.plus(86_400.0 * f64::from(class)));
        flow.link_type = class.min(1).into();
    });
    let results = run(apart, &[View::Ciphertext], "none");
    assert_eq!(["timestamp-only", "link-type-only"].map(|name| control(&results, name).accuracy.value), [1.0, 0.4]);
    assert!(results.verdict.last().unwrap().contains("This data set can be solved from its timestamps"));
    // No model had the clock or the link type.
    assert!(accuracy(&results, 0, View::Ciphertext) < 0.3);
}

#[test]
fn the_make_up_of_the_flows_and_duplicates_across_the_split_are_counted() {
    let results = run(
        flows(|_, flow, class| {
            if class == 0 {
                (flow.is_background, flow.content, flow.names) = (true, wiretell_core::Content::Clear, Vec::new());
                flow.payloads.truncate(1);
                flow.payloads[0].bytes = b"the same again".into();
            }
        }),
        &[View::Names],
        "none",
    );
    let facts = results.data.flows.unwrap();
    assert_eq!(
        [facts.encrypted, facts.clear, facts.background, facts.named, facts.duplicates_across_split],
        [0.8, 0.2, 0.2, 0.8, 0.2]
    );
}

#[test]
fn captures_and_their_copies_stay_on_one_side_and_a_lone_capture_is_cut_into_blocks() {
    let mut all = flows(|_, _, _| ());
    let copy =
        all[..12].iter().map(|flow| Recording { group: Some("copy".into()), ..flow.clone() }).collect::<Vec<_>>();
    // A class of its own within the captures of another.
    let rare = all[12..24].iter().zip(1..).map(|(flow, nth)| {
        let mut flow = Recording { label: Some("rare".into()), ..flow.clone() };
        flow.trace.start = Some(Timestamp(nth));
        flow
    });
    all.extend(rare.collect::<Vec<_>>().into_iter().chain(copy));
    let dataset = app_dataset(all, &mut Intake::default());
    assert_eq!(dataset.samples[0].group, dataset.samples.last().unwrap().group);
    let split = Split::new(&dataset, SplitRule::Time { test: 0.3 }, Seed(0)).unwrap();
    assert_eq!(split.blocked, [false, false, false, false, false, true]);
    let tested: Vec<usize> = split.folds[0].side(Side::Test).collect();
    assert!(tested.iter().copied().filter(|&sample| sample < 600).eq(420..600) && tested.len() > 180);
}

#[test]
fn attacks_and_views_are_paired_or_refused() {
    let pairs = |task, attacks: &[&str], views: &[View]| {
        let attacks: Vec<String> = attacks.iter().map(|spec| spec.to_string()).collect();
        let plan = Plan::with_views(task, &attacks, views, &[], None).map_err(|error| error.to_string())?;
        Ok::<_, String>(
            plan.attacks
                .iter()
                .map(|trial| format!("{} {}", trial.spec, trial.view.name()))
                .collect::<Vec<_>>()
                .join(", "),
        )
    };
    assert_eq!(pairs(Task::Apps, &["pert", "forest"], &[]).unwrap(), "pert payload, forest sizes");
    assert_eq!(pairs(Task::Apps, &["kfp", "bigram"], &[View::Names, View::Sizes]).unwrap(), "kfp sizes, bigram names");
    assert!(pairs(Task::Apps, &["kfp"], &[View::Names]).unwrap_err().contains("it reads sizes"));
    assert!(pairs(Task::Apps, &["pert"], &[View::Names, View::Sizes]).unwrap_err().contains("--view sizes"));
    assert!(pairs(Task::Sites, &["bigram"], &[]).unwrap_err().contains("only the task apps"));
}
