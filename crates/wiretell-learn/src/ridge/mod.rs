//! Kernel ridge regression on one-hot labels, with the kernel exp(-distance) over coded rows.

mod cholesky;
mod codes;
mod tune;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::Scores;
use wiretell_core::vector::{decay, vectorised};

use self::cholesky::{Factor, Triangle};
pub(crate) use self::codes::{Coder, Codes};
pub(crate) use self::tune::{best_sharpness, tune_views};

const RIDGE: f32 = 0.01;
/// Rows whose kernel values are held at once by one thread.
const BLOCK: usize = 256;

/// When to stop solving exactly.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// The most distinct rows that are solved exactly, in cubic time.
    pub exact: usize,
    /// Beyond that, the rows that stand for all (Nystroem's method), which makes time and memory linear.
    pub landmarks: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ridge {
    centres: Codes,
    /// The weight of each view in the distance.
    weights: Vec<f32>,
    /// By class, then centre.
    coefficients: Vec<f32>,
    /// Each class's share, which is the answer far from every centre.
    priors: Vec<f32>,
}

/// Distinct rows. Strong defenses leave few, and equal rows would make the kernel singular.
struct Distinct<'a> {
    rows: Vec<&'a [u8]>,
    counts: Vec<f32>,
    /// The mean one-hot label of each row, less the priors.
    targets: Mat<f32>,
}

impl<'a> Distinct<'a> {
    fn new(all: &[&'a [u8]], labels: &[usize], priors: &[f32]) -> Self {
        let (mut seen, mut rows, mut counts) = (HashMap::new(), Vec::new(), Vec::new());
        let mut place_of = |&row: &&'a [u8]| {
            let place = *seen.entry(row).or_insert(rows.len());
            if place == rows.len() {
                rows.push(row);
                counts.push(0.0);
            }
            counts[place] += 1.0;
            place
        };
        let places: Vec<usize> = all.iter().map(&mut place_of).collect();
        let mut targets = Mat::from_fn(rows.len(), priors.len(), |_, class| -priors[class]);
        places.iter().zip(labels).for_each(|(&place, &label)| targets[(place, label)] += 1.0 / counts[place]);
        Self { rows, counts, targets }
    }
}

fn priors(labels: &[usize], classes: usize) -> Vec<f32> {
    let mut counts = vec![0usize; classes];
    labels.iter().for_each(|&label| counts[label] += 1);
    counts.into_iter().map(|count| count as f32 / labels.len() as f32).collect()
}

fn to_kernel(distances: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || distances.iter_mut().for_each(|value| *value = decay(*value)),
    );
}

/// The distances among some rows.
fn distance_triangle(codes: &Codes, weights: &[f32], rows: &[&[u8]]) -> Triangle {
    let mut triangle = Triangle::zeros(rows.len());
    triangle.for_panels(|start, panel| {
        let height = rows.len() - start;
        codes.distances(weights, &rows[start..][..panel.len() / height], &rows[start..], panel, height);
    });
    triangle
}

/// Factors a kernel matrix plus a ridge, which grows until single precision can take it.
fn factor_with_ridge(kernel: impl Fn() -> Triangle, ridge: impl Fn(usize) -> f32) -> Factor {
    let mut boost = 1.0;
    loop {
        let mut matrix = kernel();
        matrix.add_to_diagonal(|index| boost * ridge(index).max(1e-4));
        if let Some(factor) = matrix.factor() {
            return factor;
        }
        boost *= 10.0;
    }
}

/// Scores from the kernel values of some rows, a column for each, against the centres.
fn scores_from(kernel: MatRef<f32>, coefficients: MatRef<f32>, priors: &[f32]) -> Scores {
    let mut scores = Mat::from_fn(priors.len(), kernel.ncols(), |class, _| priors[class]);
    matmul(scores.as_mut(), Accum::Add, coefficients.transpose(), kernel, 1.0, Par::Seq);
    (0..kernel.ncols()).map(|column| scores.col_as_slice(column).to_vec()).collect()
}

