//! The options of the task `topology`.

use clap::Args;
use wiretell_core::Seconds;
use wiretell_topology::Delays;

use super::values::{delay, share};

fn delays(spec: &str) -> Result<Delays, String> {
    Delays::parse(spec).map_err(|error| error.to_string())
}

/// A share that is nothing, or large enough to count probes by.
fn rare(text: &str) -> Result<f64, String> {
    Some(share(text)?).filter(|&share| share == 0.0 || share >= 1e-9).ok_or("it must be 0 or at least 1e-9".into())
}

#[derive(Debug, Args, Default, PartialEq)]
#[command(next_help_heading = "Topology")]
pub struct TopologyArgs {
    /// Links' delays: measured, distance or uniform[:min=100ms,max=500ms] [default: the first that the file allows]
    #[arg(long, value_name = "SPEC", value_parser = delays)]
    pub delays: Option<Delays>,
    /// The node that probes come from, by id or label [default: drawn]
    #[arg(long, value_name = "NODE", allow_hyphen_values = true)]
    pub source: Option<String>,
    /// The nodes that probes go to; repeatable [default: those at which routes end]
    #[arg(long, value_name = "NODES", value_delimiter = ',')]
    pub receivers: Vec<String>,
    /// The deviation of a probe's noise, as a share of the mean link's delay [default: 10%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub noise: Option<f64>,
    /// The shortest link that attackers believe and fake trees have [default: from the delays]
    #[arg(long, value_name = "TIME", value_parser = delay)]
    pub min_link: Option<Seconds>,
    /// The share of probes that the defender fails to recognise [default: 1%]
    #[arg(long, value_name = "SHARE", value_parser = rare)]
    pub missed: Option<f64>,
    /// The share of ordinary traffic that it takes for probes [default: 1%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub false_positives: Option<f64>,
    /// How often the source, the delays and the noise are drawn [default: 30; for a plan, 10 of the noise]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub draws: Option<u16>,
    /// The equally likely networks among which leaked bits are counted [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=4096))]
    pub line_up: Option<u16>,
}

#[derive(Debug, Args, Default, PartialEq)]
#[command(next_help_heading = "Delay plan")]
pub struct DelayPlanArgs {
    /// An attack to score the plan under; repeatable [default: all]
    #[arg(long, value_name = "SPEC")]
    pub attack: Vec<String>,
    /// The step of the timer that holds packets [default: about a hundredth of --min-link]
    #[arg(long, value_name = "TIME", value_parser = delay)]
    pub resolution: Option<Seconds>,
    /// Warn of holds longer than this
    #[arg(long, value_name = "TIME", value_parser = delay)]
    pub max_hold: Option<Seconds>,
    /// Replace an earlier plan. An attacker who has probed under both learns from the difference
    #[arg(long)]
    pub replace: bool,
}
