//! A support vector machine with an RBF kernel: one against one, solved by SMO with second-order selection (Fan, Chen
//! and Lin, 2005).

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::vector::{decay, vectorised};
use wiretell_core::{Row, Scores};

/// The optimality gap at which a pair is solved, as in LIBSVM.
const TOLERANCE: f32 = 1e-3;
/// Steps for one pair, for each of its points. Classes that overlap wholly gain nothing from more.
const STEPS_PER_POINT: usize = 50;
/// Points that join the working set at a time.
const GROWTH: usize = 128;
/// Kernel values that one pair may keep.
const CACHE: usize = 1 << 26;
const LANES: usize = 32;

/// The cost of an error, and the kernel's sharpness.
#[derive(Debug, Clone, Copy)]
pub struct SvmParams {
    /// The penalty C.
    pub cost: f32,
    /// The kernel is exp(-gamma * squared distance).
    pub gamma: f32,
}

/// Points laid out so that one kernel row is computed many points at a time.
struct Panel {
    /// By block of points, then feature.
    blocks: Vec<[f32; LANES]>,
    count: usize,
    gamma: f32,
}

impl Panel {
    fn new(points: &[&[f32]], gamma: f32) -> Self {
        let lanes = |block: &[&[f32]], feature: usize| {
            std::array::from_fn(|lane| block.get(lane).map_or(0.0, |point| point[feature]))
        };
        let blocks =
            points.chunks(LANES).flat_map(|block| (0..block[0].len()).map(move |feature| lanes(block, feature)));
        Self { blocks: blocks.collect(), count: points.len(), gamma }
    }

    /// Appends the kernel between `point` and each block's lanes.
    fn append_kernels(&self, point: &[f32], row: &mut Vec<f32>) {
        vectorised(
            #[inline(always)]
            || {
                for block in self.blocks.chunks_exact(point.len()) {
                    let mut squares = [0.0; LANES];
                    for (values, own) in block.iter().zip(point) {
                        (0..LANES).for_each(|lane| squares[lane] += (values[lane] - own) * (values[lane] - own));
                    }
                    squares.iter_mut().for_each(|square| *square = decay(*square * self.gamma));
                    row.extend_from_slice(&squares);
                }
            },
        );
    }

    fn kernel_row(&self, point: &[f32]) -> Vec<f32> {
        let mut row = Vec::with_capacity(self.count + LANES);
        self.append_kernels(point, &mut row);
        row.truncate(self.count);
        row
    }
}

/// The dual problem of two classes. A coefficient is alpha times the label's sign.
struct Dual {
    coefficients: Vec<f32>,
    /// The least and greatest value of each coefficient.
    limits: Vec<(f32, f32)>,
    /// Each point's sign less its decision value without the offset.
    residuals: Vec<f32>,
}

impl Dual {
    fn rising(&self, point: usize) -> f32 {
        if self.coefficients[point] < self.limits[point].1 { self.residuals[point] } else { f32::NEG_INFINITY }
    }

    fn falling(&self, point: usize) -> f32 {
        if self.coefficients[point] > self.limits[point].0 { self.residuals[point] } else { f32::INFINITY }
    }

    /// The greatest residual that may rise and the least that may fall. They meet at the optimum, on the offset.
    fn extremes(&self) -> (f32, f32) {
        let widen = |(high, low): (f32, f32), point| (high.max(self.rising(point)), low.min(self.falling(point)));
        (0..self.residuals.len()).fold((f32::NEG_INFINITY, f32::INFINITY), widen)
    }

    fn part(&self, points: &[usize]) -> Self {
        Self {
            coefficients: points.iter().map(|&point| self.coefficients[point]).collect(),
            limits: points.iter().map(|&point| self.limits[point]).collect(),
            residuals: points.iter().map(|&point| self.residuals[point]).collect(),
        }
    }

