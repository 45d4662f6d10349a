//! A study's cells on disk, each under a hash of all that it depends on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use wiretell_audit::cells::{Step, Store};
use wiretell_core::{Error, Result};
use wiretell_io::write::Stored;
use wiretell_io::{digest, discover};
use xxhash_rust::xxh3::xxh3_128;

use super::file::DataSet;
use crate::args::AuditArgs;
use crate::defenses::with_files;
use crate::workbench::{Workbench, locked};

/// Options that change no cell, or that each cell's own key holds.
const ELSEWHERE: [&str; 8] =
    ["attack", "defense", "view", "defended", "labels", "events", "show-addresses", "sweep-windows"];

fn digest_of(path: &Path) -> Result<u128> {
    Ok(digest(&discover(&[path.into()], &[])?))
}

/// The cells of one data set.
pub struct Shelf {
    folder: PathBuf,
    /// The code, the data and the settings.
    common: String,
    /// The hash of each folder of recorded traces, by its name.
    recorded: HashMap<String, u128>,
    base: PathBuf,
    /// SPECs, with hashes in place of the files that they name.
    specs: Mutex<HashMap<String, String>>,
}

/// The hash of the running code. A version number would not tell one build of a working copy from the next.
pub fn code_digest(workbench: &Workbench) -> Result<u128> {
    let code = workbench.caller.code.clone().map_or_else(std::env::current_exe, Ok).and_then(std::fs::read);
    code.map(|code| xxh3_128(&code))
        .map_err(|error| Error::Input(format!("wiretell cannot read its own program: {error}")))
}

impl Shelf {
    pub fn new(out: &Path, set: &DataSet, audit: &AuditArgs, code: u128, workbench: &Workbench) -> Result<Self> {
        let logs = if audit.events.events.is_empty() { Vec::new() } else { discover(&audit.events.events, &[])? };
        let log_paths: Vec<PathBuf> = logs.iter().map(|log| log.path.clone()).collect();
        let (sources, recorded) = audit.sources(&log_paths)?;
        let labels =
            audit.input.labels.as_ref().map(|path| if path.exists() { digest_of(path) } else { Ok(0) }).transpose()?;
        let options: Vec<_> = set.options.iter().filter(|(name, _)| !ELSEWHERE.contains(&name.as_str())).collect();
        let device = wiretell_core::Host::device(workbench);
        Ok(Self {
            folder: out.join("cells"),
            common: format!("{:?}", (code, device, set.task(), options, digest(&sources), labels, digest(&logs))),
            recorded: audit
                .defended
                .iter()
                .zip(&recorded)
                .map(|((name, _), sources)| (name.clone(), digest(sources)))
                .collect(),
            base: workbench.base.clone(),
            specs: Mutex::default(),
        })
    }

    fn hashed(&self, spec: &str) -> Result<String> {
        if let Some(hashed) = locked(&self.specs).get(spec) {
            return Ok(hashed.clone());
        }
        let mut failure = Ok(());
        let hashed = with_files(spec, |file| {
            digest_of(&self.base.join(file)).map_err(|error| failure = Err(error)).unwrap_or(0).to_string()
        });
        failure.map(|()| locked(&self.specs).entry(spec.into()).or_insert(hashed).clone())
    }

    /// The cells under one seed.
    pub fn under(&self, seed: u64) -> Seeded<'_> {
        Seeded { shelf: self, seed }
    }
}

pub struct Seeded<'a> {
    shelf: &'a Shelf,
    seed: u64,
}

impl Seeded<'_> {
    pub fn key(&self, Step { kind, cell, folds_left }: Step) -> Result<String> {
        let Shelf { common, recorded, .. } = self.shelf;
        let specs = (self.shelf.hashed(&cell.defense)?, recorded.get(&cell.defense), self.shelf.hashed(&cell.attack)?);
        Ok(format!(
            "{:032x}",
            xxh3_128(format!("{:?}", (common, self.seed, kind, specs, cell.view, folds_left)).as_bytes())
        ))
    }

    fn path(&self, step: Step) -> Result<PathBuf> {
        Ok(self.shelf.folder.join(self.key(step)? + ".cell"))
    }
}

impl Store for Seeded<'_> {
    fn load(&self, step: Step) -> Result<Option<Vec<u8>>> {
        Ok(Stored::Model.read(&self.path(step)?).ok())
    }

    fn keep(&self, step: Step, outcome: &[u8]) -> Result<()> {
        Ok(Stored::Model.write(&self.path(step)?, outcome)?)
    }
}
