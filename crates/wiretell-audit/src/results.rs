//! What an audit found. This is `results.json`; shares run from 0 to 1, and what is undefined is `null`.

use serde::{Deserialize, Serialize};
use wiretell_core::{Epoch, Intake, Pretrained, Seconds, Task, View};
pub use wiretell_defense::{Cost, Delay};

use crate::tune::results::Tuning;

/// The format of [`Results`].
pub const FORMAT: u32 = 1;

/// A score with its 95% interval over groups.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The score.
    pub value: f64,
    /// The interval's lower end; none with a single group.
    pub low: Option<f64>,
    /// The interval's upper end.
    pub high: Option<f64>,
    /// The groups behind it.
    pub groups: usize,
}

/// What the attacker is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Which class is this?
    ClosedWorld,
    /// Which monitored class is this, if any?
    OpenWorld,
    /// Which devices are active? Each device in each window is one answer.
    Presence,
    /// What happened at this device, if anything?
    Events,
}

/// What the attacker trained on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Attacker {
    /// Defended traffic.
    Retrained,
    /// Undefended traffic.
    Unaware,
}

impl Attacker {
    /// `retrained` or `unaware`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Retrained => "retrained",
            Self::Unaware => "unaware",
        }
    }
}

/// How one class fared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClassScore {
    /// Its place in [`Data::classes`].
    pub class: usize,
    /// Its test samples.
    pub samples: usize,
    /// The share of them that were named: its accuracy.
    pub recall: Option<f64>,
    /// The share of answers naming it that were right.
    pub precision: Option<f64>,
    /// The harmonic mean of the two.
    pub f1: f64,
}

/// Precision if so many unmonitored pages are visited for each monitored one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AtBaseRate {
    /// Unmonitored visits for each monitored one.
    pub unmonitored_per_monitored: f64,
    /// The share of alarms that are right; none without an alarm.
    pub precision: Option<Estimate>,
}

/// The scores where most samples are none of the classes looked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// Sought samples given their own class: the recall.
    pub tpr: Estimate,
    /// Sought samples given another sought class.
    pub wrong_positive_rate: Estimate,
    /// Other samples given a sought class.
    pub fpr: Option<Estimate>,
    /// Right alarms over all alarms, at the test set's own base rate.
    pub precision: Option<Estimate>,
    /// The count behind `tpr`.
    pub true_positives: usize,
    /// The count behind `wrong_positive_rate`.
    pub wrong_positives: usize,
    /// The count behind `fpr`.
    pub false_positives: usize,
    /// For an open world, precision at other base rates.
    pub precision_at: Vec<AtBaseRate>,
    /// For events, false positives in a day of one device.
    pub false_alarms_per_day: Option<f64>,
    /// (recall, precision) as the attacker's threshold falls.
    pub precision_recall: Vec<(f64, f64)>,
}

/// Accuracy with evidence added up over time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listening {
    /// The time aimed at.
    pub seconds: Seconds,
    /// The mean time that the captures allowed.
    pub mean_seconds: Seconds,
    /// The share of such stretches in which the device was named.
    pub accuracy: Estimate,
    /// The largest class's share of the stretches.
    pub largest_class: f64,
}

impl Listening {
    /// The time to call it by: the one aimed at, unless the captures were too short for that.
    pub fn nominal_seconds(&self) -> Seconds {
        if (self.mean_seconds / self.seconds - 1.0).abs() < 0.3 { self.seconds } else { self.mean_seconds }
    }
}

/// What one feature contributes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Importance {
    /// Its name.
    pub feature: String,
    /// Accuracy lost when its test values are shuffled.
    pub permutation: f64,
    /// The mean size of its SHAP value for the true class.
    pub shap: f64,
}

/// One answer of an attacker.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The sample's place in the data set.
    pub sample: usize,
    /// Its group or time block.
    pub group: usize,
    /// The right answer. For [`Question::Presence`], twice the device, plus 1 if it is active.
    pub truth: usize,
    /// The attacker's answer, numbered likewise.
    pub answer: usize,
    /// Its probability.
    pub confidence: f32,
    /// The likeliest sought class and its probability, for thresholds.
    pub suspect: (usize, f32),
}

