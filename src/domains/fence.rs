//! Run fencing: a write that names a claim on a run applies only while that is the run's latest.
//!
//! Workflows and memory may be on two backends, so each has a table of claims. Whatever checks or
//! changes a claim holds the run's [`Level::Claim`] lock until it commits.

use std::sync::Arc;

use crate::state::{
    Argument, Arguments, Error, Id, Level, Object, Record, Request, Result, Store, Transaction,
    params,
};

params! {
    pub struct FenceMembers {
        run_id: Option<Id>,
        generation: Option<u64>,
        owner_id: Option<Id>,
    }
}

/// One claim on a run.
#[derive(Clone)]
pub struct Fence {
    pub run_id: Id,
    pub generation: u64,
    pub owner_id: Id,
}

pub fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(name, "is required"))
}

impl FenceMembers {
    pub fn complete(self) -> Result<Fence> {
        Ok(Fence {
            run_id: required("runId", self.run_id)?,
            generation: required("generation", self.generation)?,
            owner_id: required("ownerId", self.owner_id)?,
        })
    }
}

impl Argument for Fence {
    fn parse(name: &str, text: &str) -> Result<Self> {
        let object = <Object as Argument>::parse(name, text)?;
        let read = || {
            let mut arguments = Arguments::default();
            arguments.add_object(&object)?;
            arguments.read::<FenceMembers>()?.complete()
        };
        read().map_err(|error| error.within(name))
    }
}

/// The latest claim on a run, whose id is the record's key.
pub trait Claim: Record {
    fn is(&self, fence: &Fence) -> bool;
}

/// Begins a transaction in which nobody else changes the run's claim, and reads that.
pub async fn lock_claim<C: Claim>(
    store: &Store,
    request: &Request,
    run_id: &str,
) -> Result<(Transaction, Option<Arc<C>>)> {
    let mut transaction = store.begin(request).await?;
    transaction.lock(Level::Claim, &[run_id]).await;
    Ok((transaction, store.get(&[run_id]).await?))
}

/// A write that may carry a fence.
pub struct Fenced {
    pub request: Request,
    pub fence: Option<Fence>,
}

impl Fenced {
    pub async fn begin<C: Claim>(&self, store: &Store) -> Result<Transaction> {
        let Some(fence) = &self.fence else {
            return store.begin(&self.request).await;
        };
        let (transaction, claim) = lock_claim::<C>(store, &self.request, &fence.run_id).await?;
        if !claim.is_some_and(|claim| claim.is(fence)) {
            let message = format!("fence is not the latest claim on run {}", fence.run_id);
            return Err(Error::conflict("stale-fence", message));
        }
        Ok(transaction)
    }
}
