//! Per-key locks. A transaction takes each level at most once, in the order of [`Level`], so there
//! are no deadlocks.

use std::hash::BuildHasher;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Keys that hash to the same stripe share a lock, which only costs concurrency.
const STRIPES: usize = 4096;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    /// An idempotency key.
    Request,
    /// The claim on a run, which a fenced write checks before it locks its records.
    Claim,
    /// A record that must be read to learn its parent: a message, an item, a result.
    Member,
    /// A dataset, whose experiments are found under this lock.
    Collection,
    /// A thread, a run, an experiment, or any record that stands alone.
    Record,
}

pub struct Locks {
    stripes: Vec<Arc<Mutex<()>>>,
    hasher: foldhash::quality::RandomState,
}

impl Locks {
    pub fn new() -> Self {
        let count = STRIPES * (Level::Record as usize + 1);
        Self {
            stripes: std::iter::repeat_with(Arc::default).take(count).collect(),
            hasher: Default::default(),
        }
    }

    pub async fn take(&self, level: Level, keys: &[&str]) -> Vec<OwnedMutexGuard<()>> {
        let stripe = |key: &&str| self.hasher.hash_one(key) as usize % STRIPES;
        let mut stripes = Vec::from_iter(keys.iter().map(stripe));
        stripes.sort_unstable();
        stripes.dedup();
        let mut guards = Vec::with_capacity(stripes.len());
        for stripe in stripes {
            let lock = self.stripes[level as usize * STRIPES + stripe].clone();
            guards.push(lock.lock_owned().await);
        }
        guards
    }
}
