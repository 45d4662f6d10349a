//! The neural baselines of the PERT paper. They read payload alone, where Wang et al.'s own input is the start of a
//! capture file, with its link type and its times.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Args, Entry};
use wiretell_core::{Attack, Observed, Result, View};
use wiretell_nn::tokens::CLS;
use wiretell_nn::{Architecture, HAST_BYTES, Input, SQUARE};

use crate::neural::{Defaults, Reading, neural};

const USUAL: Defaults =
    Defaults { epochs: 3, steps: 1000, batch: "64", rate: "0.001", validation: "0.1", smoothing: "0" };
const CNN_SOURCE: &str = "Wang, Zhu, Wang, Zeng and Yang, IEEE ISI 2017";
const HAST_SOURCE: &str = "Wang et al., HAST-IDS, IEEE Access 2018";
const HAST_PACKETS: usize = 6;

pub(crate) const CNN1D: Entry<Arc<dyn Attack>> = Entry {
    name: "cnn1d",
    summary: "two convolutions over a flow's first 784 bytes",
    source: CNN_SOURCE,
    params: &USUAL.after::<7>(&[]),
    build: |args| baseline(Architecture::Cnn1d, Bytes::EndToEnd, args),
};

pub(crate) const CNN2D: Entry<Arc<dyn Attack>> = Entry {
    name: "cnn2d",
    summary: "two convolutions over those bytes as a square",
    build: |args| baseline(Architecture::Cnn2d, Bytes::EndToEnd, args),
    ..CNN1D
};

pub(crate) const HAST1: Entry<Arc<dyn Attack>> = Entry {
    name: "hast1",
    summary: "HAST-I: two convolutions over those bytes, one-hot",
    source: HAST_SOURCE,
    build: |args| baseline(Architecture::Hast1, Bytes::EndToEnd, args),
    ..CNN1D
};

pub(crate) const HAST2: Entry<Arc<dyn Attack>> = Entry {
    name: "hast2",
    summary: "HAST-II: convolutions over 100 bytes of each of six packets, and two LSTMs over the packets",
    build: |args| baseline(Architecture::Hast2, Bytes::ByPacket, args),
    ..HAST1
};

fn baseline(architecture: Architecture, reading: Bytes, args: &Args) -> Result<Arc<dyn Attack>> {
    neural(architecture, USUAL, args, move |_| Ok(reading))
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Bytes {
    EndToEnd,
    ByPacket,
}

impl Reading for Bytes {
    const VIEWS: &[View] = super::BYTE_VIEWS;

    fn shape(&self) -> [usize; 3] {
        match self {
            Self::EndToEnd => [SQUARE * SQUARE, 1, 0],
            Self::ByPacket => [HAST_PACKETS * (1 + HAST_BYTES), 1, 0],
        }
    }

    fn encode(&self, sample: &Observed) -> Vec<Input> {
        let mut steps = Vec::new();
        for (place, bytes) in sample.shown.strings().enumerate() {
            let room = match self {
                Self::EndToEnd => SQUARE * SQUARE - steps.len(),
                Self::ByPacket if place == HAST_PACKETS => break,
                Self::ByPacket => (steps.push(CLS as f32), HAST_BYTES).1,
            };
            steps.extend(bytes.iter().take(room).map(|&byte| f32::from(byte)));
        }
        vec![Input { steps, extras: Vec::new() }]
    }
}
