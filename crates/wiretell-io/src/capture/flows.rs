//! Two-way flows, gathered as packets stream past.

use std::net::IpAddr;

use foldhash::HashMap;
use wiretell_core::units::nanos;
use wiretell_core::{Seconds, Timestamp};

use super::address::bits;
use super::{Datagram, Fragment};

const FIN_OR_RESET: u8 = 0x05;
pub(super) const SYN: u8 = 0x02;
pub(super) const ACK: u8 = 0x10;
/// Flows or fragmented datagrams remembered before old ones are first let go.
const FIRST_SWEEP: usize = 1 << 14;

/// When a flow ends, short of a new TCP handshake on a closed connection's ports.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// After this much silence.
    pub idle: Seconds,
    /// After lasting this long.
    pub active: Seconds,
}

/// A conversation, and whatever is gathered about it. Pairs give the side that sent its first packet, then the other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flow<T = ()> {
    /// The two addresses.
    pub addresses: [IpAddr; 2],
    /// The two ports; 0 for protocols without them.
    pub ports: [u16; 2],
    /// The IP protocol.
    pub protocol: u8,
    /// The earliest packet's time.
    pub start: Timestamp,
    /// The latest packet's time.
    pub end: Timestamp,
    /// Packets sent by each side.
    pub packets: [u64; 2],
    /// IP bytes sent by each side.
    pub ip_bytes: [u64; 2],
    /// Payload bytes sent by each side.
    pub payload_bytes: [u64; 2],
    /// The longest silence, in nanoseconds.
    pub longest_gap: i64,
    /// What the table's user gathers.
    pub gathered: T,
    closed: bool,
    /// Grows with the place of its first packet in the capture.
    pub(super) serial: u64,
}

/// The lower end first, so both directions have one key. Whole words hash faster than addresses.
type Key = ([u128; 2], u64);

/// The flows that are still open.
pub struct FlowTable<T = ()> {
    idle: i64,
    active: i64,
    open: HashMap<Key, Flow<T>>,
    /// The ports in the first fragment of each datagram, which later fragments lack.
    fragmented: HashMap<([IpAddr; 2], u32), ([u16; 2], Timestamp)>,
    next_sweep: usize,
    serial: u64,
}

impl<T: Default> FlowTable<T> {
    /// An empty table.
    pub fn new(timeouts: Timeouts) -> Self {
        let (idle, active) = (nanos(timeouts.idle), nanos(timeouts.active));
        Self {
            idle,
            active,
            open: HashMap::default(),
            fragmented: HashMap::default(),
            next_sweep: FIRST_SWEEP,
            serial: 0,
        }
    }

    /// Adds a packet, and hands `ended` the flows that are over. Gives the packet's flow, and which side sent it.
    pub fn add(&mut self, packet: &Datagram, mut ended: impl FnMut(Flow<T>)) -> (&mut Flow<T>, usize) {
        let (time, addresses) = (packet.time, packet.addresses);
        let since = |earlier: Timestamp| time.0.saturating_sub(earlier.0);
        if self.open.len() + self.fragmented.len() >= self.next_sweep {
            self.fragmented.retain(|_, (_, seen)| since(*seen) < self.idle);
            let over = self.open.extract_if(|_, flow| since(flow.end) >= self.idle).map(|(_, flow)| flow);
            in_order(over).into_iter().for_each(&mut ended);
            self.next_sweep = FIRST_SWEEP.max(2 * (self.open.len() + self.fragmented.len()));
        }
        let ports = match packet.fragment {
            Fragment::No => packet.ports,
            Fragment::First(id) => self.fragmented.entry((addresses, id)).insert_entry((packet.ports, time)).get().0,
            Fragment::Later(id) => self.fragmented.get(&(addresses, id)).map_or([0; 2], |first| first.0),
        };
        let ends = [0, 1].map(|end| (bits(addresses[end]), u64::from(ports[end])));
        let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        self.serial += 1;
        let fresh = || Flow {
            addresses,
            ports,
            protocol: packet.protocol,
            start: time,
            end: time,
            packets: [0; 2],
            ip_bytes: [0; 2],
            payload_bytes: [0; 2],
            longest_gap: 0,
            gathered: T::default(),
            closed: false,
            serial: self.serial,
        };
        let flow = self
            .open
            .entry(([low.0, high.0], low.1 << 24 | high.1 << 8 | u64::from(packet.protocol)))
            .or_insert_with(fresh);
        let reopened = flow.closed && packet.tcp_flags & (SYN | ACK) == SYN;
        if flow.serial != self.serial && (reopened || since(flow.end) >= self.idle || since(flow.start) >= self.active)
        {
            ended(std::mem::replace(flow, fresh()));
        }
        let side = usize::from((flow.ports[0], flow.addresses[0]) != (ports[0], addresses[0]));
        flow.packets[side] += 1;
        flow.ip_bytes[side] += u64::from(packet.ip_bytes);
        flow.payload_bytes[side] += u64::from(packet.payload_bytes);
        flow.longest_gap = flow.longest_gap.max(since(flow.end));
        (flow.start, flow.end) = (flow.start.min(time), flow.end.max(time));
        flow.closed |= packet.tcp_flags & FIN_OR_RESET != 0;
        (flow, side)
    }

    /// The flows still open when the capture ends.
    pub fn finish(self) -> Vec<Flow<T>> {
        in_order(self.open.into_values())
    }
}

/// In order of first packet, since a hash table's order changes from run to run.
fn in_order<T>(flows: impl Iterator<Item = Flow<T>>) -> Vec<Flow<T>> {
    let mut flows: Vec<Flow<T>> = flows.collect();
    flows.sort_unstable_by_key(|flow| flow.serial);
    flows
}
