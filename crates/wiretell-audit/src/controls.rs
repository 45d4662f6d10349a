//! Runs that show whether a score comes from the traffic, or from how it was collected.

use std::collections::HashMap;

use wiretell_core::stats::argmax;
use wiretell_core::{Dataset, Fold, Host, Observation, Result, Seed, Side, Train};

use crate::interval::share;
use crate::plan::Trial;
use crate::predictor::Predictor;
use crate::results::{Control, Decision, Outcome, Question};
use crate::score::{Answers, score};

/// Samples that the shuffled-labels control trains on. It has nothing to learn, so more would only take longer.
const CONTROL_SAMPLES: usize = 2000;
const DEEP_CONTROL_SAMPLES: usize = 300;

pub(crate) const SHUFFLED_LABELS: &str = "shuffled-labels";
pub(crate) const TIMESTAMP_ONLY: &str = "timestamp-only";
pub(crate) const LINK_TYPE_ONLY: &str = "link-type-only";
pub(crate) const RANDOM_CIPHERTEXT: &str = "random-ciphertext";

pub(crate) fn control(name: &str, trial: Option<&Trial>, decisions: &[Decision], answers: Answers) -> Control {
    let score = score(decisions, answers);
    Control {
        name: name.into(),
        attack: trial.map_or("lookup".into(), |trial| trial.spec.clone()),
        view: trial.map(|trial| trial.view),
        accuracy: score.accuracy,
        largest_class: score.largest_class,
        falls: None,
    }
}

pub(crate) fn shuffled_labels(
    trial: &Trial,
    observation: &Observation,
    fold: &Fold,
    seed: Seed,
    host: &dyn Host,
) -> Result<Vec<Decision>> {
    let (seed, observation) = (seed.derive("control"), observation.viewed(trial.view));
    let samples = if trial.attack.is_deep() { DEEP_CONTROL_SAMPLES } else { CONTROL_SAMPLES };
    let predictor = Predictor::fit(trial.attack.as_ref(), &observation, fold, seed, host, |train: Train| {
        train.thinned(samples, seed).with_shuffled_labels(seed)
    })?;
    // A model of noise gives a class's look-alike samples one answer, so its luck comes class by class.
    let by_class = |decision: Decision| Decision { group: decision.truth, ..decision };
    Ok(predictor.decide(&observation, fold)?.into_iter().map(by_class).collect())
}

/// Whether the first answers are surely right more often than the second, on the samples where only one of them is.
pub(crate) fn is_surely_better(first: &[Decision], second: &[Decision]) -> bool {
    let is_right = |decision: &Decision| decision.answer == decision.truth;
    let differing = first.iter().zip(second).filter(|(a, b)| is_right(a) != is_right(b));
    share(differing.map(|(a, _)| (a.group, is_right(a)))).and_then(|wins| wins.low).is_some_and(|low| low > 0.5)
}

/// Whether an attacker surely beats always naming the largest class. Where that class's share varies from capture to
/// capture, comparing sample by sample tells what the interval of the accuracy cannot.
pub(crate) fn beats_largest_class(outcome: &Outcome) -> bool {
    let largest = outcome.score.classes.iter().max_by_key(|class| class.samples).map_or(0, |class| class.class);
    let blind: Vec<Decision> =
        outcome.decisions.iter().map(|&decision| Decision { answer: largest, ..decision }).collect();
    is_surely_better(&outcome.decisions, &blind)
}

/// Answers each test sample by one number that is no part of its traffic. `learn` is given each training sample's number
/// and class, in order. `None` where some sample has no such number.
fn by_number<A: Fn(i64) -> usize>(
    dataset: &Dataset,
    folds: &[Fold],
    number: impl Fn(usize) -> Option<i64>,
    learn: impl Fn(Vec<(i64, usize)>) -> A,
) -> Option<Vec<Decision>> {
    let (class, mut decisions) = (|sample: usize| dataset.samples[sample].label.classes()[0], Vec::new());
    for fold in folds {
        let known = fold.scored(dataset, Side::Train).into_iter().map(|sample| Some((number(sample)?, class(sample))));
        let mut known = known.collect::<Option<Vec<_>>>()?;
        known.sort_unstable();
        let answer = learn(known);
        for sample in fold.scored(dataset, Side::Test) {
            let (group, truth, answer) = (fold.group(sample), class(sample), answer(number(sample)?));
            decisions.push(Decision { sample, group, truth, answer, confidence: 1.0, suspect: (answer, 1.0) });
        }
    }
    Some(decisions)
}

/// The controls that look at no traffic: the class of the latest training sample before this one, and the commonest class
/// of its link type.
pub(crate) fn artefacts(dataset: &Dataset, folds: &[Fold], answers: Answers) -> Vec<Control> {
    if !matches!(answers.question, Question::ClosedWorld | Question::OpenWorld) {
        return Vec::new();
    }
    let start = |sample: usize| Some(dataset.start(&dataset.samples[sample])?.0);
    let latest_before = |known: Vec<(i64, usize)>| {
        move |time| known[known.partition_point(|known| known.0 <= time).saturating_sub(1)].1
    };
    let link_type = |sample: usize| {
        Some(dataset.recordings[dataset.samples[sample].recording].trace.flow.as_ref()?.link_type.into())
    };
    let commonest = |known: &[(i64, usize)]| {
        let mut counts = vec![0; dataset.classes.len()];
        known.iter().for_each(|known| counts[known.1] += 1);
        argmax(&counts)
    };
    let commonest_alike = |known: Vec<(i64, usize)>| {
        let each: HashMap<i64, usize> =
            known.chunk_by(|a, b| a.0 == b.0).map(|alike| (alike[0].0, commonest(alike))).collect();
        let overall = commonest(&known);
        move |number| each.get(&number).copied().unwrap_or(overall)
    };
    let found = [
        (TIMESTAMP_ONLY, by_number(dataset, folds, start, latest_before)),
        (LINK_TYPE_ONLY, by_number(dataset, folds, link_type, commonest_alike)),
    ];
    found.into_iter().filter_map(|(name, decisions)| Some(control(name, None, &decisions?, answers))).collect()
}
