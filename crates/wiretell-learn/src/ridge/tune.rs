//! Weighs the views of a kernel on a validation fold.

use faer::MatRef;
use wiretell_core::Scores;
use wiretell_core::stats::mean;

use super::cholesky::Triangle;
use super::{Codes, Distinct, RIDGE, distance_triangle, factor_with_ridge, priors, scores_from, to_kernel};

/// A change of weight is kept only if it lowers the validation loss by this share, so that noise moves nothing.
const LEAST_GAIN: f64 = 0.005;

/// The multiplier that best turns scores into probabilities by softmax, and the log loss that it gives.
pub(crate) fn best_sharpness(scores: &Scores, labels: &[usize]) -> (f32, f64) {
    // One imagined mistake (Platt's rule) keeps a few flawless answers from passing for certainty.
    let doubt = 1.0 / (labels.len() + 2) as f64;
    let loss = |sharpness: f32| {
        let of_row = |(scores, &label): (&Vec<f32>, &usize)| {
            let probabilities = wiretell_core::stats::softmax(scores.iter().map(|score| score * sharpness).collect());
            // The floor keeps a few hopeless samples, such as failed loads, from deciding.
            let surprise = |probability: f32| -f64::from(probability + 1e-3).ln();
            (1.0 - doubt) * surprise(probabilities[label]) + doubt * surprise(1.0 - probabilities[label])
        };
        (sharpness, mean(&scores.iter().zip(labels).map(of_row).collect::<Vec<_>>()))
    };
    let better = |best: (f32, f64), next: (f32, f64)| if next.1 < best.1 { next } else { best };
    let coarse = [5.0, 10.0, 20.0, 40.0].map(loss).into_iter().fold(loss(2.5), better);
    let finer = [0.79, 1.26].map(|step| loss(coarse.0 * step)).into_iter().fold(coarse, better);
    [0.92, 1.08].map(|step| loss(finer.0 * step)).into_iter().fold(finer, better)
}

/// One view's distances, scaled to a mean of 1.
struct View {
    scale: f32,
    among_fitted: Triangle,
    to_held_out: Vec<f32>,
}

fn add_scaled(sums: &mut [f32], values: &[f32], scale: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

/// The weight of each view, and the scores that they give the held-out rows, which are those from `fitted` on.
pub(crate) fn tune_views(codes: &Codes, labels: &[usize], classes: usize, fitted: usize) -> (Vec<f32>, Scores) {
    let (all, priors) = (codes.rows(), priors(&labels[..fitted], classes));
    let (distinct, held_out) = (Distinct::new(&all[..fitted], labels, &priors), &all[fitted..]);
    let size = distinct.rows.len();
    let view = |view: usize| {
        let alone: Vec<f32> = (0..codes.views()).map(|other| f32::from(other == view)).collect();
        let mut to_held_out = vec![0.0; size * held_out.len()];
        let (among_fitted, ()) = rayon::join(
            || distance_triangle(codes, &alone, &distinct.rows),
            || codes.distances(&alone, held_out, &distinct.rows, &mut to_held_out, size),
        );
        let typical = among_fitted.panel(0).iter().map(|&value| f64::from(value)).sum::<f64>()
            / among_fitted.panel(0).len() as f64;
        View { scale: 1.0 / typical.max(1.0) as f32, among_fitted, to_held_out }
    };
    let views: Vec<View> = (0..codes.views()).map(view).collect();

    let attempt = |shares: Vec<f32>| {
        let weights: Vec<f32> = shares.iter().zip(&views).map(|(share, view)| share * view.scale).collect();
        let kernel = || {
            let mut triangle = Triangle::zeros(size);
            triangle.for_panels(|start, panel| {
                views
                    .iter()
                    .zip(&weights)
                    .for_each(|(view, &weight)| add_scaled(panel, view.among_fitted.panel(start), weight));
                to_kernel(panel);
            });
            triangle
        };
        let mut coefficients = distinct.targets.clone();
        factor_with_ridge(kernel, |index| RIDGE / distinct.counts[index]).solve(coefficients.as_mut());
        let mut values = vec![0.0; size * held_out.len()];
        views.iter().zip(&weights).for_each(|(view, &weight)| add_scaled(&mut values, &view.to_held_out, weight));
        to_kernel(&mut values);
        let scores =
            scores_from(MatRef::from_column_major_slice(&values, size, held_out.len()), coefficients.as_ref(), &priors);
        Attempt { loss: best_sharpness(&scores, &labels[fitted..]).1, shares, weights, scores }
    };
    let mut best = attempt(vec![1.0 / views.len() as f32; views.len()]);
    // Each round tries more and less of each view, and then of all of them.
    for factor in [4.0, 3.0] {
        for changed in (0..views.len()).map(Some).chain([None]) {
            let scaled = |factor: f32| {
                let share = |(view, share): (usize, &f32)| match changed {
                    Some(changed) => share * if changed == view { factor } else { 1.0 },
                    None => share * factor.sqrt(),
                };
                attempt(best.shares.iter().enumerate().map(share).collect())
            };
            let (more, less) = rayon::join(|| scaled(factor), || scaled(1.0 / factor));
            let challenger = if more.loss < less.loss { more } else { less };
            if challenger.loss < best.loss * (1.0 - LEAST_GAIN) {
                best = challenger;
            }
        }
    }
    (best.weights, best.scores)
}

struct Attempt {
    shares: Vec<f32>,
    weights: Vec<f32>,
    scores: Scores,
    loss: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_right_answers_give_about_five_in_six() {
        // A margin of 0.2 gives odds of 5 to 1 at a sharpness of ln(5) / 0.2 = 8.05.
        let (sharpness, _) = best_sharpness(&vec![vec![0.6, 0.4]; 4], &[0; 4]);
        assert!((sharpness - 8.05).abs() < 0.4, "{sharpness}");
    }
}
