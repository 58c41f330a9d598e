//! Measures of groups of traces or spans, over a whole range or for each interval of it.

use serde::{Deserialize, Serialize};

use super::condition::{self, Condition, Kind, Names, Order};
use super::measures::Measures;
use super::rows::{Rows, Selection, Subject};
use super::spans::check_limit;
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::events;
use crate::domains::observability::store::Observability;
use crate::signals::spans::query::{self, Flag, Predicate};
use crate::state::{Error, Result};

const MAX_DIMENSIONS: usize = 2;
const MAX_MEASURES: usize = 100;
const MAX_INTERVAL_ROWS: usize = 10_000;
/// Without `from`, only so many are looked at, since each field is read with the span's payloads.
const NEWEST_SPANS: u64 = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aggregate {
    select: Selection,
    /// A record with a list, such as `tags`, is in a group for each element.
    #[serde(default)]
    group_by: Vec<String>,
    measures: Vec<String>,
    /// It and the order go by the whole range, also where there is an interval.
    having: Option<Condition>,
    #[serde(default)]
    order_by: Vec<Order>,
    /// Of groups.
    limit: u64,
    interval_ms: Option<u32>,
}

pub struct Groups {
    pub rows: Vec<Group>,
    pub has_more: bool,
}

#[derive(clickhouse::Row, Deserialize, Serialize)]
pub struct Group {
    keys: Vec<Option<String>>,
    /// The start of its interval in Unix milliseconds, or zero.
    bucket: i64,
    measures: Vec<Option<f64>>,
    units: Vec<String>,
}

/// The parts of the statement that are the same with and without an interval.
struct Grouping {
    keys: Sql,
    measures: Sql,
    units: Sql,
    source: Sql,
    by: Vec<Sql>,
}

impl Grouping {
    fn select(&self, bucket: &Sql) -> Sql {
        let by = self.by.iter().cloned().chain([sql!("bucket")]);
        sql!(
            "SELECT {keys} AS keys, {bucket} AS bucket,
                {measures} AS measures, {units} AS units
            FROM {source} GROUP BY {by}",
            keys = self.keys,
            bucket,
            measures = self.measures,
            units = self.units,
            source = self.source,
            by = Sql::join(", ", by),
        )
    }
}

impl Aggregate {
    fn check(&self) -> Result<()> {
        check_limit(self.limit)?;
        for (name, count, most) in [
            ("groupBy", self.group_by.len(), MAX_DIMENSIONS),
            ("measures", self.measures.len(), MAX_MEASURES),
        ] {
            if count > most {
                return Err(Error::invalid(name, format!("takes at most {most} names")));
            }
        }
        if self.interval_ms == Some(0) {
            return Err(Error::invalid("intervalMs", "must not be zero"));
        }
        Ok(())
    }

    fn measures_of(&self, mut rows: Rows) -> Result<Measures> {
        let mut dimensions = Vec::new();
        for name in &self.group_by {
            let field = rows.field(name)?;
            let key = match field.kind {
                Kind::List => sql!("arrayJoin(arrayDistinct({it}))", it = field.sql),
                _ => sql!("toString({it})", it = field.sql),
            };
            dimensions.push((name.clone(), Kind::Text.of(key)));
        }
        Ok(Measures {
            rows,
            dimensions,
            reads_usage: false,
        })
    }
}

/// The rows, with the columns of their usage if a measure needs that.
fn with_usage(it: &Measures) -> Result<Sql> {
    let rows = it.rows.source();
    let key = match (it.reads_usage, it.rows.subject) {
        (false, _) => return Ok(rows),
        (_, Subject::Traces) => sql!("trace_id"),
        (_, Subject::Spans) => sql!("trace_id, span_id"),
        _ => return Err(Error::invalid("measures", "of usage need traces or spans")),
    };
    Ok(sql!(
        "{rows} AS records LEFT JOIN {usage} AS usage USING ({key})",
        rows,
        usage = events::usage(&key, it.rows.range, &it.rows.tenant),
        key,
    ))
}

