//! The audit: split, defend, cut into samples, attack, score.
//!
//! ```
//! use wiretell_audit::{Plan, audit, demo, task};
//! use wiretell_core::{Intake, Seed, Silent, Task};
//!
//! let mut intake = Intake::default();
//! let dataset = task::site_dataset(demo::recordings(Task::Sites, Seed(0)), &mut intake);
//! let plan = Plan::new(Task::Sites, &["cumul".into()], &["tamaraw".into()], None)?;
//! let results = audit(&dataset, intake, &plan, &Silent)?;
//! let [bare, defended] = [0, 1].map(|nth| results.strongest(&results.defenses[nth]));
//! assert!(defended.score.accuracy.value < bare.score.accuracy.value && defended.cost.bandwidth > 0.0);
//! # Ok::<(), wiretell_core::Error>(())
//! ```

mod audit;
mod bounds;
pub mod cells;
mod controls;
mod data;
pub mod demo;
mod example;
mod explain;
pub mod inspect;
mod interval;
mod listen;
pub mod loose;
mod open_world;
mod plan;
mod predictor;
mod prior;
mod recorded;
pub mod reproduce;
pub mod results;
mod run;
mod score;
pub mod stored;
pub mod study;
mod sweep;
pub mod task;
pub mod topology;
pub mod tune;
mod verdict;

pub use self::audit::audit;
pub use self::plan::{Named, Plan, Plugins, Progress, Trial, behind_link, defended, defense_named};
pub use self::recorded::Recorded;
pub use self::sweep::{SWEEP_LENGTHS, sweep_windows};
pub use self::verdict::{abridged, percent, with_commas};
