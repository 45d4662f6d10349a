//! Models that are kept, and what they say of new traffic.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use wiretell_core::{
    Attack, Dataset, Defense, Device, Direction, Error, Fold, Host, Observation, Observed, Packet, Result, Seconds,
    Seed, SizeUnit, Task, Timestamp, load_state, save_state,
};

use crate::plan::{Named, defended};

/// Guesses given for each sample.
const GUESSES: usize = 5;
/// Shorter samples, such as heartbeats, recur by themselves, so a match says nothing.
const DISTINCTIVE_PACKETS: usize = 8;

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
    /// The likeliest label.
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
    /// What the model says of it all: for windows, from their mean probabilities.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// Each window with traffic, where it is cut into windows.
    pub windows: Vec<WindowPrediction>,
}

/// The hash of each sample that would not recur by chance.
fn fingerprints(dataset: &Dataset) -> Result<Vec<Option<u64>>> {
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
        attack: &Named<dyn Attack>,
        defense: Option<&Named<dyn Defense>>,
        direction: Option<Direction>,
        seed: Seed,
        host: &dyn Host,
    ) -> Result<Self> {
        let fold = Fold::all_training(dataset);
        let (observation, _) = defended(dataset, defense, &fold, seed)?;
        let model = attack.value.fit(&fold.train(&observation), seed.derive("attack"), host)?;
        let period = |recording: usize| {
            let (trace, sample) =
                (&dataset.recordings[recording].trace, &dataset.samples[dataset.samples_of(recording).start]);
            Some((trace.start?, trace.start?.plus(trace.duration()), sample.label.classes()[0]))
        };
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            task: dataset.task,
            attack: attack.spec.clone(),
            defense: defense.map(|defense| defense.spec.clone()),
            classes: dataset.classes.clone(),
            window: dataset.window,
            direction,
            unit: unit_of(dataset),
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

    /// Classifies each trace that has traffic, behind `defense` if there is one.
    pub fn predict(
        &self,
        dataset: &Dataset,
        defense: Option<&Named<dyn Defense>>,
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
        let scores = model.predict(&observation.samples(asked.clone()))?;
        let (known, hashes): (HashSet<u64>, _) = (self.fingerprints.iter().copied().collect(), fingerprints(dataset)?);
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
                    self.periods.iter().any(|(from, to, class)| (*from..=*to).contains(&time) && likely.contains(class))
                };
                let copy = hashes[*index].is_some_and(|hash| known.contains(&hash)).then_some(Seen::Copy);
                let seen = copy.or(middle.is_some_and(during).then_some(Seen::SamePeriod));
                WindowPrediction { start_seconds: dataset.offset(sample), prediction: self.prediction(scores, seen) }
            };
            let windows: Vec<WindowPrediction> = answered.iter().map(of_window).collect();
            TracePrediction {
                name: dataset.recordings[dataset.samples[answered[0].0].recording].name.clone(),
                prediction: self
                    .prediction(&means, windows.iter().filter_map(|window| window.prediction.in_training).max()),
                windows: if dataset.window.is_some() { windows } else { Vec::new() },
            }
        };
        Ok(answered
            .chunk_by(|a, b| dataset.samples[a.0].recording == dataset.samples[b.0].recording)
            .map(of_trace)
            .collect())
    }

    fn prediction(&self, scores: &[f32], in_training: Option<Seen>) -> Prediction {
        let guess = |class: usize| Guess { label: self.classes[class].clone(), confidence: scores[class] };
        let top: Vec<Guess> = ranked(scores).into_iter().take(GUESSES).map(guess).collect();
        Prediction { label: top[0].label.clone(), top, in_training }
    }
}

fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..scores.len()).collect();
    classes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    classes
}
