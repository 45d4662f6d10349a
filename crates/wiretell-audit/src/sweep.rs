//! Accuracy against window length.

use wiretell_core::{Dataset, Result, Seconds, Split};

use crate::plan::{Plan, Progress, defended};
use crate::predictor::Predictor;
use crate::results::SweepPoint;
use crate::score::{Answers, score};

/// The usual lengths: from 1 s to 59 s, and from 1 min to 20 min.
pub const SWEEP_LENGTHS: [Seconds; 16] =
    [1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0, 45.0, 59.0, 60.0, 120.0, 180.0, 300.0, 600.0, 900.0, 1200.0];

/// Retrains the plan's first attack under each defense, on the data set that `cut` gives for each length.
pub fn sweep_windows(
    lengths: &[Seconds],
    cut: impl Fn(Seconds) -> Result<Dataset>,
    plan: &Plan,
    progress: &dyn Progress,
) -> Result<Vec<SweepPoint>> {
    progress.plan(lengths.len() * (plan.defenses.len() + 1));
    let mut points = Vec::new();
    for &window_seconds in lengths {
        let dataset = cut(window_seconds)?;
        // Captures too short to split at this length have no point there.
        let Ok(split) = Split::new(&dataset, plan.split_for(&dataset).1, plan.seed) else { continue };
        for (spec, defense) in plan.every_defense() {
            progress.step(&format!("{spec}: windows of {}", wiretell_core::units::show_duration(window_seconds)));
            let mut decisions = Vec::new();
            for fold in &split.folds {
                let (observation, _) = defended(&dataset, defense, fold, plan.seed)?;
                let predictor = Predictor::fit(
                    plan.attacks[0].attack.as_ref(),
                    &observation,
                    fold,
                    plan.seed,
                    progress,
                    |train| train,
                )?;
                decisions.extend(predictor.decide(&observation, fold)?);
            }
            let score = score(&decisions, Answers::of(&dataset));
            points.push(SweepPoint {
                defense: spec.to_owned(),
                window_seconds,
                accuracy: score.accuracy,
                largest_class: score.largest_class,
            });
        }
    }
    Ok(points)
}
