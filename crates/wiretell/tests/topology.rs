//! The task `topology`, through the command line.

#![allow(clippy::unwrap_used)]

mod support;

use std::path::PathBuf;

use serde_json::Value;
use support::{Scratch, number};

/// From `s`, the routes part at `x` after 100 ms, at `p` after 300 ms and at `q` after 400 ms.
const TREE: &str = "source,target,delay\ns,x,100\nx,p,200\nx,q,300\np,a,150\np,b,150\nq,c,150\nq,d,150\n";

fn refusal(scratch: &Scratch, words: &str) -> (i32, String) {
    let output = scratch.run(words);
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn result<'a>(results: &'a Value, defense: &str, attack: &str) -> &'a Value {
    results["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["defense"] == defense && row["attack"] == attack)
        .unwrap()
}

fn data(below: &str) -> Option<PathBuf> {
    std::env::var_os("WIRETELL_DATA")
        .map(|root| std::path::absolute(PathBuf::from(root).join("topologies").join(below)).unwrap())
}

#[test]
fn the_demo_says_what_undoes_a_plan_on_any_count_of_threads() {
    let scratch = Scratch::new();
    let [one, two] = [1, 2]
        .map(|threads| scratch.json(&format!("demo topology --draws 6 --line-up 8 --threads {threads} --out r"), &[]));
    assert_eq!(one, two);
    let distance = |defense, attack| number(result(&one, defense, attack), "/triplet_distance/value");
    assert!(
        distance("none", "rnj") < 0.05 && distance("direct", "rnj") > 0.4 && distance("direct", "min-probe") < 0.05
    );
    assert!(distance("crowd", "learned") > 0.55 && number(&one, "/controls/0/triplet_distance/value") > 0.6);
    assert_eq!([1, 3].map(|defense| number(&one, &format!("/defenses/{defense}/leak/bits"))), [3.0, 0.0]);
    let page = scratch.read("r/report.html");
    assert!(
        page.contains("min-probe undoes direct")
            && page.contains("probes a pair")
            && page.contains("generated network")
    );
    assert!(scratch.path("r/plot-trees-1-direct.svg").exists() && scratch.path("r/plot-distortion-delay.svg").exists());
    assert_eq!(scratch.read("r/predictions.csv").lines().count(), 1 + 4 * 4 * 6);
}

#[test]
fn a_defense_gets_no_credit_from_attacks_that_fail_anyway_or_know_nothing() {
    let scratch = Scratch::new();
    let found = scratch.json("demo topology --draws 4 --line-up 2 --defense proto --attack rnj:gap=1h", &[]);
    assert!(found["results"][1]["counts"] == false && found["defenses"][1]["provisional"] == true);
    assert!(found["verdict"][2].as_str().unwrap().starts_with("No attack recovers even the undefended tree"));
    assert!(
        scratch
            .text("demo topology --draws 4 --line-up 2 --defense proto --attack rnj", &[])
            .contains("proto provisionally leaves")
    );
}

#[test]
fn a_plan_is_exact_secret_and_kept() {
    let scratch = Scratch::new();
    scratch.write("net.csv", TREE);
    let defend = "defend topology net.csv --source s --attack rnj --draws 2 --defense star --resolution 70ms --max-hold 200ms -o plan.json";
    let printed = scratch.text(&format!("--json {defend}"), &[]);
    let (text, seed) = (scratch.read("plan.json"), scratch.read("plan.seed"));
    let plan: Value = serde_json::from_str(&text).unwrap();
    // The star raises every pair to 400 ms, in steps of 70.
    let rows = ["a,b,300,440,140,second small packet", "a,c,100,450,350,second small packet"];
    assert_eq!(scratch.read("plan.csv").lines().skip(1).take(2).collect::<Vec<_>>(), rows);
    assert!(
        scratch.read("plan.csv").ends_with("c,d,400,400,0,none\n")
            && number(&plan, "/audit/results/1/cost/delay_ms/max") == 350.0
    );
    assert!(
        text.contains("4 of 6 pairs are held for longer than 200 ms") && plan["critical_clades"][0]["visible"] == false
    );
    assert!(!text.contains(seed.trim()) && !printed.contains(seed.trim()) && !printed.contains("(a,"));
    #[cfg(unix)]
    for name in ["plan.json", "plan.csv", "plan.seed"] {
        assert_eq!(
            std::os::unix::fs::PermissionsExt::mode(&scratch.path(name).metadata().unwrap().permissions()) & 0o777,
            0o600
        );
    }
    assert!(refusal(&scratch, defend).1.contains("plan.json exists") && scratch.read("plan.seed") == seed);
    scratch.text(&format!("{defend} --replace"), &[]);
    assert_ne!(scratch.read("plan.seed"), seed);
    scratch.text(&format!("{defend} --replace --seed {seed}"), &[]);
    assert_eq!(scratch.read("plan.json"), text);
    assert_eq!(refusal(&scratch, "defend topology net.csv --replace -o net.json").0, 2);
    assert_eq!(scratch.read("net.csv"), TREE);
}

