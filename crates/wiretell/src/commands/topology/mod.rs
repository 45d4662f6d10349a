//! The commands for the task `topology`.

pub mod audit;
pub mod defend;
pub mod inspect;
pub mod reproduce;

use std::path::Path;

use wiretell_audit::topology::Audit;
use wiretell_core::{Error, Graph, Result};
use wiretell_io::read::{TopologyFile, read_topology};
use wiretell_topology::{Delays, Map, Routing};

use crate::args::{FlowArgs, InputArgs, TopologyArgs};

const USUAL_NOISE: f64 = 0.1;

/// Refuses the options that were given, for the reason that they are not for `what`.
fn refuse(given: &[(bool, &str)], what: &str) -> Result<()> {
    given.iter().find(|option| option.0).map_or(Ok(()), |(_, name)| Err(Error::Usage(format!("{name} not for {what}"))))
}

impl InputArgs {
    fn check_for_topology(&self) -> Result<()> {
        let given = [
            (self.labels.is_some(), "--labels is"),
            (!self.client.is_empty() || self.unmonitored.is_some(), "--client and --unmonitored are"),
            (self.timezone.is_some(), "--timezone is"),
            (self.flows != FlowArgs::default(), "the options for flows are"),
        ];
        refuse(&given, "the task topology")
    }

    /// The one file that is named, which may not be among `outputs`.
    fn topology(&self, outputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<TopologyFile> {
        self.check_for_topology()?;
        match &self.sources(outputs, &[])?[..] {
            [source] => Ok(read_topology(&source.path)?),
            sources => Err(Error::Usage(format!("the task topology reads one file, and this names {}", sources.len()))),
        }
    }
}

impl TopologyArgs {
    /// Refuses these options for a task on traffic.
    pub fn check_unused(&self) -> Result<()> {
        refuse(
            &[(*self != Self::default(), "--delays, --source, --draws and the other options under Topology are")],
            "traffic",
        )
    }

    fn routing(&self, graph: &Graph, usual: Delays) -> Result<Routing> {
        let map = Map::new(graph, self.delays.unwrap_or(usual))?;
        let mut routing =
            Routing::new(graph, map, self.source.as_deref(), &self.receivers, self.noise.unwrap_or(USUAL_NOISE))?;
        routing.scale.min_link = self.min_link.unwrap_or(routing.scale.min_link);
        Ok(routing)
    }

    /// `usual`, with the settings that were given.
    fn over(&self, usual: Audit) -> Audit {
        Audit {
            draws: self.draws.map_or(usual.draws, usize::from),
            missed: self.missed.unwrap_or(usual.missed),
            false_positives: self.false_positives.unwrap_or(usual.false_positives),
            line_up: self.line_up.map_or(usual.line_up, usize::from),
            ..usual
        }
    }
}
