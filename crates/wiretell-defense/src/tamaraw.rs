//! Tamaraw: packets of one size at fixed rates, and a length rounded up.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::RngExt;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{
    CELL_BYTES, Defense, Direction, Machines, Output, Overflow, Packet, Rng, Seconds, Setting, Shaper, Sink, SizeUnit,
};

use crate::maybenot::export;
use crate::slotted::{Clock, GAPS, SIZES};

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "tamaraw",
    summary: "fixed rates each way, and a length padded to a multiple",
    source: "Cai, Nithyanand, Wang, Johnson and Goldberg, CCS 2014",
    params: &[
        Param::new("out", "40ms", "gap between outgoing packets"),
        Param::new("in", "12ms", "gap between incoming packets"),
        Param::new("multiple", "100", "each direction's count becomes a multiple of this"),
        Param::new("ending", "random", "`random` adds further multiples with chance 1/2 each; `round` adds none"),
        Param::new("size", "auto", "packet size; `auto` is one cell for cell traces and 750 otherwise"),
    ],
    build: |args| {
        Ok(Arc::new(Tamaraw {
            gaps: [args.duration("out", GAPS)?, args.duration("in", GAPS)?],
            multiple: args.count("multiple", 1..=1_000_000)? as u64,
            random_ending: args.choice("ending", &[("random", true), ("round", false)])?,
            size: args.unless_auto("size", |key| args.bytes(key, SIZES))?,
        }))
    },
};

struct Tamaraw {
    gaps: [Seconds; 2],
    multiple: u64,
    random_ending: bool,
    size: Option<u32>,
}

impl Defense for Tamaraw {
    fn start(&self, setting: Setting, rng: Rng) -> Box<dyn Shaper + '_> {
        let size = self.size.unwrap_or(if setting.unit == SizeUnit::Cells { CELL_BYTES } else { 750 });
        let clocks = self.gaps.map(|gap| Clock::new(gap, 1));
        Box::new(Running {
            tamaraw: self,
            size,
            span: setting.span.unwrap_or(0.0),
            clocks,
            queue: VecDeque::new(),
            rng,
        })
    }

    /// A machine cannot tell that a load is over, so this is the rates without the ending.
    fn machines(&self) -> Option<Machines> {
        let [client, server] = self.gaps.map(export::constant);
        Some(export::written([vec![client?], vec![server?]]))
            .filter(|_| self.size.is_none_or(|size| size == CELL_BYTES))
    }
}

struct Running<'a> {
    tamaraw: &'a Tamaraw,
    size: u32,
    span: Seconds,
    clocks: [Clock; 2],
    /// Both directions wait in one line, as in the authors' simulator: an answer cannot overtake its request.
    queue: VecDeque<(Direction, u64)>,
    rng: Rng,
}

impl Running<'_> {
    fn due(&self) -> Direction {
        if self.clocks[0].now() < self.clocks[1].now() { Direction::Out } else { Direction::In }
    }

    fn send(&mut self, direction: Direction, sink: &mut Sink) -> Result<(), Overflow> {
        let mut real = 0;
        if let Some((_, waiting)) = self.queue.front_mut().filter(|oldest| oldest.0 == direction) {
            real = u64::from(self.size).min(*waiting);
            *waiting -= real;
            if *waiting == 0 {
                self.queue.pop_front();
            }
        }
        sink(Output::Sent {
            packet: Packet::new(self.clocks[direction.index()].tick(), direction, self.size),
            real: real as u32,
        })
    }
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        while self.clocks[self.due().index()].now() < time {
            self.send(self.due(), sink)?;
        }
        Ok(())
    }

    fn arrive(&mut self, packet: Packet, _: &mut Sink) -> Result<(), Overflow> {
        match self.queue.back_mut() {
            Some((direction, waiting)) if *direction == packet.direction => *waiting += u64::from(packet.size),
            _ => self.queue.extend((packet.size > 0).then_some((packet.direction, packet.size.into()))),
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.advance(self.span, sink)?;
        while !self.queue.is_empty() {
            self.send(self.due(), sink)?;
        }
        let multiple = self.tamaraw.multiple;
        let mut left = self.clocks.each_ref().map(|clock| {
            let sent = clock.ticks() - 1;
            let geometric = u64::from(self.rng.random::<u64>().trailing_ones()) + 1;
            (if self.tamaraw.random_ending { sent / multiple + geometric } else { sent.div_ceil(multiple) }) * multiple
                - sent
        });
        loop {
            let direction = match left {
                [0, 0] => return Ok(()),
                [_, 0] => Direction::Out,
                [0, _] => Direction::In,
                _ => self.due(),
            };
            left[direction.index()] -= 1;
            self.send(direction, sink)?;
        }
    }
}
