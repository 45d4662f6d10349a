//! What a search found, as cost against leakage.

use wiretell_audit::tune::results::{self, Tuning};
use wiretell_core::units::show_duration;

use super::canvas::{self, Axis, Marks, Point};
use super::{Plot, bandwidth_axis, bandwidth_place, plot};
use crate::tuning::measure;

pub(crate) fn frontier(tuning: &Tuning) -> Plot {
    let is_traffic = tuning.budget.max_bandwidth.is_some();
    let cost = |point: &results::Point| if is_traffic { point.price.bandwidth } else { point.price.delay_p99_ms / 1e3 };
    let dearest = tuning.points.iter().map(cost).fold(0.0, f64::max);
    let axis = match is_traffic {
        true => bandwidth_axis(dearest.max(0.1)),
        false => Axis::even("99th percentile of delay", [0.0, dearest.max(1e-6)], show_duration),
    };
    let mark = |point: &results::Point| Point {
        x: if is_traffic { bandwidth_place(cost(point)) } else { cost(point) },
        y: point.leak.leakage,
        interval: None,
        hollow: tuning.budget.load(&point.price) > 1.0,
    };
    let papers = tuning.points.iter().filter(|point| point.published).map(|point| (&*point.defense, vec![mark(point)]));
    let series: Vec<_> = [("the frontier", tuning.frontier().map(mark).collect())].into_iter().chain(papers).collect();
    let caption = "The line joins the best designs within the budget, in validation. Each other mark is a paper's own setting, and is hollow if it is over the budget in bytes or delay. Dashed: a blind guess.";
    plot("frontier", caption, canvas::shares(&axis, measure(tuning), &series, Marks::Both, Some(tuning.chance)))
}
