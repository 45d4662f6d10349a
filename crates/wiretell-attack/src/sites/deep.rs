//! The deep attacks on page loads.

use std::sync::Arc;

use wiretell_core::spec::{Args, Entry, Param};
use wiretell_core::{Attack, Result};
use wiretell_nn::Architecture;

use super::sequence::{Form, MAX_STEPS, Sequence};
use crate::neural::{Defaults, neural};

const USUAL: Defaults =
    Defaults { epochs: 30, steps: 1500, batch: "32", rate: "0.002", validation: "0.1", smoothing: "0.1" };
const COSTLY: Defaults = Defaults { epochs: 12, steps: 600, ..USUAL };
/// For a network whose logits are means of normalised values, and grow slowly.
const BRISK: Defaults = Defaults { rate: "0.006", ..USUAL };
const LENGTH: Param = Param::new("length", "auto", "packets read: 5000, and as many more as the defense adds");
const WIDTH: Param = Param::new("width", "32", "channels of the first stage; the paper's 64 takes three times as long");
const SLOTS: Param = Param::new("length", "auto", "slots read: 1800, and as many more as the defense adds");

pub(crate) const DF: Entry<Arc<dyn Attack>> = Entry {
    name: "df",
    summary: "Deep Fingerprinting: a convolutional network on directions",
    source: "Sirinam, Imani, Juarez and Wright, CCS 2018",
    params: &USUAL.after::<8>(&[LENGTH]),
    build: |args| deep(Architecture::Df, Form::Directions, USUAL, args),
};

pub(crate) const TIKTOK: Entry<Arc<dyn Attack>> = Entry {
    name: "tiktok",
    summary: "Tik-Tok: df's network on times, signed by direction",
    source: "Rahman, Sirinam, Mathews, Gangadhara and Wright, PETS 2020",
    params: DF.params,
    build: |args| deep(Architecture::Df, Form::SignedTimes, USUAL, args),
};

pub(crate) const VARCNN: Entry<Arc<dyn Attack>> = Entry {
    name: "varcnn",
    summary: "Var-CNN: dilated residual networks on directions and on gaps, with totals",
    source: "Bhat, Lu, Kwon and Devadas, PETS 2019",
    params: &COSTLY.after::<9>(&[LENGTH, WIDTH]),
    build: |args| {
        deep(Architecture::VarCnn { width: args.count("width", 1..=128)? }, Form::DirectionsAndGaps, COSTLY, args)
    },
};

pub(crate) const ROBUST: Entry<Arc<dyn Attack>> = Entry {
    name: "robust-fp",
    summary: "Robust Fingerprinting: a convolutional network on packets counted in slots of 44 ms",
    source: "Shen, Ji, Gao, Li, Zhu and Xu, USENIX Security 2023",
    params: &BRISK.after::<8>(&[SLOTS]),
    build: |args| deep(Architecture::Robust, Form::Counts, BRISK, args),
};

fn deep(architecture: Architecture, form: Form, defaults: Defaults, args: &Args) -> Result<Arc<dyn Attack>> {
    let least = architecture.least_steps();
    let length = args.unless_auto("length", |key| args.count(key, least..=MAX_STEPS))?;
    neural(architecture, defaults, args, move |train| Sequence::fit(form, length, least, train))
}
