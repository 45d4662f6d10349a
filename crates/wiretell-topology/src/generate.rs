//! Generated networks.

use rand::RngExt;
use rand::seq::SliceRandom;
use wiretell_core::{Graph, Link, Node, Seed};

/// A link to a node with more nodes than this before it is vanishingly rare.
const NEAREST: usize = 32;
/// The side of the square that each node has to itself, on average.
const SPACING_KM: f64 = 100.0;
/// The links that make a node a hub.
const HUB_LINKS: usize = 20;
/// The fewest and the most nodes of a Gabriel graph that stands for another.
const LIKE_NODES: [usize; 2] = [12, 4000];

fn numbered(nodes: usize, links: Vec<Link>) -> Graph {
    let node = |nth: usize| Node { id: format!("R{nth}"), label: None, position: None };
    Graph { nodes: (0..nodes).map(node).collect(), links, is_directed: false }
}

/// Random points on a square, with a link wherever the circle that has it as its diameter holds no other point.
pub fn gabriel(nodes: usize, seed: Seed) -> Graph {
    let (mut rng, side) = (seed.rng(), SPACING_KM * (nodes as f64).sqrt());
    let points: Vec<[f64; 2]> = (0..nodes).map(|_| [(); 2].map(|()| rng.random_range(0.0..side))).collect();
    let squared = |a: usize, b: usize| (points[a][0] - points[b][0]).powi(2) + (points[a][1] - points[b][1]).powi(2);
    let (mut links, mut near) = (Vec::new(), Vec::new());
    for node in 0..nodes {
        near.clear();
        near.extend((0..nodes).filter(|&other| other != node).map(|other| (squared(node, other).to_bits(), other)));
        if near.len() > NEAREST {
            near.select_nth_unstable(NEAREST);
            near.truncate(NEAREST);
        }
        near.sort_unstable();
        for (rank, &(_, other)) in near.iter().enumerate().filter(|(_, near)| near.1 > node) {
            let length = squared(node, other);
            if near[..rank].iter().all(|&(_, third)| squared(node, third) + squared(third, other) > length) {
                links.push(Link { ends: [node, other], delay: None, km: Some(length.sqrt()) });
            }
        }
    }
    numbered(nodes, links)
}

/// Another graph of the kind that has these `links` among `nodes`, of which `connected` hang together. That is a Gabriel
/// graph, unless there are hubs, which those lack. Then the links' ends are paired anew at random.
pub(crate) fn graph_like(nodes: usize, links: &[[usize; 2]], connected: usize, seed: Seed) -> Graph {
    let (mut degrees, mut ends) = (vec![0; nodes], links.concat());
    ends.iter().for_each(|&end| degrees[end] += 1);
    if degrees.iter().all(|&degree| degree < HUB_LINKS) {
        return gabriel(connected.clamp(LIKE_NODES[0], LIKE_NODES[1]), seed);
    }
    ends.shuffle(&mut seed.rng());
    let paired = ends.chunks(2).filter(|pair| pair[0] != pair[1]);
    numbered(nodes, paired.map(|pair| Link { ends: [pair[0], pair[1]], delay: None, km: None }).collect())
}
