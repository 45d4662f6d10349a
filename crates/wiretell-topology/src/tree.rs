//! Logical trees: receivers at the leaves, and no node with one child.

use std::sync::OnceLock;

use wiretell_core::{Pairs, Seconds};

/// The parent of a root.
pub(crate) const NONE: usize = usize::MAX;

/// Hands the children of `node` to its parent.
pub(crate) fn dissolve(parents: &mut [usize], node: usize) {
    let above = parents[node];
    parents.iter_mut().filter(|parent| **parent == node).for_each(|parent| *parent = above);
}

/// Receivers are the first nodes. Inner nodes follow their children, which are sorted by their smallest receiver, so the
/// same wiring always has the same numbers.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Tree {
    parents: Vec<usize>,
    children: Vec<Vec<usize>>,
    /// The receivers from left to right.
    order: Vec<usize>,
    /// Each node's stretch of that order.
    spans: Vec<[usize; 2]>,
    #[serde(skip)]
    meetings: OnceLock<Vec<u16>>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.parents == other.parents
    }
}

impl Tree {
    /// The tree over the first `receivers` nodes of one with these parents, where a root's is `usize::MAX`. Nodes with no
    /// receiver beneath them are dropped, and those with one child are spliced out.
    pub fn new(receivers: usize, parents: &[usize]) -> Self {
        Self::with_origins(receivers, parents).0
    }

    /// Also gives each node's number in `parents`.
    pub(crate) fn with_origins(receivers: usize, parents: &[usize]) -> (Self, Vec<usize>) {
        let (mut below, mut root) = (vec![Vec::new(); parents.len()], 0);
        for receiver in 0..receivers {
            let mut node = receiver;
            while let Some(siblings) = below.get_mut(parents[node]) {
                siblings.push(node);
                if siblings.len() > 1 {
                    break;
                }
                node = parents[node];
            }
            root = if receiver == 0 { node } else { root };
        }
        let mut tree = Self {
            parents: vec![NONE; receivers],
            children: vec![Vec::new(); receivers],
            order: Vec::with_capacity(receivers),
            spans: vec![[0; 2]; receivers],
            meetings: OnceLock::new(),
        };
        let (mut origins, mut to_visit, mut made) = (Vec::from_iter(0..receivers), vec![(root, false)], Vec::new());
        while let Some((node, is_done)) = to_visit.pop() {
            if node < receivers {
                tree.spans[node] = [tree.order.len(), tree.order.len() + 1];
                tree.order.push(node);
                made.push(node);
            } else if is_done {
                let children = made.split_off(made.len() - below[node].len());
                made.push(tree.add(children));
                origins.push(node);
            } else {
                to_visit.extend((below[node].len() > 1).then_some((node, true)));
                to_visit.extend(below[node].iter().rev().map(|&child| (child, false)));
            }
        }
        (tree, origins)
    }

    fn add(&mut self, children: Vec<usize>) -> usize {
        let node = self.parents.len();
        children.iter().for_each(|&child| self.parents[child] = node);
        self.spans.push([self.spans[children[0]][0], self.order.len()]);
        self.parents.push(NONE);
        self.children.push(children);
        node
    }

    /// Every receiver under the root.
    pub fn star(receivers: usize) -> Self {
        Self::new(receivers, &[vec![receivers; receivers], vec![NONE]].concat())
    }

    /// How many receivers it has.
    #[inline]
    pub fn receivers(&self) -> usize {
        self.order.len()
    }

    /// The last node.
    #[inline]
    pub fn root(&self) -> usize {
        self.parents.len() - 1
    }

    /// The inner nodes, each after its children.
    #[inline]
    pub fn inner(&self) -> std::ops::Range<usize> {
        self.receivers()..self.parents.len()
    }

    /// The inner nodes but the root. The receivers beneath one are a clade.
    #[inline]
    pub fn clades(&self) -> std::ops::Range<usize> {
        self.receivers()..self.root()
    }

    /// Each node's parent; the root's is `usize::MAX`.
    #[inline]
    pub fn parents(&self) -> &[usize] {
        &self.parents
    }

    /// Each link in each direction, as the node that it leaves and the one that it reaches.
    pub(crate) fn arcs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.parents[..self.root()].iter().enumerate().flat_map(|(node, &parent)| [(node, parent), (parent, node)])
    }

    /// A node's children.
    #[inline]
    pub fn children(&self, node: usize) -> &[usize] {
        &self.children[node]
    }

    /// The receivers beneath a node, from left to right.
    #[inline]
    pub fn beneath(&self, node: usize) -> &[usize] {
        &self.order[self.spans[node][0]..self.spans[node][1]]
    }

    /// Whether `node` is `top` or lies beneath it.
    #[inline]
    pub(crate) fn is_within(&self, node: usize, top: usize) -> bool {
        self.spans[top][0] <= self.spans[node][0] && self.spans[node][1] <= self.spans[top][1]
    }

    /// Each node's links from the root.
    pub fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.parents.len()];
        (0..self.root()).rev().for_each(|node| depths[node] = depths[self.parents[node]] + 1);
        depths
    }

    /// For each pair of receivers, the node at which their routes part.
    pub(crate) fn meetings(&self) -> &[u16] {
        self.meetings.get_or_init(|| {
            let mut meetings = vec![0; Pairs::count(self.receivers())];
            for node in 0..self.root() {
                let earlier = &self.order[self.spans[self.parents[node]][0]..self.spans[node][0]];
                for &own in self.beneath(node) {
                    earlier.iter().for_each(|&other| meetings[Pairs::place(own, other)] = self.parents[node] as u16);
                }
            }
            meetings
        })
    }

    /// The node at which the routes to two receivers part.
    #[inline]
    pub(crate) fn meeting(&self, a: usize, b: usize) -> usize {
        self.meetings()[Pairs::place(a, b)].into()
    }

    /// The delays that receivers share, given each node's delay from the source.
    pub fn shared(&self, heights: &[Seconds]) -> Pairs {
        let delays = self.meetings().iter().map(|&node| heights[usize::from(node)]).collect();
        Pairs { receivers: self.receivers(), delays }
    }

    /// The node of `other` that has the same receivers beneath it as `node`.
    pub fn twin(&self, node: usize, other: &Self) -> Option<usize> {
        let receivers = self.beneath(node);
        let mut twin = receivers[0];
        while other.beneath(twin).len() < receivers.len() {
            twin = other.parents[twin];
        }
        let is_same =
            other.beneath(twin).len() == receivers.len() && receivers.iter().all(|&own| other.is_within(own, twin));
        is_same.then_some(twin)
    }

    /// In Newick's notation. With `heights`, links to inner nodes get their lengths in milliseconds.
    pub fn newick(&self, names: &[String], heights: Option<&[Seconds]>) -> String {
        let quoted = |name: &String| match name.chars().all(|c| c.is_alphanumeric() || c == '.' || c == '-') {
            true => name.clone(),
            false => format!("'{}'", name.replace('\'', "''")),
        };
        let mut texts: Vec<String> = names.iter().map(quoted).collect();
        for node in self.inner() {
            let parts: Vec<String> =
                self.children[node].iter().map(|&child| std::mem::take(&mut texts[child])).collect();
            let length = heights.map(|heights| heights[node] - heights.get(self.parents[node]).unwrap_or(&0.0));
            let length = length.map_or(String::new(), |length| format!(":{}", (length * 1e9).round() / 1e6));
            texts.push(format!("({}){length}", parts.join(",")));
        }
        texts.swap_remove(self.root()) + ";"
    }
}
