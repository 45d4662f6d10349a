//! Rows that name files: by path, pattern or folder.

use std::path::Path;

use foldhash::HashMap;
use globset::{GlobBuilder, GlobMatcher};
use unicode_normalization::UnicodeNormalization;

use crate::discover::stem;

/// What a column of paths may be called.
pub(super) const PATH_COLUMNS: &[&str] =
    &["path", "file", "filename", "filepath", "trace", "capture", "pcap", "pattern"];

#[derive(Debug, Clone, Default)]
pub(super) struct PathTable<T> {
    paths: HashMap<String, T>,
    patterns: Vec<(GlobMatcher, T)>,
}

/// macOS writes an accent apart from its letter in file names, and keyboards write them as one.
pub(super) fn normal_path(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches("./").trim_end_matches('/').nfc().collect()
}

/// A path, then each ending of it that starts after a slash.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]))
}

impl<T: Clone + PartialEq> PathTable<T> {
    pub fn add(&mut self, path: String, value: T) -> Result<(), String> {
        if path.contains(['*', '?']) {
            let pattern = GlobBuilder::new(&path).case_insensitive(true).build().map_err(|error| error.to_string())?;
            self.patterns.push((pattern.compile_matcher(), value));
        } else if self.paths.insert(path.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(format!("{path} has two different rows; keep one"));
        }
        Ok(())
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.paths.values().chain(self.patterns.iter().map(|(_, value)| value))
    }

    /// The first row for a file or a trace in it that `accept` takes: by the longest ending of its path, its bare name,
    /// a pattern, or a folder.
    pub fn find(&self, file: &Path, own_name: &str, mut accept: impl FnMut(&T) -> bool) -> Option<&T> {
        let own_name: &str = &own_name.nfc().collect::<String>();
        let whole = normal_path(&std::path::absolute(file).unwrap_or_default().to_string_lossy());
        let (given, named) = (normal_path(&file.to_string_lossy()), super::full_name(&whole, own_name));
        let bare = format!("{}/{}", whole.rsplit_once('/').unwrap_or_default().0, stem(&whole));
        let names = endings(&named).chain([own_name]).chain(endings(&whole)).chain([&*given]).chain(endings(&bare));
        let patterns = self.patterns.iter().filter(|(pattern, _)| endings(&given).any(|end| pattern.is_match(end)));
        let folders = whole.rmatch_indices('/').flat_map(|(at, _)| endings(&whole[..at]));
        let row = |name: &str| self.paths.get(name);
        let mut rows = names.filter_map(row).chain(patterns.map(|(_, value)| value)).chain(folders.filter_map(row));
        rows.find(|value| accept(value))
    }
}
