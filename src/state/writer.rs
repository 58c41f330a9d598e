//! Which server writes a database's state: claiming the role, keeping it and giving it up.
//!
//! These invariants must hold:
//!
//! 1. Each epoch has at most one writer, and the claim of the highest epoch is the current one.
//! 2. A record's versions only grow, whatever the clock does: a version is the epoch followed by a
//!    counter, and is drawn while the record is locked.
//! 3. A write is acknowledged, and visible to readers, only once the journal has it. All rows of a
//!    transaction are one journal entry, so they survive a crash together or not at all.
//! 4. The journal holds unstored entries of one epoch only. A session begins when it is drained,
//!    with an empty cache and no transaction under way.
//! 5. Before each try of an insert, the writer confirms that the batch's epoch is still current.
//!    If it is not, the batch is copied to a file and never stored.
//! 6. A writer frees the role only with a drained journal. So only a forced takeover can lose an
//!    acknowledged write.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::claims::{self, Claim};
use super::error::{Error, Result};
use super::session::Session;
use super::store::Store;
use super::time::Time;
use crate::support::backoff::Backoff;

const MOST_LOST_EPOCHS: u32 = 8;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Lets a writer that still runs notice that it was replaced, and end its last insert.
const TAKEOVER_PAUSE: Duration = Duration::from_millis(2500);
/// How long writes wait for the Bloom filter. That is enough for a small database, and a large one
/// loads it in the background.
const FILTER_PATIENCE: Duration = Duration::from_millis(500);

/// The server that holds the role.
pub struct Writer {
    pub id: String,
    pub host: String,
    pub epoch: u32,
    pub since: Time,
    pub is_this_server: bool,
}

impl Store {
    async fn current_claim(&self) -> Result<Option<Claim>> {
        Ok(claims::current(&self.clickhouse).await?)
    }

    fn is_free(&self, claim: &Claim) -> bool {
        claim.writer.is_empty() || self.role.owns(claim) || self.options.exclusive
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
        let turn = timeout(self.options.wait_timeout, self.role.changing.lock());
        drop(turn.await.map_err(slow)?);
        // A task of its own, so that a caller who disconnects does not abandon a half-made claim.
        let store = self.clone();
        let claimed = tokio::spawn(async move { store.start_session(forced).await });
        claimed.await?
    }

    async fn start_session(&self, forced: Option<String>) -> Result<Arc<Session>> {
        let _turn = self.role.changing.lock().await;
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
        let id = self.role.renew_id(current.as_ref())?;
        claims::insert(&self.clickhouse, epoch, &id).await?;
        // If ClickHouse died during a claim, it may have kept the deduplication token without the
        // row. That epoch is then skipped.
        for _ in 0..MOST_LOST_EPOCHS {
            if self
                .current_claim()
                .await?
                .is_some_and(|c| c.epoch >= epoch)
            {
                break;
            }
            epoch += 1;
            claims::insert(&self.clickhouse, epoch, &id).await?;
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
        let session = Arc::new(Session::new(epoch, self.options.cache_bytes));
        let (built, filter) = oneshot::channel();
        tokio::spawn(self.clone().keep_bloom_filter(session.clone(), built));
        timeout(FILTER_PATIENCE, filter).await.ok();
        self.role.begin_session(session.clone());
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

    /// `None` if the role is free.
    pub async fn writer(&self) -> Result<Option<Writer>> {
        let claim = self.current_claim().await?;
        let held = claim.filter(|claim| !claim.writer.is_empty());
        Ok(held.map(|claim| Writer {
            is_this_server: self.role.owns(&claim),
            id: claim.writer,
            host: claim.host,
            epoch: claim.epoch,
            since: Time(claim.millis),
        }))
    }

    /// Whether records of `epoch` may be stored. If not, that epoch's session ends.
    pub(super) async fn confirm(&self, epoch: u32) -> Result<bool> {
        let current = self.current_claim().await?;
        if current
            .as_ref()
            .is_some_and(|c| c.epoch == epoch && self.role.owns(c))
        {
            return Ok(true);
        }
        if self.session().is_some_and(|session| session.epoch == epoch) {
            tracing::warn!(backend = self.options.backend, "no longer the state writer");
            self.role.end_session();
        }
        if current
            .as_ref()
            .is_some_and(|c| c.epoch >= epoch || !self.is_free(c))
        {
            return Ok(false);
        }
        // The database was dropped, or restored from before this epoch. No other server has
        // replaced us, so restore our claim.
        let id = self.role.last_id().unwrap_or_default();
        claims::insert(&self.clickhouse, epoch, &id).await?;
        Ok(self
            .current_claim()
            .await?
            .is_some_and(|claim| claim.writer == id))
    }

    /// Takes the role up again after a restart, and watches for a takeover.
    pub(super) async fn keep_role(&self) -> ! {
        let mut backoff = Backoff::default();
        while self.role.last_id().is_some() {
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
            // `confirm` may end the session and then restore its claim. A write that came between
            // would claim the same epoch, and lose it to this server's own earlier id.
            let _turn = self.role.changing.lock().await;
            if let Some(session) = self.session() {
                session.cache.unpin(self.journal.stored());
                // Nobody else can take over an embedded database, and an idle one should cost nothing.
                if !self.options.exclusive {
                    self.confirm(session.epoch).await.ok();
                }
            }
        }
    }

    /// Drains the journal and, if that succeeds, frees the role for any server.
    pub async fn close(&self, patience: Duration) -> Result<()> {
        self.journal.close(patience).await?;
        let _turn = self.role.changing.lock().await;
        let Some(session) = self.session() else {
            return Ok(());
        };
        self.role.end_session();
        Ok(claims::insert(&self.clickhouse, session.epoch + 1, "").await?)
    }
}
