//! `reproduce roto`.

use wiretell_audit::reproduce::{PaperNetwork, Reproduction, roto};
use wiretell_core::{Error, Intake, Result, Seed};
use wiretell_io::Source;
use wiretell_io::read::Topology;

use crate::args::InputArgs;
use crate::workbench::Workbench;

/// Finds the paper's networks among the files by their counts. Of several, the first with a telling path is taken.
pub fn run(input: &InputArgs, sources: &[Source], seed: Seed, workbench: &Workbench) -> Result<Reproduction> {
    let (loaded, mut intake, mut graphs) = (super::inspect::read(input, sources)?, Intake::default(), Vec::new());
    for network in PaperNetwork::BOTH {
        let fitting = loaded.networks.iter().filter_map(|(place, file)| match &file.topology {
            Topology::Graph(graph) if network.fits(graph) => Some((&sources[*place], file.format, graph)),
            _ => None,
        });
        match fitting.min_by_key(|(source, ..)| !source.path.to_string_lossy().to_lowercase().contains(network.word()))
        {
            Some((source, format, graph)) => {
                *intake.files.entry(format.into()).or_default() += 1;
                intake.notes.push(format!("{} is {}.", network.name(), source.name));
                graphs.push((network, graph));
            }
            None => intake.notes.push(format!("{} is not among the files, so its tables are missing.", network.name())),
        }
    }
    if graphs.is_empty() {
        workbench.console.warn_of(&loaded.intake);
        return Err(Error::Input(
            "neither Gabriel 25 (25 nodes, 40 links) nor Germany50 (50 nodes, 88 links) is among the files".into(),
        ));
    }
    roto(&graphs, intake, seed, workbench)
}
