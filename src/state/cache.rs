//! What the writer knows without asking ClickHouse. It is right only because nobody else writes.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::filter::Filter;
use super::{Key, Row, Table};
use crate::journal::Seq;

const STRIPES: usize = 1 << 14;

pub struct Cache {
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
    filter: Option<Arc<Filter>>,
    /// Its successor, which is still being filled.
    next_filter: Option<Arc<Filter>>,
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
            hasher: Default::default(),
            known: Mutex::new(Known {
                pinned: HashMap::default(),
                pinned_order: VecDeque::new(),
                recent: quick_cache::unsync::Cache::with_weighter(bytes, ByWeight),
                group_writes: vec![(0, 0); STRIPES],
                table_writes: HashMap::default(),
                filter: None,
                next_filter: None,
            }),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stripe(&self, table: &str, group: &str) -> usize {
        self.hasher.hash_one((table, group)) as usize % STRIPES
    }

    pub fn begin_filter(&self, filter: Arc<Filter>) {
        self.known().next_filter = Some(filter);
    }

    pub fn finish_filter(&self) {
        let mut known = self.known();
        known.filter = known.next_filter.take();
    }

    pub fn may_have_group(&self, table: &Table, group: &str) -> bool {
        self.known()
            .filter
            .as_ref()
            .is_none_or(|filter| filter.may_have(table.name, &[group]))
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
        if known
            .filter
            .as_ref()
            .is_some_and(|filter| !filter.may_have(key.table, &key.parts))
        {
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
                let filters = known.filter.iter().chain(&known.next_filter);
                filters.for_each(|filter| filter.add(key.table, &key.parts));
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
