//! Searching log records, newest first. The table is sorted by time, so ClickHouse reads it
//! backwards and stops when it has a page.

use clickhouse::Row;
use serde::Deserialize;

use super::calls::EVENT_NAME_KEY;
use super::key::LogKey;
use super::stored::{self, LogRow, StoredLog};
use crate::clickhouse::{ClickHouse, Lane, Query, Sql, sql};
use crate::ingest::{Backlog, Error};
use crate::signals::spans::query::{
    Column, Predicate, TimeRange, columns_of, condition_for_logs, deleted, step_start, timestamp,
};
use crate::signals::spans::{ANY_DELETED_TRACE, SpanId, TraceId};
use crate::support::clock::NANOS_PER_SECOND;
use crate::support::work::blocking;

/// A record must meet all that is given.
#[derive(Default)]
pub struct LogFilter {
    pub range: TimeRange,
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
    pub service: Option<String>,
    pub min_severity: Option<u8>,
    pub event: Option<String>,
    /// Tests of attributes, which are stored as those of spans are.
    pub attributes: Vec<Predicate>,
    /// Within the body or the value of an attribute, in either case.
    pub text: Option<String>,
    pub received_from_micros: Option<u64>,
}

#[derive(Default)]
pub struct LogPage {
    /// Newest first.
    pub logs: Vec<StoredLog>,
    /// Where the next page begins, unless this is the last.
    pub next: Option<LogKey>,
}

/// The records of one step of time and one severity.
#[derive(Row, Deserialize)]
pub struct LogCount {
    pub time_seconds: u64,
    pub severity: u8,
    pub records: u64,
}

/// Every answer includes the writes that were acknowledged before the question.
#[derive(Clone)]
pub struct LogReader {
    clickhouse: ClickHouse,
    backlog: Backlog,
    /// Has the deletions of traces.
    span_backlog: Backlog,
}

/// The seconds of a trace's first and last record.
#[derive(Row, Deserialize)]
struct Extent {
    first: u32,
    last: u32,
}

impl LogReader {
    pub fn new(clickhouse: ClickHouse, backlog: Backlog, span_backlog: Backlog) -> Self {
        Self {
            clickhouse,
            backlog,
            span_backlog,
        }
    }

    /// Up to `limit` records that are older than `before`.
    pub async fn search(
        &self,
        filter: &LogFilter,
        limit: usize,
        mut before: Option<LogKey>,
    ) -> Result<LogPage, Error> {
        let Some(visible) = self.visible(filter.trace_id).await? else {
            return Ok(LogPage::default());
        };
        let matching = Sql::all(filter.conditions().into_iter().chain([visible]));
        // Copies are equal and adjacent, so dropping them here spares the cost of FINAL.
        let mut rows: Vec<LogRow> = Vec::new();
        while rows.len() <= limit {
            let sql = sql!(
                "SELECT {columns} FROM log_rows WHERE {matching} AND {older}
                 ORDER BY toStartOfSecond(time) DESC, time DESC, request_hash DESC, place DESC
                 LIMIT {most}",
                columns = columns_of::<LogRow>(),
                matching,
                older = Sql::all(before.map(older_than)),
                most = limit + 1,
            );
            let query = match filter.trace_id {
                Some(_) => self.lookup(sql),
                None => self.clickhouse.select(sql),
            };
            let found: Vec<LogRow> = self.clickhouse.fetch(query).await?;
            let is_all = found.len() <= limit;
            rows.extend(found);
            rows.dedup_by_key(|row| row.key());
            before = rows.last().map(LogRow::key);
            if is_all {
                break;
            }
        }
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        Ok(LogPage {
            next: rows.last().filter(|_| has_more).map(LogRow::key),
            logs: blocking(|| stored::into_logs(rows)).await?,
        })
    }

    /// Up to `limit` records that are no older than `from`, the nearest to it, and newest first.
    pub async fn since(
        &self,
        filter: &LogFilter,
        limit: usize,
        from: LogKey,
    ) -> Result<Vec<StoredLog>, Error> {
        let mut logs = self
            .select(sql!(
                "{matching} AND time >= {time} AND NOT ({older})
             ORDER BY toStartOfSecond(time), time, request_hash, place
             LIMIT 1 BY time, request_hash, place LIMIT {limit}",
                matching = self.matching(filter).await?,
                time = timestamp(from.time),
                older = older_than(from),
                limit,
            ))
            .await?;
        logs.reverse();
        Ok(logs)
    }

    /// The first and the last time of the `newest` records that match, in Unix nanoseconds.
    pub async fn extent(
        &self,
        filter: &LogFilter,
        newest: u64,
    ) -> Result<Option<(u64, u64)>, Error> {
        let sql = sql!(
            "SELECT toUInt64(toUnixTimestamp64Nano(min(time))), toUInt64(toUnixTimestamp64Nano(max(time)))
             FROM (SELECT time FROM log_rows WHERE {matching} ORDER BY toStartOfSecond(time) DESC LIMIT {newest})
             HAVING count() > 0",
            newest,
            matching = self.matching(filter).await?,
        );
        let query = self.clickhouse.select(sql);
        Ok(self.clickhouse.fetch(query).await?.pop())
    }

