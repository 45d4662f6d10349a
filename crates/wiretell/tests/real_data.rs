//! Published figures, on the data sets under `WIRETELL_DATA`. Without that variable these tests do nothing.

#![allow(clippy::print_stderr)]

mod support;

use std::path::{Path, PathBuf};

use support::{Scratch, number};
use wiretell_attack::sites::wang;
use wiretell_audit::reproduce::WangRun;
use wiretell_core::Intake;
use wiretell_learn::neighbours::WeightRule;

fn data(below: &str) -> Option<PathBuf> {
    let path =
        std::env::var_os("WIRETELL_DATA").and_then(|root| std::path::absolute(Path::new(&root).join(below)).ok());
    path.or_else(|| {
        eprintln!("skipped: WIRETELL_DATA is not set");
        None
    })
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

/// Wang's files whose instance, or number if unmonitored, is below a limit.
fn wang_files(folder: &Path, instances: usize, unmonitored: usize) -> Vec<PathBuf> {
    let monitored = (0..100 * instances).map(|nth| format!("{}-{}", nth / instances, nth % instances));
    monitored.chain((0..unmonitored).map(|nth| nth.to_string())).map(|name| folder.join(name)).collect()
}

#[test]
fn networks_learn_real_pages_and_devices_in_a_few_epochs() {
    let (Some(pages), Some(fit)) = (data("sites/facebook-25x30"), data("devices/fit-cset21/pcaps")) else { return };
    let [df] = accuracies("audit sites --defense none --split time --attack df:epochs=8", &[&pages]);
    let [lstm] = accuracies("audit devices --defense none --split time --attack lstm:epochs=3", &[&fit]);
    // Chance is 0.04 on the pages. The report's LSTM reached 0.66 on its own data.
    assert!(df > 0.3 && lstm > 0.66, "{df} {lstm}");
}

#[test]
fn an_audit_of_flows_finds_what_is_known_of_each_data_set() {
    let (Some(brno), Some(iscx)) = (data("apps/brno-android-4"), data("apps/iscx-vpn-12")) else { return };
    let found = Scratch::new().json("audit apps --defense none", &[&brno]);
    // nfstream finds 1,701 flows there.
    assert!(number(&found, "/data/samples") == 1701.0 && number(&found, "/data/flows/named") > 0.9);
    assert!(number(&found, "/results/3/accuracy/value") <= number(&found, "/results/3/largest_class") + 0.01);
    assert!(number(&found, "/results/6/macro_f1/value") > 0.76);
    let found = Scratch::new().json("audit apps --defense none --split random --view names", &[&iscx]);
    assert!(found["controls"][1]["name"] == "timestamp-only" && number(&found, "/controls/1/accuracy/value") > 0.95);
    assert!(number(&found, "/data/flows/background") > 0.795);
}

#[test]
fn golden_vectors_match() {
    let Some(golden) = data("sites/golden") else { return };
    let scratch = Scratch::new();
    for (set, folder, tolerance) in [
        ("wang-original", "orig3736", 0.0),
        ("wang-fixed", "fixed1225", 0.0),
        ("wang-2019", "wang1225", 1e-9),
        ("kfp", "kfp175", 1e-9),
    ] {
        scratch.text(&format!("extract features --set {set} -o {set}"), &[&golden.join("traces")]);
        assert_eq!(scratch.path(set).read_dir().unwrap().count(), 22);
        for name in
            golden.join("traces").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
        {
            let (ours, theirs) =
                (scratch.read(&format!("{set}/{name}f")), read(&golden.join(format!("{folder}/{name}.txt"))));
            assert!(tolerance > 0.0 || ours == theirs, "{set} {name}");
            assert_eq!(ours.split_whitespace().count(), theirs.split_whitespace().count());
            for (slot, (ours, theirs)) in ours.split_whitespace().zip(theirs.split_whitespace()).enumerate() {
                let is_close = |(a, b): (f64, f64)| (a - b).abs() <= tolerance * b.abs();
                let agree = ours
                    .parse()
                    .ok()
                    .zip(theirs.parse().ok())
                    .map_or(ours.contains('X') && theirs.contains('X'), is_close);
                assert!(agree, "{set} {name} slot {slot}: {ours} and {theirs}");
            }
        }
    }
}

#[test]
fn learnt_weights_and_counts_for_each_k_match() {
    let (Some(traces), Some(golden)) = (data("sites/wang14"), data("sites/golden")) else { return };
    let cases = [
        (wang::ORIGINAL, WeightRule::Original, (20, 1000), "weights-knn.orig-100x20-times1000.txt", 1000.0, 1),
        (wang::ORIGINAL, WeightRule::Original, (90, 9000), "weights-orig735-100x90.txt", 1.0, 4),
        (wang::FIXED, WeightRule::Fixed, (90, 9000), "weights-fixed1225-100x90.txt", 1.0, 5),
    ];
    for (set, rule, (instances, unmonitored), weights, scale, block) in cases {
        let sources = wiretell_io::discover(&wang_files(&traces, instances, unmonitored), &[]).unwrap();
        let recordings = wiretell_io::read::site_recordings(&sources, None, &[], &|| ()).recordings;
        let run = WangRun::new(&wiretell_audit::task::site_dataset(recordings, &mut Intake::default()), set, rule, 6);
        let expected: Vec<f64> =
            read(&golden.join(weights)).split_whitespace().map(|weight| weight.parse().unwrap()).collect();
        for &(feature, weight) in &run.weights {
            let expected = expected[if expected.len() == 735 && feature > 3 { feature - 3001 } else { feature }];
            assert!(
                (weight * scale - expected).abs() <= 1e-9 * expected + if scale > 1.0 { 1e-6 } else { 0.0 },
                "{weights} {feature}: {weight} and {expected}"
            );
        }
        let lines = read(&golden.join("knn-expected.txt")).split("## ").nth(block).unwrap().to_owned();
        for (k, counts) in (1..).zip(&run.counts) {
            let line = format!(
                "k={k} TP={} wrong={} FP={} ",
                counts.true_positives, counts.wrong_positives, counts.false_positives
            );
            assert!(lines.contains(&line), "{line}");
        }
    }
}

#[test]
fn reproduce_gives_the_write_ups_two_results() {
    let Some(traces) = data("sites/wang14") else { return };
    let rows = Scratch::new().json("reproduce wang14", &[&traces]);
    let counts = |row| {
        ["true_positives", "wrong_positives", "false_positives"]
            .map(|name| number(&rows, &format!("/rows/{row}/{name}")))
    };
    assert_eq!([counts(0), counts(1)], [[7836.0, 182.0, 91.0], [7853.0, 165.0, 91.0]]);
}

fn accuracies<const N: usize>(command: &str, paths: &[&Path]) -> [f64; N] {
    let results = Scratch::new().json(command, paths);
    std::array::from_fn(|place| number(&results, &format!("/results/{place}/accuracy/value")))
}

#[test]
fn site_attacks_reach_their_references() {
    let (Some(traces), Some(facebook)) = (data("sites/wang14"), data("sites/facebook-25x30")) else { return };
    let files = wang_files(&traces, 90, 0);
    let attacks = "--attack ensemble --attack kfp --attack cumul --attack knn:features=fixed,update=fixed";
    let command = format!("audit sites --split time:test=0.3333 --defense none {attacks}");
    let [ensemble, kfp, cumul, knn] = accuracies(&command, &files.iter().map(PathBuf::as_path).collect::<Vec<_>>());
    assert!(
        ensemble >= 0.93 && (kfp - 0.848).abs() <= 0.015 && (cumul - 0.849).abs() <= 0.015,
        "{ensemble} {kfp} {cumul}"
    );
    assert_eq!((knn * 3000.0).round(), 2641.0);
    assert!(accuracies::<1>("audit sites --defense none --attack ensemble", &[&facebook])[0] >= 0.7);
}

#[test]
fn inspect_counts_as_tshark_does() {
    let Some(captures) = data("captures") else { return };
    let found = Scratch::new().json("inspect", &[&captures]);
    for line in read(&captures.join("expected.tsv")).lines().skip(1) {
        // TShark guesses at Ethernet within an MPLS pseudowire, and we do not.
        let line = if line.starts_with("pcpp_Mpls") { line.replace("\t2\t1\t0", "\t1\t1\t0") } else { line.to_owned() };
        let (name, expected) = line.split_once('\t').unwrap();
        let file = found["files"]
            .as_array()
            .unwrap()
            .iter()
            .find(|file| file["path"].as_str().unwrap().ends_with(name))
            .unwrap();
        let keys =
            ["packets", "wire_bytes", "first_time_ns", "last_time_ns", "ip_packets", "tcp_packets", "udp_packets"];
        let expected: Vec<Option<i64>> = expected.split('\t').map(|cell| cell.replace('.', "").parse().ok()).collect();
        assert_eq!(keys.map(|key| file[key].as_i64())[..], expected, "{name}");
    }
}

#[test]
fn device_attacks_reach_their_references() {
    let Some(devices) = data("devices") else { return };
    for (set, reference, target) in
        [("lsif", 0.946, 0.96), ("fit-cset21/pcaps", 0.870, 0.97), ("iot-sentinel", 0.814, 0.80)]
    {
        let [report] = accuracies(
            "audit devices --defense none --attack forest:features=32 --direction out",
            &[&devices.join(set)],
        );
        let [forest] = accuracies("audit devices --defense none", &[&devices.join(set)]);
        assert!(report >= reference - 0.02 && forest >= target, "{set}: {report} {forest}");
    }
}

#[test]
fn on_lsif_retraining_undoes_padding_and_ilp_leaves_the_largest_class() {
    let Some(lsif) = data("devices/lsif") else { return };
    let results = Scratch::new().json("audit devices --defense pad --defense ilp --split time", &[&lsif]);
    let [plain, padded, unaware, ilp] =
        [0, 1, 2, 3].map(|place| number(&results, &format!("/results/{place}/accuracy/value")));
    assert!((padded - unaware) / (plain - unaware) > 0.9 && number(&results, "/results/0/macro_f1/value") >= 0.84);
    assert_eq!(ilp, number(&results, "/results/3/largest_class"));
}

#[test]
fn fit_gives_its_events_and_its_active_devices_away() {
    let Some(fit) = data("devices/fit-cset21") else { return };
    let (scratch, captures) = (Scratch::new(), fit.join("pcaps"));
    let events = scratch
        .json("audit devices --defense none --timezone America/New_York --events", &[&fit.join("labels"), &captures]);
    assert!(number(&events, "/results/0/tpr/value") > 0.3 && number(&events, "/results/0/false_alarms_per_day") < 5.0);
    let gateway = scratch.json("audit devices --defense none --observer gateway --split time", &[&captures]);
    assert!(number(&gateway, "/results/0/accuracy/value") > 0.98);
}

/// The figures are those of Gong's simulators and of RegulaTor's authors', on the same visits. WTF-PAD's was given fresh tokens
/// for each trace.
#[test]
fn overheads_agree_with_the_public_simulators() {
    let Some(folder) = data("sites/wang14") else { return };
    let has_downloads = |path: &PathBuf| read(path).lines().filter(|line| line.ends_with("-1")).count() > 11;
    for (spec, step, expected) in
        [("front", 15, 0.665), ("tamaraw", 15, 0.868), ("regulator", 15, 0.768), ("wtf-pad", 45, 0.645)]
    {
        let visits = (0..9000).step_by(step).map(|nth| folder.join(format!("{}-{}", nth / 90, nth % 90)));
        let files: Vec<PathBuf> = visits.filter(has_downloads).collect();
        let paths: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
        let found = number(
            &Scratch::new().json(&format!("defend sites --defense {spec} -o out.npz"), &paths),
            "/cost/bandwidth",
        );
        assert!((found / expected - 1.0).abs() < 0.05, "{spec}: {found}");
    }
}