    /// Plain SMO, until solved or out of steps.
    fn optimise(&mut self, points: &[&[f32]], gamma: f32, steps: &mut usize) {
        let panel = Panel::new(points, gamma);
        let mut cache = vec![Vec::new(); points.len().min(CACHE / points.len()).max(1)];
        let mut cached = vec![usize::MAX; cache.len()];
        let mut load = |point: usize, into: &mut Vec<f32>| {
            let slot = point % cache.len();
            if std::mem::replace(&mut cached[slot], point) != point {
                cache[slot] = panel.kernel_row(points[point]);
            }
            into.clone_from(&cache[slot]);
        };
        let (mut first, mut second, mut gains) = (Vec::new(), Vec::new(), vec![0.0; points.len()]);
        vectorised(
            #[inline(always)]
            || {
                while *steps > 0 {
                    *steps -= 1;
                    let states = self.coefficients.iter().zip(&self.limits).zip(&self.residuals);
                    for (gain, ((coefficient, limits), &residual)) in gains.iter_mut().zip(states.clone()) {
                        *gain = if *coefficient < limits.1 { residual } else { f32::NEG_INFINITY };
                    }
                    let up = place_of_greatest(&gains);
                    let high = gains[up];
                    load(up, &mut first);
                    let curvature = |kernel: f32| if kernel < 0.999_999 { 2.0 - 2.0 * kernel } else { 2e-6 };
                    for ((gain, &kernel), ((coefficient, limits), residual)) in gains.iter_mut().zip(&first).zip(states)
                    {
                        let gap = high - residual;
                        *gain = if (*coefficient > limits.0) & (gap > TOLERANCE) {
                            gap * gap / curvature(kernel)
                        } else {
                            0.0
                        };
                    }
                    let down = place_of_greatest(&gains);
                    if gains[down] == 0.0 {
                        break;
                    }
                    load(down, &mut second);
                    let room =
                        [self.limits[up].1 - self.coefficients[up], self.coefficients[down] - self.limits[down].0];
                    let step = ((high - self.residuals[down]) / curvature(first[down])).min(room[0]).min(room[1]);
                    self.coefficients[up] =
                        if step == room[0] { self.limits[up].1 } else { self.coefficients[up] + step };
                    self.coefficients[down] =
                        if step == room[1] { self.limits[down].0 } else { self.coefficients[down] - step };
                    for (residual, (first, second)) in self.residuals.iter_mut().zip(first.iter().zip(&second)) {
                        *residual -= step * (first - second);
                    }
                }
            },
        );
    }

    /// Solves on a working set of the worst offenders and the support so far, until no other point offends. With one
    /// class far larger than the other, most points never enter it.
    fn solve(points: &[&[f32]], positives: usize, params: SvmParams) -> Self {
        let count = points.len();
        let mut dual = Self {
            coefficients: vec![0.0; count],
            limits: (0..count)
                .map(|point| if point < positives { (0.0, params.cost) } else { (-params.cost, 0.0) })
                .collect(),
            residuals: (0..count).map(|point| if point < positives { 1.0 } else { -1.0 }).collect(),
        };
        let mut steps = STEPS_PER_POINT * count.min(1000).max(count / 10);
        if count <= 4 * GROWTH {
            dual.optimise(points, params.gamma, &mut steps);
            return dual;
        }
        let panel = Panel::new(points, params.gamma);
        let mut working = Vec::new();
        loop {
            let (high, low) = dual.extremes();
            if high - low <= 2.0 * TOLERANCE || steps == 0 {
                return dual;
            }
            working.retain(|&point| dual.coefficients[point] != 0.0);
            let growth = GROWTH.max(working.len() / 2).min(count - 1);
            let mut order: Vec<usize> = (0..count).collect();
            order.select_nth_unstable_by(growth, |&a, &b| dual.rising(b).total_cmp(&dual.rising(a)));
            working.extend(order[..growth].iter().filter(|&&point| dual.rising(point) > low));
            order.select_nth_unstable_by(growth, |&a, &b| dual.falling(a).total_cmp(&dual.falling(b)));
            working.extend(order[..growth].iter().filter(|&&point| dual.falling(point) < high));
            working.sort_unstable();
            working.dedup();
            let mut part = dual.part(&working);
            part.optimise(&working.iter().map(|&point| points[point]).collect::<Vec<_>>(), params.gamma, &mut steps);
            for (&point, coefficient) in working.iter().zip(part.coefficients) {
                let change = coefficient - std::mem::replace(&mut dual.coefficients[point], coefficient);
                if change != 0.0 {
                    let row = panel.kernel_row(points[point]);
                    dual.residuals.iter_mut().zip(row).for_each(|(residual, kernel)| *residual -= change * kernel);
                }
            }
        }
    }
}

