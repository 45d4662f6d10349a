//! Node-link JSON, as networkx and TopoHub write it.

use serde::Deserialize;
use serde_json::{Map, Value};
use wiretell_core::Graph;

use super::build::{Attributes, Builder};
use crate::Fault;

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    directed: bool,
    #[serde(default)]
    nodes: Vec<Map<String, Value>>,
    #[serde(alias = "links")]
    edges: Vec<Map<String, Value>>,
}

fn attributes(object: &Map<String, Value>) -> Attributes {
    let mut attributes = Attributes::new();
    for (key, value) in object {
        match value {
            Value::Null | Value::Object(_) => {}
            Value::String(text) => attributes.push((key.clone(), text.clone())),
            Value::Array(place) if key == "pos" => {
                attributes
                    .extend(["lon", "lat"].iter().zip(place).map(|(key, value)| (key.to_string(), value.to_string())));
            }
            _ => attributes.push((key.clone(), value.to_string())),
        }
    }
    attributes
}

pub(super) fn read(text: &str) -> Result<Graph, Fault> {
    let file: File =
        serde_json::from_str(text).map_err(|error| Fault::content(format!("not node-link JSON: {error}")))?;
    let mut builder = Builder::new(file.directed, false);
    let placed = |list: &str, place: usize, reason: String| Fault::content(format!("{list}[{place}]: {reason}"));
    // Where nodes have no ids, links count them from 0.
    let is_counted = file.nodes.iter().all(|node| !node.contains_key("id"))
        && file.edges.iter().all(|link| link.get("source").is_some_and(Value::is_u64));
    for (place, node) in file.nodes.iter().enumerate() {
        let id = is_counted.then(|| place.to_string());
        builder.node(id.as_deref(), &attributes(node)).map_err(|reason| placed("nodes", place, reason))?;
    }
    for (place, link) in file.edges.iter().enumerate() {
        builder.link([None; 2], &attributes(link)).map_err(|reason| placed("links", place, reason))?;
    }
    builder.finish()
}