    /// The caller chooses a step that leaves the range few of them.
    pub async fn count(
        &self,
        filter: &LogFilter,
        step_seconds: u64,
    ) -> Result<Vec<LogCount>, Error> {
        let sql = sql!(
            "SELECT {step} AS time_seconds,
                severity, count() AS records
             FROM log_rows FINAL WHERE {matching} GROUP BY time_seconds, severity
             SETTINGS do_not_merge_across_partitions_select_final = 0",
            step = step_start(sql!("time"), step_seconds),
            matching = self.matching(filter).await?,
        );
        Ok(self.clickhouse.fetch(self.clickhouse.select(sql)).await?)
    }

    async fn matching(&self, filter: &LogFilter) -> Result<Sql, Error> {
        let visible = self.visible(filter.trace_id).await?.unwrap_or(sql!("0"));
        Ok(Sql::all(filter.conditions().into_iter().chain([visible])))
    }

    /// The records that `clauses` pick. Those follow `WHERE`, and should hold [`Self::visible`].
    pub async fn select(&self, clauses: Sql) -> Result<Vec<StoredLog>, Error> {
        let columns = columns_of::<LogRow>();
        let sql = sql!(
            "SELECT {columns} FROM log_rows WHERE {clauses}",
            columns,
            clauses
        );
        let rows = self.clickhouse.fetch(self.clickhouse.select(sql)).await?;
        Ok(blocking(|| stored::into_logs(rows)).await?)
    }

    /// Waits for what was acknowledged, and gives the condition for the records that a search may
    /// see: those of the trace if one is named, and never a deleted trace's. `None` for no record.
    pub async fn visible(&self, trace_id: Option<TraceId>) -> Result<Option<Sql>, Error> {
        let deletions = self.span_backlog.wait_for_traces([ANY_DELETED_TRACE]);
        let Some(id) = trace_id else {
            tokio::try_join!(deletions, self.backlog.wait_for_all())?;
            return Ok(Some(sql!("trace_id NOT IN ({all})", all = deleted())));
        };
        tokio::try_join!(deletions, self.backlog.wait_for_traces([id.0]))?;
        let extent = sql!(
            "SELECT min(first_time) AS first, max(last_time) AS last FROM log_index
             PREWHERE trace_id = {id} HAVING count() > 0",
            id
        );
        let tombstone = sql!("{all} WHERE trace_id = {id} LIMIT 1", all = deleted(), id);
        let (extent, tombstone) = tokio::try_join!(
            self.clickhouse.fetch::<Extent>(self.lookup(extent)),
            self.clickhouse.fetch::<String>(self.lookup(tombstone)),
        )?;
        let extent = extent.first().filter(|_| tombstone.is_empty());
        Ok(extent.map(|Extent { first, last }| {
            let from = Some(u64::from(*first) * NANOS_PER_SECOND);
            let to = Some((u64::from(*last) + 1) * NANOS_PER_SECOND);
            let during = during(TimeRange { from, to });
            sql!("{during} AND trace_id = {id}", during, id)
        }))
    }

    fn lookup(&self, sql: Sql) -> Query {
        self.clickhouse
            .select(sql)
            .for_few_granules()
            .in_lane(Lane::Lookup)
    }
}

impl LogFilter {
    fn conditions(&self) -> Vec<Sql> {
        let mut all = vec![during(self.range)];
        all.extend(self.attributes.iter().map(condition_for_logs));
        if let Some(id) = self.span_id {
            all.push(condition_for_logs(&Column::SpanId.equals(id)));
        }
        if let Some(service) = &self.service {
            all.push(sql!("service = {service}", service));
        }
        if let Some(least) = self.min_severity {
            all.push(sql!("severity >= {least}", least));
        }
        if let Some(name) = &self.event {
            all.push(sql!(
                "event_name = {name} OR attributes[{key}] = {name}",
                name,
                key = EVENT_NAME_KEY,
            ));
        }
        if let Some(text) = &self.text {
            let in_body = sql!("positionCaseInsensitiveUTF8(body, {text}) > 0", text);
            all.push(Sql::any([
                in_body,
                condition_for_logs(&Predicate::Mentions(text.clone())),
            ]));
        }
        if let Some(micros) = self.received_from_micros {
            all.push(sql!(
                "received_day >= toDate({day}) AND received_micros >= {micros}",
                day = (micros / 86_400_000_000).min(u64::from(u16::MAX)),
                micros,
            ));
        }
        all
    }
}

fn during(range: TimeRange) -> Sql {
    let (from, to) = range.bounds();
    sql!(
        "time >= {from} AND time < {to}",
        from = timestamp(from),
        to = timestamp(to)
    )
}

/// The first comparison is for the index.
fn older_than(key: LogKey) -> Sql {
    sql!(
        "time <= {time} AND (time, request_hash, place) < ({time}, {hash}, {place})",
        time = timestamp(key.time),
        hash = key.request_hash,
        place = key.place,
    )
}
