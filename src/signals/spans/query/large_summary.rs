//! The summary of a trace that is too large to fetch, aggregated by ClickHouse.

use std::collections::HashSet;

use clickhouse::Row;
use serde::Deserialize;

use super::error::{ReadError, Result};
use super::predicate::Value;
use super::source::Extent;
use super::summary::{Counts, Match, Summary};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::ids::SpanId;
use crate::signals::spans::reader::SpanReader;

const MATCHES_PER_QUERY: usize = 2000;

/// The spans of one service.
#[derive(Row, Deserialize)]
struct Share {
    service: String,
    spans: u64,
    errors: u64,
    orphans: u64,
    start: u64,
    end: u64,
    /// Of its best candidate for the root. The least is best.
    root_rank: u128,
    root_name: String,
    has_root: bool,
}

#[derive(Row, Deserialize, PartialEq, Eq, Hash)]
struct Version {
    span_id: SpanId,
    latest: u64,
}

impl SpanReader {
    pub(super) async fn aggregate(&self, extent: &Extent) -> Result<Option<Summary>> {
        let summary = self.try_aggregate(extent).await;
        summary.map_err(|error| match error.met_bound() {
            true => ReadError::TooLargeToSummarise(extent.trace_id),
            false => error,
        })
    }

    async fn try_aggregate(&self, extent: &Extent) -> Result<Option<Summary>> {
        let all = sql!("1");
        let (mut shares, distinct) =
            tokio::try_join!(self.shares(extent, &all), self.count_ids(extent))?;
        // Finding the spans that moved is the costliest step, and is seldom needed.
        if shares.iter().map(|share| share.spans).sum::<u64>() > distinct {
            shares = self.shares(extent, &has_not_moved(extent)).await?;
        }
        let Some(root) = shares.iter().min_by_key(|share| share.root_rank) else {
            return Ok(None);
        };
        let mut summary = Summary::new(
            extent.trace_id,
            &root.service,
            &root.root_name,
            root.has_root,
        );
        for share in &shares {
            let (spans, errors) = (share.spans, share.errors);
            summary.add(
                &share.service,
                (share.start, share.end),
                Counts { spans, errors },
            );
            summary.orphans += share.orphans;
        }
        Ok(Some(summary))
    }

    /// The rank orders spans as `summarise` does: roots, then orphans, then by start and id. It is one
    /// number because ClickHouse compares those many times faster than tuples. A start has 62 bits.
    async fn shares(&self, extent: &Extent, is_current: &Sql) -> Result<Vec<Share>> {
        let query = sql!(
            "SELECT service, count() AS spans, countIf(status = 'error') AS errors,
                countIf(has_parent AND NOT parent_is_here) AS orphans,
                min(nanos) AS start, max(nanos + duration_ns) AS end,
                min(rank) AS root_rank, argMin(name, rank) AS root_name, toBool(NOT min(has_parent)) AS has_root
             FROM (SELECT service, name, status, duration_ns,
                    toUInt64(toUnixTimestamp64Nano(start_time)) AS nanos,
                    notEmpty(parent_span_id) AS has_parent,
                    reinterpretAsUInt64(parent_span_id) IN (
                        SELECT reinterpretAsUInt64(span_id) FROM {copies}) AS parent_is_here,
                    bitShiftLeft(toUInt128(bitShiftLeft(toUInt64(has_parent + parent_is_here), 62) + nanos), 64)
                        + byteSwap(reinterpretAsUInt64(span_id)) AS rank
                FROM {current})
             GROUP BY service",
            copies = extent.copies(&sql!("1")),
            current = extent.latest_in_buckets(is_current),
        );
        Ok(self.clickhouse.fetch(self.spread_read(query)).await?)
    }

    async fn count_ids(&self, extent: &Extent) -> Result<u64> {
        let copies = extent.copies(&sql!("1"));
        let query = sql!(
            "SELECT uniqExact(reinterpretAsUInt64(span_id)) FROM {copies}",
            copies
        );
        Ok(self
            .clickhouse
            .fetch::<u64>(self.spread_read(query))
            .await?
            .iter()
            .sum())
    }

    /// The start of the earliest of `matches`, which has the newest first, that is a current copy.
    pub(super) async fn current_match(
        &self,
        extent: &Extent,
        matches: &[Match],
    ) -> Result<Option<u64>> {
        for some in matches.rchunks(MATCHES_PER_QUERY) {
            let ids = Vec::from_iter(some.iter().map(|copy| Value::from(copy.span_id)));
            let copies = extent.copies(&sql!("span_id IN {ids}", ids));
            let query = sql!(
                "SELECT span_id, max(version) AS latest FROM {copies} GROUP BY span_id",
                copies
            );
            let current: Vec<Version> = self.clickhouse.fetch(self.spread_read(query)).await?;
            let current = HashSet::<_>::from_iter(current);
            let is_current = |copy: &&Match| {
                current.contains(&Version {
                    span_id: copy.span_id,
                    latest: copy.version,
                })
            };
            if let Some(copy) = some.iter().rfind(is_current) {
                return Ok(Some(copy.start_nanos()));
            }
        }
        Ok(None)
    }
}

/// False for a copy that was replaced by one in another bucket, which `FINAL` does not see.
fn has_not_moved(extent: &Extent) -> Sql {
    sql!(
        "span_id NOT IN (SELECT span_id FROM ({moved}))
         OR (span_id, toStartOfFiveMinutes(start_time)) IN ({moved})",
        moved = sql!(
            "SELECT span_id, argMax(toStartOfFiveMinutes(start_time), version) FROM {copies}
             GROUP BY span_id
             HAVING toStartOfFiveMinutes(min(start_time)) != toStartOfFiveMinutes(max(start_time))",
            copies = extent.copies(&sql!("1")),
        ),
    )
}