impl Ridge {
    pub fn fit(codes: &Codes, labels: &[usize], classes: usize, weights: Vec<f32>, limits: Limits) -> Self {
        let priors = priors(labels, classes);
        let Distinct { rows, counts, mut targets } = Distinct::new(&codes.rows(), labels, &priors);
        let kept = if rows.len() <= limits.exact { rows.len() } else { limits.landmarks.min(rows.len()) };
        let centres: Vec<&[u8]> = (0..kept).map(|index| rows[index * rows.len() / kept]).collect();
        let among_centres = || {
            let mut triangle = distance_triangle(codes, &weights, &centres);
            triangle.for_panels(|_, panel| to_kernel(panel));
            triangle
        };
        if kept == rows.len() {
            factor_with_ridge(among_centres, |index| RIDGE / counts[index]).solve(targets.as_mut());
        } else {
            // In the basis that makes the landmarks orthonormal, this is plain ridge regression and well conditioned.
            let basis = factor_with_ridge(among_centres, |_| RIDGE / 10.0);
            let (mut gram, mut moments) = (Triangle::zeros(kept), Mat::zeros(kept, classes));
            for (batch, rows) in rows.chunks(8 * BLOCK).enumerate() {
                let start = batch * 8 * BLOCK;
                let mut values = vec![0.0; kept * rows.len()];
                values.par_chunks_mut(kept * BLOCK).zip(rows.par_chunks(BLOCK)).for_each(|(values, rows)| {
                    codes.distances(&weights, rows, &centres, values, kept);
                    to_kernel(values);
                    basis.forward(MatMut::from_column_major_slice_mut(values, kept, rows.len()));
                });
                let root = |row: usize| counts[start + row].sqrt();
                values
                    .chunks_mut(kept)
                    .enumerate()
                    .for_each(|(row, values)| values.iter_mut().for_each(|v| *v *= root(row)));
                let values = MatRef::from_column_major_slice(&values, kept, rows.len());
                let weighted =
                    Mat::from_fn(rows.len(), classes, |row, class| targets[(start + row, class)] * root(row));
                gram.add_products(values);
                matmul(moments.as_mut(), Accum::Add, values, weighted.as_ref(), 1.0, Par::Seq);
            }
            factor_with_ridge(|| gram.clone(), |_| RIDGE).solve(moments.as_mut());
            basis.backward(moments.as_mut());
            targets = moments;
        }
        let coefficients = (0..classes).flat_map(|class| targets.col_as_slice(class)).copied().collect();
        Self { centres: codes.keeping(&centres), weights, coefficients, priors }
    }

    /// Estimates of each class's probability, which may stray below 0 and above 1.
    pub fn scores(&self, codes: &Codes) -> Scores {
        let centres = self.centres.rows();
        let coefficients = MatRef::from_column_major_slice(&self.coefficients, centres.len(), self.priors.len());
        let rows = codes.rows();
        let blocks = rows.par_chunks(BLOCK).flat_map_iter(|rows| {
            let mut values = vec![0.0; centres.len() * rows.len()];
            codes.distances(&self.weights, rows, &centres, &mut values, centres.len());
            to_kernel(&mut values);
            scores_from(MatRef::from_column_major_slice(&values, centres.len(), rows.len()), coefficients, &self.priors)
        });
        blocks.collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use wiretell_core::stats::argmax;
    use wiretell_core::{Row, Seed};

    use super::*;

    fn coded(rows: &[Row], labels: &[usize]) -> Codes {
        Coder::fit(rows, labels, 2, &[(0..rows[0].len()).collect()]).encode(rows)
    }

    #[test]
    fn two_points_match_the_closed_form() {
        // Their codes are 64 and 191, so with this weight their kernel value is k = 1/e. The targets are +-1/2,
        // which gives each a score of 1/2 + (1 - k) / (1.01 - k) / 2 for its own class.
        let codes = coded(&[[0.0].into(), [5.0].into()], &[0, 1]);
        let ridge = Ridge::fit(&codes, &[0, 1], 2, vec![1.0 / 127.0], Limits { exact: 9, landmarks: 9 });
        let k = (-1.0f32).exp();
        assert!((ridge.scores(&codes)[1][1] - (0.5 + (1.0 - k) / (1.01 - k) / 2.0)).abs() < 1e-5);
    }

    #[test]
    fn landmarks_come_close_to_the_exact_answers() {
        let mut rng = Seed(2).rng();
        let rows: Vec<Row> = (0..3000).map(|_| (0..3).map(|_| rng.random::<f32>()).collect()).collect();
        let labels: Vec<usize> = rows.iter().map(|row| usize::from(row[0] + row[1] * row[2] > 0.7)).collect();
        let codes = coded(&rows, &labels);
        let ridge = Ridge::fit(&codes, &labels, 2, vec![0.01], Limits { exact: 1000, landmarks: 300 });
        assert_eq!(ridge.centres.rows().len(), 300);
        let right =
            ridge.scores(&codes).iter().zip(&labels).filter(|(scores, label)| argmax(scores) == **label).count();
        assert!(right > 2900, "{right}");
    }
}
