//! Which server writes a database's state.
//!
//! `state_writers` has a row for each epoch. ClickHouse keeps only the first insert under a
//! deduplication token, so of two servers that claim the same epoch, one reads back the other.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::{Error, Result, Store, new_id, time};
use crate::clickhouse::Error as ClickHouseError;
use crate::support::backoff::Backoff;
use crate::support::files;

const COUNTER_BITS: u32 = 40;
/// A database that is restored from a backup goes through its later epochs again. Starting each at
/// random keeps an `ETag` of the lost past from fitting a new version.
const FIRST_COUNTERS: Range<u64> = 1..1 << (COUNTER_BITS - 2);
const MOST_LOST_EPOCHS: u32 = 8;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Lets a writer that still runs notice that it was replaced, and end its last insert.
const TAKEOVER_PAUSE: Duration = Duration::from_millis(2500);
/// A small database gets its key filter before the first write; a large one does not hold it up.
const FILTER_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, clickhouse::Row, Deserialize)]
pub struct Claim {
    pub epoch: u32,
    /// Empty if the writer left with its journal drained.
    pub writer: String,
    host: String,
    millis: i64,
}

pub struct Writer {
    path: PathBuf,
    /// The ids of this data folder's last two claims: the newer may not have reached ClickHouse.
    ids: Mutex<Vec<String>>,
    session: Mutex<Option<Arc<Session>>>,
    claiming: tokio::sync::Mutex<()>,
}

/// One epoch of being the writer.
pub struct Session {
    pub epoch: u32,
    pub cache: Cache,
    counter: AtomicU64,
    ended: AtomicBool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    /// Above every number of this and earlier epochs, whatever the clock does.
    pub fn next_number(&self) -> u64 {
        (u64::from(self.epoch) << COUNTER_BITS) + self.counter.fetch_add(1, Relaxed)
    }

    pub fn is_live(&self) -> bool {
        !self.ended.load(SeqCst)
    }

    pub fn check_live(&self) -> Result<()> {
        let ended = "this server stopped being the state writer during the request";
        self.is_live()
            .then_some(())
            .ok_or_else(|| Error::Unavailable(ended.to_owned()))
    }
}

impl Writer {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let path = dir.join("writer");
        let ids = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Self {
            path,
            ids: Mutex::new(ids.lines().map(str::to_owned).collect()),
            session: Mutex::default(),
            claiming: tokio::sync::Mutex::default(),
        })
    }

    fn owns(&self, claim: &Claim) -> bool {
        locked(&self.ids).contains(&claim.writer)
    }

    /// A fresh id for each claim means that a copy of the data folder goes stale at once.
    async fn renew_id(&self, current: Option<&Claim>) -> Result<String> {
        let held = current.filter(|claim| self.owns(claim));
        let id = new_id();
        let ids = Vec::from_iter(
            held.map(|claim| claim.writer.clone())
                .into_iter()
                .chain([id.clone()]),
        );
        let written = tokio::task::block_in_place(|| {
            files::write_atomically(&self.path, ids.join("\n").as_bytes())
        });
        let cannot = |why| format!("cannot write {}: {why}", self.path.display());
        written.map_err(|why| Error::Unavailable(cannot(why)))?;
        *locked(&self.ids) = ids;
        Ok(id)
    }

    fn end_session(&self) {
        if let Some(session) = locked(&self.session).take() {
            session.ended.store(true, SeqCst);
        }
    }
}

impl Store {
    pub(super) fn session(&self) -> Option<Arc<Session>> {
        locked(&self.writer.session).clone()
    }

    /// `None` unless this server is the writer.
    pub fn epoch(&self) -> Option<u32> {
        self.session().map(|session| session.epoch)
    }

    async fn current_claim(&self) -> Result<Option<Claim>, ClickHouseError> {
        let query = self.clickhouse.select(
            "SELECT epoch, writer, host, toUnixTimestamp64Milli(claimed_at) AS millis
             FROM state_writers ORDER BY epoch DESC, claimed_at, writer LIMIT 1",
        );
        Ok(self.clickhouse.fetch(query).await?.pop())
    }

    async fn insert_claim(&self, epoch: u32, writer: &str) -> Result<(), ClickHouseError> {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let (writer, host) = (
            super::literal(writer),
            super::literal(&host.to_string_lossy()),
        );
        let sql = format!(
            "INSERT INTO state_writers (epoch, writer, host) VALUES ({epoch}, {writer}, {host})"
        );
        let insert = self
            .clickhouse
            .statement(&sql)
            .with_setting("async_insert", "0");
        let insert = insert.with_setting("insert_deduplication_token", format!("epoch-{epoch}"));
        self.clickhouse.execute(insert).await
    }

    fn is_free(&self, claim: &Claim) -> bool {
        claim.writer.is_empty() || self.writer.owns(claim) || self.options.exclusive
    }

    /// Becomes the writer, unless another server is.
    pub(super) async fn claim(&self) -> Result<Arc<Session>> {
        match self.session() {
            Some(session) => Ok(session),
            None => self.claim_from(None).await,
        }
    }

    /// Becomes the writer in place of `writer`, whose unstored writes are lost.
    pub async fn take_over(&self, writer: &str) -> Result<()> {
        self.claim_from(Some(writer.to_owned())).await.map(drop)
    }

