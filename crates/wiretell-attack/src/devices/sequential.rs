//! The sequential models of iPET and of Damarla and Sarwate's report: small networks on slots of traffic.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Args, Entry, Param};
use wiretell_core::units::nanos;
use wiretell_core::{Attack, Observed, Packet, Result};
use wiretell_nn::{Architecture, Input};

use crate::neural::{Defaults, Reading, neural};

const SOURCE: &str = "Shenoi, Karthik, Sabharwal, Li and Divakaran, iPET, PETS 2023";
const USUAL: Defaults =
    Defaults { epochs: 30, steps: 3000, batch: "128", rate: "0.005", validation: "0.1", smoothing: "0" };
const SPAN: Param = Param::new("span", "4s", "length of the stretch that a packet opens");
const SLOT: Param = Param::new("slot", "100ms", "length of each slot in it");
const MAX_SLOTS: usize = 2000;
/// The stretches of one sample that are read, evenly spread. The usual window has twelve at most.
const MAX_STRETCHES: usize = 64;

pub(crate) const CNN: Entry<Arc<dyn Attack>> = Entry {
    name: "cnn",
    summary: "two convolutions over slots of packets and bytes",
    source: SOURCE,
    params: &USUAL.after::<9>(&[SPAN, SLOT]),
    build: |args| sequential(Architecture::Cnn, args),
};

pub(crate) const LSTM: Entry<Arc<dyn Attack>> = Entry {
    name: "lstm",
    summary: "two bidirectional LSTMs over slots of packets and bytes",
    source: SOURCE,
    params: &USUAL.after::<10>(&[SPAN, SLOT, Param::new("units", "8", "units in each direction")]),
    build: |args| sequential(Architecture::Lstm { units: args.count("units", 1..=1024)? }, args),
};

pub(crate) const GRU: Entry<Arc<dyn Attack>> = Entry {
    name: "gru",
    summary: "two GRUs over slots of packets and bytes",
    source: SOURCE,
    params: &USUAL.after::<10>(&[SPAN, SLOT, Param::new("units", "32", "units in each")]),
    build: |args| sequential(Architecture::Gru { units: args.count("units", 1..=1024)? }, args),
};

pub(crate) const MLP: Entry<Arc<dyn Attack>> = Entry {
    name: "mlp",
    summary: "dense layers on each slot of packets and bytes, and then on them all",
    source: SOURCE,
    params: CNN.params,
    build: |args| sequential(Architecture::Mlp, args),
};

fn sequential(architecture: Architecture, args: &Args) -> Result<Arc<dyn Attack>> {
    let [span, slot] = [args.duration("span", 1e-3..=86_400.0)?, args.duration("slot", 1e-6..=86_400.0)?].map(nanos);
    let reading = Slots { span, slot };
    let (slots, least) = (reading.shape()[0], architecture.least_steps());
    if !(least..=MAX_SLOTS).contains(&slots) {
        return Err(
            args.refuse("slot", format!("the span holds {slots} of them, and needs from {least} to {MAX_SLOTS}"))
        );
    }
    neural(architecture, USUAL, args, move |_| Ok(reading))
}

/// Cuts a sample into stretches: a packet opens one, and the first packet after its span opens the next. Each slot holds
/// the packets and bytes that go out and come in, and the silence before the stretch goes with it. All are logarithms,
/// since a camera's bytes would otherwise flatten a plug's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Slots {
    /// In nanoseconds, so that a packet on a slot's edge always falls on the same side.
    span: i64,
    slot: i64,
}

impl Slots {
    fn input(&self, packets: &[Packet], silence: f64) -> Input {
        let mut steps = vec![0f32; self.shape()[0] * 4];
        for packet in packets {
            let slot = ((nanos(packet.time) - nanos(packets[0].time)) / self.slot) as usize;
            let place = 4 * slot + 2 * packet.direction.index();
            steps[place] += 1.0;
            steps[place + 1] += packet.size as f32;
        }
        steps.iter_mut().filter(|value| **value > 0.0).for_each(|value| *value = value.ln_1p());
        Input { steps, extras: vec![silence.ln_1p() as f32] }
    }
}

impl Reading for Slots {
    fn shape(&self) -> [usize; 3] {
        [(self.span as u64).div_ceil(self.slot.max(1) as u64) as usize, 4, 1]
    }

    fn encode(&self, sample: &Observed) -> Vec<Input> {
        let (mut stretches, mut rest, mut last_heard) = (Vec::new(), sample.packets, -sample.silence);
        while let Some(first) = rest.first() {
            let count = rest.partition_point(|packet| nanos(packet.time) - nanos(first.time) < self.span).max(1);
            stretches.push((&rest[..count], first.time - last_heard));
            (last_heard, rest) = (rest[count - 1].time, &rest[count..]);
        }
        if stretches.is_empty() {
            stretches.push((&[], sample.silence));
        }
        let read = stretches.iter().step_by(stretches.len().div_ceil(MAX_STRETCHES));
        read.map(|&(packets, silence)| self.input(packets, silence)).collect()
    }
}

#[cfg(test)]
mod tests {
    use wiretell_core::Trace;

    use super::*;

    #[test]
    fn a_packet_opens_a_stretch_and_brings_the_silence_before_it() {
        let trace = Trace::from_words("1:+100 1.05:+50 1.1:-7 1.2:-9 5:+1");
        let inputs = Slots { span: nanos(0.2), slot: nanos(0.1) }.encode(&Observed { silence: 2.0, ..(&trace).into() });
        let plain =
            |values: &[f32]| values.iter().map(|value| (value.exp_m1() * 10.0).round() / 10.0).collect::<Vec<_>>();
        let found: Vec<Vec<f32>> =
            inputs.iter().map(|input| [plain(&input.steps), plain(&input.extras)].concat()).collect();
        let expected = [
            [2.0, 150.0, 0.0, 0.0, 0.0, 0.0, 1.0, 7.0, 3.0],
            [0.0, 0.0, 1.0, 9.0, 0.0, 0.0, 0.0, 0.0, 0.1],
            [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.8],
        ];
        assert_eq!(found, expected);
    }
}
