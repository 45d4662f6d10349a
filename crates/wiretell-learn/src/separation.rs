//! How far any classifier could tell classes apart, estimated from nearest neighbours.
//!
//! Both estimates are right only in the limit of many samples. With few, they make the classes look more alike than they are.

use rayon::prelude::*;
use statrs::function::gamma::digamma;
use wiretell_core::Row;
use wiretell_core::stats::mean;
use wiretell_core::vector::vectorised;

use crate::ridge::Coder;

/// The neighbours of its own class that set each sample's radius, as in DeepSE-WF.
const NEIGHBOURS: usize = 5;
/// Samples whose distances are taken together.
const BLOCK: usize = 32;

/// Rows, each with its class and its group. No row is a neighbour of one of its own group.
#[derive(Debug, Clone, Copy)]
pub struct Labelled<'a> {
    /// The rows.
    pub rows: &'a [Row],
    /// For each, its class and its group.
    pub marks: &'a [[usize; 2]],
}

/// The estimates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Separation {
    /// How often the nearest neighbour is of another class.
    pub neighbour_error: f64,
    /// The least Bayes error that goes with that (Cover and Hart's inequality, as Cherubin uses it).
    pub bayes_error: f64,
    /// The mutual information of row and class (Ross's estimator).
    pub bits: f64,
    /// The entropy of the class, which is the most that it can be.
    pub most_bits: f64,
}

/// One sample's chance of a wrong nearest neighbour, its information and its surprise, both in nats.
/// Equal distances all count, so that rows which a defense has made alike give nothing.
fn evidence([class, group]: [usize; 2], distances: &[f32], marks: &[[usize; 2]]) -> Option<[f64; 3]> {
    let others = || distances.iter().zip(marks).filter(|(_, mark)| mark[1] != group);
    let mut own: Vec<f32> = others().filter(|(_, mark)| mark[0] == class).map(|(distance, _)| *distance).collect();
    let place = NEIGHBOURS.min(own.len()).checked_sub(1)?;
    let radius = *own.select_nth_unstable_by(place, f32::total_cmp).1;
    let nearest = others().map(|(distance, _)| *distance).fold(f32::INFINITY, f32::min);
    let within = |limit: f32| {
        let all = others().filter(|(distance, _)| **distance <= limit).count();
        [own.iter().filter(|&&distance| distance <= limit).count(), all].map(|count| count.max(1) as f64)
    };
    let [closest, near, all] = [nearest, radius, f32::INFINITY].map(within);
    let is_missed = own.iter().all(|&distance| distance > nearest);
    let log_share = |[own, all]: [f64; 2]| digamma(own) - digamma(all);
    Some([
        if is_missed { 1.0 } else { 1.0 - closest[0] / closest[1] },
        log_share(near) - log_share(all),
        (marks.len() as f64 / marks.iter().filter(|mark| mark[0] == class).count() as f64).ln(),
    ])
}

/// `fill` writes the distances from a range of `asked` to all of `known`, one row after another.
fn separation(
    known: &[[usize; 2]],
    asked: &[[usize; 2]],
    fill: impl Fn(std::ops::Range<usize>, &mut [f32]) + Sync,
) -> Option<Separation> {
    let of_block = |(block, marks): (usize, &[[usize; 2]])| {
        let mut distances = vec![0.0; marks.len() * known.len()];
        fill(block * BLOCK..block * BLOCK + marks.len(), &mut distances);
        let each = marks.iter().zip(distances.chunks(known.len().max(1)));
        each.filter_map(|(&mark, distances)| evidence(mark, distances, known)).collect::<Vec<_>>()
    };
    let found: Vec<[f64; 3]> = asked.par_chunks(BLOCK).enumerate().flat_map_iter(of_block).collect();
    let [neighbour_error, nats, entropy] =
        [0, 1, 2].map(|part| mean(&found.iter().map(|own| own[part]).collect::<Vec<_>>()));
    let classes = known.iter().map(|mark| mark[0]).collect::<foldhash::HashSet<_>>().len();
    let blind = 1.0 - 1.0 / classes as f64;
    (classes > 1 && !found.is_empty()).then(|| Separation {
        neighbour_error,
        bayes_error: blind * (1.0 - (1.0 - neighbour_error / blind).max(0.0).sqrt()),
        bits: nats.clamp(0.0, entropy) / std::f64::consts::LN_2,
        most_bits: entropy / std::f64::consts::LN_2,
    })
}

