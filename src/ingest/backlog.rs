//! Read-your-writes: lets a query wait until ClickHouse has the acknowledged records that it needs.
//!
//! Most lookups are of traces that were stored long ago. They should neither wait for the current
//! batch nor flush it early, and they should work while ClickHouse is catching up. So the sequence
//! number of each trace's last record is remembered.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::journal::{Journal, NotStored, Seq};

/// 2 MiB of slots. A collision only makes one trace's reader wait for another trace's write.
const SLOT_BITS: u32 = 18;

/// The records that are in the journal and may not be in ClickHouse yet.
#[derive(Clone)]
pub struct Backlog(Arc<Inner>);

struct Inner {
    journal: Journal,
    timeout: Duration,
    /// The last record of each trace, by a hash of its id. An idle project has none.
    slots: OnceLock<Box<[AtomicU64]>>,
    /// The last record whose traces are unknown, such as one recovered at startup. Every reader
    /// waits for it.
    any_trace: AtomicU64,
}

impl Backlog {
    pub fn new(journal: Journal, timeout: Duration) -> Self {
        Self(Arc::new(Inner {
            slots: OnceLock::new(),
            any_trace: AtomicU64::new(journal.acknowledged()),
            journal,
            timeout,
        }))
    }

    /// Waits for every record that was acknowledged before the call.
    pub async fn wait_for_all(&self) -> Result<(), NotStored> {
        self.wait_for(self.0.journal.acknowledged()).await
    }

    /// Waits for the acknowledged records of these traces.
    pub async fn wait_for_traces(
        &self,
        trace_ids: impl IntoIterator<Item = [u8; 16]>,
    ) -> Result<(), NotStored> {
        let last_of = |id| Some(self.0.slots.get()?[slot(&id)].load(SeqCst));
        let lasts = trace_ids.into_iter().filter_map(last_of);
        let last = lasts.fold(self.0.any_trace.load(SeqCst), Seq::max);
        self.wait_for(last).await
    }

    pub async fn wait_for(&self, seq: Seq) -> Result<(), NotStored> {
        self.0.journal.wait_stored(seq, self.0.timeout).await
    }

    pub fn note(&self, trace_ids: &[[u8; 16]], seq: Seq) {
        for trace_id in trace_ids {
            let empty = || (0..1 << SLOT_BITS).map(|_| AtomicU64::new(0)).collect();
            self.0.slots.get_or_init(empty)[slot(trace_id)].fetch_max(seq, SeqCst);
        }
    }

    pub fn note_any(&self, seq: Seq) {
        self.0.any_trace.fetch_max(seq, SeqCst);
    }
}

fn slot(trace_id: &[u8; 16]) -> usize {
    let id = u128::from_le_bytes(*trace_id);
    let mixed = ((id >> 64) as u64 ^ id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - SLOT_BITS)) as usize
}