/// The scores of a set of answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The share of right answers.
    pub accuracy: Estimate,
    /// The mean of the classes' F1.
    pub macro_f1: Estimate,
    /// That mean, weighted by their samples.
    pub weighted_f1: Estimate,
    /// The accuracy of a blind guess.
    pub chance: f64,
    /// The accuracy of always giving the commonest answer.
    pub largest_class: f64,
    /// Where there is something to detect.
    #[serde(flatten)]
    pub detection: Option<Detection>,
    /// Each class that occurred or was named.
    pub classes: Vec<ClassScore>,
    /// (truth, answer, count), for the counts above 0.
    pub confusion: Vec<(usize, usize, usize)>,
}

impl Score {
    /// What attackers are ranked by. Where most samples are negative, accuracy rewards never raising an alarm.
    pub fn strength(&self) -> Estimate {
        if self.detection.is_some() { self.macro_f1 } else { self.accuracy }
    }
}

/// One attacker against one defense.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The defense's SPEC.
    pub defense: String,
    /// The attack's SPEC.
    pub attack: String,
    /// What it trained on.
    pub attacker: Attacker,
    /// What it saw.
    pub view: View,
    /// How it did.
    #[serde(flatten)]
    pub score: Score,
    /// What the defense costs.
    pub cost: Cost,
    /// For devices, how it does when it keeps listening.
    pub listening: Vec<Listening>,
    /// On request, what each feature contributes.
    pub importance: Vec<Importance>,
    /// For a neural attack, the epochs of each network: one for each fold, and for each device that has its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub learning_curves: Vec<Vec<Epoch>>,
    /// For an attack that pre-trains on the training side, how that went in the first fold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pretrained: Option<Pretrained>,
    /// Each answer. They go to their own file.
    #[serde(skip)]
    pub decisions: Vec<Decision>,
}

/// One trace before and after a defense, as bytes in equal steps of time, outgoing and incoming.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The length of a step.
    pub step_seconds: Seconds,
    /// As captured.
    pub before: Vec<[u64; 2]>,
    /// As defended.
    pub after: Vec<[u64; 2]>,
}

/// What nearest neighbours suggest that any attacker could learn from some features. These are estimates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// `all`, an aspect such as `timing`, or a network's embedding.
    pub features: String,
    /// The nearest neighbour's error.
    pub neighbour_error: f64,
    /// The least error that an attacker could reach.
    pub bayes_error: f64,
    /// The mutual information with the class.
    pub bits: f64,
    /// The entropy of the class.
    pub most_bits: f64,
}

/// The strongest attack's score as it gets more training data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DataCurve {
    /// The attack's SPEC.
    pub attack: String,
    /// Shares of the training side, with the score.
    pub points: Vec<(f64, Estimate)>,
    /// Whether all of it is surely better than half.
    pub still_rising: bool,
}

/// How one defense did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DefenseVerdict {
    /// Its SPEC.
    pub defense: String,
    /// The place in [`Results::results`] of the strongest retrained attacker.
    pub strongest: usize,
    /// That attack's scores when whole groups are shuffled, which takes drift away.
    pub shuffled_groups: Option<Score>,
    /// For flows, that attack's scores when they are split at random, whatever their capture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub random_flows: Option<Score>,
    /// Whether it faced no deep attack.
    pub provisional: bool,
    /// Whether its queue never drains on some trace.
    pub unusable: bool,
    /// What it promises formally.
    pub guarantee: Option<String>,
    /// What it does to one trace.
    pub example: Option<Example>,
    /// On request, what any attacker could learn, in the first fold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bounds: Vec<Bound>,
    /// With those, what more data would give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_curve: Option<DataCurve>,
}

