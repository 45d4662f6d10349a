//! PERT: an encoder that is pre-trained on single packets, and then fine-tuned on a flow's first ones.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Args, Entry, Param};
use wiretell_core::{Attack, Device, Error, Host, KEPT_PACKETS, Model, Observed, Prior, Result, Seed, Train, View};
use wiretell_nn::tokens::{PACKET_TOKENS, shifted, shifts, tokens};
use wiretell_nn::{Albert, Architecture, Encoder, Input, Pert, Pretraining, pretrain};

use crate::neural::{Defaults, Reading, Settings, load};

const USUAL: Defaults =
    Defaults { epochs: 8, steps: 300, batch: "auto", rate: "auto", validation: "0", smoothing: "0" };

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "pert",
    summary: "PERT: a pre-trained ALBERT on pairs of payload bytes, fine-tuned on a flow's first packets",
    source: "He, Yang and Chen, ITU Kaleidoscope 2020",
    params: &USUAL.after::<15>(&[
        Param::new("packets", "5", "first packets with payload that are read"),
        Param::new(
            "encoder",
            "auto",
            "a file or Hugging Face folder from `wiretell pretrain`; `auto` pre-trains on the training side",
        ),
        Param::new("pretrain", "auto", "steps of that pre-training; 0 starts from random weights"),
        Param::new(
            "size",
            "auto",
            "small (128 x 2), medium (256 x 4) or paper (768 x 12); `auto` is the encoder's, or small",
        ),
        Param::new("overlap", "auto", "whether pairs of bytes overlap, yes or no; `auto` is the encoder's, or no"),
        Param::new("join", "concat", "`concat` sets the packets side by side, and `lstm` reads them in turn"),
        Param::new("frozen", "no", "`yes` trains the head alone"),
        Param::new("drop", "0.25", "share of tokens that each step of fine-tuning leaves out"),
    ]),
    build: |args| Ok(Arc::new(PertAttack::new(args)?)),
};

/// The tokens of a flow's first packets.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Tokens {
    packets: usize,
    overlap: bool,
}

impl Reading for Tokens {
    const VIEWS: &[View] = super::BYTE_VIEWS;

    fn shape(&self) -> [usize; 3] {
        [self.packets.min(KEPT_PACKETS) * PACKET_TOKENS, 1, 0]
    }

    fn encode(&self, sample: &Observed) -> Vec<Input> {
        let input = |shift: usize| {
            let (mut steps, packets) = (Vec::new(), sample.shown.strings().take(self.packets));
            packets.for_each(|bytes| steps.extend(tokens(shifted(&bytes, shift), self.overlap)));
            Input { steps, extras: Vec::new() }
        };
        shifts(self.overlap).map(input).collect()
    }
}

struct PertAttack {
    packets: usize,
    path: Option<String>,
    steps: Option<usize>,
    size: Option<Albert>,
    overlap: Option<bool>,
    is_recurrent: bool,
    is_frozen: bool,
    token_dropout: f32,
    settings: Settings,
}

impl PertAttack {
    fn new(args: &Args) -> Result<Self> {
        let yes = |key: &str| args.choice(key, &[("no", false), ("yes", true), ("false", false), ("true", true)]);
        Ok(Self {
            packets: args.count("packets", 1..=KEPT_PACKETS)?,
            path: args.unless_auto("encoder", |key| Ok(args.text(key).to_owned()))?,
            steps: args.unless_auto("pretrain", |key| args.count(key, 0..=100_000_000))?,
            size: args.unless_auto("size", |key| args.choice(key, &Albert::SIZES))?,
            overlap: args.unless_auto("overlap", yes)?,
            is_recurrent: args.choice("join", &[("concat", false), ("lstm", true)])?,
            is_frozen: yes("frozen")?,
            token_dropout: args.share("drop", 0.0..=0.9)? as f32,
            settings: Settings::new(USUAL, args)?,
        })
    }

    fn encoder(&self, host: &dyn Host) -> Result<Encoder> {
        let Some(path) = &self.path else {
            return Ok(Encoder::untrained(self.size.unwrap_or(Albert::SIZES[0].1), self.overlap.unwrap_or(false)));
        };
        let encoder = Encoder::from_bytes(&host.encoder(path)?)?;
        if self.size.is_some_and(|size| size != encoder.albert)
            || self.overlap.is_some_and(|own| own != encoder.overlap)
        {
            return Err(Error::Usage(format!(
                "pert: {path} has another size or overlap; leave those out to use the encoder's"
            )));
        }
        Ok(encoder)
    }
}

impl Attack for PertAttack {
    fn fit(&self, train: &Train, seed: Seed, host: &dyn Host) -> Result<Box<dyn Model>> {
        let mut encoder = self.encoder(host)?;
        let scan = |visit: &(dyn Fn(&[u8]) + Sync)| {
            train
                .samples()
                .map(|sample| sample.shown.strings().take(self.packets).for_each(|bytes| visit(&bytes)))
                .map(drop)
        };
        let plan = Pretraining { steps: self.steps, batch: Pretraining::USUAL_BATCH, rate: None };
        let pretrains = self.steps.map_or(self.path.is_none(), |steps| steps > 0);
        let pretrained =
            pretrains.then(|| pretrain(&mut encoder, &scan, plan, seed.derive("pretrain"), host)).transpose()?;
        let Self { is_recurrent, is_frozen, token_dropout, packets, .. } = *self;
        let architecture = Architecture::Pert(Pert { encoder: encoder.albert, is_recurrent, is_frozen, token_dropout });
        let reading = Tokens { packets, overlap: encoder.overlap };
        let mut fitted = self.settings.fit(train, reading, (architecture, &encoder.weights), seed, host)?;
        fitted.pretrained = pretrained;
        Ok(Box::new(fitted))
    }

    fn load(&self, state: &[u8], device: Device) -> Result<Box<dyn Model>> {
        load::<Tokens>(state, device)
    }

    fn is_deep(&self) -> bool {
        true
    }

    fn views(&self) -> &'static [View] {
        Tokens::VIEWS
    }

    fn prior(&self, host: &dyn Host) -> Result<Prior> {
        let seen = self.encoder(host)?.seen;
        Ok(Prior { has_unrecorded: seen.contains(&Encoder::UNRECORDED), flows: seen.into_iter().collect() })
    }
}
