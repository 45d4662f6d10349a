//! What a flow holds beside sizes and times. A model gets only the part that its [`View`](crate::View) lets through.

use std::net::SocketAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::units::show_duration;
use crate::{Seconds, Timestamp, Trace};

/// The packets with payload that are kept of each flow.
pub const KEPT_PACKETS: usize = 32;
/// The bytes that are kept of each.
pub const KEPT_BYTES: usize = 1024;

/// How packets become flows, and which flows count.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FlowRule {
    /// A flow ends after this much silence.
    pub idle_seconds: Seconds,
    /// A flow ends after lasting this long.
    pub active_seconds: Seconds,
    /// Whether only [encrypted](Content::Encrypted) flows count.
    pub encrypted_only: bool,
    /// Whether [background](Conversation::is_background) flows are left out.
    pub no_background: bool,
}

impl Default for FlowRule {
    fn default() -> Self {
        Self { idle_seconds: 120.0, active_seconds: 1800.0, encrypted_only: false, no_background: false }
    }
}

impl FlowRule {
    /// Why a flow does not count, if it does not.
    pub fn leaves_out(self, trace: &Trace) -> Option<&'static str> {
        let flow = trace.flow.as_ref()?;
        let is_plain = self.encrypted_only && flow.content != Content::Encrypted;
        (self.no_background && flow.is_background)
            .then_some("in a background flow")
            .or(is_plain.then_some("in a flow not known to be encrypted"))
    }
}

impl std::fmt::Display for FlowRule {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [idle, active] = [self.idle_seconds, self.active_seconds].map(show_duration);
        write!(
            out,
            "A flow is both directions of TCP or UDP between two ports. It ends after {idle} of silence, after {active}, or at a new handshake on a closed connection."
        )
    }
}

/// What kind of payload a flow carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// A protocol that is known to encrypt, such as TLS or QUIC.
    Encrypted,
    /// A protocol that is known not to, or bytes that are plainly not ciphertext.
    Clear,
    /// Bytes that could be either.
    Unrecognised,
    /// None, or none that was captured.
    Empty,
}

/// What follows the TCP or UDP header of one packet.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Payload {
    /// The packet's place in its trace.
    pub packet: usize,
    /// Its length on the wire.
    pub length: u32,
    /// Its start, as far as it was captured and kept.
    pub bytes: Vec<u8>,
    /// The parts of `bytes` that are ciphertext, in order.
    pub ciphertext: Vec<Range<usize>>,
}

/// The columns of a trace that is one flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    /// The client and the server.
    pub ends: [SocketAddr; 2],
    /// The capture's link type, for the control that looks at nothing else.
    pub link_type: u16,
    /// What kind of payload it carries.
    pub content: Content,
    /// Whether it is chatter that any host makes, whatever runs on it.
    pub is_background: bool,
    /// The host names that show in it, in lower case.
    pub names: Vec<String>,
    /// The handshake messages that anyone can read, without names and one-time values.
    pub handshake: Vec<Vec<u8>>,
    /// Its first packets with payload.
    pub payloads: Vec<Payload>,
}

impl Payload {
    /// Stands for this packet, captured at `time`, under any file name and in any capture format. Encoders store these,
    /// so it must never change.
    pub fn identity(&self, time: Timestamp) -> u64 {
        xxh3_64_with_seed(&self.bytes[..self.bytes.len().min(32)], time.0.div_euclid(1000) as u64)
    }
}