#[inline(always)]
fn place_of_greatest(values: &[f32]) -> usize {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [f32::NEG_INFINITY; 16];
    for chunk in chunks {
        (0..16).for_each(|lane| lanes[lane] = if chunk[lane] > lanes[lane] { chunk[lane] } else { lanes[lane] });
    }
    let greatest = lanes.iter().chain(rest).fold(f32::NEG_INFINITY, |a, &b| if b > a { b } else { a });
    let holds = |chunk: &&[f32; 16]| chunk.iter().fold(false, |any, &value| any | (value == greatest));
    let start = 16 * chunks.iter().take_while(|chunk| !holds(chunk)).count();
    start + values[start..].iter().position(|&value| value == greatest).unwrap_or(0)
}

/// The decision between two classes; positive is for the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Pair {
    classes: (usize, usize),
    offset: f32,
    /// Places in the support, with their coefficients.
    terms: Vec<(u32, f32)>,
}

impl Pair {
    /// The decision for each lane, given its kernel with each point of the support.
    fn margins(&self, kernels: &[[f32; LANES]]) -> [f32; LANES] {
        vectorised(
            #[inline(always)]
            || {
                let mut margins = [self.offset; LANES];
                for &(index, coefficient) in &self.terms {
                    for (margin, kernel) in margins.iter_mut().zip(&kernels[index as usize]) {
                        *margin += coefficient * kernel;
                    }
                }
                margins
            },
        )
    }
}

/// A fitted machine. It scales each feature to [-1, 1] by its range in training.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Svm {
    ranges: Vec<(f32, f32)>,
    gamma: f32,
    support: Vec<Vec<f32>>,
    pairs: Vec<Pair>,
    /// Whether each class had training rows.
    seen: Vec<bool>,
}

impl Svm {
    /// Fits every pair of classes, in parallel.
    pub fn fit(rows: &[Row], labels: &[usize], classes: usize, params: SvmParams) -> Self {
        let mut ranges = vec![(f32::INFINITY, f32::NEG_INFINITY); rows.first().map_or(0, |row| row.len())];
        for row in rows {
            ranges
                .iter_mut()
                .zip(row.iter())
                .for_each(|(range, &value)| *range = (range.0.min(value), range.1.max(value)));
        }
        let points: Vec<Vec<f32>> = rows.par_iter().map(|row| scaled(row, &ranges)).collect();
        let mut members = vec![Vec::new(); classes];
        labels.iter().enumerate().for_each(|(index, &label)| members[label].push(index));
        let seen: Vec<bool> = members.iter().map(|members| !members.is_empty()).collect();
        let couples: Vec<(usize, usize)> = (0..classes)
            .flat_map(|a| (a + 1..classes).map(move |b| (a, b)))
            .filter(|&(a, b)| seen[a] && seen[b])
            .collect();
        let solve = |(a, b): (usize, usize)| {
            let indices = [&members[a][..], &members[b][..]].concat();
            let dual = Dual::solve(
                &indices.iter().map(|&index| &points[index][..]).collect::<Vec<_>>(),
                members[a].len(),
                params,
            );
            let (high, low) = dual.extremes();
            let terms = indices.iter().zip(dual.coefficients).filter(|term| term.1 != 0.0);
            Pair {
                classes: (a, b),
                offset: (high + low) / 2.0,
                terms: terms.map(|(&index, c)| (index as u32, c)).collect(),
            }
        };
        let mut pairs: Vec<Pair> =
            couples.into_par_iter().inspect(|_| wiretell_core::Interrupt::check()).map(solve).collect();
        let (mut support, mut places) = (Vec::new(), vec![None; points.len()]);
        for (index, _) in pairs.iter_mut().flat_map(|pair| &mut pair.terms) {
            *index = *places[*index as usize].get_or_insert_with(|| {
                support.push(points[*index as usize].clone());
                support.len() as u32 - 1
            });
        }
        Self { ranges, gamma: params.gamma, support, pairs, seen }
    }

