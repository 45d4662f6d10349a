//! One file for each command.

mod audit;
mod extract_captures;
mod extract_features;
mod inspect;
mod list;
mod model;
mod pretrain;
mod reproduce;
mod topology;
mod traces;
mod tune;

use std::path::Path;

use wiretell_audit::cells::Cell;
use wiretell_audit::results::FORMAT;
use wiretell_audit::with_commas;
use wiretell_core::{FlowRule, Intake, Result, Seed};
use wiretell_io::capture::flows::Timeouts;

use crate::args::{AnyTask, AuditArgs, Cli, Command, Extract};
use crate::console::Console;
use crate::workbench::Workbench;

/// The cells of an audit, defense by defense.
pub fn cells(args: &AuditArgs, workbench: &Workbench) -> Result<Vec<Cell>> {
    match args.task {
        AnyTask::Traffic(task) => audit::cells(task.into(), args, workbench),
        AnyTask::Topology => topology::audit::cells(args),
    }
}

pub fn run(command: &Command, given_seed: Option<Seed>, workbench: &Workbench) -> Result<()> {
    let (console, seed) = (workbench.console, given_seed.unwrap_or(Seed(0)));
    match command {
        Command::Demo { task, plan, report, topology } => match *task {
            AnyTask::Traffic(task) => {
                topology.check_unused().and_then(|()| audit::demo(task.into(), plan, report, seed, workbench))
            }
            AnyTask::Topology => topology::audit::demo(plan, topology, report, seed, workbench),
        },
        Command::Inspect(args) => inspect::run(args, console),
        Command::Audit(args) => match args.task {
            AnyTask::Traffic(task) => audit::run(task.into(), args, seed, workbench),
            AnyTask::Topology => topology::audit::run(args, seed, workbench),
        },
        Command::Tune(args) => match args.task {
            AnyTask::Traffic(task) => tune::run(task.into(), args, seed, workbench),
            AnyTask::Topology => topology::audit::tune(args, seed, workbench),
        },
        Command::Study(args) => crate::study::run(args, given_seed, workbench),
        Command::Extract(Extract::Packets(args)) => extract_captures::packets(args, console),
        Command::Extract(Extract::Flows { captures, timeouts }) => {
            let FlowRule { idle_seconds: idle, active_seconds: active, .. } = timeouts.over(FlowRule::default());
            extract_captures::flows(captures, Timeouts { idle, active }, console)
        }
        Command::Extract(Extract::Traces { traces, length }) => traces::extract(traces, *length, console),
        Command::Extract(Extract::Features { traces, set, view }) => {
            extract_features::run(traces, set.as_deref(), *view, console)
        }
        Command::Defend(args) => match args.task {
            AnyTask::Traffic(task) => traces::defend(task.into(), args, seed, workbench),
            AnyTask::Topology => topology::defend::run(args, given_seed, workbench),
        },
        Command::Train(args) => model::train(args, seed, workbench),
        Command::Predict(args) => model::predict(args, seed, workbench),
        Command::Reproduce { paper, input, report } => reproduce::run(*paper, input, report, seed, workbench),
        Command::Pretrain(args) => pretrain::run(args, seed, workbench),
        Command::List => list::run(console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut <Cli as clap::CommandFactory>::command(), "wiretell", &mut script);
            let script = String::from_utf8_lossy(&script);
            console.print(&serde_json::json!({"format": FORMAT, "script": script}), || script.to_string())
        }
    }
}

/// What a command that writes a file has done.
#[derive(serde::Serialize)]
struct Written<'a> {
    format: u32,
    output: String,
    count: usize,
    of: &'a str,
    packets_used: u64,
    #[serde(flatten)]
    intake: Intake,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<wiretell_defense::Cost>,
}

impl<'a> Written<'a> {
    fn new(output: &Path, (count, of): (usize, &'a str), intake: Intake) -> Self {
        let packets_used = intake.packets_used();
        Self { format: FORMAT, output: output.display().to_string(), count, of, packets_used, intake, cost: None }
    }

    fn print(&self, more: String, console: &Console) -> Result<()> {
        let wrote = format!("Wrote {} {} to {}.", with_commas(self.count), self.of, self.output);
        let lines = [wrote, wiretell_report::tables::packets_line(&self.intake, self.packets_used)]
            .into_iter()
            .chain(self.intake.notes.clone());
        console.print(self, || wiretell_report::terminal::paragraph(lines) + &more)
    }
}
