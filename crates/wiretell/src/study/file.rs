//! Study files. Their keys are the options of `audit`, so the two cannot drift apart.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgAction, CommandFactory};
use toml::{Table, Value};
use wiretell_core::spec::choose;
use wiretell_core::{Error, Result};
use wiretell_io::read::read_text;

use crate::args::Cli;

/// Options that a file calls by their plural, though it may use either.
pub const PLURALS: [&str; 5] = ["attack", "defense", "view", "seed", "path"];
/// Options that say how to run a study and not what it is.
pub const NOT_KEYS: [&str; 6] = ["out", "json", "threads", "checkpoints", "device", "help"];
const MOST_AUDITS: usize = 100_000;

/// Each option's values, by its name on the command line.
type Options = BTreeMap<String, Vec<String>>;

/// One data set with its part of the grid.
pub struct DataSet {
    pub name: String,
    pub seeds: Vec<u64>,
    task: String,
    paths: Vec<PathBuf>,
    pub options: Options,
}

impl DataSet {
    /// The audit that runs it under one seed.
    pub fn arguments(&self, seed: u64, out: Option<&Path>) -> Vec<OsString> {
        let option = |name: &str, value: &str| format!("--{name}{}{value}", if value.is_empty() { "" } else { "=" });
        let options = self.options.iter().flat_map(|(name, values)| values.iter().map(|value| option(name, value)));
        let words = options.chain([format!("--seed={seed}")]).map(OsString::from);
        let out = out.into_iter().flat_map(|out| ["--out".into(), out.into()]);
        let paths = self.paths.iter().map(OsString::from);
        ["wiretell", "audit", &self.task].into_iter().map(OsString::from).chain(paths).chain(words).chain(out).collect()
    }

    pub fn task(&self) -> &str {
        &self.task
    }
}

/// The options of `audit`, each with whether it is a switch.
fn audit_options() -> Vec<(String, bool)> {
    let command = Cli::command();
    let all = command.find_subcommand("audit").into_iter().flat_map(|audit| audit.get_arguments());
    let named = all
        .filter_map(|option| Some((option.get_long()?.to_owned(), matches!(option.get_action(), ArgAction::SetTrue))));
    named.filter(|(name, _)| !NOT_KEYS.contains(&name.as_str())).collect()
}

/// A value as words of the command line. A switch that is on is one empty word.
fn words(value: &Value) -> Result<Vec<String>, String> {
    Ok(match value {
        Value::String(text) if text.trim().is_empty() => return Err("it is empty".into()),
        Value::String(text) => vec![text.clone()],
        Value::Integer(number) => vec![number.to_string()],
        Value::Float(number) => vec![number.to_string()],
        Value::Datetime(time) => vec![time.to_string()],
        Value::Boolean(is_on) => vec![String::new(); usize::from(*is_on)],
        Value::Array(values) if values.is_empty() => {
            return Err("the list is empty; leave it out for the default".into());
        }
        Value::Array(values) => values.iter().map(words).collect::<Result<Vec<_>, _>>()?.concat(),
        Value::Table(pairs) => pairs
            .iter()
            .map(|(key, value)| Ok(format!("{key}={}", words(value)?.concat())))
            .collect::<Result<_, String>>()?,
    })
}

fn options(table: &Table) -> Result<Options, String> {
    let (known, mut options) = (audit_options(), Options::new());
    let names = known.iter().map(|(name, _)| name.as_str()).chain(["name", "task", "seed", "path", "data"]);
    let keys: Vec<String> =
        names.clone().map(|name| if PLURALS.contains(&name) { format!("{name}s") } else { name.into() }).collect();
    for (key, value) in table {
        let spelt = key.trim().to_lowercase().replace('_', "-").replace("defence", "defense");
        let spelt = if PLURALS.contains(&spelt.as_str()) { spelt + "s" } else { spelt };
        let name = names.clone().nth(choose("key", &spelt, keys.iter().map(String::as_str))?).unwrap_or_default();
        if known.iter().any(|(own, is_switch)| own == name && *is_switch) && !value.is_bool() {
            return Err(format!("{key}: write true or false"));
        } else if name == "data" {
            return Err("data: write each data set as a table under [[data]]".into());
        } else if options.insert(name.into(), words(value).map_err(|reason| format!("{key}: {reason}"))?).is_some() {
            return Err(format!("{key} is set twice"));
        }
    }
    Ok(options)
}

