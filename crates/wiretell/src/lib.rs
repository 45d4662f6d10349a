//! The command line, as a library. The crates `wiretell-audit`, `wiretell-defense` and `wiretell-attack` hold its parts.
//!
//! ```
//! assert_eq!(wiretell::run(["wiretell", "list"].map(Into::into)), 0);
//! ```

mod args;
mod call;
mod checkpoints;
mod commands;
mod console;
mod defenses;
mod encoders;
mod load;
mod output;
mod study;
mod workbench;

pub use self::call::{Caller, Keep, Reply};

/// Runs one command and gives its exit status: 0 done, 1 bad input, 2 bad usage.
pub fn run(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    Caller::default().run(arguments)
}
