//! Opens a file, undoes its compression, and tells its kind from its first bytes.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use crate::Fault;
use crate::capture::is_capture;
use crate::discover::STDIN;

/// The most bytes of a text or `.npz` file, after decompression. Captures stream and have no limit.
pub(crate) const MAX_LOADED_BYTES: u64 = 4 << 30;
const HEAD_BYTES: u64 = 4096;

pub(crate) enum Content {
    Capture(Box<dyn Read>),
    Zip(Vec<u8>),
    /// Bytes for [`decode`], which then need not copy them.
    Text(Vec<u8>),
}

fn head_of(reader: &mut dyn Read) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    match reader.take(HEAD_BYTES).read_to_end(&mut head) {
        // A compressed stream that is cut short fails again on the next read, once its start has been used.
        Err(error) if head.is_empty() => Err(error),
        _ => Ok(head),
    }
}

pub(crate) fn open(path: &Path) -> Result<Content, Fault> {
    let (mut reader, size): (Box<dyn Read>, u64) = if path.as_os_str() == STDIN {
        (Box::new(std::io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let mut head = head_of(&mut reader)?;
    match head[..] {
        [0x1f, 0x8b, ..] => {
            reader = Box::new(flate2::read::MultiGzDecoder::new(Cursor::new(std::mem::take(&mut head)).chain(reader)))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            reader = Box::new(zstd::Decoder::new(Cursor::new(std::mem::take(&mut head)).chain(reader))?);
        }
        _ => {}
    }
    if head.is_empty() {
        head = head_of(&mut reader)?;
    }
    if is_capture(&head) {
        return Ok(Content::Capture(Box::new(Cursor::new(head).chain(reader))));
    }
    let is_zip = head.starts_with(b"PK\x03\x04");
    if head.is_empty() {
        return Err(Fault::content("the file is empty"));
    } else if head.starts_with(b"PAR1") {
        return Err(Fault::content("Parquet is written but not read; use CSV or .npz"));
    } else if !is_zip && decode(&head).contains('\0') {
        return Err(Fault::content("not a capture, a trace or a table"));
    }
    let too_large = || {
        Fault::content(format!("over the limit of {} GiB for a text or .npz file; divide it", MAX_LOADED_BYTES >> 30))
    };
    if size > MAX_LOADED_BYTES {
        return Err(too_large());
    }
    head.reserve(size as usize);
    if reader.take(MAX_LOADED_BYTES).read_to_end(&mut head)? as u64 == MAX_LOADED_BYTES {
        return Err(too_large());
    }
    Ok(if is_zip { Content::Zip(head) } else { Content::Text(head) })
}

/// UTF-8, unless a byte-order mark says otherwise.
pub(crate) fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Opens a table that users write. A name that cannot be decoded would silently match nothing, so it is refused.
pub(crate) fn open_text(path: &Path) -> Result<String, Fault> {
    let Content::Text(bytes) = open(path)? else { return Err(Fault::content("not a text table; save it as CSV")) };
    let text = decode(&bytes).into_owned();
    match text.find(char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(Fault::Line {
            line: 1 + text[..at].matches('\n').count(),
            reason: "not UTF-8; save the file as UTF-8".into(),
        }),
        None => Ok(text),
    }
}
