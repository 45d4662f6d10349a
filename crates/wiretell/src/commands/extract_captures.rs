//! `extract packets` and `extract flows`.

use std::hash::Hash;

use foldhash::HashMap;
use wiretell_core::{Intake, Result};
use wiretell_io::capture::flows::{Flow, FlowTable, Timeouts};
use wiretell_io::capture::{Fragment, Summary, read_packets};
use wiretell_io::write::Kind::{Integer, Text};
use wiretell_io::write::{Kind, Rows};
use wiretell_io::{Fault, Source, discover};

use super::Written;
use crate::args::CaptureArgs;
use crate::console::Console;
use crate::load::check_not_input;
use crate::output::table_format;

/// Addresses as text. Formatting one costs more than the rest of its row, and a capture has few.
struct Spellings<T>(HashMap<T, String>);

impl<T: Copy + Eq + Hash + ToString> Spellings<T> {
    const MOST: usize = 1 << 16;

    fn new() -> Self {
        Self(HashMap::default())
    }

    #[inline]
    fn of(&mut self, address: T) -> &str {
        if self.0.len() == Self::MOST {
            self.0.clear();
        }
        self.0.entry(address).or_insert_with(|| address.to_string())
    }
}

/// Writes one table from all captures. `rows_of` gives a capture's summary and the rows that it made.
fn extract(
    args: &CaptureArgs,
    (columns, what): (&[(&str, Kind)], &str),
    console: &Console,
    rows_of: impl Fn(&Source, &mut Rows, &mut usize) -> Result<Summary, Fault> + Sync,
) -> Result<()> {
    table_format(&args.output)?;
    let sources = discover(&args.paths, &[])?;
    check_not_input(&args.output, sources.iter().map(|source| &source.path))?;
    console.count("reading", sources.len());
    let fill = |part: usize, out: &mut Rows| {
        let mut rows = 0;
        let summary = rows_of(&sources[part], out, &mut rows);
        console.tick();
        (summary, rows)
    };
    let (mut intake, mut total) = (Intake::default(), 0);
    let written = console.write_table(&args.output, columns, sources.len(), fill, |parts| {
        for (source, (summary, rows)) in sources.iter().zip(parts) {
            match summary {
                Ok(summary) => intake.merge(summary.intake(&source.name)),
                // Its first rows are in the table already, which would pass for the whole file.
                Err(fault) if *rows > 0 => {
                    return Err(Fault::Content(format!("not written, because of {}: {fault}", source.name)));
                }
                Err(fault) => intake.problem(&source.name, fault),
            }
            total += rows;
        }
        if intake.files.is_empty() {
            Err(Fault::Content("not written, because no capture could be read".into()))
        } else {
            Ok(())
        }
    });
    console.warn_of(&intake);
    written?;
    Written::new(&args.output, (total, what), intake).print(String::new(), console)
}

pub fn packets(args: &CaptureArgs, console: &Console) -> Result<()> {
    let columns = [
        ("file", Text),
        ("time_ns", Integer),
        ("src_mac", Text),
        ("dst_mac", Text),
        ("src_ip", Text),
        ("dst_ip", Text),
        ("src_port", Integer),
        ("dst_port", Integer),
        ("protocol", Integer),
        ("wire_bytes", Integer),
        ("ip_bytes", Integer),
        ("payload_bytes", Integer),
        ("tcp_flags", Integer),
        ("later_fragment", Integer),
    ];
    extract(args, (&columns, "packets"), console, |source, out, rows| {
        let (mut macs, mut ips) = (Spellings::new(), Spellings::new());
        read_packets(&source.path, |packet| {
            out.text(&source.name).integer(packet.time.0);
            packet.macs.iter().for_each(|mac| _ = out.text(mac.map_or("", |mac| macs.of(mac))));
            packet.addresses.iter().for_each(|&address| _ = out.text(ips.of(address)));
            out.integer(packet.ports[0]).integer(packet.ports[1]).integer(packet.protocol);
            out.integer(packet.wire_bytes)
                .integer(packet.ip_bytes)
                .integer(packet.payload_bytes)
                .integer(packet.tcp_flags);
            out.integer(matches!(packet.fragment, Fragment::Later(_)));
            *rows += 1;
        })
    })
}

pub fn flows(args: &CaptureArgs, timeouts: Timeouts, console: &Console) -> Result<()> {
    let columns = [
        ("file", Text),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("src_ip", Text),
        ("dst_ip", Text),
        ("src_port", Integer),
        ("dst_port", Integer),
        ("protocol", Integer),
        ("src_packets", Integer),
        ("dst_packets", Integer),
        ("src_ip_bytes", Integer),
        ("dst_ip_bytes", Integer),
        ("src_payload_bytes", Integer),
        ("dst_payload_bytes", Integer),
        ("longest_gap_ns", Integer),
    ];
    extract(args, (&columns, "flows"), console, |source, out, rows| {
        let (mut table, mut ips) = (FlowTable::new(timeouts), Spellings::new());
        let mut write = |flow: Flow| {
            out.text(&source.name).integer(flow.start.0).integer(flow.end.0);
            flow.addresses.iter().for_each(|&address| _ = out.text(ips.of(address)));
            out.integer(flow.ports[0]).integer(flow.ports[1]).integer(flow.protocol);
            [flow.packets, flow.ip_bytes, flow.payload_bytes]
                .as_flattened()
                .iter()
                .for_each(|&count| _ = out.integer(count));
            out.integer(flow.longest_gap);
            *rows += 1;
        };
        let summary = read_packets(&source.path, |packet| _ = table.add(packet, &mut write))?;
        table.finish().into_iter().for_each(write);
        Ok(summary)
    })
}
