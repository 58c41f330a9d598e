//! Services and their operations: which exist, and how they fare.

use clickhouse::{Row, RowOwned, RowRead};
use serde::Deserialize;

use super::coverage::{Accuracy, Coverage};
use super::error::Result;
use super::filter::{Filter, TimeRange};
use super::paging::{Page, Paging};
use super::source::{self, summaries};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::block::BUCKET_SECONDS;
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

/// What puts a group at the top of a list.
#[derive(Clone, Copy, PartialEq)]
pub enum StatsRank {
    Spans,
    Errors,
    ErrorShare,
    /// A place in [`Measures::percentiles`].
    Percentile(usize),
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
    /// Percentiles are then within 2%. Counts are always exact.
    pub is_approximate: bool,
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
    /// The total is a query of its own, which runs first if the step depends on it, or if exact
    /// percentiles for both at once would take twice the memory.
    pub async fn statistics(
        &self,
        filter: &Filter,
        (keys, step_seconds): (&[StatsKey], Option<u64>),
        paging: Paging,
        accuracy: Accuracy,
    ) -> Result<Statistics> {
        let spans = self.measurable(filter, keys, accuracy).await?;
        let total = async {
            let found = spans.measures(&[], 1, Paging::first(1)).await;
            found.map(|mut page| page.items.pop().unwrap_or_default())
        };
        let step_for = |total: &Measures| {
            step_seconds.unwrap_or_else(|| round_step(length(filter.range, total)))
        };
        let groups = async |step| match keys.is_empty() {
            true => Ok(paging.cut(Vec::new())),
            false => spans.measures(keys, step, paging).await,
        };
        let is_closed = filter.range.from.is_some() && filter.range.to.is_some();
        let (total, groups) = if spans.is_approximate() && is_closed {
            tokio::try_join!(total, groups(step_for(&Measures::default())))?
        } else {
            let total = total.await?;
            let groups = match total.spans {
                0 => paging.cut(Vec::new()),
                _ => groups(step_for(&total)).await?,
            };
            (total, groups)
        };
        Ok(Statistics {
            groups,
            seconds: length(filter.range, &total),
            step_seconds: step_for(&total),
            total,
            is_approximate: spans.is_approximate(),
        })
    }

    /// For several groupings of the same spans, by any of `keys`.
    pub async fn measurable(
        &self,
        filter: &Filter,
        keys: &[StatsKey],
        accuracy: Accuracy,
    ) -> Result<Measurable<'_>> {
        let filter = self.resolved(filter).await?;
        let is_summarised = filter.predicate.is_about_operations()
            && keys.iter().all(|key| key.attribute().is_none());
        let accuracy = if is_summarised {
            accuracy
        } else {
            Accuracy::Exact
        };
        Ok(Measurable {
            reader: self,
            coverage: self.coverage(filter.range, accuracy).await?,
            filter,
        })
    }
}

/// In seconds. An open end is where the spans end.
fn length(TimeRange { from, to }: TimeRange, total: &Measures) -> f64 {
    let from = from.unwrap_or(u64::from(total.first_second) * NANOS_PER_SECOND);
    let to = to.unwrap_or((u64::from(total.last_second) + 1) * NANOS_PER_SECOND);
    to.saturating_sub(from).max(1) as f64 / 1e9
}

fn round_step(seconds: f64) -> u64 {
    let fits = |step: &u64| seconds <= (step * MOST_STEPS) as f64;
    let found = ROUND_STEPS.iter().copied().find(fits);
    found.unwrap_or(365 * 86_400)
}

pub struct Measurable<'a> {
    reader: &'a SpanReader,
    /// It is resolved.
    filter: Filter,
    coverage: Option<Coverage>,
}

