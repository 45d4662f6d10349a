//! Cuts defended traces into the samples that attackers see.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

use crate::defense::MAX_SAMPLE_PACKETS;
use crate::repack::Repacker;
use crate::units::nanos;
use crate::view::scramble;
use crate::{
    Conversation, Dataset, Defense, Extractor, Output, Overflow, Packet, Result, Row, Samples, Seconds, Seed, Shown,
    Sink, SizeUnit, Trace, View, Windows, shape,
};

/// All that an attacker sees of one sample. There is no clock in it.
#[derive(Debug, Clone, Copy)]
pub struct Observed<'a> {
    /// Packets, timed from the start of the sample; none in a view without sizes.
    pub packets: &'a [Packet],
    /// What the sizes counted at the source.
    pub unit: SizeUnit,
    /// For a window, how long the link had been silent when it opened.
    pub silence: Seconds,
    /// For a flow, what else the view lets through.
    pub shown: &'a Shown<'a>,
}

impl<'a> From<&'a Trace> for Observed<'a> {
    fn from(trace: &'a Trace) -> Self {
        Self { packets: &trace.packets, unit: trace.unit, silence: 0.0, shown: Shown::NOTHING }
    }
}

/// A view, and whether ciphertext is swapped for random bytes.
type Lens = (View, bool);
type FeatureCache = Mutex<HashMap<(&'static str, Lens), Arc<[Row]>>>;

/// For each recording, a slow defense's output once it has been made.
type Kept = [OnceLock<Result<Box<[Output]>, Overflow>>];

/// A data set as seen through one defense and one view. Defended traces are made anew when needed, unless that is slow.
#[derive(Clone)]
pub struct Observation<'a> {
    dataset: &'a Dataset,
    defense: Option<Arc<dyn Defense>>,
    seeds: Arc<[Seed]>,
    lens: Lens,
    features: Arc<FeatureCache>,
    kept: Arc<Kept>,
}

impl<'a> Observation<'a> {
    /// The data set under `defense`, or as it is.
    pub fn new(dataset: &'a Dataset, defense: Option<Arc<dyn Defense>>, seed: Seed) -> Self {
        // A trace is known by its label and its place among that label's traces, so renaming files or changing
        // other classes leaves its randomness alone.
        let mut seen: HashMap<&str, usize> = HashMap::new();
        let seeds = dataset.recordings.iter().map(|recording| {
            let label = recording.label.as_deref().unwrap_or_default();
            let place = seen.entry(label).or_default();
            *place += 1;
            seed.derive("defense").derive(label).nth(*place)
        });
        let (seeds, lens) = (seeds.collect(), Lens::default());
        Self { dataset, defense: None, seeds, lens, features: Arc::default(), kept: Arc::default() }.behind(defense)
    }

    /// The data set as it is.
    pub fn undefended(dataset: &'a Dataset) -> Self {
        Self::new(dataset, None, Seed(0))
    }

    /// The same traffic in another view than sizes and times.
    pub fn viewed(&self, view: View) -> Self {
        Self { lens: (view, self.lens.1), ..self.clone() }
    }

    /// The same traffic with its ciphertext swapped for random bytes of the same length.
    pub fn scrambled(&self) -> Self {
        Self { lens: (self.lens.0, true), ..self.clone() }
    }

    /// The same data set under another defense, or none.
    pub(crate) fn behind(&self, defense: Option<Arc<dyn Defense>>) -> Self {
        let keeps = self.dataset.window.is_none() && defense.as_ref().is_some_and(|defense| defense.is_slow());
        let kept = self.dataset.recordings.iter().filter(|_| keeps).map(|_| OnceLock::new()).collect();
        Self { defense, features: Arc::default(), kept, ..self.clone() }
    }

    /// The same data set and defense, with the defense's dice thrown anew.
    pub(crate) fn redrawn(&self, draw: usize) -> Self {
        let seeds = self.seeds.iter().map(|seed| seed.derive("redraw").nth(draw)).collect();
        Self { seeds, ..self.behind(self.defense.clone()) }
    }

