//! Taking records off the disk ahead of time, for an erasure.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::appender::AppendError;
use super::disk::SystemDisk;
use super::handle::{Journal, NotStored};
use super::segment::{self, JournalRecord};
use crate::support::files;

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error(transparent)]
    Disk(#[from] AppendError),
    #[error(transparent)]
    NotStored(#[from] NotStored),
}

impl Journal {
    /// Returns once no segment, spare or not, holds a record that was acknowledged before the call.
    pub async fn drop_stored(&self, patience: Duration) -> Result<(), EraseError> {
        self.trim().await?;
        self.wait_stored(self.acknowledged(), patience).await?;
        Ok(self.trim().await?)
    }

    /// Like [`Self::drop_stored`], for every file of the journal. Nobody can tell whose bytes a
    /// `.damaged` file has, so all of those go. Returns how many.
    pub async fn erase(&self, patience: Duration) -> Result<u64, EraseError> {
        self.drop_stored(patience).await?;
        let removed = self.remove_damaged();
        Ok(removed.map_err(|error| AppendError::Disk(error.to_string()))?)
    }

    fn remove_damaged(&self) -> io::Result<u64> {
        let (disk, dir, mut removed) = (&self.shared.disk, &self.shared.dir, 0);
        for name in disk.list(dir)? {
            let path = dir.join(name);
            if path.extension().is_some_and(|it| it == segment::DAMAGED) {
                disk.remove(&path)?;
                disk.sync_dir(dir)?;
                tracing::warn!(path = %path.display(), "deleted damaged bytes for an erasure");
                removed += 1;
            }
        }
        Ok(removed)
    }
}

/// Changes a file of records that is no segment, atomically. It is deleted if no record is left.
/// `change` returns whether it changed any, and so does this.
pub fn rewrite_file(
    path: &Path,
    change: impl FnOnce(&mut Vec<JournalRecord>) -> anyhow::Result<bool>,
) -> anyhow::Result<bool> {
    let id = segment::read_id(&SystemDisk, path)?;
    let (mut records, _) = segment::read_file(path, 0)?;
    if !change(&mut records)? {
        return Ok(false);
    }
    if records.is_empty() {
        std::fs::remove_file(path)?;
        path.parent().map_or(Ok(()), files::sync_dir)?;
    } else {
        files::fill_atomically(path, |file| segment::write_file(id, &records, file))?;
    }
    Ok(true)
}
