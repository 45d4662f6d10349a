//! Flows: what is found in their payload, and how they are labelled.
//!
//! `hellos/` holds first flights for made-up names: TLS from OpenSSL, with a self-signed certificate, and QUIC from aioquic.

#![allow(clippy::unwrap_used)]

mod support;

use proptest::prelude::*;
use support::{Files, RAW, ip, pcap, tcp, udp};
use wiretell_core::{Content, Conversation, Direction, FlowRule, Recording};
use wiretell_io::read::{FlowLabels, Loaded, app_recordings};

const CLIENT_HELLO: &[u8] = include_bytes!("hellos/tls-client-a.bin");
const SERVER_HELLO: &[u8] = include_bytes!("hellos/tls-server.bin");
const QUIC: [&[u8]; 2] = [include_bytes!("hellos/quic-v1-0.bin"), include_bytes!("hellos/quic-v1-1.bin")];
const ENDS: [&str; 2] = ["10.0.0.2", "203.0.113.1"];
const OUT: usize = 0;
const IN: usize = 1;

/// A packet of one side, to or from `port`: TCP at some offset in its stream, or else UDP.
fn packet(side: usize, port: u16, offset: Option<u32>, payload: &[u8]) -> Vec<u8> {
    let ports = [[50_000, port], [port, 50_000]][side];
    let (protocol, mut header) = if offset.is_some() { tcp(ports, 0x10, 0) } else { udp(ports, 0) };
    // The numbers wrap around within the hello.
    offset.iter().for_each(|offset| header[4..8].copy_from_slice(&offset.wrapping_sub(100).to_be_bytes()));
    ip(ENDS[side], ENDS[1 - side], 1, (protocol, [&header, payload].concat()))
}

fn capture(packets: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    pcap(RAW, &(0..).step_by(1000).zip(packets).collect::<Vec<_>>())
}

fn read(files: &Files, labels: Option<&FlowLabels>, rule: FlowRule) -> Loaded {
    app_recordings(&files.sources(), labels, rule, &|| ())
}

fn flows(packets: impl IntoIterator<Item = Vec<u8>>) -> Vec<Recording> {
    read(&Files::of([("app.pcap", capture(packets))]), None, FlowRule::default()).recordings
}

fn flow(packets: impl IntoIterator<Item = Vec<u8>>) -> Conversation {
    let [flow] = &flows(packets)[..] else { panic!("not one flow") };
    flow.trace.flow.as_deref().unwrap().clone()
}

fn ciphertext(flow: &Conversation) -> Vec<u8> {
    flow.payloads
        .iter()
        .flat_map(|own| own.ciphertext.iter().flat_map(|part| own.bytes[part.clone()].to_vec()))
        .collect()
}

fn record(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind, 3, 3], &(body.len() as u16).to_be_bytes()[..], body].concat()
}

fn query(name: &[u8]) -> Vec<u8> {
    [&[7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0], name, &[0, 1, 0, 1]].concat()
}

#[test]
fn a_server_name_is_found_wherever_the_hello_is_cut_and_in_whatever_order_it_comes() {
    let whole = flow([packet(OUT, 443, Some(0), CLIENT_HELLO)]);
    assert_eq!((&whole.names[..], whole.content), (&["tls.example".to_owned()][..], Content::Encrypted));
    for cut in (1..CLIENT_HELLO.len()).step_by(7) {
        let [first, second] = [(0, &CLIENT_HELLO[..cut]), (cut, &CLIENT_HELLO[cut..])]
            .map(|(at, part)| packet(OUT, 8443, Some(at as u32), part));
        let body = &CLIENT_HELLO[5..];
        let (head, tail) = body.split_at(cut.min(body.len()));
        let two_records = packet(OUT, 443, Some(0), &[record(22, head), record(22, tail)].concat());
        for packets in [vec![first.clone(), second.clone()], vec![second.clone(), first, second], vec![two_records]] {
            let found = flow(packets);
            assert_eq!((&found.names, &found.handshake), (&whole.names, &whole.handshake), "{cut}");
        }
    }
}

#[test]
fn the_handshake_holds_no_name_nor_its_length_nor_any_random_value() {
    let other = flow([packet(OUT, 443, Some(0), include_bytes!("hellos/tls-client-b.bin"))]);
    let both = flow([packet(OUT, 443, Some(0), CLIENT_HELLO), packet(IN, 443, Some(0), SERVER_HELLO)]);
    assert_eq!((&other.names[0][..], &other.handshake[0]), ("a-much-longer-name.example", &both.handshake[0]));
    assert_eq!(both.names, ["tls.example", "cert.example"]);
    // A certificate, a key exchange and the end of the hello follow the server's.
    assert!(both.handshake.len() == 2 && both.handshake[1].ends_with(&[11, 12, 14]) && ciphertext(&both).is_empty());
    assert!(!both.handshake.concat().windows(6).any(|bytes| bytes == b"xample"));
}