    /// What attackers are shown.
    pub fn view(&self) -> View {
        self.lens.0
    }

    /// The data set itself.
    pub fn dataset(&self) -> &'a Dataset {
        self.dataset
    }

    /// All of its samples.
    pub fn all_samples(&self) -> Samples<'_> {
        self.samples((0..self.dataset.samples.len()).collect())
    }

    /// Some of its samples, by their place in the data set.
    pub fn samples(&self, indices: Vec<usize>) -> Samples<'_> {
        Samples { observation: self, indices }
    }

    /// Streams one defended recording.
    pub fn stream(&self, recording: usize, sink: &mut Sink) -> Result<(), Overflow> {
        self.run(recording, &self.dataset.recordings[recording].trace, sink)
    }

    fn run(&self, recording: usize, trace: &Trace, sink: &mut Sink) -> Result<(), Overflow> {
        crate::Interrupt::check();
        let Some(defense) = self.defense.as_deref() else {
            return trace.packets.iter().try_for_each(|&packet| sink(Output::whole(packet)));
        };
        let run = |sink: &mut Sink| shape(defense, trace, self.seeds[recording].rng(), sink);
        let Some(kept) = self.kept.get(recording) else { return run(sink) };
        let outputs = kept.get_or_init(|| {
            let mut outputs = Vec::new();
            run(&mut |output| {
                outputs.push(output);
                Ok(())
            })?;
            Ok(outputs.into())
        });
        outputs.as_deref().map_err(|overflow| *overflow)?.iter().try_for_each(|&output| sink(output))
    }

    /// Visits every sample of one recording in order, by its place in the data set.
    pub fn visit(&self, recording: usize, visit: &mut dyn FnMut(usize, &Observed)) -> Result<()> {
        let trace = &self.dataset.recordings[recording].trace;
        let samples = self.dataset.samples_of(recording);
        crate::Interrupt::check();
        if let Some(flow) = trace.flow.as_deref().filter(|_| self.lens.0 != View::Sizes) {
            return self.show_flow(recording, flow, |observed| samples.for_each(|index| visit(index, observed)));
        }
        if self.defense.is_none() && self.dataset.window.is_none() {
            samples.for_each(|index| visit(index, &trace.into()));
            return Ok(());
        }
        let windows = self.dataset.window.map(|length| Windows::new(trace, length));
        let (length, aligned) = windows.map(|windows| (windows.length, windows.aligned(trace, samples.len()))).unzip();
        let mut cutter = Cutter::new(length, trace.unit);
        // The window before the first only warms the defense up.
        let mut left = length.map(|_| None).into_iter().chain(samples.map(Some)).peekable();
        let mut close = |cutter: &mut Cutter, index: Option<usize>| {
            cutter.close(|observed| index.into_iter().for_each(|index| visit(index, observed)))
        };
        self.run(recording, aligned.as_ref().unwrap_or(trace), &mut |output| {
            let Output::Sent { packet, .. } = output else { return Ok(()) };
            while let Some(index) = cutter.is_past(&packet).then(|| left.next()).flatten() {
                close(&mut cutter, index);
            }
            if left.peek().is_some() { cutter.add(packet) } else { Ok(()) }
        })?;
        left.for_each(|index| close(&mut cutter, index));
        Ok(())
    }

    /// Names, the handshake and the ends are read by parsing, so no change of sizes and times hides them.
    fn show_flow(&self, recording: usize, flow: &Conversation, visit: impl FnOnce(&Observed)) -> Result<()> {
        let (trace, (view, is_scrambled)) = (&self.dataset.recordings[recording].trace, self.lens);
        let (mut cutter, mut payloads) = (Cutter::new(None, trace.unit), Cow::from(&flow.payloads));
        let rng = |purpose| self.seeds[recording].derive(purpose).rng();
        if view.has_ciphertext() {
            let mut repacker = self.defense.is_some().then(|| Repacker::new(trace, flow, rng("filler")));
            self.run(recording, trace, &mut |output| {
                repacker.iter_mut().for_each(|repacker| repacker.take(output));
                match output {
                    Output::Sent { packet, .. } if view.has_sizes() => cutter.add(packet),
                    _ => Ok(()),
                }
            })?;
            payloads = repacker.map_or(payloads, |repacker| repacker.sent.into());
        }
        if is_scrambled {
            scramble(payloads.to_mut(), &mut rng("scramble"));
        }
        cutter.close(|sizes| visit(&Observed { shown: &Shown::new(flow, &payloads, view), ..*sizes }));
        Ok(())
    }

    pub(crate) fn all_features(&self, extractor: &dyn Extractor) -> Result<Arc<[Row]>> {
        let cache = || self.features.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rows) = cache().get(&(extractor.name(), self.lens)) {
            return Ok(rows.clone());
        }
        // No model is asked about a window that is both idle and silent, and most windows of most devices are.
        let unused: Row = vec![0.0; extractor.columns().len()].into();
        let rows_of = |recording: usize| {
            let (mut rows, mut before): (Vec<Row>, _) = (Vec::new(), (Vec::new(), f64::NAN));
            self.visit(recording, &mut |index, observed| {
                let row = match rows.last() {
                    _ if observed.packets.is_empty() && !self.dataset.samples[index].scored => unused.clone(),
                    // Constant-rate cover makes one window like the last, for weeks.
                    Some(last) if observed.silence == before.1 && observed.packets == before.0 => last.clone(),
                    _ => extractor.extract(observed).into_iter().map(|value| value as f32).collect(),
                };
                if self.dataset.window.is_some() {
                    observed.packets.clone_into(&mut before.0);
                    before.1 = if Arc::ptr_eq(&row, &unused) { f64::NAN } else { observed.silence };
                }
                rows.push(row);
            })?;
            Ok(rows)
        };
        let rows = (0..self.dataset.recordings.len()).into_par_iter().map(rows_of).collect::<Result<Vec<_>>>()?;
        let rows: Arc<[Row]> = rows.into_iter().flatten().collect();
        cache().insert((extractor.name(), self.lens), rows.clone());
        Ok(rows)
    }
}

