//! What the estimates and the curve say of one defense.

use super::percent;
use crate::results::{Bound, DefenseVerdict, Outcome};

/// Fewer bits than this share of the most are the estimator's noise.
const NOISE: f64 = 0.02;

pub(super) fn sentences(defense: &DefenseVerdict, strongest: &Outcome) -> Vec<String> {
    let mut sentences = Vec::new();
    let is_aspect = |bound: &&Bound| wiretell_attack::ASPECTS.contains(&&*bound.features);
    let by_bits = |a: &&Bound, b: &&Bound| a.bits.total_cmp(&b.bits);
    if let Some(most) = defense.bounds.iter().max_by(by_bits) {
        let ceiling = 1.0 - defense.bounds.iter().map(|bound| bound.bayes_error).fold(1.0, f64::min);
        let beaten = match strongest.score.accuracy.value > ceiling {
            true => format!("; {} already does better, so both are too low", strongest.attack),
            false => String::new(),
        };
        sentences.push(format!(
            "Nearest neighbours estimate that {:.1} of {:.1} bits leak, and that the best accuracy is at most {}{beaten}.",
            most.bits,
            most.most_bits,
            percent(ceiling)
        ));
    }
    let mut leaking: Vec<&Bound> =
        defense.bounds.iter().filter(is_aspect).filter(|bound| bound.bits > NOISE * bound.most_bits).collect();
    leaking.sort_by(|a, b| by_bits(b, a));
    let parts: Vec<String> = leaking.iter().map(|bound| format!("{} {:.1}", bound.features, bound.bits)).collect();
    sentences.extend((!parts.is_empty()).then(|| format!("Each by itself, in bits: {}.", parts.join(", "))));
    sentences.extend(defense.data_curve.iter().filter(|curve| curve.still_rising).map(|curve| {
        format!("The score of {} still rises with more training data, so it is not the attacker's best.", curve.attack)
    }));
    sentences
}
