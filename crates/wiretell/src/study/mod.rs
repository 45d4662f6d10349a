//! `study`: an audit for each data set and seed, whose steps are kept.

mod file;
mod repeat;
mod store;

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use wiretell_audit::cells::{Cell, Store};
use wiretell_audit::results::FORMAT;
use wiretell_audit::study::{Row, Run, Study};
use wiretell_core::{Error, Result, Seed};
use wiretell_report::Table;

use self::file::DataSet;
pub use self::repeat::write_repeat;
use self::store::{Shelf, code_digest};
use crate::args::{AuditArgs, Command, StudyArgs};
use crate::call::{Keep, Reply, parse, usage};
use crate::commands;
use crate::console::Console;
use crate::output::Folder;
use crate::workbench::Workbench;

const MOST_CELLS: usize = 1_000_000;

/// A data set whose options have been checked.
struct Prepared {
    set: DataSet,
    cells: Vec<Cell>,
    shelf: Shelf,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(skip)]
    place: usize,
    data: &'a str,
    seed: u64,
    #[serde(flatten)]
    cell: &'a Cell,
    hash: String,
    done: bool,
}

fn in_data_set(set: &DataSet) -> impl Fn(Error) -> Error {
    |error| match error {
        Error::Usage(message) => Error::Usage(format!("{}: {message}", set.name)),
        Error::Input(message) => Error::Input(format!("{}: {message}", set.name)),
    }
}

fn audit_args(arguments: &[std::ffi::OsString]) -> Result<Box<AuditArgs>> {
    match parse(arguments).map_err(usage)?.0.command {
        Command::Audit(args) => Ok(args),
        _ => Err(Error::Usage("not an audit".into())),
    }
}

impl Prepared {
    fn new(set: DataSet, out: &Path, code: u128, workbench: &Workbench) -> Result<Self> {
        let check = || {
            let args = audit_args(&set.arguments(0, None))?;
            Ok((commands::cells(&args, workbench)?, Shelf::new(out, &set, &args, code, workbench)?))
        };
        let (cells, shelf) = check().map_err(in_data_set(&set))?;
        Ok(Self { set, cells, shelf })
    }

    /// Runs the audit of one seed or, with `only`, those cells of it.
    fn audit(&self, seed: u64, only: Option<&[&Cell]>, out: Option<&Path>, workbench: &Workbench) -> Result<Reply> {
        let (arguments, store) = (self.set.arguments(seed, out), self.shelf.under(seed));
        let console = Console::keeping(Keep::Nothing, &arguments);
        let own = workbench.for_cells(&console, &store, only);
        commands::run(&Command::Audit(audit_args(&arguments)?), Some(Seed(seed)), &own)
            .map_err(in_data_set(&self.set))?;
        own.clear_checkpoints();
        Ok(console.into_reply())
    }
}

fn list(prepared: &[Prepared]) -> Result<Vec<Listed<'_>>> {
    if prepared.iter().map(|own| own.set.seeds.len() * own.cells.len()).sum::<usize>() > MOST_CELLS {
        return Err(Error::Input(format!("the study is over the limit of {MOST_CELLS} cells; divide it")));
    }
    let mut listed = Vec::new();
    for (place, Prepared { set, cells, shelf }) in prepared.iter().enumerate() {
        for (&seed, cell) in set.seeds.iter().flat_map(|seed| cells.iter().map(move |cell| (seed, cell))) {
            let (store, step) = (shelf.under(seed), cell.last_step());
            let (hash, done) = (store.key(step)?, store.load(step)?.is_some());
            listed.push(Listed { place, data: &set.name, seed, cell, hash, done });
        }
    }
    Ok(listed)
}

fn print_cells(cells: &[Listed], console: &Console) -> Result<()> {
    let row = |Listed { data, seed, cell, done, .. }: &Listed| {
        let words =
            [&*cell.defense, &cell.attack, cell.view, data, &seed.to_string(), if *done { "done" } else { "to run" }];
        words.map(String::from).into()
    };
    console.print(&serde_json::json!({"format": FORMAT, "cells": cells}), || {
        let table = Table::new(&["defense", "attack", "view", "data", "seed", "state"], 6).with(cells.iter().map(row));
        format!(
            "{}{} cells, {} of them done.\n",
            table.text(),
            cells.len(),
            cells.iter().filter(|cell| cell.done).count()
        )
    })
}

