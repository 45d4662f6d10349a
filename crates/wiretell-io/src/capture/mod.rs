//! Captures and packet tables, as a stream of IP packets.

mod address;
mod container;
mod conversations;
mod copies;
mod decode;
mod dissect;
mod export;
pub mod flows;
mod home;

use std::net::IpAddr;
use std::path::Path;

use serde::Serialize;
use wiretell_core::{Intake, Timestamp};

pub use self::address::{Address, Mac};
pub(crate) use self::container::is_capture;
pub(crate) use self::conversations::{Found, conversations};
use self::copies::Copies;
use self::decode::Skip;
pub(crate) use self::home::{HostTraffic, Observer, Recorded, Stamped, merged, record};
use crate::Fault;
use crate::content::{self, Content};

/// IP's number for TCP.
pub const TCP: u8 = 6;
/// IP's number for UDP.
pub const UDP: u8 = 17;

const TABLE: &str = "packet table";

/// The outermost IP packet of a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Datagram {
    /// When it was captured.
    pub time: Timestamp,
    /// The frame's original length, link header included.
    pub wire_bytes: u32,
    /// The IP packet's length, header included and Ethernet padding not.
    pub ip_bytes: u32,
    /// What follows the TCP or UDP header, or else the IP headers.
    pub payload_bytes: u32,
    /// Source and destination, where the link layer has them.
    pub macs: [Option<Mac>; 2],
    /// Source and destination.
    pub addresses: [IpAddr; 2],
    /// Source and destination; 0 where there are none.
    pub ports: [u16; 2],
    /// The protocol after any IPv6 extension headers.
    pub protocol: u8,
    /// TCP's flags; 0 for other protocols.
    pub tcp_flags: u8,
    /// Its part in a fragmented datagram.
    pub fragment: Fragment,
}

/// What a packet holds beyond its headers' figures. A table of packets has none of it.
#[derive(Default, Clone, Copy)]
struct Cargo<'a> {
    link_type: u16,
    /// TCP's sequence number.
    sequence: u32,
    /// As much of the payload as was captured.
    payload: &'a [u8],
}

/// Whether a packet is a fragment, and of which datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fragment {
    /// It is whole.
    No,
    /// It has the transport header.
    First(u32),
    /// It has none.
    Later(u32),
}

/// What a capture holds, counted as TShark counts, copies included.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// `pcap`, `pcapng` or `packet table`.
    pub format: &'static str,
    /// Frames.
    pub packets: u64,
    /// The sum of their original lengths.
    pub wire_bytes: u64,
    /// Frames that hold IP.
    pub ip_packets: u64,
    /// Those whose outermost IP packet holds a TCP header.
    pub tcp_packets: u64,
    /// Those whose outermost IP packet holds a UDP header.
    pub udp_packets: u64,
    /// The time of the first frame that has one, in file order.
    pub first_time_ns: Option<Timestamp>,
    /// The time of the last frame that has one, in file order.
    pub last_time_ns: Option<Timestamp>,
    /// IP packets that repeat one seen on another interface.
    pub copies: u64,
    /// Frames with an earlier time than the one before.
    pub steps_back: u64,
    /// IP packets of over 1,500 bytes, which segmentation offload makes.
    pub oversized: u64,
    /// The earliest and latest time.
    #[serde(skip)]
    pub span: Option<(Timestamp, Timestamp)>,
    /// Frames that were not handed on, by reason, copies aside.
    #[serde(skip)]
    skipped: [u64; Skip::ALL.len()],
    /// Why the file was not read to its end.
    #[serde(skip)]
    pub cut_short: Option<String>,
}

