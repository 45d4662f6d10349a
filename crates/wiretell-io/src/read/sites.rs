//! Page loads: one trace for each visit, labelled by table, folder or file name.

use std::collections::BTreeMap;

use wiretell_core::{Intake, Recording, Side, Trace, UNMONITORED};

use super::labels::side;
use super::trace_text::MAYBENOT;
use super::{AllParsed, Labels, Loaded, Parsed, full_name, parse_all};
use crate::Source;
use crate::capture::{Address, HostTraffic, Observer, merged};
use crate::discover::stem;

/// Reads page loads. `clients` are the addresses of the client in captures, where the user gives them.
pub fn site_recordings(
    sources: &[Source],
    labels: Option<&Labels>,
    clients: &[Address],
    file_done: &(dyn Fn() + Sync),
) -> Loaded {
    as_page_loads(parse_all(sources, Observer::NearClient(clients), file_done), sources, labels, clients)
}

pub(super) fn as_page_loads(
    (files, mut loaded): AllParsed,
    sources: &[Source],
    labels: Option<&Labels>,
    clients: &[Address],
) -> Loaded {
    let depth = class_depth(files.iter().map(|(source, _)| &sources[*source]));
    for (source, parsed) in files {
        let source = &sources[source];
        let (recordings, is_maybenot) = match parsed {
            Parsed::Capture(recorded) => {
                let mut trace = client_trace(recorded.hosts, clients, &mut loaded.intake);
                trace.start = trace.start.filter(|_| recorded.summary.is_dated());
                if trace.packets.is_empty() {
                    let whose = if clients.is_empty() { "of any client" } else { "of the given client" };
                    loaded.intake.problem(&source.name, format!("it holds no TCP or UDP traffic {whose}"));
                    continue;
                }
                (vec![Recording { trace, ..Recording::default() }], false)
            }
            Parsed::Traces(file) => (file.recordings, file.format == MAYBENOT),
            Parsed::Aside | Parsed::Network(_) => continue,
        };
        for mut recording in recordings {
            name_says(source, depth, is_maybenot, &mut recording);
            if let Some(labels) = labels {
                recording.label = recording.label.filter(|_| !labels.labels_paths());
                labels.for_path(&source.path, &recording.name).into_iter().for_each(|row| row.apply(&mut recording));
            }
            recording.label =
                recording.label.map(|label| if is_unmonitored(&label) { UNMONITORED.into() } else { label });
            recording.name = full_name(&source.name, &recording.name);
            loaded.recordings.push(recording);
        }
    }
    loaded
}

fn is_unmonitored(label: &str) -> bool {
    let words = [UNMONITORED, "unmon", "non-monitored", "nonmonitored", "open-world", "open_world", "background", "-1"];
    words.iter().any(|word| word.eq_ignore_ascii_case(label))
}

/// The folders of a file that may name its class.
pub(super) fn class_folders(source: &Source) -> impl Iterator<Item = &str> {
    let says_more = |folder: &&str| {
        !matches!(side(folder), Ok(Some(_))) && !["monitored", "mon"].contains(&&*folder.to_lowercase())
    };
    source.folders().filter(says_more)
}

/// How many folders all monitored files have in common, above those that name classes.
pub(super) fn class_depth<'a>(sources: impl Iterator<Item = &'a Source>) -> usize {
    let mut monitored = sources.filter(|source| !source.folders().any(is_unmonitored));
    let Some(first) = monitored.next() else { return 0 };
    let shared = |source: &Source| class_folders(source).zip(class_folders(first)).take_while(|(a, b)| a == b).count();
    monitored.map(shared).min().unwrap_or(0)
}

/// Fills in what the folders and the file's name say, where the file itself was silent.
fn name_says(source: &Source, depth: usize, is_maybenot: bool, recording: &mut Recording) {
    let stem = stem(&source.name);
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let before_instance = stem
        .rsplit_once(['-', '_', ' '])
        .filter(|(site, instance)| !site.is_empty() && is_number(instance))
        .map(|parts| parts.0);
    // BigEnough names a visit SITE-PAGE-VISIT. Visits to one page are alike, so they stay on one side.
    let page = before_instance.filter(|page| {
        is_maybenot && page.split_once('-').is_some_and(|(site, page)| is_number(site) && is_number(page))
    });
    let by_name = match (page, before_instance) {
        (Some(page), _) => page.split('-').next(),
        (None, site) => site.or(is_number(stem).then_some(UNMONITORED)),
    };
    let by_folder = source.folders().find(|folder| is_unmonitored(folder)).or(class_folders(source).nth(depth));
    recording.label = recording.label.take().or(by_folder.or(by_name).map(String::from));
    recording.group = recording
        .group
        .take()
        .or(page.map(|page| format!("{}/{page}", recording.label.as_deref().unwrap_or_default())));
    recording.side = recording.side.or(side_of(source));
}

/// The side that a folder or the file's name gives.
pub(super) fn side_of(source: &Source) -> Option<Side> {
    source.folders().chain([stem(&source.name)]).find_map(|part| side(part).ok().flatten())
}

/// The traffic of the given client or else of the busiest one: with the Internet, or with its own network if that is
/// more, as when the tunnel ends at a proxy there.
fn client_trace(hosts: Vec<HostTraffic>, clients: &[Address], intake: &mut Intake) -> Trace {
    let is_given = |host: &HostTraffic| clients.iter().any(|&client| host.has(client));
    let key = |host: &HostTraffic| (clients.is_empty().then(|| host.host()), host.is_internet);
    let mut bytes = BTreeMap::new();
    for host in hosts.iter().filter(|host| clients.is_empty() || is_given(host)) {
        *bytes.entry(key(host)).or_insert(0) += host.bytes();
    }
    let busiest = bytes.into_iter().max_by_key(|(_, bytes)| *bytes).map(|(key, _)| key);
    let (own, others): (Vec<_>, Vec<_>) =
        hosts.into_iter().partition(|host| Some(key(host)) == busiest && (clients.is_empty() || is_given(host)));
    intake.skip("not the client's page load", others.iter().map(|host| host.packets.len()).sum());
    let packets = merged(own);
    let start = packets.first().map(|packet| packet.time);
    Trace { packets: packets.iter().map(|packet| packet.since(packets[0].time)).collect(), start, ..Trace::default() }
}
