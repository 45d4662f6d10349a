//! What a defense costs in bytes, delay and queue.

use hdrhistogram::Histogram;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::stats::ratio;
use wiretell_core::{Error, Observation, Output, Overflow, Result, Seconds, Sink, Trace};

use crate::ledger::Ledger;

/// A backlog that is still there at the end has never drained if it lasts this long, and half the trace.
const LONG_BACKLOG: Seconds = 600.0;

/// How long real packets wait for their last byte to leave, in milliseconds. What is unknown is NaN, and `null` in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    /// The mean.
    #[serde(deserialize_with = "unless_null")]
    pub mean: f64,
    /// The median, to three digits.
    #[serde(deserialize_with = "unless_null")]
    pub median: f64,
    /// The 99th percentile, to three digits.
    #[serde(deserialize_with = "unless_null")]
    pub p99: f64,
    /// The greatest.
    #[serde(deserialize_with = "unless_null")]
    pub max: f64,
}

fn unless_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}

impl Delay {
    /// For traces whose real packets cannot be matched with originals.
    pub const UNKNOWN: Self = Self { mean: f64::NAN, median: f64::NAN, p99: f64::NAN, max: f64::NAN };

    /// Whether it could be measured.
    pub fn is_known(&self) -> bool {
        !self.mean.is_nan()
    }
}

/// What a defense costs over a whole data set. Ratios are of totals, not means of ratios.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// Added bytes over real bytes.
    pub bandwidth: f64,
    /// Added bytes a second, for one trace.
    pub added_bytes_per_second: f64,
    /// Real bytes, outgoing and incoming.
    pub real_bytes: [u64; 2],
    /// Bytes that fill up packets with real bytes in them, outgoing and incoming.
    pub padding_bytes: [u64; 2],
    /// Bytes in packets with no real byte, outgoing and incoming.
    pub dummy_bytes: [u64; 2],
    /// Real bytes thrown away.
    pub dropped_bytes: u64,
    /// The delay of real packets.
    pub delay_ms: Delay,
    /// Added time until the last real byte, over the traces' own duration.
    pub load_time: f64,
    /// Bytes waiting, on average over time.
    pub queue_mean_bytes: f64,
    /// The most bytes waiting at once.
    pub queue_peak_bytes: u64,
    /// Traces whose queue never drains. A defense with any is unusable.
    pub undrained_traces: usize,
}

#[derive(Clone)]
struct Totals {
    cost: Cost,
    /// Delays in microseconds.
    delays: Histogram<u64>,
    delay_sum: Seconds,
    observed_time: Seconds,
    own_time: Seconds,
    added_time: Seconds,
    byte_seconds: f64,
}

impl Totals {
    fn add_trace(&mut self, trace: &Trace, stream: impl FnOnce(&mut Sink) -> Result<(), Overflow>) -> Result<()> {
        let mut ledger = Ledger::new(&trace.packets);
        let (mut undelayed, mut end) = (0, 0.0);
        stream(&mut |output| {
            ledger.book(output, |delay| if delay == 0.0 { undelayed += 1 } else { self.add_delay(delay) });
            match output {
                Output::Dropped { bytes, .. } => self.cost.dropped_bytes += bytes,
                Output::Sent { packet, real } => {
                    let added = if real == 0 { &mut self.cost.dummy_bytes } else { &mut self.cost.padding_bytes };
                    added[packet.direction.index()] += u64::from(packet.size.saturating_sub(real));
                    end = packet.time;
                }
            }
            Ok(())
        })?;
        if let Some(breach) = ledger.breach {
            return Err(Error::Input(format!("the defense is faulty: {breach:?}")));
        }
        self.delays.saturating_record_n(0, undelayed);
        trace
            .packets
            .iter()
            .for_each(|packet| self.cost.real_bytes[packet.direction.index()] += u64::from(packet.size));
        self.cost.queue_peak_bytes = self.cost.queue_peak_bytes.max(ledger.peak_queue);
        let lasting =
            |span: Seconds| ledger.busy.iter().any(|&(from, to)| to > span && to - from > LONG_BACKLOG.max(span / 2.0));
        self.cost.undrained_traces += usize::from(trace.span.is_some_and(lasting));
        self.observed_time += end.max(trace.span.unwrap_or(0.0));
        self.own_time += trace.duration();
        self.added_time += (ledger.busy[0].1.max(ledger.busy[1].1) - trace.duration()).max(0.0);
        self.byte_seconds += ledger.byte_seconds;
        Ok(())
    }

