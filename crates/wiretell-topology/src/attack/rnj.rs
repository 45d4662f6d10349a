//! Rooted neighbour joining.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Pairs, Seconds, Seed};

use super::{Attack, Tomography};
use crate::tree::{NONE, dissolve};
use crate::{Scale, Tree};

pub(super) const ENTRY: Entry<Attack> = Entry {
    name: "rnj",
    summary: "rooted neighbour joining: joins the receivers that share the most, again and again",
    source: "Ni, Xie, Tatikonda and Yang, 2010",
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
    let mut rows = vec![vec![f64::NEG_INFINITY; count]; count];
    Pairs::each(count).zip(&observed.delays).for_each(|((a, b), &delay)| (rows[a][b], rows[b][a]) = (delay, delay));
    let (mut active, mut nodes, mut parents) = (Vec::from_iter(0..count), Vec::from_iter(0..count), vec![NONE; count]);
    let mut heights = vec![f64::INFINITY; count];
    let best_of = |row: &[f64], active: &[usize]| {
        active.iter().copied().fold(active[0], |a, b| if row[b] > row[a] { b } else { a })
    };
    let mut best: Vec<usize> = rows.iter().map(|row| best_of(row, &active)).collect();
    while active.len() > 1 {
        let shared = |slot: usize| rows[slot][best[slot]];
        let first = active.iter().copied().fold(active[0], |a, b| if shared(b) > shared(a) { b } else { a });
        let top = shared(first);
        let joined: Vec<usize> = active.extract_if(.., |&mut slot| top - rows[first][slot] <= gap / 2.0).collect();
        let (node, size) = (parents.len(), joined.len() as f64 + 1.0);
        let height = joined.iter().map(|&slot| rows[first][slot]).sum::<f64>() / joined.len() as f64;
        for child in joined.iter().chain([&first]).map(|&slot| nodes[slot]) {
            parents[child] = node;
            // Noise makes a node with many children come in several joins, a moment apart.
            if heights[child] - height <= gap / 2.0 {
                dissolve(&mut parents, child);
            }
        }
        parents.push(NONE);
        heights.push(height);
        nodes[first] = node;
        for &slot in active.iter().filter(|&&slot| slot != first) {
            // A mean of differences stays exact where all are equal.
            let own = rows[first][slot];
            let mean = own + joined.iter().map(|&child| rows[child][slot] - own).sum::<f64>() / size;
            (rows[first][slot], rows[slot][first]) = (mean, mean);
            if best[slot] == first || parents[nodes[best[slot]]] != NONE {
                best[slot] = best_of(&rows[slot], &active);
            }
        }
        best[first] = best_of(&rows[first], &active);
    }
    Tree::new(count, &parents)
}
