//! The table behind `--labels`: a path or an address, a label, and perhaps a group and a side.

use std::path::Path;

use foldhash::HashMap;
use wiretell_core::{Recording, Side, folded};

use super::paths::{PATH_COLUMNS, PathTable, normal_path};
use crate::capture::Address;
use crate::text::{Cells, Header, Table, lines};
use crate::{Fault, FileError, content};

/// What one row says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Assignment {
    pub label: Option<String>,
    pub group: Option<String>,
    pub side: Option<Side>,
}

impl Assignment {
    /// Overrides what it speaks of.
    pub fn apply(&self, recording: &mut Recording) {
        recording.label = self.label.clone().or(recording.label.take());
        recording.group = self.group.clone().or(recording.group.take());
        recording.side = self.side.or(recording.side);
    }
}

/// A label table.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    paths: PathTable<Assignment>,
    pub(super) addresses: Vec<(Address, Assignment)>,
    spellings: Spellings,
}

/// What a column of labels may be called.
pub(super) const LABEL_COLUMNS: &[&str] =
    &["label", "class", "device", "devicename", "site", "website", "app", "application", "name", "listofdevices"];

/// The first spelling of each label, by its lower case in one Unicode form.
#[derive(Debug, Clone, Default)]
pub(super) struct Spellings(HashMap<String, String>);

impl Spellings {
    fn spelt(&mut self, label: &str) -> Option<String> {
        (!label.is_empty()).then(|| self.0.entry(folded(label)).or_insert_with(|| label.to_owned()).clone())
    }

    /// What a row says in its columns of label, group and side.
    pub fn assignment(&mut self, row: &Cells, [label, group, split]: [Option<usize>; 3]) -> Result<Assignment, String> {
        let group = Some(row.name(group).to_lowercase()).filter(|group| !group.is_empty());
        Ok(Assignment { label: self.spelt(row.name(label)), group, side: side(row.get(split))? })
    }
}

pub(super) fn side(text: &str) -> Result<Option<Side>, String> {
    match &*text.to_lowercase() {
        "" => Ok(None),
        // Attacks draw their own validation folds from the training side.
        "train" | "training" | "valid" | "validation" | "val" => Ok(Some(Side::Train)),
        "test" | "testing" => Ok(Some(Side::Test)),
        _ => Err(format!("split is {text:?}; write `train` or `test`")),
    }
}

struct Columns {
    path: Option<usize>,
    addresses: [Option<usize>; 2],
    label: Option<usize>,
    group: Option<usize>,
    side: Option<usize>,
}

impl Columns {
    fn find(header: &Header) -> Option<Self> {
        let columns = Self {
            path: header.find(PATH_COLUMNS),
            addresses: [
                header.find(&["mac", "macaddress", "address", "macaddr"]),
                header.find(&["ip", "ipaddress", "ipaddr"]),
            ],
            label: header.find(LABEL_COLUMNS),
            group: header.find(&["group"]),
            side: header.find(&["split", "side"]),
        };
        let has_key = columns.path.or(columns.addresses[0]).or(columns.addresses[1]).is_some();
        (has_key && columns.label.or(columns.group).or(columns.side).is_some()).then_some(columns)
    }
}

/// Whether a text has the header of a label table, and no column of times.
pub(super) fn is_label_table(text: &str) -> bool {
    Table::find(text, |header| Columns::find(header).filter(|_| header.find(&["time"]).is_none())).is_some()
}

impl Labels {
    /// Reads a label table, or a device list such as UNSW's.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        content::open_text(path).and_then(|text| Self::parse(&text)).map_err(|fault| fault.in_file(path))
    }

    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        // UNSW's list aligns its columns with runs of tabs and spaces, so its cells are not under their names.
        let is_aligned = lines(text)
            .take(5)
            .any(|line| line.to_lowercase().starts_with("list of devices") && !line.contains([',', ';']));
        let mut labels = Self::default();
        match Table::find(text, Columns::find).filter(|_| !is_aligned) {
            Some((table, columns)) => labels.read_table(&table, &columns)?,
            None => labels.read_device_list(text)?,
        }
        if labels.paths.values().next().is_none() && labels.addresses.is_empty() {
            return Err(Fault::content("no labels found; the header must name `path` or `address`, and `label`"));
        }
        Ok(labels)
    }

    fn read_table(&mut self, table: &Table, columns: &Columns) -> Result<(), Fault> {
        table.rows(|row| {
            let assignment = self.spellings.assignment(row, [columns.label, columns.group, columns.side])?;
            let path = normal_path(row.name(columns.path));
            let address = columns.addresses.iter().map(|&column| row.get(column)).find(|text| !text.is_empty());
            match address {
                // A row with both is known by its MAC: its IP address may be another device's tomorrow.
                Some(address) if path.is_empty() => self.add_address(address.parse()?, assignment),
                _ if path.is_empty() => Ok(()),
                _ => self.paths.add(path, assignment),
            }
        })
    }

    /// Lines with a MAC address among their words, and the name before it or, failing that, after it.
    fn read_device_list(&mut self, text: &str) -> Result<(), Fault> {
        let is_gap = |c: char| c.is_whitespace() || ",;|\"".contains(c);
        for (index, line) in lines(text).enumerate() {
            let mut words = line.split(is_gap).filter(|word| word.contains([':', '-', '.']));
            let Some((word, mac)) = words.find_map(|word| Some((word, word.parse().ok()?))) else { continue };
            let (before, after) = line.split_once(word).unwrap_or_default();
            let name = [before, after].into_iter().map(|part| part.trim_matches(is_gap)).find(|name| !name.is_empty());
            let assignment =
                Assignment { label: self.spellings.spelt(name.unwrap_or_default()), ..Assignment::default() };
            self.add_address(Address::Mac(mac), assignment)
                .map_err(|reason| Fault::Line { line: index + 1, reason })?;
        }
        Ok(())
    }

    fn add_address(&mut self, address: Address, assignment: Assignment) -> Result<(), String> {
        match self.addresses.iter().find(|(known, _)| *known == address) {
            Some((_, earlier)) if *earlier != assignment => {
                Err(format!("{address} has two labels; keep one, or label by path"))
            }
            _ if assignment.label.is_none() => Ok(()),
            _ => {
                self.addresses.push((address, assignment));
                Ok(())
            }
        }
    }

    /// Whether some row gives a path a label, so that files without a row have none.
    pub(super) fn labels_paths(&self) -> bool {
        self.paths.values().any(|assignment| assignment.label.is_some())
    }

    /// The row for a file or a trace in it.
    pub(super) fn for_path(&self, file: &Path, own_name: &str) -> Option<&Assignment> {
        self.paths.find(file, own_name, |_| true)
    }
}
