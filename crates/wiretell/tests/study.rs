//! Studies: their files, their cells and their report.

#![allow(clippy::unwrap_used)]

mod support;

use std::process::Stdio;

use serde_json::Value;
use support::{Scratch, number};

const STUDY: &str = r#"
attacks = ["cumul", "kfp:trees=50"]
defenses = ["front:n=40", "tamaraw"]
seeds = [0, 1]

[[data]]
task = "sites"
paths = ["first"]

[[data]]
task = "sites"
paths = ["second"]
split = "folds:k=3"
"#;

fn with_study() -> Scratch {
    let scratch = Scratch::new();
    scratch.visits("lab/first", &["a", "b", "c"], 0..12);
    scratch.visits("lab/second", &["x", "y"], 0..9);
    scratch.write("lab/study.toml", STUDY);
    scratch
}

/// The cells that are still to run, as `data defense attack`.
fn pending(scratch: &Scratch) -> Vec<String> {
    let listed = scratch.json("study lab/study.toml --dry-run", &[]);
    let words = |cell: &Value| ["data", "defense", "attack"].map(|key| cell[key].as_str().unwrap()).join(" ");
    listed["cells"].as_array().unwrap().iter().filter(|cell| cell["done"] == false).map(words).collect()
}

fn refusal(scratch: &Scratch, words: &str) -> String {
    let output = scratch.run(words);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{words}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_study_gives_what_its_audits_give_and_compares_them() {
    let scratch = with_study();
    assert_eq!(pending(&scratch).len(), 24);
    assert!(!scratch.path("lab/study-results").exists());
    let study = scratch.json("study lab/study.toml", &[]);
    let words = "--attack cumul --attack kfp:trees=50 --defense front:n=40 --defense tamaraw --seed 1";
    let audit = scratch.json(&format!("audit sites lab/first {words}"), &[]);
    let own: Value =
        serde_json::from_str(&scratch.read("lab/study-results/audits/1-first-seed-1/results.json")).unwrap();
    for key in ["results", "defenses", "controls", "verdict"] {
        assert_eq!(own[key], audit[key], "{key}");
    }
    // The mean of paired differences is the difference of the means.
    let pair = &study["comparisons"][1];
    let score = |cell: &Value| {
        let is_it =
            |mean: &&Value| mean["data"] == "first" && [&mean["defense"], &mean["attack"]] == [&cell[0], &cell[1]];
        number(study["means"].as_array().unwrap().iter().find(is_it).unwrap(), "/score")
    };
    assert_eq!([&pair["first"][0], &pair["second"][0]], ["tamaraw", "none"]);
    assert!((number(pair, "/difference/value") - score(&pair["first"]) + score(&pair["second"])).abs() < 1e-9);
    assert!(number(pair, "/difference/high") < 0.0 && number(pair, "/difference/groups") == 12.0);
    assert!(scratch.read("lab/study-results/table.tex").contains("\\toprule\ndefense & cumul & kfp:trees=50 &"));
}

#[test]
fn shards_and_a_killed_run_end_in_the_same_results() {
    let scratch = with_study();
    let whole = scratch.text("study lab/study.toml --json --out whole", &[]);
    for shard in ["0/5", "3/5", "1/5", "4/5"] {
        scratch.text(&format!("study lab/study.toml --out shared --shard {shard}"), &[]);
    }
    assert!(refusal(&scratch, "study lab/study.toml --out shared --merge").contains("cells are missing"));
    scratch.text("study lab/study.toml --out shared --shard 2/5", &[]);
    assert_eq!(scratch.text("study lab/study.toml --json --out shared --merge", &[]), whole);

    let mut running =
        scratch.command("study lab/study.toml", &[]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let cells =
        || scratch.path("lab/study-results/cells").read_dir().into_iter().flatten().flatten().map(|own| own.path());
    while cells().count() < 6 && running.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    running.kill().and_then(|()| running.wait()).unwrap();
    let damaged = cells().find(|path| path.extension().is_some()).unwrap();
    std::fs::write(&damaged, &std::fs::read(&damaged).unwrap()[..30]).unwrap();
    assert_eq!(scratch.text("study lab/study.toml --json", &[]), whole);
}

#[test]
fn a_change_reruns_its_own_cells_alone() {
    let scratch = with_study();
    scratch.text("study lab/study.toml", &[]);
    assert_eq!(pending(&scratch), [""; 0]);
    scratch.write("lab/study.toml", STUDY.replace("n=40", "n=41"));
    assert!(pending(&scratch).iter().all(|cell| cell.contains("n=41")) && pending(&scratch).len() == 8);
    scratch.write("lab/study.toml", STUDY.replace("k=3", "k=2"));
    assert!(pending(&scratch).iter().all(|cell| cell.starts_with("second")) && pending(&scratch).len() == 12);
    scratch.write("lab/study.toml", STUDY);
    scratch.write("lab/first/a/3", scratch.read("lab/first/a/3").replacen("-1", "1", 1));
    assert!(pending(&scratch).iter().all(|cell| cell.starts_with("first")) && pending(&scratch).len() == 12);
}

#[test]
fn files_that_a_spec_or_an_option_names_count_as_inputs() {
    let scratch = with_study();
    let machine = |spec| wiretell_defense::parse(spec).unwrap().unwrap().machines().unwrap().client.concat();
    scratch.write("lab/own.txt", machine("front:n=20"));
    scratch.text("defend sites lab/first --defense tamaraw -o lab/shaped", &[]);
    let grid = "attacks = 'cumul'\ndefenses = ['maybenot:client=own.txt']\ndefended = { theirs = 'shaped' }";
    scratch.write("lab/study.toml", format!("task = 'sites'\npaths = 'first'\n{grid}"));
    scratch.text("study lab/study.toml", &[]);
    scratch.write("lab/own.txt", machine("front:n=2000"));
    assert_eq!(pending(&scratch), ["first maybenot:client=own.txt cumul"]);
    scratch.write("lab/shaped/a/0", "0\t1\n");
    assert_eq!(pending(&scratch)[1..], ["first theirs cumul"]);
}

#[test]
fn every_audit_writes_the_study_that_repeats_it_and_keeps_a_users_own() {
    let scratch = with_study();
    scratch.home("home.csv", 0, 600);
    scratch.write("net.csv", "source,target\ns,x\nx,y\nx,z\ny,a\ny,b\nz,c\nz,d\n");
    for words in [
        "sites lab/first --attack cumul --defense front --seed 5 --bounds --link 1Mbit",
        "devices home.csv --window 30s --sweep-windows=10s,1min --defense pad",
        "topology net.csv --source s --receivers a,b,c --draws 3 --attack rnj --line-up 3",
    ] {
        let audit = scratch.json(&format!("audit {words} --out deep/report"), &[]);
        let study = scratch.json("study deep/report/study.toml --out again", &[]);
        let folder = study["runs"][0]["folder"].as_str().unwrap();
        let again: Value = serde_json::from_str(&scratch.read(&format!("again/{folder}/results.json"))).unwrap();
        for key in ["results", "defenses", "verdict", "window_sweep"] {
            assert_eq!(again[key], audit[key], "{words}: {key}");
        }
    }
    scratch.text("audit sites lab/first --attack cumul --defense none --out lab", &[]);
    assert_eq!(scratch.read("lab/study.toml"), STUDY);
    assert!(scratch.read("lab/study-2.toml").contains("paths = [\"first\"]"));
}

#[test]
fn a_file_as_people_type_it_is_read_and_mistakes_are_named() {
    let scratch = with_study();
    let clean = pending(&scratch);
    let typed = STUDY
        .replace("defenses", "Defences")
        .replace("paths = [\"first\"]", "Path = 'first/'")
        .replace("\"sites\"", "'Sites'");
    scratch.write("lab/study.toml", format!("\u{feff}# Ours\r\n{}", typed.replace('\n', "\r\n")));
    assert_eq!(pending(&scratch), clean);
    for (right, wrong, cause) in [
        ("attacks", "atacks", "did you mean `attacks`?"),
        ("split", "spilt", "did you mean `split`?"),
        ("tamaraw", "tamarow", "did you mean `tamaraw`?"),
        ("[0, 1]", "[0, -1]", "not a whole number"),
        ("[0, 1]", "[0, 1", "line "),
        ("\"second\"", "\"first\"", "its own `name`"),
        ("\"second\"", "\"third\"", "third"),
        ("split = \"folds:k=3\"", "bounds = 'yes'", "true or false"),
        ("split = \"folds:k=3\"", "window = '5'", "not a duration"),
    ] {
        scratch.write("lab/study.toml", STUDY.replace(right, wrong));
        assert!(refusal(&scratch, "study lab/study.toml").contains(cause), "{wrong}");
        assert!(!scratch.path("lab/study-results").exists());
    }
}

#[test]
fn every_command_has_an_example_and_completions() {
    let scratch = Scratch::new();
    let (help, script) = (scratch.text("--help", &[]), scratch.text("completions bash", &[]));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<&str> = commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.len() > 10);
    for name in names.into_iter().chain(["extract packets", "extract flows", "extract traces", "extract features"]) {
        assert!(
            scratch.text(&format!("{name} --help"), &[]).contains(&format!("Example:\n  wiretell {name}")),
            "{name}"
        );
        assert!(script.contains(name.rsplit(' ').next().unwrap()));
    }
}
