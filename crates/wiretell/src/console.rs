//! Results go to standard output; progress and messages go to standard error. A program that calls a command gets
//! them as a [`Reply`] instead.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use serde::Serialize;
use wiretell_core::units::show_duration;
use wiretell_core::{Error, Intake, Interrupt, Result};
use wiretell_io::Fault;
use wiretell_io::write::{Kind, Rows, collect_table, write_table};
use wiretell_report::printable;

use crate::call::{Keep, Reply};
use crate::workbench::locked;

/// Problem files named one by one. `inspect` lists them all.
const PROBLEMS_SHOWN: usize = 20;
/// Words of a command shown between two options.
const WORDS_SHOWN: usize = 12;

pub struct Console {
    json: bool,
    pub keep: Keep,
    reply: Option<Mutex<Reply>>,
    /// The command as a report shows it.
    pub command: String,
    bar: ProgressBar,
    steps_begun: AtomicU64,
    /// Whether a step gives its own time left. Such a step is so much longer than the others that their pace misleads.
    is_detailed: Arc<AtomicBool>,
}

/// Words for a time that is still to come, once it can be told.
pub fn time_left(seconds: f64) -> Option<String> {
    let unit = if seconds > 90.0 { 60.0 } else { 1.0 };
    seconds.is_finite().then(|| format!("about {} left", show_duration((seconds / unit).round().max(1.0) * unit)))
}

