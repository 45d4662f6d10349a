//! Networks as files describe them, and delays measured on one.

use crate::{Partition, Seconds};

/// The most nodes of a graph.
pub const MAX_NODES: usize = 200_000;
/// The most links of a graph.
pub const MAX_LINKS: usize = 2_000_000;
/// The most receivers of one source. Work grows with the square of their number.
pub const MAX_RECEIVERS: usize = 2_000;

/// A router or a site.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    /// What links call it. No two nodes share one.
    pub id: String,
    /// What people call it. Labels may repeat.
    pub label: Option<String>,
    /// Its longitude and latitude, or its place on a plane in km.
    pub position: Option<[f64; 2]>,
}

/// A link between two nodes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link {
    /// The places of its nodes.
    pub ends: [usize; 2],
    /// Its measured one-way delay.
    pub delay: Option<Seconds>,
    /// Its length.
    pub km: Option<f64>,
}

impl Link {
    /// Its ends, the lower first.
    pub fn unordered(&self) -> [usize; 2] {
        [self.ends[0].min(self.ends[1]), self.ends[0].max(self.ends[1])]
    }
}

/// A network, with whatever self-loops, parallel links and separate parts its file has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    /// In natural order of their ids, so that the order of a file's rows changes nothing.
    pub nodes: Vec<Node>,
    /// In any order.
    pub links: Vec<Link>,
    /// Whether a link and its reverse are the two directions of one, each with its own delay.
    pub is_directed: bool,
}

impl Graph {
    /// For each node, the lowest node that it is connected to.
    pub fn parts(&self) -> Vec<usize> {
        let mut parts = Partition::new(self.nodes.len());
        self.links.iter().for_each(|link| parts.join(link.ends[0], link.ends[1]));
        (0..self.nodes.len()).map(|node| parts.lowest(node)).collect()
    }
}

/// A delay for each pair of receivers.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairs {
    /// How many receivers there are.
    pub receivers: usize,
    /// In the order of [`Pairs::each`].
    pub delays: Vec<Seconds>,
}

impl Pairs {
    /// The pairs of some receivers: (0, 1), (0, 2), (1, 2), (0, 3) and so on.
    pub fn each(receivers: usize) -> impl Iterator<Item = (usize, usize)> {
        (1..receivers).flat_map(|high| (0..high).map(move |low| (low, high)))
    }

    /// How many pairs some receivers make.
    #[inline]
    pub fn count(receivers: usize) -> usize {
        receivers * receivers.saturating_sub(1) / 2
    }

    /// The place of a pair of different receivers, in either order.
    #[inline]
    pub fn place(a: usize, b: usize) -> usize {
        Self::count(a.max(b)) + a.min(b)
    }

    /// The delay of a pair of different receivers.
    #[inline]
    pub fn get(&self, a: usize, b: usize) -> Seconds {
        self.delays[Self::place(a, b)]
    }

    /// Each delay, changed.
    pub fn map(&self, change: impl FnMut(Seconds) -> Seconds) -> Self {
        Self { receivers: self.receivers, delays: self.delays.iter().copied().map(change).collect() }
    }

    /// Each delay, combined with the same pair's in `other`.
    pub fn zip(&self, other: &Self, mut combine: impl FnMut(Seconds, Seconds) -> Seconds) -> Self {
        let delays = self.delays.iter().zip(&other.delays).map(|(&own, &other)| combine(own, other));
        Self { receivers: self.receivers, delays: delays.collect() }
    }
}

/// How much of their paths from one source each two receivers were measured to share.
#[derive(Debug, Clone, PartialEq)]
pub struct Measured {
    /// The receivers' names.
    pub names: Vec<String>,
    /// The shared delays.
    pub shared: Pairs,
}
