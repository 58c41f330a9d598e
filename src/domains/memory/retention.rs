//! Pruning, in which each table goes by its own age: a pruned thread leaves its messages.

use super::changes::Changes;
use super::domain::Memory;
use super::records::{Message, Resource, RunFence, Thread};
use crate::domains::prune::{Deleted, Pruning};
use crate::state::{Level, Request, Result};

impl Memory {
    /// Unlike a delete, it leaves their threads' `updatedAt`.
    pub async fn prune_messages(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [
            (Level::Member, Message::ID),
            (Level::Record, Message::THREAD_ID),
        ];
        let batch = old.lock(&self.store, &request, Message::CREATED_AT, &locks);
        let (mut batch, mut changes) = (batch.await?, Changes::default());
        for message in &batch.records {
            changes.delete(&mut batch.transaction, message.clone());
        }
        changes.update_tails(&mut batch.transaction, &self.tails);
        batch.delete().await
    }

    pub async fn prune_threads(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Record, Thread::ID)];
        let batch = old.lock(&self.store, &request, Thread::CREATED_AT, &locks);
        batch.await?.delete().await
    }

    pub async fn prune_resources(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Record, Resource::ID)];
        let batch = old.lock(&self.store, &request, Resource::CREATED_AT, &locks);
        batch.await?.delete().await
    }

    pub async fn prune_fences(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Claim, RunFence::RUN_ID)];
        let batch = old.lock(&self.store, &request, RunFence::RETIRED_AT, &locks);
        batch.await?.delete().await
    }
}
