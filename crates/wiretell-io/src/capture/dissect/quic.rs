//! QUIC's first packets. Their keys follow from a salt in the standard and an identifier in the packet, so any observer
//! reads the hello in them. Google's QUIC, up to version 46, sends its hello in the clear.

use ring::aead::quic::{AES_128, HeaderProtectionKey};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, KeyType, Prk, Salt};

use super::cursor::Cursor;
use super::stream::Stream;
use super::{Findings, Segment, hello};

/// The flags, the longest connection identifier and the longest packet number.
const LONGEST_SHORT_HEADER: usize = 1 + 20 + 4;

struct Version {
    salt: [u8; 20],
    /// What its labels for keys start with.
    prefix: &'static str,
    /// The type bits of an Initial packet. The next two values are 0-RTT and Handshake.
    initial: usize,
}

fn version(number: usize) -> Option<Version> {
    let (salt, prefix, initial) = match number {
        1 => (b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a", "quic", 0),
        0x6b33_43cf => {
            (b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9", "quicv2", 1)
        }
        0xff00_001d..=0xff00_0020 => {
            (b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99", "quic", 0)
        }
        _ => return None,
    };
    Some(Version { salt: *salt, prefix, initial })
}

/// TLS 1.3's HKDF-Expand-Label, without a context.
fn expand<const N: usize>(secret: &Prk, label: &str) -> Option<[u8; N]> {
    struct Length(usize);
    impl KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let (mut key, label) = ([0; N], format!("tls13 {label}"));
    let info = [&[0, N as u8, label.len() as u8][..], label.as_bytes(), &[0]];
    secret.expand(&info, Length(N)).and_then(|material| material.fill(&mut key)).ok().map(|()| key)
}

/// A packet with a long header.
struct Long<'a> {
    version: Version,
    is_initial: bool,
    destination: &'a [u8],
    /// All that comes before the packet number.
    header: &'a [u8],
    body: &'a [u8],
}

impl<'a> Long<'a> {
    fn read(rest: &mut Cursor<'a>) -> Option<Self> {
        let (whole, flags) = (rest.0, rest.number(1).filter(|flags| flags & 0x80 != 0)?);
        let version = version(rest.number(4)?)?;
        let kind = Some(((flags >> 4) + 4 - version.initial) & 3).filter(|&kind| kind < 3)?;
        let (destination, _source) = (rest.field(1)?, rest.field(1)?);
        if kind == 0 {
            rest.variable().and_then(|token| rest.take(token))?;
        }
        let length = rest.variable()?;
        let header = &whole[..whole.len() - rest.0.len()];
        Some(Self { version, is_initial: kind == 0, destination, header, body: rest.up_to(length) })
    }

    /// The frames of an Initial packet, on a connection that the client first addressed to `identifier`.
    fn open(&self, identifier: &[u8], is_from_client: bool) -> Option<Vec<u8>> {
        let initial = Salt::new(HKDF_SHA256, &self.version.salt).extract(identifier);
        let secret: [u8; 32] = expand(&initial, if is_from_client { "client in" } else { "server in" })?;
        let secret = Prk::new_less_safe(HKDF_SHA256, &secret);
        let label = |name: &str| format!("{} {name}", self.version.prefix);
        let protection = HeaderProtectionKey::new(&AES_128, &expand::<16>(&secret, &label("hp"))?).ok()?;
        let mask = protection.new_mask(self.body.get(4..20)?).ok()?;
        let (mut header, mut nonce) = (self.header.to_vec(), expand::<12>(&secret, &label("iv"))?);
        header[0] ^= mask[0] & 0x0f;
        let (number, sealed) = self.body.split_at(usize::from(header[0] & 3) + 1);
        header.extend(number.iter().zip(&mask[1..]).map(|(byte, mask)| byte ^ mask));
        nonce.iter_mut().rev().zip(header.iter().rev().take(number.len())).for_each(|(nonce, byte)| *nonce ^= byte);
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &expand::<16>(&secret, &label("key"))?).ok()?);
        key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::from(header), &mut sealed.to_vec())
            .ok()
            .map(|frames| frames.to_vec())
    }
}

