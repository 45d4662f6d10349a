//! The study file that repeats an audit.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, CommandFactory};
use toml::{Table, Value};
use wiretell_core::Result;
use wiretell_io::write::write_bytes;
use wiretell_report::Redactor;
use xxhash_rust::xxh3::xxh3_64;

use super::file::{NOT_KEYS, PLURALS, with_path};
use crate::args::Cli;
use crate::defenses::with_files;

/// The first line, which vouches that the rest is as it was written and may be replaced.
fn heading(body: &str) -> String {
    format!("# Repeats an audit, with `wiretell study` and this file. [{:016x}]\n", xxh3_64(body.as_bytes()))
}

fn is_replaceable(path: &Path) -> bool {
    let is_ours = |text: String| text.split_once('\n').is_some_and(|(_, body)| text.starts_with(&heading(body)));
    !path.exists() || std::fs::read_to_string(path).is_ok_and(is_ours)
}

/// Writes it beside the report, if there is one. Paths lead there from that folder, and addresses are left out as in the report.
pub fn write_repeat(audit: &ArgMatches) -> Result<()> {
    let Some(out) = audit.get_one::<PathBuf>("out").and_then(|out| out.canonicalize().ok()) else { return Ok(()) };
    let from_out = |path: &Path| {
        // A file that is a link keeps its own name, which may be its label.
        let whole = std::path::absolute(path).ok().and_then(|whole| match (path.is_dir(), whole.file_name()) {
            (false, Some(name)) => Some(whole.parent()?.canonicalize().ok()?.join(name)),
            _ => whole.canonicalize().ok(),
        });
        whole.and_then(|whole| pathdiff::diff_paths(whole, &out)).filter(|way| *way != *"").unwrap_or(".".into())
    };
    let (mut command, mut table, mut nodes) = (Cli::command(), Table::new(), Vec::new());
    command.build();
    for option in command.find_subcommand("audit").into_iter().flat_map(|audit| audit.get_arguments()) {
        let id = option.get_id().as_str();
        let name = option.get_long().unwrap_or(id.trim_end_matches('s'));
        if NOT_KEYS.contains(&name) || audit.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let spelt = |raw: &std::ffi::OsStr| match name {
            "attack" | "defense" => {
                with_files(&raw.to_string_lossy(), |file| from_out(file.as_ref()).to_string_lossy().into())
            }
            _ => with_path(name, &raw.to_string_lossy(), from_out),
        };
        let values: Vec<String> = audit.get_raw(id).into_iter().flatten().map(spelt).collect();
        nodes.extend(values.iter().filter(|_| ["source", "receivers"].contains(&name)).cloned());
        let value = match (option.get_action(), &values[..]) {
            (ArgAction::SetTrue, _) | (_, []) => Value::Boolean(true),
            (_, [seed]) if name == "seed" => {
                vec![seed.parse().map_or_else(|_| seed.as_str().into(), Value::Integer)].into()
            }
            (ArgAction::Set, [value]) => value.as_str().into(),
            _ => values.into(),
        };
        table.insert(if PLURALS.contains(&name) { format!("{name}s") } else { name.into() }, value);
    }
    table.insert("name".into(), "audit".into());
    let (mut body, mut redactor) = (table.to_string(), Redactor::default());
    if !audit.get_flag("show_addresses") {
        redactor.nodes(&mut nodes, &mut body);
    }
    if body != table.to_string() {
        body.insert_str(0, "# Put back the addresses and host names, or audit with --show-addresses.\n");
    }
    // A user's own study, or one that they have edited, stays.
    let names = (1..).map(|nth| out.join(if nth == 1 { "study.toml".into() } else { format!("study-{nth}.toml") }));
    let path = names.into_iter().find(|path| is_replaceable(path)).unwrap_or_default();
    Ok(write_bytes(&path, (heading(&body) + &body).as_bytes())?)
}
