//! The task apps from the command line.

#![allow(clippy::unwrap_used)]

#[path = "../../wiretell-io/tests/support/mod.rs"]
mod frames;
mod support;

use support::{Scratch, number};

/// A capture of eight requests to one host, in the hour of that number.
fn capture(host: &str, hour: u64) -> Vec<u8> {
    let request = |nth: u16| {
        let (protocol, header) = frames::tcp([40_000 + nth, 80], 0x18, 0);
        let text = format!("GET /{} HTTP/1.1\r\nHost: {host}\r\n\r\n", hour * 8 + u64::from(nth));
        (
            hour * 3_600_000 + u64::from(nth),
            frames::ip("10.0.0.2", "203.0.113.1", nth, (protocol, [header, text.into()].concat())),
        )
    };
    frames::pcap(frames::RAW, &(0..8).map(request).collect::<Vec<_>>())
}

/// Four captures of each of two applications, taken in turn.
fn lab() -> Scratch {
    let scratch = Scratch::new();
    for hour in 0..8 {
        let app = ["maps", "news"][hour as usize % 2];
        scratch.write(&format!("lab/{app}/{}.pcap", hour / 2), capture(&format!("{app}.example"), hour));
    }
    scratch
}

fn refusal(scratch: &Scratch, words: &str, status: i32) -> String {
    let output = scratch.run(words);
    assert_eq!(output.status.code(), Some(status), "{words}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

const QUICK: &str = "epochs=2,packets=1";

#[test]
fn a_bare_audit_scores_every_view_and_its_report_holds_no_name_or_address() {
    let scratch = lab();
    let found = scratch.json("audit apps lab --out report", &[]);
    let views: Vec<&str> = (0..7).map(|place| found["results"][place]["view"].as_str().unwrap()).collect();
    assert_eq!(views, ["sizes", "names", "handshake", "ciphertext", "payload", "addresses", "all"]);
    assert_eq!([1, 3].map(|place| number(&found, &format!("/results/{place}/accuracy/value"))), [1.0, 0.5]);
    assert_eq!((number(&found, "/data/flows/clear"), number(&found, "/data/classes/0/test")), (1.0, 8.0));
    for file in scratch.path("report").read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(!text.contains(".example") && !text.contains("203.0.113") && !text.contains("GET /"));
    }
    assert!(scratch.read("report/plot-views-0-none.svg").contains("timestamp-only"));
    assert_eq!(scratch.json("audit apps lab --threads 1", &[]), found);
    assert!(refusal(&scratch, "audit apps lab --encrypted-only", 1).contains("64 in a flow not known to be encrypted"));
    assert!(refusal(&scratch, "audit sites lab --no-background", 2).contains("for the task apps"));
}

#[test]
fn an_encoder_that_saw_a_test_capture_is_refused_under_any_name_and_in_either_form() {
    let scratch = lab();
    scratch.write("elsewhere/renamed.cap", std::fs::read(scratch.path("lab/news/3.pcap")).unwrap());
    let made = scratch.json("pretrain lab/maps/0.pcap lab/news/0.pcap --steps 2 -o clean.encoder", &[]);
    assert_eq!(number(&made, "/pretrained/packets") + number(&made, "/pretrained/held_out"), 16.0);
    let found =
        scratch.json(&format!("audit apps lab --defense none --attack pert:encoder=clean.encoder,{QUICK}"), &[]);
    // A random split would test flows that the encoder has seen.
    assert!(found["results"][0].get("pretrained").is_none() && found["defenses"][0].get("random_flows").is_none());

    scratch.text("pretrain elsewhere --from clean.encoder --steps 1 -o tainted.encoder", &[]);
    scratch.text("pretrain --from tainted.encoder --export tainted", &[]);
    for encoder in ["tainted.encoder", "tainted"] {
        let said = refusal(&scratch, &format!("audit apps lab --attack pert:encoder={encoder}"), 1);
        assert!(said.contains("pre-trained on test captures: news/3.pcap."), "{said}");
    }
    std::fs::remove_file(scratch.path("tainted/wiretell-seen.bin")).unwrap();
    let words = format!("audit apps lab --defense none --split time --attack pert:encoder=tainted,{QUICK}");
    assert!(scratch.text(&words, &[]).contains("test captures cannot be ruled out"));
    assert!(
        refusal(&scratch, "audit apps lab --attack pert:encoder=lab/maps/0.pcap", 1).contains("not a wiretell encoder")
    );
    assert!(refusal(&scratch, "audit apps lab --attack pert:encoder=tainted,size=paper", 2).contains("another size"));
    assert!(refusal(&scratch, "pretrain --from clean.encoder --export tainted", 1).contains("not empty"));
}

#[test]
fn a_kept_model_names_new_flows_or_says_unknown() {
    let scratch = lab();
    scratch.write("new/a.pcap", capture("news.example", 20));
    scratch.write("new/b.pcap", capture("other.invalid", 21));
    scratch.text("train apps lab --view names --idle-timeout 5s -o apps.model", &[]);
    let found = scratch.json("predict apps.model new --unknown-below 80% -o found.csv", &[]);
    assert_eq!([0, 8].map(|place| found["predictions"][place]["label"].as_str().unwrap()), ["news", "unknown"]);
    assert!(
        found["predictions"][0]["in_training"].is_null()
            && scratch.read("found.csv").contains(",unknown,10.0.0.2:40000,203.0.113.1:80")
    );
    assert_eq!(scratch.json("predict apps.model lab/maps/1.pcap", &[])["predictions"][0]["in_training"], "copy");
}

#[test]
fn a_table_of_extracted_flows_labels_them() {
    let scratch = lab();
    scratch.text("extract flows lab -o flows.csv", &[]);
    let label = |line: &str| {
        if line.starts_with("file") {
            "label"
        } else if line.contains(",40000,") {
            "first"
        } else {
            "later"
        }
    };
    scratch.write(
        "flows.csv",
        scratch.read("flows.csv").lines().map(|line| format!("{line},{}\n", label(line))).collect::<String>(),
    );
    let found = scratch.json("inspect lab --task apps --labels flows.csv", &[]);
    assert_eq!([0, 1].map(|class| number(&found, &format!("/classes/{class}/traces"))), [8.0, 56.0]);
    scratch.text("extract features lab --task apps --view addresses -o features.csv", &[]);
    assert!(scratch.read("features.csv").contains("server_port"));
}
