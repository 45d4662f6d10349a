//! `audit topology` and `demo topology`.

use std::sync::Arc;

use wiretell_audit::topology::{Audit, measured, named};
use wiretell_core::{Measured, Result, Seed};
use wiretell_io::read::Topology;
use wiretell_report::{Redactor, topology};
use wiretell_topology::attack::Attack;
use wiretell_topology::{Delays, Routing, gabriel};

use super::refuse;
use crate::args::{AuditArgs, PlanArgs, ReportArgs, TopologyArgs, WindowArgs};
use crate::output::Folder;
use crate::workbench::Workbench;

const DEMO_NODES: usize = 40;

fn audit_of(plan: &PlanArgs, options: &TopologyArgs, seed: Seed) -> Result<Audit> {
    let given = [
        (plan.split.is_some(), "--split is"),
        (!plan.view.is_empty(), "--view is"),
        (plan.importance, "--importance is"),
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
    audit: &Audit,
    mut routing: Routing,
    generated: bool,
    report: &ReportArgs,
    workbench: &Workbench,
) -> Result<()> {
    let command = redact(&mut Arc::make_mut(&mut routing.map).names, report, workbench);
    let folder = Folder::prepare(report.out.as_deref())?;
    let mut results = audit.run(&routing, workbench)?;
    (results.command, results.data.generated) = (command, generated);
    Folder::deliver(folder, workbench.console, &results, topology::text, |folder| folder.write_topology(&results))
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
    Folder::deliver(folder, workbench.console, &inferred, topology::inferred_text, |folder| {
        folder.write_inferred(&inferred)
    })
}

pub fn demo(
    plan: &PlanArgs,
    options: &TopologyArgs,
    report: &ReportArgs,
    seed: Seed,
    workbench: &Workbench,
) -> Result<()> {
    let routing = options.routing(&gabriel(DEMO_NODES, seed.derive("demo")), Delays::PAPER)?;
    on_network(&audit_of(plan, options, seed)?, routing, true, report, workbench)
}

pub fn run(args: &AuditArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let for_devices = args.windows != WindowArgs::default() || !args.events.is_empty() || args.sweep_windows.is_some();
    refuse(&[(for_devices, "the options under Devices are")], "the task topology")?;
    let audit = audit_of(&args.plan, &args.topology, seed)?;
    match args.input.topology(Folder::files(args.report.out.as_deref()))?.topology {
        Topology::Graph(graph) => {
            on_network(&audit, args.topology.routing(&graph, Delays::Auto)?, false, &args.report, workbench)
        }
        Topology::Measured(matrix) => on_matrix(matrix, args, seed, workbench),
    }
}
