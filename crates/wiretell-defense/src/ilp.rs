//! Schedules that ignore the traffic: independent link padding, and BuFLO, which is the same for one page load.

use std::sync::Arc;

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{CELL_BYTES, Defense, Machines, Rng, Seconds, Setting, Shaper, SizeUnit};

use crate::maybenot::export;
use crate::slotted::{GAPS, Policy, Queue, SIZES, Slotted};

pub(crate) const ILP: Entry<Arc<dyn Defense>> = Entry {
    name: "ilp",
    summary: "independent link padding: one packet of one size each way at every tick, real or not",
    source: "Apthorpe, Reisman, Sundaresan, Narayanan and Feamster, 2017",
    params: &[Param::new("size", "1500", "packet size"), Param::new("gap", "500ms", "time between ticks")],
    build: |args| {
        Ok(Arc::new(Ilp { size: Some(args.bytes("size", SIZES)?), gap: args.duration("gap", GAPS)?, least: 0.0 }))
    },
};

pub(crate) const BUFLO: Entry<Arc<dyn Defense>> = Entry {
    name: "buflo",
    summary: "one packet of one size each way at every tick, until the load is over and a least time has passed",
    source: "Dyer, Coull, Ristenpart and Shrimpton, IEEE S&P 2012",
    params: &[
        Param::new("size", "auto", "packet size; `auto` is one cell for cell traces and 1000 otherwise"),
        Param::new("gap", "20ms", "time between ticks"),
        Param::new("duration", "0s", "the least time that it runs for"),
    ],
    build: |args| {
        let size = args.unless_auto("size", |key| args.bytes(key, SIZES))?;
        Ok(Arc::new(Ilp { size, gap: args.duration("gap", GAPS)?, least: args.duration("duration", 0.0..=86_400.0)? }))
    },
};

struct Ilp {
    size: Option<u32>,
    gap: Seconds,
    least: Seconds,
}

impl Defense for Ilp {
    fn start(&self, setting: Setting, _: Rng) -> Box<dyn Shaper + '_> {
        let size = self.size.unwrap_or(if setting.unit == SizeUnit::Cells { CELL_BYTES } else { 1000 });
        let span = Some(setting.span.unwrap_or(0.0).max(self.least));
        Box::new(Slotted::new(Always(size), self.gap, size, Setting { span, ..setting }))
    }

    /// Maybenot sends whole packets and cannot cut or join them, so no other size can be had.
    fn machines(&self) -> Option<Machines> {
        let machine = export::constant(self.gap).filter(|_| self.size.is_none_or(|size| size == CELL_BYTES))?;
        Some(export::written([vec![machine.clone()], vec![machine]]))
    }
}

struct Always(u32);

impl Policy for Always {
    fn bytes(&mut self, _: Seconds, _: [Queue; 2]) -> [u64; 2] {
        [self.0.into(); 2]
    }
}