/// An argument as it may be shared: without the folders above a path, and quoted for a shell.
fn shareable(argument: &OsString) -> String {
    let text = argument.to_string_lossy();
    let (option, value) = text.split_at(text.find("=/").filter(|_| !text.starts_with('/')).map_or(0, |at| at + 1));
    let name = Some(Path::new(value)).filter(|path| path.is_absolute()).and_then(Path::file_name);
    let text = name.map_or(text.to_string(), |name| format!("{option}.../{}", name.to_string_lossy()));
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_=+:,./%@".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The command without the options that cannot change its results, so that equal results are equal files.
fn shareable_command(arguments: &[OsString]) -> String {
    let (mut words, mut rest) = (vec!["wiretell".to_owned()], arguments.iter().skip(1).map(shareable));
    while let Some(word) = rest.next() {
        match word.trim_start_matches('\'').split('=').next() {
            Some("--threads" | "--out" | "--checkpoints") if !word.contains('=') => drop(rest.next()),
            Some("--threads" | "--out" | "--checkpoints" | "--json") => {}
            _ => words.push(word),
        }
    }
    // A shell pattern can stand for thousands of paths.
    let shortened = |run: &[String]| match run.len().saturating_sub(WORDS_SHOWN) {
        0 => run.join(" "),
        more => format!("{} [and {more} more paths]", run[..WORDS_SHOWN].join(" ")),
    };
    words.chunk_by(|_, next| !next.starts_with("--")).map(shortened).collect::<Vec<_>>().join(" ")
}

impl Console {
    pub fn new(json: bool, arguments: &[OsString]) -> Self {
        // Steps take seconds each, so the whole run's pace says more than the library's recent one.
        let is_detailed = Arc::new(AtomicBool::new(false));
        let is_hidden = is_detailed.clone();
        let left = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let seconds = state.elapsed().as_secs_f64() * f64::from((1.0 - state.fraction()) / state.fraction());
            if !is_hidden.load(Ordering::Relaxed) {
                let _ = write!(out, "{:18} ", time_left(seconds).unwrap_or_default());
            }
        };
        let style = ProgressStyle::with_template("{bar:16} {pos}/{len} {left}{wide_msg}")
            .unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style.with_key("left", left));
        Self {
            json,
            keep: Keep::Nothing,
            reply: None,
            command: shareable_command(arguments),
            bar,
            steps_begun: AtomicU64::new(0),
            is_detailed,
        }
    }

    pub fn keeping(keep: Keep, arguments: &[OsString]) -> Self {
        Self { keep, reply: Some(Mutex::default()), ..Self::new(false, arguments) }
    }

    /// Adds to the reply, if there is one, and says whether there is.
    pub fn reply(&self, add: impl FnOnce(&mut Reply)) -> bool {
        self.reply.as_ref().map(|reply| add(&mut locked(reply))).is_some()
    }

    pub fn into_reply(self) -> Reply {
        self.bar.finish_and_clear();
        self.reply.map(|reply| std::mem::take(&mut *locked(&reply))).unwrap_or_default()
    }

    /// Writes a table to its file, unless it is wanted in memory.
    pub fn write_table<T: Send>(
        &self,
        path: &Path,
        columns: &[(&str, Kind)],
        parts: usize,
        fill: impl Fn(usize, &mut Rows) -> T + Sync,
        check: impl FnOnce(&[T]) -> Result<(), Fault>,
    ) -> Result<()> {
        if self.keep != Keep::Table {
            return Ok(write_table(path, columns, parts, fill, check)?);
        }
        let values =
            collect_table(columns.len(), parts, fill, check).map_err(|fault| Error::Input(fault.to_string()))?;
        self.reply(|reply| {
            reply.table =
                columns.iter().zip(values).map(|(&(name, kind), values)| (name.into(), kind, values)).collect()
        });
        Ok(())
    }

    /// Starts a bar over things that [`Self::tick`] counts.
    pub fn count(&self, what: &str, total: usize) {
        self.plan(total);
        self.bar.set_message(what.to_owned());
    }

    pub fn tick(&self) {
        Interrupt::check();
        self.bar.inc(1);
    }

    pub fn say(&self, message: &str) {
        self.bar.finish_and_clear();
        self.aside(message);
    }

    /// Names the files that were left out or read in part.
    pub fn warn_of(&self, intake: &Intake) {
        intake
            .problems
            .iter()
            .take(PROBLEMS_SHOWN)
            .for_each(|problem| self.say(&format!("warning: {}: {}", problem.file, problem.problem)));
        if let more @ 1.. = intake.problems.len().saturating_sub(PROBLEMS_SHOWN) {
            self.say(&format!("warning: and {more} more files; `wiretell inspect` lists them all"));
        }
    }

    /// Prints a result: as JSON if that was asked for, and otherwise as `text` gives it.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.bar.finish_and_clear();
        if let Some(reply) = &self.reply {
            let (json, mut reply) = (crate::output::json(value)?, locked(reply));
            (reply.json, reply.text) = (json, text());
            return Ok(());
        }
        let text = if self.json { crate::output::json(value)? } else { text() };
        match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Input(format!("standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Reports a failure, and gives the exit status.
    pub fn fail(&self, failure: &Error) -> u8 {
        let (status, message) = match failure {
            Error::Input(message) => (1, message),
            Error::Usage(message) => (2, message),
        };
        self.say(&format!("error: {message}"));
        status
    }

    /// Starts a bar over the steps of a job.
    pub fn plan(&self, steps: usize) {
        self.bar.reset();
        self.bar.set_length(steps as u64);
        self.steps_begun.store(0, Ordering::Relaxed);
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(500));
        }
    }

    /// A step begins, and the one before it has ended.
    pub fn step(&self, what: &str) {
        Interrupt::check();
        self.bar.set_position(self.steps_begun.fetch_add(1, Ordering::Relaxed));
        self.bar.set_message(printable(what));
    }

    /// Says how a long step is going: on the bar or, where there is none and `is_logged`, in a line.
    pub fn detail(&self, how: &str, is_logged: bool) {
        Interrupt::check();
        self.is_detailed.store(true, Ordering::Relaxed);
        self.bar.set_message(printable(how));
        if is_logged && self.bar.is_hidden() {
            self.aside(how);
        }
    }

    /// Says something while the bar goes on.
    pub fn aside(&self, message: &str) {
        if !self.reply(|reply| reply.warnings.extend(message.strip_prefix("warning: ").map(printable))) {
            self.bar.suspend(|| writeln!(std::io::stderr(), "{}", printable(message)).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_command_loses_its_folders_and_keeps_its_words_as_text() {
        let words = [
            "/bin/wiretell",
            "audit",
            "sites",
            "a; b",
            "--threads",
            "2",
            "--labels=/home/me/l.csv",
            "--out=x",
            "--seed",
            "3",
        ];
        assert_eq!(
            shareable_command(&words.map(OsString::from)),
            "wiretell audit sites 'a; b' --labels=.../l.csv --seed 3"
        );
        assert!(shareable_command(&vec![OsString::from("x"); 100]).ends_with("x [and 88 more paths]"));
    }
}
