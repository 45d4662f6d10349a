//! `defend topology`.

use std::io::Write;
use std::path::{Path, PathBuf};

use wiretell_audit::topology::Audit;
use wiretell_audit::topology::delay_plan::{DelayPlan, Equipment};
use wiretell_core::{Error, Result, Seed};
use wiretell_io::read::Topology;
use wiretell_io::write::{Access, Kind};
use wiretell_report::terminal::paragraph;
use wiretell_topology::Delays;
use wiretell_topology::attack::ATTACKS;

use super::refuse;
use crate::args::{DefendArgs, WindowArgs};
use crate::output::json;
use crate::workbench::Workbench;

/// The network is the same in each draw, so fewer are needed.
const DRAWS: usize = 10;

/// The plan, its table of pairs and its seed. The user may name either of the first two, or a folder for them.
fn files(output: &Path) -> Result<[PathBuf; 3]> {
    let output = if output.is_dir() { output.join("plan.json") } else { output.to_owned() };
    let [json, csv, seed] = ["json", "csv", "seed"].map(|ending| output.with_extension(ending));
    match output.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
        Some("json") | None => Ok([output, csv, seed]),
        Some("csv") => Ok([json, output, seed]),
        _ => Err(Error::Usage(format!("{} must end in .json; a .csv of the pairs goes beside it", output.display()))),
    }
}

fn write(
    plan: &DelayPlan,
    seed: Seed,
    [plan_file, pairs_file, seed_file]: &[PathBuf; 3],
    access: Access,
) -> Result<()> {
    let text = |path: &Path, text: String| access.write_file(path, |file| Ok(file.write_all(text.as_bytes())?));
    text(seed_file, format!("{}\n", seed.0))?;
    let columns = [
        ("a", Kind::Text),
        ("b", Kind::Text),
        ("true_ms", Kind::Real),
        ("target_ms", Kind::Real),
        ("added_ms", Kind::Real),
        ("hold", Kind::Text),
    ];
    let rows = |_, out: &mut wiretell_io::write::Rows| {
        for pair in &plan.pairs {
            let hold = if pair.added_ms > 0.0 { "second small packet" } else { "none" };
            out.text(&pair.a).text(&pair.b).real(pair.true_ms).real(pair.target_ms).real(pair.added_ms).text(hold);
        }
    };
    access.write_table(pairs_file, &columns, 1, rows, |_| Ok(()))?;
    Ok(text(plan_file, json(plan)?)?)
}

/// Without a `seed`, the operating system gives one: with a known seed, anyone could work the plan out for each candidate.
pub fn run(args: &DefendArgs, seed: Option<Seed>, workbench: &Workbench) -> Result<()> {
    refuse(&[(args.windows != WindowArgs::default(), "the options under Devices are")], "the task topology")?;
    let (files, options) = (files(&args.output)?, &args.delay_plan);
    let fresh = || {
        getrandom::u64().map(Seed).map_err(|error| Error::Input(format!("the system gives no random seed: {error}")))
    };
    let seed = seed.map_or_else(fresh, Ok)?;
    let attacks = if options.attack.is_empty() {
        ATTACKS.iter().map(|entry| entry.name.into()).collect()
    } else {
        options.attack.clone()
    };
    let audit = Audit::new(&attacks, &[args.defense.clone().unwrap_or("direct".into())], seed)?;
    let audit = args.topology.over(Audit { draws: DRAWS, ..audit });
    let file = args.input.topology(&files)?;
    if let Some(earlier) = files.iter().find(|file| file.symlink_metadata().is_ok() && !options.replace) {
        return Err(Error::Input(format!(
            "{} exists. Keep the plan that is deployed: an attacker who probes under several takes the least of their delays. To overwrite it, add --replace",
            earlier.display()
        )));
    }
    let Topology::Graph(graph) = &file.topology else {
        return Err(Error::Input("a plan needs the network itself, and this is a matrix of measured delays".into()));
    };
    let equipment = Equipment { resolution: options.resolution, max_hold: options.max_hold };
    let plan = audit.delay_plan(&args.topology.routing(graph, Delays::Auto)?, equipment, &file.sha256, workbench)?;
    write(&plan, seed, &files, Access::Secret { may_replace: options.replace })?;
    let [plan_file, pairs_file, seed_file] = files.map(|file| file.display().to_string());
    let mut printed = serde_json::json!(plan.audit);
    (printed["output"], printed["warnings"]) = (plan_file.clone().into(), plan.warnings.clone().into());
    let wrote = format!(
        "Wrote the plan to {plan_file} and {pairs_file}. They reveal the true network, so only you can read them. Store {seed_file} apart from them."
    );
    let closing = paragraph(plan.warnings.iter().map(|warning| format!("Warning: {warning}")).chain([wrote]));
    workbench.console.print(&printed, || format!("{}\n{closing}", wiretell_report::topology::text(&plan.audit)))
}
