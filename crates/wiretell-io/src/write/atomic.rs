use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::{Fault, FileError};

/// A hidden name beside `path`, with the permissions that a plain new file or folder would get.
fn beside(path: &Path, mode: u32) -> Result<(tempfile::Builder<'static, 'static>, &Path), Fault> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".wiretell-");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    let _ = mode;
    Ok((builder, folder))
}

/// Who may read a file, and whether it may take the place of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// As for any new file.
    Usual,
    /// On Unix, its owner alone, from its first byte on.
    Secret {
        /// Whether an earlier file may be lost.
        may_replace: bool,
    },
}

/// Writes a file under a temporary name, and gives it its own once it is whole and on the disk.
pub fn write_file<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<T, Fault>,
) -> Result<T, FileError> {
    Access::Usual.write_file(path, write)
}

impl Access {
    /// As [`write_file`].
    pub fn write_file<T>(
        self,
        path: &Path,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<T, Fault>,
    ) -> Result<T, FileError> {
        let attempt = || {
            if path.metadata().is_ok_and(|existing| !existing.is_file()) {
                return Err(Fault::content("it exists and is not a plain file; name a file to write"));
            }
            let (builder, folder) = beside(path, if self == Self::Usual { 0o666 } else { 0o600 })?;
            let (file, temporary) = builder.tempfile_in(folder)?.into_parts();
            let mut writer = BufWriter::with_capacity(1 << 16, file);
            let value = write(&mut writer)?;
            writer.flush()?;
            writer.get_ref().sync_data()?;
            let is_kept = self == Self::Secret { may_replace: false };
            (if is_kept { temporary.persist_noclobber(path) } else { temporary.persist(path) })
                .map_err(|error| error.error)?;
            Ok(value)
        };
        attempt().map_err(|fault| fault.in_file(path))
    }
}

/// Writes a whole file from memory.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    write_file(path, |file| Ok(file.write_all(bytes)?))
}

/// Refuses a folder that holds anything, since old files would mix with the new.
pub fn check_unused(folder: &Path) -> Result<(), FileError> {
    match folder.exists().then(|| folder.read_dir().map(|mut files| files.next())) {
        Some(Err(error)) => Err(Fault::Io(error).in_file(folder)),
        Some(Ok(Some(_))) => Err(Fault::content("the folder is not empty; name a new one").in_file(folder)),
        _ => Ok(()),
    }
}

/// Fills a new folder under a temporary name. `path` must be absent or empty.
pub fn write_folder(path: &Path, fill: impl FnOnce(&Path) -> Result<(), Fault>) -> Result<(), FileError> {
    check_unused(path)?;
    let attempt = || -> Result<(), Fault> {
        let (builder, folder) = beside(path, 0o777)?;
        let temporary = builder.tempdir_in(folder)?;
        fill(temporary.path())?;
        if path.exists() {
            std::fs::remove_dir(path)?;
        }
        Ok(std::fs::rename(temporary.path(), path)?)
    };
    attempt().map_err(|fault| fault.in_file(path))
}

/// Lets `fill` write files into a hidden folder, and moves them into `folder` once all are whole, with `last` last.
pub fn write_together<E: From<FileError>>(
    folder: &Path,
    last: &str,
    fill: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<(), E> {
    let hide = || Ok(beside(&folder.join(last), 0o777)?.0.tempdir_in(folder)?);
    let hidden = hide().map_err(|fault: Fault| fault.in_file(folder))?;
    fill(hidden.path())?;
    let show = || {
        let mut names =
            hidden.path().read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>()?;
        names.sort_by_key(|name| name == last);
        names.iter().try_for_each(|name| std::fs::rename(hidden.path().join(name), folder.join(name)))
    };
    Ok(show().map_err(|error| Fault::Io(error).in_file(folder))?)
}
