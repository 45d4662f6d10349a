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

fn lanes(trace: &Trace) -> [impl Iterator<Item = &Packet>; 2] {
    [0, 1].map(|side| trace.packets.iter().filter(move |packet| packet.direction.index() == side))
}

/// Gives each real byte the first place in `defended` that it could have had, give or take `slack`, passing over marked
/// dummies. `visit` gets each packet, `shift` later, with the arrival of the latest real packet in it and its real bytes.
pub(crate) fn match_real(
    original: &Trace,
    defended: &Trace,
    slack: Seconds,
    shift: Seconds,
    mut visit: impl FnMut(Packet, Option<Seconds>, u32) -> Result<(), Overflow>,
) -> Result<(), Overflow> {
    let (mut lanes, mut waiting) = (lanes(original).map(Iterator::peekable), [0u64; 2]);
    for (place, sent) in defended.packets.iter().enumerate() {
        let (side, time, mut arrived) = (sent.direction.index(), sent.time + shift, None);
        let room = if defended.dummies.get(place) == Some(&true) { 0 } else { u64::from(sent.size) };
        while let Some(real) = lanes[side].next_if(|real| waiting[side] < room && real.time <= time + slack) {
            (waiting[side], arrived) = (waiting[side] + u64::from(real.size), Some(real.time));
        }
        let real = waiting[side].min(room);
        waiting[side] -= real;
        visit(Packet { time, ..*sent }, arrived, real as u32)?;
    }
    Ok(())
}

fn replay(original: &Trace, defended: &Trace, sink: &mut Sink) -> Result<(), Overflow> {
    // Reading starts each trace at 0. Marks or dates show by how much that moved it.
    let mut partners = lanes(original);
    let unmarked = defended.packets.iter().zip(&defended.dummies).filter(|(_, is_dummy)| !**is_dummy);
    let early = unmarked.filter_map(|(sent, _)| {
        partners[sent.direction.index()].next().filter(|real| real.size == sent.size).map(|real| real.time - sent.time)
    });
    let dated = defended.start.zip(original.start).map(|(own, other)| own.since(other));
    let shift = dated.unwrap_or_else(|| early.filter(|&early| early > ROUNDING).fold(0.0, f64::max));
    let mut now = 0f64;
    match_real(original, defended, ROUNDING, shift, |packet, arrived, real| {
        now = now.max(arrived.filter(|&own| packet.time <= own + ROUNDING).unwrap_or(packet.time - ROUNDING));
        sink(Output::Sent { packet: Packet { time: now, ..packet }, real })
    })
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
