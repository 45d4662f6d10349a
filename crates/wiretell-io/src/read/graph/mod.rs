//! Networks, and matrices of the delays that receivers share.

mod build;
mod gml;
mod graphml;
mod matrix;
mod node_link;
mod sndlib;
mod table;

use std::path::Path;

use wiretell_core::{Graph, Measured};

use crate::{Fault, FileError, content};

/// What the task `topology` reads.
#[derive(Debug, Clone, PartialEq)]
pub enum Topology {
    /// A network.
    Graph(Graph),
    /// Delays measured on one.
    Measured(Measured),
}

/// One file for the task `topology`.
#[derive(Debug, Clone, PartialEq)]
pub struct TopologyFile {
    /// Its format, in words.
    pub format: &'static str,
    /// What it holds.
    pub topology: Topology,
    /// The SHA-256 of its text as UTF-8, in hexadecimal.
    pub sha256: String,
}

type Parsed = Result<(&'static str, Topology), Fault>;

fn graph(format: &'static str, read: Result<Graph, Fault>) -> Parsed {
    read.map(|graph| (format, Topology::Graph(graph)))
}

fn measured(read: Result<Measured, Fault>) -> Parsed {
    read.map(|measured| ("shared delays", Topology::Measured(measured)))
}

fn file(text: &str, parsed: Parsed) -> Result<TopologyFile, Fault> {
    let (format, topology) = parsed?;
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    Ok(TopologyFile { format, topology, sha256: digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect() })
}

/// Reads a text that says what it is, by its syntax or its header.
pub(super) fn declared(text: &str) -> Option<Result<TopologyFile, Fault>> {
    let start = text.trim_start();
    let parsed = if start.starts_with('{') {
        graph("node-link JSON", node_link::read(text))
    } else if start.starts_with("<?xml") || start.starts_with("<graphml") || start.starts_with("<!") {
        graph("GraphML", graphml::read(start))
    } else if sndlib::is_sndlib(text) {
        graph("SNDlib", sndlib::read(text))
    } else if gml::is_gml(text) {
        graph("GML", gml::read(text))
    } else if let Some(read) = matrix::long(text).or_else(|| matrix::named(text)) {
        measured(read)
    } else {
        graph("edge list", table::headed(text)?)
    };
    Some(file(text, parsed))
}

fn parse(text: &str) -> Result<TopologyFile, Fault> {
    declared(text).unwrap_or_else(|| {
        file(text, matrix::bare(text).map_or_else(|| graph("edge list", table::headless(text)), measured))
    })
}

/// Reads a network or a matrix, whichever its content is.
pub fn read_topology(path: &Path) -> Result<TopologyFile, FileError> {
    content::open_text(path).and_then(|text| parse(&text)).map_err(|fault| fault.in_file(path))
}
