//! Services and their operations: which exist, how they fare, and which calls which.

use clickhouse::{Row, RowOwned, RowRead};
use serde::Deserialize;

use super::super::{Error, SpanReader};
use super::filter::Conditions;
use super::{Filter, NOT_DELETED, Page, Paging, TimeRange};
use crate::support::clock::NANOS_PER_SECOND;

/// How long before or after the range a caller's span may start.
const CALLER_SLACK: u64 = 3600 * NANOS_PER_SECOND;
const ROUND_STEPS: &[u64] = &[
    1,
    5,
    15,
    60,
    300,
    900,
    3600,
    4 * 3600,
    86_400,
    7 * 86_400,
    30 * 86_400,
];
const MOST_STEPS: u64 = 120;

#[derive(Row, Deserialize)]
pub struct Operation {
    pub name: String,
    /// OTLP's number.
    pub kind: i8,
}

#[derive(Row, Deserialize)]
pub struct Dependency {
    pub parent: String,
    pub child: String,
    pub calls: u64,
    pub errors: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StatsKey {
    Time,
    Service,
    Name,
}

/// Keys that are not grouped by are zero or empty.
#[derive(Row, Deserialize, Default)]
pub struct Measures {
    pub time_seconds: u64,
    pub service: String,
    pub name: String,
    pub spans: u64,
    pub errors: u64,
    /// The 50th, 95th and 99th, in nanoseconds.
    pub percentiles: Vec<u64>,
    first_second: u32,
    last_second: u32,
}

pub struct Statistics {
    pub total: Measures,
    /// The length of the range, or where that is open, of the time in which there are spans.
    pub seconds: f64,
    pub step_seconds: u64,
    pub groups: Page<Measures>,
}

impl SpanReader {
    pub async fn services(&self, range: TimeRange, paging: Paging) -> Result<Page<String>, Error> {
        self.names("service", Conditions::default(), range, paging)
            .await
    }

    pub async fn operations(
        &self,
        service: &str,
        range: TimeRange,
        paging: Paging,
    ) -> Result<Page<Operation>, Error> {
        let mut conditions = Conditions::default();
        conditions.equal("service", &Some(service.to_owned()));
        self.names("name, kind", conditions, range, paging).await
    }

    /// Without `FINAL`, which would take ten times as long to drop a name that only a replaced copy has.
    async fn names<Names: RowOwned + RowRead>(
        &self,
        columns: &str,
        conditions: Conditions,
        range: TimeRange,
        paging: Paging,
    ) -> Result<Page<Names>, Error> {
        self.backlog.wait_for_all().await?;
        let (range, matching, page) = (range.sql(), conditions.sql(), paging.sql());
        let query = self.clickhouse.select(&format!(
            "SELECT {columns} FROM span_rows WHERE {range} AND {matching} AND {NOT_DELETED}
             GROUP BY {columns} ORDER BY {columns} {page}"
        ));
        Ok(paging.cut(self.clickhouse.fetch(conditions.apply(query)).await?))
    }

    /// Without a step, one is chosen that gives about a hundred points.
    pub async fn statistics(
        &self,
        filter: &Filter,
        keys: &[StatsKey],
        step_seconds: Option<u64>,
        paging: Paging,
    ) -> Result<Statistics, Error> {
        self.backlog.wait_for_all().await?;
        let total = self
            .measure(filter, &[], 1, "")
            .await?
            .pop()
            .unwrap_or_default();
        let from = filter
            .range
            .from
            .unwrap_or(u64::from(total.first_second) * NANOS_PER_SECOND);
        let to = filter
            .range
            .to
            .unwrap_or((u64::from(total.last_second) + 1) * NANOS_PER_SECOND);
        let seconds = to.saturating_sub(from).max(1) as f64 / 1e9;
        let fits = |step: &u64| seconds <= (step * MOST_STEPS) as f64;
        let round_step = ROUND_STEPS
            .iter()
            .copied()
            .find(fits)
            .unwrap_or(365 * 86_400);
        let step_seconds = step_seconds.unwrap_or(round_step);
        let groups = self
            .measure(filter, keys, step_seconds, &paging.sql())
            .await?;
        Ok(Statistics {
            total,
            seconds,
            step_seconds,
            groups: paging.cut(groups),
        })
    }

    async fn measure(
        &self,
        filter: &Filter,
        keys: &[StatsKey],
        step: u64,
        page: &str,
    ) -> Result<Vec<Measures>, Error> {
        let grouped = |key, column| if keys.contains(&key) { column } else { "''" };
        let (service, name) = (
            grouped(StatsKey::Service, "r.service"),
            grouped(StatsKey::Name, "r.name"),
        );
        let time = time_key(keys.contains(&StatsKey::Time).then_some(step));
        let (conditions, range) = (filter.conditions(), filter.range.sql());
        let matching = conditions.sql();
        let query = self.clickhouse.select(&format!(
            "SELECT {time} AS time_seconds, {service} AS service, {name} AS name,
                count() AS spans, countIf(status = 'error') AS errors,
                quantilesExact(0.5, 0.95, 0.99)(duration_ns) AS percentiles,
                toDateTime(min(start_time)) AS first_second, toDateTime(max(start_time)) AS last_second
             FROM (SELECT start_time, service, name, status, duration_ns FROM span_rows FINAL
                WHERE {range} AND {matching} AND {NOT_DELETED}) AS r
             GROUP BY time_seconds, service, name HAVING spans > 0
             ORDER BY time_seconds, service, name {page}"
        ));
        Ok(self.clickhouse.fetch(conditions.apply(query)).await?)
    }

    /// The spans in the range whose parent is of another service, by the two services.
    pub async fn dependencies(
        &self,
        range: TimeRange,
        paging: Paging,
    ) -> Result<Page<Dependency>, Error> {
        self.backlog.wait_for_all().await?;
        let around = TimeRange {
            from: range.from.map(|from| from.saturating_sub(CALLER_SLACK)),
            to: range.to.map(|to| to.saturating_add(CALLER_SLACK)),
        };
        let (range, around, page) = (range.sql(), around.sql(), paging.sql());
        let query = self.clickhouse.select(&format!(
            "SELECT caller.service AS parent, callee.service AS child,
                count() AS calls, countIf(status = 'error') AS errors
             FROM (SELECT sipHash64(trace_id, parent_span_id) AS link, service, status
                FROM span_rows FINAL WHERE {range} AND notEmpty(parent_span_id) AND {NOT_DELETED}) AS callee
             JOIN (SELECT sipHash64(trace_id, span_id) AS link, service
                FROM span_rows FINAL WHERE {around}) AS caller USING link
             WHERE parent != child GROUP BY parent, child ORDER BY parent, child {page}"
        ));
        // The join spills to disk, where it would otherwise meet the memory limit.
        let in_memory = self.clickhouse.limits().query_memory / 4;
        let query = query.with_setting("join_algorithm", "grace_hash");
        let query = query.with_setting("max_bytes_in_join", in_memory.to_string());
        Ok(paging.cut(self.clickhouse.fetch(query).await?))
    }
}

/// The Unix second at which a row's step begins, or zero without a step.
pub(super) fn time_key(step_seconds: Option<u64>) -> String {
    match step_seconds {
        Some(step) => {
            format!("toUInt64(intDiv(toUInt32(toDateTime(start_time)), {step}) * {step})")
        }
        None => "toUInt64(0)".into(),
    }
}
