//! Containers, link layers, copies and flows.

mod support;

use std::io::Write;

use proptest::prelude::*;
use support::*;
use wiretell_io::capture::flows::{Flow, FlowTable, Timeouts};
use wiretell_io::capture::{Fragment, read_packets};

fn query() -> Vec<u8> {
    ip("10.0.0.2", "8.8.8.8", 1, udp([5000, 53], 30))
}

fn sizes(capture: &[u8]) -> Vec<[u32; 3]> {
    packets(capture).0.iter().map(|packet| [packet.wire_bytes, packet.ip_bytes, packet.payload_bytes]).collect()
}

#[test]
fn sizes_come_from_the_original_length_and_padding_is_not_payload() {
    let data = ethernet(1, 2, &ip("10.0.0.2", "8.8.8.8", 1, tcp([5000, 443], 0x10, 1000)));
    let padded_ack = [ethernet(1, 2, &ip("10.0.0.2", "8.8.8.8", 2, tcp([5000, 443], 0x10, 0))), vec![0; 6]].concat();
    let frames = [(0, data), (1, padded_ack)];
    assert_eq!(sizes(&pcap(ETHERNET, &frames)), [[1054, 1040, 1000], [60, 40, 0]]);
    assert_eq!(sizes(&cut_pcap(ETHERNET, 38, &frames)), [[1054, 1040, 1000], [60, 40, 0]]);
}

#[test]
fn an_offloaded_segment_takes_its_length_from_the_frame() {
    let mut packet = ip("10.0.0.2", "8.8.8.8", 1, tcp([5000, 443], 0x10, 9000));
    packet[2..4].fill(0);
    assert_eq!(sizes(&cut_pcap(ETHERNET, 96, &[(0, ethernet(1, 2, &packet))])), [[9054, 9040, 9000]]);
}

#[test]
fn every_link_layer_gives_the_same_packet() {
    let macs = [mac(2), mac(1)].concat();
    let wifi = [&[0, 0, 8, 0, 0, 0, 0, 0, 0x88, 0x01][..], &[0; 24], &[0xaa, 0xaa, 3, 0, 0, 0, 8, 0]].concat();
    let headers: [(u32, Vec<u8>); 8] = [
        (RAW, vec![]),
        (0, vec![2, 0, 0, 0]),
        (ETHERNET, [&macs[..], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2, 8, 0]].concat()),
        (ETHERNET, [&macs[..], &[0x88, 0x64, 0x11, 0, 0, 1, 0, 60, 0, 0x21]].concat()),
        (ETHERNET, [&macs[..], &[0x88, 0x47, 0, 1, 0, 64, 0, 2, 1, 64]].concat()),
        (COOKED, cooked(4, 1, &query())[..16].to_vec()),
        (COOKED_2, cooked_2(1, &query())[..20].to_vec()),
        (127, wifi),
    ];
    for (link, header) in headers {
        let (found, _) = packets(&pcap(link, &[(0, [header, query()].concat())]));
        assert_eq!(
            found.iter().map(|packet| (packet.ports, packet.ip_bytes)).collect::<Vec<_>>(),
            [([5000, 53], 58)],
            "{link}"
        );
    }
}

#[test]
fn encrypted_wifi_and_unknown_links_are_counted_by_reason() {
    let protected = [vec![0x08, 0x41], vec![0; 60]].concat();
    assert_eq!(packets(&pcap(105, &[(0, protected)])).1.intake("a").packets_skipped["encrypted Wi-Fi"], 1);
    assert_eq!(
        packets(&pcap(253, &[(0, query())])).1.intake("a").problems[0].problem,
        "its link type is not supported"
    );
}

#[test]
fn a_header_quoted_in_an_icmp_error_is_not_the_packets_own() {
    let error = ip("8.8.8.8", "10.0.0.2", 9, (1, [vec![3, 3, 0, 0, 0, 0, 0, 0], query()].concat()));
    let (found, summary) = packets(&pcap(RAW, &[(0, error)]));
    assert_eq!((found[0].addresses[0].to_string(), found[0].protocol, found[0].ports), ("8.8.8.8".into(), 1, [0, 0]));
    assert_eq!((summary.ip_packets, summary.udp_packets), (1, 0));
}

fn flows(capture: &[u8]) -> Vec<Flow> {
    let (mut table, mut flows) = (FlowTable::new(Timeouts { idle: 120.0, active: 1800.0 }), Vec::new());
    packets(capture).0.iter().for_each(|packet| _ = table.add(packet, |flow| flows.push(flow)));
    [flows, table.finish()].concat()
}

