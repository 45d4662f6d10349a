//! How attacks learnt: over epochs, and with more data.

use wiretell_audit::results::{Outcome, Results};
use wiretell_core::Epoch;

use super::canvas::{self, Axis, Marks, Point};
use super::{Plot, by_defense, plot, point, slug};

/// A series's name, and its value in an epoch.
type Measure = (&'static str, fn(&Epoch) -> Option<f64>);

/// A loss is drawn as the probability that it stands for, so that it shares an axis with accuracy.
const MEASURES: [Measure; 3] = [
    ("validation accuracy", |epoch| epoch.validation_accuracy),
    ("validation exp(-loss)", |epoch| epoch.validation_loss.map(|loss| (-loss).exp())),
    ("training exp(-loss)", |epoch| Some((-epoch.loss).exp())),
];

fn learning_curve(results: &Results, place: usize, outcome: &Outcome) -> Option<Plot> {
    let curve = outcome.learning_curves.first()?;
    let series = MEASURES.map(|(name, measure)| {
        let point = |(number, epoch): (u32, &Epoch)| {
            Some(Point { x: number.into(), y: measure(epoch)?, interval: None, hollow: false })
        };
        (name, (1..).zip(curve).filter_map(point).collect::<Vec<_>>())
    });
    let step = [1, 2, 5, 10, 20, 50, 100, 500].into_iter().find(|step| curve.len() <= 10 * step).unwrap_or(1000);
    let ticks =
        (0..=curve.len().div_ceil(step)).map(|tick| ((tick * step) as f64, (tick * step).to_string())).collect();
    let which = match outcome.learning_curves.len() {
        1 => String::new(),
        all => format!(", the first of {all} networks"),
    };
    let caption = format!(
        "Defense {}, attack {}{which}. Epoch {} of {} was kept. Validation uses training groups alone; if it still rises at the end, more epochs would find more.",
        outcome.defense,
        outcome.attack,
        curve.iter().position(|epoch| epoch.kept)? + 1,
        curve.len()
    );
    let svg = canvas::shares(&Axis { title: "epoch", ticks }, "", &series, Marks::Line, None);
    Some(plot(format!("learning-{}-{place}", slug(results, outcome)), caption, svg))
}

pub(crate) fn data_curves(results: &Results) -> Option<Plot> {
    let shares = results.defenses[0].data_curve.as_ref()?.points.iter();
    let ticks = shares.map(|(share, _)| (share.log2(), format!("{}%", share * 100.0))).collect();
    let series = by_defense(results, |defense| {
        let points = defense.data_curve.iter().flat_map(|curve| &curve.points);
        points.map(|&(share, score)| point(share.log2(), score)).collect()
    });
    let caption = "Each defense's strongest attack. A score that still rises is not the attacker's best.";
    let svg = canvas::shares(&Axis { title: "share of the training side", ticks }, "score", &series, Marks::Both, None);
    Some(plot("training-data", caption, svg))
}

pub(crate) fn learning_curves(results: &Results) -> impl Iterator<Item = Plot> {
    results.results.iter().enumerate().filter_map(|(place, outcome)| learning_curve(results, place, outcome))
}
