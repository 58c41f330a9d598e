//! Per-span locks, so that writes to one span are serial and do not block other spans.

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::fields::SpanKey;

#[derive(Default)]
pub struct SpanLocks {
    taken: Mutex<HashSet<SpanKey>>,
    released: Notify,
}

pub struct SpanGuard {
    locks: Arc<SpanLocks>,
    keys: Vec<SpanKey>,
}

impl SpanLocks {
    /// Takes all the keys atomically. A waiting writer holds none, so it cannot deadlock, and does
    /// not block the writers of its other spans.
    pub async fn take(self: &Arc<Self>, keys: Vec<SpanKey>) -> SpanGuard {
        loop {
            // Created before the attempt, so that a release in between is not missed.
            let released = self.released.notified();
            if self.try_take(&keys) {
                let locks = self.clone();
                return SpanGuard { locks, keys };
            }
            released.await;
        }
    }

    fn try_take(&self, keys: &[SpanKey]) -> bool {
        let mut taken = self.taken.lock();
        let are_free = !keys.iter().any(|key| taken.contains(key));
        if are_free {
            taken.extend(keys);
        }
        are_free
    }
}

impl Drop for SpanGuard {
    fn drop(&mut self) {
        let mut taken = self.locks.taken.lock();
        for key in &self.keys {
            taken.remove(key);
        }
        self.locks.released.notify_waiters();
    }
}
