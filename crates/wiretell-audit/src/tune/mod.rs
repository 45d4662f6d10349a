//! Finds the defense that leaks least within a budget. The search never meets the test side.

mod design;
mod families;
pub mod results;
mod search;
mod topology;
mod traffic;
mod verdict;

use wiretell_core::Seconds;

pub use self::topology::tune_topology;
pub use self::traffic::{Restrictions, tune};

/// Designs that are tried unless told otherwise, on traffic.
pub const USUAL_TRIALS: usize = 160;
/// The same on a network, where designs differ in less.
pub const USUAL_TOPOLOGY_TRIALS: usize = 32;

/// An allowance of added bytes.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bandwidth {
    /// Over the real bytes.
    Share(f64),
    /// For one trace.
    BytesPerSecond(f64),
}

/// What to search for. A limit that is left out is that of the dearest published setting.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Goal {
    /// The most added bytes.
    pub max_bandwidth: Option<Bandwidth>,
    /// The most that 99% of packets or probes may wait.
    pub max_delay: Option<Seconds>,
    /// The highest F1 that any class may keep.
    pub max_exposure: Option<f64>,
    /// Designs to try.
    pub trials: usize,
}
