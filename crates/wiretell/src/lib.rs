//! The command line, as a library.

mod args;
mod checkpoints;
mod commands;
mod console;
mod defenses;
mod encoders;
mod load;
mod output;
mod workbench;

use std::ffi::OsString;

use clap::Parser;
use wiretell_core::Error;

use self::args::Cli;
use self::checkpoints::Checkpoints;
use self::console::Console;
use self::workbench::Workbench;

/// Runs one command and gives its exit status: 0 done, 1 bad input, 2 bad usage.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let console = Console::new(cli.json, &arguments);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).build();
    let outcome = pool.map_err(|error| Error::Usage(format!("--threads: {error}"))).and_then(|pool| {
        let checkpoints = cli.checkpoints.or_else(|| Checkpoints::default_folder(cli.command.output_folder()));
        let workbench = Workbench::new(&console, cli.device, checkpoints)?;
        pool.install(|| commands::run(cli.command, cli.seed.map(wiretell_core::Seed), &workbench))?;
        workbench.clear_checkpoints();
        Ok(())
    });
    outcome.map_or_else(|failure| console.fail(&failure), |()| 0)
}
