//! Full disks, closed pipes, kills and oversized input.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeMap;
use std::process::{Command, Output, Stdio};

use support::Scratch;

fn with_visits() -> Scratch {
    let scratch = Scratch::new();
    scratch.visits("data", &["bank", "news"], 0..40);
    scratch
}

/// Runs a command after some lines of shell, such as limits.
fn under(scratch: &Scratch, lines: &str, words: &str) -> Output {
    let script = format!("{lines}; exec \"$0\" {words}");
    Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_wiretell")])
        .current_dir(scratch.path(""))
        .output()
        .unwrap()
}

/// The files in a folder that are not hidden.
fn files(scratch: &Scratch, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let names = scratch.path(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| !name.starts_with('.'))
        .map(|name| (name.clone(), std::fs::read(scratch.path(folder).join(name)).unwrap()))
        .collect()
}

#[test]
fn a_full_disk_or_a_kill_in_mid_write_leaves_earlier_results_as_they_were() {
    let scratch = with_visits();
    for words in [
        "audit sites data --attack cumul --defense front --out out",
        "defend sites data --defense front -o out/defended.csv",
        "defend sites data --defense front -o out/defended.npz",
        "train sites data --attack kfp --defense front -o out/model",
    ] {
        scratch.text(words, &[]);
        let before = files(&scratch, "out");
        // A write past 8 kB fails or, unless the signal is ignored, kills. A report's first files are smaller.
        for (trap, status) in [("trap '' XFSZ", Some(1)), (":", None)] {
            let output = under(&scratch, &format!("{trap}; ulimit -c 0; ulimit -f 16"), &format!("{words} --seed 1"));
            assert_eq!(output.status.code(), status, "{words}: {}", String::from_utf8_lossy(&output.stderr));
            assert!(files(&scratch, "out") == before, "{words}");
        }
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_output_is() {
    let scratch = with_visits();
    let mut command = scratch.command("audit sites data --attack cumul --out out", &[]);
    let mut running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((running.stdout.take(), running.stderr.take()));
    assert!(running.wait().unwrap().success() && scratch.path("out/results.json").exists());
    let full = under(&scratch, "exec >/dev/full", "list");
    assert!(full.status.code() == Some(1) && String::from_utf8_lossy(&full.stderr).contains("No space left"));
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory_and_time() {
    let scratch = with_visits();
    let header = b"\xd4\xc3\xb2\xa1\x02\0\x04\0\0\0\0\0\0\0\0\0\xff\xff\xff\x7f\x65\0\0\0";
    scratch
        .write("packet.pcap", [&header[..], &[0; 8], &[0xff, 0xff, 0xff, 0x7f].repeat(2), &vec![0; 40 << 20]].concat());
    scratch.write("deep.graphml", format!("<graphml>{}", "<graph>".repeat(200_000)));
    scratch.write("deep.gml", format!("graph [ {}", "a [ ".repeat(200_000)));
    scratch.write("deep.json", format!("{{\"nodes\": {}", "[".repeat(200_000)));
    scratch.write("deep.toml", format!("paths = {}", "[".repeat(200_000)));
    scratch.write(
        "nodes.csv",
        (0..200_001).fold("source,target\n".to_owned(), |text, node| text + &format!("n{node},hub\n")),
    );
    let rows = (0..10_001).map(|class| format!("t{class},c{class},0,1\n"));
    scratch.write("classes.csv", rows.fold("trace,label,time,size\n".to_owned(), |text, row| text + &row));
    scratch.write("long/0-0", "0\t1\n300000000\t-1\n");
    scratch.write("foreign.model", b"\x80\x04\x95 a pickle");
    for name in ["huge.csv", "huge.model"] {
        scratch.write(
            name,
            if name.ends_with("csv") {
                "0\t1\n".repeat(2000).into_bytes()
            } else {
                b"wiretell model\n\x01\0\0\0".into()
            },
        );
        std::fs::File::options().write(true).open(scratch.path(name)).unwrap().set_len(20 << 30).unwrap();
    }
    for (words, cause) in [
        ("audit devices packet.pcap", "16 MiB"),
        ("audit topology deep.graphml", "deep"),
        ("audit topology deep.gml", "deep.gml"),
        ("audit topology deep.json", "deep.json"),
        ("study deep.toml", "deep.toml"),
        ("audit topology nodes.csv", "limit"),
        ("audit sites classes.csv", "limit of 10000"),
        ("audit sites huge.csv", "limit of 4 GiB"),
        ("predict huge.model data", "damaged"),
        ("predict foreign.model data", "not a wiretell model"),
        ("defend sites long --defense tamaraw -o out.csv", "longer gap"),
        ("audit sites data --defense front:n=99999999999", "not from 1 to"),
    ] {
        let output = under(&scratch, "ulimit -v 2000000; ulimit -t 60", &format!("{words} --threads 2"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && said.contains(cause),
            "{words}: {:?}: {said}",
            output.status
        );
    }
}
