//! Shapers that change only when packets leave. They send no cover traffic, so sizes, counts and silences survive.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Defense, Output, Overflow, Packet, Rng, Seconds, Setting, Shaper, Sink};

use crate::slotted::{Clock, GAPS};

const SOURCE: &str = "Damarla and Sarwate, IoT Device Identification Against Shaped Traffic";

pub(crate) const CONSTANT: Entry<Arc<dyn Defense>> = Entry {
    name: "constant-rate",
    summary: "one waiting packet each way at every tick; no cover traffic",
    source: SOURCE,
    params: &[
        Param::new("gap", "500ms", "time between ticks"),
        Param::new("mode", "grid", "`grid` waits for the next free tick; `spacing` only keeps packets a gap apart"),
    ],
    build: |args| {
        let pace = args.choice("mode", &[("grid", Pace::Grid), ("spacing", Pace::Spacing)])?;
        Ok(Arc::new(Rate { gap: args.duration("gap", GAPS)?, pace }))
    },
};

pub(crate) const EXPONENTIAL: Entry<Arc<dyn Defense>> = Entry {
    name: "exponential-rate",
    summary: "one waiting packet each way at random ticks; no cover traffic",
    source: SOURCE,
    params: &[Param::new("gap", "500ms", "mean time between ticks")],
    build: |args| Ok(Arc::new(Rate { gap: args.duration("gap", GAPS)?, pace: Pace::Exponential })),
};

pub(crate) const LINK: Entry<Arc<dyn Defense>> = Entry {
    name: "link",
    summary: "no defense, but a bottleneck to chain behind one: each packet waits until the one before it has gone through",
    source: "",
    params: &[Param::new("rate", "10Mbit", "each way; for two rates, chain two links with `direction`")],
    build: |args| Ok(Arc::new(Rate { gap: args.rate("rate", 1.0..=1e12)?.recip(), pace: Pace::Bytes })),
};

#[derive(Clone, Copy)]
enum Pace {
    /// The gap is that of one byte.
    Bytes,
    Grid,
    Spacing,
    Exponential,
}

#[derive(Clone, Copy)]
struct Rate {
    gap: Seconds,
    pace: Pace,
}

impl Defense for Rate {
    fn start(&self, _: Setting, rng: Rng) -> Box<dyn Shaper + '_> {
        let lane =
            || Lane { clock: Clock::new(self.gap, 0), last: f64::NEG_INFINITY, last_size: 0, leaving: VecDeque::new() };
        Box::new(Running { rate: *self, lanes: [lane(), lane()], rng })
    }
}

struct Lane {
    clock: Clock,
    last: Seconds,
    last_size: u32,
    /// Packets with the times at which they will leave.
    leaving: VecDeque<Packet>,
}

struct Running {
    rate: Rate,
    lanes: [Lane; 2],
    rng: Rng,
}

impl Shaper for Running {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        loop {
            let due =
                self.lanes.each_ref().map(|lane| lane.leaving.front().map_or(f64::INFINITY, |packet| packet.time));
            let first = usize::from(due[1] < due[0]);
            if due[first] >= time {
                return Ok(());
            }
            self.lanes[first].leaving.pop_front().map_or(Ok(()), |packet| sink(Output::whole(packet)))?;
        }
    }

    fn arrive(&mut self, packet: Packet, _: &mut Sink) -> Result<(), Overflow> {
        let lane = &mut self.lanes[packet.direction.index()];
        lane.last = match self.rate.pace {
            Pace::Grid => {
                lane.clock.skip_to(packet.time);
                lane.clock.tick()
            }
            Pace::Bytes => packet
                .time
                .max(lane.last + self.rate.gap * f64::from(std::mem::replace(&mut lane.last_size, packet.size))),
            Pace::Spacing => packet.time.max(lane.last + self.rate.gap),
            // Exponential gaps have no memory, so the ticks that went unused need not be drawn.
            Pace::Exponential => packet.time.max(lane.last) + self.rate.gap * self.rng.sample::<f64, _>(Exp1),
        };
        lane.leaving.push_back(Packet { time: lane.last, ..packet });
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.advance(f64::INFINITY, sink)
    }
}