#[test]
fn ipv6_fragments_behind_extension_headers_join_their_flow() {
    let hop_by_hop = [44, 0, 0, 0, 0, 0, 0, 0];
    let part = |offset_and_more: u8, body: Vec<u8>| {
        ip(
            "fd00::2",
            "2001:db8::1",
            0,
            (0, [&hop_by_hop[..], &[17, 0, 0, offset_and_more, 0, 0, 0, 5], &body].concat()),
        )
    };
    let capture = pcap(RAW, &[(0, part(1, udp([5000, 53], 16).1)), (1, part(24, vec![7; 10]))]);
    let (found, summary) = packets(&capture);
    assert_eq!(
        (found[0].fragment, found[1].fragment, summary.udp_packets),
        (Fragment::First(5), Fragment::Later(5), 1)
    );
    assert_eq!(
        flows(&capture).iter().map(|flow| (flow.ports, flow.payload_bytes)).collect::<Vec<_>>(),
        [([5000, 53], [26, 0])]
    );
}

#[test]
fn a_flow_counts_its_first_packet_once_and_never_has_a_negative_gap() {
    let answer = ip("8.8.8.8", "10.0.0.2", 2, udp([53, 5000], 100));
    let found = flows(&pcap(RAW, &[(500, answer.clone()), (400, query()), (200_000, query())]));
    assert_eq!(
        (found[0].ports, found[0].packets, found[0].ip_bytes, found[0].longest_gap),
        ([53, 5000], [1, 1], [128, 58], 0)
    );
    assert_eq!((found[0].end.since(found[0].start), found[1].ports, found.len()), (0.1, [5000, 53], 2));
}

#[test]
fn a_new_handshake_after_a_close_starts_a_new_flow() {
    let segment = |time, flags| (time, ip("10.0.0.2", "8.8.8.8", 1, tcp([5000, 443], flags, 0)));
    let found =
        flows(&pcap(RAW, &[segment(0, 0x02), segment(1, 0x02), segment(2, 0x11), segment(3, 0x10), segment(4, 0x02)]));
    assert_eq!(found.iter().map(|flow| flow.packets[0]).collect::<Vec<_>>(), [4, 1]);
}

#[test]
fn copies_from_any_count_once_and_retransmissions_stay() {
    let segment = |id| ip("10.0.0.2", "8.8.8.8", id, tcp([5000, 443], 0x10, 10));
    let kept = |link, frames: &[(u64, Vec<u8>)]| packets(&pcap(link, frames)).0.len();
    // A bridge and its port, then a fast retransmission with a new identification, then a timed one with the old.
    let bridged = [(0, 3, 1), (0, 0, 1), (5, 3, 2), (5, 0, 2), (300, 3, 2), (300, 0, 2)];
    assert_eq!(kept(COOKED, &bridged.map(|(time, way, id)| (time, cooked(way, 1, &segment(id))))), 3);
    // On the way out both look alike, and the copy can come a millisecond later.
    assert_eq!(kept(COOKED, &[(0, cooked(4, 1, &segment(1))), (1, cooked(4, 1, &segment(1)))]), 1);
    // Once that is seen, packets without an identification are paired off too, however far they have come.
    let mut distant = segment(0);
    distant[8] = 50;
    assert_eq!(
        kept(COOKED, &[segment(1), segment(1), distant.clone(), distant].map(|packet| (0, cooked(4, 1, &packet)))),
        2
    );
    // Duplicate acknowledgements over IPv6 have nothing to tell them apart but their interface.
    let ack = ip("fd00::2", "2001:db8::1", 0, tcp([5000, 443], 0x10, 0));
    assert_eq!(kept(COOKED_2, &[1, 2, 1, 2, 1, 2].map(|interface| (0, cooked_2(interface, &ack)))), 3);
    assert_eq!(kept(COOKED, &[0, 1, 2].map(|time| (time, cooked(4, 1, &ack)))), 3);
    assert_eq!(kept(RAW, &[(0, segment(1)), (0, segment(1))]), 2);
}

#[test]
fn a_file_that_ends_mid_packet_gives_its_whole_packets_and_says_so() {
    let whole = pcap(RAW, &[(0, query()), (1, query())]);
    let (found, summary) = packets(&whole[..whole.len() - 5]);
    assert_eq!(found.len(), 1);
    assert_eq!(
        summary.intake("a").problems[0].problem,
        "the file ends in the middle of a packet; its 1 whole packets are used"
    );
}

#[test]
fn compression_is_known_by_content_and_may_be_cut_short() {
    let plain = pcap(RAW, &(0..20_000).map(|time| (time * 7, query())).collect::<Vec<_>>());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&plain).unwrap();
    for compressed in [gzip.finish().unwrap(), zstd::encode_all(&plain[..], 1).unwrap()] {
        assert_eq!(packets(&compressed), packets(&plain));
        let (found, summary) = packets(&compressed[..compressed.len() / 2]);
        assert!(!found.is_empty() && summary.cut_short.is_some());
    }
}

