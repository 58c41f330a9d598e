//! Memory's copy of the latest claim on each run, against which its fenced writes are checked.

use super::domain::Memory;
use super::records::RunFence;
use crate::domains::fence::{Claim, Fence, FenceMembers, Fenced, lock_claim};
use crate::state::{Request, Result, Time, Transaction};

/// Whether the request took effect.
pub struct Applied(pub bool);

impl Claim for RunFence {
    fn is(&self, fence: &Fence) -> bool {
        self.generation == fence.generation && self.owner_id == fence.owner_id
    }
}

impl Memory {
    pub(super) async fn begin(&self, write: &Fenced) -> Result<Transaction> {
        write.begin::<RunFence>(&self.store).await
    }

    /// Applies to the present fence, and to one of a higher generation.
    pub async fn raise_fence(&self, request: Request, fence: FenceMembers) -> Result<Applied> {
        let fence = fence.complete()?;
        let (mut transaction, old) =
            lock_claim::<RunFence>(&self.store, &request, &fence.run_id).await?;
        let applies = old.is_none_or(|old| old.generation < fence.generation || old.is(&fence));
        if applies {
            transaction.put(RunFence {
                run_id: fence.run_id,
                generation: fence.generation,
                owner_id: fence.owner_id,
                ..RunFence::default()
            })?;
        }
        transaction.commit(Applied(applies)).await
    }

    /// Lets the present fence be pruned. Until then, its writes still apply.
    pub async fn retire_fence(&self, request: Request, fence: FenceMembers) -> Result<Applied> {
        let fence = fence.complete()?;
        let (mut transaction, old) =
            lock_claim::<RunFence>(&self.store, &request, &fence.run_id).await?;
        let present = old.filter(|old| old.is(&fence));
        if let Some(present) = &present {
            transaction.put(RunFence {
                retired_at: Some(Time::now()),
                ..RunFence::clone(present)
            })?;
        }
        transaction.commit(Applied(present.is_some())).await
    }
}
