//! Edge lists: a link in each row.

use wiretell_core::Graph;

use super::build::{Attributes, Builder, is_blank, named_by_unit};
use crate::Fault;
use crate::text::{Header, Table};

const ENDS: [[&str; 2]; 17] = [
    ["source", "target"],
    ["source", "destination"],
    ["source", "dest"],
    ["src", "dst"],
    ["src", "dest"],
    ["from", "to"],
    ["fromnode", "tonode"],
    ["fromnodeid", "tonodeid"],
    ["sourcenode", "targetnode"],
    ["node1", "node2"],
    ["nodea", "nodeb"],
    ["receiver1", "receiver2"],
    ["receivera", "receiverb"],
    ["start", "end"],
    ["u", "v"],
    ["a", "b"],
    ["i", "j"],
];

/// The columns of a row's two nodes.
pub(super) fn ends(header: &Header) -> Option<[usize; 2]> {
    let is_traffic = header.find(&["time", "timestamp"]).is_some();
    ENDS.iter().find_map(|[a, b]| Some([header.find(&[a])?, header.find(&[b])?])).filter(|_| !is_traffic)
}

pub(super) fn headed(text: &str) -> Option<Result<Graph, Fault>> {
    // Nodes called `a` and `b` in a list without a header are no header.
    let is_header = |&[a, b]: &[usize; 2], header: &Header| {
        let is_brief = [a, b].iter().all(|&column| header.names()[column].len() == 1);
        let has_words = header.names().iter().any(|name| name.len() > 1 && name.starts_with(char::is_alphabetic));
        !is_brief || has_words
    };
    let (table, (ends, names)) = Table::find(text, |header| {
        ends(header).filter(|ends| is_header(ends, header)).map(|ends| (ends, header.names().to_vec()))
    })?;
    let mut builder = Builder::new(false, true);
    let read = table.rows(|row| {
        if row.filled() > names.len() {
            return Err("the row has more cells than the header; a decimal comma needs quotes".into());
        }
        let others = names.iter().enumerate().filter(|(column, _)| !ends.contains(column));
        let attributes = others.map(|(column, name)| (name.clone(), row.get(column).to_owned())).collect();
        builder.link(ends.map(|column| Some(row.name(column))), &attributes)
    });
    Some(read.and_then(|()| builder.finish()))
}

pub(super) fn headless(text: &str) -> Result<Graph, Fault> {
    let is_link = |cells: &[String]| (cells.len() >= 2 && !cells[..2].iter().any(String::is_empty)).then_some(());
    let (table, ()) = Table::find_headless(text, is_link).ok_or(Fault::content(
        "not a network: write node-link JSON, GML, GraphML, SNDlib, or a table with the columns source and target",
    ))?;
    let mut builder = Builder::new(false, true);
    table.rows(|row| {
        let more = (2..row.filled()).map(|column| row.get(column)).filter(|cell| !is_blank(cell));
        let attributes: Option<Attributes> =
            more.map(|cell| Some((named_by_unit(cell)?.into(), cell.into()))).collect();
        let attributes = attributes.ok_or(
            "more than two columns need a header, such as `source,target,delay (ms)` or `source,target,distance (km)`",
        )?;
        builder.link([0, 1].map(|column| Some(row.name(column))), &attributes)
    })?;
    builder.finish()
}
