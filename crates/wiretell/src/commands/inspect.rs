//! `inspect`.

use std::path::Path;

use serde::Serialize;
use wiretell_audit::inspect::{ClassFacts, class_facts, oddities};
use wiretell_audit::task::file_of;
use wiretell_audit::with_commas;
use wiretell_core::units::show_duration;
use wiretell_core::{Error, Problem, Recording, Result};
use wiretell_io::capture::Summary;
use wiretell_io::read::{FileFacts, Host, Loaded, TopologyFile};
use wiretell_io::write::Kind;
use wiretell_report::terminal::paragraph;
use wiretell_report::{Table, tables};

use super::topology::inspect as networks;
use crate::args::{AnyTask, InspectArgs};
use crate::console::Console;
use crate::output::plain_table;

/// Rows of a table in the text. The JSON has them all.
const ROWS_SHOWN: usize = 40;

#[derive(Serialize)]
#[serde(untagged)]
enum Counts<'a> {
    Capture(&'a Summary),
    Traces {
        format: &'static str,
        packets: u64,
    },
    Network {
        format: &'static str,
        #[serde(flatten)]
        facts: networks::Facts,
    },
}

#[derive(Serialize)]
struct File<'a> {
    path: String,
    #[serde(flatten)]
    counts: Counts<'a>,
}

#[derive(Serialize)]
struct Inspection<'a> {
    format: u32,
    files: Vec<File<'a>>,
    problems: &'a [Problem],
    traces: usize,
    classes: Vec<ClassFacts>,
    hosts: Vec<serde_json::Value>,
    packets_read: u64,
    packets_used: u64,
    packets_skipped: &'a std::collections::BTreeMap<String, u64>,
    notes: &'a [String],
    oddities: Vec<String>,
}

