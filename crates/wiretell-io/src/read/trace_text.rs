//! Traces as text: Wang's and k-FP's two columns, and Maybenot's logs.

use wiretell_core::{CELL_BYTES, Direction, Intake, Packet, Recording, SizeUnit, Timestamp, Trace, units};

use super::TraceFile;
use super::trace_table::{Columns, read_table};
use crate::Fault;
use crate::text::{Table, UNIX_TIME_FROM, lines, number, whole};

pub(super) const MAYBENOT: &str = "Maybenot log";
/// The size with which FRONT's simulator marks its dummy cells.
const DUMMY_MARK: u32 = 888;
/// Set in a size while a file is read, where a word such as `sp` marks a dummy. Sizes are below it.
const MARKED: u32 = 1 << 31;
/// The longest trace: ten years.
const MAX_SECONDS: f64 = 3.2e8;
/// Lines of title that may stand above the data.
const TITLE_LINES: usize = 20;

/// Puts packets in order of time from 0, and tells cells from bytes.
pub(super) fn finish(mut packets: Vec<Packet>) -> Result<Trace, Fault> {
    if !packets.is_sorted_by(|a, b| a.time <= b.time) {
        packets.sort_by(|a, b| a.time.total_cmp(&b.time));
    }
    let (first, last) = packets.first().zip(packets.last()).map_or((0.0, 0.0), |(first, last)| (first.time, last.time));
    if first.abs() > 9e9 || last - first > MAX_SECONDS {
        return Err(Fault::content(format!(
            "a time of {last} cannot be seconds; name the unit in a header, as in `time (ms),size`"
        )));
    }
    // An observer cannot tell a dummy from a real cell, so neither may a model.
    let is_cells = packets.iter().all(|packet| [1, DUMMY_MARK].contains(&(packet.size & !MARKED)))
        && packets.iter().any(|packet| packet.size == 1);
    let is_dummy = |packet: &Packet| packet.size >= MARKED || (is_cells && packet.size == DUMMY_MARK);
    let dummies = if packets.iter().any(is_dummy) { packets.iter().map(is_dummy).collect() } else { Vec::new() };
    for packet in &mut packets {
        (packet.time, packet.size) = (packet.time - first, if is_cells { CELL_BYTES } else { packet.size & !MARKED });
    }
    packets.shrink_to_fit();
    let start = (first > UNIX_TIME_FROM).then(|| Timestamp(units::nanos(first)));
    Ok(Trace {
        packets,
        start,
        dummies,
        unit: if is_cells { SizeUnit::Cells } else { SizeUnit::Bytes },
        ..Trace::default()
    })
}

pub(super) fn file(format: &'static str, recordings: Vec<Recording>) -> Result<TraceFile, Fault> {
    let packets_read = recordings.iter().map(|recording| recording.trace.packets.len() as u64).sum();
    if packets_read == 0 {
        return Err(Fault::content(
            "no packets found; a trace has lines of `seconds<TAB>signed size`, or a header that names its time and size",
        ));
    }
    Ok(TraceFile { format, recordings, intake: Intake { packets_read, ..Intake::default() } })
}

pub(super) fn starts_with_data(text: &str) -> bool {
    lines(text).next().is_some_and(|line| plain_line(line).is_ok())
}

pub(super) fn read(text: &str) -> Result<TraceFile, Fault> {
    match (!starts_with_data(text)).then(|| Table::find(text, Columns::find)).flatten() {
        Some((table, columns)) => read_table(&table, &columns),
        None => read_plain(text),
    }
}

pub(super) fn signed(time: f64, size: i64) -> Packet {
    Packet::new(time, if size > 0 { Direction::Out } else { Direction::In }, size.unsigned_abs() as u32)
}

/// The packet, marked if its direction is written as Maybenot writes a dummy's.
pub(super) fn marked(packet: Packet, direction: &str) -> Packet {
    let is_dummy = ["sp", "rp"].iter().any(|mark| mark.eq_ignore_ascii_case(direction));
    Packet { size: packet.size | if is_dummy { MARKED } else { 0 }, ..packet }
}

