//! Finds names, handshakes and ciphertext in a flow's first payloads. Captures are often cut short, so each parser takes
//! what is there.

mod cursor;
mod dns;
mod hello;
mod quic;
mod stream;
mod tcp;
mod udp;

use std::net::SocketAddr;

use wiretell_core::{Content, KEPT_BYTES, KEPT_PACKETS, Payload, Protocol};

/// The most names kept of one flow.
const MAX_NAMES: usize = 8;
/// DNS, multicast DNS and LLMNR.
const DNS_PORTS: [u16; 3] = [53, 5353, 5355];
/// DHCP, NTP, NetBIOS, DHCPv6, SSDP and WS-Discovery.
const CHATTER_PORTS: [u16; 9] = [67, 68, 123, 137, 138, 546, 547, 1900, 3702];

/// One packet with payload.
pub(super) struct Segment {
    pub is_from_client: bool,
    /// TCP's sequence number.
    pub sequence: u32,
    pub payload: Payload,
}

#[derive(Debug, Default)]
pub(super) struct Findings {
    pub names: Vec<String>,
    pub handshake: Vec<Vec<u8>>,
    /// What the protocol says of the payload, where one was recognised.
    known: Option<Content>,
}

impl Findings {
    fn name(&mut self, name: &[u8]) {
        let name = String::from_utf8_lossy(&name[..name.len().min(255)]).trim().trim_end_matches('.').to_lowercase();
        if !name.is_empty() && self.names.len() < MAX_NAMES && !self.names.contains(&name) {
            self.names.push(name);
        }
    }

    fn message(&mut self, mut message: Vec<u8>) {
        message.truncate(KEPT_BYTES);
        if self.handshake.len() < KEPT_PACKETS && !self.handshake.contains(&message) {
            self.handshake.push(message);
        }
    }

    /// One encrypted part makes the flow an encrypted one, as after STARTTLS.
    fn recognise(&mut self, content: Content) {
        self.known = Some(self.known.map_or(content, |known| known.min(content)));
    }

    pub fn content(&self, segments: &[Segment]) -> Content {
        let bytes = || segments.iter().flat_map(|segment| segment.payload.bytes.iter().take(256));
        // Half of all ciphertext has its high bit set, and next to none of text or of small binary fields.
        let by_looks = || match (bytes().count(), bytes().filter(|byte| !byte.is_ascii()).count()) {
            (0, _) => Content::Empty,
            (count @ 16.., high) if high * 5 < count => Content::Clear,
            _ => Content::Unrecognised,
        };
        self.known.filter(|_| !segments.is_empty()).unwrap_or_else(by_looks)
    }
}

fn uses(ports: &[u16], ends: [SocketAddr; 2]) -> bool {
    ends.iter().any(|end| ports.contains(&end.port()))
}

/// Whether it is a protocol by which hosts find names, addresses, the time or each other.
pub(super) fn is_chatter(protocol: Protocol, ends: [SocketAddr; 2]) -> bool {
    uses(&DNS_PORTS, ends) || (protocol == Protocol::Udp && uses(&CHATTER_PORTS, ends))
}

/// Also marks the ciphertext in each segment.
pub(super) fn dissect(protocol: Protocol, ends: [SocketAddr; 2], segments: &mut [Segment]) -> Findings {
    let (mut findings, is_dns) = (Findings::default(), uses(&DNS_PORTS, ends));
    match protocol {
        Protocol::Tcp => tcp::dissect(segments, is_dns, &mut findings),
        Protocol::Udp => udp::dissect(segments, is_dns, &mut findings),
    }
    if is_chatter(protocol, ends) {
        findings.recognise(Content::Clear);
    }
    findings
}
