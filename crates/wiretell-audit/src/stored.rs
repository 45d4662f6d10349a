//! Models that are kept, and what they say of new traffic.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use wiretell_core::{
    Dataset, Defense, Device, Direction, Error, FlowRule, Fold, Host, Observation, Observed, Packet, Result, Seconds,
    Seed, SizeUnit, Task, Timestamp, View, load_state, save_state,
};

use crate::plan::{Named, Trial, defended};

/// Guesses given for each sample.
const GUESSES: usize = 5;
/// Shorter samples, such as heartbeats, recur by themselves, so a match says nothing.
const DISTINCTIVE_PACKETS: usize = 8;

/// The answer where no label is likely enough.
pub const UNKNOWN_LABEL: &str = "unknown";

/// The body of a model file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredModel {
    /// The release that trained it.
    pub version: String,
    /// Its task.
    pub task: Task,
    /// Its attack's SPEC.
    pub attack: String,
    /// The SPEC of the defense that it trained on.
    pub defense: Option<String>,
    /// The labels that it can give.
    pub classes: Vec<String>,
    /// The length of its windows.
    pub window: Option<Seconds>,
    /// The one direction that it sees, if not both.
    pub direction: Option<Direction>,
    /// What the sizes of its traces counted.
    pub unit: SizeUnit,
    /// What it is shown.
    #[serde(default)]
    pub view: View,
    /// For flows, how packets became them.
    #[serde(default)]
    pub flows: Option<FlowRule>,
    /// Hashes of the undefended training samples.
    fingerprints: Vec<u64>,
    /// When the training traces were captured, and their class.
    periods: Vec<(Timestamp, Timestamp, usize)>,
    #[serde(with = "serde_bytes")]
    state: Vec<u8>,
}

/// Why a prediction may be a memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seen {
    /// The sample was captured during a training trace of a likely class: it may be a cut or shaped copy.
    SamePeriod,
    /// The same packets are in the training data.
    Copy,
}

/// A label and the model's probability for it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Guess {
    /// The label.
    pub label: String,
    /// The probability.
    pub confidence: f32,
}

/// What a model says of a window or a whole trace.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Prediction {
    /// The likeliest label, or [`UNKNOWN_LABEL`].
    pub label: String,
    /// The likeliest five.
    pub top: Vec<Guess>,
    /// Whether it was in the training data.
    pub in_training: Option<Seen>,
}

/// One window of a trace.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WindowPrediction {
    /// When it opens, from the start of the trace.
    pub start_seconds: Seconds,
    /// What the model says.
    #[serde(flatten)]
    pub prediction: Prediction,
}

/// One trace.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TracePrediction {
    /// Its name.
    pub name: String,
    /// For a flow, its client and its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends: Option<[std::net::SocketAddr; 2]>,
    /// What the model says of it all: for windows, from their mean probabilities.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// Each window with traffic, where it is cut into windows.
    pub windows: Vec<WindowPrediction>,
}

/// The hash of each sample that would not recur by chance.
fn fingerprints(dataset: &Dataset) -> Result<Vec<Option<u64>>> {
    if dataset.task == Task::Apps {
        return Ok(dataset.recordings.iter().map(|flow| flow.trace.identities().next()).collect());
    }
    let is_distinctive = |sample: &Observed| dataset.window.is_none() || sample.packets.len() >= DISTINCTIVE_PACKETS;
    Observation::undefended(dataset)
        .all_samples()
        .map(|sample| is_distinctive(sample).then(|| Packet::fingerprint(sample.packets)))
}

fn unit_of(dataset: &Dataset) -> SizeUnit {
    dataset.recordings.get(dataset.recordings.len() / 2).map(|recording| recording.trace.unit).unwrap_or_default()
}

