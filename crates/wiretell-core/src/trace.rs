use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::units::nanos;
use crate::{Conversation, Seconds, Timestamp};

/// The size of a Tor cell. Traces that only count cells get this size, so costs are always in bytes.
pub const CELL_BYTES: u32 = 512;

/// Which way a packet goes, seen from the client or the home.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Towards the Internet.
    Out,
    /// From the Internet.
    In,
}

impl Direction {
    /// Both directions, in the order of [`Direction::index`].
    pub const BOTH: [Self; 2] = [Self::Out, Self::In];

    /// The place of this direction in a pair.
    #[inline]
    pub fn index(self) -> usize {
        self as usize
    }

    /// +1 for outgoing and -1 for incoming, as the literature signs sizes.
    #[inline]
    pub fn sign(self) -> f64 {
        1.0 - 2.0 * f64::from(self as u8)
    }

    /// `out` or `in`.
    pub fn name(self) -> &'static str {
        ["out", "in"][self.index()]
    }
}

/// The transport that an observer sees. Traces that do not say, and tunnels, count as TCP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Protocol {
    /// TCP.
    #[default]
    Tcp,
    /// UDP.
    Udp,
}

/// What an observer sees of one packet.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Packet {
    /// Time since the start of its trace.
    pub time: Seconds,
    /// Bytes: the IP packet's length, where it comes from a capture.
    pub size: u32,
    /// Which way it goes.
    pub direction: Direction,
    /// Its transport.
    pub protocol: Protocol,
}

impl Packet {
    /// A packet of the default protocol.
    #[inline]
    pub fn new(time: Seconds, direction: Direction, size: u32) -> Self {
        Self { time, size, direction, protocol: Protocol::default() }
    }

    /// Whether it goes towards the Internet.
    #[inline]
    pub fn is_out(&self) -> bool {
        self.direction == Direction::Out
    }

    /// The size as trace files write it: in `unit`, and negative when incoming.
    #[inline]
    pub fn signed_size(&self, unit: SizeUnit) -> f64 {
        self.direction.sign() * f64::from(self.size) / f64::from(unit.bytes())
    }

    /// A hash that is equal for equal lists of packets, and stable between releases.
    pub fn fingerprint(packets: &[Self]) -> u64 {
        let mut hash = Xxh3Default::new();
        let mut bytes = Vec::new();
        for chunk in packets.chunks(256) {
            bytes.clear();
            for packet in chunk {
                bytes.extend(nanos(packet.time).to_le_bytes());
                bytes.extend((u64::from(packet.size) << 1 | packet.direction as u64).to_le_bytes());
            }
            hash.update(&bytes);
        }
        hash.digest()
    }
}

/// What the sizes of a trace counted at its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SizeUnit {
    /// Bytes.
    #[default]
    Bytes,
    /// Tor cells, each held as [`CELL_BYTES`].
    Cells,
}

impl SizeUnit {
    /// Bytes in one unit.
    #[inline]
    pub fn bytes(self) -> u32 {
        match self {
            Self::Bytes => 1,
            Self::Cells => CELL_BYTES,
        }
    }
}

/// What an observer sees of one page load, flow or device.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Trace {
    /// Packets in order of time, which starts at 0.
    pub packets: Vec<Packet>,
    /// When time 0 was, where the source says. Splits use it; models never see it.
    pub start: Option<Timestamp>,
    /// How long the observer listened, where that does not depend on the traffic. A page load has none.
    pub span: Option<Seconds>,
    /// What its sizes counted at the source.
    pub unit: SizeUnit,
    /// For a flow, its ends and its first payloads.
    pub flow: Option<Arc<Conversation>>,
    /// For each packet, whether its file marks it as a dummy; empty if it marks none. Only costs read this.
    pub dummies: Vec<bool>,
}

impl Trace {
    /// The time of the last packet.
    pub fn duration(&self) -> Seconds {
        self.packets.last().map_or(0.0, |packet| packet.time)
    }

    /// The [identity](crate::Payload::identity) of each packet whose payload was kept.
    pub fn identities(&self) -> impl Iterator<Item = u64> {
        let (start, payloads) = (self.start.unwrap_or(Timestamp(0)), self.flow.iter().flat_map(|flow| &flow.payloads));
        payloads.map(move |payload| payload.identity(start.plus(self.packets[payload.packet].time)))
    }

    /// Builds a trace from words such as `0.5:+100 0.7:-1500`, for tests and examples. Other words are left out.
    pub fn from_words(words: &str) -> Self {
        let packet = |word: &str| {
            let (time, size) = word.split_once(':')?;
            let size: i32 = size.parse().ok()?;
            let direction = if size > 0 { Direction::Out } else { Direction::In };
            Some(Packet::new(time.parse().ok()?, direction, size.unsigned_abs()))
        };
        Self { packets: words.split_whitespace().filter_map(packet).collect(), ..Self::default() }
    }
}