    fn add_delay(&mut self, delay: Seconds) {
        self.delays.saturating_record((delay * 1e6 + 0.5) as u64);
        self.delay_sum += delay;
        self.cost.delay_ms.max = self.cost.delay_ms.max.max(delay * 1e3);
    }

    fn merge(mut self, other: Self) -> Self {
        other
            .delays
            .iter_recorded()
            .for_each(|step| self.delays.saturating_record_n(step.value_iterated_to(), step.count_at_value()));
        let (own, more) = (&mut self.cost, other.cost);
        for side in 0..2 {
            own.real_bytes[side] += more.real_bytes[side];
            own.padding_bytes[side] += more.padding_bytes[side];
            own.dummy_bytes[side] += more.dummy_bytes[side];
        }
        own.dropped_bytes += more.dropped_bytes;
        own.undrained_traces += more.undrained_traces;
        own.queue_peak_bytes = own.queue_peak_bytes.max(more.queue_peak_bytes);
        own.delay_ms.max = own.delay_ms.max.max(more.delay_ms.max);
        self.delay_sum += other.delay_sum;
        self.observed_time += other.observed_time;
        self.own_time += other.own_time;
        self.added_time += other.added_time;
        self.byte_seconds += other.byte_seconds;
        self
    }

    fn finish(self) -> Cost {
        let cost = self.cost;
        let added = cost.padding_bytes.iter().chain(&cost.dummy_bytes).sum::<u64>() as f64;
        let quantile = |share| (self.delays.value_at_quantile(share) as f64 / 1e3).min(cost.delay_ms.max);
        let mean = ratio(self.delay_sum * 1e3, self.delays.len() as f64);
        Cost {
            bandwidth: ratio(added, cost.real_bytes.iter().sum::<u64>() as f64),
            added_bytes_per_second: ratio(added, self.observed_time),
            delay_ms: Delay { mean, median: quantile(0.5), p99: quantile(0.99), ..cost.delay_ms },
            load_time: ratio(self.added_time, self.own_time),
            queue_mean_bytes: ratio(self.byte_seconds, self.observed_time),
            ..cost
        }
    }
}

/// Runs a defense over every trace and adds up what it costs.
pub fn measure_cost(observation: &Observation) -> Result<Cost> {
    let recordings = &observation.dataset().recordings;
    cost_of(recordings.len(), |nth| &recordings[nth].trace, |nth, sink| observation.stream(nth, sink))
}

/// Adds up what `stream` makes of each of `count` traces.
pub(crate) fn cost_of<'a>(
    count: usize,
    trace: impl Fn(usize) -> &'a Trace + Sync,
    stream: impl Fn(usize, &mut Sink) -> Result<(), Overflow> + Sync,
) -> Result<Cost> {
    let delays = Histogram::new_with_max(1 << 50, 3).map_err(|error| Error::Input(error.to_string()))?;
    let zero = Totals {
        cost: Cost::default(),
        delays,
        delay_sum: 0.0,
        observed_time: 0.0,
        own_time: 0.0,
        added_time: 0.0,
        byte_seconds: 0.0,
    };
    // Fixed parts, merged in order, keep the sums the same at any thread count.
    let recordings: Vec<usize> = (0..count).collect();
    let parts = recordings.par_chunks(recordings.len().div_ceil(32).max(1)).map(|recordings| {
        let mut totals = zero.clone();
        recordings.iter().try_for_each(|&nth| totals.add_trace(trace(nth), |sink| stream(nth, sink)))?;
        Ok(totals)
    });
    Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().fold(zero.clone(), Totals::merge).finish())
}
