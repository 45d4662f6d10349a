use std::hint::black_box;
use std::sync::Arc;

use crate::{Direction, Error, Packet, Result, Rng, Seconds, SizeUnit, Trace, Train};

/// The most packets that a defense may send for one trace: a year of 60 a second.
pub const MAX_SENT_PACKETS: u64 = 2_000_000_000;

/// The most packets in one defended sample, which has to fit in memory.
pub(crate) const MAX_SAMPLE_PACKETS: u64 = 20_000_000;

/// One step of a defense. Real bytes keep their order in each direction, so a count says which ones are meant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Output {
    /// A packet leaves.
    Sent {
        /// What the observer sees.
        packet: Packet,
        /// How many of the oldest waiting bytes it carries; 0 for a dummy. Attackers never see this.
        real: u32,
    },
    /// The oldest waiting bytes are thrown away.
    Dropped {
        /// Whose queue loses them.
        direction: Direction,
        /// How many.
        bytes: u64,
    },
}

impl Output {
    /// A packet that leaves as it came.
    #[inline]
    pub fn whole(packet: Packet) -> Self {
        Self::Sent { packet, real: packet.size }
    }
}

/// A defense sent more packets than its consumer takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Overflow {
    /// The limit that it passed.
    pub limit: u64,
}

impl From<Overflow> for Error {
    fn from(overflow: Overflow) -> Self {
        Self::Input(format!(
            "the defense needs more than {} packets or ticks for one trace or sample; give it a longer gap or larger packets",
            overflow.limit
        ))
    }
}

/// Takes a defense's output as it is made, in order of time, so that cover traffic never has to fit in memory.
pub type Sink<'a> = dyn FnMut(Output) -> Result<(), Overflow> + 'a;

/// What a defense may know of a trace before its first packet.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setting {
    /// What the trace's sizes count.
    pub unit: SizeUnit,
    /// How long the link is watched. Without one, the defense decides when it ends.
    pub span: Option<Seconds>,
}

/// A defense at work on one trace. It is handed packets one by one, so it cannot look into the future.
pub trait Shaper {
    /// Sends all that is due before `time`.
    fn advance(&mut self, _time: Seconds, _sink: &mut Sink) -> Result<(), Overflow> {
        Ok(())
    }

    /// The time up to which all its output has been sent, once it has been advanced to `time`. That is `time` itself,
    /// unless it wraps a simulator that needs the whole trace.
    fn settled(&self, time: Seconds) -> Seconds {
        time
    }

    /// Takes a real packet. [`Shaper::advance`] has been called with its time.
    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow>;

    /// No more packets come: sends the rest.
    fn finish(&mut self, _sink: &mut Sink) -> Result<(), Overflow> {
        Ok(())
    }
}

/// Maybenot machines, each in the form that Maybenot loads.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Machines {
    /// The client's.
    pub client: Vec<String>,
    /// The server's.
    pub server: Vec<String>,
}

/// A way to change traffic so that it tells less.
pub trait Defense: Send + Sync {
    /// Learns from undefended training traffic. `None` means that there is nothing to learn.
    fn fit(&self, _train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(None)
    }

    /// Starts on one trace.
    fn start(&self, setting: Setting, rng: Rng) -> Box<dyn Shaper + '_>;

    /// Whether it may throw real bytes away.
    fn may_drop(&self) -> bool {
        false
    }

    /// Whether it takes so long that its output is worth the memory to keep.
    fn is_slow(&self) -> bool {
        false
    }

    /// What it promises formally or rests on, for the report.
    fn guarantee(&self) -> Option<String> {
        None
    }

    /// Machines that come close to it, if there are any.
    fn machines(&self) -> Option<Machines> {
        None
    }
}

/// Runs a defense over a whole trace.
pub fn shape(defense: &dyn Defense, trace: &Trace, rng: Rng, sink: &mut Sink) -> Result<(), Overflow> {
    let (mut sent, usual) = (0, MAX_SAMPLE_PACKETS.max(trace.packets.len() as u64));
    // A watched link is judged by its rate so far, so that a refusal does not wait for the limit itself.
    let within_limit = |sent: u64, now: Seconds| match trace.span {
        Some(span) if sent as f64 * (span / now).max(1.0) <= MAX_SENT_PACKETS as f64 => Ok(()),
        Some(_) => Err(Overflow { limit: MAX_SENT_PACKETS }),
        None => Err(Overflow { limit: usual }),
    };
    let sink = &mut |output| {
        sent += 1;
        match output {
            Output::Sent { packet, .. } if sent > usual && within_limit(sent, packet.time).is_err() => {
                within_limit(sent, packet.time)
            }
            // A wide copy of what has just been stored in parts stalls the processor, so the compiler must not make one.
            Output::Sent { packet: Packet { time, size, direction, protocol }, real } => {
                let (size, direction) = (black_box(size), black_box(direction));
                sink(Output::Sent { packet: Packet { time, size, direction, protocol }, real: black_box(real) })
            }
            Output::Dropped { direction, bytes } => sink(Output::Dropped { direction, bytes }),
        }
    };
    let mut shaper = defense.start(Setting { unit: trace.unit, span: trace.span }, rng);
    for &packet in &trace.packets {
        shaper.advance(packet.time, sink)?;
        shaper.arrive(packet, sink)?;
    }
    shaper.finish(sink)
}
