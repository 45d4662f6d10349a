use crate::units::nanos;
use crate::{Packet, Seconds, Trace};

/// The windows of one trace. One of them opens on its first packet: where a capture starts depends on traffic that the
/// observer may not see, and must not move the windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Windows {
    /// In nanoseconds, as is the lead. Rounding errors grow with the time of day, and would tell a model the clock.
    pub(crate) length: i64,
    /// The silence before window 0, which is shorter than a window.
    lead: i64,
}

impl Windows {
    /// Windows of `length` over `trace`.
    pub fn new(trace: &Trace, length: Seconds) -> Self {
        let length = nanos(length).max(1);
        Self { length, lead: trace.packets.first().map_or(0, |first| nanos(first.time) % length) }
    }

    /// The window that a time falls in; 0 before the first.
    #[inline]
    pub fn of(self, time: Seconds) -> usize {
        ((nanos(time) - self.lead).max(0) / self.length) as usize
    }

    /// When a window opens.
    pub fn start(self, window: usize) -> Seconds {
        (self.lead + self.length * window as i64) as f64 / 1e9
    }

    /// The trace as a defense meets it for `count` windows: timed from one window before the first, and watched to
    /// the end of the last. Otherwise cover traffic would start, stop and tick differently for each capture.
    pub(crate) fn aligned(self, trace: &Trace, count: usize) -> Trace {
        let moved =
            |packet: &Packet| Packet { time: (nanos(packet.time) - self.lead + self.length) as f64 / 1e9, ..*packet };
        let span = Some((self.length * (count as i64 + 1)) as f64 / 1e9);
        Trace { packets: trace.packets.iter().map(moved).collect(), span, unit: trace.unit, ..Trace::default() }
    }
}
