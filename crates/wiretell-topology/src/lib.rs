//! What delays between probes tell of a network's wiring, and plans of added delay that hide it. Nothing sends a probe.
//!
//! A source's routes to its receivers form a tree. Two receivers share the delay from the source to where their routes part,
//! and those shared delays are all that tomography needs.

pub mod attack;
pub mod defense;
mod fit;
mod generate;
mod line_up;
mod map;
mod network;
mod plan;
mod posterior;
mod probes;
mod random;
mod score;
mod tree;

pub use self::fit::{Fit, cheapest_plan};
pub use self::generate::gabriel;
pub use self::line_up::{Leak, leak};
pub use self::map::{Delays, Map};
pub use self::network::{Network, Routing, Scale};
pub use self::plan::Plan;
pub use self::posterior::expected_divergence;
pub use self::probes::{Probes, probes_to_expose};
pub use self::score::{Comparison, Likeness, Triplets, critical_clades, edit_distance};
pub use self::tree::Tree;
