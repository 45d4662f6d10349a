//! The audit: split, defend, cut into samples, attack, score.

mod audit;
mod bounds;
mod controls;
mod data;
pub mod demo;
mod example;
mod explain;
pub mod inspect;
mod interval;
mod listen;
mod open_world;
mod plan;
mod predictor;
mod prior;
mod recorded;
pub mod reproduce;
pub mod results;
mod score;
pub mod stored;
mod sweep;
pub mod task;
pub mod topology;
pub mod tune;
mod verdict;

pub use self::audit::audit;
pub use self::plan::{Named, Plan, Progress, Trial, behind_link, defended, defense_named};
pub use self::recorded::Recorded;
pub use self::sweep::{SWEEP_LENGTHS, sweep_windows};
pub use self::verdict::{abridged, percent, with_commas};
