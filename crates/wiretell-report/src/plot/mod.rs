//! The plots of an audit.

mod canvas;
mod frontier;
mod learning;
pub(crate) mod topology;

use serde::Serialize;
use wiretell_audit::reproduce::Curves;
use wiretell_audit::results::{DefenseVerdict, Estimate, Outcome, Question, Results};
use wiretell_audit::with_commas;
use wiretell_core::stats::{greatest, least};
use wiretell_core::units::{show_bytes, show_duration};
use wiretell_core::{Task, View};

use self::canvas::{Axis, Marks, Point};
pub(crate) use self::frontier::frontier;
pub(crate) use self::learning::{data_curves, learning_curves};
use crate::tables::by_exposure;

/// Classes shown at each end of the ranking, and features shown.
const SHOWN: usize = 15;

/// A plot as an SVG document.
#[derive(Debug, Clone, Serialize)]
pub struct Plot {
    /// A name for its file.
    pub name: String,
    /// What it shows.
    pub caption: String,
    /// The document.
    pub svg: String,
}

fn plot(name: impl Into<String>, caption: impl Into<String>, svg: String) -> Plot {
    Plot { name: name.into(), caption: caption.into(), svg }
}

/// A defense's part of a file name. Its place keeps SPECs apart that differ only in signs.
fn slug(results: &Results, outcome: &Outcome) -> String {
    let place = results.defenses.iter().position(|defense| defense.defense == outcome.defense).unwrap_or(0);
    file_name(place, &outcome.defense)
}

fn file_name(place: usize, spec: &str) -> String {
    let plain = spec.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    format!("{place}-{}", plain.take(60).collect::<String>())
}

fn point(x: f64, estimate: Estimate) -> Point {
    Point { x, y: estimate.value, interval: estimate.low.zip(estimate.high), hollow: false }
}

fn by_defense(results: &Results, points: impl Fn(&DefenseVerdict) -> Vec<Point>) -> Vec<(&str, Vec<Point>)> {
    results.defenses.iter().map(|defense| (defense.defense.as_str(), points(defense))).collect()
}

fn time_axis(title: &str, (from, to): (f64, f64)) -> Axis<'_> {
    let marks = [0.001, 0.01, 0.1, 1.0, 5.0, 15.0, 45.0, 180.0, 900.0, 3600.0, 21_600.0, 86_400.0, 864_000.0f64];
    let first = marks.iter().rposition(|&mark| mark <= from).unwrap_or(0).min(marks.len() - 2);
    let last = marks.iter().position(|&mark| mark >= to * 0.95).unwrap_or(marks.len() - 1).max(first + 1);
    Axis { title, ticks: marks[first..=last].iter().map(|&mark| (mark.log10(), show_duration(mark))).collect() }
}

pub(crate) fn curves(Curves { name, caption, axes: [x, y], series }: &Curves) -> Plot {
    let across: Vec<f64> = series.iter().flat_map(|curve| &curve.1).map(|point| point[0]).collect();
    let axis = Axis::even(x, [least(&across), greatest(&across).max(least(&across) + 0.01)], |tick| {
        format!("{}", (tick * 1e4).round() / 1e4)
    });
    let points =
        |points: &[[f64; 2]]| points.iter().map(|&[x, y]| Point { x, y, interval: None, hollow: false }).collect();
    let series: Vec<_> = series.iter().map(|(name, curve)| (name.as_str(), points(curve))).collect();
    plot(name, caption, canvas::shares(&axis, y, &series, Marks::Both, None))
}

/// Linear near nothing and logarithmic beyond, since costs run from 0 to thousands of times.
fn bandwidth_place(bandwidth: f64) -> f64 {
    (1.0 + bandwidth * 4.0).log10()
}

fn bandwidth_axis(dearest: f64) -> Axis<'static> {
    let marks: Vec<f64> = [0.0, 0.25].into_iter().chain((0..12).map(|power| 10f64.powi(power))).collect();
    let shown = marks
        .iter()
        .take(marks.partition_point(|&mark| mark < dearest) + 1)
        .filter(|&&mark| mark != 0.25 || dearest <= 100.0);
    let label =
        |mark: f64| if mark < 10.0 { format!("{}%", mark * 100.0) } else { format!("{}×", with_commas(mark as u64)) };
    Axis { title: "added bytes", ticks: shown.map(|&mark| (bandwidth_place(mark), label(mark))).collect() }
}

