//! Kernel ridge regression and a forest, weighted on a validation fold.

use serde::{Deserialize, Serialize};
use wiretell_core::stats::softmax;
use wiretell_core::{Row, Scores, Seed};

use crate::ridge::{Coder, Limits, Ridge, best_sharpness, tune_views};
use crate::{Forest, ForestParams};

/// Rows that the weights are chosen on. That takes dozens of fits, so it must be a small problem.
const TUNING_ROWS: usize = 2400;
/// With too many classes for this many rows of each, the weights are chosen on some of the classes.
const TUNING_ROWS_PER_CLASS: usize = 30;

/// The best features, which the forest gets. The rest would cost it time and accuracy.
const FOREST_FEATURES: usize = 600;

/// How to fit a [`Blend`].
#[derive(Debug, Clone, Copy)]
pub struct BlendParams<'a> {
    /// Groups of features that are weighted as one.
    pub views: &'a [Vec<usize>],
    /// Which rows form the validation fold.
    pub held_out: &'a [bool],
    /// Trees in the forest.
    pub trees: usize,
    /// The most distinct rows that the kernel solves exactly.
    pub exact: usize,
    /// Rows that stand for all beyond that.
    pub landmarks: usize,
}

/// A fitted blend. A member that got no weight is not fitted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blend {
    coder: Coder,
    ridge: Option<Ridge>,
    forest: Option<Forest>,
    forest_share: f32,
    sharpness: f32,
    classes: usize,
}

impl Blend {
    /// Chooses the weights on the validation fold, then fits the members on all rows.
    pub fn fit(rows: &[Row], labels: &[usize], classes: usize, params: BlendParams, seed: Seed) -> Self {
        let pick = |places: &[usize]| -> (Vec<Row>, Vec<usize>) {
            places.iter().map(|&p| (rows[p].clone(), labels[p])).unzip()
        };
        // Merits come from outside the validation fold too, or it would flatter views of many noisy features.
        let (kept_rows, kept_labels) =
            pick(&(0..rows.len()).filter(|&place| !params.held_out[place]).collect::<Vec<_>>());
        let coder = Coder::fit(&kept_rows, &kept_labels, classes, params.views);
        let features = coder.best_features(FOREST_FEATURES);
        let grow = |rows: &[Row], labels: &[usize], trees| {
            Forest::fit(
                rows,
                labels,
                classes,
                ForestParams { features: Some(&features), ..ForestParams::trees(trees) },
                seed,
            )
        };

        let places = tuning_rows(labels, classes, params.held_out);
        let fitted = places.partition_point(|&place| !params.held_out[place]);
        let (few_rows, few_labels) = pick(&places);
        let (weights, by_ridge) = tune_views(&coder.encode(&few_rows), &few_labels, classes, fitted);
        let by_forest =
            grow(&few_rows[..fitted], &few_labels[..fitted], params.trees / 2).probabilities(&few_rows[fitted..]);
        let trial = |share: f32| {
            let scores = mixed(Some(&by_ridge), Some(&by_forest), share, by_ridge.len(), classes);
            (share, best_sharpness(&scores, &few_labels[fitted..]))
        };
        let trials = [0.0, 0.25, 0.75, 1.0].map(trial).into_iter();
        let (forest_share, (sharpness, _)) =
            trials.fold(trial(0.5), |best, next| if next.1.1 < best.1.1 { next } else { best });

        let limits = Limits { exact: params.exact, landmarks: params.landmarks };
        let ridge = (forest_share < 1.0).then(|| Ridge::fit(&coder.encode(rows), labels, classes, weights, limits));
        let forest = (forest_share > 0.0).then(|| grow(rows, labels, params.trees));
        Self { coder, ridge, forest, forest_share, sharpness, classes }
    }

    /// The probability of each class, for each row.
    pub fn probabilities(&self, rows: &[Row]) -> Scores {
        let by_ridge = self.ridge.as_ref().map(|ridge| ridge.scores(&self.coder.encode(rows)));
        let by_forest = self.forest.as_ref().map(|forest| forest.probabilities(rows));
        let scores = mixed(by_ridge.as_ref(), by_forest.as_ref(), self.forest_share, rows.len(), self.classes);
        scores
            .into_iter()
            .map(|scores| softmax(scores.into_iter().map(|score| score * self.sharpness).collect()))
            .collect()
    }
}

fn mixed(
    by_ridge: Option<&Scores>,
    by_forest: Option<&Scores>,
    forest_share: f32,
    rows: usize,
    classes: usize,
) -> Scores {
    let score = |scores: Option<&Scores>, row: usize, class: usize| scores.map_or(0.0, |scores| scores[row][class]);
    let mix =
        |row, class| (1.0 - forest_share) * score(by_ridge, row, class) + forest_share * score(by_forest, row, class);
    (0..rows).map(|row| (0..classes).map(|class| mix(row, class)).collect()).collect()
}

/// An even sample of each class, or of some classes, with the validation rows last.
fn tuning_rows(labels: &[usize], classes: usize, held_out: &[bool]) -> Vec<usize> {
    let mut members = vec![Vec::new(); classes];
    labels.iter().enumerate().for_each(|(place, &label)| members[label].push(place));
    members.retain(|members| !members.is_empty());
    members.iter_mut().for_each(|members| members.sort_by_key(|&place| held_out[place]));
    let size = |most: usize| members.iter().map(|members| members.len().min(most)).sum::<usize>();
    let most = (TUNING_ROWS_PER_CLASS..=TUNING_ROWS).take_while(|&most| size(most) <= TUNING_ROWS).last();
    let most = most.unwrap_or(TUNING_ROWS_PER_CLASS);
    let kept_classes = (members.len() * TUNING_ROWS / size(most).max(1)).clamp(1, members.len());
    let mut places = Vec::new();
    for members in (0..kept_classes).map(|index| &members[index * members.len() / kept_classes]) {
        let kept = members.len().min(most);
        places.extend((0..kept).map(|index| members[index * members.len() / kept]));
    }
    places.sort_by_key(|&place| held_out[place]);
    places
}
