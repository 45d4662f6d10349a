//! Traces in a table with named columns.

use foldhash::HashMap;
use wiretell_core::{Direction, Packet, Protocol, Recording, Side, Timestamp, Trace, folded};

use super::TraceFile;
use super::labels::side;
use super::trace_text::{file, finish, marked, signed};
use crate::Fault;
use crate::text::{Header, Table, number, whole};

pub(super) struct Columns {
    time: usize,
    /// Units of time in a second.
    per_second: f64,
    size: Option<usize>,
    direction: Option<usize>,
    protocol: Option<usize>,
    trace: Option<usize>,
    label: Option<usize>,
    group: Option<usize>,
    side: Option<usize>,
    start: Option<usize>,
    count: usize,
}

impl Columns {
    pub fn find(header: &Header) -> Option<Self> {
        const UNITS: [(&[&str], f64); 4] = [
            (&["", "s", "sec", "seconds"], 1.0),
            (&["ms", "milliseconds"], 1e3),
            (&["us", "µs", "microseconds"], 1e6),
            (&["ns", "nanoseconds"], 1e9),
        ];
        let stems = ["time", "timestamp", "ts", "t", "relativetime", "reltime", "timerelative", "elapsed", ""];
        let spelt = UNITS.iter().flat_map(|(names, scale)| {
            names.iter().flat_map(move |unit| stems.map(|stem| (format!("{stem}{unit}"), *scale)))
        });
        let (time, scale) = spelt
            .filter(|(name, _)| !name.is_empty())
            .find_map(|(name, scale)| Some((header.find(&[&name])?, scale)))?;
        let remarked = header.remark(time).and_then(|remark| UNITS.iter().find(|(names, _)| names.contains(&&*remark)));
        let columns = Self {
            time,
            per_second: remarked.map_or(scale, |unit| unit.1),
            size: header.find(&[
                "size",
                "signedsize",
                "length",
                "len",
                "bytes",
                "sizebytes",
                "packetsize",
                "pktsize",
                "packetlength",
            ]),
            direction: header.find(&["direction", "dir"]),
            protocol: header.find(&["protocol", "proto"]),
            trace: header.find(&["trace", "traceid"]),
            label: header.find(&["label", "class", "site"]),
            group: header.find(&["group"]),
            side: header.find(&["split"]),
            start: header.find(&["startns"]),
            count: header.len(),
        };
        columns.size.or(columns.direction).map(|_| columns)
    }
}

fn direction(text: &str) -> Result<Direction, String> {
    let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let outgoing =
        ["out", "outgoing", "outbound", "up", "upstream", "upload", "s", "sn", "sp", "sent", "send", "tx", "+"];
    let incoming =
        ["in", "incoming", "inbound", "down", "downstream", "download", "r", "rn", "rp", "received", "recv", "rx", "-"];
    match text {
        "out" | "1" => Ok(Direction::Out),
        "in" | "-1" => Ok(Direction::In),
        _ if is_any(&outgoing) => Ok(Direction::Out),
        _ if is_any(&incoming) || number(text) == Some(-1.0) => Ok(Direction::In),
        _ if number(text) == Some(1.0) => Ok(Direction::Out),
        _ => Err(format!("direction is {text:?}; write `out` or `in`, or 1 or -1")),
    }
}

/// Whether the last trace is one row of sums, as a spreadsheet puts below a table: called a total, or alone in having
/// neither name nor label.
fn ends_in_total(recordings: &[Recording]) -> bool {
    let [_, .., last] = recordings else { return false };
    let said = folded(&format!("{}{}", last.name, last.label.as_deref().unwrap_or_default()));
    last.trace.packets.len() == 1 && ["", "total", "totals", "grand total", "sum"].contains(&said.trim_end_matches(':'))
}

/// Traces in the order in which their first rows come.
#[derive(Default)]
struct Gathered {
    recordings: Vec<Recording>,
    places: HashMap<String, usize>,
}

impl Gathered {
    /// The place of a trace, which for a new one is past the end.
    fn place(&mut self, name: &str, label: &str) -> usize {
        *self.places.entry(format!("{label}\n{name}")).or_insert(self.recordings.len())
    }

    fn join(&mut self, later: Self) {
        for recording in later.recordings {
            let place = self.place(&recording.name, recording.label.as_deref().unwrap_or_default());
            match self.recordings.get_mut(place) {
                Some(earlier) => earlier.trace.packets.extend(recording.trace.packets),
                None => self.recordings.push(recording),
            }
        }
    }
}

fn gather(table: &Table, columns: &Columns) -> Result<Gathered, Fault> {
    let mut found = Gathered::default();
    let mut current = 0;
    table.rows(|row| {
        if row.filled() > columns.count {
            return Err("the row has more cells than the header; with decimal commas, part cells by `;`".into());
        }
        let (name, label) = (row.name(columns.trace), row.name(columns.label));
        let is_own =
            |recording: &Recording| recording.name == name && recording.label.as_deref().unwrap_or("") == label;
        if !found.recordings.get(current).is_some_and(is_own) {
            current = found.place(name, label);
        }
        if current == found.recordings.len() {
            let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let side: Option<Side> = side(row.get(columns.side))?;
            found.recordings.push(Recording {
                name: name.into(),
                label: given(label),
                group: given(row.name(columns.group)),
                side,
                trace: Trace { start: row.get(columns.start).parse().ok().map(Timestamp), ..Trace::default() },
            });
        }
        let time = row.get(columns.time);
        let time = number(time).ok_or_else(|| format!("time {time:.40?} is not a number"))? / columns.per_second;
        let mut packet = signed(time, columns.size.map_or(Ok(1), |size| whole(row.get(size)))?);
        if let Some(column) = columns.direction {
            packet = marked(Packet { direction: direction(row.get(column))?, ..packet }, row.get(column));
        }
        if row.get(columns.protocol).eq_ignore_ascii_case("udp") || row.get(columns.protocol) == "17" {
            packet.protocol = Protocol::Udp;
        }
        found.recordings[current].trace.packets.push(packet);
        Ok(())
    })?;
    found.recordings.iter_mut().for_each(|recording| recording.trace.packets.shrink_to_fit());
    Ok(found)
}

pub(super) fn read_table(table: &Table, columns: &Columns) -> Result<TraceFile, Fault> {
    let mut found = Gathered::default();
    table.in_parts(|part| gather(part, columns), |part| found.join(part))?;
    let mut recordings = found.recordings;
    recordings.truncate(recordings.len() - usize::from(ends_in_total(&recordings)));
    let known =
        [columns.size, columns.protocol, columns.trace, columns.label, columns.group, columns.side, columns.start];
    let all_out = || {
        recordings
            .iter()
            .flat_map(|recording| &recording.trace.packets)
            .all(|packet| packet.is_out() || packet.size == 0)
    };
    if columns.direction.is_none()
        && columns.count > 1 + known.iter().flatten().count()
        && !recordings.is_empty()
        && all_out()
    {
        return Err(Fault::content(
            "no size is negative and no column is named `direction`; name the one that gives it",
        ));
    }
    for recording in &mut recordings {
        let Trace { packets, start, .. } = std::mem::take(&mut recording.trace);
        let first = packets.iter().map(|packet| packet.time).fold(f64::INFINITY, f64::min);
        recording.trace = finish(packets)?;
        recording.trace.start = start.map(|start| start.plus(first)).or(recording.trace.start);
    }
    file("trace table", recordings)
}
