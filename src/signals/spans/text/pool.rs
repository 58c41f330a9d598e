//! A pool's ids, and its claim in `text_pools`.
//!
//! A pool is open while its only row there is that of its writer.

use bytes::BufMut;
use foldhash::HashMap;

use crate::clickhouse::native::Block;
use crate::clickhouse::{ClickHouse, Error, sql};
use crate::signals::spans::block::{Chunk, Digest, IDS_PER_RUN};
use crate::support::clock;

pub const TABLE: &str = "text_pools";
/// An id has the pool's number above these bits. This is stored: never change it.
pub const LOCAL_BITS: u32 = 32;
/// Bounds a pool's memory to about 20 MB.
const MAX_CHUNKS: usize = 400_000;
/// In the place of a writer.
const SWEEPER: u64 = 0;

#[derive(Clone, Copy, PartialEq)]
pub struct Claim {
    pub pool: u64,
    writer: u64,
}

pub struct Pool {
    pub claim: Claim,
    known: HashMap<Digest, u32>,
    next_of_trace: HashMap<u64, u32>,
    next_run: u32,
}

impl Pool {
    /// Its number is the present Unix second or a later one, and is above `after`.
    pub async fn open(clickhouse: &ClickHouse, after: u64) -> Result<Self, Error> {
        let mut claim = Claim {
            pool: (after + 1).max(clock::now_micros() / 1_000_000),
            writer: fastrand::u64(1..),
        };
        // Of two servers that claim one number, at least one sees the other.
        loop {
            insert(clickhouse, &[claim]).await?;
            if claim.is_open(clickhouse).await? {
                break;
            }
            claim.pool += fastrand::u64(1..4);
        }
        Ok(Self {
            claim,
            known: HashMap::default(),
            next_of_trace: HashMap::default(),
            next_run: 0,
        })
    }

    pub fn is_full(&self) -> bool {
        self.known.len() >= MAX_CHUNKS
    }

    /// With whether it is new.
    pub fn id_of(&mut self, chunk: &Chunk) -> (u64, bool) {
        let known = self.known.len();
        let local = self.known.entry(chunk.digest).or_insert_with(|| {
            let next = self.next_of_trace.entry(chunk.trace).or_default();
            if next.is_multiple_of(IDS_PER_RUN) {
                *next = self.next_run;
                self.next_run += IDS_PER_RUN;
            }
            *next += 1;
            *next - 1
        });
        let id = self.claim.pool << LOCAL_BITS | u64::from(*local);
        (id, self.known.len() > known)
    }
}

impl Claim {
    /// False also if the claim is gone, as it is when someone has dropped the database.
    pub async fn is_open(self, clickhouse: &ClickHouse) -> Result<bool, Error> {
        let query = sql!(
            "SELECT DISTINCT writer FROM text_pools PREWHERE pool = {pool}",
            pool = self.pool
        );
        let query = clickhouse.select_for_insert(query).for_few_granules();
        let ask = || clickhouse.fetch::<u64>(query.clone());
        Ok(clickhouse.persist(TABLE, ask).await? == [self.writer])
    }
}

pub async fn close(clickhouse: &ClickHouse, pools: &[u64]) -> Result<(), Error> {
    let writer = SWEEPER;
    let claims = Vec::from_iter(pools.iter().map(|&pool| Claim { pool, writer }));
    insert(clickhouse, &claims).await
}

async fn insert(clickhouse: &ClickHouse, claims: &[Claim]) -> Result<(), Error> {
    let (mut pools, mut writers) = (Vec::new(), Vec::new());
    for claim in claims {
        pools.put_u64_le(claim.pool);
        writers.put_u64_le(claim.writer);
    }
    let mut block = Block::new(claims.len());
    block.plain("pool", "UInt64", pools);
    block.plain("writer", "UInt64", writers);
    let token = uuid::Uuid::new_v4().to_string();
    clickhouse.insert(&block.into_insert(TABLE, token)).await
}
