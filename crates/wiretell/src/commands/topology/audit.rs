//! `audit`, `demo` and `tune` for the task `topology`.

use std::sync::Arc;

use wiretell_audit::cells::Cell;
use wiretell_audit::topology::results::Results;
use wiretell_audit::topology::{Audit, USUAL_ATTACKS, cell, measured, named};
use wiretell_audit::tune::{USUAL_TOPOLOGY_TRIALS, tune_topology};
use wiretell_core::{Error, Measured, Result, Seed};
use wiretell_io::read::Topology;
use wiretell_report::Redactor;
use wiretell_topology::attack::Attack;
use wiretell_topology::{Delays, Routing, gabriel};

use super::refuse;
use crate::args::{AuditArgs, PlanArgs, ReportArgs, TopologyArgs, TuneArgs, WindowArgs};
use crate::output::Folder;
use crate::workbench::Workbench;

const DEMO_NODES: usize = 40;

fn audit_of(plan: &PlanArgs, options: &TopologyArgs, seed: Seed) -> Result<Audit> {
    let given = [
        (plan.split.is_some(), "--split is"),
        (!plan.view.is_empty(), "--view is"),
        (plan.importance, "--importance is"),
        (plan.bounds, "--bounds is"),
        (plan.link.is_some(), "--link is"),
    ];
    refuse(&given, "the task topology")?;
    Ok(options.over(Audit::new(&plan.attack, &plan.defense, seed)?))
}

/// Takes addresses and host names out of nodes' names unless they are wanted, and gives the command to match.
fn redact(names: &mut [String], report: &ReportArgs, workbench: &Workbench) -> String {
    let mut command = workbench.console.command.clone();
    if !report.show_addresses {
        Redactor::default().nodes(names, &mut command);
    }
    command
}

fn on_network(
    run: impl FnOnce(&Routing) -> Result<Results>,
    mut routing: Routing,
    generated: bool,
    report: &ReportArgs,
    workbench: &Workbench,
) -> Result<()> {
    let command = redact(&mut Arc::make_mut(&mut routing.map).names, report, workbench);
    let folder = Folder::prepare(report.out.as_deref())?;
    let mut results = run(&routing)?;
    (results.command, results.data.generated) = (command, generated);
    Folder::deliver(folder, workbench.console, results, Folder::write_topology)
}

fn on_matrix(mut matrix: Measured, args: &AuditArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let (min_link, is_defended) =
        (args.topology.min_link, args.plan.defense.iter().any(|spec| !spec.eq_ignore_ascii_case("none")));
    let others = args.topology != TopologyArgs { min_link, ..TopologyArgs::default() };
    refuse(
        &[(is_defended, "--defense is"), (others, "the options under Topology, but for --min-link, are")],
        "a matrix of measured delays",
    )?;
    let command = redact(&mut matrix.names, &args.report, workbench);
    let (attacks, folder) = (
        named(&args.plan.attack, &measured::USUAL_ATTACKS, Attack::parse)?,
        Folder::prepare(args.report.out.as_deref())?,
    );
    let inferred = measured::Inferred { command, ..measured::infer(&matrix, &attacks, min_link, seed)? };
    Folder::deliver(folder, workbench.console, inferred, Folder::write_inferred)
}

pub fn demo(
    plan: &PlanArgs,
    options: &TopologyArgs,
    report: &ReportArgs,
    seed: Seed,
    workbench: &Workbench,
) -> Result<()> {
    let routing = options.routing(&gabriel(DEMO_NODES, seed.derive("demo")), Delays::PAPER)?;
    let audit = audit_of(plan, options, seed)?;
    on_network(|routing| audit.run(routing, workbench), routing, true, report, workbench)
}

pub fn cells(args: &AuditArgs) -> Result<Vec<Cell>> {
    let Audit { attacks, defenses, .. } = audit_of(&args.plan, &args.topology, Seed(0))?;
    let defenses = [wiretell_defense::NONE].into_iter().chain(defenses.iter().map(|defense| &*defense.spec));
    Ok(defenses.flat_map(|defense| attacks.iter().map(|attack| cell(defense, &attack.spec))).collect())
}

pub fn run(args: &AuditArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let for_devices =
        args.windows != WindowArgs::default() || !args.events.events.is_empty() || args.sweep_windows.is_some();
    refuse(
        &[(for_devices, "the options under Devices are"), (!args.defended.is_empty(), "--defended is")],
        "the task topology",
    )?;
    let mut audit = audit_of(&args.plan, &args.topology, seed)?;
    audit.attacks.retain(|attack| workbench.wants(|cell| cell.attack == attack.spec));
    audit.defenses.retain(|defense| workbench.wants(|cell| cell.defense == defense.spec));
    match args.input.topology(Folder::files(args.report.out.as_deref()))?.topology {
        Topology::Graph(graph) => on_network(
            |routing| audit.run(routing, workbench),
            args.topology.routing(&graph, Delays::Auto)?,
            false,
            &args.report,
            workbench,
        ),
        Topology::Measured(matrix) => on_matrix(matrix, args, seed, workbench),
    }
}

/// A plan adds no bytes, so it keeps to any `--max-bandwidth`.
pub fn tune(args: &TuneArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let given = [
        (args.windows != WindowArgs::default() || !args.events.events.is_empty(), "the options under Devices are"),
        (args.max_exposure.is_some(), "--max-exposure is"),
        (args.maybenot, "--maybenot is"),
    ];
    refuse(&given, "the task topology")?;
    let attack = USUAL_ATTACKS.map(String::from).into_iter().chain(args.attack.clone()).collect();
    let audit = audit_of(&PlanArgs { attack, link: args.link.clone(), ..args.finals() }, &args.topology, seed)?;
    let Topology::Graph(graph) = args.input.topology(Folder::files(args.report.out.as_deref()))?.topology else {
        return Err(Error::Input("tune needs a network, and this is a matrix of measured delays".into()));
    };
    let run = |routing: &Routing| tune_topology(routing, audit, &args.goal(USUAL_TOPOLOGY_TRIALS), workbench);
    on_network(run, args.topology.routing(&graph, Delays::Auto)?, false, &args.report, workbench)
}