/// A value of an option, with the file that it names, if any, as `change` makes it.
pub fn with_path(option: &str, value: &str, change: impl Fn(&Path) -> PathBuf) -> String {
    let changed = |path: &str| change(path.as_ref()).to_string_lossy().into_owned();
    match (option, value.split_once('=')) {
        ("labels", _) if value.eq_ignore_ascii_case("iscx") => value.into(),
        ("path" | "labels" | "events", _) => changed(value),
        ("defended", Some((name, path))) => format!("{name}={}", changed(path)),
        _ => value.into(),
    }
}

fn data_set(mut options: Options, folder: &Path) -> Result<DataSet, String> {
    let given_path = options.get("path").and_then(|paths| paths.first()).cloned().ok_or("a data set needs `paths`")?;
    for (name, values) in &mut options {
        values.iter_mut().for_each(|value| *value = with_path(name, value, |path| folder.join(path)));
    }
    let mut take = |key| options.remove(key).unwrap_or_default();
    let (name, task, paths, seeds) = (take("name").pop(), take("task").pop(), take("path"), take("seed"));
    let seed = |seed: &String| seed.parse().map_err(|_| format!("seeds: {seed:?} is not a whole number"));
    let (mut seeds, mut seen) =
        (seeds.iter().map(seed).collect::<Result<Vec<u64>, _>>()?, std::collections::HashSet::new());
    seeds.retain(|seed| seen.insert(*seed));
    Ok(DataSet {
        name: name.unwrap_or_else(|| wiretell_io::stem(given_path.trim_end_matches('/')).into()),
        seeds: if seeds.is_empty() { vec![0] } else { seeds },
        task: task.ok_or("a data set needs a `task`: sites, devices, apps or topology")?.to_lowercase(),
        paths: paths.into_iter().map(PathBuf::from).collect(),
        options,
    })
}

/// The data sets of a study, whose paths start from `folder`. Keys at the top hold for each that lacks its own.
pub fn read(path: &Path, folder: &Path) -> Result<Vec<DataSet>> {
    let parse = |text: &str| {
        let line_of =
            |at: usize| 1 + text.as_bytes()[..at.min(text.len())].iter().filter(|&&byte| byte == b'\n').count();
        let explain = |error: toml::de::Error| {
            format!("line {}: {}", line_of(error.span().map_or(0, |span| span.start)), error.message().trim())
        };
        let mut top: Table = text.parse().map_err(explain)?;
        let key = top.keys().find(|key| key.eq_ignore_ascii_case("data")).cloned().unwrap_or_default();
        let tables = match top.remove(&key) {
            Some(Value::Array(tables)) if !tables.is_empty() => tables,
            other => vec![other.unwrap_or(Value::Table(Table::new()))],
        };
        let (common, mut sets) = (options(&top)?, Vec::<DataSet>::new());
        for table in &tables {
            let own = options(table.as_table().ok_or("data: write each data set as a table under [[data]]")?)?;
            let set = data_set(common.clone().into_iter().chain(own).collect(), folder)?;
            if sets.iter().any(|other| other.name == set.name) {
                return Err(format!("two data sets are called {:?}; give each its own `name`", set.name));
            }
            sets.push(set);
        }
        match sets.iter().map(|set| set.seeds.len()).sum() {
            ..=MOST_AUDITS => Ok(sets),
            _ => Err(format!("data sets times seeds are over the limit of {MOST_AUDITS}")),
        }
    };
    parse(&read_text(path)?).map_err(|reason| Error::Input(format!("{}: {reason}", path.display())))
}
