//! FRONT: a random number of dummies early in the load, and no delay.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    Defense, Direction, Machines, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train,
};

use crate::dummies::Dummies;
use crate::maybenot::export;

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "front",
    summary: "dummies at the front of a load, no delay (FT-1; n=2500 is FT-2)",
    source: "Gong and Wang, USENIX Security 2020",
    params: &[
        Param::new("n", "1700", "most dummies from each side"),
        Param::new("min-window", "1s", "least scale of the dummies' times"),
        Param::new("max-window", "14s", "greatest scale of the dummies' times"),
        Param::new("upload", "100%", "the share of n that the client may send"),
        Param::new("burst", "1", "the mean count of dummies that leave together; the paper has no bursts"),
    ],
    build: |args| {
        let (least, most) = (args.duration("min-window", 0.001..=3600.0)?, args.count("n", 1..=1_000_000)?);
        Ok(Arc::new(Front {
            most: [((most as f64 * args.share("upload", 0.0..=10.0)?).round() as usize).max(1), most],
            windows: (least, args.duration("max-window", least..=3600.0)?),
            burst: args.number("burst", 1.0..=10_000.0)?,
            dummies: Dummies::default(),
        }))
    },
};

struct Front {
    most: [usize; 2],
    windows: (Seconds, Seconds),
    burst: f64,
    dummies: Dummies,
}

impl Defense for Front {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(Dummies::fit(train)?.map(|dummies| Arc::new(Self { dummies, ..*self }) as _))
    }

    fn start(&self, _: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        let sides = Direction::BOTH.map(|direction| {
            let left = (rng.random_range(1..=self.most[direction.index()]) as f64 / self.burst).ceil() as usize;
            let scale = rng.random_range(self.windows.0..=self.windows.1);
            Side { direction, left, scale, origin: None, exponential: 0.0, next: f64::INFINITY }
        });
        let mut running = Running { front: self, sides, rng };
        running.sides[Direction::Out.index()].begin(0.0, &mut running.rng);
        Box::new(running)
    }

    fn machines(&self) -> Option<Machines> {
        let [client, server] = self.most.map(|most| export::front(most, self.windows, self.burst));
        Some(export::written([vec![client?], vec![server?]]))
    }
}

struct Side {
    direction: Direction,
    /// Bursts still to be drawn.
    left: usize,
    scale: Seconds,
    origin: Option<Seconds>,
    exponential: f64,
    next: Seconds,
}

impl Side {
    fn begin(&mut self, time: Seconds, rng: &mut Rng) {
        if self.origin.is_none() {
            self.origin = Some(time);
            self.draw(rng);
        }
    }

    /// The next of `left` Rayleigh times, drawn in order: the least of n exponentials is one exponential over n.
    fn draw(&mut self, rng: &mut Rng) {
        self.next = f64::INFINITY;
        if self.left > 0 {
            self.exponential += rng.sample::<f64, _>(Exp1) / self.left as f64;
            self.next = self.origin.unwrap_or(0.0) + self.scale * (2.0 * self.exponential).sqrt();
            self.left -= 1;
        }
    }
}

/// It has no `finish`: dummies that fall after the last real packet are never sent.
struct Running<'a> {
    front: &'a Front,
    sides: [Side; 2],
    rng: Rng,
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        loop {
            let side = &mut self.sides[usize::from(self.sides[1].next < self.sides[0].next)];
            if side.next >= time {
                return Ok(());
            }
            sink(self.front.dummies.send(side.next, side.direction, &mut self.rng))?;
            if self.front.burst == 1.0 || self.rng.random_bool(self.front.burst.recip()) {
                side.draw(&mut self.rng);
            }
        }
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        self.sides[packet.direction.index()].begin(packet.time, &mut self.rng);
        sink(Output::whole(packet))
    }
}