impl Observability {
    pub async fn aggregate(&self, asked: Aggregate) -> Result<Groups> {
        asked.check()?;
        let mut rows = Rows::of(&asked.select)?;
        if rows.range.from.is_none() {
            rows.range.from = self.start_of_newest().await?;
        }
        let passes = rows.filter(&asked.select)?;
        let start = asked.interval_ms.map(|_| rows.field("startedAt"));
        let start = start.transpose()?;
        let mut it = asked.measures_of(rows)?;
        let mut measures = Vec::new();
        for name in &asked.measures {
            measures.push(it.field(name)?.sql);
        }
        let having = condition::compile(asked.having.as_ref(), &mut it)?;
        let mut order = condition::order(&asked.order_by, &mut it)?;
        let by = Vec::from_iter(it.dimensions.iter().map(|(_, field)| field.sql.clone()));
        order.extend(by.iter().map(|key| sql!("{key} NULLS LAST", key)));
        order.push(sql!("bucket"));
        let grouping = Grouping {
            keys: sql!("CAST({by}, 'Array(Nullable(String))')", by),
            measures: sql!("CAST({measures}, 'Array(Nullable(Float64))')", measures),
            units: it.cost_units(),
            source: sql!("{rows} WHERE ({passes})", rows = with_usage(&it)?, passes),
            by,
        };
        self.wait_for(&it.rows).await?;
        if it.reads_usage {
            self.events.catch_up(events::Kind::Metrics).await?;
        }
        let whole = sql!(
            "{groups} HAVING count() > 0 AND ({having}) ORDER BY {order} LIMIT {most}",
            groups = grouping.select(&sql!("toInt64(0)")),
            having,
            order = Sql::join(", ", order),
            most = asked.limit + 1,
        );
        let mut rows: Vec<Group> = self.reader.ask(whole).await?;
        let has_more = rows.len() as u64 > asked.limit;
        rows.truncate(asked.limit as usize);
        if let (Some(start), Some(step), false) = (start, asked.interval_ms, rows.is_empty()) {
            let bucket = sql!("toInt64({it} - {it} % {step})", it = start.sql, step);
            rows = self.by_interval(&grouping, &bucket, &rows).await?;
        }
        Ok(Groups { rows, has_more })
    }

    /// The groups keep their order.
    async fn by_interval(
        &self,
        grouping: &Grouping,
        bucket: &Sql,
        groups: &[Group],
    ) -> Result<Vec<Group>> {
        // NULL equals nothing, so it is spelled as the empty text, and every text gets a prefix.
        let spelled = |key: &Option<String>| key.as_ref().map(|text| format!("={text}"));
        let identity =
            |it: &Group| Vec::from_iter(it.keys.iter().map(|key| spelled(key).unwrap_or_default()));
        let chosen = Vec::from_iter(groups.iter().map(identity));
        let place = sql!(
            "indexOf(CAST({chosen}, 'Array(Array(String))'), arrayMap(key -> ifNull(concat('=', key), ''), keys))",
            chosen
        );
        let series = sql!(
            "{groups} HAVING {place} > 0 ORDER BY {place}, bucket LIMIT {most}",
            groups = grouping.select(bucket),
            place,
            most = MAX_INTERVAL_ROWS + 1,
        );
        let rows = self.reader.ask(series).await?;
        if rows.len() > MAX_INTERVAL_ROWS {
            let reason = format!("gives over {MAX_INTERVAL_ROWS} rows: widen it, or lower limit");
            return Err(Error::invalid("intervalMs", reason));
        }
        Ok(rows)
    }

    async fn start_of_newest(&self) -> Result<Option<u64>> {
        let start = sql!(
            "SELECT toUInt64(toUnixTimestamp64Nano(start_time)) FROM {spans}
             ORDER BY start_time DESC LIMIT 1 OFFSET {NEWEST_SPANS}",
            spans = query::span_copies(&Predicate::Is(Flag::FromMastra)),
            NEWEST_SPANS,
        );
        Ok(self.reader.ask(start).await?.pop())
    }
}
