//! A cache of the newest messages (the tail) of recently used threads, so that an agent's turn
//! needs no query. A tail is read and changed only under its thread's lock.

use std::sync::Arc;

use foldhash::HashMap;

use super::records::Message;
use crate::state::{Id, Row, Time};

pub const TAIL_LEN: usize = 100;
const TYPICAL_TAIL_BYTES: u64 = 16 << 10;

/// The writer's epoch, and the thread.
type TailKey = (u32, Id);

#[derive(Clone)]
pub struct Tail {
    /// Oldest first, and without gaps up to the thread's newest.
    pub messages: Vec<Arc<Message>>,
    /// The thread has no older ones.
    pub complete: bool,
    /// The whole thread's message count for each resource, once a request has needed it.
    pub counts: Option<HashMap<Option<Id>, u64>>,
}

pub enum Change {
    Added(Arc<Message>),
    Removed(Arc<Message>),
}

/// The order of messages everywhere.
pub fn position(message: &Message) -> (Time, u64) {
    (message.created_at, message.meta.sequence)
}

impl Tail {
    fn count(&mut self, message: &Message, change: i64) {
        if let Some(counts) = &mut self.counts {
            let count = counts.entry(message.resource_id.clone()).or_default();
            *count = count.saturating_add_signed(change);
        }
    }

    fn add(&mut self, message: Arc<Message>) {
        self.count(&message, 1);
        let at = self
            .messages
            .partition_point(|other| position(other) < position(&message));
        // A message older than all of a partial tail is left out, since it could leave a gap.
        if at > 0 || self.complete {
            self.messages.insert(at, message);
        }
        if self.messages.len() > TAIL_LEN {
            self.messages.remove(0);
            self.complete = false;
        }
    }

    fn remove(&mut self, message: &Message) {
        self.count(message, -1);
        self.messages
            .retain(|other| other.meta.sequence != message.meta.sequence);
    }
}

#[derive(Clone)]
struct ByWeight;

impl quick_cache::Weighter<TailKey, Arc<Tail>> for ByWeight {
    fn weight(&self, (_, thread): &TailKey, tail: &Arc<Tail>) -> u64 {
        let messages: usize = tail.messages.iter().map(|message| message.weight()).sum();
        let counts = tail.counts.as_ref().map_or(0, HashMap::len);
        (256 + thread.len() + messages + 128 * counts) as u64
    }
}

pub struct Tails(quick_cache::sync::Cache<TailKey, Arc<Tail>, ByWeight>);

impl Tails {
    pub fn new(bytes: u64) -> Self {
        let tails = (bytes / TYPICAL_TAIL_BYTES).max(1) as usize;
        Self(quick_cache::sync::Cache::with_weighter(
            tails, bytes, ByWeight,
        ))
    }

    pub fn get(&self, key: &TailKey) -> Option<Arc<Tail>> {
        self.0.get(key)
    }

    pub fn set(&self, key: TailKey, tail: Arc<Tail>) {
        // A tail too large for the cache must still evict its stale predecessor.
        self.0.remove(&key);
        self.0.insert(key, tail);
    }

    pub fn clear(&self) {
        self.0.clear();
    }

    /// `is_new` says that the thread had no messages before these changes.
    pub fn apply(&self, key: TailKey, is_new: bool, changes: Vec<Change>) {
        let mut tail = match self.0.remove(&key) {
            Some((_, tail)) => Arc::unwrap_or_clone(tail),
            None if is_new => Tail {
                messages: Vec::new(),
                complete: true,
                counts: Some(HashMap::default()),
            },
            None => return,
        };
        let before = tail.messages.len();
        for change in changes {
            match change {
                Change::Added(message) => tail.add(message),
                Change::Removed(message) => tail.remove(&message),
            }
        }
        // A tail that deletes have shortened this much is dropped, and read again when needed.
        if tail.complete || tail.messages.len() >= before.min(TAIL_LEN / 2) {
            self.0.insert(key, Arc::new(tail));
        }
    }
}
