//! What a search found. Its figures are from validation groups; the test side's are in the audit that holds it.

use serde::{Deserialize, Serialize};
use wiretell_core::Machines;

use super::Bandwidth;

/// What a design costs on the training side.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    /// Added bytes over real bytes.
    pub bandwidth: f64,
    /// Added bytes a second, for one trace.
    pub added_bytes_per_second: f64,
    /// The 99th percentile of delay.
    pub delay_p99_ms: f64,
    /// Whether it drops bytes, or has a queue that never drains.
    pub unusable: bool,
}

/// What the retrained fast attacker makes of a design.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Leakage {
    /// Balanced accuracy, or for a network the share of triplets that are right.
    pub leakage: f64,
    /// The highest F1 of any class; 0 for a network.
    pub exposure: f64,
}

/// A design that was scored on all the validation groups.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Its SPEC.
    pub defense: String,
    /// Its cost.
    #[serde(flatten)]
    pub price: Price,
    /// What it leaks.
    #[serde(flatten)]
    pub leak: Leakage,
    /// Whether it is a paper's own setting.
    pub published: bool,
    /// Whether it keeps to the budget, with room for other traffic to cost more.
    pub within_budget: bool,
}

/// The limits that a search kept to.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// The most added bytes. A network has none to add.
    pub max_bandwidth: Option<Bandwidth>,
    /// The most for the 99th percentile of delay.
    pub max_delay_ms: f64,
    /// The highest F1 that any class may keep.
    pub max_exposure: Option<f64>,
}

/// How much of a limit is used. Nothing of nothing is none of it.
fn used(cost: f64, limit: f64) -> f64 {
    if cost == 0.0 { 0.0 } else { cost / limit }
}

impl Budget {
    /// The share of the allowance of bytes that a price takes or, on a network, of delay. Designs are scaled to fill it.
    pub fn spent(&self, price: &Price) -> f64 {
        match self.max_bandwidth {
            Some(Bandwidth::Share(limit)) => used(price.bandwidth, limit),
            Some(Bandwidth::BytesPerSecond(limit)) => used(price.added_bytes_per_second, limit),
            None => used(price.delay_p99_ms, self.max_delay_ms),
        }
    }

    /// The greatest share of any limit that a price takes.
    pub fn load(&self, price: &Price) -> f64 {
        if price.unusable { f64::INFINITY } else { self.spent(price).max(used(price.delay_p99_ms, self.max_delay_ms)) }
    }

    /// How far the most exposed class is over its cap.
    pub(super) fn excess(&self, leak: &Leakage) -> f64 {
        self.max_exposure.map_or(0.0, |cap| (leak.exposure - cap).max(0.0))
    }
}

/// A search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The SPEC to use; `none` if nothing in the budget helps.
    pub defense: String,
    /// The best published setting that the budget about covers.
    pub published: Option<String>,
    /// The cheapest design that leaks no more than that setting, if it is cheaper than the winner.
    pub thrifty: Option<String>,
    /// The winner as Maybenot machines, where it can be.
    pub machines: Option<Machines>,
    /// The SPEC that runs those machines.
    pub exported: Option<String>,
    /// The limits.
    pub budget: Budget,
    /// Designs tried.
    pub trials: usize,
    /// Those of them that could be scaled into the budget.
    pub affordable: usize,
    /// The attacks that the search ran.
    pub attack: String,
    /// The leakage of a blind guess.
    pub chance: f64,
    /// No defense, then the other designs that were scored in full, cheapest first.
    pub points: Vec<Point>,
}

impl Tuning {
    /// The designs within the budget that leak less than any cheaper one, with no defense first.
    pub fn frontier(&self) -> impl Iterator<Item = &Point> {
        let mut least = f64::INFINITY;
        self.points.iter().enumerate().filter_map(move |(place, point)| {
            let is_new_low = (place == 0 || point.within_budget) && point.leak.leakage < least;
            least = if is_new_low { point.leak.leakage } else { least };
            is_new_low.then_some(point)
        })
    }

    /// The point of a SPEC.
    pub fn point(&self, spec: &str) -> Option<&Point> {
        self.points.iter().find(|point| point.defense == spec)
    }

    /// The SPECs that the test side scores, the winner first.
    pub(super) fn finalists(&self) -> Vec<String> {
        let others = [&self.exported, &self.thrifty, &self.published].into_iter().flatten();
        crate::plan::distinct(&Vec::from_iter([&self.defense].into_iter().chain(others).cloned()))
    }
}
