//! The folder in which unfinished training is kept until its command succeeds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wiretell_core::Result;
use wiretell_io::write::Stored;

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
        let state = Stored::Model.read(&self.path(key)).ok()?;
        self.kept.insert(key);
        Some(state)
    }

    /// Writes the state if it is due. A run's last one always replaces an earlier one, so that nothing is redone.
    pub fn offer(&mut self, key: u128, is_final: bool, state: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        let began = Instant::now();
        if began >= *self.next_due.get_or_insert(began + LEAST_WAIT) || (is_final && self.kept.contains(&key)) {
            Stored::Model.write(&self.path(key), &state()?)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_writes_when_due_and_clears_only_its_own_files() {
        let scratch = tempfile::tempdir().unwrap();
        let [mut own, mut other] = [(); 2].map(|()| Checkpoints::new(scratch.path().join("kept")));
        own.offer(1, true, &|| panic!("a short run needs no checkpoint")).unwrap();
        for (checkpoints, key) in [(&mut own, 2), (&mut other, 3)] {
            checkpoints.next_due = Some(Instant::now());
            checkpoints.offer(key, false, &|| Ok(vec![7])).unwrap();
        }
        own.offer(2, true, &|| Ok(vec![8])).unwrap();
        assert_eq!([1, 2].map(|key| own.read(key)), [None, Some(vec![8])]);
        own.clear();
        assert_eq!([2, 3].map(|key| other.read(key)), [None, Some(vec![7])]);
        other.clear();
        assert!(!other.folder.exists());
    }

    #[test]
    fn a_damaged_checkpoint_counts_as_none() {
        let scratch = tempfile::tempdir().unwrap();
        let mut checkpoints = Checkpoints::new(scratch.path().to_owned());
        Stored::Model.write(&checkpoints.path(1), &[7; 99]).unwrap();
        let whole = std::fs::read(checkpoints.path(1)).unwrap();
        std::fs::write(checkpoints.path(1), &whole[..whole.len() - 1]).unwrap();
        assert_eq!(checkpoints.read(1), None);
    }
}
