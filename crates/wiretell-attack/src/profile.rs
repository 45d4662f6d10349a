//! The features of the `ensemble` attack: several views of a sample, each covering all of it.

use std::sync::LazyLock;

use wiretell_core::stats::{ratio, sorted_quantile};
use wiretell_core::{Direction, Observed, Packet, Result, Samples};

use crate::series::{by_direction, bytes, count_out, cumulative_curve, gaps, histogram, log_bucket, places, runs};
use crate::sheet::{FeatureSet, Sheet};

/// Packets of one direction this close together came in one burst. Dummies on a timer of their own seldom do.
const DENSE_GAP: f64 = 50e-6;
const GRAM_BUCKETS: usize = 512;
const SIZE_BUCKETS: usize = 1024;

/// The views that ignore sizes. A feature's view is the first word of its name.
pub const SHAPE: FeatureSet = FeatureSet {
    name: "ensemble-shape",
    summary: "the ensemble's views of order, pauses, timing, n-grams and dense bursts",
    fill: |sample, sheet| {
        sheet.under("order", |sheet| order(sample.packets, sheet));
        sheet.under("pauses", |sheet| pauses(sample.packets, sheet));
        sheet.under("timing", |sheet| {
            sheet.one("silence", sample.silence + sample.packets.first().map_or(0.0, |packet| packet.time));
            timing(sample.packets, sheet);
        });
        sheet.under("grams", |sheet| grams(sample.packets, sheet));
        let dense = dense(sample.packets);
        sheet.under("dense", |sheet| {
            order(&dense, sheet);
            timing(&dense, sheet);
        });
    },
};

/// The views of sizes, for traffic in which they vary.
pub const VOLUME: FeatureSet = FeatureSet {
    name: "ensemble-volume",
    summary: "the ensemble's views of bytes and exact sizes",
    fill: |sample, sheet| {
        sheet.under("bytes", |sheet| volume(sample.packets, sheet));
        let bucket =
            |packet: &Packet| bucket(mix(0, u64::from(packet.size) * 2 + packet.direction as u64), SIZE_BUCKETS);
        sheet.many("sizes", histogram::<SIZE_BUCKETS>(sample.packets.iter().map(bucket)));
    },
};

const BOTH: FeatureSet = FeatureSet {
    name: "ensemble-both",
    summary: "",
    fill: |sample, sheet| [SHAPE, VOLUME].iter().for_each(|set| (set.fill)(sample, sheet)),
};

pub(crate) fn features(with_sizes: bool) -> FeatureSet {
    if with_sizes { BOTH } else { SHAPE }
}

pub(crate) fn sizes_vary(samples: &Samples) -> Result<bool> {
    let extremes = |sample: &Observed| {
        sample
            .packets
            .iter()
            .fold((u32::MAX, 0), |(least, most), packet| (least.min(packet.size), most.max(packet.size)))
    };
    let extremes = samples.map(extremes)?;
    Ok(extremes.iter().map(|pair| pair.0).min() < extremes.iter().map(|pair| pair.1).max())
}

/// All the views that say anything of these samples.
pub fn profile(samples: &Samples) -> Result<FeatureSet> {
    sizes_vary(samples).map(features)
}

/// What a defense designer would call the groups of these features.
pub const ASPECTS: [&str; 5] = ["volume", "timing", "order", "bursts", "sizes"];

/// The aspect that one of [`profile`]'s features belongs to.
pub fn aspect(feature: &str) -> &'static str {
    let has = |word: &str| feature.contains(word);
    match feature.split('_').next() {
        Some("order" | "bytes") if has("total_0") || (has("order_total") && !has("total_3")) => "volume",
        Some("timing") => "timing",
        Some("pauses" | "dense") => "bursts",
        Some("order") if has("run") => "bursts",
        Some("order" | "grams") => "order",
        _ => "sizes",
    }
}

/// Whole numbers from 1, each about `percent` above the one before, up to `limit`.
fn ladder(percent: usize, limit: usize) -> Vec<usize> {
    std::iter::successors(Some(1), |&rung| Some(rung + (rung * percent / 100).max(1)))
        .take_while(|&rung| rung <= limit)
        .collect()
}

static FINE: LazyLock<Vec<usize>> = LazyLock::new(|| ladder(11, 20_000));
static COARSE: LazyLock<Vec<usize>> = LazyLock::new(|| ladder(30, 5_000));