/// The usual line, `seconds<TAB>size`, without cutting it into cells: this is most of the time spent reading.
#[inline]
fn usual_line(text: &[u8]) -> Option<(Packet, &[u8])> {
    let (time, length): (f64, usize) =
        fast_float2::parse_partial(text).ok().filter(|(time, _): &(f64, usize)| time.is_finite())?;
    let [b'\t' | b' ', rest @ ..] = &text[length..] else { return None };
    let negative = rest.first() == Some(&b'-');
    let rest = &rest[usize::from(negative)..];
    let digits = rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
    let size = rest[..digits].iter().fold(0, |size, digit| size * 10 + i64::from(digit - b'0'));
    let (1.., [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..]) = (digits, &rest[digits..]) else { return None };
    Some((signed(time, if negative { -size } else { size }), rest))
}

/// A line without a header, and whether it is Maybenot's.
fn plain_line(line: &str) -> Result<(Packet, bool), String> {
    let line = line.trim();
    let separator = ['\t', ';', '|'].into_iter().find(|&separator| line.contains(separator));
    let separator =
        separator.unwrap_or(if line.contains(", ") || line.contains(" ,") || !line.contains(' ') { ',' } else { ' ' });
    let mut cells = line.split(separator).map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty());
    let [Some(time), Some(second), third, fourth] = std::array::from_fn(|_| cells.next()) else {
        return Err(format!("{line:.40?} is not a time and a signed size"));
    };
    let time = number(time).ok_or_else(|| format!("time {time:.40?} is not a number"))?;
    match (second.as_bytes(), third, fourth) {
        (
            [way @ (b's' | b'r' | b'S' | b'R')] | [way @ (b's' | b'r' | b'S' | b'R'), b'n' | b'p' | b'N' | b'P'],
            size,
            None,
        ) => {
            let size = size.map_or(Ok(1), whole)?.abs();
            Ok((marked(signed(time / 1e9, if way.eq_ignore_ascii_case(&b's') { size } else { -size }), second), true))
        }
        (_, None, _) => Ok((signed(time, whole(second)?), false)),
        _ => Err("more than two columns need a header, such as `time,size,direction`".into()),
    }
}

fn read_plain(text: &str) -> Result<TraceFile, Fault> {
    let (mut packets, mut format) = (Vec::with_capacity(text.len() / 12), "trace");
    let (mut rest, mut number) = (text.as_bytes(), 0);
    while !rest.is_empty() {
        number += 1;
        if let Some((packet, after)) = usual_line(rest) {
            packets.push(packet);
            rest = after;
            continue;
        }
        let line = lines(&text[text.len() - rest.len()..]).next().unwrap_or_default();
        let after = &rest[line.len()..];
        rest = after.strip_prefix(b"\r\n").or(after.get(1..)).unwrap_or_default();
        let is_blank =
            line.starts_with('#') || line.chars().all(|c| c.is_whitespace() || c.is_control() || ",;|\"".contains(c));
        // A row whose time is spoilt, such as `n/a<TAB>557`, is no title.
        let has_size = || {
            line.split(['\t', ';', ',']).nth(1).is_some_and(|second| whole(second.trim()).is_ok())
                && !line.contains(", ")
        };
        let is_title = || {
            !line.trim_start_matches([' ', '\t', '"']).starts_with(|c: char| c.is_ascii_digit() || "-.".contains(c))
                && !has_size()
        };
        match if is_blank { continue } else { plain_line(line) } {
            Ok((packet, is_maybenot)) => {
                packets.push(packet);
                format = if is_maybenot { MAYBENOT } else { format };
            }
            Err(_) if packets.is_empty() && is_title() && number > TITLE_LINES => break,
            Err(_) if packets.is_empty() && is_title() => {}
            Err(reason) => return Err(Fault::Line { line: number, reason }),
        }
    }
    file(format, vec![Recording { trace: finish(packets)?, ..Recording::default() }])
}
