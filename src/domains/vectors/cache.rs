//! The writer's cache of scopes.
//!
//! A scope gets its slot before it is read from ClickHouse. Every later write is queued in the slot,
//! and every earlier one is waited for by the read. So loading takes no lock and misses nothing, and
//! a search that has a slot may finish with it even if it is evicted meanwhile.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::OnceCell;

use super::loaded::{Loaded, weight};
use super::records::{Place, Scope, Vector, VectorIndex};

/// A load evicts only what has been idle this long, so that two large scopes do not keep replacing
/// each other. A scope that was given up is tried again after as long.
const PATIENCE: Duration = Duration::from_secs(30);
/// For a slot or a queued removal, with ids of the usual length.
const OVERHEAD_BYTES: u64 = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    epoch: u32,
    /// Unlike its name, an index's sequence number is not used again after it is deleted.
    index: u64,
    scope: Scope,
}

impl Key {
    pub fn new(epoch: u32, index: &VectorIndex, scope: Scope) -> Self {
        let index = index.meta.sequence;
        Self {
            epoch,
            index,
            scope,
        }
    }
}

/// The vector that is now in a place, or none.
pub struct Change(pub Place, pub Option<Arc<Vector>>);

pub struct Slot {
    key: Key,
    /// Set once it is loaded, given up, or being loaded in the background.
    pub begun: OnceCell<()>,
    loaded: OnceLock<RwLock<Loaded>>,
    given_up: OnceLock<Instant>,
    /// The next search applies them, so that no write waits for a search.
    queued: Mutex<Vec<Arc<Change>>>,
}

impl Slot {
    pub fn fill(&self, loaded: Loaded) {
        self.loaded.get_or_init(|| RwLock::new(loaded));
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }
}

struct Entry {
    slot: Arc<Slot>,
    bytes: u64,
    used: Instant,
}

pub struct Cache(Mutex<Entries>);

struct Entries {
    by_key: HashMap<Key, Entry>,
    bytes: u64,
    budget: u64,
}

impl Cache {
    pub fn new(budget: u64) -> Self {
        let by_key = HashMap::default();
        Self(Mutex::new(Entries {
            by_key,
            bytes: 0,
            budget,
        }))
    }

    pub fn find(&self, key: &Key) -> Option<Arc<Slot>> {
        self.0.lock().find(key)
    }

    pub fn find_or_add(&self, key: Key) -> Arc<Slot> {
        let mut entries = self.0.lock();
        if let Some(slot) = entries.find(&key) {
            return slot;
        }
        entries.remove(&key);
        entries.make_room(OVERHEAD_BYTES, Duration::ZERO);
        let slot = Arc::new(Slot {
            key: key.clone(),
            begun: OnceCell::new(),
            loaded: OnceLock::new(),
            given_up: OnceLock::new(),
            queued: Mutex::default(),
        });
        let entry = Entry {
            slot: slot.clone(),
            bytes: OVERHEAD_BYTES,
            used: Instant::now(),
        };
        entries.bytes += entry.bytes;
        entries.by_key.insert(key, entry);
        slot
    }

    /// Sets room aside for a slot that is about to be loaded, if there is enough.
    pub fn reserve(&self, slot: &Arc<Slot>, bytes: u64) -> bool {
        let mut entries = self.0.lock();
        entries.resize(slot, 0);
        entries.make_room(bytes, PATIENCE) && entries.resize(slot, bytes)
    }

    /// For a while, the slot's scope is searched in ClickHouse.
    pub fn give_up(&self, slot: &Arc<Slot>) {
        let mut entries = self.0.lock();
        slot.given_up.get_or_init(Instant::now);
        *slot.queued.lock() = Vec::new();
        entries.resize(slot, 0);
    }