fn pcapng(big_endian: bool) -> Vec<u8> {
    let ordered = |value: u64, bytes: usize| match big_endian {
        true => value.to_be_bytes()[8 - bytes..].to_vec(),
        false => value.to_le_bytes()[..bytes].to_vec(),
    };
    let block = |kind: u64, fields: &[(u64, usize)], data: &[u8]| {
        let mut body: Vec<u8> =
            fields.iter().flat_map(|&(value, bytes)| ordered(value, bytes)).chain(data.iter().copied()).collect();
        body.resize(body.len().next_multiple_of(4), 0);
        let length = ordered(body.len() as u64 + 12, 4);
        [ordered(kind, 4), length.clone(), body, length].concat()
    };
    let interface = |resolution, offset| {
        block(
            1,
            &[(101, 2), (0, 2), (0, 4), (9, 2), (1, 2), (resolution, 1), (0, 3), (14, 2), (8, 2), (offset, 8), (0, 4)],
            &[],
        )
    };
    let packet = |kind, id: &[(u64, usize)], ticks| {
        block(kind, &[id, &[(0, 4), (ticks, 4), (58, 4), (58, 4)]].concat(), &query())
    };
    let section = block(0x0a0d_0d0a, &[(0x1a2b_3c4d, 4), (1, 2), (0, 2), (u64::MAX, 8)], &[]);
    [
        section,
        interface(3, 0),
        interface(0x8a, 100),
        packet(6, &[(0, 4)], 1500),
        packet(6, &[(1, 4)], 512),
        packet(2, &[(1, 2), (0, 2)], 2048),
    ]
    .concat()
}

#[test]
fn pcapng_follows_each_sections_order_and_each_interfaces_clock() {
    let times: Vec<f64> =
        packets(&[pcapng(false), pcapng(true)].concat()).0.iter().map(|packet| packet.time.0 as f64 / 1e9).collect();
    assert_eq!(times, [1.5, 100.5, 102.0, 1.5, 100.5, 102.0]);
}

#[test]
fn exports_give_the_same_packets_as_their_capture() {
    let tshark = "frame.time_epoch\tip.src\tip.dst\tip.proto\tip.len\tudp.srcport\tudp.dstport\n\
                  1600000000.000000001\t10.0.0.2\t8.8.8.8\t17\t58\t5000\t53\n\
                  1600000001.5\t8.8.8.8,10.0.0.2\t10.0.0.2,8.8.8.8\t1,17\t86,58\t5000\t53\n1600000002\t\t\t\t\t\t\n";
    let unsw = "Packet ID,TIME,Size,eth.src,eth.dst,IP.src,IP.dst,IP.proto,port.src,port.dst\n\
                1,1600000000,72,02:00:00:00:00:01,02:00:00:00:00:fe,10.0.0.2,8.8.8.8,17,5000,53\n";
    let facts = |text: &str| {
        packets(text.as_bytes()).0.iter().map(|p| (p.time.0, p.protocol, p.ip_bytes, p.ports)).collect::<Vec<_>>()
    };
    assert_eq!(
        facts(tshark),
        [(1_600_000_000_000_000_001, 17, 58, [5000, 53]), (1_600_000_001_500_000_000, 1, 86, [0, 0])]
    );
    let cut = format!("{unsw}2,1600000001,72,02:00:00:00:00:01,02:00:00:00:00:fe,10.0");
    assert!(facts(&cut) == facts(unsw) && packets(cut.as_bytes()).1.cut_short.is_some());
    assert_eq!(facts(unsw), [(1_600_000_000_000_000_000, 17, 58, [5000, 53])]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_never_panics_and_every_packet_is_accounted_for(kind in 0..4usize, edits in prop::collection::vec((4..400usize, any::<u8>()), 1..6)) {
        let v6 = ip("fd00::2", "2001:db8::1", 0, (0, [vec![6, 0, 0, 0, 0, 0, 0, 0], tcp([1, 2], 0, 9).1].concat()));
        let frames = [(0, ethernet(1, 2, &query())), (1, ethernet(1, 2, &v6))];
        let mut capture = [pcap(ETHERNET, &frames), pcap(COOKED, &[(0, cooked(0, 1, &v6))]), pcapng(false), pcapng(true)][kind].clone();
        for (place, byte) in edits {
            let place = place % capture.len();
            capture[place] = byte;
        }
        let mut handed_on = 0;
        if let Ok(summary) = read_packets(&Files::of([("a", capture)]).path("a"), |_| handed_on += 1) {
            prop_assert_eq!(summary.packets, handed_on + summary.intake("a").packets_skipped.values().sum::<u64>());
        }
    }
}
