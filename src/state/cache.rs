//! The writer's cache of records. It needs no invalidation, because nobody else writes.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::bloom::BloomFilter;
use super::record::row::{Key, Row};
use crate::journal::Seq;

const STRIPES: usize = 1 << 14;

pub struct Cache {
    hasher: foldhash::quality::RandomState,
    known: Mutex<Known>,
}

struct Known {
    /// Rows that ClickHouse may not have yet, and that therefore cannot be evicted.
    pinned: HashMap<Key, (Seq, Arc<dyn Row>)>,
    pinned_order: VecDeque<(Seq, Key)>,
    /// `None` is a record that does not exist.
    recent: quick_cache::unsync::Cache<Key, Option<Arc<dyn Row>>, ByWeight>,
    /// Indexed by a group's hash: the sequence number of its last write, and its count of writes.
    group_writes: Vec<(Seq, u64)>,
    table_writes: HashMap<&'static str, Seq>,
    bloom: Option<Arc<BloomFilter>>,
    /// The Bloom filter's replacement, while it is being built.
    next_bloom: Option<Arc<BloomFilter>>,
}

#[derive(Clone)]
struct ByWeight;

impl quick_cache::Weighter<Key, Option<Arc<dyn Row>>> for ByWeight {
    fn weight(&self, key: &Key, row: &Option<Arc<dyn Row>>) -> u64 {
        let key: usize = key.parts.iter().map(|part| 48 + part.len()).sum();
        (128 + key + row.as_ref().map_or(0, |row| row.weight())) as u64
    }
}

pub enum Lookup {
    Known(Option<Arc<dyn Row>>),
    /// A cache miss, so ClickHouse has the latest version. Pass the ticket to [`Cache::fill`].
    Unknown(Ticket),
}

pub struct Ticket(u64);

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self {
            hasher: Default::default(),
            known: Mutex::new(Known {
                pinned: HashMap::default(),
                pinned_order: VecDeque::new(),
                recent: quick_cache::unsync::Cache::with_weighter(bytes, ByWeight),
                group_writes: vec![(0, 0); STRIPES],
                table_writes: HashMap::default(),
                bloom: None,
                next_bloom: None,
            }),
        }
    }

    fn stripe(&self, table: &str, group: &str) -> usize {
        self.hasher.hash_one((table, group)) as usize % STRIPES
    }

    pub fn begin_bloom_filter(&self, filter: Arc<BloomFilter>) {
        self.known.lock().next_bloom = Some(filter);
    }

    pub fn finish_bloom_filter(&self) {
        let mut known = self.known.lock();
        known.bloom = known.next_bloom.take();
    }

    pub fn may_have_group(&self, table: &str, group: &str) -> bool {
        self.known
            .lock()
            .bloom
            .as_ref()
            .is_none_or(|filter| filter.may_have(table, &[group]))
    }

    pub fn look_up(&self, key: &Key, light: bool) -> Lookup {
        let known = self.known.lock();
        if let Some((_, row)) = known.pinned.get(key) {
            return Lookup::Known((!row.meta().deleted).then(|| row.clone()));
        }
        match known.recent.get(key) {
            Some(Some(row)) if !light && row.meta().light => {}
            Some(row) => return Lookup::Known(row.clone()),
            None => {}
        }
        if known
            .bloom
            .as_ref()
            .is_some_and(|filter| !filter.may_have(key.table, &key.parts))
        {
            return Lookup::Known(None);
        }
        let (_, writes) = known.group_writes[self.stripe(key.table, &key.parts[0])];
        Lookup::Unknown(Ticket(writes))
    }

    /// Caches what ClickHouse returned, unless a concurrent write may have made it stale.
    pub fn fill(&self, key: Key, row: Option<Arc<dyn Row>>, ticket: Ticket) {
        let mut known = self.known.lock();
        let (_, writes) = known.group_writes[self.stripe(key.table, &key.parts[0])];
        if writes == ticket.0 {
            known.recent.insert(key, row);
        }
    }

    /// Makes a transaction visible, all at once, after the journal has it as record `seq`.
    pub fn apply(&self, seq: Seq, rows: Vec<(Key, Arc<dyn Row>)>) {
        let mut known = self.known.lock();
        for (key, row) in rows {
            if !row.meta().deleted {
                let filters = known.bloom.iter().chain(&known.next_bloom);
                filters.for_each(|filter| filter.add(key.table, &key.parts));
            }
            let (last, writes) = &mut known.group_writes[self.stripe(key.table, &key.parts[0])];
            (*last, *writes) = (seq.max(*last), *writes + 1);
            let last = known.table_writes.entry(key.table).or_default();
            *last = seq.max(*last);
            if row.table().cached {
                // A row too large for the cache must still evict its stale predecessor.
                known.recent.remove(&key);
                let live = (!row.meta().deleted).then(|| row.clone());
                known.recent.insert(key.clone(), live);
            }
            known.pinned_order.push_back((seq, key.clone()));
            known.pinned.insert(key, (seq, row));
        }
    }

    pub fn unpin(&self, stored: Seq) {
        let mut known = self.known.lock();
        while let Some((seq, key)) = known.pinned_order.pop_front_if(|(seq, _)| *seq <= stored) {
            if known.pinned.get(&key).is_some_and(|(last, _)| *last == seq) {
                known.pinned.remove(&key);
            }
        }
    }

    /// The journal record that ClickHouse must have before it is asked about these groups,
    /// or about the whole table.
    pub fn last_write(&self, table: &str, groups: Option<&[String]>) -> Seq {
        let known = self.known.lock();
        let Some(groups) = groups else {
            return known.table_writes.get(table).copied().unwrap_or(0);
        };
        let last = |group: &String| known.group_writes[self.stripe(table, group)].0;
        groups.iter().map(last).max().unwrap_or(0)
    }
}
