//! GraphML.

use foldhash::HashMap;
use roxmltree::{Document, Node};
use wiretell_core::Graph;

use super::build::{Attributes, Builder};
use crate::Fault;

/// The deepest nesting of elements. The parser recurses.
const MAX_DEPTH: usize = 200;

fn named<'a, 'b: 'a>(nodes: impl Iterator<Item = Node<'a, 'b>>, name: &str) -> impl Iterator<Item = Node<'a, 'b>> {
    nodes.filter(move |node| node.tag_name().name() == name)
}

fn text_of(node: Node) -> String {
    node.text().unwrap_or("").trim().to_owned()
}

fn is_too_deep(text: &str) -> bool {
    let mut depth = 0usize;
    text.split('<').skip(1).any(|tag| {
        match tag.as_bytes().first() {
            Some(b'/') => depth = depth.saturating_sub(1),
            Some(b'!' | b'?') => {}
            _ => depth += usize::from(!tag.trim_end().ends_with("/>")),
        }
        depth > MAX_DEPTH
    })
}

pub(super) fn read(text: &str) -> Result<Graph, Fault> {
    if is_too_deep(text) {
        return Err(Fault::content(format!("elements are nested more than {MAX_DEPTH} deep")));
    }
    let document = Document::parse(text).map_err(|error| Fault::content(format!("not well-formed XML: {error}")))?;
    let root = Some(document.root_element()).filter(|root| root.tag_name().name() == "graphml");
    let root = root.ok_or(Fault::content("XML, but not GraphML"))?;
    let graph = match named(root.children(), "graph").collect::<Vec<_>>()[..] {
        [graph] => graph,
        _ => return Err(Fault::content("the file must hold exactly one graph")),
    };
    let keys: HashMap<&str, &str> =
        named(root.children(), "key").filter_map(|key| key.attribute("id").zip(key.attribute("attr.name"))).collect();
    let mut builder = Builder::new(graph.attribute("edgedefault") == Some("directed"), false);
    for kind in ["node", "edge"] {
        let own_keys = named(root.children(), "key")
            .filter(|key| key.attribute("for").is_none_or(|domain| domain == kind || domain == "all"));
        let defaults: Attributes = own_keys
            .filter_map(|key| {
                Some((key.attribute("attr.name")?.into(), text_of(named(key.children(), "default").next()?)))
            })
            .collect();
        for element in named(graph.descendants(), kind) {
            let data = named(element.children(), "data").filter_map(|data| {
                let key = data.attribute("key")?;
                Some((keys.get(key).copied().unwrap_or(key).to_owned(), text_of(data)))
            });
            let attributes = data.chain(defaults.iter().cloned()).collect();
            let added = match kind {
                "node" => builder.node(element.attribute("id"), &attributes),
                _ => builder.link(["source", "target"].map(|end| element.attribute(end)), &attributes),
            };
            added.map_err(|reason| Fault::Line {
                line: document.text_pos_at(element.range().start).row as usize,
                reason,
            })?;
        }
    }
    builder.finish()
}
