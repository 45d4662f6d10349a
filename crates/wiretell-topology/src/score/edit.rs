//! Zhang and Shasha's tree edit distance.

use crate::Tree;

/// A tree's nodes, each after its children.
struct Postorder {
    /// A receiver's number. Inner nodes are all alike.
    labels: Vec<u16>,
    /// The place of each node's leftmost receiver.
    leftmost: Vec<usize>,
    /// The nodes that are no first child.
    keyroots: Vec<usize>,
}

impl Postorder {
    fn new(tree: &Tree) -> Self {
        let mut order = Self { labels: Vec::new(), leftmost: Vec::new(), keyroots: Vec::new() };
        let mut places = vec![0; tree.receivers()];
        for &receiver in tree.beneath(tree.root()) {
            places[receiver] = order.labels.len();
            let mut node = receiver;
            loop {
                let siblings = if node == tree.root() { &[][..] } else { tree.children(tree.parents()[node]) };
                order.keyroots.extend((siblings.first() != Some(&node)).then_some(order.labels.len()));
                order.labels.push(if node == receiver { node as u16 } else { u16::MAX });
                order.leftmost.push(places[tree.beneath(node)[0]]);
                if siblings.last() != Some(&node) {
                    break;
                }
                node = tree.parents()[node];
            }
        }
        order
    }
}

/// The fewest insertions, deletions and renamings that turn one tree into the other. Receivers are named, inner nodes are
/// blank, and children are sorted by their smallest receiver.
pub fn edit_distance(a: &Tree, b: &Tree) -> usize {
    if a == b {
        return 0;
    }
    let (a, b) = (Postorder::new(a), Postorder::new(b));
    let (rows, columns) = (a.labels.len(), b.labels.len());
    let (mut trees, mut forests) = (vec![0u16; rows * columns], vec![0u16; (rows + 1) * (columns + 1)]);
    for (&top, &other_top) in a.keyroots.iter().flat_map(|top| b.keyroots.iter().map(move |other| (top, other))) {
        let (first, other_first) = (a.leftmost[top], b.leftmost[other_top]);
        let (others, width) = (other_first..other_top + 1, other_top - other_first + 2);
        forests[..width].iter_mut().zip(0..).for_each(|(cell, inserted)| *cell = inserted);
        for node in first..=top {
            let (done, row) = forests.split_at_mut((node - first + 1) * width);
            let (above, before) = (&done[done.len() - width..], &done[(a.leftmost[node] - first) * width..][..width]);
            let subtrees = &mut trees[node * columns..][others.clone()];
            let mut left = above[0] + 1;
            row[0] = left;
            let theirs = b.leftmost[others.clone()].iter().zip(&b.labels[others.clone()]);
            for (((cell, above), subtree), (&leftmost, &label)) in
                row[1..].iter_mut().zip(above.windows(2)).zip(subtrees).zip(theirs)
            {
                left = left.min(above[1]) + 1;
                if a.leftmost[node] == first && leftmost == other_first {
                    left = left.min(above[0] + u16::from(a.labels[node] != label));
                    *subtree = left;
                } else {
                    left = left.min(before[leftmost - other_first] + *subtree);
                }
                *cell = left;
            }
        }
    }
    trees[rows * columns - 1].into()
}
