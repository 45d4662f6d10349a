//! The tables of Damarla and Sarwate's report: its models, and a forest's confidence on shaped traffic that it never
//! trained on.

use wiretell_core::stats::mean;
use wiretell_core::{Dataset, Direction, Intake, Model, Observation, Result, Seed, Side, Split, SplitRule};

use super::{Figures, Reproduction, Row, shares};
use crate::plan::{Progress, defended, defense_named};
use crate::predictor::Predictor;
use crate::score::{Answers, score};
use crate::task::DeviceOptions;

const MODELS: &str = "Models";
const CONFIDENCE: &str = "Confidence in the right device";
const COLUMNS: [&str; 5] = ["accuracy", "weighted_f1", "unshaped", "constant_rate", "exponential_rate"];
const FINAL_MODEL: &str = "forest:features=24";
/// The report trains its networks with class weights.
const WEIGHTED: &str = ":weights=balanced";
/// Each model, its settings, and the accuracy and weighted F1 that the report gives for it.
const PUBLISHED: [(&str, &str, &[f64]); 6] = [
    ("cnn", WEIGHTED, &[0.69, 0.66]),
    ("lstm", WEIGHTED, &[0.66, 0.64]),
    ("gru", WEIGHTED, &[]),
    ("mlp", WEIGHTED, &[]),
    ("forest:features=32", "", &[]),
    (FINAL_MODEL, "", &[0.88, 0.89]),
];

/// The report's view: outbound traffic in windows of 45 s, with rare devices pooled. It does not say how rare.
pub fn iot_shaping_options() -> DeviceOptions {
    DeviceOptions { direction: Some(Direction::Out), pool_below: Some(0.01), ..DeviceOptions::default() }
}

/// Each class's mean probability on its own test windows.
fn confidence(model: &dyn Model, observation: &Observation, tested: &[usize]) -> Result<Vec<Option<f64>>> {
    let dataset = observation.dataset();
    let mut own = vec![Vec::new(); dataset.classes.len()];
    for (&sample, scores) in tested.iter().zip(model.predict(&observation.samples(tested.to_vec()))?) {
        let class = dataset.samples[sample].label.classes()[0];
        own[class].push(f64::from(scores[class]));
    }
    Ok(own.iter().map(|own| (!own.is_empty()).then(|| mean(own))).collect())
}

/// Runs the report's protocol on a data set cut with [`iot_shaping_options`].
pub fn iot_shaping(dataset: &Dataset, intake: Intake, seed: Seed, progress: &dyn Progress) -> Result<Reproduction> {
    let fold = Split::new(dataset, SplitRule::Time { test: 0.3 }, seed)?.folds.remove(0);
    let (plain, tested) = (Observation::undefended(dataset), fold.scored(dataset, Side::Test));
    let (mut rows, mut confidences) = (Vec::new(), Vec::new());
    progress.plan(PUBLISHED.len());
    for (name, settings, published) in PUBLISHED {
        let spec = &format!("{name}{settings}");
        progress.step(spec);
        let predictor =
            Predictor::fit(wiretell_attack::parse(spec)?.as_ref(), &plain, &fold, seed, progress, |train| train)?;
        let score = score(&predictor.decide(&plain, &fold)?, Answers::of(dataset));
        rows.push(Row::new(
            MODELS,
            name,
            shares(&COLUMNS, published),
            shares(&COLUMNS, &[score.accuracy.value, score.weighted_f1.value]),
        ));
        if let Some(model) = predictor.single().filter(|_| name == FINAL_MODEL) {
            for shaper in ["none", "constant-rate", "exponential-rate"] {
                let shaper = defense_named(shaper, Some(Direction::Out))?;
                confidences.push(confidence(model, &defended(dataset, shaper.as_ref(), &fold, seed)?.0, &tested)?);
            }
        }
    }
    for (name, figures) in [("Belkin Camera", &[0.9734, 0.7917, 0.7671][..]), ("Amazon Echo", &[0.9982, 0.9279])] {
        rows.push(Row::new(CONFIDENCE, name, shares(&COLUMNS[2..], figures), Figures::new()));
    }
    for (class, name) in dataset.classes.iter().enumerate() {
        let figures: Vec<f64> = confidences.iter().filter_map(|by_class| by_class[class]).collect();
        rows.extend(
            (!figures.is_empty()).then(|| Row::new(CONFIDENCE, name, Figures::new(), shares(&COLUMNS[2..], &figures))),
        );
    }
    let notes = [
        "The published figures come from other data (UNSW's captures), so they are a guide and not a target.",
        "The report gives no gap for its shapers; these use 500 ms.",
        "The networks train with weights=balanced. They choose their epoch on training days, where iPET's code uses the test set.",
        "Confidence is that of an attacker who never saw shaped traffic, which overstates protection. `wiretell audit devices` retrains.",
    ];
    Ok(Reproduction::new("iot-shaping", &COLUMNS, rows, notes.map(String::from).into(), intake))
}
