//! Weight learning by locally collapsing classes (WLLCC; Wang et al., 2014).
//!
//! Each round takes one point, lowers the weight of features that do not tell its nearest classmates from its nearest
//! strangers, and raises the others by as much distance as that took away. The order of operations is the published
//! one, so results can be compared bit for bit.

use wiretell_core::vector::vectorised;

use super::bounds::Bounds;
use super::{Neighbour, Points, apart, nearest_within};

/// Classmates and strangers looked at in a round.
const NEAR: usize = 5;
/// Rounds between two rebuilds of the lower bounds.
const REFRESH: usize = 100;

/// Which version of the update to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WeightRule {
    /// The 2014 program: in finding the farthest classmate, it asks whether a *stranger* has the feature.
    Original,
    /// The Go port's repair of that. Like the original, it raises only features that confuse no stranger at all.
    Fixed,
    /// As the paper describes it: the features that confuse the fewest strangers are raised, however many that is.
    Corrected,
}

/// Learns a weight for each kept feature from the points that have a label, in `rounds` rounds that cycle through them.
pub fn learn_weights(points: &Points, labels: &[usize], rule: WeightRule, rounds: usize) -> Vec<f64> {
    let rows = &points.rows[..labels.len()];
    let mut members = vec![Vec::new(); labels.iter().max().map_or(0, |last| last + 1)];
    labels.iter().enumerate().for_each(|(index, &label)| members[label].push(index));
    let mut weights = vec![0.5; points.features.len()];
    let mut bounds = Bounds::new(rows, &weights);
    let mut classmates_lower = vec![f32::INFINITY; rows.len()];
    for (round, index) in (0..rows.len()).cycle().take(rounds).enumerate() {
        if round % REFRESH == REFRESH - 1 {
            bounds = Bounds::new(rows, &weights)
        } else {
            bounds.rescale(&weights)
        }
        let (own, classmates) = (&rows[index], &members[labels[index]]);
        let mut lower = bounds.lower_bounds(own);
        lower[index] = f32::INFINITY;
        classmates.iter().for_each(|&other| std::mem::swap(&mut lower[other], &mut classmates_lower[other]));
        let good = nearest_within(rows, &weights, own, &classmates_lower, NEAR);
        let bad = nearest_within(rows, &weights, own, &lower, NEAR);
        classmates.iter().for_each(|&other| classmates_lower[other] = f32::INFINITY);
        if !good.is_empty() && !bad.is_empty() {
            vectorised(
                #[inline(always)]
                || update(&mut weights, rows, own, (&good, &bad), rule),
            );
        }
    }
    weights.iter().map(|weight| weight * 0.9).collect()
}

#[inline(always)]
fn update(
    weights: &mut [f64],
    rows: &[Vec<f64>],
    own: &[f64],
    (good, bad): (&[Neighbour], &[Neighbour]),
    rule: WeightRule,
) {
    let near = NEAR as f64;
    let farthest_good = good[good.len() - 1].distance;
    let pressure = 0.2 + bad.iter().filter(|stranger| stranger.distance <= farthest_good).count() as f64 / near;

    let mut reach = vec![0.0f64; own.len()];
    for (rank, classmate) in good.iter().enumerate() {
        let values = own.iter().zip(&rows[classmate.index]).zip(&rows[bad[rank.min(bad.len() - 1)].index]);
        for (reach, ((&own, &classmate), stranger)) in reach.iter_mut().zip(values) {
            let spread = match rule {
                WeightRule::Original if stranger.is_nan() => 0.0,
                WeightRule::Original if classmate.is_nan() => apart(own, -1.0),
                _ => apart(own, classmate),
            };
            *reach = if spread > *reach { spread } else { *reach };
        }
    }
    let (mut confused, mut spread) = (vec![0.0; own.len()], vec![0.0; own.len()]);
    for stranger in bad {
        let values = own.iter().zip(&rows[stranger.index]).zip(&reach);
        for ((confused, spread), ((&own, &other), &reach)) in confused.iter_mut().zip(&mut spread).zip(values) {
            *confused += if apart(own, other) <= reach { 1.0 } else { 0.0 };
            *spread += apart(own, other);
        }
    }

    let fewest = if rule == WeightRule::Corrected { confused.iter().copied().fold(near, f64::min) } else { 0.0 };
    let (mut taken, mut takers) = (0.0, 0.0);
    for ((weight, &confused), spread) in weights.iter_mut().zip(&confused).zip(&spread) {
        let lowered_by = if confused > fewest { *weight * 0.01 * confused / near * pressure } else { 0.0 };
        *weight -= lowered_by;
        taken += lowered_by * spread;
        takers += if confused == fewest && *weight > 0.0 { *spread } else { 0.0 };
    }
    if takers > 0.0 {
        for (weight, &confused) in weights.iter_mut().zip(&confused) {
            *weight += if confused == fewest && *weight > 0.0 { taken / takers } else { 0.0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_round_moves_weight_to_the_feature_that_parts_the_classes() {
        let rows = (0..12).map(|index| vec![f64::from(index / 6) * 100.0, f64::from(index % 6)]).collect();
        let labels: Vec<usize> = (0..12).map(|index| index / 6).collect();
        let weights = learn_weights(&Points::new(rows), &labels, WeightRule::Fixed, 1);
        // Feature 1 confuses all five strangers, none of which is near, so it loses 0.5 * 0.01 * 0.2 = 0.001. That is
        // 0.001 * (0 + 1 + 2 + 3 + 4) of distance, which feature 0 makes up over its 5 * 100.
        assert!((weights[0] - 0.9 * 0.50002).abs() < 1e-12 && (weights[1] - 0.9 * 0.499).abs() < 1e-12, "{weights:?}");
    }
}
