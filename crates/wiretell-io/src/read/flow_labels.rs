//! The table behind `--labels` for flows. Beside files it may name flows by their ends, and stretches of time.

use std::net::IpAddr;
use std::path::Path;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use wiretell_core::{Protocol, Timestamp};

use super::Labels;
use super::labels::{Assignment, LABEL_COLUMNS, Spellings};
use super::paths::{PATH_COLUMNS, PathTable, normal_path};
use super::times::{Calendar, with_calendar};
use crate::capture::{Address, Found};
use crate::text::{Cells, Header, Table, UNIX_TIME_FROM, exact_nanos, number, whole};
use crate::{Fault, FileError, content};

/// The word that stands for [`ISCX`] where no file has that name.
const ISCX_NAME: &str = "iscx";
/// The files of ISCX VPN-nonVPN 2016 in the 12 classes of Wang et al.'s DeepTraffic, which PERT follows.
const ISCX: &str = include_str!("iscx-vpn-12.csv");

/// The numbers that spreadsheets give the days from 2000 to 2064.
const SERIALS: std::ops::Range<f64> = 36_526.0..60_000.0;

/// What a row asks of a flow. An empty cell asks nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
struct Key {
    /// The number of its path.
    file: Option<usize>,
    addresses: [Option<IpAddr>; 2],
    ports: [Option<u16>; 2],
    protocol: Option<Protocol>,
    /// Whether its times count from the capture's first packet.
    is_relative: bool,
}

impl Key {
    fn filled(self) -> [bool; 7] {
        let ([a, b], [c, d]) = (self.addresses.map(|cell| cell.is_some()), self.ports.map(|cell| cell.is_some()));
        [self.file.is_some(), a, b, c, d, self.protocol.is_some(), self.is_relative]
    }

    fn keeping(self, [file, a, b, c, d, protocol, is_relative]: [bool; 7]) -> Self {
        Self {
            file: self.file.filter(|_| file),
            addresses: [self.addresses[0].filter(|_| a), self.addresses[1].filter(|_| b)],
            ports: [self.ports[0].filter(|_| c), self.ports[1].filter(|_| d)],
            protocol: self.protocol.filter(|_| protocol),
            is_relative,
        }
    }
}

/// A row's stretch of time, in nanoseconds.
#[derive(Debug, Clone, PartialEq)]
struct Stretch {
    start: i64,
    end: i64,
    /// The latest end of this and all that start before it, where a search may stop.
    reach: i64,
    assignment: Assignment,
}

struct Columns {
    path: Option<usize>,
    addresses: [Option<usize>; 2],
    ports: [Option<usize>; 2],
    protocol: Option<usize>,
    times: [Option<usize>; 2],
    nanos: [Option<usize>; 2],
    assignment: [Option<usize>; 3],
}

impl Columns {
    fn find(header: &Header) -> Option<Self> {
        let each = |names: [&[&str]; 2]| names.map(|names| header.find(names));
        let columns = Self {
            path: header.find(PATH_COLUMNS),
            addresses: each([
                &[
                    "srcip",
                    "src",
                    "sourceip",
                    "source",
                    "ipsrc",
                    "srcaddr",
                    "client",
                    "clientip",
                    "ip",
                    "ipaddress",
                    "address",
                ],
                &["dstip", "dst", "destinationip", "destination", "ipdst", "dstaddr", "server", "serverip"],
            ]),
            ports: each([
                &["srcport", "sport", "sourceport", "clientport"],
                &["dstport", "dport", "destinationport", "serverport", "port"],
            ]),
            protocol: header.find(&["protocol", "proto"]),
            times: each([
                &["start", "starttime", "from", "begin", "firsttime"],
                &["end", "endtime", "to", "until", "stop"],
            ]),
            nanos: each([&["startns"], &["endns"]]),
            assignment: [LABEL_COLUMNS, &["group"], &["split", "side"]].map(|names| header.find(names)),
        };
        // A table of hosts alone is a plain label table, which knows hardware addresses too.
        let names_hosts = header.find(&["address", "mac", "macaddress", "macaddr"]).is_some();
        let ends = [columns.addresses[0].filter(|_| !names_hosts), columns.addresses[1]];
        let picks_flows =
            [ends, columns.ports, columns.times, columns.nanos].as_flattened().iter().any(Option::is_some);
        (picks_flows && columns.assignment[0].is_some()).then_some(columns)
    }

