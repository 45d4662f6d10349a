//! TLS, SSH, HTTP and DNS over TCP.

use std::ops::Range;

use wiretell_core::Content;

use super::cursor::Cursor;
use super::stream::Stream;
use super::{Findings, Segment, dns, hello};

const CHANGE_CIPHER: usize = 20;
const HANDSHAKE: usize = 22;
const APPLICATION_DATA: usize = 23;
const RECORD_HEADER: usize = 5;
const MAX_RECORD: usize = (16 << 10) + 2048;
/// Before TLS 1.3 a protected record may open with a counter in the clear.
const EXPLICIT_NONCE: usize = 8;
const METHODS: [&str; 10] =
    ["GET ", "POST ", "PUT ", "HEAD ", "DELETE ", "OPTIONS ", "PATCH ", "CONNECT ", "SUBSCRIBE ", "UNSUBSCRIBE "];

/// What one side sent.
struct Side {
    stream: Stream,
    /// The place of each of its segments among all, and that segment's offset in the stream.
    segments: Vec<(usize, usize)>,
}

impl Side {
    fn new(all: &[Segment], is_client: bool) -> Self {
        let own = || all.iter().enumerate().filter(move |(_, segment)| segment.is_from_client == is_client);
        let origin = own().next().map_or(0, |(_, first)| first.sequence);
        let distance = |segment: &Segment| i64::from(segment.sequence.wrapping_sub(origin) as i32);
        let least = own().map(|(_, segment)| distance(segment)).min().unwrap_or(0);
        let segments: Vec<_> = own().map(|(place, segment)| (place, (distance(segment) - least) as usize)).collect();
        Self { stream: Stream::new(segments.iter().map(|&(place, at)| (at, &all[place].payload.bytes[..]))), segments }
    }

    /// The kind and length of the TLS record at an offset.
    fn record(&self, at: usize) -> Option<(usize, usize)> {
        let mut header = Cursor(self.stream.from(at));
        let (kind, version, length) = (header.number(1)?, header.number(2)?, header.number(2)?);
        let fits = (CHANGE_CIPHER..=APPLICATION_DATA).contains(&kind) && (0x300..=0x304).contains(&version);
        (fits && length <= MAX_RECORD).then_some((kind, length))
    }

    /// The handshake in the clear, and where the protected records lie. Where the stream holds no record, the next
    /// segment may open with one: the capture began late or lost a packet, or TLS began late.
    fn records(&self, findings: &mut Findings) -> (Vec<u8>, Vec<Range<usize>>) {
        let (mut handshake, mut protected, mut is_protected, mut is_whole) = (Vec::new(), Vec::new(), false, true);
        let mut next = Some(0);
        while let Some(at) = next {
            let Some((kind, length)) = self.record(at) else {
                next = self.segments.iter().map(|segment| segment.1).filter(|&start| start > at).min();
                continue;
            };
            findings.recognise(Content::Encrypted);
            let body = at + RECORD_HEADER..at + RECORD_HEADER + length;
            next = Some(body.end);
            is_protected |= kind == CHANGE_CIPHER || kind == APPLICATION_DATA;
            if is_protected && kind != CHANGE_CIPHER {
                protected.push(body);
            } else if kind == HANDSHAKE && is_whole {
                let known = Cursor(self.stream.from(body.start)).up_to(length);
                handshake.extend(known);
                is_whole = known.len() == length;
            }
        }
        (handshake, protected)
    }

    fn mark(&self, ciphertext: impl Iterator<Item = Range<usize>> + Clone, all: &mut [Segment]) {
        for &(place, at) in &self.segments {
            let payload = &mut all[place].payload;
            let own = |offset: usize| offset.saturating_sub(at).min(payload.bytes.len());
            let parts = ciphertext.clone().map(|part| own(part.start)..own(part.end));
            payload.ciphertext = parts.filter(|part| !part.is_empty()).collect();
        }
    }
}

/// The Host of an HTTP request, without its port.
fn http_host(request: &[u8]) -> Option<&[u8]> {
    let lines =
        request.split_inclusive(|&byte| byte == b'\n').take_while(|line| line.len() > 2 && line.ends_with(b"\n"));
    let mut hosts =
        lines.filter_map(|line| line.split_at_checked(5)).filter(|line| line.0.eq_ignore_ascii_case(b"host:"));
    let host = hosts.next()?.1.trim_ascii();
    let port = host.iter().rposition(|byte| !byte.is_ascii_digit()).filter(|&at| host[at] == b':');
    Some(&host[..port.unwrap_or(host.len())])
}

/// Keeps the banner and the offer of algorithms, and gives the offset at which the new keys take over.
fn ssh(side: &Side, findings: &mut Findings) -> Option<usize> {
    const KEY_EXCHANGE: u8 = 20;
    const NEW_KEYS: u8 = 21;
    let banner =
        side.stream.from(0).split_inclusive(|&byte| byte == b'\n').next().filter(|line| line.starts_with(b"SSH-"))?;
    findings.recognise(Content::Encrypted);
    findings.message(banner.to_vec());
    let mut at = banner.len();
    loop {
        let mut packet = Cursor(side.stream.from(at));
        let length = packet.number(4)?;
        at += 4 + length;
        match packet.up_to(length) {
            [_, NEW_KEYS, ..] => return Some(at),
            // A random cookie comes first, and random padding last.
            [padding, KEY_EXCHANGE, offer @ ..] => {
                findings.message(offer.get(16..offer.len().saturating_sub((*padding).into()))?.to_vec());
            }
            _ => {}
        }
    }
}

pub(super) fn dissect(segments: &mut [Segment], is_dns: bool, findings: &mut Findings) {
    let sides = [true, false].map(|is_client| Side::new(segments, is_client));
    let opening = sides[0].stream.from(0);
    if METHODS.iter().any(|method| opening.starts_with(method.as_bytes())) {
        findings.recognise(Content::Clear);
        http_host(opening).into_iter().for_each(|host| findings.name(host));
    } else if sides[1].stream.from(0).starts_with(b"HTTP/1.") {
        findings.recognise(Content::Clear);
    } else if let Some(message) = Cursor(opening).field(2).filter(|_| is_dns) {
        dns::dissect(message, findings);
    }
    let records = sides.each_ref().map(|side| side.records(findings));
    let are_modern = records.each_ref().map(|(handshake, _)| hello::dissect(handshake, findings));
    let nonce = if are_modern.contains(&true) { 0 } else { EXPLICIT_NONCE };
    for (side, (_, protected)) in sides.iter().zip(records) {
        match ssh(side, findings) {
            Some(start) => side.mark(std::iter::once(start..usize::MAX), segments),
            None => side.mark(protected.iter().map(|body| body.start + nonce..body.end), segments),
        }
    }
}