fn order(packets: &[Packet], sheet: &mut Sheet) {
    let outgoing: Vec<usize> = places(packets, Direction::Out).collect();
    let (all, out) = (packets.len(), outgoing.len());
    sheet.many("total", [all as f64, out as f64, (all - out) as f64, ratio(out as f64, all as f64)]);
    sheet.many("curve", cumulative_curve(packets, 50, |_| 1.0));
    let out_before = |place: usize| outgoing.partition_point(|&other| other < place) as f64;
    let rising: Vec<f64> = FINE.iter().map(|&place| out_before(place)).collect();
    sheet.many("outbefore", rising.iter().copied());
    sheet.many("outbetween", gaps(&rising));
    let parts: Vec<f64> = (0..=40).map(|part| out_before(all * part / 40)).collect();
    sheet.many("outpart", gaps(&parts));
    sheet.many("outlast", COARSE.iter().map(|&count| out as f64 - out_before(all.saturating_sub(count))));
    let in_before = |nth: usize| outgoing.get(nth - 1).map_or(all - out, |place| place + 1 - nth) as f64;
    let rising: Vec<f64> = FINE.iter().take_while(|&&nth| nth < 3000).map(|&nth| in_before(nth)).collect();
    sheet.many("inbefore", rising.iter().copied());
    sheet.many("inbetween", gaps(&rising));
    let mut lengths = [Vec::new(), Vec::new()];
    runs(packets).for_each(|run| lengths[run[0].direction.index()].push(run.len() as f64));
    for (direction, lengths) in Direction::BOTH.into_iter().zip(&lengths) {
        sheet.under(direction.name(), |sheet| {
            sheet.many("runs", histogram::<16>(lengths.iter().map(|&length| log_bucket(length, 2))));
            sheet.first("firstrun", 25, lengths.iter().copied(), 0.0);
            sheet.first("lastrun", 8, lengths.iter().rev().copied(), 0.0);
        });
    }
}

/// The trace cut at silences, which tend to fall between a page's objects.
fn pauses(packets: &[Packet], sheet: &mut Sheet) {
    for (name, silence) in [("50ms", 0.05), ("200ms", 0.2), ("600ms", 0.6)] {
        let pieces = packets.chunk_by(|a, b| b.time - a.time < silence);
        let pieces: Vec<[f64; 2]> = pieces
            .map(|piece| (count_out(piece), piece.len()))
            .map(|(out, all)| [out as f64, (all - out) as f64])
            .collect();
        sheet.under(name, |sheet| {
            sheet.one("count", pieces.len() as f64);
            for direction in Direction::BOTH {
                let mut counts: Vec<f64> =
                    pieces.iter().map(|piece| piece[direction.index()]).filter(|&count| count > 0.0).collect();
                sheet.under(direction.name(), |sheet| {
                    sheet.first("first", 12, counts.iter().copied(), 0.0);
                    sheet.first("last", 5, counts.iter().rev().copied(), 0.0);
                    counts.sort_unstable_by(|a, b| b.total_cmp(a));
                    sheet.first("largest", 6, counts, 0.0);
                });
            }
        });
    }
    // One side's own bursts, whatever the other side sends meanwhile.
    for (direction, times) in Direction::BOTH.into_iter().zip(by_direction(packets, |packet| packet.time)) {
        sheet.under(direction.name(), |sheet| {
            for (name, silence) in [("1ms", 0.001), ("10ms", 0.01), ("150ms", 0.15)] {
                let mut sizes: Vec<f64> =
                    times.chunk_by(|a, b| b - a < silence).map(|burst| burst.len() as f64).collect();
                sheet.under(name, |sheet| {
                    sheet.many("bursts", histogram::<24>(sizes.iter().map(|&size| log_bucket(size, 4))));
                    sizes.retain(|&size| size > 1.0);
                    sheet.first("firstburst", 12, sizes.iter().copied(), 0.0);
                    sizes.sort_unstable_by(|a, b| b.total_cmp(a));
                    sheet.first("largestburst", 6, sizes, 0.0);
                });
            }
        });
    }
}

fn timing(packets: &[Packet], sheet: &mut Sheet) {
    let end = packets.last().map_or(0.0, |packet| packet.time);
    for (direction, times) in Direction::BOTH.into_iter().zip(by_direction(packets, |packet| packet.time)) {
        let before = |time: f64| times.partition_point(|&other| other < time) as f64;
        sheet.under(direction.name(), |sheet| {
            sheet.many("quantile", (0..=10).map(|tenth| sorted_quantile(&times, f64::from(tenth) / 10.0)));
            sheet.many("gaps", histogram::<24>(gaps(&times).map(|gap| log_bucket(gap * 1e6, 1))));
            // Slots grow with time, from a quarter of a second up to some minutes in all.
            let rising: Vec<f64> = FINE.iter().take(48).map(|&slot| before(slot as f64 * 0.25)).collect();
            sheet.many("before", rising.iter().copied().step_by(2));
            sheet.many("slot", gaps(&rising));
            let parts: Vec<f64> = (0..=20).map(|part| before(end * f64::from(part) / 20.0)).collect();
            sheet.many("part", gaps(&parts));
        });
    }
}

