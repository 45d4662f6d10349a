//! What `inspect` says of networks.

use std::collections::HashSet;

use serde::Serialize;
use wiretell_audit::with_commas;
use wiretell_core::{Graph, Link, Result};
use wiretell_io::Source;
use wiretell_io::read::{Loaded, Topology, TopologyFile, read_topology};

use crate::args::InputArgs;

pub const HEADER: [&str; 6] = ["network", "format", "nodes", "links", "with delays", "with lengths"];

#[derive(Serialize)]
pub struct GraphFacts {
    nodes: usize,
    links: usize,
    distinct_links: usize,
    self_loops: usize,
    components: usize,
    zero_length_links: usize,
    repeated_labels: usize,
    links_with_delay: usize,
    links_with_length: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Facts {
    Graph(GraphFacts),
    Measured { receivers: usize, pairs: usize },
}

impl GraphFacts {
    fn new(graph: &Graph) -> Self {
        let count = |is_meant: fn(&Link) -> bool| graph.links.iter().filter(|link| is_meant(link)).count();
        let labels = || graph.nodes.iter().filter_map(|node| node.label.as_ref());
        Self {
            nodes: graph.nodes.len(),
            links: graph.links.len(),
            distinct_links: graph.links.iter().map(Link::unordered).collect::<HashSet<_>>().len(),
            self_loops: count(|link| link.ends[0] == link.ends[1]),
            components: graph.parts().into_iter().enumerate().filter(|(node, lowest)| node == lowest).count(),
            zero_length_links: count(|link| link.km == Some(0.0)),
            repeated_labels: labels().count() - labels().collect::<HashSet<_>>().len(),
            links_with_delay: count(|link| link.delay.is_some()),
            links_with_length: count(|link| link.km.is_some()),
        }
    }
}

impl Facts {
    pub fn new(file: &TopologyFile) -> Self {
        match &file.topology {
            Topology::Graph(graph) => Self::Graph(GraphFacts::new(graph)),
            Topology::Measured(matrix) => {
                Self::Measured { receivers: matrix.names.len(), pairs: matrix.shared.delays.len() }
            }
        }
    }

    /// The last four cells of its row. A matrix has its receivers and pairs there.
    pub fn cells(&self) -> [String; 4] {
        match *self {
            Self::Graph(ref graph) => [graph.nodes, graph.links, graph.links_with_delay, graph.links_with_length],
            Self::Measured { receivers, pairs } => [receivers, pairs, pairs, 0],
        }
        .map(with_commas)
    }

    pub fn oddity(&self) -> Option<String> {
        let Self::Graph(graph) = self else { return None };
        let found = [
            (graph.self_loops, "self-loops, which are left out"),
            (graph.links - graph.distinct_links, "parallel links, of which the fastest counts"),
            (graph.components - 1, "parts cut off from the rest"),
            (graph.zero_length_links, "links of no length, which count as 1 km"),
            (graph.repeated_labels, "repeated labels, whose nodes go by their ids"),
        ];
        let found: Vec<String> = found
            .iter()
            .filter(|odd| odd.0 > 0)
            .map(|(count, what)| format!("{what}: {}", with_commas(*count)))
            .collect();
        (!found.is_empty()).then(|| found.join("; ") + ".")
    }
}

/// Reads every file as a network, even one that could pass for a trace.
pub fn read(input: &InputArgs, sources: &[Source]) -> Result<Loaded> {
    input.check_for_topology()?;
    let mut loaded = Loaded::default();
    for (place, source) in sources.iter().enumerate() {
        match read_topology(&source.path) {
            Ok(file) => loaded.networks.push((place, file)),
            Err(error) => loaded.intake.problem(&source.name, error.fault),
        }
    }
    Ok(loaded)
}
