//! One defense after another.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use wiretell_core::{Defense, Machines, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train};

pub(crate) struct Chain {
    pub first: Arc<dyn Defense>,
    pub second: Arc<dyn Defense>,
}

impl Defense for Chain {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        let first = self.first.fit(train)?;
        // The second link has to blend in with what the first sends, not with the raw traffic.
        let second = train.through(first.clone().unwrap_or(self.first.clone()), |train| self.second.fit(train))?;
        if first.is_none() && second.is_none() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self {
            first: first.unwrap_or(self.first.clone()),
            second: second.unwrap_or(self.second.clone()),
        })))
    }

    fn start(&self, setting: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        let second = self.second.start(setting, Rng::seed_from_u64(rng.random()));
        Box::new(Chained { first: self.first.start(setting, rng), rest: Rest { second, between: Default::default() } })
    }

    fn may_drop(&self) -> bool {
        self.first.may_drop() || self.second.may_drop()
    }

    fn is_slow(&self) -> bool {
        self.first.is_slow() || self.second.is_slow()
    }

    fn guarantee(&self) -> Option<String> {
        let promises: Vec<String> = [&self.first, &self.second].iter().filter_map(|link| link.guarantee()).collect();
        (!promises.is_empty()).then(|| promises.join(" "))
    }

    /// Maybenot runs machines side by side and not one after another, which is near enough for padding.
    fn machines(&self) -> Option<Machines> {
        let (first, second) = (self.first.machines()?, self.second.machines()?);
        Some(Machines {
            client: [first.client, second.client].concat(),
            server: [first.server, second.server].concat(),
        })
    }
}

/// A stretch of what the first link did, while it waits in the second.
#[derive(Clone, Copy)]
enum Stretch {
    Real(u64),
    Filler(u64),
    /// Real bytes that the first link dropped. They are reported in their turn, to keep real bytes in order.
    Lost(u64),
}

/// The second link takes all the first one's bytes for real; this remembers which ones are.
#[derive(Default)]
struct Between([VecDeque<Stretch>; 2]);

impl Between {
    /// Restates an output of the second link in terms of the real bytes.
    fn translate(&mut self, output: Output, sink: &mut Sink) -> Result<(), Overflow> {
        let (direction, mut wanted) = match output {
            Output::Sent { packet, real } => (packet.direction, u64::from(real)),
            Output::Dropped { direction, bytes } => (direction, bytes),
        };
        let queue = &mut self.0[direction.index()];
        let (mut real, mut lost) = (0, 0);
        while let Some(stretch) = queue.front_mut() {
            let is_real = matches!(stretch, Stretch::Real(_));
            match stretch {
                Stretch::Lost(bytes) => lost += *bytes,
                Stretch::Real(bytes) | Stretch::Filler(bytes) => {
                    let taken = wanted.min(*bytes);
                    (*bytes, wanted) = (*bytes - taken, wanted - taken);
                    real += if is_real { taken } else { 0 };
                    if *bytes > 0 {
                        break;
                    }
                }
            }
            queue.pop_front();
        }
        match output {
            Output::Sent { packet, .. } => sink(Output::Sent { packet, real: real as u32 })?,
            Output::Dropped { .. } => lost += real,
        }
        if lost > 0 { sink(Output::Dropped { direction, bytes: lost }) } else { Ok(()) }
    }
}

struct Rest<'a> {
    second: Box<dyn Shaper + 'a>,
    between: Between,
}

impl Rest<'_> {
    /// The most packets that may wait between two links.
    const MAX_WAITING: usize = 50_000_000;

    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        self.second.advance(time, &mut |output| self.between.translate(output, sink))
    }

    fn take(&mut self, output: Output, sink: &mut Sink) -> Result<(), Overflow> {
        match output {
            Output::Dropped { direction, bytes } => {
                self.between.0[direction.index()].push_back(Stretch::Lost(bytes));
                self.between.translate(Output::Dropped { direction, bytes: 0 }, sink)
            }
            Output::Sent { packet, real } => {
                self.advance(packet.time, sink)?;
                let queue = &mut self.between.0[packet.direction.index()];
                if queue.len() > Self::MAX_WAITING {
                    return Err(Overflow { limit: Self::MAX_WAITING as u64 });
                }
                queue.extend([Stretch::Real(real.into()), Stretch::Filler((packet.size - real).into())]);
                self.second.arrive(packet, &mut |output| self.between.translate(output, sink))
            }
        }
    }
}

struct Chained<'a> {
    first: Box<dyn Shaper + 'a>,
    rest: Rest<'a>,
}

impl Shaper for Chained<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        self.first.advance(time, &mut |output| self.rest.take(output, sink))?;
        self.rest.advance(self.first.settled(time), sink)
    }

    fn settled(&self, time: Seconds) -> Seconds {
        self.rest.second.settled(self.first.settled(time))
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        self.first.arrive(packet, &mut |output| self.rest.take(output, sink))
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.first.finish(&mut |output| self.rest.take(output, sink))?;
        self.rest.second.finish(&mut |output| self.rest.between.translate(output, sink))
    }
}
