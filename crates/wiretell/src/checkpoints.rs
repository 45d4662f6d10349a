//! The folder in which unfinished training is kept until its command succeeds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wiretell_core::Result;
use wiretell_io::write::{read_model, write_model};

/// Work that is not worth a checkpoint.
const LEAST_WAIT: Duration = Duration::from_secs(2);
/// Training gets this many times as long as writing a checkpoint takes.
const WAIT_FACTOR: u32 = 50;

pub struct Checkpoints {
    pub folder: PathBuf,
    /// The runs of this command that have a file.
    kept: BTreeSet<u128>,
    next_due: Option<Instant>,
}

impl Checkpoints {
    /// Beside the command's output or, where it has none, in the user's cache. The name is hidden, so that a folder of
    /// traces may hold it.
    pub fn default_folder(beside: Option<&Path>) -> Option<PathBuf> {
        match beside {
            Some(folder) => Some(folder.join(".wiretell-checkpoints")),
            None => dirs::cache_dir().map(|cache| cache.join("wiretell-checkpoints")),
        }
    }

    pub fn new(folder: PathBuf) -> Self {
        Self { folder, kept: BTreeSet::new(), next_due: None }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}.checkpoint"))
    }

    pub fn read(&mut self, key: u128) -> Option<Vec<u8>> {
        let state = read_model(&self.path(key)).ok()?;
        self.kept.insert(key);
        Some(state)
    }

    /// Writes the state if it is due. A run's last one always replaces an earlier one, so that nothing is redone.
    pub fn offer(&mut self, key: u128, is_final: bool, state: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        let began = Instant::now();
        if began >= *self.next_due.get_or_insert(began + LEAST_WAIT) || (is_final && self.kept.contains(&key)) {
            write_model(&self.path(key), &state()?)?;
            self.kept.insert(key);
            self.next_due = Some(Instant::now() + LEAST_WAIT.max(began.elapsed() * WAIT_FACTOR));
        }
        Ok(())
    }

    /// Removes this command's files, and the folder if it held no others.
    pub fn clear(&self) {
        for &key in &self.kept {
            let _ = std::fs::remove_file(self.path(key));
        }
        if !self.kept.is_empty() {
            let _ = std::fs::remove_dir(&self.folder);
        }
    }
}
