//! Maybenot machines in a text file.

use std::path::Path;

use crate::{Fault, FileError};

/// The machines that a file holds in Maybenot's own notation. Quotes, commas, titles and lines after `#` are passed over.
pub fn read_machines(path: &Path) -> Result<Vec<String>, FileError> {
    const SHORTEST: usize = 24;
    let text = super::read_text(path)?;
    let lines = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)));
    // Any long word is taken, so that a machine which is damaged or wrapped is refused and not left out.
    let machines: Vec<String> =
        words.filter(|word| word.len() >= SHORTEST || word.starts_with("02e")).map(String::from).collect();
    match machines.iter().position(|machine| !machine.starts_with("02e")) {
        None if machines.is_empty() => Err(Fault::content("it holds no machine; each is a line that starts with 02e")),
        None => Ok(machines),
        Some(nth) => {
            Err(Fault::content(format!("machine {} does not start with 02e, as those of Maybenot 2 do", nth + 1)))
        }
    }
    .map_err(|fault| fault.in_file(path))
}
