//! DNS, QUIC, DTLS and WireGuard.

use std::ops::Range;

use wiretell_core::{Content, Payload};

use super::cursor::Cursor;
use super::{Findings, Segment, dns, quic};

/// The protected parts of a datagram that opens with a DTLS record.
fn dtls(payload: &Payload) -> Option<Vec<Range<usize>>> {
    const EXPLICIT_NONCE: usize = 8;
    let (mut rest, mut protected) = (Cursor(&payload.bytes), None);
    while let Some(&[20..=23, 0xfe, 0xfd | 0xff, high, low, ..]) = rest.take(11) {
        let (body, end) = (rest.field(2)?, payload.bytes.len() - rest.0.len());
        let is_protected = [high, low] != [0, 0] && body.len() > EXPLICIT_NONCE;
        protected.get_or_insert_with(Vec::new).extend(is_protected.then(|| end + EXPLICIT_NONCE - body.len()..end));
    }
    protected
}

/// The protected parts of a WireGuard message: what follows the receiver and the counter of its data.
fn wireguard(payload: &Payload) -> Option<Vec<Range<usize>>> {
    match (payload.bytes.first_chunk()?, payload.length) {
        ([1, 0, 0, 0], 148) | ([2, 0, 0, 0], 92) | ([3, 0, 0, 0], 64) => Some(Vec::new()),
        ([4, 0, 0, 0], 32..) => {
            Some(Some(16..payload.bytes.len()).filter(|part| !part.is_empty()).into_iter().collect())
        }
        _ => None,
    }
}

pub(super) fn dissect(segments: &mut [Segment], is_dns: bool, findings: &mut Findings) {
    if is_dns {
        return segments.iter().for_each(|segment| _ = dns::dissect(&segment.payload.bytes, findings));
    }
    if quic::dissect(segments, findings) {
        return findings.recognise(Content::Encrypted);
    }
    // Four bytes are too weak a sign unless every packet shows them.
    let is_wireguard = segments.iter().all(|segment| wireguard(&segment.payload).is_some());
    for Segment { payload, .. } in segments {
        if let Some(protected) = if is_wireguard { wireguard(payload) } else { dtls(payload) } {
            payload.ciphertext = protected;
            findings.recognise(Content::Encrypted);
        }
    }
}