fn volume(packets: &[Packet], sheet: &mut Sheet) {
    sheet.many("curve", cumulative_curve(packets, 50, |packet| packet.size.into()));
    let mut bursts = [Vec::new(), Vec::new()];
    runs(packets).for_each(|run| bursts[run[0].direction.index()].push(bytes(run)));
    let sizes = by_direction(packets, |packet| packet.size.into());
    for ((direction, mut bursts), mut sizes) in Direction::BOTH.into_iter().zip(bursts).zip(sizes) {
        sheet.under(direction.name(), |sheet| {
            let total: f64 = sizes.iter().sum();
            sheet.many("total", [total, ratio(total, sizes.len() as f64)]);
            sheet.first("first", 12, sizes.iter().copied(), 0.0);
            sheet.first("firstburst", 12, bursts.iter().copied(), 0.0);
            sheet.many("sizes", histogram::<64>(sizes.iter().map(|size| log_bucket(size / 32.0, 8))));
            bursts.sort_unstable_by(|a, b| b.total_cmp(a));
            sheet.first("largestburst", 8, bursts, 0.0);
            sizes.sort_unstable_by(|a, b| b.total_cmp(a));
            sheet.many("quantile", (0..=10).map(|tenth| sorted_quantile(&sizes, f64::from(tenth) / 10.0)));
            sheet.first("largest", 8, sizes, 0.0);
        });
    }
}

fn mix(hash: u64, token: u64) -> u64 {
    (hash.rotate_left(29) ^ token).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn bucket(hash: u64, buckets: usize) -> usize {
    (mix(hash, 0) >> (64 - buckets.ilog2())) as usize
}

/// Exact below 8, logarithmic above.
fn length_token(length: usize) -> u64 {
    (if length < 8 { length } else { 2 + log_bucket(length as f64, 2) }) as u64
}

/// Hashed counts of single tokens and pairs, each tied to roughly where in the trace it falls.
fn placed_grams(tokens: &[(u64, usize)], steps: u32) -> [f64; GRAM_BUCKETS] {
    let grams = tokens.iter().enumerate().flat_map(|(index, &(_, place))| {
        tokens[index..].iter().take(2).scan(mix(1, log_bucket(place as f64, steps) as u64), |hash, &(token, _)| {
            *hash = mix(*hash, token);
            Some(bucket(*hash, GRAM_BUCKETS))
        })
    });
    histogram(grams)
}

fn grams(packets: &[Packet], sheet: &mut Sheet) {
    let run_token = |place: &mut usize, run: &[Packet]| {
        *place += run.len();
        Some((length_token(run.len()) * 2 + run[0].direction as u64, *place - run.len()))
    };
    sheet.many("runs", placed_grams(&runs(packets).scan(0, run_token).collect::<Vec<_>>(), 1));
    // Requests, placed by how much has come in. Answers that cross them on the wire do not break them up.
    let outgoing: Vec<usize> = places(packets, Direction::Out).collect();
    let request_token = |sent: &mut usize, burst: &[usize]| {
        *sent += burst.len();
        Some((length_token(burst.len()), burst[0] + burst.len() - *sent))
    };
    let requests = outgoing.chunk_by(|&a, &b| packets[b].time - packets[a].time < 0.01).scan(0, request_token);
    sheet.many("requests", placed_grams(&requests.collect::<Vec<_>>(), 2));
}

/// The packets that have a close neighbour in their own direction.
fn dense(packets: &[Packet]) -> Vec<Packet> {
    let mut close = vec![false; packets.len()];
    let mut latest = [(0, f64::NEG_INFINITY); 2];
    for (place, packet) in packets.iter().enumerate() {
        let (before, time) = std::mem::replace(&mut latest[packet.direction.index()], (place, packet.time));
        close[place] = packet.time - time < DENSE_GAP;
        close[before] |= close[place];
    }
    packets.iter().zip(close).filter_map(|(packet, close)| close.then_some(*packet)).collect()
}

#[cfg(test)]
mod tests {
    use wiretell_core::Trace;

    use super::*;

    #[test]
    fn lone_packets_are_not_dense() {
        let trace = Trace::from_words("0:+1 0.00001:-2 0.00002:-3 0.00003:+4 1:-5 2:+6");
        assert_eq!(dense(&trace.packets), Trace::from_words("0:+1 0.00001:-2 0.00002:-3 0.00003:+4").packets);
    }
}
