//! A defense that someone wrote as a function from trace to trace. It sees the future, so it is checked for using it.

use std::sync::Arc;

use rand::RngExt;
use wiretell_core::{
    Defense, Error, Output, Overflow, Packet, Result, Rng, Seconds, Seed, Setting, Shaper, Sink, Trace, Train,
};

use crate::recorded::match_real;

/// Training samples that it is checked on.
const CHECKED: usize = 8;
/// Times this close are equal.
const ROUNDING: Seconds = 1e-9;

/// The function.
pub trait Transform: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// Learns from undefended training traffic. `None` means that there is nothing to learn.
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Transform>>>;

    /// The defended trace, in order of time. With `is_compared`, draws should not depend on how many others came before.
    fn apply(&self, trace: &Trace, seed: u32, is_compared: bool) -> Trace;

    /// Whether it declares that it uses the future, as an ideal defense may.
    fn looks_ahead(&self) -> bool;

    /// Ends the job, because its output for some trace cannot be a defense's.
    fn refuse(&self, error: Error) -> !;
}

/// A [`Transform`] as a [`Defense`].
pub struct WholeTrace(pub Arc<dyn Transform>);

/// What was sent before `time`, in one order whatever that of ties.
fn before(trace: Trace, time: Seconds) -> Vec<Packet> {
    let mut packets: Vec<Packet> = trace.packets.into_iter().filter(|packet| packet.time < time - ROUNDING).collect();
    packets.sort_by(|a, b| a.time.total_cmp(&b.time).then((a.is_out(), a.size).cmp(&(b.is_out(), b.size))));
    packets
}

fn is_alike(these: &[Packet], those: &[Packet]) -> bool {
    let is_near =
        |(a, b): (&Packet, &Packet)| (a.time - b.time).abs() < ROUNDING && *a == Packet { time: a.time, ..*b };
    these.len() == those.len() && these.iter().zip(those).all(is_near)
}

/// Checks that a seed repeats, and that cutting a trace short changes nothing that was sent before the cut.
fn check(transform: &dyn Transform, trace: &Trace, seed: u32) -> Result<(), String> {
    if transform.apply(trace, seed, false) != transform.apply(trace, seed, false) {
        return Err("gives another output for the same seed; draw from the `rng` that it is given".into());
    }
    let cuts =
        (1..4).map(|quarter| trace.packets.len() * quarter / 4).filter(|&kept| kept > 0 && !transform.looks_ahead());
    for kept in cuts {
        let (prefix, end) =
            (Trace { packets: trace.packets[..kept].into(), ..trace.clone() }, trace.packets[kept - 1].time);
        let [whole, part] = [trace, &prefix].map(|trace| before(transform.apply(trace, seed, true), end));
        if !is_alike(&whole, &part) {
            return Err(format!(
                "looks into the future: what it sends before {end:.3} s changes when the packets after that are cut off. \
                 If it only draws as many random numbers as there are packets, draw them from the `rng` that it is given. \
                 If it is meant to, give it the attribute `looks_ahead = True`"
            ));
        }
    }
    Ok(())
}

impl Defense for WholeTrace {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        let fitted = self.0.fit(train)?;
        let (some, span) = (train.thinned(CHECKED, Seed(0)), train.samples().span());
        let traces = some.samples().map(|sample| Trace {
            packets: sample.packets.into(),
            unit: sample.unit,
            span,
            ..Trace::default()
        })?;
        for (seed, trace) in (0..).zip(traces.iter().step_by(traces.len().div_ceil(CHECKED).max(1))) {
            let faulty = |fault| Error::Input(format!("the defense {} {fault}", self.0.name()));
            check(fitted.as_ref().unwrap_or(&self.0).as_ref(), trace, seed).map_err(faulty)?;
        }
        Ok(fitted.map(|fitted| Arc::new(Self(fitted)) as _))
    }

    fn start(&self, setting: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        let trace = Trace { span: setting.span, unit: setting.unit, ..Trace::default() };
        Box::new(Running { transform: self.0.as_ref(), trace, seed: rng.random() })
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn guarantee(&self) -> Option<String> {
        self.0.looks_ahead().then(|| "It looks into the future, so no network could run it.".into())
    }
}

struct Running<'a> {
    transform: &'a dyn Transform,
    trace: Trace,
    seed: u32,
}

impl Shaper for Running<'_> {
    fn settled(&self, _: Seconds) -> Seconds {
        0.0
    }

    fn arrive(&mut self, packet: Packet, _: &mut Sink) -> Result<(), Overflow> {
        self.trace.packets.push(packet);
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        if self.trace.packets.is_empty() && self.trace.span.is_none() {
            return Ok(());
        }
        let defended = self.transform.apply(&self.trace, self.seed, false);
        let (mut now, mut lost) = (0f64, self.trace.packets.iter().map(|packet| u64::from(packet.size)).sum::<u64>());
        match_real(&self.trace, &defended, ROUNDING, 0.0, |packet, arrived, real| {
            (now, lost) = (now.max(packet.time).max(arrived.unwrap_or(0.0)), lost - u64::from(real));
            sink(Output::Sent { packet: Packet { time: now, ..packet }, real })
        })?;
        if lost > 0 {
            let name = self.transform.name();
            self.transform.refuse(Error::Input(format!(
                "the defense {name} loses {lost} real bytes of a trace, or sends them before they arrive"
            )));
        }
        Ok(())
    }
}