    /// Scores that sum to 1 and rank the classes by votes won, then by their narrowest margin.
    pub fn scores(&self, rows: &[Row]) -> Scores {
        let blocks = rows.par_chunks(LANES).flat_map_iter(|rows| {
            wiretell_core::Interrupt::check();
            let points: Vec<Vec<f32>> = rows.iter().map(|row| scaled(row, &self.ranges)).collect();
            let panel = Panel::new(&points.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.gamma);
            let mut kernels = Vec::with_capacity(self.support.len() * LANES);
            self.support.iter().for_each(|point| panel.append_kernels(point, &mut kernels));
            let (mut votes, mut narrowest) =
                (vec![[0.0f32; LANES]; self.seen.len()], vec![[1e6f32; LANES]; self.seen.len()]);
            for pair in &self.pairs {
                let margins = pair.margins(kernels.as_chunks().0);
                for (class, sign) in [(pair.classes.0, 1.0), (pair.classes.1, -1.0)] {
                    for ((votes, narrowest), margin) in votes[class].iter_mut().zip(&mut narrowest[class]).zip(margins)
                    {
                        *votes += if sign * margin > 0.0 { 1.0 } else { 0.0 };
                        *narrowest = if sign * margin < *narrowest { sign * margin } else { *narrowest };
                    }
                }
            }
            (0..rows.len()).map(move |lane| {
                let rank = |class: usize| {
                    votes[class][lane] + 0.49 * narrowest[class][lane] / (1.0 + narrowest[class][lane].abs())
                };
                let ranks = (0..self.seen.len())
                    .map(|class| if self.seen[class] { 1.5 * rank(class) } else { f32::NEG_INFINITY });
                wiretell_core::stats::softmax(ranks.collect())
            })
        });
        blocks.collect()
    }
}

fn scaled(row: &[f32], ranges: &[(f32, f32)]) -> Vec<f32> {
    let scale = |(value, &(low, high)): (&f32, &(f32, f32))| {
        if high > low { 2.0 * (value - low) / (high - low) - 1.0 } else { 0.0 }
    };
    row.iter().zip(ranges).map(scale).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use wiretell_core::Seed;
    use wiretell_core::stats::argmax;

    use super::*;

    #[test]
    fn two_points_get_the_closed_form_coefficients() {
        let dual = Dual::solve(&[&[0.0], &[1.0]], 1, SvmParams { cost: 100.0, gamma: 1.0 });
        let expected = 1.0 / (1.0 - (-1.0f32).exp());
        assert!((dual.coefficients[0] - expected).abs() < 1e-4 && (dual.coefficients[1] + expected).abs() < 1e-4);
    }

    #[test]
    fn it_separates_rings_with_a_working_set() {
        let mut rng = Seed(1).rng();
        let rows: Vec<Row> = (0..2500).map(|_| (0..2).map(|_| rng.random_range(-1.0..1.0f32)).collect()).collect();
        let labels: Vec<usize> = rows.iter().map(|row| (row[0].hypot(row[1]) * 2.0) as usize).collect();
        let svm = Svm::fit(&rows[..2000], &labels[..2000], 4, SvmParams { cost: 1000.0, gamma: 2.0 });
        let right =
            svm.scores(&rows[2000..]).iter().zip(&labels[2000..]).filter(|(s, label)| argmax(s) == **label).count();
        assert!(right > 490, "{right}");
    }
}
