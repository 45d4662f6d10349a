//! Exact nearest neighbours under a weighted Manhattan distance that passes over absent values, and Wang's way to
//! learn the weights.
//!
//! A distance is the sum, in feature order and without fused multiply-add, that a plain loop gives. Speed comes from
//! seldom computing it: two cheaper lower bounds rule out nearly every candidate first.

mod bounds;
mod weights;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::vector::vectorised;

use self::bounds::Bounds;
pub use self::weights::{WeightRule, learn_weights};

/// More than any rounding error in a lower bound, as a share of it.
const ROUNDING: f64 = 1e-5;

/// Rows in which NaN is absent, without the features that are the same in all of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Points {
    /// The place in an original row of each feature kept.
    features: Vec<usize>,
    rows: Vec<Vec<f64>>,
}

impl Points {
    /// Takes rows of equal length. A constant feature adds the same to every distance, so it is left out.
    pub fn new(rows: Vec<Vec<f64>>) -> Self {
        let first = rows.first().cloned().unwrap_or_default();
        let mut varies = vec![false; first.len()];
        for row in &rows {
            varies
                .iter_mut()
                .zip(row.iter().zip(&first))
                .for_each(|(varies, (a, b))| *varies |= a.to_bits() != b.to_bits());
        }
        let mut points =
            Self { features: (0..first.len()).filter(|&feature| varies[feature]).collect(), rows: Vec::new() };
        let narrow = |row: Vec<f64>| if row.len() == points.features.len() { row } else { points.narrowed(&row) };
        points.rows = rows.into_par_iter().map(narrow).collect();
        points
    }

    /// The places of the features that are kept. Weights follow this order.
    pub fn features(&self) -> &[usize] {
        &self.features
    }

    /// The kept features of one of the points.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.rows[index]
    }

    /// The kept features of a new row.
    pub fn narrowed<T: Copy + Into<f64>>(&self, row: &[T]) -> Vec<f64> {
        self.features.iter().map(|&feature| row[feature].into()).collect()
    }

    /// Prepares searches under `weights`.
    pub fn search<'a>(&'a self, weights: &'a [f64]) -> Search<'a> {
        Search { rows: &self.rows, weights, bounds: Bounds::new(&self.rows, weights) }
    }
}

/// A point and how far away it is.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Neighbour {
    /// Its distance.
    pub distance: f64,
    /// Its place among the points.
    pub index: usize,
}

/// Points that are ready to be searched.
pub struct Search<'a> {
    rows: &'a [Vec<f64>],
    weights: &'a [f64],
    bounds: Bounds,
}

impl Search<'_> {
    /// The `count` nearest points other than `except`, nearest first. Of equals, the lower index wins.
    pub fn nearest(&self, query: &[f64], count: usize, except: Option<usize>) -> Vec<Neighbour> {
        let mut lower = self.bounds.lower_bounds(query);
        if let Some(index) = except {
            lower[index] = f32::INFINITY;
        }
        nearest_within(self.rows, self.weights, query, &lower, count)
    }
}

/// The nearest rows, given a lower bound on the distance of each. An infinite bound leaves a row out.
fn nearest_within(rows: &[Vec<f64>], weights: &[f64], query: &[f64], lower: &[f32], count: usize) -> Vec<Neighbour> {
    vectorised(
        #[inline(always)]
        || {
            let mut nearest = Vec::with_capacity(count + 1);
            // The most promising few set a limit, which leaves only a few others worth a look.
            let promising = lowest(lower, 2 * count);
            for &(_, index) in &promising {
                consider(&mut nearest, count, index, [query, &rows[index], weights]);
            }
            let Some(&last_tried) = promising.last().filter(|_| nearest.len() == count) else { return nearest };
            let mut others = Vec::new();
            scan_below(lower, (nearest[count - 1].distance as f32).next_up().next_up(), |bound, index| {
                others.extend(((bound, index) > last_tried).then_some((bound, index)));
                None
            });
            others.sort_unstable_by_key(|&(bound, index)| (bound.to_bits(), index));
            for (bound, index) in others {
                if (Neighbour { distance: bound.into(), index }) > nearest[count - 1] {
                    break;
                }
                consider(&mut nearest, count, index, [query, &rows[index], weights]);
            }
            nearest
        },
    )
}

