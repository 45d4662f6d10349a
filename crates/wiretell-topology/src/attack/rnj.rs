//! Rooted neighbour joining.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Seconds, Seed};

use super::{Attack, Tomography};
use crate::tree::{NONE, dissolve};
use crate::{Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "rnj",
    summary: "rooted neighbour joining: joins the receivers that share the most, again and again",
    source: "as described in RoTO, arXiv 2508.12852, 2025",
    params: &[Param::new("gap", "auto", "the shortest link that it believes; auto is --min-link")],
    build: |args| Ok(Attack::Unaware(Box::new(Rnj(args.unless_auto("gap", |key| args.duration(key, 0.0..=3600.0))?)))),
};

struct Rnj(Option<Seconds>);

impl Tomography for Rnj {
    fn tree(&self, observed: &Pairs, scale: Scale, _: Seed) -> Tree {
        rnj(observed, self.0.unwrap_or(scale.min_link))
    }
}

/// Joins the two nodes that share the most, along with each that shares at most half of `gap` less with the first.
/// A link that comes out no longer than that is closed up.
pub fn rnj(observed: &Pairs, gap: Seconds) -> Tree {
    let count = observed.receivers;
    // A joined node takes over its first child's row and column.
    let mut rows = vec![f64::NEG_INFINITY; count * count];
    for high in 1..count {
        let lower = &observed.delays[Pairs::count(high)..][..high];
        rows[high * count..][..high].copy_from_slice(lower);
        rows[high..].iter_mut().step_by(count).zip(lower).for_each(|(cell, &delay)| *cell = delay);
    }
    let (mut active, mut nodes, mut parents) = (Vec::from_iter(0..count), Vec::from_iter(0..count), vec![NONE; count]);
    let mut heights = vec![f64::INFINITY; count];
    // The most that each shares with another, or more: a join only lowers that, and it is checked before it is used.
    let mut most: Vec<f64> = rows.chunks(count).map(|row| row.iter().copied().fold(f64::MIN, higher)).collect();
    while active.len() > 1 {
        let claimed = active.iter().map(|&slot| most[slot]).fold(f64::MIN, higher);
        let first = active.iter().copied().find(|&slot| most[slot] == claimed).unwrap_or(active[0]);
        let row = &rows[first * count..][..count];
        most[first] = active.iter().map(|&slot| row[slot]).fold(f64::MIN, higher);
        if most[first] < claimed {
            continue;
        }
        let joined: Vec<usize> = active.extract_if(.., |&mut slot| most[first] - row[slot] <= gap / 2.0).collect();
        let (node, share) = (parents.len(), 1.0 / (joined.len() as f64 + 1.0));
        let height = joined.iter().map(|&slot| row[slot]).sum::<f64>() / joined.len() as f64;
        for child in joined.iter().chain([&first]).map(|&slot| nodes[slot]) {
            parents[child] = node;
            // Noise makes a node with many children come in several joins, a moment apart.
            if heights[child] - height <= gap / 2.0 {
                dissolve(&mut parents, child);
            }
        }
        parents.push(NONE);
        heights.push(height);
        (nodes[first], most[first]) = (node, f64::MIN);
        for &slot in active.iter().filter(|&&slot| slot != first) {
            // A mean of differences stays exact where all are equal.
            let own = rows[first * count + slot];
            let mean = own + joined.iter().map(|&child| rows[child * count + slot] - own).sum::<f64>() * share;
            (rows[first * count + slot], rows[slot * count + first]) = (mean, mean);
            most[first] = higher(most[first], mean);
        }
    }
    Tree::new(count, &parents)
}

/// Quicker than `f64::max`, which must mind NaN.
#[inline]
fn higher(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}
