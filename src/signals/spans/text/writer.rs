//! Inserting a piece's spans, after those of their chunks that are new.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytes::BufMut;
use foldhash::HashMap;
use tokio::sync::{Mutex, OnceCell};

use super::pool::{self, Claim, Pool};
use crate::clickhouse::native::Block;
use crate::clickhouse::{ClickHouse, Error, Insert, sql};
use crate::config::settings::{Settings, ShareText};
use crate::signals::spans::block::{Chunks, SpanBlock};
use crate::signals::spans::query::Stretch;
use crate::support::work::sized_work;

/// How long values are stored whole after sharing has proved impossible, or useless.
const PAUSE: Duration = Duration::from_secs(60);
/// It is useless if, of this much text, less than a tenth was known.
const TRIAL_BYTES: usize = 16 << 20;

pub struct TextWriter {
    setting: ShareText,
    is_wanted: OnceCell<bool>,
    paused_at: parking_lot::Mutex<Option<Instant>>,
    /// Held until new chunks are stored, since the next piece may use them.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the day of receipt.
    pools: HashMap<u16, Pool>,
    last_pool: u64,
    has_warned: bool,
    /// The bytes of the trial under way: all, and the new ones.
    trial: (usize, usize),
}

impl TextWriter {
    pub fn new(settings: &Settings) -> Self {
        // The embedded ClickHouse's reader has the right that shared text needs.
        let setting = match (settings.share_text, &settings.clickhouse_url) {
            (ShareText::Auto, None) => ShareText::On,
            (setting, _) => setting,
        };
        Self {
            setting,
            is_wanted: OnceCell::new(),
            paused_at: parking_lot::Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// As far as is known yet.
    pub fn is_sharing(&self) -> bool {
        let is_paused = self.paused_at.lock().is_some_and(|at| at.elapsed() < PAUSE);
        self.setting != ShareText::Off && self.is_wanted.get() != Some(&false) && !is_paused
    }

    fn pause(&self) {
        *self.paused_at.lock() = Some(Instant::now());
    }

    /// Retries until ClickHouse has the spans, or has refused them for good.
    pub async fn insert(&self, clickhouse: &ClickHouse, spans: SpanBlock) -> Result<(), Error> {
        let decide = || clickhouse.persist(pool::TABLE, || self.decide(clickhouse));
        let is_wanted = *self.is_wanted.get_or_try_init(decide).await?;
        let stored = match is_wanted && spans.chunks.bytes() > 0 {
            true => self.store_new(clickhouse, &spans.chunks).await?,
            false => None,
        };
        let Some((ids, claims)) = stored else {
            let whole = sized_work(spans.chunks.bytes(), || spans.whole());
            return clickhouse.insert(&whole).await;
        };
        let (insert, chunks) = spans.with_ids(&ids);
        clickhouse.insert(&insert).await?;
        for claim in claims {
            if !claim.is_open(clickhouse).await? {
                let pools = &mut self.state.lock().await.pools;
                pools.retain(|_, pool| pool.claim != claim);
                let is_lost = |at: &usize| ids[*at] >> pool::LOCAL_BITS == claim.pool;
                let lost = Vec::from_iter((0..ids.len()).filter(is_lost));
                clickhouse.insert(&rows(&chunks, &ids, &lost)).await?;
            }
        }
        Ok(())
    }

    /// A database that has spans and no pool is from before text was shared, and its SQL users may
    /// lack the right to read it. The pool 0 records that a database began empty.
    async fn decide(&self, clickhouse: &ClickHouse) -> Result<bool, Error> {
        if self.setting != ShareText::Auto {
            return Ok(self.setting == ShareText::On);
        }
        if Stretch::count_all(clickhouse).await? == 0 {
            pool::close(clickhouse, &[0]).await?;
            return Ok(true);
        }
        let pools = clickhouse.select_for_insert(sql!("SELECT count() FROM text_pools"));
        Ok(clickhouse.fetch::<u64>(pools).await? != [0])
    }

    /// An id for each chunk, and their pools. `None` if this ClickHouse cannot share text.
    async fn store_new(
        &self,
        clickhouse: &ClickHouse,
        chunks: &Chunks,
    ) -> Result<Option<(Vec<u64>, Vec<Claim>)>, Error> {
        let mut state = self.state.lock().await;
        let days = BTreeSet::from_iter(chunks.distinct.iter().map(|chunk| chunk.received_day));
        // They are put back only if all that they know is stored.
        let mut pools = std::mem::take(&mut state.pools);
        let newest = pools.keys().max().copied();
        pools.retain(|day, pool| (days.contains(day) || Some(*day) == newest) && !pool.is_full());
        for &day in &days {
            if pools.contains_key(&day) {
                continue;
            }
            let Some(pool) = state.open_pool(clickhouse).await? else {
                self.pause();
                return Ok(None);
            };
            pools.insert(day, pool);
        }
        let (mut ids, mut new) = (Vec::with_capacity(chunks.distinct.len()), Vec::new());
        for chunk in &chunks.distinct {
            let pool = pools.get_mut(&chunk.received_day);
            let (id, is_new) = pool.expect("each day has a pool").id_of(chunk);
            new.extend(is_new.then_some(ids.len()));
            ids.push(id);
        }
        let new_bytes = new.iter().map(|at| chunks.distinct[*at].bytes()).sum();
        if state.proves_useless(chunks.bytes(), new_bytes) {
            self.pause();
        }
        if !new.is_empty() {
            clickhouse.insert(&rows(chunks, &ids, &new)).await?;
        }
        let claims = days.iter().map(|day| pools[day].claim).collect();
        state.pools = pools;
        Ok(Some((ids, claims)))
    }
}

impl State {
    async fn open_pool(&mut self, clickhouse: &ClickHouse) -> Result<Option<Pool>, Error> {
        let fault = clickhouse.persist(pool::TABLE, || clickhouse.dictionary_fault());
        if let Some(why) = fault.await? {
            if !std::mem::replace(&mut self.has_warned, true) {
                tracing::warn!(why, "repeated text is stored in full; see docs/cluster.md");
            }
            return Ok(None);
        }
        let pool = Pool::open(clickhouse, self.last_pool).await?;
        (self.last_pool, self.has_warned) = (pool.claim.pool, false);
        Ok(Some(pool))
    }

    fn proves_useless(&mut self, bytes: usize, new_bytes: usize) -> bool {
        self.trial = (self.trial.0 + bytes, self.trial.1 + new_bytes);
        if self.trial.0 < TRIAL_BYTES {
            return false;
        }
        let (all, new) = std::mem::take(&mut self.trial);
        all - new < all / 10
    }
}

/// `wanted` are places in `ids` and among the distinct chunks, in order.
fn rows(chunks: &Chunks, ids: &[u64], wanted: &[usize]) -> Insert {
    let (mut numbers, mut overlaps, mut days) = (Vec::new(), Vec::new(), Vec::new());
    for &at in wanted {
        numbers.put_u64_le(ids[at]);
        overlaps.push(chunks.distinct[at].overlap);
        days.put_u16_le(chunks.distinct[at].received_day);
    }
    let mut block = Block::new(wanted.len());
    block.plain("id", "UInt64", numbers);
    block.plain("overlap", "UInt8", overlaps);
    block.plain("received_day", "Date", days);
    block.plain("text", "String", Vec::new());
    for texts in chunks.column_of(wanted) {
        block.continue_column(texts);
    }
    block.into_insert("text_rows", uuid::Uuid::new_v4().to_string())
}