pub(crate) fn cost_against_leakage(results: &Results) -> Plot {
    let dearest = results.results.iter().map(|outcome| outcome.cost.bandwidth).fold(0.1, f64::max);
    let (axis, place) = (bandwidth_axis(dearest), bandwidth_place);
    let series = by_defense(results, |defense| {
        // Defenses of one cost stand side by side.
        let cost = |defense: &DefenseVerdict| results.strongest(defense).cost.bandwidth;
        let alike = results
            .defenses
            .iter()
            .filter(|other| other.strongest < defense.strongest && cost(other) == cost(defense))
            .count();
        let at = |outcome: &Outcome| {
            point(place(cost(defense)) + alike as f64 * place(dearest) / 60.0, outcome.score.strength())
        };
        let unaware =
            results.strongest_unaware(defense).map(|outcome| Point { hollow: true, interval: None, ..at(outcome) });
        unaware.into_iter().chain([at(results.strongest(defense))]).collect()
    });
    let (measure, floor, dashes) = match results.question {
        Question::ClosedWorld => {
            ("accuracy", Some(results.results[0].score.largest_class), " Dashed: the largest class's share.")
        }
        _ => ("macro F1", None, ""),
    };
    let caption = format!(
        "Filled: the strongest retrained attacker, with its 95% interval. Hollow: the strongest unaware one.{dashes}"
    );
    plot("cost-leakage", caption, canvas::shares(&axis, measure, &series, Marks::Dots, floor))
}

/// For each defense, the strongest attack in each view. With no defense, the controls that look at no traffic follow.
pub(crate) fn views(results: &Results) -> impl Iterator<Item = Plot> {
    results.defenses.iter().enumerate().filter(|_| results.task == Task::Apps).map(|(place, defense)| {
        let outcomes = View::EVERY.into_iter().filter_map(|view| results.strongest_in(defense, view));
        let views = outcomes.map(|best| (best.view.name(), [best.score.accuracy.value, best.score.macro_f1.value]));
        let lookups = results.controls.iter().filter(|control| place == 0 && control.view.is_none());
        let rows: Vec<_> = views
            .chain(lookups.map(|control| (&*control.name, [control.accuracy.value, 0.0])))
            .chain([("largest class", [results.strongest(defense).score.largest_class, 0.0])])
            .collect();
        let caption = format!("Defense {}: the strongest retrained attack on each view by itself.", defense.defense);
        let svg = canvas::bars(&rows, ["accuracy", "macro F1"], &|share| format!("{:.0}%", share * 100.0));
        plot(format!("views-{}", slug(results, results.strongest(defense))), caption, svg)
    })
}

/// One data set of a study.
pub(crate) fn study(place: usize, means: &[wiretell_audit::study::Mean]) -> Plot {
    let rows = means.chunk_by(|a, b| a.defense == b.defense).map(|own| {
        let scores: Vec<f64> = own.iter().map(|mean| mean.score).collect();
        (&*own[0].defense, [greatest(&scores), least(&scores)])
    });
    let svg = canvas::bars(&Vec::from_iter(rows), ["strongest attack", "weakest attack"], &|share| {
        format!("{:.0}%", share * 100.0)
    });
    plot(file_name(place + 1, &means[0].data), format!("The {} behind each defense.", means[0].measure), svg)
}

pub(crate) fn confusion(results: &Results, outcome: &Outcome) -> Option<Plot> {
    let names: Vec<&str> = results.data.classes.iter().map(|class| class.name.as_str()).collect();
    let rows = outcome.score.confusion.chunk_by(|a, b| a.0 == b.0);
    let shares = rows.flat_map(|row| {
        let total: usize = row.iter().map(|cell| cell.2).sum();
        row.iter().map(move |&(truth, answer, count)| (truth, answer, count as f64 / total as f64))
    });
    let caption = format!(
        "Defense {}, attack {}. Each row is a true class, shaded by the percentage given each answer.",
        outcome.defense, outcome.attack
    );
    let name = format!("confusion-{}", slug(results, outcome));
    (results.question != Question::Presence)
        .then(|| plot(name, caption, canvas::matrix(&names, &shares.collect::<Vec<_>>())))
}