/// Calls `found` for each value below a limit, which `found` may lower.
#[inline(always)]
fn scan_below(values: &[f32], mut limit: f32, mut found: impl FnMut(f32, usize) -> Option<f32>) {
    for (chunk, values) in values.chunks(32).enumerate() {
        if values.iter().fold(false, |any, &value| any | (value < limit)) {
            for (place, &value) in values.iter().enumerate() {
                if value < limit {
                    limit = found(value, chunk * 32 + place).unwrap_or(limit);
                }
            }
        }
    }
}

/// The `count` lowest finite values with their places, in order.
#[inline(always)]
fn lowest(values: &[f32], count: usize) -> Vec<(f32, usize)> {
    let mut lowest = Vec::with_capacity(count + 1);
    scan_below(values, f32::INFINITY, |value, index| {
        keep_best(&mut lowest, count, (value, index));
        lowest.last().filter(|_| lowest.len() == count).map(|last| last.0)
    });
    lowest
}

#[inline(always)]
fn keep_best<T: PartialOrd>(best: &mut Vec<T>, count: usize, candidate: T) {
    best.insert(best.partition_point(|other| *other < candidate), candidate);
    best.truncate(count);
}

#[inline(always)]
fn consider(nearest: &mut Vec<Neighbour>, count: usize, index: usize, operands: [&[f64]; 3]) {
    let limit = nearest.last().filter(|_| nearest.len() == count).map_or(f64::INFINITY, |last| last.distance);
    if !surely_exceeds(operands, limit) {
        keep_best(nearest, count, Neighbour { distance: distance(operands), index });
    }
}

/// How far apart two values are; 0 where either is absent.
#[inline(always)]
fn apart(a: f64, b: f64) -> f64 {
    let difference = (a - b).abs();
    if difference > 0.0 { difference } else { 0.0 }
}

#[inline(always)]
fn distance([a, b, weights]: [&[f64]; 3]) -> f64 {
    a.iter().zip(b).zip(weights).fold(0.0, |sum, ((&a, &b), weight)| sum + weight * apart(a, b))
}

/// Adds the distance up in vector lanes, and stops as soon as it is past `limit`.
#[inline(always)]
fn surely_exceeds(operands: [&[f64]; 3], limit: f64) -> bool {
    const STRETCH: usize = 64;
    const LANES: usize = 16;
    let [a, b, weights] = operands.map(|values| values.as_chunks::<STRETCH>());
    let limit = limit * (1.0 + ROUNDING) - distance([a.1, b.1, weights.1]);
    let mut lanes = [0.0; LANES];
    for ((a, b), weights) in a.0.iter().zip(b.0).zip(weights.0) {
        for start in (0..STRETCH).step_by(LANES) {
            (0..LANES).for_each(|lane| lanes[lane] += weights[start + lane] * apart(a[start + lane], b[start + lane]));
        }
        let quarters: [f64; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]));
        if quarters.iter().sum::<f64>() > limit {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use wiretell_core::Seed;

    use super::*;

    #[test]
    fn pruned_search_equals_a_plain_one_with_ties_and_absent_values() {
        for seed in 0..20 {
            let mut rng = Seed(seed).rng();
            let width = rng.random_range(1..200);
            let mut random_row = |_| {
                let (level, present) = (rng.random_range(0..4), rng.random_range(0..2 * width));
                let value = |f| if f < present { f64::from(level * 3 + rng.random_range(0..2)) } else { f64::NAN };
                (0..width).map(value).collect()
            };
            let points = Points::new((0..150).map(&mut random_row).collect());
            let weights: Vec<f64> = points.features.iter().map(|_| 10f64.powi(rng.random_range(-9..3))).collect();
            let search = points.search(&weights);
            for (query, row) in points.rows.iter().enumerate() {
                let plain = |other: &Vec<f64>| {
                    let terms = (0..row.len()).map(|f| weights[f] * (row[f] - other[f]).abs());
                    terms.filter(|term| !term.is_nan()).fold(0.0, |sum, term| sum + term)
                };
                let mut all: Vec<_> = points.rows.iter().map(plain).zip(0..).filter(|pair| pair.1 != query).collect();
                all.sort_by(|a, b| a.partial_cmp(b).unwrap());
                let found: Vec<_> = search.nearest(row, 3, Some(query)).iter().map(|n| (n.distance, n.index)).collect();
                assert_eq!(found, all[..3]);
            }
        }
    }
}