    /// Calls `read` with a slot's vectors as of the last write. `None` if they are not loaded.
    pub fn read<T>(&self, slot: &Arc<Slot>, read: impl FnOnce(&Loaded) -> T) -> Option<T> {
        let loaded = slot.loaded.get()?;
        if !slot.queued.lock().is_empty() {
            // Taken under this lock, so that a search which finds the queue empty waits for them.
            let mut loaded = loaded.write();
            let changes = std::mem::take(&mut *slot.queued.lock());
            for change in changes {
                match &*change {
                    Change(_, Some(vector)) => loaded.put(vector.clone()),
                    Change(place, None) => loaded.remove(&place.id),
                }
            }
            self.0.lock().resize(slot, loaded.bytes);
        }
        Some(read(&loaded.read()))
    }

    /// Queues a transaction's changes, all at once for each slot.
    pub fn apply(&self, epoch: u32, index: &VectorIndex, changes: Vec<Change>) {
        let mut by_scope: HashMap<Scope, Vec<Arc<Change>>> = HashMap::default();
        for change in changes.into_iter().map(Arc::new) {
            for scope in change.0.scopes() {
                by_scope.entry(scope).or_default().push(change.clone());
            }
        }
        let entries = &mut *self.0.lock();
        for (scope, changes) in by_scope {
            let entry = entries.by_key.get_mut(&Key::new(epoch, index, scope));
            let Some(entry) = entry.filter(|entry| entry.slot.given_up.get().is_none()) else {
                continue;
            };
            let weights = changes
                .iter()
                .map(|it| it.1.as_deref().map_or(OVERHEAD_BYTES, weight));
            let bytes: u64 = weights.sum();
            (entry.bytes, entries.bytes) = (entry.bytes + bytes, entries.bytes + bytes);
            entry.slot.queued.lock().extend(changes);
        }
        entries.make_room(0, Duration::ZERO);
    }

    /// Frees the memory of one index, or of all.
    pub fn forget(&self, index: Option<&VectorIndex>) {
        let entries = &mut *self.0.lock();
        entries
            .by_key
            .retain(|key, _| index.is_some_and(|it| it.meta.sequence != key.index));
        entries.bytes = entries.by_key.values().map(|entry| entry.bytes).sum();
    }
}

impl Entries {
    fn find(&mut self, key: &Key) -> Option<Arc<Slot>> {
        let entry = self.by_key.get_mut(key)?;
        let given_up = entry.slot.given_up.get();
        if given_up.is_some_and(|since| since.elapsed() > PATIENCE) {
            return None;
        }
        entry.used = Instant::now();
        Some(entry.slot.clone())
    }

    fn remove(&mut self, key: &Key) {
        self.bytes -= self.by_key.remove(key).map_or(0, |entry| entry.bytes);
    }

    /// False if the slot was evicted.
    fn resize(&mut self, slot: &Arc<Slot>, bytes: u64) -> bool {
        let entry = self.by_key.get_mut(&slot.key);
        let Some(entry) = entry.filter(|entry| Arc::ptr_eq(&entry.slot, slot)) else {
            return false;
        };
        self.bytes -= entry.bytes;
        entry.bytes = OVERHEAD_BYTES + bytes;
        self.bytes += entry.bytes;
        true
    }

    /// Evicts the least recently used of those that have been `idle`, unless that would not do.
    fn make_room(&mut self, bytes: u64, idle: Duration) -> bool {
        if self.bytes + bytes <= self.budget {
            return true;
        }
        let now = Instant::now();
        let entries = self
            .by_key
            .values()
            .filter(|entry| now - entry.used >= idle);
        let mut spare = Vec::from_iter(entries.map(|it| (it.used, it.bytes, it.slot.clone())));
        if self.bytes + bytes - spare.iter().map(|it| it.1).sum::<u64>() > self.budget {
            return false;
        }
        spare.sort_unstable_by_key(|it| it.0);
        for (.., slot) in spare {
            // A little more than is needed, so that the next write need not sort again.
            if self.bytes + bytes <= self.budget - self.budget / 32 {
                break;
            }
            self.remove(&slot.key);
        }
        true
    }
}
