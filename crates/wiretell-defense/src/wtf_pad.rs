//! WTF-PAD: dummies in the gaps that are unusually long, and no delay.
//!
//! Each side draws a time-out from a histogram after every packet that it sends or receives, and sends a dummy if that
//! runs out before its next packet. The paper and its released simulator differ; see [`Rules`].

use std::sync::Arc;

use rand::RngExt;
use statrs::function::erf::erf;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Defense, Direction, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train};

use crate::dummies::Dummies;

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "wtf-pad",
    summary: "adaptive padding: dummies fill unusually long gaps, no delay (the histograms normal_rcv)",
    source: "Juarez, Imani, Perry, Diaz and Wright, ESORICS 2016",
    params: &[
        Param::new("rules", "released", "`released` follows the authors' simulator, and `paper` their text"),
        Param::new("scale", "1", "multiplies every time-out; less gives more dummies"),
    ],
    build: |args| {
        let rules = args.choice("rules", &[("released", Rules::Released), ("paper", Rules::Paper)])?;
        let histograms = FITS.map(|side| side.map(|event| [0, 1].map(|mode| Histogram::new(event[mode], mode == GAP))));
        Ok(Arc::new(WtfPad {
            rules,
            scale: args.number("scale", 0.001..=1000.0)?,
            histograms,
            dummies: Dummies::default(),
        }))
    },
};

const BURST: usize = 0;
const GAP: usize = 1;
/// For client and server, on sending and on receiving, in burst and in gap mode: a burst's length, and the mean and
/// deviation of a time-out.
const FITS: [[[[f64; 3]; 2]; 2]; 2] = [
    [
        [[9.0, 0.001_564, 0.052_33], [21.0, 0.061_30, 0.039_95]],
        [[9.0, 0.000_012_87, 0.000_922_7], [21.0, 0.000_136_9, 0.000_923_3]],
    ],
    [
        [[19.0, 0.000_036, 0.027_53], [34.0, 0.013_26, 0.097_38]],
        [[19.0, 0.000_004_053, 0.012_64], [34.0, 0.013_26, 0.012_65]],
    ],
];
/// Bin 0 is infinity. The others halve from 10 s down.
const BINS: usize = 31;
const LONGEST: Seconds = 10.0;
/// Draws from a fit, of which the positive ones become tokens.
const DRAWS: f64 = 10_000.0;

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// A side has one timer. Drawing infinity steps back a mode, and a real packet ends gap mode.
    Paper,
    /// What the published figures come from. It uses the gap histograms in both modes, never steps back, lets several
    /// timers run, and falls silent for one packet after a real one in gap mode.
    Released,
}

/// Tokens are kept as running sums, which a few vector instructions search and update without a branch.
#[derive(Clone, Copy)]
struct Histogram {
    /// The tokens in the bins before each, and last all of them.
    before: [i16; BINS + 1],
}

/// The longest time-out of a bin from 1 on.
#[inline]
fn edge(bin: usize) -> Seconds {
    const EDGES: [Seconds; BINS + 1] = {
        let (mut edges, mut bin) = ([0.0; BINS + 1], 1);
        while bin < BINS {
            (edges[bin], bin) = (LONGEST / (1u32 << (bin - 1)) as f64, bin + 1);
        }
        edges
    };
    EDGES[bin]
}

impl Histogram {
    fn new([burst, mean, deviation]: [f64; 3], is_gap: bool) -> Self {
        let below = |time: Seconds| DRAWS * erf((time - mean) / deviation / std::f64::consts::SQRT_2) / 2.0;
        let finite = |bins: usize| (1..bins).map(|bin| (below(edge(bin)) - below(edge(bin + 1))).round()).sum::<f64>();
        let infinite = (finite(BINS) / (burst - f64::from(is_gap))).ceil();
        Self { before: std::array::from_fn(|bin| if bin == 0 { 0 } else { (infinite + finite(bin)) as i16 }) }
    }

    #[inline]
    fn draw(&self, rng: &mut Rng) -> Seconds {
        // One number serves for the token and for the place within its bin.
        let place = rng.random::<f64>() * f64::from(self.before[BINS]);
        let token = place as i16;
        let bin =
            (self.before.iter().map(|&before| i16::from(before <= token)).sum::<i16>() as usize - 1).min(BINS - 1);
        let share = (place - f64::from(self.before[bin])) / f64::from(self.before[bin + 1] - self.before[bin]);
        if bin == 0 { f64::INFINITY } else { edge(bin + 1) + share * (edge(bin) - edge(bin + 1)) }
    }

