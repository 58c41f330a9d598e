//! What the writer knows without asking ClickHouse. It is right only because nobody else writes.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastbloom::AtomicBloomFilter;
use foldhash::{HashMap, HashSet};

use super::{Key, Row, Table};
use crate::journal::Seq;

/// 16 MiB: with ten million keys, one new id in 200 still costs a read.
const FILTER_BITS: usize = 1 << 27;
const FILTER_HASHES: u32 = 4;
const STRIPES: usize = 1 << 14;

pub struct Cache {
    /// Has every key and group that exists, of the tables in `Known::filtered`.
    filter: AtomicBloomFilter,
    hasher: foldhash::quality::RandomState,
    known: Mutex<Known>,
}

struct Known {
    /// Rows that ClickHouse may not have yet.
    pinned: HashMap<Key, (Seq, Arc<Row>)>,
    pinned_order: VecDeque<(Seq, Key)>,
    /// `None` is a record that does not exist.
    recent: quick_cache::unsync::Cache<Key, Option<Arc<Row>>, ByWeight>,
    /// For groups, by their hash: the last journal record, and how many writes there were.
    group_writes: Vec<(Seq, u64)>,
    table_writes: HashMap<&'static str, Seq>,
    filtered: HashSet<&'static str>,
}

#[derive(Clone)]
struct ByWeight;

impl quick_cache::Weighter<Key, Option<Arc<Row>>> for ByWeight {
    fn weight(&self, key: &Key, row: &Option<Arc<Row>>) -> u64 {
        let key: usize = key.parts.iter().map(|part| 48 + part.len()).sum();
        (128 + key + row.as_ref().map_or(0, |row| row.weight())) as u64
    }
}

pub enum Lookup {
    Known(Option<Arc<Row>>),
    /// ClickHouse has the latest. Hand the ticket to [`Cache::fill`].
    Unknown(Ticket),
}

pub struct Ticket(u64);

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self {
            filter: AtomicBloomFilter::with_num_bits(FILTER_BITS).hashes(FILTER_HASHES),
            hasher: Default::default(),
            known: Mutex::new(Known {
                pinned: HashMap::default(),
                pinned_order: VecDeque::new(),
                recent: quick_cache::unsync::Cache::with_weighter(bytes, ByWeight),
                group_writes: vec![(0, 0); STRIPES],
                table_writes: HashMap::default(),
                filtered: HashSet::default(),
            }),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hash(&self, table: &str, parts: &[impl AsRef<str>]) -> u64 {
        let chain = |hash, part: &str| self.hasher.hash_one((hash, part));
        let parts = parts.iter().map(AsRef::as_ref);
        parts.fold(self.hasher.hash_one(table), chain)
    }

    fn stripe(&self, table: &str, group: &str) -> usize {
        self.hash(table, &[group]) as usize % STRIPES
    }

    pub fn note_key(&self, table: &str, parts: &[String]) {
        self.filter.insert_hash(self.hash(table, parts));
        if parts.len() > 1 {
            self.filter.insert_hash(self.hash(table, &parts[..1]));
        }
    }

    /// Every stored key of `table` has been through [`Self::note_key`].
    pub fn mark_filtered(&self, table: &Table) {
        self.known().filtered.insert(table.name);
    }

    pub fn may_have_group(&self, table: &Table, group: &str) -> bool {
        !self.known().filtered.contains(table.name)
            || self.filter.contains_hash(self.hash(table.name, &[group]))
    }

    pub fn look_up(&self, key: &Key, whole: bool) -> Lookup {
        let known = self.known();
        if let Some((_, row)) = known.pinned.get(key) {
            return Lookup::Known((!row.deleted).then(|| row.clone()));
        }
        match known.recent.get(key) {
            Some(Some(row)) if whole && !row.whole => {}
            Some(row) => return Lookup::Known(row.clone()),
            None => {}
        }
        let hash = self.hash(key.table, &key.parts);
        if known.filtered.contains(key.table) && !self.filter.contains_hash(hash) {
            return Lookup::Known(None);
        }
        let (_, writes) = known.group_writes[self.stripe(key.table, &key.parts[0])];
        Lookup::Unknown(Ticket(writes))
    }

    /// Keeps what ClickHouse answered, unless a write may have overtaken the read.
    pub fn fill(&self, key: Key, row: Option<Arc<Row>>, ticket: Ticket) {
        let mut known = self.known();
        let (_, writes) = known.group_writes[self.stripe(key.table, &key.parts[0])];
        if writes == ticket.0 {
            known.recent.insert(key, row);
        }
    }

    /// Makes a transaction visible, all at once, after the journal has it as record `seq`.
    pub fn apply(&self, seq: Seq, rows: Vec<(Key, Arc<Row>)>) {
        let mut known = self.known();
        for (key, row) in rows {
            if !row.deleted {
                self.note_key(key.table, &key.parts);
            }
            let (last, writes) = &mut known.group_writes[self.stripe(key.table, &key.parts[0])];
            (*last, *writes) = (seq.max(*last), *writes + 1);
            let last = known.table_writes.entry(key.table).or_default();
            *last = seq.max(*last);
            if row.table.cached {
                // A row too heavy for the cache must still displace its predecessor.
                known.recent.remove(&key);
                let live = (!row.deleted).then(|| row.clone());
                known.recent.insert(key.clone(), live);
            }
            known.pinned_order.push_back((seq, key.clone()));
            known.pinned.insert(key, (seq, row));
        }
    }

    pub fn unpin(&self, stored: Seq) {
        let mut known = self.known();
        while let Some((seq, key)) = known.pinned_order.pop_front_if(|(seq, _)| *seq <= stored) {
            if known.pinned.get(&key).is_some_and(|(last, _)| *last == seq) {
                known.pinned.remove(&key);
            }
        }
    }

    /// The journal record that ClickHouse must have before it is asked about these groups,
    /// or about the whole table.
    pub fn last_write(&self, table: &Table, groups: Option<&[String]>) -> Seq {
        let known = self.known();
        let Some(groups) = groups else {
            return known.table_writes.get(table.name).copied().unwrap_or(0);
        };
        let last = |group: &String| known.group_writes[self.stripe(table.name, group)].0;
        groups.iter().map(last).max().unwrap_or(0)
    }
}
