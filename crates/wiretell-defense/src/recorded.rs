//! The cost of a defense that someone else ran, from its traces.

use wiretell_core::stats::ratio;
use wiretell_core::{Output, Overflow, Packet, Result, Seconds, Sink, Trace};

use crate::cost::{Cost, Delay, cost_of};

/// Simulators round times to this.
const ROUNDING: Seconds = 1e-4;
/// If more of the real bytes than this have no place in the defended traces, those are other visits.
const MOST_UNMATCHED: f64 = 0.01;

fn bytes<'a>(packets: impl IntoIterator<Item = &'a Packet>) -> f64 {
    packets.into_iter().map(|packet| f64::from(packet.size)).sum()
}

/// Gives each real byte the first place in `defended` that it could have had, passing over marked dummies.
fn replay(original: &Trace, defended: &Trace, sink: &mut Sink) -> Result<(), Overflow> {
    let of = |packet: &Packet| packet.direction.index();
    let lanes = [0, 1].map(|side| original.packets.iter().filter(move |packet| of(packet) == side));
    let is_dummy = |place: usize| defended.dummies.get(place) == Some(&true);
    // Reading starts each trace at 0. Marks or dates show by how much that moved it.
    let mut partners = lanes.clone();
    let marked =
        defended.packets.iter().enumerate().filter(|(place, _)| !defended.dummies.is_empty() && !is_dummy(*place));
    let early = marked.filter_map(|(_, sent)| {
        partners[of(sent)].next().filter(|real| real.size == sent.size).map(|real| real.time - sent.time)
    });
    let dated = defended.start.zip(original.start).map(|(own, other)| own.since(other));
    let shift = dated.unwrap_or_else(|| early.filter(|&early| early > ROUNDING).fold(0.0, f64::max));
    let (mut lanes, mut waiting, mut now) = (lanes.map(Iterator::peekable), [0u64; 2], 0f64);
    for (place, sent) in defended.packets.iter().enumerate() {
        let (side, time, mut arrived) = (of(sent), sent.time + shift, None);
        let room = if is_dummy(place) { 0 } else { u64::from(sent.size) };
        while let Some(real) = lanes[side].next_if(|real| waiting[side] < room && real.time <= time + ROUNDING) {
            (waiting[side], arrived) = (waiting[side] + u64::from(real.size), Some(real.time));
        }
        let real = waiting[side].min(room);
        (waiting[side], now) =
            (waiting[side] - real, now.max(arrived.filter(|&own| time <= own + ROUNDING).unwrap_or(time - ROUNDING)));
        sink(Output::Sent { packet: Packet { time: now, ..*sent }, real: real as u32 })?;
    }
    Ok(())
}

/// The cost of defended traces beside their originals. Unless dummies are marked, delays are the least possible.
pub fn paired_cost(pairs: &[(&Trace, &Trace)]) -> Result<Cost> {
    let cost = cost_of(pairs.len(), |nth| pairs[nth].0, |nth, sink| replay(pairs[nth].0, pairs[nth].1, sink))?;
    let totals = totals_cost(
        pairs.iter().map(|(original, defended)| (bytes(&original.packets), original.duration(), *defended)),
    );
    let is_same_traffic = (cost.bandwidth - totals.bandwidth).abs() <= MOST_UNMATCHED;
    Ok(if is_same_traffic { cost } else { totals })
}

/// The cost of defended traces, each with the bytes and the duration that it would have had. Delays cannot be known.
pub fn totals_cost<'a>(traces: impl Iterator<Item = (f64, Seconds, &'a Trace)>) -> Cost {
    let [mut real, mut sent, mut before, mut after] = [0.0; 4];
    for (usual, duration, trace) in traces {
        let unmarked = trace.packets.iter().zip(&trace.dummies).filter(|(_, is_dummy)| !**is_dummy);
        real += if trace.dummies.is_empty() { usual } else { bytes(unmarked.map(|(packet, _)| packet)) };
        (sent, before, after) = (sent + bytes(&trace.packets), before + duration, after + trace.duration());
    }
    Cost {
        bandwidth: ratio(sent - real, real).max(0.0),
        added_bytes_per_second: ratio(sent - real, after).max(0.0),
        load_time: ratio(after - before, before).max(0.0),
        delay_ms: Delay::UNKNOWN,
        ..Cost::default()
    }
}
