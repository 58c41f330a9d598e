//! Data points as they were sent, page by page, in the table's order.

use std::fmt;
use std::str::FromStr;

use super::reader::{Filter, MetricReader, Result, during};
use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::metrics::block::MAX_TIME_NANOS;
use crate::signals::metrics::stored::{COLUMNS, StoredPoint};
use crate::signals::spans::query::{TimeRange, timestamp};

const NANOS_PER_HOUR: u64 = 3_600_000_000_000;
const ORDER: &str = "name, toStartOfHour(time), series, time, excess_nanos, start_nanos, twin";

/// The series and time at which the last page ended.
#[derive(PartialEq)]
pub struct Cursor {
    name: String,
    series: u64,
    nanos: u64,
}

impl MetricReader {
    /// About `limit` points: those of one series and time are never parted.
    pub async fn points(
        &self,
        filter: &Filter,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<(Vec<StoredPoint>, Option<Cursor>)> {
        self.catch_up().await?;
        let rest = Sql::all(after.iter().map(Cursor::later));
        let mut rows = self.rows(filter, rest, limit + 1).await?;
        if rows.len() <= limit as usize {
            return Ok((rows, None));
        }
        let beyond = rows.pop().as_ref().map(Cursor::of);
        let last = rows.last().map(Cursor::of);
        if let Some(parted) = last.as_ref().filter(|_| last == beyond) {
            rows.retain(|row| Cursor::of(row) != *parted);
            rows.extend(self.rows(filter, parted.same(), u32::MAX).await?);
        }
        Ok((rows, last))
    }

    async fn rows(&self, filter: &Filter, place: Sql, limit: u32) -> Result<Vec<StoredPoint>> {
        self.fetch(sql!(
            "SELECT {columns} FROM metric_rows FINAL WHERE {filter} AND {place}
             ORDER BY {order} LIMIT {limit}",
            columns = Sql::trusted(COLUMNS),
            filter = filter.sql(),
            place,
            order = Sql::trusted(ORDER),
            limit,
        ))
        .await
    }
}

impl Cursor {
    fn of(row: &StoredPoint) -> Self {
        Self {
            name: row.name.clone(),
            series: row.series,
            nanos: row.nanos,
        }
    }

    /// As the columns `time` and `excess_nanos` have it.
    fn time(&self) -> Sql {
        let time = timestamp(self.nanos.min(MAX_TIME_NANOS));
        (time, self.nanos.saturating_sub(MAX_TIME_NANOS)).to_sql()
    }

    fn same(&self) -> Sql {
        let (Self { name, series, .. }, time) = (self, self.time());
        sql!(
            "name = {name} AND series = {series} AND (time, excess_nanos) = {time}",
            name,
            series,
            time
        )
    }

    /// Without comparing tuples of the key, for which ClickHouse uses no index.
    fn later(&self) -> Sql {
        let hour = self.nanos.min(MAX_TIME_NANOS) / NANOS_PER_HOUR * NANOS_PER_HOUR;
        let since = |from| {
            during(TimeRange {
                from: Some(from),
                to: None,
            })
        };
        let next_hour = match hour + NANOS_PER_HOUR {
            next @ ..=MAX_TIME_NANOS => since(next),
            _ => sql!("0"),
        };
        sql!(
            "name > {name} OR name = {name} AND ({next_hour} OR {this_hour}
                 AND (series > {series} OR series = {series} AND (time, excess_nanos) > {time}))",
            name = self.name,
            next_hour,
            this_hour = since(hour),
            series = self.series,
            time = self.time(),
        )
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = hex::encode(&self.name);
        write!(out, "{:x}-{:x}-{name}", self.series, self.nanos)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let read = || {
            let mut parts = text.splitn(3, '-');
            Some(Self {
                series: u64::from_str_radix(parts.next()?, 16).ok()?,
                nanos: u64::from_str_radix(parts.next()?, 16).ok()?,
                name: String::from_utf8(hex::decode(parts.next()?).ok()?).ok()?,
            })
        };
        read().ok_or("must be the next-cursor of an earlier page")
    }
}
