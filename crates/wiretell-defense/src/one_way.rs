//! A defense that covers one direction, as a home router alone can. The other direction stays visible.

use std::collections::VecDeque;
use std::sync::Arc;

use wiretell_core::{Defense, Direction, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train};

pub(crate) struct OneWay {
    pub defense: Arc<dyn Defense>,
    pub covered: Direction,
}

impl Defense for OneWay {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(self.defense.fit(train)?.map(|defense| Arc::new(Self { defense, ..*self }) as _))
    }

    fn start(&self, setting: Setting, rng: Rng) -> Box<dyn Shaper + '_> {
        Box::new(Running { inner: self.defense.start(setting, rng), covered: self.covered, passing: VecDeque::new() })
    }

    fn may_drop(&self) -> bool {
        self.defense.may_drop()
    }

    fn is_slow(&self) -> bool {
        self.defense.is_slow()
    }

    fn guarantee(&self) -> Option<String> {
        self.defense.guarantee().map(|promise| format!("For direction `{}` alone: {promise}", self.covered.name()))
    }
}

struct Running<'a> {
    inner: Box<dyn Shaper + 'a>,
    covered: Direction,
    /// The other direction's packets, while the covered one's output lags behind them.
    passing: VecDeque<Packet>,
}

fn pass_until(passing: &mut VecDeque<Packet>, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
    passing
        .drain(..passing.partition_point(|packet| packet.time <= time))
        .try_for_each(|packet| sink(Output::whole(packet)))
}

impl Running<'_> {
    fn run(
        &mut self,
        sink: &mut Sink,
        step: impl FnOnce(&mut dyn Shaper, &mut Sink) -> Result<(), Overflow>,
    ) -> Result<(), Overflow> {
        step(&mut *self.inner, &mut |output| match output {
            Output::Sent { packet, .. } if packet.direction != self.covered => Ok(()),
            Output::Sent { packet, .. } if !self.passing.is_empty() => {
                pass_until(&mut self.passing, packet.time, sink).and_then(|()| sink(output))
            }
            _ => sink(output),
        })
    }
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        self.run(sink, |inner, sink| inner.advance(time, sink))
    }

    fn settled(&self, time: Seconds) -> Seconds {
        self.inner.settled(time)
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        if packet.direction == self.covered {
            return self.run(sink, |inner, sink| inner.arrive(packet, sink));
        }
        self.passing.push_back(packet);
        pass_until(&mut self.passing, self.inner.settled(packet.time), sink)
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.run(sink, |inner, sink| inner.finish(sink))?;
        pass_until(&mut self.passing, f64::INFINITY, sink)
    }
}
