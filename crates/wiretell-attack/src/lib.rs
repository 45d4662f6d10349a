//! Features and attacks. A new attack is one file and one line in [`ATTACKS`].

pub mod apps;
pub mod devices;
mod ensemble;
mod neural;
mod profile;
mod series;
mod sheet;
pub mod sites;

use std::sync::Arc;

use wiretell_core::spec::{self, Entry};
use wiretell_core::{Attack, Error, Result, Task, View};

pub use self::profile::{ASPECTS, aspect, profile};
pub use self::sheet::FeatureSet;
use self::sites::wang;

/// Every attack. Those that read sizes and times run on any traffic task.
pub const ATTACKS: &[Entry<Arc<dyn Attack>>] = &[
    ensemble::ENTRY,
    sites::knn::ENTRY,
    sites::kfp::ENTRY,
    sites::cumul::ENTRY,
    sites::deep::DF,
    sites::deep::TIKTOK,
    sites::deep::VARCNN,
    sites::deep::ROBUST,
    devices::forest::ENTRY,
    devices::sequential::CNN,
    devices::sequential::LSTM,
    devices::sequential::GRU,
    devices::sequential::MLP,
    apps::bigram::ENTRY,
    apps::blend::ENTRY,
    apps::pert::ENTRY,
    apps::baselines::CNN1D,
    apps::baselines::CNN2D,
    apps::baselines::HAST1,
    apps::baselines::HAST2,
    apps::tree::ENTRY,
];

/// Every feature set.
pub const FEATURE_SETS: &[FeatureSet] = &[
    sites::kfp_features::KFP,
    sites::cumul::CUMUL,
    wang::CORRECTED,
    wang::ORIGINAL,
    wang::UNTIMED,
    wang::FIXED,
    wang::LATER,
    wang::THESIS,
    profile::SHAPE,
    profile::VOLUME,
    devices::features::FULL,
    devices::features::REPORT_32,
    devices::features::REPORT_24,
    apps::features::FLOWS,
    apps::features::FLOWS_IN_VIEW,
    apps::features::STATISTICS,
    apps::features::SERIES,
];

/// Makes the attack that a SPEC names.
pub fn parse(spec: &str) -> Result<Arc<dyn Attack>> {
    spec::build("attack", ATTACKS, spec)
}

/// The feature set of a name.
pub fn feature_set(name: &str) -> Result<FeatureSet> {
    spec::choose("feature set", name, FEATURE_SETS.iter().map(|set| set.name))
        .map(|place| FEATURE_SETS[place])
        .map_err(Error::Usage)
}

/// The name of the feature set that suits a task.
pub fn usual_features(task: Task, view: View) -> &'static str {
    match task {
        Task::Sites => "kfp",
        Task::Devices => "devices",
        Task::Apps if view == View::Sizes => "flows",
        Task::Apps => "flows-in-view",
    }
}
