use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A file that was left out, or read only in part.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The file's path below the data set's folder.
    pub file: String,
    /// What is wrong with it.
    pub problem: String,
}

/// The account of what was read: packets read = packets used + packets skipped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intake {
    /// Files read, by format.
    pub files: BTreeMap<String, usize>,
    /// Packets in those files.
    pub packets_read: u64,
    /// Packets left out, by reason.
    pub packets_skipped: BTreeMap<String, u64>,
    /// Files that were left out, or read only in part.
    pub problems: Vec<Problem>,
    /// Choices made in reading that the user should know of.
    pub notes: Vec<String>,
}

impl Intake {
    /// Counts packets as left out.
    pub fn skip(&mut self, reason: &str, packets: usize) {
        match self.packets_skipped.get_mut(reason) {
            Some(count) => *count += packets as u64,
            None => self.packets_skipped.extend((packets > 0).then(|| (reason.to_owned(), packets as u64))),
        }
    }

    /// Packets that were read and not left out.
    pub fn packets_used(&self) -> u64 {
        self.packets_read - self.packets_skipped.values().sum::<u64>()
    }

    /// Names a file and what is wrong with it.
    pub fn problem(&mut self, file: &str, problem: impl ToString) {
        self.problems.push(Problem { file: file.to_owned(), problem: problem.to_string() });
    }

    /// Adds another account to this one.
    pub fn merge(&mut self, other: Self) {
        other.files.into_iter().for_each(|(format, count)| *self.files.entry(format).or_default() += count);
        other.packets_skipped.iter().for_each(|(reason, &count)| self.skip(reason, count as usize));
        self.packets_read += other.packets_read;
        self.problems.extend(other.problems);
        self.notes.extend(other.notes);
    }
}
