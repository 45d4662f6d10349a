//! Files to labelled recordings.

mod apps;
mod devices;
mod events;
mod flow_labels;
mod graph;
mod labels;
mod machines;
mod naming;
mod npz;
mod paths;
mod sites;
mod times;
mod trace_table;
mod trace_text;

use rayon::prelude::*;
use wiretell_core::{Intake, Recording};

pub use self::apps::{app_recordings, stream_flows};
pub use self::devices::{Host, device_recordings};
pub use self::events::read_events;
pub use self::flow_labels::FlowLabels;
pub use self::graph::{Topology, TopologyFile, read_topology};
pub use self::labels::Labels;
pub use self::machines::read_machines;
pub use self::sites::site_recordings;
use crate::capture::{Capture, Observer, Recorded, Summary, record};
use crate::content::{self, Content};
use crate::{Fault, Source};

/// Labelled traces, with the account of how they were read.
#[derive(Debug, Clone, Default)]
pub struct Loaded {
    /// The traces, in natural order of their files.
    pub recordings: Vec<Recording>,
    /// What was read, and what was left out.
    pub intake: Intake,
    /// Each file that could be read.
    pub files: Vec<FileFacts>,
    /// The local hosts with Internet traffic, when reading for devices.
    pub hosts: Vec<Host>,
    /// The networks among the files, each with its place among the sources.
    pub networks: Vec<(usize, TopologyFile)>,
}

/// What one file holds.
#[derive(Debug, Clone, PartialEq)]
pub struct FileFacts {
    /// Its place among the sources.
    pub source: usize,
    /// Its format, in words.
    pub format: &'static str,
    /// Its packets.
    pub packets: u64,
    /// For a capture, its counts.
    pub capture: Option<Summary>,
}

/// Traces from a file without addresses. A name is that of a trace within the file, and empty if it has just one.
struct TraceFile {
    format: &'static str,
    recordings: Vec<Recording>,
    intake: Intake,
}

enum Parsed {
    Capture(Box<Recorded>),
    Traces(TraceFile),
    Network(TopologyFile),
    /// A label table that lies among the data.
    Aside,
}

fn parse(source: &Source, observer: Observer) -> Result<Parsed, Fault> {
    let recorded = |capture| Ok(Parsed::Capture(Box::new(record(capture, &source.name, observer)?)));
    let bytes = match content::open(&source.path)? {
        Content::Capture(reader) => return recorded(Capture::Binary(reader)),
        Content::Zip(bytes) => return npz::read(bytes).map(Parsed::Traces),
        Content::Text(bytes) => bytes,
    };
    let text = content::decode(&bytes);
    if trace_text::starts_with_data(&text) {
        return trace_text::read(&text).map(Parsed::Traces);
    }
    match Capture::from_text(&text) {
        Some(capture) => recorded(capture),
        None => match (graph::declared(&text), trace_text::read(&text)) {
            (_, Err(_)) if labels::is_label_table(&text) => Ok(Parsed::Aside),
            (Some(network), _) => network.map(Parsed::Network),
            (None, read) => read.map(Parsed::Traces),
        },
    }
}

/// Each readable file by its place among the sources, and the account of them all.
type AllParsed = (Vec<(usize, Parsed)>, Loaded);

/// Reads files as devices if any is a capture, and otherwise as page loads.
pub fn any_recordings(sources: &[Source], labels: Option<&Labels>, file_done: &(dyn Fn() + Sync)) -> Loaded {
    let parsed = parse_all(sources, Observer::Provider(&devices::known_addresses(labels)), file_done);
    if parsed.1.files.iter().any(|file| file.capture.is_some()) {
        devices::as_devices(parsed, sources, labels)
    } else {
        sites::as_page_loads(parsed, sources, labels, &[])
    }
}

/// Reads all files in parallel. One that cannot be read is named in the account and sinks no other.
fn parse_all(sources: &[Source], observer: Observer, file_done: &(dyn Fn() + Sync)) -> AllParsed {
    let results: Vec<_> =
        sources.par_iter().with_max_len(16).map(|source| (parse(source, observer), file_done()).0).collect();
    let (mut files, mut loaded) = (Vec::new(), Loaded::default());
    for (source, result) in results.into_iter().enumerate() {
        let mut parsed = match result {
            Ok(Parsed::Network(network)) => {
                loaded.networks.push((source, network));
                continue;
            }
            Ok(parsed) => parsed,
            Err(fault) => {
                loaded.intake.problem(&sources[source].name, fault);
                continue;
            }
        };
        let (format, mut intake, capture) = match &mut parsed {
            Parsed::Capture(recorded) => {
                (recorded.summary.format, std::mem::take(&mut recorded.intake), Some(recorded.summary.clone()))
            }
            Parsed::Traces(file) => (file.format, std::mem::take(&mut file.intake), None),
            Parsed::Aside | Parsed::Network(_) => continue,
        };
        intake.files = [(format.to_owned(), 1)].into();
        loaded.files.push(FileFacts { source, format, packets: intake.packets_read, capture });
        loaded.intake.merge(intake);
        files.push((source, parsed));
    }
    loaded.intake.notes.dedup();
    (files, loaded)
}

/// A recording's name: its file's and, in a file of several, its own.
fn full_name(file: &str, own: &str) -> String {
    if own.is_empty() { file.to_owned() } else { format!("{file}#{own}") }
}

/// A text file that a user wrote.
pub fn read_text(path: &std::path::Path) -> Result<String, crate::FileError> {
    content::open_text(path).map_err(|fault| fault.in_file(path))
}
