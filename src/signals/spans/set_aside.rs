//! Batches that ClickHouse refused for good: kept as files until someone replays them.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Error, Spans, blocking};
use crate::journal::{self, NotStored, Origin, Seq};
use crate::support::files;

/// In the data folder.
pub const SET_ASIDE_DIR: &str = "set-aside";
const BATCH: &str = "journal";
const REASON: &str = "reason";
/// Far more than can be set aside between a record being stored and its sender waking up.
const REMEMBERED: usize = 1024;

pub struct SetAside {
    dir: PathBuf,
    budget: u64,
    recent: Mutex<VecDeque<RangeInclusive<Seq>>>,
    replaying: tokio::sync::Mutex<()>,
}

pub struct SetAsideBatch {
    pub path: PathBuf,
    pub bytes: u64,
}

impl SetAsideBatch {
    /// What ClickHouse said.
    pub fn reason(&self) -> String {
        fs::read_to_string(self.path.with_extension(REASON)).unwrap_or_default()
    }
}

impl SetAside {
    pub fn new(dir: PathBuf, budget: u64) -> Self {
        Self {
            dir,
            budget,
            recent: Mutex::default(),
            replaying: tokio::sync::Mutex::default(),
        }
    }

    /// Fails when the folder is full, so that the journal fills and senders are held back.
    pub fn keep(&self, origin: &Origin, reason: &str) -> Result<PathBuf> {
        let used: u64 = self.list()?.iter().map(|batch| batch.bytes).sum();
        let dir = self.dir.display();
        ensure!(
            used < self.budget,
            "{dir} is as large as journal_budget: replay or move its files"
        );
        files::create_dir_durably(&self.dir)?;
        let path = self.dir.join(origin.name()).with_extension(BATCH);
        files::write_atomically(&path.with_extension(REASON), reason.as_bytes())?;
        files::fill_atomically(&path, |file| origin.copy_to(file))?;
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.truncate(REMEMBERED);
        recent.push_front(origin.seqs.clone());
        Ok(path)
    }

    pub fn holds(&self, seq: Seq) -> bool {
        let recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.iter().any(|seqs| seqs.contains(&seq))
    }

    fn list(&self) -> io::Result<Vec<SetAsideBatch>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let mut batches = Vec::new();
        for entry in entries {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == BATCH) {
                let bytes = fs::metadata(&path).map_or(0, |file| file.len());
                batches.push(SetAsideBatch { path, bytes });
            }
        }
        batches.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(batches)
    }
}

impl Spans {
    /// Until the result is dropped, every span that was acknowledged before the call is in
    /// ClickHouse or set aside, and neither place changes.
    pub async fn pause(&self, patience: Duration) -> Result<impl Send, NotStored> {
        let no_replay = tokio::time::timeout(patience, self.set_aside.replaying.lock()).await;
        let no_replay = no_replay.map_err(|_| NotStored)?;
        Ok((no_replay, self.journal.pause(patience).await?))
    }

    /// Gives another data folder hard links to the batches that are set aside.
    pub fn link_set_aside(&self, data_dir: &Path) -> io::Result<()> {
        let target = data_dir.join(SET_ASIDE_DIR);
        for SetAsideBatch { path, .. } in self.set_aside.list()? {
            fs::create_dir_all(&target)?;
            let link = target.join(path.file_name().unwrap_or_default());
            fs::hard_link(&path, &link)?;
            // Only of use to a person, who may have removed it.
            fs::hard_link(path.with_extension(REASON), link.with_extension(REASON)).ok();
        }
        Ok(())
    }

    pub async fn set_aside_batches(self: &Arc<Self>) -> Result<Vec<SetAsideBatch>, Error> {
        let spans = self.clone();
        blocking(move || Ok(spans.set_aside.list()?)).await
    }

    /// Puts every set-aside batch back in the journal, with its old receipt times, and returns how
    /// many there were. One that ClickHouse still refuses is set aside again.
    pub async fn replay_set_aside(self: &Arc<Self>) -> Result<usize, Error> {
        let _turn = self.set_aside.replaying.lock().await;
        let batches = self.set_aside_batches().await?;
        for SetAsideBatch { path, .. } in &batches {
            let file = path.clone();
            let (records, _) = blocking(move || Ok(journal::read_file(&file, 0)?)).await?;
            let append = |record: journal::JournalRecord| self.journal.append(vec![record.payload]);
            let mut last = 0;
            for appended in Vec::from_iter(records.into_iter().map(append)) {
                last = appended.await?;
                self.backlog.note_any(last);
            }
            fs::remove_file(path).map_err(anyhow::Error::from)?;
            fs::remove_file(path.with_extension(REASON)).ok();
            self.backlog.wait_for(last).await?;
        }
        Ok(batches.len())
    }
}