/// By the Manhattan distance of some features' ranks, each weighted by how well it parts the classes of `known`.
/// `None` where no sample has a neighbour of its class, or there is one class.
pub fn by_ranks(known: Labelled, asked: Labelled, features: Vec<usize>) -> Option<Separation> {
    let labels: Vec<usize> = known.marks.iter().map(|mark| mark[0]).collect();
    let coder = Coder::fit(known.rows, &labels, labels.iter().max()? + 1, &[features]);
    let codes = [known, asked].map(|side| coder.encode(side.rows));
    let [those, these] = [codes[0].rows(), codes[1].rows()];
    separation(known.marks, asked.marks, |range, into| {
        codes[0].distances(&[1.0], &these[range], &those, into, those.len())
    })
}

/// The same by Euclidean distance.
pub fn by_straight_lines(known: Labelled, asked: Labelled) -> Option<Separation> {
    const LANES: usize = 16;
    separation(known.marks, asked.marks, |range, into| {
        vectorised(
            #[inline(always)]
            || {
                let pairs = asked.rows[range].iter().flat_map(|own| known.rows.iter().map(move |other| (own, other)));
                for ((own, other), distance) in pairs.zip(into) {
                    let mut sums = [0f32; LANES];
                    for (own, other) in own.chunks(LANES).zip(other.chunks(LANES)) {
                        sums.iter_mut().zip(own.iter().zip(other)).for_each(|(sum, (a, b))| *sum += (a - b) * (a - b));
                    }
                    *distance = sums.iter().sum();
                }
            },
        )
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use wiretell_core::{Rng, Seed};

    use super::*;

    /// Both distances' estimates for classes that take turns.
    fn estimates(classes: usize, draw: impl Fn(usize, &mut Rng) -> f32) -> [Separation; 2] {
        let mut rng = Seed(1).rng();
        let marks: Vec<[usize; 2]> = (0..6000).map(|nth| [nth % classes, nth]).collect();
        let rows: Vec<Row> = marks.iter().map(|mark| [draw(mark[0], &mut rng)].into()).collect();
        let [known, asked] =
            [0..3000, 3000..6000].map(|part| Labelled { rows: &rows[part.clone()], marks: &marks[part] });
        [by_ranks(known, asked, vec![0]).unwrap(), by_straight_lines(known, asked).unwrap()]
    }

    fn assert_near(found: [Separation; 2], bayes_error: f64, bits: f64) {
        for found in found {
            assert!((found.bayes_error - bayes_error).abs() < 0.025 && (found.bits - bits).abs() < 0.04, "{found:?}");
        }
    }

    #[test]
    fn a_noisy_channel_has_its_textbook_error_and_capacity() {
        // A bit that flips one time in ten: 1 - H(0.1) = 0.531 bits. Cover and Hart's inequality is tight for it.
        assert_near(estimates(2, |class, rng| f32::from((class == 1) ^ rng.random_bool(0.1))), 0.1, 0.531);
    }

    #[test]
    fn half_overlapping_ranges_leak_half_a_bit() {
        // Half the samples are a coin's toss. The true error is 0.25, and the estimate its lower bound (1 - sqrt(0.5)) / 2.
        assert_near(estimates(2, |class, rng| class as f32 + 2.0 * rng.random::<f32>()), 0.146, 0.5);
    }

    #[test]
    fn classes_that_are_apart_leak_everything_and_equal_ones_nothing() {
        assert_near(estimates(4, |class, rng| class as f32 * 3.0 + rng.random::<f32>()), 0.0, 2.0);
        assert_near(estimates(4, |_, _| 7.0), 0.75, 0.0);
        assert!(estimates(4, |_, rng| rng.random()).iter().all(|found| found.bits < 0.03 && found.bayes_error > 0.6));
    }

    #[test]
    fn a_group_does_not_vouch_for_itself() {
        // Each group is ten copies of one random number.
        let marks: Vec<[usize; 2]> = (0..2000).map(|nth| [nth / 10 % 2, nth / 10]).collect();
        let rows: Vec<Row> = marks.iter().map(|mark| [Seed(2).nth(mark[1]).rng().random::<f32>()].into()).collect();
        let all = Labelled { rows: &rows, marks: &marks };
        let found = by_straight_lines(all, all).unwrap();
        assert!(found.neighbour_error > 0.35 && (found.most_bits - 1.0).abs() < 1e-9, "{found:?}");
    }
}
