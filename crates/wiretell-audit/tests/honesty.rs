//! What every attack and every audit must keep to.

use wiretell_attack::ATTACKS;
use wiretell_audit::results::{Attacker, Question, Results};
use wiretell_audit::task::{DeviceOptions, EventOptions, Observer, app_dataset, device_dataset, site_dataset};
use wiretell_audit::{Plan, audit, defended, defense_named, demo};
use wiretell_core::{
    Dataset, Device, Direction, Event, Intake, Observation, Packet, Recording, Seed, Side, Silent, Split, SplitRule,
    Task, Timestamp, Trace, View,
};

const BY_TIME: SplitRule = SplitRule::Time { test: 0.3 };

fn sites() -> Dataset {
    site_dataset(demo::recordings(Task::Sites, Seed(1))[..200].to_vec(), &mut Intake::default())
}

fn apps() -> Dataset {
    app_dataset(demo::recordings(Task::Apps, Seed(1))[..300].to_vec(), &mut Intake::default())
}

fn usual_view(spec: &str) -> View {
    wiretell_attack::parse(spec).map_or(View::Sizes, |attack| attack.views()[0])
}

fn devices(recordings: Vec<Recording>, options: &DeviceOptions) -> Dataset {
    device_dataset(recordings, options, &mut Intake::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn run(dataset: &Dataset, attack: &str, defenses: &[&str]) -> Results {
    let defenses: Vec<String> = defenses.iter().map(|spec| spec.to_string()).collect();
    let plan = Plan::new(dataset.task, &[attack.into()], &defenses, None);
    plan.and_then(|plan| audit(dataset, Intake::default(), &plan, &Silent)).unwrap_or_else(|error| panic!("{error}"))
}

/// Every attack's SPEC, with networks kept small and to so many epochs.
fn every_attack(epochs: usize) -> impl Iterator<Item = String> {
    ATTACKS.iter().map(move |entry| match entry.name {
        "varcnn" => format!("varcnn:epochs={epochs},batch=16,width=8"),
        "pert" => format!("pert:epochs={epochs},batch=16,pretrain=2,packets=1"),
        // They have to find a few letters among random bytes, by their value alone.
        name @ ("cnn1d" | "cnn2d") => format!("{name}:epochs={},batch=16", epochs * epochs / 2 + 1),
        "bigram" => "bigram".into(),
        name if entry.params.iter().any(|param| param.name == "epochs") => format!("{name}:epochs={epochs},batch=16"),
        name => name.to_owned(),
    })
}

#[test]
fn every_attack_learns_its_task_and_nothing_from_shuffled_labels() {
    let homes =
        devices(demo::recordings(Task::Devices, Seed(1)), &DeviceOptions { window: 600.0, ..DeviceOptions::default() });
    for spec in every_attack(8) {
        let dataset = if ["cnn:", "lstm", "gru", "mlp"].iter().any(|name| spec.starts_with(name)) {
            &homes
        } else if usual_view(&spec) == View::Sizes {
            &sites()
        } else {
            &apps()
        };
        let plan = Plan {
            split: Some(("time".into(), BY_TIME)),
            ..Plan::new(dataset.task, std::slice::from_ref(&spec), &["none".into()], None).unwrap()
        };
        let results = audit(dataset, Intake::default(), &plan, &Silent).unwrap();
        // Chance is 0.2 at most. A deep network gets only a few dozen steps here.
        let least = if spec.contains("epochs") && dataset.task != Task::Devices { 0.5 } else { 0.7 };
        assert!(results.results[0].score.accuracy.value > least, "{spec}: {:?}", results.verdict);
        // A network gives all of a device's windows one answer, so by luck it may name up to half of the six.
        let most = if dataset.task == Task::Devices { 0.55 } else { 0.42 };
        assert!(results.controls[0].accuracy.value < most, "{spec}: {:?}", results.controls[0]);
        assert!(
            results.controls[0].accuracy.groups == dataset.classes.len()
                && !results.verdict.concat().contains("distrust"),
            "{spec}"
        );
    }
}

#[test]
fn changing_the_test_side_changes_no_model_and_a_saved_model_answers_alike() {
    check_independence(sites(), View::Sizes);
    check_independence(apps(), View::Payload);
    check_independence(apps(), View::All);
}

#[test]
fn changing_a_devices_test_days_changes_no_model() {
    let options = DeviceOptions { window: 600.0, ..DeviceOptions::default() };
    let dataset = devices(demo::recordings(Task::Devices, Seed(1)), &options);
    let (fold, mut changed) = (Split::new(&dataset, BY_TIME, Seed(0)).unwrap().folds.remove(0), dataset.clone());
    for sample in fold.side(Side::Test).map(|sample| &dataset.samples[sample]) {
        let window = dataset.offset(sample)..dataset.offset(sample) + options.window;
        let packets = changed.recordings[sample.recording].trace.packets.iter_mut();
        packets.filter(|packet| window.contains(&packet.time)).for_each(|packet| packet.size = 9000);
    }
    assert_ne!(changed.recordings, dataset.recordings);
    for (spec, defense) in [("forest:trees=5", "none"), ("forest:trees=5", "decoy"), ("lstm:epochs=1", "dp:gap=20s")] {
        let [model, other] = [&dataset, &changed].map(|dataset| {
            let observation =
                defended(dataset, defense_named(defense, None).unwrap().as_ref(), &fold, Seed(0)).unwrap().0;
            wiretell_attack::parse(spec).unwrap().fit(&fold.train(&observation), Seed(0), &Silent).unwrap().save()
        });
        assert!(model == other, "{spec} behind {defense}");
    }
}

#[allow(clippy::unwrap_used)]
fn check_independence(mut dataset: Dataset, view: View) {
    // Sizes that vary make FRONT learn from the traffic too.
    dataset
        .recordings
        .iter_mut()
        .flat_map(|recording| recording.trace.packets.iter_mut().step_by(3))
        .for_each(|packet| packet.size = 99);
    let fold = Split::new(&dataset, BY_TIME, Seed(0)).unwrap().folds.remove(0);
    let mut changed = dataset.clone();
    fold.side(Side::Test).for_each(|sample| changed.recordings[sample].trace = Trace::from_words("0:+9000 77:-3"));
    let front = defense_named("front:n=50", None).unwrap();
    for spec in every_attack(1).filter(|spec| usual_view(spec) == view) {
        let attack = wiretell_attack::parse(&spec).unwrap();
        let [observation, other] = [&dataset, &changed]
            .map(|dataset| defended(dataset, front.as_ref(), &fold, Seed(0)).unwrap().0.viewed(view));
        let model = attack.fit(&fold.train(&observation), Seed(0), &Silent).unwrap();
        assert!(model.save() == attack.fit(&fold.train(&other), Seed(0), &Silent).unwrap().save(), "{spec}");
        let (tested, restored) = (
            observation.samples(fold.side(Side::Test).collect()),
            attack.load(&model.save().unwrap(), Device::Cpu).unwrap(),
        );
        assert_eq!(restored.predict(&tested), model.predict(&tested), "{spec}");
        assert!(
            model.predict(&tested).unwrap().iter().all(|scores| (scores.iter().sum::<f32>() - 1.0).abs() < 1e-3),
            "{spec}"
        );
    }
}

fn visit(label: &str, words: &str) -> Recording {
    Recording { label: Some(label.into()), trace: Trace::from_words(words), ..Recording::default() }
}

#[test]
fn every_attack_survives_the_smallest_and_dullest_data() {
    let sets = [
        vec![visit("a", "0:+1"), visit("a", "0:+2"), visit("b", "0:-1")],
        vec![visit("a", "0:+1"), visit("a", "0:+1"), visit("a", "0:+1"), visit("unmonitored", "0:+1")],
        vec![
            visit("a", "0:+1 99999999:-1"),
            visit("a", ""),
            visit("unmonitored", "0:-0"),
            visit("unmonitored", "0:+2000000000"),
        ],
    ];
    for (recordings, spec) in sets.iter().flat_map(|set| every_attack(2).map(move |spec| (set, spec))) {
        let cut = if usual_view(&spec) == View::Sizes { site_dataset } else { app_dataset };
        let apart =
            |(place, recording): (usize, &Recording)| Recording { group: Some(place.to_string()), ..recording.clone() };
        let results =
            run(&cut(recordings.iter().enumerate().map(apart).collect(), &mut Intake::default()), &spec, &["none"]);
        assert!((0.0..=1.0).contains(&results.results[0].score.accuracy.value), "{spec}");
    }
}

#[test]
fn copies_of_a_trace_stay_on_one_side() {
    let recordings = ["0:+1", "0:+2", "0:+3", "0:+1"].map(|words| visit("a", words)).into();
    let dataset = site_dataset(recordings, &mut Intake::default());
    assert_eq!(Split::new(&dataset, BY_TIME, Seed(0)).unwrap().folds[0].scored(&dataset, Side::Test), [2]);
}

#[test]
fn drift_does_not_pass_for_protection() {
    // Both pages grow every ten visits, past any size that the earlier visits had.
    let growing = |label, from: usize| {
        (0..40).map(move |nth| visit(label, &format!("0:+1 {}{}:+1", "1:-1 ".repeat(from + nth / 10 * 20), 2 + nth)))
    };
    let recordings = growing("small", 10).chain(growing("large", 20)).collect();
    let results = run(&site_dataset(recordings, &mut Intake::default()), "cumul", &["none"]);
    let shuffled = results.defenses[0].shuffled_groups.as_ref().unwrap();
    assert!(shuffled.accuracy.value > results.results[0].score.accuracy.value + 0.2, "{:?}", results.verdict);
}

#[test]
fn padding_fools_only_the_unaware_and_ilp_leaves_nothing() {
    let results = run(
        &devices(demo::recordings(Task::Devices, Seed(1)), &DeviceOptions::default()),
        "forest:trees=20",
        &["pad", "ilp:gap=5s"],
    );
    let score = |defense: &str, attacker| {
        results.results.iter().find(|o| o.defense == defense && o.attacker == attacker).unwrap()
    };
    assert!(
        score("pad", Attacker::Retrained).score.accuracy.value
            > score("pad", Attacker::Unaware).score.accuracy.value + 0.3
    );
    let ilp = score("ilp:gap=5s", Attacker::Retrained);
    assert!(
        ilp.score.accuracy.value <= ilp.score.largest_class
            && ilp.listening.iter().all(|l| l.accuracy.value <= l.largest_class)
    );
    assert!(results.results.iter().all(|outcome| outcome.decisions.len() == ilp.decisions.len()));
    assert!(results.verdict.last().unwrap().ends_with("ilp:gap=5s brings these attacks down to a blind guess."));
}

fn device(label: &str, start: f64, span: f64, times: impl Iterator<Item = f64>) -> Recording {
    let packets = times.map(|time| Packet::new(time, Direction::Out, 100 + label.len() as u32)).collect();
    let trace = Trace { packets, start: Some(Timestamp(0).plus(start)), span: Some(span), ..Trace::default() };
    Recording { label: Some(label.into()), trace, ..Recording::default() }
}

#[test]
fn under_ilp_every_window_is_alike_wherever_a_capture_starts_and_ends() {
    let recordings =
        vec![device("a", 0.0, 50.0, [0.0, 49.0].into_iter()), device("b", 7.0, 200.0, [100.123].into_iter())];
    let dataset = devices(recordings, &DeviceOptions::default());
    let observation = Observation::new(&dataset, wiretell_defense::parse("ilp").unwrap(), Seed(0));
    let seen = observation.all_samples().map(|sample| (sample.packets.to_vec(), sample.silence)).unwrap();
    assert!(seen.len() == 7 && seen[0].0.len() == 180 && seen.iter().all(|window| *window == seen[0]));
}

#[test]
fn days_follow_the_time_zone_and_too_few_give_way_to_captures() {
    let hourly = |hours: u32| (0..hours).map(|hour| f64::from(hour) * 3600.0);
    let recordings = vec![
        device("a", 0.0, 95.0 * 3600.0, hourly(96)),
        device("b", 0.0, 60.0, hourly(1)),
        device("b", 900.0, 60.0, hourly(1)),
    ];
    let group_sizes = |zone| {
        let dataset = devices(recordings.clone(), &DeviceOptions { zone, ..DeviceOptions::default() });
        let groups: Vec<usize> =
            dataset.samples.iter().filter(|sample| sample.scored).map(|sample| sample.group).collect();
        groups.chunk_by(|a, b| a == b).map(<[usize]>::len).collect::<Vec<_>>()
    };
    assert_eq!(group_sizes(jiff::tz::TimeZone::UTC), [24, 24, 24, 24, 1, 1]);
    assert_eq!(group_sizes(jiff::tz::TimeZone::fixed(jiff::tz::offset(-5))), [5, 24, 24, 24, 19, 1, 1]);
}

#[test]
fn a_gateway_merges_devices_on_absolute_time() {
    let recordings =
        vec![device("a", 0.0, 100.0, [0.0, 50.0].into_iter()), device("b", 60.0, 100.0, [0.0, 80.0].into_iter())];
    let dataset = devices(recordings, &DeviceOptions { observer: Observer::Gateway, ..DeviceOptions::default() });
    let active: Vec<&[usize]> = dataset.samples.iter().map(|sample| sample.label.classes()).collect();
    assert_eq!(active, [&[0][..], &[0, 1], &[], &[1]]);
}

#[test]
fn events_are_found_in_a_hubs_traffic_until_a_shaper_hides_them() {
    const SPAN: f64 = 4.0 * 86_400.0;
    let moments = || (1..60).map(|nth| f64::from(nth) * 5711.0);
    let bursts = moments().flat_map(|moment| (0..5).map(move |nth| moment + 8.0 + f64::from(nth) * 0.1));
    let mut times: Vec<f64> = (0..1152).map(|beat| f64::from(beat) * 300.0).chain(bursts).collect();
    times.sort_by(f64::total_cmp);
    let event = |time| Event {
        time: Timestamp(0).plus(time),
        precision: 1.0,
        device: "Acme lock 1".into(),
        kind: "unlock".into(),
    };
    let events = Some(EventOptions { events: moments().map(event).collect(), carriers: Vec::new(), slack: 30.0 });
    let dataset = devices(
        vec![device("acme-hub-1", 0.0, SPAN, times.into_iter())],
        &DeviceOptions { events, ..DeviceOptions::default() },
    );
    let results = run(&dataset, "forest:trees=10", &["ilp:gap=15s"]);
    let [plain, shaped] = [0, 1].map(|place| results.results[place].score.detection.as_ref().unwrap());
    assert_eq!((results.question, &*results.data.classes[0].name), (Question::Events, "acme-hub-1: unlock"));
    assert_eq!((plain.tpr.value, plain.false_alarms_per_day, shaped.tpr.value), (1.0, Some(0.0), 0.0));
}

#[test]
fn noise_that_hides_single_windows_does_not_hide_a_day() {
    let day = |label, period: u32, nth: u32| {
        device(
            label,
            f64::from(nth) * 86_400.0,
            86_000.0,
            (0..86_000 / period).map(move |beat| f64::from(beat * period)),
        )
    };
    let recordings = (0..16).flat_map(|nth| [day("slow", 200, nth), day("fast", 45, nth)]).collect();
    let results = run(
        &devices(recordings, &DeviceOptions::default()),
        "forest:trees=5,features=24",
        &["dp:gap=5s,direction=out"],
    );
    let shaped = &results.results[1];
    assert!(
        shaped.score.accuracy.value <= shaped.score.largest_class && shaped.listening[2].accuracy.value >= 0.9,
        "{:?}",
        results.verdict
    );
    assert!(results.verdict.last().unwrap().ends_with("after 1 d of listening."));
}

#[test]
fn pooled_devices_each_keep_their_own_latest_days_for_testing() {
    let days = |label, from: u32, beats: u32| {
        (from..from + 4).map(move |day| {
            device(label, f64::from(day) * 86_400.0, 9000.0, (0..beats).map(|beat| f64::from(beat) * 60.0))
        })
    };
    let recordings = days("busy", 0, 100).chain(days("early", 0, 1)).chain(days("late", 9, 1)).collect();
    let dataset = devices(recordings, &DeviceOptions { pool_below: Some(0.05), ..DeviceOptions::default() });
    let tested = Split::new(&dataset, BY_TIME, Seed(0)).unwrap().folds[0].scored(&dataset, Side::Test);
    let mut tested: Vec<usize> = tested.into_iter().map(|sample| dataset.samples[sample].recording).collect();
    tested.dedup();
    assert_eq!((dataset.classes, tested), (vec!["busy".into(), "Unknown".into()], vec![3, 7, 11]));
}
