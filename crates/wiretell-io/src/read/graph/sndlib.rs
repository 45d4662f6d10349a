//! SNDlib's native format. Only its nodes and links are read.

use wiretell_core::Graph;

use super::build::{Attributes, Builder};
use crate::Fault;
use crate::text::lines;

fn words(line: &str) -> Vec<&str> {
    let line = line.split('#').next().unwrap_or(line);
    line.split(|c: char| c.is_whitespace() || c == '(' || c == ')').filter(|word| !word.is_empty()).collect()
}

pub(super) fn is_sndlib(text: &str) -> bool {
    lines(text).take(40).any(|line| line.starts_with("?SNDlib") || line.trim().eq_ignore_ascii_case("NODES ("))
}

pub(super) fn read(text: &str) -> Result<Graph, Fault> {
    let (mut builder, mut section) = (Builder::default(), String::new());
    for (index, line) in lines(text).enumerate() {
        let added = match (&*section, &words(line)[..]) {
            ("", [name]) if line.contains('(') => {
                section = name.to_uppercase();
                Ok(())
            }
            (_, []) if line.trim_start().starts_with(')') => {
                section.clear();
                Ok(())
            }
            ("NODES", [id, position @ ..]) => {
                let position =
                    ["lon", "lat"].iter().zip(position).map(|(key, value)| (key.to_string(), value.to_string()));
                builder.node(Some(id), &position.collect())
            }
            ("LINKS", [_, source, target, ..]) => builder.link([Some(source), Some(target)], &Attributes::new()),
            ("LINKS", [_, ..]) => Err("a link is written `id ( source target )`".into()),
            _ => Ok(()),
        };
        added.map_err(|reason| Fault::Line { line: index + 1, reason })?;
    }
    if section == "NODES" || section == "LINKS" {
        return Err(Fault::content(format!("the file ends within its {section}")));
    }
    builder.finish()
}
