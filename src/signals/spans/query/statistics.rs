//! Services and their operations: which exist, and how they fare.

use clickhouse::{Row, RowOwned, RowRead};
use serde::Deserialize;

use super::error::Result;
use super::filter::{Filter, TimeRange};
use super::paging::{Page, Paging};
use super::source;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::NANOS_PER_SECOND;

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

#[derive(Clone, PartialEq)]
pub enum StatsKey {
    Time,
    Service,
    Name,
    /// Of the span, or else of its resource.
    Attribute(String),
}

impl StatsKey {
    pub fn attribute(&self) -> Option<&str> {
        match self {
            Self::Attribute(key) => Some(key),
            _ => None,
        }
    }
}

/// Keys that are not grouped by are zero or empty.
#[derive(Row, Deserialize, Default)]
pub struct Measures {
    pub time_seconds: u64,
    pub service: String,
    pub name: String,
    /// One for each [`StatsKey::Attribute`], which is empty where the spans have none.
    pub attribute_texts: Vec<String>,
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
    pub async fn services(&self, range: TimeRange, paging: Paging) -> Result<Page<String>> {
        self.names(sql!("service"), &Filter::during(range), paging)
            .await
    }

    pub async fn operations(&self, filter: &Filter, paging: Paging) -> Result<Page<Operation>> {
        self.names(sql!("name, kind"), filter, paging).await
    }

    /// Without `FINAL`, which would take ten times as long to drop a name that only a replaced copy has.
    async fn names<Names: RowOwned + RowRead>(
        &self,
        columns: Sql,
        filter: &Filter,
        paging: Paging,
    ) -> Result<Page<Names>> {
        let (copies, page) = (
            source::copies(&self.span_predicate(filter).await?),
            paging.sql(&columns),
        );
        let query = sql!(
            "SELECT {columns} FROM {copies} GROUP BY {columns} {page}",
            columns,
            copies,
            page
        );
        Ok(paging.cut(self.fetch(query).await?))
    }

    /// The groups and their total. Without a step, one is chosen that gives about a hundred points.
    ///
    /// The total is a query of its own: the step may depend on it, and exact percentiles for both in
    /// one query would take twice the memory.
    pub async fn statistics(
        &self,
        filter: &Filter,
        keys: &[StatsKey],
        step_seconds: Option<u64>,
        paging: Paging,
    ) -> Result<Statistics> {
        let filter = &self.resolved(filter).await?;
        let total = self
            .measures(filter, &[], 1, Paging::first(1))
            .await?
            .items
            .pop();
        let total = total.unwrap_or_default();
        let TimeRange { from, to } = filter.range;
        let from = from.unwrap_or(u64::from(total.first_second) * NANOS_PER_SECOND);
        let to = to.unwrap_or((u64::from(total.last_second) + 1) * NANOS_PER_SECOND);
        let seconds = to.saturating_sub(from).max(1) as f64 / 1e9;
        let fits = |step: &u64| seconds <= (step * MOST_STEPS) as f64;
        let round_step = ROUND_STEPS.iter().copied().find(fits);
        let step_seconds = step_seconds.or(round_step).unwrap_or(365 * 86_400);
        Ok(Statistics {
            groups: self.measures(filter, keys, step_seconds, paging).await?,
            total,
            seconds,
            step_seconds,
        })
    }

    /// The groups alone. The step matters only to [`StatsKey::Time`].
    pub async fn measures(
        &self,
        filter: &Filter,
        keys: &[StatsKey],
        step_seconds: u64,
        paging: Paging,
    ) -> Result<Page<Measures>> {
        let predicate = self.span_predicate(filter).await?;
        let attributes = keys.iter().filter_map(StatsKey::attribute);
        let attributes = Sql::join(", ", attributes.map(source::attribute_text));
        let grouped = |key, column| {
            if keys.contains(&key) {
                column
            } else {
                sql!("''")
            }
        };
        let query = sql!(
            "SELECT {time} AS time_seconds, {service} AS service, {name} AS name, attribute_texts,
                count() AS spans, countIf(status = 'error') AS errors,
                quantilesExact(0.5, 0.95, 0.99)(duration_ns) AS percentiles,
                toDateTime(min(start_time)) AS first_second, toDateTime(max(start_time)) AS last_second
             FROM (SELECT start_time, service, name, status, duration_ns,
                CAST([{attributes}], 'Array(String)') AS attribute_texts FROM {spans}) AS r
             GROUP BY time_seconds, service, name, attribute_texts HAVING spans > 0 {page}",
            time = time_key(keys.contains(&StatsKey::Time).then_some(step_seconds)),
            service = grouped(StatsKey::Service, sql!("r.service")),
            name = grouped(StatsKey::Name, sql!("r.name")),
            attributes,
            spans = source::current(&predicate),
            page = paging.sql(&sql!("time_seconds, service, name, attribute_texts")),
        );
        Ok(paging.cut(self.fetch(query).await?))
    }
}

/// The Unix second at which a row's step begins, or zero without a step.
pub(super) fn time_key(step_seconds: Option<u64>) -> Sql {
    match step_seconds {
        Some(step) => sql!(
            "toUInt64(intDiv(toUInt32(toDateTime(start_time)), {step}) * {step})",
            step
        ),
        None => sql!("toUInt64(0)"),
    }
}
