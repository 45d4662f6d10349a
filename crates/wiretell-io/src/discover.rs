//! Finds the files below the paths that a user names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use wiretell_core::natural_order;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::{Fault, FileError};

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";
/// The file in which IoT Sentinel and LSIF give the address of a folder's device.
pub(crate) const DEVICE_ADDRESS_FILE: &str = "_iotdevice-mac.txt";

/// A file to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// Where it is.
    pub path: PathBuf,
    /// Its path below the deepest folder that holds all the files, with `/` between the parts.
    pub name: String,
}

impl Source {
    /// The folders in its name, outermost first.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &str> {
        self.name.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'))
    }
}

/// The last part of a name, without the endings that only say its format.
pub fn stem(name: &str) -> &str {
    const ENDINGS: [&str; 14] =
        ["gz", "zst", "zstd", "cell", "txt", "csv", "tsv", "log", "dat", "trace", "npz", "pcap", "pcapng", "cap"];
    let mut stem = name.rsplit('/').next().unwrap_or(name);
    while let Some((rest, _)) =
        stem.rsplit_once('.').filter(|(_, end)| ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(end)))
    {
        stem = rest;
    }
    stem
}

/// What operating systems and editors leave behind, and notes for people.
fn is_litter(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_note = |word: &str| {
        name.strip_prefix(word).is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-'))
    };
    name.starts_with(['.', '~'])
        || name.ends_with(['~', '\r'])
        || [".md", ":zone.identifier"].iter().any(|ending| name.ends_with(ending))
        || ["thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "system volume information", DEVICE_ADDRESS_FILE]
            .contains(&&*name)
        || ["readme", "license", "licence"].into_iter().any(is_note)
}

/// The folder of an earlier run's results holds no traces.
fn is_results(folder: &Path) -> bool {
    let is_study = || {
        folder
            .join("cells")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|own| own.path().extension() == Some("cell".as_ref()))
    };
    (folder.join("results.json").exists() && folder.join("report.html").exists()) || is_study()
}

/// Lists each file below `paths` once, in natural order, leaving out litter and the files in `except`.
pub fn discover(paths: &[PathBuf], except: &[&Path]) -> Result<Vec<Source>, FileError> {
    let except: Vec<PathBuf> = except.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut found: Vec<(PathBuf, PathBuf)> = Vec::new();
    for path in paths.iter().filter(|path| path.as_os_str() != STDIN) {
        // A file keeps the name that the user knows it by, even if it is a link.
        let whole =
            if path.is_dir() { path.canonicalize() } else { path.metadata().and_then(|_| std::path::absolute(path)) };
        let whole = whole.map_err(|error| Fault::Io(error).in_file(path))?;
        let wanted = |entry: &walkdir::DirEntry| {
            let is_own = entry.file_type().is_dir() && is_results(entry.path());
            entry.depth() == 0 || !(is_litter(&entry.file_name().to_string_lossy()) || is_own)
        };
        for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(wanted) {
            let file = match &entry {
                Ok(entry) if entry.file_type().is_file() || (entry.depth() == 0 && !entry.file_type().is_dir()) => {
                    entry.path()
                }
                // What cannot be listed is named when it fails to open.
                Err(error) if error.loop_ancestor().is_none() => error.path().unwrap_or(path),
                _ => continue,
            };
            let below = file.strip_prefix(path).unwrap_or(file);
            found.push((file.to_owned(), if below.as_os_str().is_empty() { whole.clone() } else { whole.join(below) }));
        }
    }
    found.retain(|(_, whole)| !except.contains(whole));
    let mut root = found.first().and_then(|(_, whole)| whole.parent()).map(Path::to_owned).unwrap_or_default();
    for (_, whole) in &found {
        while !whole.starts_with(&root) && root.pop() {}
    }
    let source = |(path, whole): (PathBuf, PathBuf)| {
        let parts: Vec<_> =
            whole.strip_prefix(&root).unwrap_or(&whole).iter().map(|part| part.to_string_lossy()).collect();
        Source { name: parts.join("/"), path }
    };
    let mut sources: Vec<Source> = found.into_iter().map(source).collect();
    sources.par_sort_by(|a, b| natural_order(&a.name, &b.name));
    sources.dedup_by(|a, b| a.name == b.name && a.path.file_name() == b.path.file_name());
    if paths.iter().any(|path| path.as_os_str() == STDIN) {
        sources.push(Source { path: STDIN.into(), name: "stdin".into() });
    }
    match (sources.is_empty(), paths.first()) {
        (true, Some(path)) => Err(Fault::content("there are no files in this folder").in_file(path)),
        _ => Ok(sources),
    }
}

/// A hash of some files' names and contents, and of the address files beside them. A file that cannot be read counts as such.
pub fn digest(sources: &[Source]) -> u128 {
    let of_file = |path: &Path| {
        let mut hash = Xxh3Default::new();
        std::io::copy(
            &mut BufReader::with_capacity(1 << 16, File::open(path).ok().filter(|_| path.is_file())?),
            &mut hash,
        )
        .ok()?;
        Some(hash.digest128())
    };
    let folders: BTreeSet<&Path> = sources.iter().filter_map(|source| source.path.parent()).collect();
    let addresses: Vec<_> = folders.into_iter().map(|folder| of_file(&folder.join(DEVICE_ADDRESS_FILE))).collect();
    let files: Vec<_> = sources.par_iter().map(|source| (&source.name, of_file(&source.path))).collect();
    xxh3_128(format!("{:?}", (files, addresses)).as_bytes())
}