#[test]
fn a_matrix_gives_its_tree() {
    let scratch = Scratch::new();
    scratch.write("m.csv", ",a,b,c,d\na,,300,101,99\nb,,,99,101\nc,,,,400\nd,,,,\n");
    let found = scratch.json("audit topology m.csv --out r", &[]);
    assert!(found["results"].as_array().unwrap().iter().all(|answer| answer["newick"] == "((a,b):200,(c,d):300):100;"));
    assert!(scratch.path("r/plot-trees.svg").exists());
    assert!(refusal(&scratch, "audit topology m.csv --attack min-probe").1.contains("needs a network"));
    assert_eq!(scratch.json("inspect m.csv", &[])["files"][0]["receivers"], 4);
}

#[test]
fn names_stay_text_and_hosts_stay_out_of_a_report() {
    let scratch = Scratch::new();
    scratch.write(
        "net.csv",
        TREE.replace(",a,", ",<script>,").replace(",b,", ",gw.example.org,").replace("s,x", "10.0.0.1,x"),
    );
    scratch.text("audit topology net.csv --source 10.0.0.1 --attack rnj --defense star --draws 2 --out r", &[]);
    let all = scratch.read("r/report.html") + &scratch.read("r/results.json").replace("<script>", "");
    assert!(
        all.contains("&lt;script&gt;")
            && !["<script>", "example.org", "10.0.0.1"].iter().any(|text| all.contains(text))
    );
}

#[test]
fn options_of_other_tasks_and_oversized_jobs_are_refused() {
    let scratch = Scratch::new();
    scratch.write("net.csv", TREE);
    for words in [
        "audit topology net.csv --split time",
        "audit topology net.csv --attack knn",
        "audit sites net.csv --source s",
        "demo --draws 3",
        "defend sites net.csv -o x.csv",
    ] {
        assert_eq!(refusal(&scratch, words).0, 2, "{words}");
    }
    assert!(refusal(&scratch, "audit sites net.csv").1.contains("only the task topology reads"));
    let star = |leaves: usize| {
        format!("source,target\n{}", (0..leaves).map(|leaf| format!("hub,{leaf}\n")).collect::<String>())
    };
    scratch.write("large.csv", star(2001));
    assert!(refusal(&scratch, "audit topology large.csv --source hub").1.contains("limit of 2000"));
    scratch.write("large.csv", star(1500));
    assert!(refusal(&scratch, "audit topology large.csv --draws 10000").1.contains("fewer --draws"));
}

#[test]
fn real_networks_have_their_known_counts() {
    let Some(folder) = data("") else { return };
    let found = Scratch::new().json("inspect", &[&folder]);
    for line in std::fs::read_to_string(folder.join("expected.tsv")).unwrap().lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let file = found["files"]
            .as_array()
            .unwrap()
            .iter()
            .find(|file| file["path"].as_str().unwrap().ends_with(&format!("/{}", cells[0])));
        let counts = ["nodes", "links", "distinct_links", "self_loops", "components", "zero_length_links"]
            .map(|count| file.unwrap()[count].to_string());
        assert_eq!(counts, cells[1..7], "{}", cells[0]);
    }
}

#[test]
fn the_papers_networks_are_recovered_and_hidden_alike_in_every_format() {
    for name in ["gabriel-25-0", "sndlib-germany50"] {
        let Some(json) = data(&format!("json/{name}.json")) else { return };
        let audit =
            "audit topology --delays uniform --line-up 2 --attack rnj --attack mle --defense direct:budget=400ms";
        let found = Scratch::new().json(&format!("{audit} --defense roto"), &[&json]);
        let distance = |defense, attack| number(result(&found, defense, attack), "/triplet_distance/value");
        assert!(distance("none", "rnj") < 0.05 && distance("none", "mle") < 0.05, "{name}");
        assert!(
            distance("roto", "rnj") > distance("none", "rnj") + 0.1 && distance("direct:budget=400ms", "rnj") >= 0.6,
            "{name}"
        );
        for format in ["gml", "graphml"] {
            let other = Scratch::new().json(audit, &[&data(&format!("{format}/{name}.{format}")).unwrap()]);
            assert_eq!(other["results"][2], found["results"][2]);
        }
    }
}
