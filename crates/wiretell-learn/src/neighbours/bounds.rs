//! Lower bounds on distances, from weighted sums over stretches of features.
//!
//! By the triangle inequality, two rows are at least as far apart over a stretch as their sums are. Neighbouring
//! features tend to move together, so the bound is close. A stretch with an absent value bounds nothing.

use std::ops::Range;

use rayon::prelude::*;
use wiretell_core::vector::vectorised;

use super::{ROUNDING, apart};

const STRETCHES: usize = 32;
/// Rows whose sums lie side by side, for vector instructions.
const LANES: usize = 32;

pub(super) struct Bounds {
    stretches: Vec<Range<usize>>,
    /// The weights in the sums, each stretch's greatest being 1.
    weights: Vec<f64>,
    /// What each stretch's sum is worth under the present weights.
    scales: Vec<f32>,
    /// By block of rows, then stretch.
    sums: Vec<[f32; LANES]>,
    rows: usize,
}

impl Bounds {
    pub fn new(rows: &[Vec<f64>], weights: &[f64]) -> Self {
        let stretches = stretches(rows, weights);
        let mut relative = weights.to_vec();
        for stretch in &stretches {
            let greatest = weights[stretch.clone()].iter().fold(f64::MIN_POSITIVE, |a, &b| a.max(b));
            relative[stretch.clone()].iter_mut().for_each(|weight| *weight /= greatest);
        }
        let mut bounds = Self { stretches, weights: relative, scales: Vec::new(), sums: Vec::new(), rows: rows.len() };
        let blocks = rows.par_chunks(LANES).flat_map_iter(|rows| {
            let mut block = vec![[0.0; LANES]; bounds.stretches.len()];
            for (lane, row) in rows.iter().enumerate() {
                block.iter_mut().zip(bounds.sums_of(row)).for_each(|(lanes, sum)| lanes[lane] = sum);
            }
            block
        });
        bounds.sums = blocks.collect();
        bounds.rescale(weights);
        bounds
    }

    /// Keeps the bounds valid for new weights. They loosen as the weights within a stretch drift apart.
    pub fn rescale(&mut self, weights: &[f64]) {
        let scale = |stretch: &Range<usize>| {
            let ratios = stretch.clone().map(|feature| weights[feature] / self.weights[feature]);
            let least = ratios.fold(f64::from(f32::MAX).sqrt(), f64::min) * (1.0 - ROUNDING);
            // Subnormal numbers are slow and imprecise, and 0 is always a valid scale.
            if least > 1e-25 { least as f32 } else { 0.0 }
        };
        self.scales = self.stretches.iter().map(scale).collect();
    }

    fn sums_of<'a>(&'a self, row: &'a [f64]) -> impl Iterator<Item = f32> + 'a {
        self.stretches.iter().map(|stretch| {
            let ((values, rest), (weights, rest_weights)) =
                (row[stretch.clone()].as_chunks::<4>(), self.weights[stretch.clone()].as_chunks::<4>());
            let mut lanes = [0.0; 4];
            values
                .iter()
                .zip(weights)
                .for_each(|(values, weights)| (0..4).for_each(|i| lanes[i] += values[i] * weights[i]));
            let sum: f64 = rest.iter().zip(rest_weights).map(|(value, weight)| value * weight).chain(lanes).sum();
            if sum.abs() < 1e18 { sum as f32 } else { f32::NAN }
        })
    }

    /// For each row, a finite number that its distance from `query` is not below.
    pub fn lower_bounds(&self, query: &[f64]) -> Vec<f32> {
        let query: Vec<f32> = self.sums_of(query).collect();
        // Rounding the sums to single precision errs in proportion to their size, not to their difference.
        let slack: f32 = query.iter().zip(&self.scales).map(|(sum, scale)| sum.abs().max(0.0) * scale * 1e-6).sum();
        let mut lower = Vec::with_capacity(self.rows + LANES);
        vectorised(
            #[inline(always)]
            || {
                for block in self.sums.chunks_exact(query.len().max(1)) {
                    let mut lanes = [-slack; LANES];
                    for ((sums, &own), &scale) in block.iter().zip(&query).zip(&self.scales) {
                        (0..LANES).for_each(|lane| lanes[lane] += scale * positive((sums[lane] - own).abs()));
                    }
                    lanes.iter_mut().for_each(|lane| *lane = positive(*lane));
                    lower.extend_from_slice(&lanes);
                }
            },
        );
        lower.resize(self.rows, 0.0);
        lower
    }
}

#[inline(always)]
fn positive(value: f32) -> f32 {
    if value > 0.0 { value } else { 0.0 }
}

/// Cuts the features into stretches that each carry a like share of a typical distance.
fn stretches(rows: &[Vec<f64>], weights: &[f64]) -> Vec<Range<usize>> {
    let sample: Vec<&Vec<f64>> = rows.iter().step_by(rows.len() / 200 + 1).collect();
    let mut mass = vec![0.0; weights.len()];
    for pair in sample.windows(2) {
        (0..mass.len())
            .for_each(|feature| mass[feature] += weights[feature] * apart(pair[0][feature], pair[1][feature]));
    }
    // The root keeps a few heavy features from leaving all others in one stretch.
    mass.iter_mut().for_each(|mass| *mass = mass.sqrt());
    let share = mass.iter().sum::<f64>() / STRETCHES as f64;
    let (mut stretches, mut start, mut filled) = (Vec::new(), 0, 0.0);
    for (feature, mass) in mass.iter().enumerate() {
        filled += mass;
        if filled > share || feature + 1 == weights.len() {
            stretches.push(start..feature + 1);
            (start, filled) = (feature + 1, 0.0);
        }
    }
    stretches
}
