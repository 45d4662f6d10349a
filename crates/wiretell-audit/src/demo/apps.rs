//! TLS flows of a few applications. Each has servers of its own and shares some with the others.

use std::net::SocketAddr;
use std::sync::Arc;

use rand::{Rng as _, RngExt};
use wiretell_core::{Content, Conversation, Direction, Packet, Payload, Recording, Rng, Seed, Timestamp, Trace};

const APPS: [&str; 5] = ["bank", "chat", "maps", "music", "news"];
const SERVICES: [&str; 3] = ["api", "media", "login"];
const CAPTURES: usize = 10;
const FLOWS: usize = 12;
const HEADERS: u32 = 52;

/// A server that is numbered below `APPS.len()` is that application's own.
fn flow(owner: usize, start: f64, rng: &mut Rng) -> Trace {
    let service = rng.random_range(0..SERVICES.len());
    let name = format!("{}.{}.example", SERVICES[service], APPS.get(owner).unwrap_or(&"adverts"));
    // Two libraries between them, and a hello padded to one length, as browsers pad theirs.
    let offer = [&b"\x13\x01\x13\x02\xc0\x2b"[..], b"\x13\x03\xcc\xa9\xc0\x2f"][owner % 2];
    let mut hello = [b"\x16\x03\x01", offer, name.as_bytes()].concat();
    hello.resize(64, 0);
    let mut packets = vec![Packet::new(0.0, Direction::Out, HEADERS + 64)];
    let mut payloads = vec![Payload { packet: 0, length: 64, bytes: hello, ciphertext: Vec::new() }];
    for packet in 1..rng.random_range(3..5 + 2 * owner) {
        let direction = if packet % (2 + service) == 0 { Direction::Out } else { Direction::In };
        let length = 100 + 60 * owner as u32 + rng.random_range(0..200);
        let mut bytes = vec![0; 48];
        rng.fill_bytes(&mut bytes);
        bytes[..3].copy_from_slice(b"\x17\x03\x03");
        packets.push(Packet::new(
            packets[packet - 1].time + rng.random_range(0.001..0.08),
            direction,
            HEADERS + length,
        ));
        payloads.push(Payload { packet, length, ciphertext: std::iter::once(3..bytes.len()).collect(), bytes });
    }
    let server = SocketAddr::from(([203, 0, 113, (owner / 2 * 3 + service) as u8], 443));
    let conversation = Conversation {
        ends: [([192, 0, 2, 1], rng.random_range(32_768..61_000)).into(), server],
        link_type: 1,
        content: Content::Encrypted,
        is_background: false,
        names: vec![name],
        handshake: vec![offer.into()],
        payloads,
    };
    Trace { packets, start: Some(Timestamp(0).plus(start)), flow: Some(Arc::new(conversation)), ..Trace::default() }
}

pub(super) fn recordings(seed: Seed) -> Vec<Recording> {
    let capture = |number: usize| {
        let (app, mut rng) = (number % APPS.len(), seed.nth(number).rng());
        let name = format!("{}/{}", APPS[app], number / APPS.len());
        (0..FLOWS).map(move |nth| {
            let owner = if rng.random_bool(0.9) { app } else { APPS.len() };
            Recording {
                name: format!("{name}#{}", nth + 1),
                label: Some(APPS[app].into()),
                group: Some(name.clone()),
                side: None,
                trace: flow(owner, 1.7e9 + (600 * number + nth) as f64, &mut rng),
            }
        })
    };
    (0..CAPTURES * APPS.len()).flat_map(capture).collect()
}