#[test]
fn ciphertext_is_what_records_protect_without_their_headers_and_counters() {
    let stream =
        [record(20, &[1]), record(22, b"00000000FINISHED"), record(23, b"00000001SECRET"), record(21, b"00000002BYE")]
            .concat();
    let pieces = (0..).step_by(9).zip(stream.chunks(9)).map(|(at, piece)| packet(OUT, 443, Some(at), piece));
    assert_eq!(ciphertext(&flow(pieces)), b"FINISHEDSECRETBYE");
    // TLS 1.3 has no counter in its records.
    let hello = [&[2, 0, 0, 46, 3, 3][..], &[9; 32], &[0, 0x13, 1, 0, 0, 6, 0, 43, 0, 2, 3, 4]].concat();
    assert_eq!(
        ciphertext(&flow([packet(IN, 443, Some(0), &[record(22, &hello), record(23, b"ALL OF IT")].concat())])),
        b"ALL OF IT"
    );
    // The capture opens within a record, and TLS begins after a command in the clear.
    for opening in [&b"\x99\x88 the end of a record"[..], b"STARTTLS\r\n"] {
        let late = flow([
            packet(OUT, 25, Some(0), opening),
            packet(OUT, 25, Some(opening.len() as u32), &record(23, b"00000007LATE")),
        ]);
        assert_eq!((&ciphertext(&late)[..], late.content), (&b"LATE"[..], Content::Encrypted));
    }
}

#[test]
fn quic_hellos_are_read_across_packets_in_both_versions() {
    for datagrams in [QUIC, [QUIC[1], QUIC[0]]] {
        let found = flow(datagrams.into_iter().chain([&[0x41; 30][..]]).map(|bytes| packet(OUT, 443, None, bytes)));
        assert_eq!(
            (&found.names[0][..], found.content, ciphertext(&found)),
            ("quic-v1.example", Content::Encrypted, vec![0x41; 5])
        );
    }
    let second_version: [&[u8]; 2] = [include_bytes!("hellos/quic-v2-0.bin"), include_bytes!("hellos/quic-v2-1.bin")];
    assert_eq!(flow(second_version.map(|bytes| packet(OUT, 443, None, bytes))).names, ["quic-v2.example"]);
    let google = [&b"\xc3Q046P12345678"[..], b"CHLO\x02\0\0\0PAD\0\x02\0\0\0SNI\0\x08\0\0\0--g.test"].concat();
    assert_eq!(flow([packet(OUT, 443, None, &google)]).names, ["g.test"]);
}

#[test]
fn other_protocols_give_their_names_and_kinds() {
    let question = query(b"\x03WWW\x04test\0");
    let keys = [&b"SSH-2.0-x\r\n"[..], &[0, 0, 0, 4, 2, 21, 0, 0], b"SEALED"].concat();
    let dtls = [&[23, 0xfe, 0xfd, 0, 1, 0, 0, 0, 0, 0, 1, 0, 10][..], b"00000001OK"].concat();
    /// A packet, its names, its kind, whether it is background, and its ciphertext.
    type Case<'a> = (Vec<u8>, &'a [&'a str], Content, bool, &'a [u8]);
    let cases: [Case; 10] = [
        (packet(OUT, 53, None, &question), &["www.test"], Content::Clear, true, b""),
        (
            packet(OUT, 53, Some(0), &[&[0, question.len() as u8], &question[..]].concat()),
            &["www.test"],
            Content::Clear,
            true,
            b"",
        ),
        (packet(OUT, 5355, None, &query(&[0xc0, 12])), &[], Content::Clear, true, b""),
        (
            packet(OUT, 8080, Some(0), b"GET / HTTP/1.1\r\nX-Host: no\r\nhOsT:  Web.test:8080\r\n\r\nHost: no\r\n"),
            &["web.test"],
            Content::Clear,
            false,
            b"",
        ),
        (packet(OUT, 22, Some(0), &keys), &[], Content::Encrypted, false, b"SEALED"),
        (packet(OUT, 4433, None, &dtls), &[], Content::Encrypted, false, b"OK"),
        (
            packet(OUT, 51_820, None, &[&[4, 0, 0, 0][..], &[1; 12], &[200; 16]].concat()),
            &[],
            Content::Encrypted,
            false,
            &[200; 16],
        ),
        (packet(OUT, 21, Some(0), b"USER anonymous today\r\n"), &[], Content::Clear, false, b""),
        (packet(OUT, 443, Some(0), &[200; 40]), &[], Content::Unrecognised, false, b""),
        (packet(OUT, 443, Some(0), b""), &[], Content::Empty, false, b""),
    ];
    for (place, (packet, names, content, is_background, sealed)) in cases.into_iter().enumerate() {
        let found = flow([packet]);
        assert!(found.names == names && ciphertext(&found) == sealed, "{place}: {found:?}");
        assert_eq!((found.content, found.is_background), (content, is_background), "{place}");
    }
}

