//! `tune`, and the options that come with it: machines, links, bounds and traces defended elsewhere.

#![allow(clippy::unwrap_used)]

mod support;

use serde_json::Value;
use support::{Scratch, number};

const LABELS: [&str; 4] = ["a", "b", "c", "d"];
const TUNE: &str = "tune sites data --max-bandwidth 400% --max-delay 0 --trials 6";

fn with_visits() -> Scratch {
    let scratch = Scratch::new();
    scratch.visits("data", &LABELS, 0..30);
    scratch
}

fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap()
}

fn summary(results: &Value) -> &str {
    results["verdict"].as_array().unwrap().last().unwrap().as_str().unwrap()
}

/// The first retrained attack's results against a defense.
fn against<'a>(results: &'a Value, defense: &str) -> &'a Value {
    results["results"].as_array().unwrap().iter().find(|outcome| outcome["defense"] == defense).unwrap()
}

fn refusal(scratch: &Scratch, words: &str) -> String {
    let output = scratch.run(words);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{words}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_winner_keeps_to_the_budget_reruns_and_owes_nothing_to_the_test_side() {
    let scratch = with_visits();
    let results = scratch.json(&format!("{TUNE} --threads 3 --out report"), &[]);
    let spec = text(&results, "/tuning/defense");
    let outcome = against(&results, spec);
    assert!(number(outcome, "/cost/bandwidth") <= 4.0 && number(outcome, "/cost/delay_ms/max") == 0.0);
    assert!(number(outcome, "/accuracy/value") < number(&results, "/results/0/accuracy/value") - 0.1, "{spec}");
    assert!(scratch.read("report/plot-frontier.svg").contains("wtf-pad"));
    let rerun = scratch.json(&format!("audit sites data --attack ensemble --split time --defense {spec}"), &[]);
    assert_eq!(against(&rerun, spec), outcome);

    for (label, visit) in LABELS.into_iter().flat_map(|label| (21..30).map(move |visit| (label, visit))) {
        scratch.write(&format!("data/{label}/{visit}"), format!("0\t1\n{visit}\t-1\n"));
    }
    assert_eq!(scratch.json(&format!("{TUNE} --threads 1"), &[])["tuning"], results["tuning"]);
}

#[test]
fn it_says_when_nothing_helps_and_refuses_what_cannot_be_tuned() {
    let scratch = with_visits();
    let results = scratch.json("tune sites data --max-bandwidth 0 --max-delay 0 --trials 4", &[]);
    assert_eq!(text(&results, "/tuning/defense"), "none");
    assert!(summary(&results).starts_with("Nothing that was tried"));
    scratch.visits("few", &LABELS, 0..2);
    for (words, cause) in [
        ("tune sites data", "--max-bandwidth"),
        ("tune sites data --max-bandwidth lots", "2kB/s"),
        ("tune sites data --max-delay 0 --split folds", "one test side"),
        ("tune sites few --max-delay 0", "at least three groups"),
    ] {
        assert!(refusal(&scratch, words).contains(cause), "{words}");
    }
}

#[test]
fn exported_machines_load_from_their_files_and_score_as_reported() {
    let scratch = with_visits();
    let results = scratch.json(&format!("{TUNE} --maybenot --out report"), &[]);
    let scored = against(&results, text(&results, "/tuning/exported"));
    // As a user might paste it into a note.
    let client = scratch.read("report/maybenot-client.txt");
    scratch.write("client.txt", format!("\u{feff}Our machines\r\n\r\n  \"{}\", # padding\r\n", client.trim()));
    let spec = "maybenot:client=client.txt,server=report/maybenot-server.txt";
    let rerun = scratch.json(&format!("audit sites data --attack ensemble --split time --defense {spec}"), &[]);
    assert_eq!(
        [&against(&rerun, spec)["accuracy"], &against(&rerun, spec)["cost"]],
        [&scored["accuracy"], &scored["cost"]]
    );

    scratch.write("cut.txt", &client[..60]);
    scratch.write("prose.txt", "no machine here");
    for (file, cause) in [("cut.txt", "machine 1"), ("prose.txt", "no machine"), ("missing.txt", "missing.txt")] {
        assert!(
            refusal(&scratch, &format!("audit sites data --defense maybenot:client={file}")).contains(cause),
            "{file}"
        );
    }
}

#[test]
fn devices_and_networks_are_tuned_too() {
    let scratch = Scratch::new();
    (0..6).for_each(|day| scratch.home(&format!("home/{day}.csv"), day, 90));
    let results = scratch.json("tune devices home --max-bandwidth 2kB/s --max-delay 1s --trials 12", &[]);
    let winner = against(&results, text(&results, "/tuning/defense"));
    assert!(number(winner, "/cost/added_bytes_per_second") <= 2000.0 && number(winner, "/cost/delay_ms/p99") <= 1000.0);
    assert!(number(winner, "/accuracy/value") < number(winner, "/largest_class") + 0.1);

    let links: String = (1..31).map(|node| format!("n{},n{node}\n", (node - 1) / 2)).collect();
    scratch.write("net.csv", format!("source,target\n{links}"));
    let results =
        scratch.json("tune topology net.csv --source n0 --max-delay 2s --trials 6 --draws 4 --line-up 4", &[]);
    let winner = &results["results"][number(&results, "/defenses/1/strongest") as usize];
    assert!(number(winner, "/triplet_distance/value") > 0.2 && number(winner, "/cost/delay_ms/p99") <= 2000.0);
    assert!(summary(&results).ends_with(text(&results, "/tuning/defense")));
}

#[test]
fn traces_defended_elsewhere_cost_and_score_as_the_simulation_does() {
    let scratch = with_visits();
    let simulated = scratch.json("defend sites data --defense tamaraw -o data/shaped", &[]);
    let results = scratch.json("audit sites data --attack cumul --defended theirs=data/shaped --out report", &[]);
    assert_eq!(number(&results, "/data/traces"), 120.0);
    assert!(scratch.read("report/predictions.csv").contains("theirs,cumul,unaware"));
    let outcome = against(&results, "theirs");
    assert!((number(outcome, "/cost/bandwidth") - number(&simulated, "/cost/bandwidth")).abs() < 1e-9);
    assert!(number(outcome, "/cost/delay_ms/mean") > 0.0 && number(outcome, "/accuracy/value") < 0.6);
}

#[test]
fn dummy_marks_are_costed_but_never_seen() {
    let scratch = Scratch::new();
    // The classes differ only in which cells are dummies.
    for (class, visit) in (0..2).flat_map(|class| (0..20).map(move |visit| (class, visit))) {
        let times = |nth: usize| (nth * (10 + visit)) as f64 / 1e3;
        let cell = |nth: usize| format!("{}\t{}\n", times(nth), if nth > 0 && nth % 4 == 1 + class { 888 } else { 1 });
        scratch.write(&format!("marked/{class}-{visit}"), (0..40).map(cell).collect::<String>());
        scratch.write(&format!("live/{class}-{}", visit + 100), (0..40).map(cell).collect::<String>());
        let real = (0..40).map(cell).filter(|line| !line.contains("\t888"));
        scratch.write(&format!("data/{class}-{visit}"), real.collect::<String>());
    }
    let results = scratch.json("audit sites data --attack kfp --defended marked=marked --defended live=live", &[]);
    for name in ["marked", "live"] {
        assert!((number(against(&results, name), "/cost/bandwidth") - 1.0 / 3.0).abs() < 1e-9, "{name}");
        assert_eq!(number(against(&results, name), "/accuracy/value"), 0.5, "{name}");
    }
    assert_eq!(against(&results, "marked")["cost"]["delay_ms"]["max"], 0.0);
    assert!(against(&results, "live")["cost"]["delay_ms"]["max"].is_null());

    scratch.visits("other", &["0", "1", "2"], 0..3);
    assert!(refusal(&scratch, "audit sites data --defended x=other").contains("alone have the classes 2"));
    assert!(refusal(&scratch, "audit sites data --defended none=live").contains("another defense"));
}

#[test]
fn a_link_delays_padding_that_had_no_delay() {
    let results = with_visits().json("audit sites data --attack cumul --defense front:max-window=1s --link 1Mbit", &[]);
    assert_eq!(number(against(&results, "link:rate=1Mbit"), "/cost/delay_ms/max"), 0.0);
    assert!(number(against(&results, "front:max-window=1s+link:rate=1Mbit"), "/cost/delay_ms/mean") > 100.0);
}

#[test]
fn bounds_find_every_bit_in_the_open_and_none_behind_a_fixed_schedule() {
    let words =
        "audit sites data --attack cumul --attack mlp:epochs=2 --defense buflo:duration=20s --split time --bounds";
    let results = with_visits().json(words, &[]);
    let names: Vec<&str> =
        results["defenses"][0]["bounds"].as_array().unwrap().iter().map(|own| text(own, "/features")).collect();
    assert_eq!(names, ["all", "volume", "timing", "order", "bursts", "mlp:epochs=2 embedding"]);
    let figures =
        |defense| ["bits", "bayes_error"].map(|name| number(&results, &format!("/defenses/{defense}/bounds/0/{name}")));
    assert!(figures(0)[0] > 1.9 && figures(0)[1] < 0.02, "{:?}", figures(0));
    assert!(figures(1)[0] < 0.01 && figures(1)[1] > 0.74, "{:?}", figures(1));
    assert_eq!(results["defenses"][1]["data_curve"]["still_rising"], false);
}
