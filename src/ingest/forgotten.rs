//! The traces that were deleted lately, whose items are dropped before they reach a journal.

use std::collections::VecDeque;

use foldhash::HashSet;
use parking_lot::RwLock;

#[derive(Default)]
pub struct Forgotten(RwLock<Ids>);

#[derive(Default)]
struct Ids {
    all: HashSet<[u8; 16]>,
    oldest_first: VecDeque<[u8; 16]>,
}

impl Forgotten {
    /// About 13 MB. What is sent for an older trace is stored, hidden, and removed in the background.
    pub const MOST: usize = 250_000;

    pub fn add(&self, trace_id: [u8; 16]) {
        let mut ids = self.0.write();
        if ids.all.insert(trace_id) {
            ids.oldest_first.push_back(trace_id);
        }
        if ids.all.len() > Self::MOST
            && let Some(oldest) = ids.oldest_first.pop_front()
        {
            ids.all.remove(&oldest);
        }
    }

    pub fn has_any(&self, trace_ids: &[[u8; 16]]) -> bool {
        let ids = self.0.read();
        !ids.all.is_empty() && trace_ids.iter().any(|id| ids.all.contains(id))
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().all.is_empty()
    }
}