/// A run that shows where a score comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// What was done to the data.
    pub name: String,
    /// The attack's SPEC, or `lookup` where no traffic is looked at.
    pub attack: String,
    /// What that attack saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<View>,
    /// Its accuracy.
    pub accuracy: Estimate,
    /// What a blind guess scores.
    pub largest_class: f64,
    /// For random ciphertext, whether the same model surely did better on the real one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub falls: Option<bool>,
}

/// What a set of flows is made of, as shares of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlowFacts {
    /// TLS, QUIC, DTLS, SSH or WireGuard.
    pub encrypted: f64,
    /// Clear text.
    pub clear: f64,
    /// Payload that could be either.
    pub unrecognised: f64,
    /// No payload.
    pub empty: f64,
    /// Chatter that any host makes.
    pub background: f64,
    /// With a visible host name.
    pub named: f64,
    /// Of the test flows, those with the same payload as a training flow.
    pub duplicates_across_split: f64,
}

/// One class of the data set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// Its label.
    pub name: String,
    /// Samples that it trained on, in the first fold.
    pub train: usize,
    /// Samples that it was tested on.
    pub test: usize,
    /// Whether it had one group, and was cut into time blocks.
    pub time_blocks: bool,
}

/// The data behind an audit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Data {
    /// Whether it was generated, and so says nothing about real traffic.
    pub generated: bool,
    /// What was read.
    #[serde(flatten)]
    pub intake: Intake,
    /// Packets in the traces.
    pub packets_used: u64,
    /// Traces.
    pub traces: usize,
    /// Samples that count by themselves.
    pub samples: usize,
    /// The length of a window.
    pub window_seconds: Option<Seconds>,
    /// The classes.
    pub classes: Vec<Class>,
    /// For flows, what they are made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flows: Option<FlowFacts>,
}

/// Accuracy at one window length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepPoint {
    /// The defense's SPEC.
    pub defense: String,
    /// The window's length.
    pub window_seconds: Seconds,
    /// The retrained attacker's accuracy.
    pub accuracy: Estimate,
    /// The largest class's share.
    pub largest_class: f64,
}

/// An audit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// [`FORMAT`].
    pub format: u32,
    /// The release that made it.
    pub version: String,
    /// The task.
    pub task: Task,
    /// The question.
    pub question: Question,
    /// What leaks, in sentences. The last one sums up.
    pub verdict: Vec<String>,
    /// The command that was run, with its paths shortened.
    pub command: String,
    /// Its seed.
    pub seed: u64,
    /// The split's SPEC.
    pub split: String,
    /// Whether the split ignores groups.
    pub leaky: bool,
    /// The data.
    pub data: Data,
    /// Each attacker against each defense.
    pub results: Vec<Outcome>,
    /// Each defense, `none` first.
    pub defenses: Vec<DefenseVerdict>,
    /// The controls.
    pub controls: Vec<Control>,
    /// On request, accuracy against window length.
    pub window_sweep: Vec<SweepPoint>,
    /// The search that chose the defenses, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
}

impl Results {
    /// The strongest retrained attacker against a defense.
    pub fn strongest(&self, defense: &DefenseVerdict) -> &Outcome {
        &self.results[defense.strongest]
    }

    /// The strongest unaware attacker against a defense.
    pub fn strongest_unaware(&self, defense: &DefenseVerdict) -> Option<&Outcome> {
        self.strongest_where(defense, |outcome| outcome.attacker == Attacker::Unaware)
    }

    /// The strongest retrained attacker against a defense, in one view.
    pub fn strongest_in(&self, defense: &DefenseVerdict, view: View) -> Option<&Outcome> {
        self.strongest_where(defense, |outcome| outcome.attacker == Attacker::Retrained && outcome.view == view)
    }

    fn strongest_where(&self, defense: &DefenseVerdict, counts: impl Fn(&Outcome) -> bool) -> Option<&Outcome> {
        let own = self.results.iter().filter(|outcome| outcome.defense == defense.defense && counts(outcome));
        own.max_by(|a, b| a.score.strength().value.total_cmp(&b.score.strength().value))
    }
}
