//! An encoder that is kept between pre-training and fine-tuning.

use serde::{Deserialize, Serialize};
use wiretell_core::{Error, Result, load_state, save_state};

use crate::models::ENCODER;
use crate::tokens::PACKET_TOKENS;
use crate::{Albert, Architecture, Blueprint, Weights};

/// The body of an encoder file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// Its sizes.
    pub albert: Albert,
    /// Whether its pairs of bytes overlap.
    pub overlap: bool,
    /// Its weights, perhaps with those of the head that pre-trained it. None before any training.
    pub weights: Weights,
    /// The identity of the first packet of each flow that it learnt from, in order. It may hold
    /// [`Self::UNRECORDED`].
    pub seen: Vec<u64>,
}

impl Encoder {
    /// Stands for flows that no one kept a record of.
    pub const UNRECORDED: u64 = 0;

    /// One that has learnt nothing.
    pub fn untrained(albert: Albert, overlap: bool) -> Self {
        Self { albert, overlap, weights: Weights::default(), seen: Vec::new() }
    }

    /// The network that reads one packet, and gives a row for each of its tokens.
    pub fn blueprint(&self) -> Blueprint {
        let architecture = Architecture::Albert(self.albert);
        Blueprint { architecture, steps: PACKET_TOKENS, channels: 1, extras: 0, classes: self.albert.hidden }
    }

    /// Its bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        save_state(self)
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        load_state::<Self>(bytes)?.checked()
    }

    pub(crate) fn checked(self) -> Result<Self> {
        if !self.albert.is_sound() {
            return Err(Error::Input(format!(
                "the encoder's sizes disagree, or are over the limits: {:?}",
                self.albert
            )));
        }
        let mut expected = self.blueprint().declare(None);
        expected.0.retain(|name, _| name.starts_with(ENCODER) || self.weights.0.contains_key(name));
        self.weights.check_against(&expected).map(|()| self)
    }
}