/// Adds the offset and bytes of each CRYPTO frame.
fn crypto_frames(mut frames: Cursor, pieces: &mut Vec<(usize, Vec<u8>)>) -> Option<()> {
    loop {
        match frames.variable()? {
            0 | 1 => {}
            kind @ (2 | 3) => {
                let ranges = [(); 4].map(|()| frames.variable())[2]?;
                (0..ranges.saturating_mul(2).saturating_add(3 * (kind - 2)))
                    .try_for_each(|_| frames.variable().map(drop))?;
            }
            6 => pieces.push((frames.variable()?, frames.variable().and_then(|length| frames.take(length))?.to_vec())),
            _ => return None,
        }
    }
}

/// Reads the hello of Google's QUIC: a table of tags and where each one's value ends, and then the values.
fn google_hello(datagram: &[u8], findings: &mut Findings) -> Option<()> {
    /// The user agent, the versions, and the ciphers, key exchanges, proofs and options on offer.
    const KEPT: [&[u8]; 6] = [b"UAID", b"VER\0", b"AEAD", b"KEXS", b"PDMD", b"COPT"];
    const MOST_TAGS: usize = 64;
    let mut rest = Cursor(&datagram[memchr::memmem::find(datagram, b"CHLO")? + 4..]);
    let count = u16::from_le_bytes(*rest.take(4)?.first_chunk()?);
    let (mut kept, mut start) = (Vec::new(), 0);
    for entry in rest.take(8 * usize::from(count))?.chunks(8).take(MOST_TAGS) {
        let (tag, end) = (&entry[..4], u32::from_le_bytes(*entry.last_chunk()?) as usize);
        let value = rest.0.get(std::mem::replace(&mut start, end)..end).unwrap_or_default();
        kept.extend([tag, if KEPT.contains(&tag) { value } else { &[] }].concat());
        if tag == b"SNI\0" {
            findings.name(value);
        }
    }
    findings.message(kept);
    Some(())
}

/// Whether a datagram names a version of Google's QUIC, in either of its two kinds of header.
fn is_google(datagram: &[u8]) -> bool {
    let version = match datagram.first() {
        Some(0x80..) => datagram.get(1..5),
        Some(flags) if flags & 0x09 == 0x09 => datagram.get(9..13),
        _ => None,
    };
    matches!(version, Some([b'Q' | b'T', b'0', b'0'..=b'9', b'0'..=b'9']))
}

/// Says whether the flow is QUIC, which only its first packets show.
pub(super) fn dissect(segments: &mut [Segment], findings: &mut Findings) -> bool {
    let (mut is_quic, mut identifier, mut pieces) = (false, Vec::new(), [Vec::new(), Vec::new()]);
    for Segment { is_from_client, payload, .. } in segments {
        let (mut rest, mut ciphertext, length) = (Cursor(&payload.bytes), Vec::new(), payload.bytes.len());
        if is_google(rest.0) {
            is_quic = true;
            google_hello(rest.0, findings);
            continue;
        }
        let mut after = rest;
        while let Some(packet) = Long::read(&mut after) {
            (is_quic, rest) = (true, after);
            if !packet.is_initial {
                ciphertext.push(length - rest.0.len() - packet.body.len()..length - rest.0.len());
                continue;
            }
            // The keys change only when the server makes the client start again.
            let frames = packet.open(&identifier, *is_from_client).or_else(|| {
                packet.open(packet.destination, true).inspect(|_| identifier = packet.destination.to_vec())
            });
            frames.and_then(|frames| crypto_frames(Cursor(&frames), &mut pieces[usize::from(!*is_from_client)]));
        }
        // A datagram may be filled up with zeros, and Google's servers answer the hello in the clear.
        let is_short = rest.0.first().is_some_and(|flags| (1..0x80).contains(flags));
        if is_quic && is_short && memchr::memmem::find(rest.0, b"REJ\0").is_none() {
            ciphertext.push(length - rest.0.len() + LONGEST_SHORT_HEADER..length);
        }
        payload.ciphertext = ciphertext.into_iter().filter(|part| !part.is_empty()).collect();
    }
    for pieces in &pieces {
        hello::dissect(Stream::new(pieces.iter().map(|(offset, bytes)| (*offset, &bytes[..]))).from(0), findings);
    }
    is_quic
}
