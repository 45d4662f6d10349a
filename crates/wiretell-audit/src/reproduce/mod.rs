//! The papers' own protocols, flaws included, beside what they published.

mod iot_shaping;
mod pert;
mod roto;
mod wang14;

use std::collections::BTreeMap;

use serde::Serialize;
use wiretell_core::Intake;

pub use self::iot_shaping::{iot_shaping, iot_shaping_options};
pub use self::pert::pert;
pub use self::roto::{PaperNetwork, roto};
pub use self::wang14::{WangCounts, WangRun, wang14};

/// A count or a share.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Figure {
    /// A count.
    Count(usize),
    /// A share from 0 to 1, or an amount whose column names its unit.
    Share(f64),
}

/// Figures by name.
pub type Figures = BTreeMap<&'static str, Figure>;

fn shares(columns: &[&'static str], values: &[f64]) -> Figures {
    columns.iter().copied().zip(values.iter().copied().map(Figure::Share)).collect()
}

/// One line of a paper's table.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// Its table's title.
    pub table: String,
    /// Its name.
    pub name: String,
    /// What the paper gives.
    pub published: Figures,
    /// What this run gives.
    pub measured: Figures,
    /// The measured counts again, for programs that look for them in the row itself.
    #[serde(flatten)]
    pub counts: Figures,
}

impl Row {
    fn new(table: impl Into<String>, name: impl Into<String>, published: Figures, measured: Figures) -> Self {
        let counts = measured
            .iter()
            .filter(|(_, figure)| matches!(figure, Figure::Count(_)))
            .map(|(name, figure)| (*name, *figure));
        Self { table: table.into(), name: name.into(), published, counts: counts.collect(), measured }
    }
}

/// One of a paper's plots.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Curves {
    /// A name for its file.
    pub name: String,
    /// What it shows.
    pub caption: String,
    /// What runs across, and what share runs up.
    pub axes: [String; 2],
    /// Each curve's name and points.
    pub series: Vec<(String, Vec<[f64; 2]>)>,
}

/// A paper's protocol, run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reproduction {
    /// The format of this object.
    pub format: u32,
    /// The release that made it.
    pub version: &'static str,
    /// The paper's name on the command line.
    pub paper: &'static str,
    /// The figures' names, in the order to show them.
    pub columns: Vec<&'static str>,
    /// The tables' lines.
    pub rows: Vec<Row>,
    /// Its plots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curves>,
    /// What to bear in mind.
    pub notes: Vec<String>,
    /// What was read.
    pub data: Intake,
}

impl Reproduction {
    fn new(paper: &'static str, columns: &[&'static str], rows: Vec<Row>, notes: Vec<String>, data: Intake) -> Self {
        Self {
            format: crate::results::FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            paper,
            columns: columns.to_vec(),
            rows,
            curves: Vec::new(),
            notes,
            data,
        }
    }
}
