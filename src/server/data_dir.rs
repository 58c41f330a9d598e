//! The data folder, and the lock that keeps it to one process at a time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::endpoints;
use crate::backup;
use crate::config::settings::Settings;
use crate::support::files;

/// A process that was just killed needs a moment to release the lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let data_dir = Self::open_for_restore(settings).await?;
        backup::check_not_half_restored(&data_dir.path)?;
        Ok(data_dir)
    }

    pub async fn open_for_restore(settings: &Settings) -> Result<Self> {
        let path = settings.data_dir()?;
        let shown = path.display();
        files::create_dir_durably(&path)
            .with_context(|| format!("cannot create the data folder {shown}"))?;
        let lock = files::lock(&path.join("lock"), LOCK_PATIENCE).await?;
        let lock = lock.with_context(|| {
            format!("another spanhouse is using {shown}: stop it, or choose another --data-dir")
        })?;
        fs::remove_file(path.join(endpoints::FILE_NAME)).ok();
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        fs::remove_file(self.path.join(endpoints::FILE_NAME)).ok();
    }
}
