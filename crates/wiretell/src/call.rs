//! Runs a command for another program, which gets its results in place of a terminal.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use wiretell_audit::Plugins;
use wiretell_core::{Dataset, Error, Interrupt, Result, Seed};
use wiretell_io::write::{Column, Kind};

use crate::args::Cli;
use crate::checkpoints::Checkpoints;
use crate::console::Console;
use crate::output::Delivered;
use crate::workbench::Workbench;

/// What `extract` is to keep in memory. It then writes nothing to its `--output`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Keep {
    /// Nothing.
    #[default]
    Nothing,
    /// The table.
    Table,
    /// The samples of `extract traces`.
    Dataset,
}

/// How a program runs commands.
#[derive(Default, Clone)]
pub struct Caller {
    /// Its own attacks and defenses, which SPECs can name.
    pub plugins: Plugins,
    /// What to keep in memory.
    pub keep: Keep,
    /// Stops a command.
    pub interrupt: Interrupt,
    /// The file that holds this code, unless that is the running program. A study's cells are known by its hash.
    pub code: Option<PathBuf>,
}

/// What a command has to say.
#[derive(Default)]
pub struct Reply {
    /// What `--json` would print.
    pub json: String,
    /// What would be printed without it.
    pub text: String,
    /// Its warnings.
    pub warnings: Vec<String>,
    /// The columns of [`Keep::Table`], by name.
    pub table: Vec<(String, Kind, Column)>,
    /// The samples of [`Keep::Dataset`].
    pub dataset: Option<Dataset>,
    pub(crate) results: Option<Arc<dyn Delivered>>,
}

impl Reply {
    /// The page that `--out` would hold, if the command has one.
    pub fn html(&self) -> Option<String> {
        self.results.as_ref()?.page().html().ok()
    }
}

impl Caller {
    /// Runs a command, whose first argument is the program's name, and keeps what it would print.
    ///
    /// ```
    /// let words = "wiretell demo devices --defense pad".split(' ');
    /// let reply = wiretell::Caller::default().call(words.map(Into::into))?;
    /// assert!(reply.text.contains("Sizes and times leak which device it is"));
    /// # Ok::<(), wiretell_core::Error>(())
    /// ```
    pub fn call(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<Reply> {
        let arguments: Vec<OsString> = arguments.into_iter().collect();
        let console = Console::keeping(self.keep, &arguments);
        self.execute(&parse(&arguments).map_err(usage)?, &console)?;
        Ok(console.into_reply())
    }

    /// Runs a command as a terminal would, and gives its exit status: 0 done, 1 bad input, 2 bad usage.
    pub fn run(&self, arguments: impl IntoIterator<Item = OsString>) -> u8 {
        let arguments: Vec<OsString> = arguments.into_iter().collect();
        match parse(&arguments) {
            Ok(parsed) => {
                let console = Console::new(parsed.0.json, &arguments);
                self.execute(&parsed, &console).map_or_else(|failure| console.fail(&failure), |()| 0)
            }
            Err(error) => {
                let _ = error.print();
                error.exit_code() as u8
            }
        }
    }

    fn execute(&self, (cli, matches): &(Cli, clap::ArgMatches), console: &Console) -> Result<()> {
        let job = || {
            let checkpoints =
                cli.checkpoints.clone().or_else(|| Checkpoints::default_folder(cli.command.output_folder().as_deref()));
            let workbench = Workbench::new(console, self, cli.device, checkpoints)?;
            crate::commands::run(&cli.command, cli.seed.map(Seed), &workbench)?;
            workbench.clear_checkpoints();
            matches.subcommand_matches("audit").map_or(Ok(()), crate::study::write_repeat)
        };
        self.interrupt.run(cli.threads.map_or(0, usize::from), job)
    }
}

pub(crate) fn parse(arguments: &[OsString]) -> Result<(Cli, clap::ArgMatches), clap::Error> {
    let matches = Cli::command().try_get_matches_from(arguments)?;
    Ok((Cli::from_arg_matches(&matches)?, matches))
}

/// A refusal of the arguments, without the advice that only a terminal can follow.
pub(crate) fn usage(error: clap::Error) -> Error {
    let text = error.to_string();
    let lines =
        text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    Error::Usage(lines.collect::<Vec<_>>().join(" ").trim_start_matches("error: ").into())
}
