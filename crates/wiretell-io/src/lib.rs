//! Bytes to packets, flows and traces, and back.

pub mod capture;
mod content;
mod discover;
mod error;
pub mod read;
mod text;
pub mod write;

pub use self::discover::{Source, digest, discover, stem};
pub use self::error::{Fault, FileError};
