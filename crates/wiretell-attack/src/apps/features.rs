//! Features of a flow. What the view hides is absent.

use std::net::{IpAddr, SocketAddr};

use wiretell_core::stats::{deviation, greatest, least, mean};
use wiretell_core::{Direction, Observed, Packet, Protocol};
use xxhash_rust::xxh3::xxh3_64;

use crate::devices::features::FULL;
use crate::series::gaps;
use crate::sheet::{FeatureSet, Sheet};

/// What a flow meter gives. PERT does not list ML-1's.
pub const STATISTICS: FeatureSet = FeatureSet {
    name: "flow-statistics",
    summary: "counts, sizes and gaps of a flow and of each direction",
    fill: statistics,
};

/// PERT's ML-2.
pub const SERIES: FeatureSet = FeatureSet {
    name: "flow-series",
    summary: "flow-statistics, the first ten signed sizes and gaps, and the server's port in view all",
    fill: |sample, sheet| {
        statistics(sample, sheet);
        sheet.first("size", 10, sample.packets.iter().map(signed), 0.0);
        sheet.first("gap", 9, sample.packets.windows(2).map(|pair| pair[1].time - pair[0].time), 0.0);
        sheet.one("server_port", sample.shown.ends.first().map_or(f64::NAN, |end| end.port().into()));
    },
};

/// The forest's features of sizes and times.
pub const FLOWS: FeatureSet = FeatureSet {
    name: "flows",
    summary: "the forest's on a flow's sizes and times: devices, and its first data packets and bursts",
    fill: sizes,
};

/// The forest's features in any other view.
pub const FLOWS_IN_VIEW: FeatureSet = FeatureSet {
    name: "flows-in-view",
    summary: "flows, and whatever else the view shows: ends, names, handshake and first bytes",
    fill: |sample, sheet| {
        sizes(sample, sheet);
        shown(sample, sheet);
    },
};

fn signed(packet: &Packet) -> f64 {
    packet.direction.sign() * f64::from(packet.size)
}

fn statistics(sample: &Observed, sheet: &mut Sheet) {
    sheet.one("udp", sample.packets.iter().any(|packet| packet.protocol == Protocol::Udp).into());
    for (name, direction) in [("both", None), ("out", Some(Direction::Out)), ("in", Some(Direction::In))] {
        let own = sample.packets.iter().filter(|packet| direction.is_none_or(|own| packet.direction == own));
        let (times, sizes): (Vec<f64>, Vec<f64>) = own.map(|packet| (packet.time, f64::from(packet.size))).unzip();
        sheet.under(name, |sheet| {
            sheet.one("count", sizes.len() as f64);
            for (name, values) in [("size", sizes), ("gap", gaps(&times).collect())] {
                sheet.under(name, |sheet| {
                    sheet.one("total", values.iter().sum());
                    sheet.one("min", least(&values));
                    sheet.one("mean", mean(&values));
                    sheet.one("deviation", deviation(&values));
                    sheet.one("max", greatest(&values));
                });
            }
        });
    }
}

fn sizes(sample: &Observed, sheet: &mut Sheet) {
    /// No acknowledgement is longer, with its options.
    const EMPTY_TCP: u32 = 72;
    (FULL.fill)(sample, sheet);
    // Acknowledgements come when they will, and would shift every later packet's place.
    let has_data = |packet: &&Packet| packet.protocol == Protocol::Udp || packet.size > EMPTY_TCP;
    let data: Vec<Packet> = sample.packets.iter().filter(has_data).take(200).copied().collect();
    for direction in Direction::BOTH {
        let own = data.iter().filter(|packet| packet.direction == direction).map(|packet| packet.size.into());
        sheet.under(direction.name(), |sheet| sheet.first("data_size", 6, own, 0.0));
    }
    let bursts = data.chunk_by(|a, b| a.direction == b.direction).map(|burst| burst.iter().map(signed).sum());
    sheet.first("burst", 8, bursts, 0.0);
}

/// Two numbers for each distinct value. A tree can single a value out by either, wherever bins happen to join it with others.
fn category(name: &str, value: Option<&[u8]>, sheet: &mut Sheet) {
    let part = |shift: u32| value.map_or(f64::NAN, |value| (xxh3_64(value) >> shift & 0xf_ffff) as f64);
    sheet.many(name, [0, 32].map(part));
}

fn shown(sample: &Observed, sheet: &mut Sheet) {
    let shown = sample.shown;
    for (place, name) in ["server", "client"].into_iter().enumerate() {
        let end = shown.ends.get(place);
        let octets = end.map(|end| match end.ip() {
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        });
        sheet.under(name, |sheet| {
            sheet.one("port", end.map(SocketAddr::port).map_or(f64::NAN, f64::from));
            sheet.first("network", 3, octets.iter().flatten().map(|&octet| octet.into()), f64::NAN);
            category("address", octets.as_deref(), sheet);
        });
    }
    let name = shown.names.first();
    category("name", name.map(String::as_bytes), sheet);
    for (place, level) in ["top_level", "domain", "subdomain"].into_iter().enumerate() {
        category(level, name.and_then(|name| name.rsplit('.').nth(place)).map(str::as_bytes), sheet);
    }
    sheet.one("name_length", name.map_or(f64::NAN, |name| name.len() as f64));
    category("client_hello", shown.handshake.first().map(Vec::as_slice), sheet);
    category("server_hello", shown.handshake.get(1).map(Vec::as_slice), sheet);
    for (place, name) in ["first_byte", "second_packet_byte"].into_iter().enumerate() {
        let bytes = shown.payloads.get(place).into_iter().flat_map(|bytes| bytes.iter());
        sheet.first(name, 8, bytes.map(|&byte| byte.into()), f64::NAN);
    }
}

#[cfg(test)]
mod tests {
    use wiretell_core::{Extractor, Trace};

    use super::*;

    #[test]
    fn features_of_a_small_flow_are_as_worked_out_by_hand() {
        let trace = Trace::from_words("0:+60 1:-60 2:+100 4:-500 4:-300");
        let named = |set: FeatureSet, names: &[&str]| -> Vec<f64> {
            let (columns, values) = (set.columns(), set.extract(&(&trace).into()));
            names.iter().map(|name| values[columns.iter().position(|column| column == name).unwrap()]).collect()
        };
        assert_eq!(
            named(SERIES, &["both_size_total", "out_size_deviation", "in_gap_mean", "size_3", "gap_2"]),
            [1020.0, 20.0, 1.5, -500.0, 2.0]
        );
        assert_eq!(named(FLOWS, &["in_data_size_1", "burst_0", "burst_1", "burst_2"]), [300.0, 100.0, -800.0, 0.0]);
        assert!(named(FLOWS_IN_VIEW, &["server_port", "name_0", "first_byte_0"]).iter().all(|value| value.is_nan()));
    }
}
