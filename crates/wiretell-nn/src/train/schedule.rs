//! The learning rate, and when to stop.

use std::f64::consts::PI;

use wiretell_core::Epoch;

/// The share of the steps over which the rate rises from nothing.
const WARM_UP: f64 = 0.05;

/// The rate rises, then falls along half a cosine. Where validation stops improving, it falls to nothing within a few
/// epochs and training ends there: weights that are left at a high rate are noisy.
pub(super) struct Schedule {
    pub epochs: usize,
    pub steps_per_epoch: usize,
    pub patience: usize,
}

/// The share of the full rate when some share of the steps is done.
pub(crate) fn planned_rate(done: f64) -> f64 {
    (done / WARM_UP).min((1.0 + (PI * done).cos()) / 2.0)
}

fn rank(epoch: &Epoch) -> Option<(f64, f64)> {
    epoch.validation_accuracy.zip(epoch.validation_loss.map(|loss| -loss))
}

/// Whether the last epoch is the best so far: by accuracy, then by loss. Without validation, the latest is.
pub(super) fn is_best(curve: &[Epoch]) -> bool {
    curve.split_last().is_some_and(|(last, earlier)| earlier.iter().all(|epoch| rank(epoch) <= rank(last)))
}

impl Schedule {
    fn cool_down(&self) -> usize {
        self.patience.div_ceil(4)
    }

    /// The epochs after which neither accuracy nor loss had improved for `patience` of them.
    fn gave_up(&self, curve: &[Epoch]) -> Option<usize> {
        let (mut best, mut improved) = ((f64::NEG_INFINITY, f64::NEG_INFINITY), 0);
        for (done, epoch) in (1..).zip(curve) {
            let (accuracy, fit) = rank(epoch)?;
            if accuracy > best.0 || fit > best.1 {
                (best, improved) = ((accuracy.max(best.0), fit.max(best.1)), done);
            } else if done - improved >= self.patience {
                return Some(done);
            }
        }
        None
    }

    /// The epochs that training will take, as far as `curve` shows.
    pub fn epochs(&self, curve: &[Epoch]) -> usize {
        self.gave_up(curve).map_or(self.epochs, |done| self.epochs.min(done + self.cool_down()))
    }

    /// The share of the full rate at some step.
    pub fn rate(&self, step: usize, curve: &[Epoch]) -> f64 {
        let done = (step as f64 + 0.5) / self.steps_per_epoch as f64;
        let planned = done / self.epochs as f64;
        let cooling = self.gave_up(curve).map_or(1.0, |at| 1.0 - (done - at as f64) / self.cool_down() as f64);
        planned_rate(planned) * cooling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(scores: &[(f64, f64)]) -> Vec<Epoch> {
        let epoch = |&(accuracy, loss)| Epoch {
            loss: 0.0,
            validation_loss: Some(loss),
            validation_accuracy: Some(accuracy),
            kept: false,
        };
        scores.iter().map(epoch).collect()
    }

    #[test]
    fn training_cools_down_once_neither_score_improves() {
        let schedule = Schedule { epochs: 10, steps_per_epoch: 1, patience: 2 };
        let stalled = curve(&[(0.5, 1.0), (0.4, 0.9), (0.5, 1.0), (0.5, 0.95)]);
        assert_eq!([3, 4].map(|done| schedule.epochs(&stalled[..done])), [10, 5]);
        assert_eq!(schedule.rate(4, &stalled), schedule.rate(4, &[]) / 2.0);
        assert_eq!([1, 2, 3, 4].map(|done| is_best(&stalled[..done])), [true, false, true, true]);
    }

    #[test]
    fn the_rate_rises_and_then_falls_along_a_cosine() {
        let schedule = Schedule { epochs: 5, steps_per_epoch: 15, patience: 2 };
        for (step, expected) in [(0, 0.5 / 3.75), (37, 0.5), (74, 0.000_11)] {
            assert!((schedule.rate(step, &[]) - expected).abs() < 1e-5, "{step}");
        }
    }
}
