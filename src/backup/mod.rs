//! Backups of the embedded store, taken while it serves.

pub mod archive;
mod restore;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, mem};

use anyhow::Context;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::{block_in_place, spawn_blocking};

pub use restore::{check_not_half_restored, restore};

use crate::clickhouse;
use crate::config::projects::project_dir;
use crate::ingest::AnyPipeline;
use crate::state::Store;
use crate::support::files;
use crate::{engine, journal};

/// In the data folder: hard links to the files of the backup that is being sent.
const STAGE: &str = "backing-up";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another backup is under way")]
    Busy,
    #[error(transparent)]
    NotStored(#[from] journal::NotStored),
    #[error(transparent)]
    ClickHouse(#[from] clickhouse::Error),
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}

/// Where backups are put together. All projects share it, as they do the engine's folder.
pub struct Stage {
    data_dir: PathBuf,
    turn: Arc<Mutex<()>>,
}

impl Stage {
    pub fn new(data_dir: &Path) -> Arc<Self> {
        // A kill may have left these, and they would keep deleted data on the disk.
        fs::remove_dir_all(data_dir.join(STAGE)).ok();
        engine::snapshot::clear(data_dir);
        let (data_dir, turn) = (data_dir.to_owned(), Arc::default());
        Arc::new(Self { data_dir, turn })
    }
}

/// Those of one project.
pub struct Backups {
    stage: Arc<Stage>,
    /// The project's, from the data folder.
    dir: PathBuf,
    state: Store,
    /// Without those that are routed to another ClickHouse.
    pipelines: Vec<Arc<AnyPipeline>>,
}

/// A point-in-time snapshot, made of hard links. It takes disk space only as the live store
/// diverges from it.
pub struct Snapshot {
    stage: PathBuf,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Backups {
    /// `state` is that of the embedded ClickHouse.
    pub fn new(
        stage: Arc<Stage>,
        project: &str,
        state: Store,
        mut pipelines: Vec<Arc<AnyPipeline>>,
    ) -> Self {
        let database = |clickhouse: &clickhouse::ClickHouse| clickhouse.location().to_string();
        pipelines.retain(|it| database(it.clickhouse()) == database(&state.clickhouse));
        Self {
            stage,
            dir: project_dir(project),
            state,
            pipelines,
        }
    }

    /// The snapshot has every write that was acknowledged before the call, and each transaction
    /// either whole or not at all. Meanwhile new writes are still acknowledged, and wait in the
    /// journals.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let turn = self.stage.turn.clone().try_lock_owned();
        let snapshot = Snapshot {
            stage: self.stage.data_dir.join(STAGE),
            turn: Some(turn.map_err(|_| Error::Busy)?),
        };
        files::create_dir_durably(&snapshot.stage).context("cannot begin a backup")?;
        let patience = self.state.options.wait_timeout;
        let mut paused = Vec::new();
        for pipeline in &self.pipelines {
            paused.push(pipeline.pause(patience).await?);
        }
        let _state = self.state.journal.pause(patience).await?;
        let frozen = engine::snapshot::freeze(&self.state.clickhouse).await?;
        block_in_place(|| {
            frozen.move_out(&self.stage.data_dir, &snapshot.stage)?;
            let mut pipelines = self.pipelines.iter();
            pipelines.try_for_each(|pipeline| {
                pipeline.link_dead_letters(&snapshot.stage.join(&self.dir))
            })
        })
        .context("cannot gather the files of a backup")?;
        Ok(snapshot)
    }
}

impl Snapshot {
    /// Blocking. The next backup is allowed to start by the time that this one's last bytes are
    /// written.
    pub fn write_to(mut self, out: impl Write) -> io::Result<()> {
        let unfinished = archive::pack(&self.stage, out)?;
        fs::remove_dir_all(&self.stage)?;
        self.turn = None;
        unfinished.finish()?.flush()
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some(turn) = self.turn.take() {
            let stage = mem::take(&mut self.stage);
            spawn_blocking(move || {
                fs::remove_dir_all(stage).ok();
                drop(turn);
            });
        }
    }
}
