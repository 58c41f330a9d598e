//! One epoch of being the writer: its cache, and the counter of its versions.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use super::cache::Cache;
use super::error::{Error, Result};

const COUNTER_BITS: u32 = 40;
/// A database that is restored from a backup repeats its later epochs. Starting each epoch's
/// counter at random keeps an `ETag` from before the restore from matching a new version.
const FIRST_COUNTERS: Range<u64> = 1..1 << (COUNTER_BITS - 2);

pub struct Session {
    pub epoch: u32,
    pub cache: Cache,
    counter: AtomicU64,
    ended: AtomicBool,
}

impl Session {
    pub fn new(epoch: u32, cache_bytes: u64) -> Self {
        Self {
            epoch,
            cache: Cache::new(cache_bytes),
            counter: AtomicU64::new(fastrand::u64(FIRST_COUNTERS)),
            ended: AtomicBool::new(false),
        }
    }

    pub fn end(&self) {
        self.ended.store(true, SeqCst);
    }

    /// Above every number of this and earlier epochs, whatever the clock does.
    pub fn next_number(&self) -> u64 {
        (u64::from(self.epoch) << COUNTER_BITS) + self.counter.fetch_add(1, Relaxed)
    }

    pub fn is_live(&self) -> bool {
        !self.ended.load(SeqCst)
    }

    pub fn check_live(&self) -> Result<()> {
        let ended = "this server stopped being the state writer during the request";
        self.is_live()
            .then_some(())
            .ok_or_else(|| Error::Unavailable(ended.to_owned()))
    }
}
