//! Cover that is other traffic: pieces of training samples, played over the real one with no delay.
//!
//! Dummies on a timer of their own come singly and evenly, so an attacker learns to see through them. These come in the
//! bursts and pauses of real loads.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Defense, Output, Overflow, Packet, Result, Rng, Seconds, Seed, Setting, Shaper, Sink, Train};

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "decoy",
    summary: "plays pieces of training traffic over the real traffic, no delay",
    source: "",
    params: &[
        Param::new("amount", "1", "how many samples' worth is played at once, on average"),
        Param::new("spread", "50%", "how far that varies from trace to trace, either way"),
        Param::new("upload", "100%", "outgoing cover, as a share of what the samples have"),
        Param::new("piece", "10s", "the mean time before another sample takes over, at the same point"),
        Param::new("stretch", "1.5", "samples play up to so many times slower or faster"),
        Param::new("lag", "1s", "the latest that a sample starts"),
        Param::new("ending", "stop", "`finish` plays on after the last real packet"),
        Param::new("pause", "45s", "on a watched link, the mean silence between samples"),
    ],
    build: |args| {
        Ok(Arc::new(Decoy {
            amount: args.number("amount", 0.0..=100.0)?,
            spread: args.share("spread", 0.0..=1.0)?,
            upload: args.share("upload", 0.0..=10.0)?,
            piece: args.duration("piece", 0.01..=86_400.0)?,
            stretch: args.number("stretch", 1.0..=100.0)?,
            lag: args.duration("lag", 0.0..=3600.0)?,
            finishes: args.choice("ending", &[("stop", false), ("finish", true)])?,
            pause: args.duration("pause", 0.1..=86_400.0)?,
            pool: Vec::new(),
        }))
    },
};

/// Training samples, and packets of each, that are kept to be played.
const POOL_SAMPLES: usize = 1500;
const POOL_PACKETS: usize = 10_000;
/// Packets of one direction this close together are played or left out together.
const BURST_GAP: Seconds = 0.002;

struct Decoy {
    amount: f64,
    spread: f64,
    upload: f64,
    piece: Seconds,
    stretch: f64,
    lag: Seconds,
    finishes: bool,
    pause: Seconds,
    pool: Vec<Vec<Packet>>,
}

impl Defense for Decoy {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        let some = train.thinned(POOL_SAMPLES, Seed(0));
        let mut pool =
            some.samples().map(|sample| sample.packets[..sample.packets.len().min(POOL_PACKETS)].to_vec())?;
        pool.retain(|packets| !packets.is_empty());
        Ok(Some(Arc::new(Self { pool, ..*self })))
    }

    fn start(&self, setting: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        let amount = self.amount * (1.0 + self.spread * rng.random_range(-1.0..=1.0));
        let wanted = [amount * self.upload, amount];
        let count = if self.pool.is_empty() { 0.0 } else { wanted[0].max(wanted[1]).ceil() };
        let mut running = Running {
            decoy: self,
            span: setting.span,
            shares: wanted.map(|wanted| wanted / count),
            voices: Vec::new(),
            queue: BinaryHeap::new(),
            rng,
        };
        for nth in 0..count as usize {
            let origin = running.rng.random::<f64>() * if setting.span.is_some() { self.pause } else { self.lag };
            let mut voice = running.voice(origin);
            running.find_next(&mut voice);
            running.queue.push(voice.turn(nth));
            running.voices.push(voice);
        }
        Box::new(running)
    }

    fn guarantee(&self) -> Option<String> {
        Some("Its cover is copied from training traffic. An attacker who has that very traffic might subtract it, and none here tries.".into())
    }
}

/// One sample that is being played.
#[derive(Clone, Copy)]
struct Voice<'a> {
    rest: &'a [Packet],
    origin: Seconds,
    slowness: f64,
    /// The point within the samples at which another takes over.
    handover: Seconds,
    /// For each direction, the point of its last packet, and whether that burst is played.
    bursts: [(Seconds, bool); 2],
    next: Packet,
}

impl Voice<'_> {
    /// Its key in the queue. Times that are not negative sort as their bits do.
    fn turn(&self, nth: usize) -> Reverse<(u64, usize)> {
        Reverse((self.next.time.to_bits(), nth))
    }
}

struct Running<'a> {
    decoy: &'a Decoy,
    span: Option<Seconds>,
    /// The share of each direction's bursts that a voice plays.
    shares: [f64; 2],
    voices: Vec<Voice<'a>>,
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    rng: Rng,
}

impl<'a> Running<'a> {
    fn voice(&mut self, origin: Seconds) -> Voice<'a> {
        let slowness = self.decoy.stretch.powf(self.rng.random_range(-1.0..=1.0));
        let next = Packet::new(origin, wiretell_core::Direction::Out, 0);
        let mut voice =
            Voice { rest: &[], origin, slowness, handover: 0.0, bursts: [(f64::NEG_INFINITY, false); 2], next };
        self.hand_over(&mut voice);
        voice
    }

    fn hand_over(&mut self, voice: &mut Voice<'a>) {
        let sample = self.decoy.pool.choose(&mut self.rng).map_or(&[][..], Vec::as_slice);
        voice.rest = &sample[sample.partition_point(|packet| packet.time < voice.handover)..];
        voice.handover += self.decoy.piece * self.rng.sample::<f64, _>(Exp1);
    }

    /// Moves a voice on to its next packet, whose time is infinite if there is none.
    fn find_next(&mut self, voice: &mut Voice<'a>) {
        loop {
            match (voice.rest.split_first(), self.span) {
                (Some((packet, _)), _) if packet.time >= voice.handover => self.hand_over(voice),
                (Some((packet, rest)), _) => {
                    let side = packet.direction.index();
                    let (last, is_played) = &mut voice.bursts[side];
                    if packet.time - std::mem::replace(last, packet.time) > BURST_GAP {
                        *is_played = self.rng.random::<f64>() < self.shares[side];
                    }
                    (voice.rest, voice.next) =
                        (rest, Packet { time: voice.origin + packet.time * voice.slowness, ..*packet });
                    if *is_played {
                        return;
                    }
                }
                (None, Some(span)) if voice.next.time < span => {
                    let origin = voice.next.time + self.decoy.pause * self.rng.sample::<f64, _>(Exp1);
                    *voice = self.voice(origin);
                }
                (None, _) => return voice.next.time = f64::INFINITY,
            }
        }
    }
}

impl Shaper for Running<'_> {
    fn advance(&mut self, time: Seconds, sink: &mut Sink) -> Result<(), Overflow> {
        while let Some(&Reverse((_, nth))) = self.queue.peek().filter(|first| f64::from_bits(first.0.0) < time) {
            let mut voice = self.voices[nth];
            sink(Output::Sent { packet: voice.next, real: 0 })?;
            self.find_next(&mut voice);
            self.queue.peek_mut().into_iter().for_each(|mut first| *first = voice.turn(nth));
            self.voices[nth] = voice;
        }
        Ok(())
    }

    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        sink(Output::whole(packet))
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        self.advance(self.span.unwrap_or(if self.decoy.finishes { f64::INFINITY } else { 0.0 }), sink)
    }
}
