//! TLS's handshake messages, which QUIC carries too.
//!
//! What is kept of a message has no name in it, nor the lengths and padding that a name changes. Random values and keys
//! are left out as well: they are noise, and older stacks put the clock in them.

use super::Findings;
use super::cursor::Cursor;

const CLIENT_HELLO: usize = 1;
const SERVER_HELLO: usize = 2;
const CERTIFICATE: usize = 11;
const CERTIFICATE_REQUEST: usize = 13;
/// The messages of TLS 1.2 and earlier.
const KINDS: [usize; 11] = [0, 1, 2, 4, 11, 12, 13, 14, 15, 16, 22];

const SERVER_NAME: usize = 0;
const SUPPORTED_VERSIONS: usize = 43;
/// The server name, padding, a session ticket, a pre-shared key, a cookie, key shares and an encrypted hello.
const WITHOUT_BODY: [usize; 7] = [SERVER_NAME, 21, 35, 41, 44, 51, 0xfe0d];
const PADDING: usize = 21;

/// Says whether it is a server's choice of TLS 1.3.
fn hello(kind: usize, mut body: Cursor, kept: &mut Vec<u8>, findings: &mut Findings) -> Option<bool> {
    kept.extend(body.take(2)?);
    body.take(32)?;
    kept.push(body.field(1)?.len() as u8);
    match kind {
        CLIENT_HELLO => [2, 1].into_iter().try_for_each(|bytes| body.field(bytes).map(|field| kept.extend(field)))?,
        _ => kept.extend(body.take(3)?),
    }
    let (mut extensions, mut is_modern) = (Cursor(body.field(2)?), false);
    while let Some((extension, value)) = extensions.number(2).zip(extensions.field(2)) {
        is_modern |= kind == SERVER_HELLO && extension == SUPPORTED_VERSIONS;
        if extension != PADDING {
            kept.extend((extension as u16).to_be_bytes());
        }
        if !WITHOUT_BODY.contains(&extension) {
            kept.extend(value);
        }
        // A list's length and the kind of name come first.
        if let Some(name) = value.get(3..).filter(|_| extension == SERVER_NAME).and_then(|list| Cursor(list).field(2)) {
            findings.name(name);
        }
    }
    Some(is_modern)
}

/// The tag and content of the next DER value.
fn der<'a>(cursor: &mut Cursor<'a>) -> Option<(usize, Cursor<'a>)> {
    let (tag, length) = (cursor.number(1)?, cursor.number(1)?);
    let length = if length < 0x80 { length } else { cursor.number((length & 0x7f).min(4))? };
    Some((tag, Cursor(cursor.up_to(length))))
}

/// The common name of the first certificate's subject.
fn subject(mut message: Cursor<'_>) -> Option<&[u8]> {
    const COMMON_NAME: [u8; 3] = [0x55, 4, 3];
    const SEQUENCE: usize = 0x30;
    let mut certificate = Cursor(Cursor(message.field(3)?).field(3)?);
    let mut signed = der(&mut der(&mut certificate)?.1)?.1;
    // The algorithm, the issuer and the validity come before it.
    let mut subject = std::iter::from_fn(|| der(&mut signed)).filter(|value| value.0 == SEQUENCE).nth(3)?.1;
    std::iter::from_fn(|| der(&mut subject)).find_map(|(_, mut set)| {
        let mut pair = der(&mut set)?.1;
        (der(&mut pair)?.1.0 == COMMON_NAME).then(|| der(&mut pair).map(|value| value.1.0))?
    })
}

/// Reads messages that lie end to end. Says whether a server chose TLS 1.3 in them.
pub(super) fn dissect(messages: &[u8], findings: &mut Findings) -> bool {
    let (mut rest, mut is_modern) = (Cursor(messages), false);
    while let Some((kind, body)) = rest.number(1).filter(|kind| KINDS.contains(kind)).zip(rest.field(3)) {
        let mut kept = vec![kind as u8];
        match kind {
            CLIENT_HELLO | SERVER_HELLO => is_modern |= hello(kind, Cursor(body), &mut kept, findings) == Some(true),
            CERTIFICATE => subject(Cursor(body)).into_iter().for_each(|name| findings.name(name)),
            CERTIFICATE_REQUEST => kept.extend(Cursor(body).field(1).unwrap_or_default()),
            _ => {}
        }
        // That a message was sent goes with the hello before it.
        match findings.handshake.last_mut().filter(|_| !matches!(kind, CLIENT_HELLO | SERVER_HELLO)) {
            Some(last) if last.len() < wiretell_core::KEPT_BYTES => last.extend(kept),
            Some(_) => {}
            None => findings.message(kept),
        }
    }
    is_modern
}