    /// A time, and whether it is relative.
    fn time(&self, row: &Cells, end: usize, calendar: Calendar) -> Result<Option<(i64, bool)>, String> {
        let (nanos, text) = (row.get(self.nanos[end]), row.get(self.times[end]));
        let seconds =
            exact_nanos(text.trim_end_matches('s').trim()).filter(|&nanos| nanos as f64 / 1e9 <= UNIX_TIME_FROM);
        Ok(match (nanos, text, seconds) {
            ("", "", _) => None,
            ("", _, Some(nanos)) => Some((nanos, true)),
            ("", ..) => Some((calendar.instant(text)?.0, false)),
            _ => Some((
                nanos
                    .parse()
                    .map_err(|_| format!("{nanos:?} is not whole nanoseconds; a spreadsheet may have rounded it"))?,
                false,
            )),
        })
    }

    /// Nothing for a row about another protocol than TCP and UDP.
    fn key(&self, row: &Cells) -> Result<Option<Key>, String> {
        let cell = |column| Some(row.get(column)).filter(|text| !["", "*"].contains(text));
        let address = |text: &str| text.parse().map_err(|_| format!("{text:?} is not an IP address"));
        let port = |text: &str| {
            whole(text).ok().and_then(|port| port.try_into().ok()).ok_or(format!("{text:?} is not a port"))
        };
        let [source, destination] = self.addresses.map(|column| cell(column).map(address).transpose());
        let [from, to] = self.ports.map(|column| cell(column).map(port).transpose());
        let protocol = match cell(self.protocol).map(str::to_lowercase).as_deref().map(|text| (text, whole(text))) {
            None => None,
            Some(("tcp", _) | (_, Ok(6))) => Some(Protocol::Tcp),
            Some(("udp", _) | (_, Ok(17))) => Some(Protocol::Udp),
            Some((other, number)) if number.is_ok() || other.contains("icmp") => return Ok(None),
            Some((other, _)) => return Err(format!("protocol is {other:?}; write `tcp` or `udp`")),
        };
        Ok(Some(Key { addresses: [source?, destination?], ports: [from?, to?], protocol, ..Key::default() }))
    }
}

/// The number of each path, and the rows.
type Rows = (HashMap<String, usize>, HashMap<Key, Vec<Stretch>>);

fn rows(table: &Table, columns: &Columns, calendar: Calendar) -> Result<Rows, Fault> {
    let (mut spellings, (mut files, mut rows)) = (Spellings::default(), Rows::default());
    let mut are_serials = None;
    table.rows(|row| {
        let assignment = spellings.assignment(row, columns.assignment)?;
        let Some(key) = columns.key(row)?.filter(|_| assignment.label.is_some()) else { return Ok(()) };
        let (start, end) = (columns.time(row, 0, calendar)?, columns.time(row, 1, calendar)?);
        if start.zip(end).is_some_and(|(start, end)| start.1 != end.1 || start.0 > end.0) {
            return Err(
                "the end must follow the start, and be of the same kind: seconds into the capture, or a date".into()
            );
        }
        let bare = columns.times.map(|column| row.get(column)).into_iter().filter(|text| !text.is_empty());
        bare.for_each(|text| {
            are_serials = Some(are_serials != Some(false) && number(text).is_some_and(|days| SERIALS.contains(&days)))
        });
        let (path, next) = (normal_path(row.name(columns.path)), files.len());
        let file = (!path.is_empty()).then(|| *files.entry(path).or_insert(next));
        let key = Key { file, is_relative: start.or(end).is_some_and(|time| time.1), ..key };
        let (start, end) = (start.map_or(i64::MIN, |time| time.0), end.map_or(i64::MAX, |time| time.0));
        rows.entry(key).or_default().push(Stretch { start, end, reach: end, assignment });
        Ok(())
    })?;
    if are_serials == Some(true) {
        return Err(Fault::content(
            "its times could be a spreadsheet's day numbers; write dates, or seconds with an s, as in 43000s",
        ));
    }
    for stretches in rows.values_mut() {
        // Of equals, the first row is found first.
        stretches.reverse();
        stretches.sort_by_key(|stretch| (stretch.start, std::cmp::Reverse(stretch.end)));
        (1..stretches.len()).for_each(|at| stretches[at].reach = stretches[at].end.max(stretches[at - 1].reach));
    }
    Ok((files, rows))
}