/// Runs some cells, as few audits as cover just those: one for all the defenses that want the same attacks.
fn run_cells(prepared: &[Prepared], cells: &[Listed], workbench: &Workbench) -> Result<()> {
    for of_seed in cells.chunk_by(|a, b| (a.place, a.seed) == (b.place, b.seed)) {
        let rows: Vec<&[Listed]> = of_seed.chunk_by(|a, b| a.cell.defense == b.cell.defense).collect();
        let is_alike = |a: &&[Listed], b: &&[Listed]| {
            a.len() == b.len() && (&a[0].cell.attack, a[0].cell.view) == (&b[0].cell.attack, b[0].cell.view)
        };
        for rows in rows.chunk_by(is_alike).filter(|rows| rows.iter().copied().flatten().any(|cell| !cell.done)) {
            let only: Vec<&Cell> = rows.iter().copied().flatten().map(|listed| listed.cell).collect();
            prepared[of_seed[0].place].audit(of_seed[0].seed, Some(&only), None, workbench)?;
        }
    }
    Ok(())
}

fn report(prepared: &[Prepared], out: &Path, workbench: &Workbench) -> Result<()> {
    let (console, folder) = (workbench.console, Folder::prepare(Some(out))?);
    let (mut runs, mut rows, mut warned) = (Vec::new(), Vec::new(), HashSet::new());
    for (place, own) in (1..).zip(prepared) {
        let plain: String = own.set.name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(40).collect();
        for &seed in &own.set.seeds {
            console.aside(&format!("{}, seed {seed}", own.set.name));
            let (data, folder) = (own.set.name.clone(), format!("audits/{place}-{plain}-seed-{seed}"));
            let reply = own.audit(seed, None, Some(&out.join(&folder)), workbench)?;
            let warnings = reply.warnings.iter().map(|warning| format!("warning: {data}: {warning}"));
            warnings.filter(|warning| warned.insert(warning.clone())).for_each(|warning| console.aside(&warning));
            let Some(results) = reply.results else { continue };
            rows.extend(results.outcomes().into_iter().map(|outcome| Row { data: data.clone(), seed, outcome }));
            runs.push(Run { data, seed, folder, summary: results.verdict().last().cloned().unwrap_or_default() });
        }
    }
    Folder::deliver(folder, console, Study::new(runs, rows), Folder::write_study)
}

pub fn run(args: &StudyArgs, seed: Option<Seed>, workbench: &Workbench) -> Result<()> {
    if seed.is_some() {
        return Err(Error::Usage("a study's seeds are in its file, as in seeds = [0, 1]".into()));
    }
    let whole =
        |path: &Path| std::path::absolute(path).map_err(|error| Error::Usage(format!("{}: {error}", path.display())));
    let (path, out) = (whole(&args.file)?, whole(&args.folder())?);
    let workbench = &workbench.based_in(path.parent().unwrap_or(&path));
    let (sets, code) = (file::read(&args.file, &workbench.base)?, code_digest(workbench)?);
    let prepared = sets.into_iter().map(|set| Prepared::new(set, &out, code, workbench)).collect::<Result<Vec<_>>>()?;
    let share =
        |count: usize| args.shard.map_or(0..count, |(nth, shards)| count * nth / shards..count * (nth + 1) / shards);
    let cells = list(&prepared)?;
    let missing = cells.iter().filter(|cell| !cell.done).count();
    if args.dry_run {
        print_cells(&cells[share(cells.len())], workbench.console)
    } else if args.shard.is_some() {
        run_cells(&prepared, &cells[share(cells.len())], workbench)?;
        let done = cells[share(cells.len())].iter().map(|cell| Listed { hash: cell.hash.clone(), done: true, ..*cell });
        print_cells(&done.collect::<Vec<_>>(), workbench.console)
    } else if args.merge && missing > 0 {
        Err(Error::Input(format!(
            "{missing} of {} cells are missing; --dry-run lists them. Every shard needs the same wiretell, data and --out",
            cells.len()
        )))
    } else {
        workbench.console.aside(&format!("{} cells, {missing} of them to run", cells.len()));
        report(&prepared, &args.folder(), workbench)
    }
}
