//! From a mesh to its logical tree.

#![allow(clippy::unwrap_used)]

mod support;

use support::graph;
use wiretell_core::{Graph, Result, Seed};
use wiretell_topology::{Delays, Map, Routing, gabriel};

/// Each pair's shared delay, then each receiver's whole one, in milliseconds.
fn delays(graph: &Graph, source: &str, receivers: &str) -> Result<String> {
    let receivers: Vec<String> = receivers.split_whitespace().map(String::from).collect();
    let routing = Routing::new(graph, Map::new(graph, Delays::Auto)?, Some(source), &receivers, 0.1)?;
    let network = routing.draw(Seed(0))?;
    let mut order = Vec::from_iter(0..network.receivers.len());
    order.sort_by_key(|&receiver| network.receivers[receiver]);
    let (name, ms) =
        (|receiver: usize| &routing.map.names[network.receivers[receiver]], |time: f64| (time * 1e6).round() / 1e3);
    let pairs = wiretell_core::Pairs::each(order.len()).map(|(a, b)| (order[a], order[b]));
    let pairs = pairs.map(|(a, b)| format!("{}{}:{}", name(a), name(b), ms(network.shared.get(a, b))));
    Ok(pairs
        .chain(order.iter().map(|&own| format!("{}:{}", name(own), ms(network.end_to_end()[own]))))
        .collect::<Vec<_>>()
        .join(" "))
}

#[test]
fn routes_take_the_fastest_links_and_single_children_vanish() {
    let mesh = graph("ab:1 bc:2 cd:3 ce:9 ec:4 bf:5 af:7 cc:1 gh:1");
    assert_eq!(delays(&mesh, "a", "").unwrap(), "de:3 df:1 ef:1 d:6 e:7 f:6");
    // A receiver in transit gets a leaf of its own.
    assert_eq!(delays(&mesh, "A", "c d f").unwrap(), "cd:3 cf:1 df:1 c:3 d:6 f:6");
    assert_eq!(delays(&mesh, "a", "d e g").unwrap_err().to_string(), "--receivers: no route leads from a to g");
    assert!(delays(&mesh, "g", "").unwrap_err().to_string().contains("fewer than three"));
}

#[test]
fn equal_routes_go_through_the_lower_id() {
    // In floating point 0.1 + 0.2 is more than 0.15 + 0.15.
    assert_eq!(
        delays(&graph("ac:0.15 cd:0.15 ab:0.1 bd:0.2 be:1"), "a", "").unwrap(),
        "cd:0 ce:0 de:0.1 c:0.15 d:0.3 e:1.1"
    );
}

#[test]
fn a_directed_link_has_its_own_delay_and_serves_both_ways_if_alone() {
    let directed = Graph { is_directed: true, ..graph("ab:5 ba:1 cb:2 bd:3 be:4") };
    assert_eq!(delays(&directed, "a", "").unwrap(), "cd:5 ce:5 de:5 c:7 d:8 e:9");
}

#[test]
fn delays_follow_from_coordinates_and_a_gap_is_named() {
    let mut star = graph("ab ac ad");
    // A quarter of the equator is 10,007.5 km, and a degree of latitude 111.19 km.
    for (node, position) in star.nodes.iter_mut().zip([[0.0, 0.0], [90.0, 0.0], [0.0, 1.0], [0.0, 0.0]]) {
        node.position = Some(position);
    }
    assert_eq!(delays(&star, "a", "").unwrap(), "bc:0 bd:0 cd:0 b:50.038 c:0.556 d:0.005");
    star.nodes[3].position = None;
    assert!(Map::new(&star, Delays::Auto).unwrap().is_drawn());
    star.links[0].delay = Some(0.1);
    assert!(Map::new(&star, Delays::Auto).unwrap_err().to_string().starts_with("the link from a to d has no delay"));
}

#[test]
fn a_repeated_label_needs_an_id() {
    let mut star = graph("ab:1 ac:1 ad:1");
    star.nodes.iter_mut().for_each(|node| node.label = Some("Oslo".into()));
    assert_eq!(
        delays(&star, "oslo", "").unwrap_err().to_string(),
        "--source: 4 nodes are called \"oslo\"; use an id: a, b, c, d"
    );
    assert!(delays(&star, "Oslo #a", "").is_ok());
}

#[test]
fn gabriel_graphs_hang_together_with_under_two_links_a_node() {
    let graph = gabriel(400, Seed(0));
    assert!(graph.parts().iter().all(|&part| part == 0) && (700..800).contains(&graph.links.len()));
}
