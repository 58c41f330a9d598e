//! A Bloom filter of every key and group that exists, which can tell without a query that an id is
//! new.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastbloom::AtomicBloomFilter;

/// When the filter is full, one new id in 150 is a false positive, which costs a query.
const BITS_PER_KEY: u64 = 12;
const HASHES: u32 = 4;

pub struct BloomFilter {
    bits: AtomicBloomFilter,
    hasher: foldhash::quality::RandomState,
    added: AtomicU64,
}

impl BloomFilter {
    pub fn new(keys: u64) -> Self {
        Self {
            bits: AtomicBloomFilter::with_num_bits((keys * BITS_PER_KEY) as usize).hashes(HASHES),
            hasher: Default::default(),
            added: AtomicU64::new(0),
        }
    }

    fn hash(&self, table: &str, parts: &[impl AsRef<str>]) -> u64 {
        let chain = |hash, part: &str| self.hasher.hash_one((hash, part));
        parts
            .iter()
            .map(AsRef::as_ref)
            .fold(self.hasher.hash_one(table), chain)
    }

    /// About how many different keys and groups it has.
    pub fn added(&self) -> u64 {
        self.added.load(Relaxed)
    }

    /// Adds a key, and its group.
    pub fn add(&self, table: &str, key: &[String]) {
        for parts in [key, &key[..1]] {
            let was_there = self.bits.insert_hash(self.hash(table, parts));
            self.added.fetch_add(u64::from(!was_there), Relaxed);
        }
    }

    /// `parts` is a key or a group.
    pub fn may_have(&self, table: &str, parts: &[impl AsRef<str>]) -> bool {
        self.bits.contains_hash(self.hash(table, parts))
    }
}
