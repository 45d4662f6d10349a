//! The options of `audit`, `demo`, `tune` and `study`.

use std::path::PathBuf;

use clap::Args;
use wiretell_audit::tune::Bandwidth;
use wiretell_core::units::parse_duration;
use wiretell_core::{Seconds, View};

use super::values::{bandwidth, link_rate, named_folder, pair, shard, share, view, window};
use super::{AnyTask, InputArgs, TopologyArgs, WindowArgs};

#[derive(Debug, Args, Default)]
#[command(next_help_heading = "Audit")]
pub struct PlanArgs {
    /// An attack from `wiretell list`; repeatable [default: the task's]
    #[arg(long, value_name = "SPEC")]
    pub attack: Vec<String>,
    /// A defense from `wiretell list`; repeatable. `none` always runs, and alone runs no other [default: the task's]
    #[arg(long, value_name = "SPEC")]
    pub defense: Vec<String>,
    /// time[:test=0.3], shuffle[:test=0.3], folds[:k=10], random[:test=0.3] or labels [default: time, beside shuffle]
    #[arg(long, value_name = "SPEC")]
    pub split: Option<String>,
    /// What a model sees; repeatable [default: each attack's own, and for apps without --attack every view]
    #[arg(long, value_name = "NAME", value_parser = view(), ignore_case = true, value_delimiter = ',')]
    pub view: Vec<View>,
    /// Add permutation importance and TreeSHAP values for `forest`
    #[arg(long)]
    pub importance: bool,
    /// Estimate what any attacker could learn, in error and in bits, and what more training data would give
    #[arg(long)]
    pub bounds: bool,
    /// Send every defense through a bottleneck of this rate each way, such as 10Mbit
    #[arg(long, value_name = "RATE", value_parser = link_rate)]
    pub link: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Report")]
pub struct ReportArgs {
    /// A folder for report.html, results.json, results.csv, table.tex, predictions and plots
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Keep addresses that occur in labels, file names and the command, and nodes' host names
    #[arg(long)]
    pub show_addresses: bool,
}

#[derive(Debug, Args)]
pub struct AuditArgs {
    pub task: AnyTask,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub plan: PlanArgs,
    /// Also audit traces that were defended elsewhere, laid out as the others; repeatable
    #[arg(long, value_name = "NAME=DIR", value_parser = named_folder, help_heading = "Audit")]
    pub defended: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub windows: WindowArgs,
    #[command(flatten)]
    pub events: EventArgs,
    /// Also score other window lengths: 1 s to 20 min, or those listed, as in --sweep-windows=10s,5min
    #[arg(long, value_name = "TIMES", num_args = 0.., require_equals = true, value_delimiter = ',', value_parser = window, help_heading = "Devices")]
    pub sweep_windows: Option<Vec<Seconds>>,
    #[command(flatten)]
    pub topology: TopologyArgs,
}

#[derive(Debug, Args)]
pub struct EventArgs {
    /// Ask what the user did: a log of time, device and event, or a folder of logs; repeatable
    #[arg(long, value_name = "FILE", conflicts_with_all = ["observer", "pool_rare"], help_heading = "Devices")]
    pub events: Vec<PathBuf>,
    /// Look for one device's events in another's traffic; repeatable
    #[arg(long, value_name = "LOGGED=CAPTURED", requires = "events", value_parser = pair, help_heading = "Devices")]
    pub event_device: Vec<(String, String)>,
    /// How far traffic may lie from an event's logged time
    #[arg(long, value_name = "TIME", default_value = "30s", requires = "events", value_parser = window, help_heading = "Devices")]
    pub event_slack: Seconds,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("budget").args(["max_bandwidth", "max_delay"]).required(true).multiple(true))]
pub struct TuneArgs {
    pub task: AnyTask,
    #[command(flatten)]
    pub input: InputArgs,
    /// The most added bytes, as in 60% or 2kB/s [default: the dearest published setting's]
    #[arg(long, value_name = "SHARE|RATE", value_parser = bandwidth, help_heading = "Search")]
    pub max_bandwidth: Option<Bandwidth>,
    /// The most that 99% of packets may wait, as in 100ms or 0 [default: the slowest published setting's]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Search")]
    pub max_delay: Option<Seconds>,
    /// The highest F1 that the most exposed class may keep
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Search")]
    pub max_exposure: Option<f64>,
    /// Designs to try [default: 160; for topology 32]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=20_000), help_heading = "Search")]
    pub trials: Option<u16>,
    /// Try only what can be exported as Maybenot machines
    #[arg(long, help_heading = "Search")]
    pub maybenot: bool,
    /// Send every design through a bottleneck of this rate each way, such as 10Mbit
    #[arg(long, value_name = "RATE", value_parser = link_rate, help_heading = "Search")]
    pub link: Option<String>,
    /// An attack that the finalists face beside the task's own; repeatable
    #[arg(long, value_name = "SPEC", help_heading = "Audit")]
    pub attack: Vec<String>,
    /// time[:test=0.3] or labels [default: time]
    #[arg(long, value_name = "SPEC", help_heading = "Audit")]
    pub split: Option<String>,
    /// Estimate what any attacker could learn behind the finalists
    #[arg(long, help_heading = "Audit")]
    pub bounds: bool,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub windows: WindowArgs,
    #[command(flatten)]
    pub events: EventArgs,
    #[command(flatten)]
    pub topology: TopologyArgs,
}

#[derive(Debug, Args)]
pub struct StudyArgs {
    /// A TOML file whose keys are the options of `audit`; every audit's report holds one
    pub file: PathBuf,
    /// The folder for the report and the finished cells [default: NAME-results, beside the file]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// List the cells, and run none
    #[arg(long)]
    pub dry_run: bool,
    /// Run one of N parts of the cells, counted from 0 or from 1, and write no report
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    /// Write the report from the shards' cells, and fail if any is missing
    #[arg(long, conflicts_with_all = ["shard", "dry_run"])]
    pub merge: bool,
}

impl StudyArgs {
    pub fn folder(&self) -> PathBuf {
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        self.out.clone().unwrap_or_else(|| self.file.with_file_name(format!("{stem}-results")))
    }
}
