//! The manual says what the program does.

#![allow(clippy::unwrap_used)]

#[path = "../../wiretell-io/tests/support/mod.rs"]
mod frames;
mod support;

use std::path::{Path, PathBuf};

use support::Scratch;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    paths.extend(["README.md", "ARCHITECTURE.md"].map(|name| root().join(name)));
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Four requests of one device, an hour after the capture before.
fn capture(device: u64, hour: u64) -> Vec<u8> {
    let request = |nth: u16| {
        let (protocol, header) = frames::tcp([40_000 + nth, 443], 0x18, 0);
        let body =
            [&[23, 3, 3, 0, 20 + 50 * device as u8][..], &vec![hour as u8 * 9 + nth as u8; 20 + 50 * device as usize]]
                .concat();
        let packet =
            frames::ip(&format!("10.0.0.{}", 2 + device), "203.0.113.1", nth, (protocol, [header, body].concat()));
        (hour * 3_600_000 + u64::from(nth) * 50_000, packet)
    };
    frames::pcap(frames::RAW, &(0..4).map(request).collect::<Vec<_>>())
}

/// The files that the manual's commands name.
fn lab() -> Scratch {
    let scratch = Scratch::new();
    for folder in ["traces", "originals", "defended", "collected", "new"] {
        scratch.visits(folder, &["bank", "news"], 0..5);
    }
    for hour in 0..8 {
        let name = format!("{}/{hour}.pcap", ["lamp", "lock"][hour as usize % 2]);
        scratch.write(&format!("captures/{name}"), capture(hour % 2, hour));
        scratch.write(&format!("other-captures/{name}"), capture(hour % 2, hour + 8));
    }
    scratch.write("new.pcap", capture(0, 20));
    scratch.home("home.csv", 0, 30);
    scratch.text("defend devices home.csv --defense none -o home.pcap", &[]);
    scratch.write(
        "logs/lock.csv",
        "time,device,event\n1600003650,lock,open\n1600010850,lock,open\n1600025250,lock,open\n",
    );
    let nodes = (1..8).map(|node| {
        format!("node [ id {node} label \"{}\" ]\n", if node == 1 { "Berlin".into() } else { node.to_string() })
    });
    let links = (2..8).map(|node| format!("edge [ source {} target {node} dist {} ]\n", node / 2, 100 + node));
    scratch.write("network.gml", format!("graph [\n{}]", nodes.chain(links).collect::<String>()));
    scratch.write("shared-delays.csv", "a,b,shared_ms\nx,y,30\nx,z,10\ny,z,10\n");
    scratch.write("paper.toml", "task = 'sites'\npaths = 'traces'\nattacks = 'cumul'");
    let machines = wiretell_defense::parse("front:n=20").unwrap().unwrap().machines().unwrap();
    scratch.write("client.txt", machines.client.concat());
    scratch.write("server.txt", machines.server.concat());
    scratch
}

#[test]
fn its_commands_run() {
    let mut run = 0;
    for (path, text) in pages() {
        let scratch = lab();
        for line in text.lines().filter_map(|line| line.strip_prefix("    wiretell ")) {
            let words = line.split(['#', '>']).next().unwrap();
            // Patterns are no commands. The rest need a GPU or a paper's data, so only their options are checked.
            let more = match words.split(' ').next() {
                _ if words.contains("SPEC") => continue,
                _ if words.contains("cuda") => "--help",
                Some("reproduce") => "--help",
                Some("tune") => "--trials 2",
                Some("pretrain") if !words.contains("--from") => "--steps 2",
                _ => "",
            };
            let shorten = |word: &str| match word {
                "df" | "robust-fp" => format!("{word}:epochs=1"),
                "pert" if !words.starts_with("reproduce") => "pert:epochs=1,pretrain=2".into(),
                _ => word.into(),
            };
            let brief = words.split(' ').map(shorten).collect::<Vec<_>>().join(" ");
            let output = scratch.run(&format!("{brief} {more}"));
            assert!(output.status.success(), "{path:?}: {words}: {}", String::from_utf8_lossy(&output.stderr));
            run += 1;
        }
    }
    assert!(run > 40, "{run}");
}

#[test]
fn its_list_of_attacks_and_defenses_is_the_programs() {
    let page = std::fs::read_to_string(root().join("docs/reference.md")).unwrap();
    assert!(
        page.split("```\n").nth(1) == Some(&Scratch::new().text("list", &[])),
        "put the output of `wiretell list` there"
    );
}

#[test]
fn its_links_lead_somewhere() {
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['\'', ','], "")
    };
    for (path, text) in pages() {
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{path:?}: {link}");
        }
    }
}