impl Measurable<'_> {
    pub fn is_approximate(&self) -> bool {
        self.coverage.is_some()
    }

    /// The step matters only to [`StatsKey::Time`].
    pub async fn measures(
        &self,
        keys: &[StatsKey],
        step_seconds: u64,
        paging: Paging,
    ) -> Result<Page<Measures>> {
        self.groups(keys, step_seconds, paging, sql!("spans")).await
    }

    /// The `most` groups that rank highest among all.
    pub async fn top(&self, keys: &[StatsKey], by: StatsRank, most: u32) -> Result<Page<Measures>> {
        let rank = match by {
            StatsRank::Spans => sql!("spans"),
            StatsRank::Errors => sql!("errors"),
            StatsRank::ErrorShare => sql!("(errors / spans, spans)"),
            StatsRank::Percentile(place) => sql!("percentiles[{it}]", it = place + 1),
        };
        self.groups(keys, 1, Paging::busiest(most), rank).await
    }

    async fn groups(
        &self,
        keys: &[StatsKey],
        step_seconds: u64,
        paging: Paging,
        rank: Sql,
    ) -> Result<Page<Measures>> {
        let step = keys.contains(&StatsKey::Time).then_some(step_seconds);
        let has_whole_buckets = step.is_none_or(|it| it.is_multiple_of(BUCKET_SECONDS.into()));
        let (figures, rows) = match self.coverage.as_ref().filter(|_| has_whole_buckets) {
            Some(coverage) => self.summarised(coverage),
            None => self.scanned(keys),
        };
        let grouped = |key, column| match keys.contains(&key) {
            true => column,
            false => sql!("''"),
        };
        let query = sql!(
            "SELECT {time} AS time_seconds, {service} AS service, {name} AS name, attribute_texts, {figures}
             FROM ({rows}) AS r
             GROUP BY time_seconds, service, name, attribute_texts HAVING spans > 0 {page}",
            time = time_key(step),
            service = grouped(StatsKey::Service, sql!("r.service")),
            name = grouped(StatsKey::Name, sql!("r.name")),
            figures,
            rows,
            page = paging.sql_by(&rank, &sql!("time_seconds, service, name, attribute_texts")),
        );
        Ok(paging.cut(self.reader.fetch(query).await?))
    }

    /// The aggregates, and the rows that they are of.
    fn scanned(&self, keys: &[StatsKey]) -> (Sql, Sql) {
        let figures = sql!(
            "count() AS spans, countIf(status = 'error') AS errors,
             quantilesExact(0.5, 0.95, 0.99)(duration_ns) AS percentiles,
             toDateTime(min(start_time)) AS first_second, toDateTime(max(start_time)) AS last_second"
        );
        let Filter {
            range, predicate, ..
        } = &self.filter;
        let attributes = keys.iter().filter_map(StatsKey::attribute);
        let rows = sql!(
            "SELECT start_time, service, name, status, duration_ns,
                CAST([{attributes}], 'Array(String)') AS attribute_texts FROM {spans}",
            attributes = Sql::join(", ", attributes.map(source::attribute_text)),
            spans = source::current(&range.predicate().and(predicate.clone())),
        );
        (figures, rows)
    }

    /// The levels are a hair higher, so that they pick the same span as `quantilesExact` does.
    fn summarised(&self, coverage: &Coverage) -> (Sql, Sql) {
        let figures = sql!(
            "sum(arraySum(counts)) AS spans, sumIf(arraySum(counts), status = 2) AS errors,
             arrayMap(bin -> {middle},
                quantilesExactWeightedArray(0.500000000001, 0.950000000001, 0.990000000001)(bins, counts)) AS percentiles,
             min(r.first_second) AS first_second, max(r.last_second) AS last_second",
            middle = summaries::middle_of(&sql!("bin")),
        );
        let rest = TimeRange::any(coverage.rest.iter().copied());
        let rows = sql!(
            "SELECT *, bucket AS start_time, emptyArrayString() AS attribute_texts FROM ({operations})",
            operations = summaries::operations(&coverage.buckets, &rest, &self.filter.predicate),
        );
        (figures, rows)
    }
}

/// The Unix second at which a row's step begins, or zero without a step.
pub(super) fn time_key(step_seconds: Option<u64>) -> Sql {
    match step_seconds {
        Some(step) => step_start(sql!("start_time"), step),
        None => sql!("toUInt64(0)"),
    }
}

/// When the step that has `time` begins, in Unix seconds.
pub fn step_start(time: Sql, step_seconds: u64) -> Sql {
    sql!(
        "toUInt64(intDiv(toUInt32(toDateTime({time})), {step_seconds}) * {step_seconds})",
        time,
        step_seconds
    )
}
