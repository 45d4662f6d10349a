//! The neural attacks from the command line.

mod support;

use std::process::Stdio;
use std::time::Duration;

use support::{Scratch, number};

#[test]
fn an_audit_with_a_network_is_not_provisional_and_shows_its_learning_curves() {
    let scratch = Scratch::new();
    scratch.visits("pages", &["a", "b"], 0..12);
    let results = scratch.json(
        "audit sites pages --attack varcnn:width=2,epochs=3 --attack cumul --defense front:n=9 --out report",
        &[],
    );
    assert_eq!(
        (&results["defenses"][1]["provisional"], &results["controls"][0]["attack"]),
        (&false.into(), &"cumul".into())
    );
    assert!(number(&results, "/results/2/learning_curves/0/2/validation_loss") > 0.0);
    assert!(results["results"][1].get("learning_curves").is_none());
    assert!(scratch.read("report/report.html").contains("Defense front:n=9, attack varcnn:width=2,epochs=3. Epoch"));
    assert!(scratch.read("report/plot-learning-0-none-0.svg").contains("validation accuracy"));
}

#[test]
fn a_kept_network_names_the_devices_of_another_day() {
    let scratch = Scratch::new();
    scratch.home("first.csv", 0, 200);
    scratch.home("later.csv", 9, 30);
    scratch.text("train devices first.csv --attack lstm:batch=16 -o home.model", &[]);
    let found = scratch.json("predict home.model later.csv", &[]);
    for trace in found["predictions"].as_array().unwrap() {
        assert!(trace["name"].as_str().unwrap().contains(trace["label"].as_str().unwrap()), "{trace}");
        assert!(number(trace, "/top/0/confidence") > 0.8);
    }
    assert_eq!(found["predictions"].as_array().unwrap().len(), 2);
}

#[test]
fn the_shaping_report_is_reproduced_with_its_networks() {
    let scratch = Scratch::new();
    (0..4).for_each(|day| scratch.home(&format!("days/{day}.csv"), day, 60));
    let found = scratch.json("reproduce iot-shaping days", &[]);
    for (row, name) in ["cnn", "lstm", "gru", "mlp"].into_iter().enumerate() {
        assert!(
            found["rows"][row]["name"] == name && number(&found["rows"][row], "/measured/accuracy") > 0.9,
            "{found}"
        );
    }
    assert_eq!(number(&found, "/rows/1/published/accuracy"), 0.66);
}

#[test]
fn a_killed_run_resumes() {
    let scratch = Scratch::new();
    scratch.visits("pages", &["a", "b"], 0..30);
    let (folder, words) = (
        scratch.path(".wiretell-checkpoints"),
        "train sites pages --attack varcnn:width=4,epochs=10000,patience=10000 -o m",
    );
    let has_checkpoint =
        || folder.read_dir().into_iter().flatten().flatten().any(|file| file.path().extension().is_some());
    let mut killed = scratch.command(words, &[]).stderr(Stdio::null()).spawn().unwrap();
    while !has_checkpoint() && killed.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(has_checkpoint() && !scratch.path("m").exists());

    let mut resumed = scratch.command(words, &[]).stderr(Stdio::piped()).spawn().unwrap();
    let first_line = std::io::BufRead::lines(std::io::BufReader::new(resumed.stderr.take().unwrap())).next();
    resumed.kill().unwrap();
    resumed.wait().unwrap();
    assert!(first_line.unwrap().unwrap().ends_with("resuming from .wiretell-checkpoints"));
}

#[test]
fn a_device_that_is_not_there_is_refused_before_any_work() {
    for (device, words) in [("cuda:99", "--device cpu"), ("tpu", "write cpu, cuda or cuda:N")] {
        let output = Scratch::new().run(&format!("audit sites nowhere --attack df --device {device}"));
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}
