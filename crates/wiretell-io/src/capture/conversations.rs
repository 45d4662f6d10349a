//! Flows as traces, with their first payloads.

use std::net::SocketAddr;
use std::sync::Arc;

use wiretell_core::{
    Conversation, Direction, Intake, KEPT_BYTES, KEPT_PACKETS, Packet, Payload, Protocol, Timestamp, Trace,
};

use super::address::is_group;
use super::dissect::{Segment, dissect, is_chatter};
use super::flows::{ACK, Flow, FlowTable, SYN, Timeouts};
use super::{Capture, Cargo, Datagram, Fragment, Mac, Summary, TCP, UDP};
use crate::Fault;

/// The bytes of an open flow that are held for parsing, beyond those that are kept. Any handshake fits.
const PARSED_BYTES: usize = 32 << 10;
/// Ports below this are servers'.
const SYSTEM_PORTS: u16 = 1024;

/// One flow of a capture.
pub(crate) struct Found {
    /// Grows with the place of its first packet.
    pub order: u64,
    /// The hardware addresses in that packet.
    pub macs: [Option<Mac>; 2],
    pub trace: Trace,
}

#[derive(Default)]
struct Gathered {
    /// Time, size and side.
    packets: Vec<(Timestamp, u32, u8)>,
    segments: Vec<Segment>,
    held: usize,
    /// The side that is the client's.
    client: usize,
    link_type: u16,
    macs: [Option<Mac>; 2],
}

impl Gathered {
    fn add(&mut self, packet: &Datagram, cargo: Cargo, side: usize) {
        if self.packets.is_empty() {
            // A capture may open on the server's answer.
            let is_answer = match packet.tcp_flags & (SYN | ACK) {
                SYN => false,
                flags if flags == SYN | ACK => true,
                _ => {
                    packet.ports[0] < SYSTEM_PORTS && packet.ports[1] >= SYSTEM_PORTS && !is_group(packet.addresses[1])
                }
            };
            (self.client, self.link_type, self.macs) = (usize::from(is_answer), cargo.link_type, packet.macs);
        }
        let has_start = !cargo.payload.is_empty() && !matches!(packet.fragment, Fragment::Later(_));
        if has_start && self.segments.len() < KEPT_PACKETS {
            let room = PARSED_BYTES.saturating_sub(self.held).max(KEPT_BYTES);
            let bytes = cargo.payload[..cargo.payload.len().min(room)].to_vec();
            self.held += bytes.len();
            self.segments.push(Segment {
                is_from_client: side == self.client,
                // The opening flag takes a number of its own.
                sequence: cargo.sequence.wrapping_add(u32::from(packet.tcp_flags & SYN != 0)),
                payload: Payload {
                    packet: self.packets.len(),
                    length: packet.payload_bytes,
                    bytes,
                    ciphertext: Vec::new(),
                },
            });
        }
        self.packets.push((packet.time, packet.ip_bytes, side as u8));
    }
}

fn finished(flow: Flow<Gathered>) -> Found {
    let Gathered { mut packets, mut segments, client, link_type, macs, .. } = flow.gathered;
    if !packets.is_sorted_by_key(|packet| packet.0) {
        let key = |place: usize| (packets[place].0, place);
        let mut keys: Vec<_> = (0..packets.len()).map(key).collect();
        keys.sort_unstable();
        for Segment { payload, .. } in &mut segments {
            payload.packet = keys.partition_point(|other| *other < key(payload.packet));
        }
        segments.sort_by_key(|segment| segment.payload.packet);
        packets.sort_by_key(|packet| packet.0);
    }
    let protocol = if flow.protocol == TCP { Protocol::Tcp } else { Protocol::Udp };
    let ends = [client, 1 - client].map(|side| SocketAddr::new(flow.addresses[side], flow.ports[side]));
    let findings = dissect(protocol, ends, &mut segments);
    let kept = |Segment { mut payload, .. }| {
        payload.bytes.truncate(KEPT_BYTES);
        payload.bytes.shrink_to_fit();
        payload.ciphertext.retain(|part| part.start < KEPT_BYTES);
        payload.ciphertext.iter_mut().for_each(|part| part.end = part.end.min(KEPT_BYTES));
        payload
    };
    let conversation = Conversation {
        ends,
        link_type,
        content: findings.content(&segments),
        is_background: is_chatter(protocol, ends) || is_group(ends[1].ip()) || macs[1].is_some_and(Mac::is_group),
        names: findings.names,
        handshake: findings.handshake,
        payloads: segments.into_iter().map(kept).collect(),
    };
    let packet = |(time, size, side): (Timestamp, u32, u8)| {
        let direction = if usize::from(side) == client { Direction::Out } else { Direction::In };
        Packet { time: time.since(flow.start), size, direction, protocol }
    };
    let (packets, start) = (packets.into_iter().map(packet).collect(), Some(flow.start));
    Found {
        order: flow.serial,
        macs,
        trace: Trace { packets, start, flow: Some(Arc::new(conversation)), ..Trace::default() },
    }
}

/// Hands on each TCP or UDP flow of a capture once it is over, so that only open flows are held.
pub(crate) fn conversations(
    capture: Capture,
    name: &str,
    timeouts: Timeouts,
    mut found: impl FnMut(Found),
) -> Result<(Summary, Intake), Fault> {
    let (mut table, mut others) = (FlowTable::<Gathered>::new(timeouts), 0);
    let summary = capture.read_with_cargo(|packet, cargo| match packet.protocol {
        TCP | UDP => {
            let (flow, side) = table.add(packet, |flow| found(finished(flow)));
            flow.gathered.add(packet, cargo, side);
        }
        _ => others += 1,
    })?;
    table.finish().into_iter().map(finished).for_each(found);
    let mut intake = summary.intake(name);
    intake.skip("neither TCP nor UDP", others);
    Ok((summary, intake))
}
