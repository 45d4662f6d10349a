//! Softmax regression on sets of tokens.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::stats::softmax;
use wiretell_core::vector::vectorised;
use wiretell_core::{Scores, Seed};

/// How to fit it.
#[derive(Debug, Clone, Copy)]
pub struct LinearParams {
    /// Passes over the rows.
    pub epochs: usize,
    /// AdaGrad's step.
    pub rate: f32,
}

/// A weight for each class and each token that two training rows hold. A row counts as a vector of unit length.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Linear {
    tokens: Vec<u16>,
    /// A row for each token, and one for the bias.
    weights: Vec<f32>,
    classes: usize,
}

impl Linear {
    /// For each row, the places of its known tokens, and how much each counts.
    fn places(&self, rows: &[Vec<u16>]) -> Vec<(Vec<u32>, f32)> {
        let mut known = vec![None; 1 << 16];
        (0..).zip(&self.tokens).for_each(|(place, &token)| known[usize::from(token)] = Some(place));
        let places = |row: &Vec<u16>| {
            (
                row.iter().filter_map(|&token| known[usize::from(token)]).collect(),
                (row.len().max(1) as f32).sqrt().recip(),
            )
        };
        rows.par_iter().map(places).collect()
    }

    #[inline(always)]
    fn scores(&self, (places, value): &(Vec<u32>, f32)) -> Vec<f32> {
        let mut sums = vec![0.0; self.classes];
        for &place in places {
            sums.iter_mut()
                .zip(&self.weights[place as usize * self.classes..])
                .for_each(|(sum, weight)| *sum += weight);
        }
        let biases = &self.weights[self.weights.len() - self.classes..];
        sums.iter_mut().zip(biases).for_each(|(sum, bias)| *sum = *sum * value + bias);
        softmax(sums)
    }

    /// Fits rows of distinct tokens. The weights are the mean of those after each of the later half of the epochs.
    pub fn fit(rows: &[Vec<u16>], labels: &[usize], classes: usize, params: LinearParams, seed: Seed) -> Self {
        let mut counts = vec![0u32; 1 << 16];
        rows.iter().flatten().for_each(|&token| counts[usize::from(token)] += 1);
        let tokens: Vec<u16> = (0..=u16::MAX).filter(|&token| counts[usize::from(token)] > 1).collect();
        let mut model = Self { weights: vec![0.0; (tokens.len() + 1) * classes], tokens, classes };
        let (rows, bias) = (model.places(rows), model.tokens.len());
        // Starting above zero keeps a token's first steps in proportion to its share of the row.
        let (mut squares, mut mean) = (vec![0.1f32; bias + 1], vec![0.0; model.weights.len()]);
        let mut order: Vec<usize> = (0..rows.len()).collect();
        for epoch in 0..params.epochs {
            order.shuffle(&mut seed.nth(epoch).rng());
            vectorised(
                #[inline(always)]
                || {
                    for &row in &order {
                        let mut errors = model.scores(&rows[row]);
                        errors[labels[row]] -= 1.0;
                        let (size, (places, value)) =
                            (errors.iter().map(|error| error * error).sum::<f32>(), &rows[row]);
                        if size < 1e-6 {
                            continue;
                        }
                        for (place, value) in places.iter().map(|&place| (place as usize, *value)).chain([(bias, 0.2)])
                        {
                            squares[place] += size * value * value;
                            let step = params.rate * value / squares[place].sqrt();
                            model.weights[place * classes..]
                                .iter_mut()
                                .zip(&errors)
                                .for_each(|(weight, error)| *weight -= step * error);
                        }
                    }
                },
            );
            let share = 1.0 / (epoch + 1).saturating_sub(params.epochs / 2).max(1) as f32;
            mean.iter_mut().zip(&model.weights).for_each(|(mean, weight)| *mean += (weight - *mean) * share);
        }
        Self { weights: mean, ..model }
    }

    /// Whether its parts agree in size, as they may not in a damaged file.
    pub fn is_whole(&self) -> bool {
        self.classes > 0 && Some(self.weights.len()) == (self.tokens.len() + 1).checked_mul(self.classes)
    }

    /// The probability of each class, for each row.
    pub fn probabilities(&self, rows: &[Vec<u16>]) -> Scores {
        self.places(rows).par_iter().map(|row| self.scores(row)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_approach_the_shares_among_rows_with_the_same_token() {
        // Token 1 is class 0 three times in four. Token 2 is always class 1, and token 9 is too rare to keep.
        let rows: Vec<Vec<u16>> = (0..400).map(|row| vec![1 + row % 2]).chain([vec![9]]).collect();
        let labels: Vec<usize> = (0..401).map(|row| usize::from(row % 2 == 1 || row % 8 == 0)).collect();
        let model = Linear::fit(&rows, &labels, 2, LinearParams { epochs: 20, rate: 0.5 }, Seed(0));
        let found = model.probabilities(&[vec![1], vec![2], vec![9], vec![]]);
        assert!((found[0][0] - 0.75).abs() < 0.03 && found[1][1] > 0.98, "{found:?}");
        assert_eq!((&model.tokens[..], &found[2]), (&[1, 2][..], &found[3]));
    }
}