fn addresses(host: &Host) -> String {
    host.ips.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

fn capture_oddities(loaded: &Loaded) -> impl Iterator<Item = String> {
    let total = |count: fn(&Summary) -> u64| {
        loaded.files.iter().filter_map(|file| file.capture.as_ref()).map(count).sum::<u64>()
    };
    let found = [
        (total(|capture| capture.copies), "packets are copies from capturing on several interfaces; each counts once."),
        (
            total(|capture| capture.steps_back),
            "packets have an earlier time than the one before; traces are sorted by time.",
        ),
        (
            total(|capture| capture.oversized),
            "packets are over 1,500 bytes; if offload joined them, the wire carried smaller ones.",
        ),
    ];
    found.into_iter().filter(|found| found.0 > 0).map(|(count, what)| format!("{} {what}", with_commas(count)))
}

fn shortened(table: Table, rows: Vec<Vec<String>>) -> String {
    let more = rows.len().saturating_sub(ROWS_SHOWN);
    let table = table.with(rows.into_iter().take(ROWS_SHOWN));
    let more =
        if more > 0 { format!("and {} more; --json lists them all\n", with_commas(more)) } else { String::new() };
    if table.is_empty() { String::new() } else { table.text() + &more }
}

fn text(inspection: &Inspection, loaded: &Loaded) -> String {
    let formats: Vec<String> =
        loaded.intake.files.iter().map(|(format, &count)| format!("{} ({format})", with_commas(count))).collect();
    let classes = inspection.classes.iter().filter(|class| class.label.is_some()).count();
    let opening = [
        format!("Files: {}. Traces: {}. Classes: {classes}.", formats.join(", "), with_commas(inspection.traces)),
        tables::packets_line(&loaded.intake, inspection.packets_used),
    ];
    let capture = |file: &File| {
        let Counts::Capture(summary) = file.counts else { return None };
        let counts =
            [summary.packets, summary.wire_bytes, summary.ip_packets, summary.tcp_packets, summary.udp_packets]
                .map(with_commas);
        let span = summary.span.map_or("–".into(), |(first, last)| show_duration(last.since(first)));
        Some([file.path.clone()].into_iter().chain(counts).chain([span]).collect())
    };
    let network = |file: &File| {
        let Counts::Network { format, facts } = &file.counts else { return None };
        Some([file.path.clone(), format.to_string()].into_iter().chain(facts.cells()).collect())
    };
    let label = |label: &Option<String>| label.clone().unwrap_or("(none)".into());
    let host =
        |host: &Host| vec![host.address.to_string(), label(&host.label), addresses(host), with_commas(host.packets)];
    let class = |class: &ClassFacts| vec![label(&class.label), with_commas(class.traces), with_commas(class.packets)];
    let problems = inspection.problems.iter().map(|problem| format!("{}: {}", problem.file, problem.problem));
    let odd = paragraph(inspection.oddities.iter().cloned().chain(problems).map(|line| format!("- {line}")));
    let mut parts = vec![
        paragraph(opening.into_iter().filter(|_| !loaded.files.is_empty()).chain(inspection.notes.iter().cloned())),
        shortened(Table::new(&networks::HEADER, 2), inspection.files.iter().filter_map(network).collect()),
        shortened(
            Table::new(&["capture", "packets", "wire bytes", "IP", "TCP", "UDP", "span"], 1),
            inspection.files.iter().filter_map(capture).collect(),
        ),
        shortened(
            Table::new(&["local host", "label", "IP addresses", "Internet packets"], 3),
            loaded.hosts.iter().map(host).collect(),
        ),
        shortened(Table::new(&["class", "traces", "packets"], 1), inspection.classes.iter().map(class).collect()),
        if odd.is_empty() { "Nothing odd was found.\n".into() } else { format!("Odd:\n{odd}") },
    ];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// A row for each local host or, where there are none, for each trace or each capture of flows.
fn write_labels(path: &Path, loaded: &Loaded) -> Result<()> {
    let label = |label: &Option<String>| label.clone().unwrap_or_default();
    if loaded.hosts.is_empty() {
        return plain_table(path, &["path", "label", "group", "split"].map(|name| (name, Kind::Text)), 1, |_, out| {
            let path = |r: &Recording| if r.trace.flow.is_some() { file_of(r).to_owned() } else { r.name.clone() };
            for r in loaded.recordings.chunk_by(|a, b| a.trace.flow.is_some() && path(a) == path(b)).map(|all| &all[0])
            {
                out.text(&path(r)).text(&label(&r.label)).text(&label(&r.group)).text("");
            }
        });
    }
    let columns = [("address", Kind::Text), ("label", Kind::Text), ("seen_as", Kind::Text), ("packets", Kind::Integer)];
    plain_table(path, &columns, 1, |_, out| {
        loaded.hosts.iter().for_each(|h| {
            _ = out.text(&h.address.to_string()).text(&label(&h.label)).text(&addresses(h)).integer(h.packets)
        });
    })
}

pub fn run(args: &InspectArgs, console: &Console) -> Result<()> {
    if let Some(path) = args.write_labels.as_ref().filter(|path| path.exists()) {
        return Err(Error::Usage(format!("{} exists and may hold your edits; name a new file", path.display())));
    }
    let sources = args.input.sources(&args.write_labels, &[])?;
    let loaded = match args.task {
        Some(AnyTask::Topology) => networks::read(&args.input, &sources)?,
        Some(AnyTask::Traffic(task)) => args.input.read_quietly(Some(task.into()), &sources, console)?,
        None => args.input.read_quietly(None, &sources, console)?,
    };
    if loaded.files.is_empty() && loaded.networks.is_empty() {
        console.warn_of(&loaded.intake);
        return Err(Error::Input("no capture, trace or network could be read".into()));
    }
    let files = loaded.files.iter().map(|FileFacts { source, format, packets, capture }| File {
        path: sources[*source].path.display().to_string(),
        counts: capture.as_ref().map_or(Counts::Traces { format, packets: *packets }, Counts::Capture),
    });
    let network = |(source, file): &(usize, TopologyFile)| File {
        path: sources[*source].path.display().to_string(),
        counts: Counts::Network { format: file.format, facts: networks::Facts::new(file) },
    };
    let files: Vec<File> = files.chain(loaded.networks.iter().map(network)).collect();
    let odd_network = |file: &File| match &file.counts {
        Counts::Network { facts, .. } => Some(format!("{} has {}", file.path, facts.oddity()?)),
        _ => None,
    };
    let oddities = capture_oddities(&loaded)
        .chain(oddities(&loaded.recordings))
        .chain(files.iter().filter_map(odd_network))
        .collect();
    let host = |host: &Host| serde_json::json!({"address": host.address.to_string(), "label": host.label, "ips": host.ips, "packets": host.packets});
    let classes = class_facts(&loaded.recordings);
    let inspection = Inspection {
        format: wiretell_audit::results::FORMAT,
        files,
        problems: &loaded.intake.problems,
        traces: loaded.recordings.len(),
        hosts: loaded.hosts.iter().map(host).collect(),
        packets_read: loaded.intake.packets_read,
        packets_used: classes.iter().map(|class| class.packets as u64).sum(),
        packets_skipped: &loaded.intake.packets_skipped,
        classes,
        notes: &loaded.intake.notes,
        oddities,
    };
    if let Some(path) = &args.write_labels {
        write_labels(path, &loaded)?;
        console.say(&format!("Edit the labels in {0}, then pass --labels {0}", path.display()));
    }
    console.print(&inspection, || text(&inspection, &loaded))
}
