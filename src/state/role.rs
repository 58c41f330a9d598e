//! This data folder's side of the writer's role: the ids of its claims, and its current session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;

use super::claims::Claim;
use super::error::{Error, Result};
use super::record::value::Id;
use super::session::Session;
use crate::support::files;

pub struct Role {
    path: PathBuf,
    /// The ids of this data folder's last two claims: the newer may not have reached ClickHouse.
    ids: Mutex<Vec<String>>,
    session: Mutex<Option<Arc<Session>>>,
    /// Held while the role is being claimed or given up.
    pub changing: tokio::sync::Mutex<()>,
}

impl Role {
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
            changing: tokio::sync::Mutex::default(),
        })
    }

    pub fn owns(&self, claim: &Claim) -> bool {
        self.ids.lock().contains(&claim.writer)
    }

    /// `None` if this data folder was never the writer.
    pub fn last_id(&self) -> Option<String> {
        self.ids.lock().last().cloned()
    }

    /// Each claim gets a fresh id, so that a copy of the data folder cannot pass for the writer
    /// afterwards.
    pub fn renew_id(&self, current: Option<&Claim>) -> Result<String> {
        let held = current.filter(|claim| self.owns(claim));
        let id = Id::random().to_string();
        let mut ids = Vec::from_iter(held.map(|claim| claim.writer.clone()));
        ids.push(id.clone());
        let written = tokio::task::block_in_place(|| {
            files::write_atomically(&self.path, ids.join("\n").as_bytes())
        });
        let cannot = |why| format!("cannot write {}: {why}", self.path.display());
        written.map_err(|why| Error::Unavailable(cannot(why)))?;
        *self.ids.lock() = ids;
        Ok(id)
    }

    pub fn session(&self) -> Option<Arc<Session>> {
        self.session.lock().clone()
    }

    pub fn begin_session(&self, session: Arc<Session>) {
        *self.session.lock() = Some(session);
    }

    pub fn end_session(&self) {
        if let Some(session) = self.session.lock().take() {
            session.end();
        }
    }
}