pub(crate) fn classes(results: &Results, outcome: &Outcome) -> Plot {
    let mut classes = by_exposure(outcome);
    let hidden = classes.len().saturating_sub(2 * SHOWN);
    classes.drain(SHOWN.min(classes.len())..SHOWN.min(classes.len()) + hidden);
    let mut rows: Vec<(&str, [f64; 2])> = classes
        .iter()
        .map(|class| (results.data.classes[class.class].name.as_str(), [class.recall.unwrap_or(0.0), class.f1]))
        .collect();
    let gap = format!("({hidden} more)");
    if hidden > 0 {
        rows.insert(SHOWN, (&gap, [0.0; 2]));
    }
    let caption = format!(
        "Defense {}, attack {}. From the most exposed class to the one that the attacker does worst on.",
        outcome.defense, outcome.attack
    );
    plot(
        format!("classes-{}", slug(results, outcome)),
        caption,
        canvas::bars(&rows, ["recall", "F1"], &|share| format!("{:.0}%", share * 100.0)),
    )
}

pub(crate) fn precision_recall(results: &Results) -> Option<Plot> {
    results.results[0].score.detection.as_ref()?;
    let series = by_defense(results, |defense| {
        let curve = results.strongest(defense).score.detection.iter().flat_map(|found| &found.precision_recall);
        curve.map(|&(x, y)| Point { x, y, interval: None, hollow: false }).collect()
    });
    let axis = Axis {
        title: "recall",
        ticks: (0..=5).map(|fifth| (f64::from(fifth) / 5.0, format!("{}%", fifth * 20))).collect(),
    };
    let caption =
        "Each defense's strongest retrained attacker as its threshold falls, at the test set's own base rate.";
    Some(plot("precision-recall", caption, canvas::shares(&axis, "precision", &series, Marks::Line, None)))
}

pub(crate) fn listening(results: &Results) -> Option<Plot> {
    let (window, longest) = (results.data.window_seconds?, results.results[0].listening.last()?.mean_seconds);
    let series = by_defense(results, |defense| {
        let outcome = results.strongest(defense);
        let longer =
            outcome.listening.iter().map(|listening| point(listening.mean_seconds.log10(), listening.accuracy));
        std::iter::once(point(window.log10(), outcome.score.accuracy)).chain(longer).collect()
    });
    let caption = "The first point counts the windows in which a device was active. The later ones count all the time, silence included.";
    Some(plot(
        "listening",
        caption,
        canvas::shares(&time_axis("time listened", (window, longest)), "accuracy", &series, Marks::Both, None),
    ))
}

pub(crate) fn window_sweep(results: &Results) -> Option<Plot> {
    let range = (results.window_sweep.first()?.window_seconds, results.window_sweep.last()?.window_seconds);
    let series = by_defense(results, |defense| {
        let own = results.window_sweep.iter().filter(|swept| swept.defense == defense.defense);
        own.map(|swept| point(swept.window_seconds.log10(), swept.accuracy)).collect()
    });
    let caption = format!(
        "Attack {}, retrained for each length. The mix of classes changes with the length.",
        results.results[0].attack
    );
    Some(plot(
        "window-length",
        caption,
        canvas::shares(&time_axis("window length", range), "accuracy", &series, Marks::Both, None),
    ))
}

pub(crate) fn importance(results: &Results) -> impl Iterator<Item = Plot> {
    results.results.iter().enumerate().filter(|(_, outcome)| !outcome.importance.is_empty()).map(|(place, outcome)| {
        let rows: Vec<_> =
            outcome.importance.iter().take(SHOWN).map(|f| (f.feature.as_str(), [f.shap, f.permutation])).collect();
        let svg = canvas::bars(&rows, ["mean |SHAP|", "accuracy lost if shuffled"], &|value| {
            format!("{}", (value * 1e6).round() / 1e6)
        });
        plot(
            format!("importance-{}-{place}", slug(results, outcome)),
            format!("Defense {}, attack {}.", outcome.defense, outcome.attack),
            svg,
        )
    })
}

pub(crate) fn example(results: &Results, defense: &DefenseVerdict) -> Option<Plot> {
    let example = defense.example.as_ref()?;
    let panels = [("as captured", &example.before[..]), (defense.defense.as_str(), &example.after[..])];
    let svg = canvas::mirrored(&panels, example.step_seconds, &|bytes| show_bytes(bytes.abs()));
    let caption = format!(
        "One test trace before and after {}: bytes in each {}.",
        defense.defense,
        show_duration(example.step_seconds)
    );
    Some(plot(format!("trace-{}", slug(results, results.strongest(defense))), caption, svg))
}