    async fn claim_from(&self, forced: Option<String>) -> Result<Arc<Session>> {
        let slow = |_| Error::Unavailable("ClickHouse is slow to name the state writer".to_owned());
        let turn = timeout(self.options.wait_timeout, self.writer.claiming.lock());
        drop(turn.await.map_err(slow)?);
        // A task of its own, so that a caller who leaves does not abandon a claim half made.
        let store = self.clone();
        let claimed = tokio::spawn(async move { store.start_session(forced).await });
        let stopped = |_| Error::Unavailable("the server is shutting down".to_owned());
        claimed.await.map_err(stopped)?
    }

    async fn start_session(&self, forced: Option<String>) -> Result<Arc<Session>> {
        let _turn = self.writer.claiming.lock().await;
        if let Some(session) = self.session() {
            return Ok(session);
        }
        // The cache starts empty, and the journal must never hold two epochs.
        let _alone = self.gate.write().await;
        self.wait_stored(self.journal.acknowledged()).await?;
        let current = self.current_claim().await?;
        let taken = current.as_ref().filter(|claim| !self.is_free(claim));
        if let Some(claim) = taken.filter(|claim| forced.as_ref() != Some(&claim.writer)) {
            return Err(self.refusal(claim));
        }
        self.journal.trim().await?;
        let mut epoch = current.as_ref().map_or(1, |claim| claim.epoch + 1);
        let id = self.writer.renew_id(current.as_ref()).await?;
        self.insert_claim(epoch, &id).await?;
        // A ClickHouse that died during a claim may have kept its token without its row.
        for _ in 0..MOST_LOST_EPOCHS {
            if self
                .current_claim()
                .await?
                .is_some_and(|c| c.epoch >= epoch)
            {
                break;
            }
            epoch += 1;
            self.insert_claim(epoch, &id).await?;
        }
        if let Some(claim) = taken {
            tracing::warn!(
                from = claim.writer,
                host = claim.host,
                "taking over the state writer"
            );
            sleep(TAKEOVER_PAUSE).await;
        }
        match self.current_claim().await? {
            Some(claim) if claim.writer == id => {}
            Some(claim) if claim.epoch >= epoch => return Err(self.refusal(&claim)),
            _ => {
                return Err(Error::Unavailable(
                    "ClickHouse lost the writer's claim".to_owned(),
                ));
            }
        }
        let session = Arc::new(Session {
            epoch,
            cache: Cache::new(self.options.cache_bytes),
            counter: AtomicU64::new(fastrand::u64(FIRST_COUNTERS)),
            ended: AtomicBool::new(false),
        });
        let (built, filter) = oneshot::channel();
        tokio::spawn(self.clone().keep_filter(session.clone(), built));
        timeout(FILTER_PATIENCE, filter).await.ok();
        *locked(&self.writer.session) = Some(session.clone());
        Ok(session)
    }

    fn refusal(&self, claim: &Claim) -> Error {
        let (Claim { writer, host, .. }, backend) = (claim, &self.options.backend);
        Error::Conflict {
            code: "not-the-writer",
            message: format!(
                "another server, {writer} on {host}, is the state writer of the backend \
                 {backend}. Send state there, or stop that server. If it is gone for good, POST \
                 /api/v1/state/takeover, which loses the writes that only its journal holds"
            ),
            details: json!({"backend": backend, "writer": writer}),
        }
    }

    /// Who the writer is, for an operator.
    pub async fn describe_writer(&self) -> Result<serde_json::Value> {
        let claim = self.current_claim().await?;
        Ok(json!(claim.filter(|claim| !claim.writer.is_empty()).map(
            |claim| json!({
                "id": claim.writer,
                "host": claim.host,
                "epoch": claim.epoch,
                "since": time::format(claim.millis),
                "isThisServer": self.writer.owns(&claim),
            })
        )))
    }

    /// Whether records of `epoch` may be stored. If not, that epoch's session ends.
    pub(super) async fn confirm(&self, epoch: u32) -> Result<bool> {
        let current = self.current_claim().await?;
        if current
            .as_ref()
            .is_some_and(|c| c.epoch == epoch && self.writer.owns(c))
        {
            return Ok(true);
        }
        if self.session().is_some_and(|session| session.epoch == epoch) {
            tracing::warn!(backend = self.options.backend, "no longer the state writer");
            self.writer.end_session();
        }
        if current
            .as_ref()
            .is_some_and(|c| c.epoch >= epoch || !self.is_free(c))
        {
            return Ok(false);
        }
        // The database was dropped, or restored from before this epoch. Nobody superseded it.
        let id = locked(&self.writer.ids).last().cloned().unwrap_or_default();
        self.insert_claim(epoch, &id).await?;
        Ok(self
            .current_claim()
            .await?
            .is_some_and(|claim| claim.writer == id))
    }

    /// Takes the role up again after a restart, and watches for a takeover.
    pub(super) async fn keep_role(&self) -> ! {
        let mut backoff = Backoff::default();
        while !locked(&self.writer.ids).is_empty() {
            match self.claim().await {
                Ok(_) => break,
                Err(error @ Error::Conflict { .. }) => {
                    tracing::warn!("{error}");
                    break;
                }
                Err(_) => backoff.wait().await,
            }
        }
        loop {
            sleep(CHECK_INTERVAL).await;
            if let Some(session) = self.session() {
                session.cache.unpin(self.journal.stored());
                self.confirm(session.epoch).await.ok();
            }
        }
    }

    /// Drains the journal and, if that succeeds, frees the role for any server.
    pub async fn close(&self, patience: Duration) -> Result<()> {
        self.journal.close(patience).await?;
        let _turn = self.writer.claiming.lock().await;
        let Some(session) = self.session() else {
            return Ok(());
        };
        self.writer.end_session();
        Ok(self.insert_claim(session.epoch + 1, "").await?)
    }
}
