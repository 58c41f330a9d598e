//! A summary of each five-minute bucket, from which wide reads are answered.
//!
//! 1. Whoever stores or deletes spans then notes a change to their buckets, before the batch leaves
//!    the journal.
//! 2. A summary has a stamp of the changes that were noted before it was made.
//! 3. A read uses a summary only while the bucket has that stamp, and scans the other buckets.
//!
//! So a summary is never stale, whichever server made it. One that is missing only costs time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytes::BufMut;
use foldhash::{HashMap, HashSet};

use super::block::{BUCKET_SECONDS, received_day};
use super::notes;
use super::query::{Bucket, Predicate, bucket_sizes, note_changes, summarise_buckets};
use crate::clickhouse::native::Block;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::ingest::ReceiptClock;
use crate::support::clock;

const TABLE: &str = "bucket_changes";
/// Says that the buckets of the spans from before there were summaries have been noted.
const NOTE: &str = "older_buckets";
/// How long a bucket must be unchanged, once its time and that of the next are over, and until then.
const QUIET_AFTERWARDS: Duration = Duration::from_secs(5);
const QUIET_MEANWHILE: Duration = Duration::from_secs(60);
/// And longer for each span of its last summary, so that late spans cannot keep ClickHouse busy.
const QUIET_PER_SPAN: Duration = Duration::from_micros(40);
/// A bucket that got no summary is tried again when it changes, or after this.
const RETRY: Duration = Duration::from_secs(3600);
const BUCKETS_PER_STATEMENT: usize = 100;
const SPANS_PER_STATEMENT: u64 = 1_000_000;

pub struct Changes {
    writer: u64,
    clock: ReceiptClock,
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            writer: fastrand::u64(..),
            clock: ReceiptClock::default(),
        }
    }
}

impl Changes {
    /// `buckets` are numbers of five minutes. Retries until it is done.
    pub async fn note(
        &self,
        clickhouse: &ClickHouse,
        buckets: &BTreeSet<u32>,
    ) -> Result<(), Error> {
        let (now, count) = (self.clock.next(), buckets.len());
        let (mut block, mut starts) = (Block::new(count), Vec::new());
        buckets
            .iter()
            .for_each(|it| starts.put_u32_le(it * BUCKET_SECONDS));
        let today = received_day(now);
        block.plain("bucket", "UInt32", starts);
        block.plain("writer", "UInt64", self.writer.to_le_bytes().repeat(count));
        block.plain("changed_micros", "UInt64", now.to_le_bytes().repeat(count));
        block.plain("received_day", "Date", today.to_le_bytes().repeat(count));
        clickhouse
            .insert(&block.into_insert(TABLE, now.to_string()))
            .await
    }
}

/// For the traces that meet a condition on `trace_id`.
pub async fn note_traces(clickhouse: &ClickHouse, traces: &Sql) -> Result<(), Error> {
    let statement = clickhouse.statement(note_changes(traces, clock::now_micros()));
    let statement = statement.with_setting("max_partitions_per_insert_block", "0");
    clickhouse.execute(statement).await
}

/// Has every bucket summarised anew.
pub async fn note_all(clickhouse: &ClickHouse) -> Result<(), Error> {
    note_traces(clickhouse, &sql!("1")).await
}

#[derive(Default)]
pub struct Summariser {
    has_noted_older: bool,
    /// Buckets with their stamps, since the given time.
    tried: Option<(Instant, HashSet<(u32, u64)>)>,
}

impl Summariser {
    /// Summarises what is due, the newest first, and returns when more will be.
    pub async fn catch_up(&mut self, clickhouse: &ClickHouse) -> Result<Option<Duration>, Error> {
        if !self.has_noted_older && notes::read(clickhouse, NOTE).await?.is_empty() {
            let unnoted = sql!(
                "toUInt32(toStartOfFiveMinutes(first_start)) NOT IN (SELECT bucket FROM bucket_changes)"
            );
            note_traces(clickhouse, &unnoted).await?;
            notes::write(clickhouse, NOTE, "done").await?;
        }
        self.has_noted_older = true;
        self.tried.take_if(|(since, _)| since.elapsed() > RETRY);
        let (_, tried) = self
            .tried
            .get_or_insert_with(|| (Instant::now(), HashSet::default()));
        loop {
            let (now, select) = (clock::now_micros(), |sql| clickhouse.select_for_insert(sql));
            let mut stale =
                Bucket::find(clickhouse, 0..=u32::MAX, &Predicate::TRUE, select).await?;
            stale.retain(|it| !it.is_summarised() && !tried.contains(&(it.start, it.stamp)));
            let next = stale.iter().map(|it| wait_for(it, now)).min();
            stale.retain(|it| wait_for(it, now).is_zero());
            if stale.is_empty() {
                return Ok(next);
            }
            let due = one_statement(clickhouse, &stale).await?;
            let newest = due.iter().map(|it| it.summary.version).max();
            match summarise_buckets(clickhouse, due, now.max(newest.unwrap_or(0) + 1)).await {
                Ok(()) => clickhouse
                    .counter("spanhouse_buckets_summarised_total")
                    .increment(due.len() as u64),
                Err(error) if error.is_too_large() || error.is_too_slow() => {
                    tracing::warn!(%error, "cannot summarise some spans, so reads will scan them");
                }
                Err(error) => return Err(error),
            }
            tried.extend(due.iter().map(|it| (it.start, it.stamp)));
        }
    }
}

fn wait_for(bucket: &Bucket, now_micros: u64) -> Duration {
    let now = Duration::from_micros(now_micros);
    let changed = Duration::from_micros(bucket.changed_micros);
    let over = Duration::from_secs(u64::from(bucket.start) + 2 * u64::from(BUCKET_SECONDS));
    let due = over.clamp(changed + QUIET_AFTERWARDS, changed + QUIET_MEANWHILE);
    let rested = changed + QUIET_PER_SPAN.mul_f64(bucket.summary.span_count as f64);
    due.max(rested).saturating_sub(now)
}

/// The last of the buckets, and as many before it as one statement should take.
async fn one_statement<'a>(
    clickhouse: &ClickHouse,
    buckets: &'a [Bucket],
) -> Result<&'a [Bucket], Error> {
    let buckets = &buckets[buckets.len().saturating_sub(BUCKETS_PER_STATEMENT)..];
    let sizes = HashMap::from_iter(bucket_sizes(clickhouse, buckets).await?);
    let mut spans = 0;
    let fitting = buckets.iter().rev().take_while(|it| {
        spans += sizes.get(&it.start).unwrap_or(&0);
        spans <= SPANS_PER_STATEMENT
    });
    Ok(&buckets[buckets.len() - fitting.count().max(1)..])
}
