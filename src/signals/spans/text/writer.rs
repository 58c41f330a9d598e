//! Inserting a piece's spans, after those of their chunks that are new.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytes::BufMut;
use foldhash::HashMap;
use tokio::sync::{Mutex, OnceCell};

use super::pool::{self, Claim, Pool};
use crate::clickhouse::native::{Block, put_string};
use crate::clickhouse::{ClickHouse, Error, Insert, sql};
use crate::config::settings::{Settings, ShareText};
use crate::signals::spans::block::{Chunks, SpanBlock};
use crate::signals::spans::query::Stretch;
use crate::support::work::sized_work;

/// How long values are stored whole after ClickHouse could not read its dictionary.
const RETRY_SHARING: Duration = Duration::from_secs(60);

pub struct TextWriter {
    setting: ShareText,
    is_wanted: OnceCell<bool>,
    /// Held until new chunks are stored, since the next piece may use them.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the day of receipt.
    pools: HashMap<u16, Pool>,
    last_pool: u64,
    refused_at: Option<Instant>,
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
            state: Mutex::default(),
        }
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
                let lost = (0..ids.len()).filter(is_lost).collect();
                clickhouse.insert(&rows(&chunks, &ids, lost)).await?;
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
        if !new.is_empty() {
            let insert = sized_work(new.len() << 10, || rows(chunks, &ids, new));
            clickhouse.insert(&insert).await?;
        }
        let claims = days.iter().map(|day| pools[day].claim).collect();
        state.pools = pools;
        Ok(Some((ids, claims)))
    }
}

impl State {
    async fn open_pool(&mut self, clickhouse: &ClickHouse) -> Result<Option<Pool>, Error> {
        let refused_at = self.refused_at;
        if refused_at.is_some_and(|at| at.elapsed() < RETRY_SHARING) {
            return Ok(None);
        }
        let fault = clickhouse.persist(pool::TABLE, || clickhouse.dictionary_fault());
        if let Some(why) = fault.await? {
            if refused_at.is_none() {
                tracing::warn!(why, "repeated text is stored in full; see docs/cluster.md");
            }
            self.refused_at = Some(Instant::now());
            return Ok(None);
        }
        let pool = Pool::open(clickhouse, self.last_pool).await?;
        (self.last_pool, self.refused_at) = (pool.claim.pool, None);
        Ok(Some(pool))
    }
}

/// `wanted` are places in `ids` and among the distinct chunks.
fn rows(chunks: &Chunks, ids: &[u64], mut wanted: Vec<usize>) -> Insert {
    wanted.sort_unstable_by_key(|at| ids[*at]);
    let sizes = wanted
        .iter()
        .map(|at| chunks.text(&chunks.distinct[*at]).len() + 2);
    let mut texts = Vec::with_capacity(sizes.sum());
    let (mut numbers, mut overlaps, mut days) = (Vec::new(), Vec::new(), Vec::new());
    for at in wanted {
        let chunk = &chunks.distinct[at];
        numbers.put_u64_le(ids[at]);
        put_string(&mut texts, chunks.text(chunk));
        overlaps.push(chunk.overlap);
        days.put_u16_le(chunk.received_day);
    }
    let mut block = Block::new(overlaps.len());
    block.plain("id", "UInt64", numbers);
    block.plain("text", "String", texts);
    block.plain("overlap", "UInt8", overlaps);
    block.plain("received_day", "Date", days);
    block.into_insert("text_rows", uuid::Uuid::new_v4().to_string())
}
