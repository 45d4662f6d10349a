//! The files of models and encoders: a magic line, a format number, and one checksummed zstd frame.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::write_file;
use crate::{Fault, FileError};

const FORMAT: u32 = 1;
/// The most bytes of one, after decompression.
const MAX_BYTES: u64 = 16 << 30;

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stored {
    /// A trained attack, or a checkpoint of one.
    Model,
    /// A pre-trained encoder.
    Encoder,
}

impl Stored {
    /// The word for it, and the command that makes one.
    fn words(self) -> [&'static str; 2] {
        match self {
            Self::Model => ["model", "train"],
            Self::Encoder => ["encoder", "pretrain"],
        }
    }

    fn magic(self) -> Vec<u8> {
        format!("wiretell {}\n", self.words()[0]).into_bytes()
    }

    /// Writes its bytes.
    pub fn write(self, path: &Path, body: &[u8]) -> Result<(), FileError> {
        write_file(path, |file| {
            file.write_all(&self.magic())?;
            file.write_all(&FORMAT.to_le_bytes())?;
            let mut encoder = zstd::Encoder::new(file, 1)?;
            encoder.include_checksum(true)?;
            encoder.write_all(body)?;
            encoder.finish()?;
            Ok(())
        })
    }

    /// Reads what [`Self::write`] wrote.
    pub fn read(self, path: &Path) -> Result<Vec<u8>, FileError> {
        let [what, command] = self.words();
        let attempt = || {
            let (mut file, mut magic, mut format) = (File::open(path)?, self.magic(), [0; 4]);
            if file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut format)).is_err() || magic != self.magic()
            {
                return Err(Fault::content(format!("not a wiretell {what}; `wiretell {command}` makes one")));
            }
            let format = u32::from_le_bytes(format);
            if format != FORMAT {
                return Err(Fault::content(format!(
                    "the {what} has format {format} and this release reads format {FORMAT}; upgrade wiretell"
                )));
            }
            let mut body = Vec::new();
            match zstd::Decoder::new(file)?.take(MAX_BYTES).read_to_end(&mut body) {
                Ok(length) if (length as u64) < MAX_BYTES => Ok(body),
                Ok(_) => Err(Fault::content(format!("the {what} is over the limit of {} GiB", MAX_BYTES >> 30))),
                Err(error) => Err(Fault::content(format!("the {what} is damaged: {error}"))),
            }
        };
        attempt().map_err(|fault| fault.in_file(path))
    }
}
