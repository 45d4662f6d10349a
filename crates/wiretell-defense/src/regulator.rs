//! RegulaTor: downloads leave in surges that fade, and uploads follow them.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::RngExt;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    Defense, Direction, Machines, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train,
};

use crate::dummies::Dummies;
use crate::maybenot::export;

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "regulator",
    summary: "downloads in fading surges, and uploads in proportion (Heavy; Light is r=260,d=0.86,t=3.75,n=2080,u=4.02,c=2.08s)",
    source: "Holland and Hopper, PETS 2022",
    params: &[
        Param::new("r", "277", "packets a second at the start of a surge"),
        Param::new("d", "0.94", "what is left of the rate after each second"),
        Param::new("t", "3.55", "a backlog of so many seconds at the present rate starts a new surge"),
        Param::new("n", "3550", "most download dummies"),
        Param::new("u", "3.95", "downloads for each upload"),
        Param::new("c", "1.77s", "the longest that an upload waits"),
    ],
    build: |args| {
        Ok(Arc::new(Regulator {
            rate: args.number("r", 1.0..=100_000.0)?,
            decay: args.number("d", 0.001..=1.0)?,
            threshold: args.number("t", 0.0..=1e6)?,
            budget: args.count("n", 0..=1_000_000)?,
            ratio: args.number("u", 1.0..=1e6)?,
            cap: args.duration("c", 0.0..=3600.0)?,
            dummies: Dummies::default(),
        }))
    },
};

/// Downloads that pass untouched, along with the uploads among them, while the circuit is built.
const OPENING: usize = 10;
/// The stretches in which an exported machine's rate falls.
const EXPORTED_STEPS: usize = 20;

struct Regulator {
    rate: f64,
    decay: f64,
    threshold: f64,
    budget: usize,
    ratio: f64,
    cap: Seconds,
    dummies: Dummies,
}

impl Defense for Regulator {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(Dummies::fit(train)?.map(|dummies| Arc::new(Self { dummies, ..*self }) as _))
    }

    fn start(&self, _: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        let (budget, waiting) = (rng.random_range(0..=self.budget), Default::default());
        Box::new(Running {
            own: self,
            opening: OPENING,
            waiting,
            slot: f64::INFINITY,
            rate: self.rate,
            budget,
            owed: 0.0,
            rng,
        })
    }

    fn machines(&self) -> Option<Machines> {
        use maybenot_machines::regulator::{regulator_client, regulator_server};
        // The library's machines need a rate that does fall, and a budget to draw from.
        (self.decay < 0.999 && self.rate >= 2.0 && self.budget >= 2 && self.threshold > 0.0 && self.cap > 0.0).then(
            || {
                let server =
                    regulator_server(self.rate, self.decay, self.threshold, self.budget as f64, EXPORTED_STEPS);
                export::written([regulator_client(self.ratio, self.cap), server])
            },
        )
    }
}

struct Running<'a> {
    own: &'a Regulator,
    opening: usize,
    waiting: [VecDeque<Packet>; 2],
    /// The next download slot, and the rate before its floor of one a second.
    slot: Seconds,
    rate: f64,
    budget: usize,
    /// Downloads since the last upload slot.
    owed: f64,
    rng: Rng,
}

impl Running<'_> {
    /// Sends the oldest waiting packet, or else a dummy.
    #[inline]
    fn send(&mut self, time: Seconds, direction: Direction, sink: &mut Sink) -> Result<(), Overflow> {
        sink(match self.waiting[direction.index()].pop_front() {
            Some(packet) => Output::whole(Packet { time, ..packet }),
            None => self.own.dummies.send(time, direction, &mut self.rng),
        })
    }

    /// Does the next thing that is due before `time`, and says whether there was one.
    #[inline]
    fn step(&mut self, time: Seconds, sink: &mut Sink) -> Result<bool, Overflow> {
        let deadline = self.waiting[0].front().map_or(f64::INFINITY, |packet| packet.time + self.own.cap);
        let (now, backlog) = (self.slot, self.waiting[1].len());
        if deadline.min(now) >= time {
            return Ok(false);
        } else if deadline < now {
            return self.send(deadline, Direction::Out, sink).map(|()| true);
        }
        if backlog > 0 || self.budget > 0 {
            self.budget -= usize::from(backlog == 0);
            self.send(now, Direction::In, sink)?;
            self.owed += 1.0;
            if self.owed >= self.own.ratio {
                self.owed -= self.own.ratio;
                self.send(now, Direction::Out, sink)?;
            }
        }
        let gap = self.rate.max(1.0).recip();
        let is_surging = backlog as f64 * gap > self.own.threshold;
        self.rate = (if is_surging { self.own.rate } else { self.rate } * self.own.decay.powf(gap)).max(1.0);
        self.slot += gap;
        Ok(true)
    }
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        while self.step(time, sink)? {}
        Ok(())
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        if self.opening == 0 {
            self.waiting[packet.direction.index()].push_back(packet);
            return Ok(());
        }
        self.opening -= usize::from(!packet.is_out());
        self.slot = if self.opening == 0 { packet.time + self.rate.recip() } else { f64::INFINITY };
        sink(Output::whole(packet))
    }

    /// As in the authors' simulator, padding ends with the last real packet.
    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        while self.waiting.iter().any(|waiting| !waiting.is_empty()) {
            self.step(f64::INFINITY, sink)?;
        }
        Ok(())
    }
}