/// A label table for flows.
#[derive(Debug, Clone, Default)]
pub struct FlowLabels {
    /// The table, if it names only files or hosts.
    pub(super) plain: Labels,
    files: PathTable<usize>,
    rows: HashMap<Key, Vec<Stretch>>,
    /// Which cells the rows fill, those that ask most first.
    shapes: Vec<[bool; 7]>,
}

impl FlowLabels {
    /// Reads a table, or the built-in one for `iscx`. Times that name no offset are in `zone`.
    pub fn read(path: &Path, zone: Option<&TimeZone>) -> Result<Self, FileError> {
        let is_built_in = path.as_os_str().eq_ignore_ascii_case(ISCX_NAME) && !path.is_file();
        let text = if is_built_in { Ok(ISCX.into()) } else { content::open_text(path) };
        text.and_then(|text| Self::parse(&text, zone)).map_err(|fault| fault.in_file(path))
    }

    fn parse(text: &str, zone: Option<&TimeZone>) -> Result<Self, Fault> {
        let Some((table, columns)) = Table::find(text, Columns::find) else {
            return Ok(Self { plain: Labels::parse(text)?, ..Self::default() });
        };
        let (paths, rows) = with_calendar(zone, |calendar| rows(&table, &columns, calendar))?;
        if rows.is_empty() {
            return Err(Fault::content("no row gives a TCP or UDP flow a label"));
        }
        let (mut files, mut paths) = (PathTable::default(), Vec::from_iter(paths));
        paths.sort_by_key(|path| path.1);
        paths.into_iter().try_for_each(|(path, number)| files.add(path, number)).map_err(Fault::Content)?;
        let mut shapes: Vec<[bool; 7]> = rows.keys().map(|key| key.filled()).collect();
        shapes.sort_by_key(|&shape| std::cmp::Reverse((shape.iter().filter(|&&is_filled| is_filled).count(), shape)));
        shapes.dedup();
        Ok(Self { plain: Labels::default(), files, rows, shapes })
    }

    pub(super) fn is_table(text: &str) -> bool {
        Table::find(text, Columns::find).is_some()
    }

    /// Whether it gives labels, so that a flow without a row has none.
    pub(super) fn gives_labels(&self) -> bool {
        !self.rows.is_empty() || !self.plain.addresses.is_empty() || self.plain.labels_paths()
    }

    /// Finds the row of each flow of one capture, whose first packet came at `opened`. Either end may be the source.
    pub(super) fn for_capture<'a>(
        &'a self,
        file: &Path,
        opened: Timestamp,
    ) -> impl Fn(&Found) -> Option<&'a Assignment> + use<'a> {
        let mut files = Vec::new();
        self.files.find(file, "", |&number| (files.push(Some(number)), false).1);
        move |found| {
            let (ends, start) = (found.trace.flow.as_ref()?.ends, found.trace.start?.0);
            let of_key = |key: Key| {
                let (stretches, time) =
                    (self.rows.get(&key)?, if key.is_relative { start.saturating_sub(opened.0) } else { start });
                let begun = &stretches[..stretches.partition_point(|stretch| stretch.start <= time)];
                begun.iter().rev().take_while(|stretch| stretch.reach >= time).find(|stretch| stretch.end >= time)
            };
            let of_shape = |&shape: &[bool; 7]| {
                let whole = |file, ends: [std::net::SocketAddr; 2]| Key {
                    file,
                    addresses: ends.map(|end| Some(end.ip())),
                    ports: ends.map(|end| Some(end.port())),
                    protocol: found.trace.packets.first().map(|packet| packet.protocol),
                    is_relative: false,
                };
                (if shape[0] { &files[..] } else { &[None] }).iter().find_map(|&file| {
                    let both_ways = [[ends[1], ends[0]], ends].map(|ends| of_key(whole(file, ends).keeping(shape)));
                    both_ways.into_iter().flatten().max_by_key(|stretch| stretch.start)
                })
            };
            let hosts = found.macs.into_iter().flatten().map(Address::Mac).chain(ends.map(|end| Address::Ip(end.ip())));
            let of_host = |host| self.plain.addresses.iter().find(|row| row.0 == host).map(|row| &row.1);
            self.shapes
                .iter()
                .find_map(of_shape)
                .map(|stretch| &stretch.assignment)
                .or_else(|| hosts.into_iter().find_map(of_host))
        }
    }
}
