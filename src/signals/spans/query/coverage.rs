//! Which buckets have a summary that is up to date, and what that leaves of a range to scan.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::TimeRange;
use super::predicate::Predicate;
use super::source::summaries;
use crate::clickhouse::{ClickHouse, Error, Query, Sql};
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::NANOS_PER_SECOND;

/// Fewer spans than this are quick to scan, so their answer is exact.
const MIN_SUMMARISED_SPANS: u64 = 500_000;
/// Each gap between runs of summaries is a condition of the scan.
const MAX_RUNS: usize = 100;

/// Whether an answer may come from summaries.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Accuracy {
    /// If the range has many spans.
    #[default]
    BySize,
    Exact,
    /// Wherever there are any.
    Approximate,
}

#[derive(Row, Deserialize)]
struct Change {
    bucket: u32,
    stamp: u64,
    changed_micros: u64,
}

#[derive(Row, Deserialize, Default)]
pub struct Summary {
    bucket: u32,
    stamp: u64,
    pub version: u64,
    pub span_count: u64,
    has_match: bool,
}

pub struct Bucket {
    /// In Unix seconds.
    pub start: u32,
    /// Of its changes and its neighbours', since a call may have its other end there.
    pub stamp: u64,
    pub changed_micros: u64,
    /// The latest, or else the default.
    pub summary: Summary,
}

impl Bucket {
    /// Those that have ever changed, in order. `select` makes a query with the caller's settings.
    pub async fn find(
        clickhouse: &ClickHouse,
        starts: RangeInclusive<u32>,
        of_operations: &Predicate,
        select: impl Fn(Sql) -> Query,
    ) -> std::result::Result<Vec<Self>, Error> {
        let before = |start: u32| start.saturating_sub(BUCKET_SECONDS);
        let after = |start: u32| start.saturating_add(BUCKET_SECONDS);
        let around = before(*starts.start())..=after(*starts.end());
        let select = |sql| select(sql).for_few_granules();
        let (changes, stored) = tokio::try_join!(
            clickhouse.fetch::<Change>(select(summaries::changes(&around))),
            clickhouse.fetch::<Summary>(select(summaries::summaries(&starts, of_operations))),
        )?;
        let changes = BTreeMap::from_iter(changes.into_iter().map(|it| (it.bucket, it)));
        let mut stored = BTreeMap::from_iter(stored.into_iter().map(|it| (it.bucket, it)));
        let bucket = |&start: &u32| {
            let near = changes.range(before(start)..=after(start)).map(|it| it.1);
            let stamps = near.clone().map(|it| it.stamp);
            Self {
                start,
                stamp: stamps.fold(1, |all: u64, it| all.rotate_left(21) ^ it),
                changed_micros: near.map(|it| it.changed_micros).max().unwrap_or(0),
                summary: stored.remove(&start).unwrap_or_default(),
            }
        };
        let wanted = changes.keys().filter(|start| starts.contains(start));
        Ok(wanted.map(bucket).collect())
    }

    pub fn is_summarised(&self) -> bool {
        self.summary.version > 0 && self.summary.stamp == self.stamp
    }

    pub fn range(&self) -> (u64, u64) {
        let start = u64::from(self.start);
        let end = start + u64::from(BUCKET_SECONDS);
        (start * NANOS_PER_SECOND, end * NANOS_PER_SECOND)
    }

    pub fn is_followed_by(&self, other: &Self) -> bool {
        other.start - self.start == BUCKET_SECONDS
    }
}

/// A range in two parts.
pub struct Coverage {
    /// Their summaries stand for their spans.
    pub buckets: Vec<u32>,
    pub rest: Vec<TimeRange>,
}

impl SpanReader {
    /// `None` if all of the range is to be scanned. The caller has waited for the backlog.
    pub(super) async fn coverage(
        &self,
        range: TimeRange,
        accuracy: Accuracy,
    ) -> Result<Option<Coverage>> {
        let ((mut from, to), least) = match accuracy {
            Accuracy::Exact => return Ok(None),
            Accuracy::BySize => (range.bounds(), MIN_SUMMARISED_SPANS),
            Accuracy::Approximate => (range.bounds(), 1),
        };
        let mut found = self.summarised(range, &Predicate::TRUE).await?;
        found.retain(|it| from <= it.range().0 && it.range().1 <= to);
        let spans_of = |run: &[Bucket]| run.iter().map(|it| it.summary.span_count).sum::<u64>();
        let mut runs = Vec::from_iter(found.chunk_by(Bucket::is_followed_by));
        runs.sort_by_key(|run| std::cmp::Reverse(spans_of(run)));
        runs.truncate(MAX_RUNS);
        if runs.iter().map(|run| spans_of(run)).sum::<u64>() < least {
            return Ok(None);
        }
        runs.sort_by_key(|run| run[0].start);
        let (mut buckets, mut gaps) = (Vec::new(), Vec::new());
        for bucket in runs.into_iter().flatten() {
            buckets.push(bucket.start);
            gaps.push((from, bucket.range().0));
            from = bucket.range().1;
        }
        gaps.push((from, to));
        gaps.retain(|(from, to)| from < to);
        let rest = gaps.into_iter().map(TimeRange::between).collect();
        Ok(Some(Coverage { buckets, rest }))
    }

    /// The ranges of the buckets in which, by their summaries, no span meets the predicate. In order.
    pub(super) async fn without_matches(
        &self,
        range: TimeRange,
        predicate: &Predicate,
    ) -> Result<Vec<(u64, u64)>> {
        let known = predicate.conjuncts().into_iter();
        let known = Predicate::all(known.filter(|it| it.is_about_operations()).cloned());
        if known.is_true() {
            return Ok(Vec::new());
        }
        let found = self.summarised(range, &known).await?.into_iter();
        let empty = found.filter(|it| !it.summary.has_match);
        Ok(empty.map(|it| it.range()).collect())
    }

    /// The buckets that the range touches and that have a current summary.
    async fn summarised(&self, range: TimeRange, of_operations: &Predicate) -> Result<Vec<Bucket>> {
        let (since, until) = range.seconds();
        let (since, until) = (since as u32, until as u32);
        let starts = since - since % BUCKET_SECONDS..=until;
        let select = |sql| self.clickhouse.select(sql);
        let mut found = Bucket::find(&self.clickhouse, starts, of_operations, select).await?;
        found.retain(Bucket::is_summarised);
        Ok(found)
    }
}