    /// Takes a token of a gap's bin, or else of the nearest shorter one, or else of the shortest.
    #[inline]
    fn spend(&mut self, gap: Seconds, full: &Self) {
        let own = (u32::BITS - ((LONGEST / gap) as u32).leading_zeros()) as usize;
        let token = self.before[own.min(BINS)].min(self.before[BINS] - 1);
        self.before.iter_mut().for_each(|before| *before -= i16::from(*before > token));
        if self.before[BINS] == 0 {
            *self = *full;
        }
    }
}

type Histograms = [[[Histogram; 2]; 2]; 2];

struct WtfPad {
    rules: Rules,
    scale: f64,
    histograms: Histograms,
    dummies: Dummies,
}

impl Defense for WtfPad {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(Dummies::fit(train)?.map(|dummies| Arc::new(Self { dummies, ..*self }) as _))
    }

    fn start(&self, setting: Setting, rng: Rng) -> Box<dyn Shaper + '_> {
        let mode = (self.rules == Rules::Released).then_some(BURST);
        let sides = [(); 2].map(|()| Side { mode, has_padded: false, timers: Vec::new(), draws: Vec::new() });
        Box::new(Running { pad: self, histograms: self.histograms, sides, span: setting.span.unwrap_or(0.0), rng })
    }
}

struct Side {
    /// None while it is idle.
    mode: Option<usize>,
    has_padded: bool,
    /// When dummies are due, the soonest last.
    timers: Vec<Seconds>,
    /// The draws since its last packet: when, and from which histogram. Each costs a token once its gap is known.
    draws: Vec<(Seconds, usize, usize)>,
}

struct Running<'a> {
    pad: &'a WtfPad,
    histograms: Histograms,
    sides: [Side; 2],
    span: Seconds,
    rng: Rng,
}

impl Running<'_> {
    /// `event` is 0 for a packet that the side sent, and 1 for one that it received.
    #[inline]
    fn set_timer(&mut self, side: usize, event: usize, now: Seconds) {
        let (own, is_paper) = (&mut self.sides[side], self.pad.rules == Rules::Paper);
        let Some(mode) = own.mode.map(|mode| if is_paper { mode } else { GAP }) else { return };
        let due = now + self.pad.scale * self.histograms[side][event][mode].draw(&mut self.rng);
        own.draws.push((now, event, mode));
        if is_paper {
            own.timers.clear();
            own.mode = if due.is_finite() { own.mode } else { mode.checked_sub(1) };
        }
        // Only a sooner timer counts. That is a coin's toss, so it is decided without a branch.
        let kept = own.timers.len() + usize::from(due < own.timers.last().copied().unwrap_or(f64::INFINITY));
        own.timers.push(due);
        own.timers.truncate(kept);
    }

    #[inline]
    fn sent(&mut self, side: usize, now: Seconds, is_real: bool) {
        let own = &mut self.sides[side];
        for (then, event, mode) in own.draws.drain(..).filter(|draw| draw.0 < now) {
            self.histograms[side][event][mode]
                .spend((now - then) / self.pad.scale, &self.pad.histograms[side][event][mode]);
        }
        own.has_padded |= !is_real;
        own.timers.truncate(if is_real { 0 } else { own.timers.len() - 1 });
        own.mode = match (self.pad.rules, own.mode) {
            (Rules::Paper, _) => Some(if is_real { BURST } else { GAP }),
            (_, None) => is_real.then_some(BURST),
            (_, Some(BURST)) => Some(if own.has_padded { GAP } else { BURST }),
            _ => (!is_real).then_some(GAP),
        };
        self.set_timer(side, 0, now);
        self.set_timer(1 - side, 1, now);
    }
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        loop {
            let due = self.sides.each_ref().map(|side| side.timers.last().copied().unwrap_or(f64::INFINITY));
            let side = usize::from(due[1] < due[0]);
            if due[side] >= time {
                return Ok(());
            }
            sink(self.pad.dummies.send(due[side], Direction::BOTH[side], &mut self.rng))?;
            self.sent(side, due[side], false);
        }
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        self.sent(packet.direction.index(), packet.time, true);
        sink(Output::whole(packet))
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.advance(self.span, sink)
    }
}
