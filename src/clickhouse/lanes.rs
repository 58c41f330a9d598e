//! Admission control for reads: how many run at once, and with how much of ClickHouse's memory.
//!
//! Each [`Lane`] has slots of its own. A scan first runs with a small part of the memory that a
//! query may use, which is enough for most. If it needs more, it queues again as a heavy read.
//! Together, scans stay within a share of the server's memory, and the rest is left to inserts.

use tokio::sync::Semaphore;

use super::error::Error;
use super::query::Lane;

/// A heavy read has this many units of memory, and a light one has one.
const HEAVY_UNITS: u32 = 8;
/// The units that heavy reads may not use, so that light ones can run beside them.
const LIGHT_UNITS: u32 = 2;
const MAX_SEARCHES: u64 = 32;
const SEARCHES_PER_CORE: u64 = 4;
const LOOKUPS: usize = 16;
const STATE_LISTS: usize = 8;
const STATE_KEYS: usize = 16;
/// Not `query_memory`, because a low limit for users' queries must not stop the writer.
const INGEST_MEMORY: u64 = 1 << 30;

/// What a ClickHouse server has. Zero stands for unknown.
#[derive(Clone, Copy, Default)]
pub struct Capacity {
    pub memory: u64,
    pub cores: u64,
}

pub struct Lanes {
    /// The most that one query may use.
    query_memory: u64,
    searches: Semaphore,
    lookups: Semaphore,
    state_lists: Semaphore,
    state_keys: Semaphore,
    heavy_reads: Semaphore,
    memory_units: Semaphore,
}

impl Lanes {
    pub fn new(capacity: Capacity, query_memory: u64) -> Self {
        let server_memory = match capacity.memory {
            0 => query_memory.saturating_mul(2),
            known => known,
        };
        let query_memory = query_memory.min(server_memory / 2);
        let unit = (query_memory / u64::from(HEAVY_UNITS)).max(1);
        // Five eighths of the server, which is at least one heavy read and the light ones beside it.
        let least = u64::from(HEAVY_UNITS + LIGHT_UNITS);
        let units = (server_memory / 8 * 5 / unit).clamp(least, least * MAX_SEARCHES) as u32;
        let searches = (capacity.cores.max(2) * SEARCHES_PER_CORE).min(MAX_SEARCHES);
        Self {
            query_memory,
            searches: Semaphore::new(searches as usize),
            lookups: Semaphore::new(LOOKUPS),
            state_lists: Semaphore::new(STATE_LISTS),
            state_keys: Semaphore::new(STATE_KEYS),
            heavy_reads: Semaphore::new(((units - LIGHT_UNITS) / HEAVY_UNITS) as usize),
            memory_units: Semaphore::new(units as usize),
        }
    }

    /// Waits for admission to `lane`, and then runs `read` with its memory limit.
    pub async fn run<T, Answer: Future<Output = Result<T, Error>>>(
        &self,
        lane: Lane,
        read: impl Fn(u64) -> Answer,
    ) -> Result<T, Error> {
        let light = (self.query_memory / u64::from(HEAVY_UNITS)).max(1);
        // Reads by key stream a few granules, so they need no share of memory set aside.
        let (slots, units, memory) = match lane {
            Lane::Search => (&self.searches, 1, light),
            Lane::StateList => (&self.state_lists, 0, light),
            Lane::Lookup => (&self.lookups, 0, self.query_memory),
            Lane::StateKey => (&self.state_keys, 0, self.query_memory),
            Lane::Ingest => return read(INGEST_MEMORY).await,
        };
        match self.admit(slots, units, read(memory)).await {
            Err(error) if error.is_over_query_memory() && memory < self.query_memory => {
                let heavy = read(self.query_memory);
                self.admit(&self.heavy_reads, HEAVY_UNITS, heavy).await
            }
            answer => answer,
        }
    }

    async fn admit<T>(&self, slots: &Semaphore, units: u32, read: impl Future<Output = T>) -> T {
        let _slot = slots.acquire().await;
        let _memory = match units {
            0 => None,
            _ => Some(self.memory_units.acquire_many(units).await),
        };
        read.await
    }
}
