#![allow(dead_code, clippy::unwrap_used)]

use wiretell_core::{Graph, Link, Node, Seed};
use wiretell_topology::{Delays, Map, Network, Routing, Tree, gabriel};

/// A tree written as `((0,1),2)`.
pub fn tree(text: &str) -> Tree {
    let receivers = text.matches(',').count() + 1;
    let (mut parents, mut open) = (vec![usize::MAX; receivers], vec![usize::MAX]);
    for part in text.split_inclusive(['(', ')', ',']) {
        if let Ok(receiver) = part[..part.len() - 1].parse::<usize>() {
            parents[receiver] = *open.last().unwrap();
        }
        if part.ends_with('(') {
            parents.push(*open.last().unwrap());
            open.push(parents.len() - 1);
        } else if part.ends_with(')') {
            open.pop();
        }
    }
    Tree::new(receivers, &parents)
}

/// Nodes called `a`, `b` and so on, with links written as `ab:5` in milliseconds.
pub fn graph(links: &str) -> Graph {
    let link = |text: &str| Link {
        ends: [0, 1].map(|end| usize::from(text.as_bytes()[end] - b'a')),
        delay: text.get(3..).map(|ms| ms.parse::<f64>().unwrap() / 1e3),
        km: None,
    };
    let links: Vec<Link> = links.split(' ').map(link).collect();
    let node = |nth: usize| Node { id: char::from(b'a' + nth as u8).into(), label: None, position: None };
    let nodes = (0..=links.iter().flat_map(|link| link.ends).max().unwrap()).map(node).collect();
    Graph { nodes, links, is_directed: false }
}

/// Draws of a Gabriel graph with the paper's delays and noise.
pub fn networks(nodes: usize, draws: usize) -> Vec<Network> {
    let graph = gabriel(nodes, Seed(nodes as u64));
    let routing = Routing::new(&graph, Map::new(&graph, Delays::PAPER).unwrap(), None, &[], 0.1).unwrap();
    (0..draws).map(|draw| routing.draw(Seed(1).nth(draw)).unwrap()).collect()
}