#[test]
fn a_flow_that_opens_on_the_answer_still_has_its_client_first() {
    let [found] = &flows([packet(IN, 443, Some(0), b"late"), packet(OUT, 443, Some(0), b"")])[..] else { panic!() };
    assert_eq!(found.trace.flow.as_ref().unwrap().ends.map(|end| end.port()), [50_000, 443]);
    assert_eq!((found.trace.packets[0].direction, &*found.name), (Direction::In, "app.pcap#1"));
}

/// DNS at 0 s, TLS at 1 s and HTTP at 2 s, from 2020-09-13 12:26:40 UTC.
fn three_flows() -> Vec<u8> {
    capture([
        packet(OUT, 53, None, &query(b"\x01a\0")),
        packet(OUT, 443, Some(0), CLIENT_HELLO),
        packet(OUT, 80, Some(0), b"GET / "),
    ])
}

#[test]
fn filters_account_for_what_they_leave_out() {
    let files = Files::of([("app.pcap", three_flows())]);
    for (encrypted_only, no_background, kept) in
        [(false, false, 3), (false, true, 2), (true, false, 1), (true, true, 1)]
    {
        let loaded = read(&files, None, FlowRule { encrypted_only, no_background, ..FlowRule::default() });
        assert_eq!(
            (loaded.recordings.len(), loaded.intake.packets_skipped.values().sum::<u64>()),
            (kept, 3 - kept as u64)
        );
    }
}

fn labelled(table: &str) -> Result<String, String> {
    let files = Files::of([("day/netflix1.pcap", three_flows()), ("labels.csv", table.into())]);
    let path = if table == "iscx" { table.into() } else { files.path("labels.csv") };
    let labels = FlowLabels::read(&path, Some(&jiff::tz::TimeZone::fixed(jiff::tz::offset(2))))
        .map_err(|error| error.to_string())?;
    let loaded = read(&files, Some(&labels), FlowRule::default());
    assert!(table == "iscx" || loaded.intake.problems.is_empty());
    Ok(loaded.recordings.iter().map(|flow| flow.label.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" "))
}

#[test]
fn tables_label_files_hosts_flows_and_stretches_of_time() {
    let cases = [
        ("iscx", "Streaming Streaming Streaming"),
        ("path,label\nnet*,a", "a a a"),
        ("address,label\n10.0.0.2,a", "a a a"),
        (
            "src_ip,dst_ip,src_port,dst_port,protocol,label\n203.0.113.1,10.0.0.2,443,50000,TCP,a\n10.0.0.2,203.0.113.1,50000,53,6,b",
            "- a -",
        ),
        ("file,port,label\nday,,a\nnetflix*,443,b\nother.pcap,80,c", "a b a"),
        ("protocol,port,label\n1.7E+01,,caf\u{e9}\n6.0,80,CAFE\u{301}", "caf\u{e9} - caf\u{e9}"),
        ("start,end,label\n0,10,a\n0.5s,1.5s,b", "a b a"),
        ("start,label\n2020-09-13T12:26:41Z,a\n1600000002,b", "- a b"),
        (
            "My log\n\nFrom;To;App\n13.09.2020 14:26:40;13.09.2020 14:26:41;Maps\n;;\n13/09/2020 14:26:42;;maps\n",
            "Maps Maps Maps",
        ),
        ("file,start_ns,end_ns,dst_port,label\nnetflix1.pcap,1600000002000000000,1600000002000000000,80,a", "- - a"),
    ];
    for (table, expected) in cases {
        assert_eq!(labelled(table).as_deref(), Ok(expected), "{table}");
    }
    let faults = [
        ("start,end,label\n5,1,a", "line 2: the end must follow"),
        ("port,label\n\n99999,a", "line 3: \"99999\" is not a port"),
        ("start,label\n01/02/2020 10:00,a", "month first or day first"),
        ("start,end,label\n44087.52,44087.53,a", "day numbers"),
        ("start_ns,label\n1.6E+18,a", "spreadsheet"),
    ];
    for (table, words) in faults {
        assert!(labelled(table).unwrap_err().contains(words), "{table}: {:?}", labelled(table));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_payloads_never_panic_and_ciphertext_stays_within_them(
        changes in prop::collection::vec((0..200usize, any::<u8>()), 0..6),
        cut in 1..1300usize,
        offset in prop_oneof![Just(0), any::<u32>()],
    ) {
        let damaged = |bytes: &[u8]| {
            let mut bytes = bytes[..bytes.len().min(cut)].to_vec();
            changes.iter().for_each(|&(at, byte)| bytes.iter_mut().skip(at).take(1).for_each(|own| *own = byte));
            bytes
        };
        let streams = [(OUT, CLIENT_HELLO), (IN, SERVER_HELLO)].map(|(side, bytes)| [0, offset].map(|at| packet(side, 443, Some(at), &damaged(bytes))));
        let datagrams = [443, 53].map(|port| QUIC.map(|bytes| packet(OUT, port, None, &damaged(bytes))));
        for found in flows([streams.concat(), datagrams.concat()].concat()) {
            let flow = found.trace.flow.unwrap();
            prop_assert!(ciphertext(&flow).len() <= flow.payloads.iter().map(|payload| payload.bytes.len()).sum());
        }
    }
}
