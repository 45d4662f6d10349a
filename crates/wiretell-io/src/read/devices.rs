//! Devices: one trace for each device and capture.

use std::collections::{BTreeMap, BTreeSet};

use wiretell_core::{Recording, Seconds, Timestamp, Trace};

use super::labels::Assignment;
use super::naming::{Naming, naming, own_address, without_serial};
use super::{AllParsed, Labels, Loaded, Parsed, full_name, parse_all};
use crate::Source;
use crate::capture::{Address, HostTraffic, Observer, Stamped, merged};
use crate::discover::stem;

/// A silence this long is a clock being set, not a month of listening.
const CLOCK_JUMP: Seconds = 30.0 * 86_400.0;

/// A local host with Internet traffic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    /// Its hardware address, or its IP address where captures have none.
    pub address: Address,
    /// Its label, if it got one.
    pub label: Option<String>,
    /// The IP addresses that it used.
    pub ips: BTreeSet<std::net::IpAddr>,
    /// Its Internet packets.
    pub packets: usize,
}

/// Reads the Internet traffic of each device.
pub fn device_recordings(sources: &[Source], labels: Option<&Labels>, file_done: &(dyn Fn() + Sync)) -> Loaded {
    as_devices(parse_all(sources, Observer::Provider(&known_addresses(labels)), file_done), sources, labels)
}

pub(super) fn known_addresses(labels: Option<&Labels>) -> Vec<Address> {
    labels.iter().flat_map(|labels| &labels.addresses).map(|(address, _)| *address).collect()
}

pub(super) fn as_devices((files, mut loaded): AllParsed, sources: &[Source], labels: Option<&Labels>) -> Loaded {
    let mut captures = Vec::new();
    for (source, parsed) in files {
        let source = &sources[source];
        match parsed {
            Parsed::Capture(recorded) => captures.push((source, *recorded)),
            Parsed::Traces(file) => loaded.recordings.extend(file.recordings.into_iter().map(|mut recording| {
                let by_name = source.folders().next().unwrap_or(without_serial(stem(&source.name)));
                recording.label =
                    recording.label.or(labels.is_none_or(|labels| !labels.labels_paths()).then(|| by_name.to_owned()));
                labels
                    .and_then(|labels| labels.for_path(&source.path, &recording.name))
                    .into_iter()
                    .for_each(|row| row.apply(&mut recording));
                recording.trace.span = Some(recording.trace.duration());
                Recording { name: full_name(&source.name, &recording.name), ..recording }
            })),
            Parsed::Aside | Parsed::Network(_) => {}
        }
    }
    let naming = naming(&captures, labels, &mut loaded.intake.notes);
    let mut hosts: BTreeMap<Address, Host> = BTreeMap::new();
    for (source, recorded) in captures {
        let own_address = own_address(source).filter(|_| recorded.hosts.iter().any(|host| host.mac.is_some()));
        let of_file = if let Naming::ByFile(table) = &naming { table.get(&source.name).cloned() } else { None };
        // A device that says nothing in its own capture was still listened to.
        let mut devices: BTreeMap<Option<String>, (Assignment, Vec<HostTraffic>)> =
            of_file.iter().map(|assignment| (assignment.label.clone(), (assignment.clone(), Vec::new()))).collect();
        for traffic in recorded.hosts {
            let assignment = match &naming {
                Naming::ByHost(table) => table.get(&Address::Ip(traffic.ip)).or(table.get(&traffic.host())),
                Naming::ByFile(_) => {
                    of_file.as_ref().filter(|_| own_address.is_none_or(|own| traffic.mac.is_none() || traffic.has(own)))
                }
            };
            let (address, label) = (traffic.host(), assignment.and_then(|assignment| assignment.label.clone()));
            let host = hosts.entry(address).or_insert(Host {
                address,
                label: label.clone(),
                ips: BTreeSet::new(),
                packets: 0,
            });
            host.ips.insert(traffic.ip);
            host.packets += traffic.packets.len();
            match assignment {
                Some(assignment) => {
                    devices.entry(label).or_insert_with(|| (assignment.clone(), Vec::new())).1.push(traffic)
                }
                None => loaded.intake.skip("of a host without a label", traffic.packets.len()),
            }
        }
        let Some(span) = recorded.summary.span else { continue };
        for (assignment, traffic) in devices.into_values() {
            let own_name = if of_file.is_some() { "" } else { assignment.label.as_deref().unwrap_or_default() };
            for mut trace in traces(traffic, span) {
                trace.start = trace.start.filter(|_| recorded.summary.is_dated());
                let mut recording =
                    Recording { name: full_name(&source.name, own_name), trace, ..Recording::default() };
                labels
                    .and_then(|labels| labels.for_path(&source.path, ""))
                    .into_iter()
                    .for_each(|row| row.apply(&mut recording));
                assignment.apply(&mut recording);
                loaded.recordings.push(recording);
            }
        }
    }
    loaded.hosts = hosts.into_values().collect();
    loaded
}

/// One trace over the capture's whole span, or several where its clock jumps.
fn traces(traffic: Vec<HostTraffic>, (first, last): (Timestamp, Timestamp)) -> Vec<Trace> {
    let near = |earlier: Timestamp, later: Timestamp| later.since(earlier) < CLOCK_JUMP;
    let trace = |stretch: Vec<Stamped>| {
        let (start, end) =
            stretch.first().zip(stretch.last()).map_or((first, first), |(start, end)| (start.time, end.time));
        let (start, end) = (if near(first, start) { first } else { start }, if near(end, last) { last } else { end });
        let packets = stretch.into_iter().map(|packet| packet.since(start)).collect();
        Trace { packets, start: Some(start), span: Some(end.since(start)), ..Trace::default() }
    };
    let packets = merged(traffic);
    if packets.is_sorted_by(|a, b| near(a.time, b.time)) {
        return vec![trace(packets)];
    }
    packets.chunk_by(|a, b| near(a.time, b.time)).map(|stretch| trace(stretch.to_vec())).collect()
}
