//! What users stored with any release must open in every later one.
//!
//! Each folder under `stored` holds the files of one format as that format's release wrote them, and the answers that
//! its models gave then. Never rewrite one; add a folder for a new format or a new kind of model.

mod support;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use support::{Scratch, number};
use wiretell_audit::results::Results;
use wiretell_audit::topology;

/// The folders with models of traffic.
fn formats() -> Vec<PathBuf> {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").read_dir();
    folders
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|folder| folder.join("answers.json").exists())
        .collect()
}

#[test]
fn stored_models_give_the_answers_that_they_gave() {
    assert!(!formats().is_empty());
    for folder in formats() {
        let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("answers.json")).unwrap()).unwrap();
        for (model, answers) in expected.as_object().unwrap() {
            let traces =
                ["traces.csv", "flows.pcap"].map(|name| folder.join(name)).into_iter().find(|path| path.exists());
            let found = Scratch::new().json("predict", &[&folder.join(model), &traces.unwrap()]);
            for (place, answer) in answers.as_array().unwrap().iter().enumerate() {
                assert_eq!(found["predictions"][place]["label"], answer[0], "{model}");
                let confidence = number(&found, &format!("/predictions/{place}/top/0/confidence"));
                assert!((confidence - number(answer, "/1")).abs() < 1e-3, "{model}: {confidence} and {answer}");
            }
        }
    }
}

#[test]
fn stored_encoders_open_whole_and_know_what_they_saw() {
    let (scratch, folder) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1-apps"));
    scratch.text("pretrain --export exported --from", &[&folder.join("tiny.encoder")]);
    scratch.text("pretrain --steps 1 --export further --from exported", &[&folder.join("flows.pcap")]);
    // It was trained on that capture, which therefore adds no flow to its record.
    let [before, after] =
        ["exported", "further"].map(|name| std::fs::read(scratch.path(name).join("wiretell-seen.bin")).unwrap());
    assert!(before.len() > 8 && before == after);
}

#[allow(clippy::unwrap_used)]
fn opens_whole<T: Serialize + DeserializeOwned>(file: &Path) {
    let text = std::fs::read_to_string(file).unwrap();
    let opened: T = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_value(&opened).unwrap(), serde_json::from_str::<Value>(&text).unwrap(), "{file:?}");
}

#[test]
fn stored_results_and_plans_open_whole() {
    formats().iter().for_each(|folder| opens_whole::<Results>(&folder.join("results.json")));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1-topology");
    opens_whole::<topology::results::Results>(&folder.join("results.json"));
    opens_whole::<topology::measured::Inferred>(&folder.join("inferred.json"));
    opens_whole::<topology::delay_plan::DelayPlan>(&folder.join("plan.json"));
    opens_whole::<Results>(&folder.with_file_name("1-tune").join("results.json"));
    opens_whole::<wiretell_audit::study::Study>(&folder.with_file_name("1-study").join("results.json"));
}

#[test]
fn a_stored_study_file_names_the_same_cells() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1-study/study.toml");
    let cells = Scratch::new().json("study --dry-run --out out", &[&file])["cells"].take();
    let names = |cell: &Value| format!("{} {} {} {}", cell["data"], cell["seed"], cell["defense"], cell["attack"]);
    let cells: Vec<String> = cells.as_array().unwrap().iter().map(names).collect();
    assert_eq!((cells.len(), &*cells[3], &*cells[5]), (6, r#""pages" 1 "front" "cumul""#, r#""net" 0 "direct" "rnj""#));
}
