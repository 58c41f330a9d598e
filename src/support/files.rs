//! Files that several processes share: atomic writes, and locks.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::partial::Draft;

const LOCK_POLL: Duration = Duration::from_millis(20);

/// A reader, or a crash, sees all of the file or none. It gets mode 0600.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    fill_atomically(path, |file| file.write_all(contents))
}

pub fn fill_atomically(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut draft = Draft::new_in(dir, 0o600)?;
    fill(draft.file())?;
    draft.replace(path)?;
    sync_dir(dir)
}

/// Makes the creations, renames and removals in `dir` durable.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

/// Locks `path` until the file is dropped or the process dies. `None` if it stays taken.
pub async fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let cannot = || format!("cannot lock {}", path.display());
    let file = File::create(path).with_context(cannot)?;
    let deadline = Instant::now() + patience;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
        }
    }
}

/// Makes a folder that only its owner can enter, and syncs its parents so that a power cut keeps it.
pub fn create_dir_durably(dir: &Path) -> io::Result<()> {
    let Some(parent) = dir.parent() else {
        return Ok(());
    };
    if dir.exists() {
        // An earlier call may have created the folder and then failed to sync, or been killed. If a
        // parent cannot be synced at all, we did not create the folder in it.
        use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, ReadOnlyFilesystem};
        return sync_dir(parent).or_else(|error| match error.kind() {
            InvalidInput | NotFound | PermissionDenied | ReadOnlyFilesystem => Ok(()),
            _ => Err(error),
        });
    }
    create_dir_durably(parent)?;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    sync_dir(parent)
}