impl Summary {
    /// Counts a frame, and gives its IP packet if it has one and a time.
    #[inline]
    fn count<T>(
        &mut self,
        time: Option<Timestamp>,
        wire_bytes: u32,
        decoded: Result<(Datagram, T), Skip>,
    ) -> Option<(Datagram, T)> {
        self.packets += 1;
        self.wire_bytes += u64::from(wire_bytes);
        if let Some(time) = time {
            self.steps_back += u64::from(self.last_time_ns.replace(time).is_some_and(|before| time < before));
            self.first_time_ns.get_or_insert(time);
            self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        if let Ok((datagram, _)) = &decoded {
            let has_header = !matches!(datagram.fragment, Fragment::Later(_));
            self.ip_packets += 1;
            self.tcp_packets += u64::from(has_header && datagram.protocol == TCP);
            self.udp_packets += u64::from(has_header && datagram.protocol == UDP);
            self.oversized += u64::from(datagram.ip_bytes > 1500);
        }
        let timed = decoded.and_then(|decoded| time.map(|_| decoded).ok_or(Skip::NoTime));
        timed.map_err(|reason| self.skipped[reason as usize] += 1).ok()
    }

    /// Whether its times are on a clock that other files share. A table's may count from the start of its capture.
    pub(crate) fn is_dated(&self) -> bool {
        self.format != TABLE
            || self.span.is_some_and(|(first, _)| first.since(Timestamp(0)) > crate::text::UNIX_TIME_FROM)
    }

    /// The account of this file, before its packets are sorted into traces.
    pub fn intake(&self, name: &str) -> Intake {
        let mut intake =
            Intake { files: [(self.format.to_owned(), 1)].into(), packets_read: self.packets, ..Intake::default() };
        intake.skip("copy from another interface", self.copies as usize);
        Skip::ALL.iter().zip(self.skipped).for_each(|(reason, count)| intake.skip(reason.text(), count as usize));
        if let Some(reason) = &self.cut_short {
            intake.problem(name, format!("{reason}; its {} whole packets are used", self.packets));
        } else if self.packets == 0 {
            intake.problem(name, "the capture holds no packets");
        } else if self.skipped[Skip::LinkType as usize] == self.packets {
            intake.problem(name, "its link type is not supported");
        }
        intake
    }
}

/// A file that holds packets with addresses.
pub(crate) enum Capture<'a> {
    Binary(Box<dyn std::io::Read>),
    Table(export::Export<'a>),
}

impl<'a> Capture<'a> {
    pub fn from_text(text: &'a str) -> Option<Self> {
        export::Export::find(text).map(Self::Table)
    }

    /// Hands on each IP packet once, in file order.
    pub fn read(self, mut visit: impl FnMut(&Datagram)) -> Result<Summary, Fault> {
        self.read_with_cargo(|datagram, _| visit(datagram))
    }

    fn read_with_cargo(self, mut visit: impl FnMut(&Datagram, Cargo)) -> Result<Summary, Fault> {
        let (mut summary, mut copies) = (Summary::default(), Copies::default());
        let mut take =
            |summary: &mut Summary, counted: Option<(Datagram, (Option<copies::Sighting>, Cargo))>| match counted {
                Some((datagram, (Some(sighting), _))) if copies.is_copy(datagram.time, sighting) => summary.copies += 1,
                Some((datagram, (_, cargo))) => visit(&datagram, cargo),
                None => {}
            };
        match self {
            Self::Binary(reader) => {
                (summary.format, summary.cut_short) = container::read(reader, |frame| {
                    let counted = summary.count(frame.time, frame.wire_bytes, decode::decode(frame));
                    take(&mut summary, counted);
                })?;
            }
            Self::Table(export) => {
                summary.format = TABLE;
                summary.cut_short = export.read(|time, wire_bytes, decoded| {
                    let decoded = decoded.map(|(datagram, sighting)| (datagram, (sighting, Cargo::default())));
                    let counted = summary.count(time, wire_bytes, decoded);
                    take(&mut summary, counted);
                })?;
            }
        }
        Ok(summary)
    }
}

/// Hands on each IP packet of a capture or packet table once, in file order.
pub fn read_packets(path: &Path, visit: impl FnMut(&Datagram)) -> Result<Summary, Fault> {
    let no_addresses =
        || Fault::content("not a capture, nor a table of packets with addresses (tshark needs -E header=y)");
    match content::open(path)? {
        Content::Capture(reader) => Capture::Binary(reader).read(visit),
        Content::Text(bytes) => Capture::from_text(&content::decode(&bytes)).ok_or_else(no_addresses)?.read(visit),
        Content::Zip(_) => Err(no_addresses()),
    }
}
