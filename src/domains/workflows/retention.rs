//! Pruning, by the time of the last change.

use super::domain::Workflows;
use super::records::{Run, RunOwner};
use super::snapshot;
use crate::domains::prune::{Deleted, Pruning};
use crate::state::{Level, Request, Result};

impl Workflows {
    pub async fn prune_runs(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Record, Run::RUN_ID)];
        let batch = old.lock(&self.store, &request, Run::UPDATED_AT, &locks);
        let mut batch = batch.await?;
        for run in &batch.records {
            snapshot::delete_chunks(&mut batch.transaction, run, 0);
        }
        batch.delete().await
    }

    pub async fn prune_owners(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Claim, RunOwner::RUN_ID)];
        let batch = old.lock(&self.store, &request, RunOwner::UPDATED_AT, &locks);
        batch.await?.delete().await
    }
}