/// Gathers the packets of the open sample. Its times are in nanoseconds.
struct Cutter {
    length: Option<i64>,
    unit: SizeUnit,
    opened: i64,
    last_seen: i64,
    silence: i64,
    packets: Vec<Packet>,
}

impl Cutter {
    fn new(length: Option<i64>, unit: SizeUnit) -> Self {
        Self { length, unit, opened: 0, last_seen: 0, silence: 0, packets: Vec::new() }
    }

    fn is_past(&self, packet: &Packet) -> bool {
        self.length.is_some_and(|length| nanos(packet.time) - self.opened >= length)
    }

    fn add(&mut self, mut packet: Packet) -> Result<(), Overflow> {
        if self.packets.len() as u64 == MAX_SAMPLE_PACKETS {
            return Err(Overflow { limit: MAX_SAMPLE_PACKETS });
        }
        if self.length.is_some() {
            self.last_seen = nanos(packet.time);
            packet.time = (self.last_seen - self.opened) as f64 / 1e9;
        }
        self.packets.push(packet);
        Ok(())
    }

    fn close(&mut self, visit: impl FnOnce(&Observed)) {
        if let (None, Some(&Packet { time: first, .. })) = (self.length, self.packets.first()) {
            self.packets.iter_mut().for_each(|packet| packet.time -= first);
        }
        visit(&Observed {
            packets: &self.packets,
            unit: self.unit,
            silence: self.silence as f64 / 1e9,
            shown: Shown::NOTHING,
        });
        self.packets.clear();
        self.opened += self.length.unwrap_or(0);
        self.silence = self.opened - self.last_seen;
    }
}
