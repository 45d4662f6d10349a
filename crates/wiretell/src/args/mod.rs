//! The commands and their options.

mod audit;
mod topology;
mod values;

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::tz::TimeZone;
use wiretell_core::{Device, KEPT_PACKETS, Seconds, Task, View};
use wiretell_io::capture::Address;
use wiretell_nn::{Albert, Pretraining};

pub use self::audit::{AuditArgs, EventArgs, PlanArgs, ReportArgs, StudyArgs, TuneArgs};
pub use self::topology::{DelayPlanArgs, TopologyArgs};
use self::values::{device, one_of, rate, share, view, window, zone};

/// Measure what encrypted traffic tells an observer, and what it costs to stop it.
#[derive(Debug, Parser)]
#[command(name = "wiretell", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The source of all randomness [default: 0; for a delay plan, a secret one]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    pub seed: Option<u64>,
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096), help_heading = "General")]
    pub threads: Option<u16>,
    /// Where neural attacks run: cpu, cuda, or cuda:N for another GPU than the first
    #[arg(long, global = true, default_value = "cpu", value_parser = device, help_heading = "General")]
    pub device: Device,
    /// Where interrupted training resumes from [default: beside the output, else in the user's cache]
    #[arg(long, global = true, value_name = "DIR", help_heading = "General")]
    pub checkpoints: Option<PathBuf>,
    /// Print one JSON object instead of text
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run an audit on generated data
    #[command(after_help = "Example:\n  wiretell demo devices --out demo-report")]
    Demo {
        #[arg(default_value = "sites")]
        task: AnyTask,
        #[command(flatten)]
        plan: PlanArgs,
        #[command(flatten)]
        report: ReportArgs,
        #[command(flatten)]
        topology: TopologyArgs,
    },
    /// Say what is in some files, and what is odd about them
    #[command(after_help = "Example:\n  wiretell inspect home.pcap --write-labels devices.csv")]
    Inspect(InspectArgs),
    /// Score attacks against no defense and against each defense
    #[command(
        after_help = "Example:\n  wiretell audit sites traces/ --defense front --defense tamaraw --out report\n  wiretell audit topology network.gml --defense roto"
    )]
    Audit(Box<AuditArgs>),
    /// Find the defense that leaks least within a budget
    #[command(
        after_help = "Example:\n  wiretell tune sites traces/ --max-bandwidth 60% --max-delay 100ms --out report"
    )]
    Tune(TuneArgs),
    /// Run a grid of data sets, defenses, attacks and seeds into one report
    #[command(
        after_help = "Example:\n  wiretell study paper.toml --out results\n  wiretell study paper.toml --shard $SLURM_ARRAY_TASK_ID/20\n  wiretell study paper.toml --merge"
    )]
    Study(StudyArgs),
    /// Write packets, flows, traces or features as a table
    #[command(subcommand, after_help = "Example:\n  wiretell extract flows captures/ -o flows.parquet")]
    Extract(Extract),
    /// Write defended traffic or a network's delay plan, and print its cost
    #[command(
        after_help = "Example:\n  wiretell defend devices camera.pcap --defense pad+constant-rate -o shaped.pcap\n  wiretell defend topology network.gml --source Berlin --defense direct:budget=2ms -o plan.json"
    )]
    Defend(DefendArgs),
    /// Train one attack on all the data, and keep the model
    #[command(after_help = "Example:\n  wiretell train sites traces/ -o sites.model")]
    Train(TrainArgs),
    /// Classify traffic with a kept model
    #[command(after_help = "Example:\n  wiretell predict sites.model new-traces/")]
    Predict(PredictArgs),
    /// Pre-train PERT's encoder on unlabelled captures, or convert one
    #[command(
        after_help = "Example:\n  wiretell pretrain other-captures/ -o lab.encoder\n  wiretell audit apps flows/ --attack pert:encoder=lab.encoder"
    )]
    Pretrain(PretrainArgs),
    /// Run a paper's own protocol, flaws included, beside its published figures
    #[command(after_help = "Example:\n  wiretell reproduce wang14 traces/")]
    Reproduce {
        paper: Paper,
        #[command(flatten)]
        input: InputArgs,
        #[command(flatten)]
        report: ReportArgs,
    },
    /// List attacks, defenses, splits and feature sets, with their parameters and papers
    #[command(after_help = "Example:\n  wiretell list --json")]
    List,
    /// Print the script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  wiretell completions bash > ~/.local/share/bash-completion/completions/wiretell"
    )]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// The folder that a command which trains will write in, if any.
    pub fn output_folder(&self) -> Option<PathBuf> {
        match self {
            Self::Demo { report, .. } | Self::Reproduce { report, .. } | Self::Tune(TuneArgs { report, .. }) => {
                report.out.clone()
            }
            Self::Audit(args) => args.report.out.clone(),
            Self::Study(args) => Some(args.folder()),
            Self::Train(args) => args.output.parent().map(Into::into),
            Self::Pretrain(args) => args.output.as_ref().or(args.export.as_ref())?.parent().map(Into::into),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum TaskName {
    /// Which page was loaded through this tunnel?
    Sites,
    /// Which devices are in this home, and what are they doing?
    Devices,
    /// Which application made this flow?
    Apps,
}

impl From<TaskName> for Task {
    fn from(name: TaskName) -> Self {
        match name {
            TaskName::Sites => Self::Sites,
            TaskName::Devices => Self::Devices,
            TaskName::Apps => Self::Apps,
        }
    }
}

/// A task on traffic, or `topology`.
#[derive(Debug, Clone, Copy)]
pub enum AnyTask {
    Traffic(TaskName),
    Topology,
}

impl ValueEnum for AnyTask {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Traffic(TaskName::Sites),
            Self::Traffic(TaskName::Devices),
            Self::Traffic(TaskName::Apps),
            Self::Topology,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Traffic(task) => task.to_possible_value(),
            Self::Topology => Some(PossibleValue::new("topology").help("How is this network wired?")),
        }
    }
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Paper {
    /// Wang's kNN, original and fixed
    Wang14,
    /// IoT device identification against shaped traffic
    IotShaping,
    /// PERT and its baselines on ISCX
    Pert,
    /// RoTO and its baselines on Gabriel 25 and Germany50
    Roto,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Directions {
    Both,
    Out,
    In,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum ObserverName {
    /// Sees each device's traffic apart
    Device,
    /// Sees the home as one stream, as behind NAT, and asks which devices are active
    Gateway,
    /// As gateway, with TCP and UDP hidden by a tunnel
    Vpn,
}

#[derive(Debug, Args, Clone)]
pub struct InputArgs {
    /// Files and folders; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A table of path or address, label, and optionally group and split. For apps also of flows or time ranges, or `iscx`
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// Sites: the client's IP or MAC address in captures; repeatable [default: found in each capture]
    #[arg(long, value_name = "ADDRESS")]
    pub client: Vec<Address>,
    /// Sites: the label that stands for unmonitored pages
    #[arg(long, value_name = "LABEL")]
    pub unmonitored: Option<String>,
    /// Where days begin, and where event logs and label tables were written, such as America/New_York [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    pub timezone: Option<TimeZone>,
    #[command(flatten)]
    pub flows: FlowArgs,
}

#[derive(Debug, Args, Clone, Default, PartialEq)]
pub struct TimeoutArgs {
    /// A flow ends after this much silence [default: 120s]
    #[arg(long, value_name = "TIME", value_parser = window, help_heading = "Flows")]
    pub idle_timeout: Option<Seconds>,
    /// A flow ends after lasting this long [default: 30min]
    #[arg(long, value_name = "TIME", value_parser = window, help_heading = "Flows")]
    pub active_timeout: Option<Seconds>,
}

#[derive(Debug, Args, Clone, Default, PartialEq)]
pub struct FlowArgs {
    #[command(flatten)]
    pub timeouts: TimeoutArgs,
    /// Keep only TLS, QUIC, DTLS, SSH and WireGuard flows
    #[arg(long, help_heading = "Flows")]
    pub encrypted_only: bool,
    /// Leave out DNS, LLMNR, NetBIOS, SSDP, DHCP, NTP, multicast and broadcast
    #[arg(long, help_heading = "Flows")]
    pub no_background: bool,
}

#[derive(Debug, Args, Default, PartialEq)]
#[command(next_help_heading = "Devices")]
pub struct WindowArgs {
    /// The length of a window [default: 45s]
    #[arg(long, value_name = "TIME", value_parser = window)]
    pub window: Option<Seconds>,
    /// The directions that the observer sees [default: both]
    #[arg(long)]
    pub direction: Option<Directions>,
    /// Pool the devices with under this share of the active windows as Unknown
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub pool_rare: Option<f64>,
    /// Where the observer sits [default: device]
    #[arg(long, conflicts_with = "pool_rare")]
    pub observer: Option<ObserverName>,
}

#[derive(Debug, Args)]
pub struct InspectArgs {
    #[command(flatten)]
    pub input: InputArgs,
    /// Read the files as this task would [default: devices if there are captures, else sites]
    #[arg(long)]
    pub task: Option<AnyTask>,
    /// Write a new label table to edit and pass to --labels
    #[arg(long, value_name = "FILE", visible_short_alias = 'o')]
    pub write_labels: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct CaptureArgs {
    /// Captures, packet tables and folders of them; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A .csv, .parquet or .npz file
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Debug, Args)]
pub struct TraceArgs {
    #[command(flatten)]
    pub input: InputArgs,
    /// The task whose traces and samples are meant
    #[arg(long, default_value = "sites")]
    pub task: TaskName,
    /// A .csv, .parquet or .npz file, or a new folder for a file a trace in Wang's formats
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub windows: WindowArgs,
}

#[derive(Debug, Subcommand)]
pub enum Extract {
    /// One row for each IP packet of some captures
    #[command(after_help = "Example:\n  wiretell extract packets captures/ -o packets.parquet")]
    Packets(CaptureArgs),
    /// One row for each two-way flow of some captures
    #[command(after_help = "Example:\n  wiretell extract flows day.pcap.zst -o flows.csv")]
    Flows {
        #[command(flatten)]
        captures: CaptureArgs,
        #[command(flatten)]
        timeouts: TimeoutArgs,
    },
    /// Labelled traces; .npz is WFlib's layout
    #[command(after_help = "Example:\n  wiretell extract traces traces/ -o CW.npz")]
    Traces {
        /// In .npz, cut or fill each trace to this many packets [default: the longest trace]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
        length: Option<u32>,
        #[command(flatten)]
        traces: TraceArgs,
    },
    /// Named features, one row for each sample
    #[command(after_help = "Example:\n  wiretell extract features traces/ --set wang-fixed -o features.csv")]
    Features {
        /// For flows, what the features are taken from
        #[arg(long, value_name = "NAME", default_value = "sizes", value_parser = view(), ignore_case = true)]
        view: View,
        /// A feature set from `wiretell list` [default: kfp for sites, devices for devices, flows for apps]
        #[arg(long, value_name = "NAME")]
        set: Option<String>,
        #[command(flatten)]
        traces: TraceArgs,
    },
}

#[derive(Debug, Args)]
pub struct DefendArgs {
    pub task: AnyTask,
    #[command(flatten)]
    pub input: InputArgs,
    /// The defense; for traffic, `+` chains several [default for topology: direct]
    #[arg(long, value_name = "SPEC")]
    pub defense: Option<String>,
    /// A .csv, .parquet, .npz or .pcap file, or a new folder for a file a trace. For topology, a .json file
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    #[command(flatten)]
    pub windows: WindowArgs,
    #[command(flatten)]
    pub topology: TopologyArgs,
    #[command(flatten)]
    pub delay_plan: DelayPlanArgs,
}

#[derive(Debug, Args)]
pub struct TrainArgs {
    pub task: TaskName,
    #[command(flatten)]
    pub input: InputArgs,
    /// The attack [default: ensemble for sites, else forest]
    #[arg(long, value_name = "SPEC")]
    pub attack: Option<String>,
    /// What it sees [default: the attack's own]
    #[arg(long, value_name = "NAME", value_parser = view(), ignore_case = true)]
    pub view: Option<View>,
    /// Train on traffic behind this defense
    #[arg(long, value_name = "SPEC", default_value = "none")]
    pub defense: String,
    /// The model file
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub windows: WindowArgs,
}

#[derive(Debug, Args)]
pub struct PredictArgs {
    /// A file from `wiretell train`
    pub model: PathBuf,
    #[command(flatten)]
    pub input: InputArgs,
    /// Put the traffic through this defense first
    #[arg(long, value_name = "SPEC", default_value = "none")]
    pub defense: String,
    /// Answer `unknown` where no label is this likely [default: 50% for apps, else 0]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub unknown_below: Option<f64>,
    /// Also write the predictions to a .csv, .parquet or .npz file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct PretrainArgs {
    /// Captures and folders of them; `-` is standard input. Without any, --from is only converted
    #[arg(required_unless_present = "from", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The encoder file
    #[arg(short, long, value_name = "FILE", required_unless_present = "export")]
    pub output: Option<PathBuf>,
    /// A new folder for the encoder in the layout of Hugging Face's AlbertModel
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
    /// Start from an encoder file or a Hugging Face folder
    #[arg(long, value_name = "ENCODER", conflicts_with_all = ["size", "overlap"])]
    pub from: Option<PathBuf>,
    /// 128 x 2, 256 x 4 or 768 x 12 [default: small]
    #[arg(long, value_parser = one_of(Albert::SIZES), ignore_case = true)]
    pub size: Option<Albert>,
    /// Let pairs of bytes overlap, so that a packet's tokens cover 128 bytes and not 254
    #[arg(long)]
    pub overlap: bool,
    /// Batches to learn from [default: 600, or ten passes where that is less]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub steps: Option<u32>,
    /// Packets in each batch
    #[arg(long, value_name = "N", default_value_t = Pretraining::USUAL_BATCH as u16, value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub batch: u16,
    /// The highest learning rate [default: one that suits the size]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub rate: Option<f64>,
    /// The first packets with payload that are read of each flow
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=KEPT_PACKETS as i64))]
    pub packets: u8,
    #[command(flatten)]
    pub flows: FlowArgs,
}
