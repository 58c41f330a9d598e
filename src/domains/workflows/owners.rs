//! Which execution drives a run: its claim, and a lease that runs on this server's clock.

use std::sync::Arc;

use indexmap::IndexSet;

use super::domain::Workflows;
use super::records::RunOwner;
use crate::domains::fence::{Claim, Fence, FenceMembers, lock_claim, required};
use crate::state::{Error, Id, Record, Request, Result, Time, params};

params! {
    pub struct NewClaim {
        owner_id: Option<Id>,
        lease_ms: Option<u64>,
        /// Takes the run even from an owner whose lease is live.
        force: Option<bool>,
        /// Zero for a run that has no owner.
        expected_generation: Option<u64>,
    }
}

params! {
    pub struct Renewal {
        fence: FenceMembers,
        lease_ms: Option<u64>,
    }
}

/// Whether a claim, renewal or release took effect, and the run's owner afterwards.
pub struct Attempt {
    pub applied: bool,
    pub owner: Option<Arc<RunOwner>>,
}

pub struct RunOwners(pub Vec<Arc<RunOwner>>);

impl Claim for RunOwner {
    fn is(&self, fence: &Fence) -> bool {
        self.generation == fence.generation && self.owner_id == fence.owner_id
    }
}

impl RunOwner {
    pub fn is_live(&self) -> bool {
        self.lease_expires_at.is_some_and(|end| end > Time::now())
    }
}

fn lease_end(now: Time, lease_ms: Option<u64>) -> Result<Time> {
    let end = now
        .0
        .saturating_add_unsigned(required("leaseMs", lease_ms)?);
    Time::parse(&end.to_string()).ok_or_else(|| Error::invalid("leaseMs", "must end before 2300"))
}

impl Workflows {
    /// Of those runs that have one.
    pub async fn owners(&self, runs: Vec<Id>) -> Result<RunOwners> {
        if runs.is_empty() {
            return Err(Error::invalid("id", "is required"));
        }
        let runs = IndexSet::<Id>::from_iter(runs);
        let keys = runs.iter().map(|run| RunOwner::key_of(&[run])).collect();
        let found = self.store.get_many(keys).await?;
        Ok(RunOwners(found.into_iter().flatten().collect()))
    }

    pub async fn claim(&self, request: Request, run: Id, claim: NewClaim) -> Result<Attempt> {
        let owner_id = required("ownerId", claim.owner_id)?;
        let change = |old: Option<&RunOwner>, now| {
            let lease_expires_at = Some(lease_end(now, claim.lease_ms)?);
            let generation = old.map_or(0, |old| old.generation);
            let is_held = old.is_some_and(RunOwner::is_live) && claim.force != Some(true);
            if is_held || claim.expected_generation.is_some_and(|it| it != generation) {
                return Ok(None);
            }
            Ok(Some(RunOwner {
                run_id: run.clone(),
                // The first starts at the clock, to outrank the claims of a record that was pruned.
                generation: old.map_or(now.0.max(1).cast_unsigned(), |_| generation + 1),
                owner_id,
                lease_expires_at,
                ..old.cloned().unwrap_or_default()
            }))
        };
        self.attempt(&request, &run, change).await
    }

    /// A lease that has run out can be renewed, until someone else claims the run.
    pub async fn renew(&self, request: Request, renewal: Renewal) -> Result<Attempt> {
        let fence = renewal.fence.complete()?;
        let change = |old: Option<&RunOwner>, now| {
            let lease_expires_at = Some(lease_end(now, renewal.lease_ms)?);
            let held = old.filter(|old| old.is(&fence) && old.lease_expires_at.is_some());
            Ok(held.map(|old| RunOwner {
                lease_expires_at,
                ..old.clone()
            }))
        };
        self.attempt(&request, &fence.run_id, change).await
    }

    /// The claim stays the latest, so its late writes still apply.
    pub async fn release(&self, request: Request, fence: FenceMembers) -> Result<Attempt> {
        let fence = fence.complete()?;
        let change = |old: Option<&RunOwner>, _| {
            Ok(old.filter(|old| old.is(&fence)).map(|old| RunOwner {
                lease_expires_at: None,
                ..old.clone()
            }))
        };
        self.attempt(&request, &fence.run_id, change).await
    }

    /// Saves the owner that `change` makes of the present owner and time, if it makes one.
    async fn attempt(
        &self,
        request: &Request,
        run: &str,
        change: impl FnOnce(Option<&RunOwner>, Time) -> Result<Option<RunOwner>>,
    ) -> Result<Attempt> {
        let (mut transaction, mut owner) = lock_claim(&self.store, request, run).await?;
        let updated_at = Time::now();
        let changed = change(owner.as_deref(), updated_at)?;
        let applied = changed.is_some();
        if let Some(changed) = changed {
            owner = Some(transaction.put(RunOwner {
                updated_at,
                ..changed
            })?);
        }
        transaction.commit(Attempt { applied, owner }).await
    }
}