impl StoredModel {
    /// Trains on all of a data set.
    pub fn train(
        dataset: &Dataset,
        trial: &Trial,
        defense: Option<&Named<dyn Defense>>,
        direction: Option<Direction>,
        seed: Seed,
        host: &dyn Host,
    ) -> Result<Self> {
        let fold = Fold::all_training(dataset);
        let (observation, _) = defended(dataset, defense, &fold, seed)?;
        let model = trial.attack.fit(&fold.train(&observation.viewed(trial.view)), seed.derive("attack"), host)?;
        let period = |recording: usize| {
            let (trace, sample) =
                (&dataset.recordings[recording].trace, &dataset.samples[dataset.samples_of(recording).start]);
            Some((trace.start?, trace.start?.plus(trace.duration()), sample.label.classes()[0]))
        };
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            task: dataset.task,
            attack: trial.spec.clone(),
            defense: defense.map(|defense| defense.spec.clone()),
            classes: dataset.classes.clone(),
            window: dataset.window,
            direction,
            unit: unit_of(dataset),
            view: trial.view,
            flows: None,
            fingerprints: fingerprints(dataset)?.into_iter().flatten().collect(),
            periods: (0..dataset.recordings.len()).filter_map(period).collect(),
            state: model.save()?,
        })
    }

    /// Its bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        save_state(self)
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        load_state(bytes)
    }

    /// Classifies each trace that has traffic, behind `defense` if there is one. An answer that is less likely than
    /// `unknown_below` is [`UNKNOWN_LABEL`].
    pub fn predict(
        &self,
        dataset: &Dataset,
        defense: Option<&Named<dyn Defense>>,
        unknown_below: f32,
        seed: Seed,
        device: Device,
    ) -> Result<Vec<TracePrediction>> {
        if dataset.recordings.iter().all(|recording| recording.trace.unit != self.unit) {
            let [trained, given] =
                [self.unit, unit_of(dataset)].map(|unit| if unit == SizeUnit::Cells { "Tor cells" } else { "bytes" });
            return Err(Error::Input(format!(
                "the model was trained on sizes in {trained}, and these traces count {given}"
            )));
        }
        let model = wiretell_attack::parse(&self.attack)?.load(&self.state, device)?;
        let fold = Fold::all_training(dataset);
        let (observation, _) = defended(dataset, defense, &fold, seed)?;
        let asked = fold.scored(dataset, wiretell_core::Side::Train);
        let scores = model.predict(&observation.viewed(self.view).samples(asked.clone()))?;
        let (known, hashes): (HashSet<u64>, _) = (self.fingerprints.iter().copied().collect(), fingerprints(dataset)?);
        let periods = self.periods_by_class();
        let answered: Vec<(usize, Vec<f32>)> = asked.into_iter().zip(scores).collect();
        let of_trace = |answered: &[(usize, Vec<f32>)]| {
            let mean =
                |class: usize| answered.iter().map(|(_, scores)| scores[class]).sum::<f32>() / answered.len() as f32;
            let means: Vec<f32> = (0..self.classes.len()).map(mean).collect();
            let likely = &ranked(&means)[..GUESSES.min(means.len())];
            let of_window = |(index, scores): &(usize, Vec<f32>)| {
                let sample = &dataset.samples[*index];
                let middle = dataset.start(sample).map(|start| start.plus(dataset.window.unwrap_or(0.0) / 2.0));
                let during = |time| {
                    let latest = |own: &[(Timestamp, Timestamp)]| {
                        own[..own.partition_point(|period| period.0 <= time)].last().copied()
                    };
                    likely.iter().filter_map(|&class| latest(&periods[class])).any(|period| time <= period.1)
                };
                let copy = hashes[*index].is_some_and(|hash| known.contains(&hash)).then_some(Seen::Copy);
                let seen = copy.or(middle.is_some_and(during).then_some(Seen::SamePeriod));
                WindowPrediction {
                    start_seconds: dataset.offset(sample),
                    prediction: self.prediction(scores, seen, unknown_below),
                }
            };
            let windows: Vec<WindowPrediction> = answered.iter().map(of_window).collect();
            let recording = &dataset.recordings[dataset.samples[answered[0].0].recording];
            TracePrediction {
                name: recording.name.clone(),
                ends: recording.trace.flow.as_ref().map(|flow| flow.ends),
                prediction: self.prediction(
                    &means,
                    windows.iter().filter_map(|window| window.prediction.in_training).max(),
                    unknown_below,
                ),
                windows: if dataset.window.is_some() { windows } else { Vec::new() },
            }
        };
        Ok(answered
            .chunk_by(|a, b| dataset.samples[a.0].recording == dataset.samples[b.0].recording)
            .map(of_trace)
            .collect())
    }

    /// For each class, the start of each training trace in order, and the latest end of any up to it.
    fn periods_by_class(&self) -> Vec<Vec<(Timestamp, Timestamp)>> {
        let (mut all, mut by_class) = (self.periods.clone(), vec![Vec::new(); self.classes.len()]);
        all.sort_unstable();
        for (from, to, class) in all {
            let Some(own): Option<&mut Vec<(Timestamp, Timestamp)>> = by_class.get_mut(class) else { continue };
            own.push((from, own.last().map_or(to, |last| last.1.max(to))));
        }
        by_class
    }

    fn prediction(&self, scores: &[f32], in_training: Option<Seen>, unknown_below: f32) -> Prediction {
        let guess = |class: usize| Guess { label: self.classes[class].clone(), confidence: scores[class] };
        let top: Vec<Guess> = ranked(scores).into_iter().take(GUESSES).map(guess).collect();
        let label = if top[0].confidence < unknown_below { UNKNOWN_LABEL } else { &top[0].label };
        Prediction { label: label.to_owned(), top, in_training }
    }
}

fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..scores.len()).collect();
    classes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    classes
}
