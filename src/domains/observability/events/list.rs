//! Lists of events: by page, and in the order of arrival for callers that poll.

use std::fmt;

use bytes::Bytes;
use clickhouse::Row;

use super::domain::Events;
use super::filter::EventFilter;
use super::kind::Kind;
use super::logs;
use super::metrics::MetricRow;
use super::records::{Feedback, ScoreEvent};
use crate::clickhouse::{Sql, sql};
use crate::state::{
    Argument, Column, Error, Listing, Paging, Position, Record, Result, Select, params,
};

const MAX_LISTED: u64 = 1000;
const DEFAULT_LISTED: u64 = 100;
const MICROS_PER_DAY: u64 = 86_400_000_000;

/// An event of any kind.
pub struct AnyEvent;

impl Listing for AnyEvent {
    const ORDERS: &[Column] = &[ScoreEvent::TIMESTAMP.column, ScoreEvent::SCORE.column];
    const PER_PAGE: Option<u64> = Some(DEFAULT_LISTED);
}

/// A place in the order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    arrival: u64,
    /// Among the log records of one OTLP request.
    place: u32,
}

impl Cursor {
    fn behind(arrival: u64) -> Self {
        Self {
            arrival,
            place: u32::MAX,
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:x}", self.arrival, self.place)
    }
}

impl Argument for Cursor {
    fn parse(name: &str, text: &str) -> Result<Self> {
        let cursor = text.split_once('-').and_then(|(arrival, place)| {
            Some(Self {
                arrival: u64::from_str_radix(arrival, 16).ok()?,
                place: u32::from_str_radix(place, 16).ok()?,
            })
        });
        cursor.ok_or_else(|| Error::invalid(name, "is not the cursor of a list of events"))
    }
}

params! {
    pub struct Poll {
        /// Without it, the answer has only a cursor.
        after: Option<Cursor>,
        limit: Option<u64>,
    }
}

pub struct EventPage {
    /// The JSON of each.
    pub events: Vec<Bytes>,
    pub position: Position,
    /// A poll from here finds all that came too late for this page.
    pub cursor: Cursor,
}

pub struct NewEvents {
    pub events: Vec<Bytes>,
    pub has_more: bool,
    pub cursor: Cursor,
}

/// Which of the events that meet a condition are read.
struct Slice {
    order: Sql,
    offset: u64,
    count: u64,
}

impl Events {
    pub async fn list(
        &self,
        kind: Kind,
        filter: EventFilter,
        paging: Paging<AnyEvent>,
    ) -> Result<EventPage> {
        let (offset, count) = (paging.offset(), paging.size());
        if count > MAX_LISTED {
            return Err(Error::invalid(
                "perPage",
                format!("must be at most {MAX_LISTED}"),
            ));
        }
        let mut keys = match (kind, paging.order.member) {
            (Kind::Scores, "score") => vec![sql!("score")],
            (_, "score") => return Err(Error::invalid("orderBy", "can be score only for scores")),
            // As the table is sorted, so that ClickHouse stops at a full page.
            (Kind::Logs, _) => vec![sql!("toStartOfSecond(time)"), kind.time()],
            _ => vec![kind.time()],
        };
        keys.extend([kind.arrival()].into_iter().chain(place(kind)));
        let directed = |key| sql!("{key} {direction}", key, direction = paging.direction);
        let order = Sql::join(", ", keys.into_iter().map(directed));

        let cursor = self.horizon(kind).await?;
        let condition = self.matching(kind, &filter).await?;
        let (found, total) = tokio::try_join!(
            self.read(
                kind,
                condition.clone(),
                Slice {
                    order,
                    offset,
                    count
                }
            ),
            self.count(kind, &condition),
        )?;
        Ok(EventPage {
            events: found.into_iter().map(|(_, json)| json).collect(),
            position: paging.position(Some(total), count > 0 && total > paging.end()),
            cursor,
        })
    }

    /// The events that arrived after a cursor, whatever their own times are.
    pub async fn poll(&self, kind: Kind, filter: EventFilter, poll: Poll) -> Result<NewEvents> {
        let limit = poll.limit.unwrap_or(DEFAULT_LISTED);
        if !(1..=MAX_LISTED).contains(&limit) {
            return Err(Error::invalid(
                "limit",
                format!("must be from 1 to {MAX_LISTED}"),
            ));
        }
        let horizon = self.horizon(kind).await?;
        let matching = self.matching(kind, &filter).await?;
        let after = poll.after.unwrap_or(horizon);
        let mut found = Vec::new();
        if after < horizon {
            let condition = Sql::all([matching, arrived_between(kind, after, horizon)]);
            let order = Sql::join(", ", [kind.arrival()].into_iter().chain(place(kind)));
            found = self
                .read(
                    kind,
                    condition,
                    Slice {
                        order,
                        offset: 0,
                        count: limit + 1,
                    },
                )
                .await?;
        }
        let has_more = found.len() as u64 > limit;
        found.truncate(limit as usize);
        let last = found.last().filter(|_| has_more).map(|(cursor, _)| *cursor);
        Ok(NewEvents {
            events: found.into_iter().map(|(_, json)| json).collect(),
            has_more,
            cursor: last.unwrap_or(horizon.max(after)),
        })
    }

    /// A read that waits after this call sees every event up to the cursor.
    async fn horizon(&self, kind: Kind) -> Result<Cursor> {
        Ok(Cursor::behind(match kind {
            Kind::Logs => self.logs.settled_micros().await,
            Kind::Metrics => self.metrics.settled_micros().await,
            _ => {
                self.catch_up(kind).await?;
                let table = Sql::trusted(kind.table());
                let newest = sql!("SELECT max(row_sequence) FROM {table}", table);
                self.fetch(kind, newest).await?.pop().unwrap_or(0)
            }
        }))
    }

    async fn read(&self, kind: Kind, condition: Sql, slice: Slice) -> Result<Vec<(Cursor, Bytes)>> {
        match kind {
            Kind::Logs => self.read_logs(condition, slice).await,
            Kind::Metrics => self.read_metrics(condition, slice).await,
            Kind::Scores => self.read_records::<ScoreEvent>(condition, slice).await,
            Kind::Feedback => self.read_records::<Feedback>(condition, slice).await,
        }
    }

    async fn read_logs(
        &self,
        condition: Sql,
        Slice {
            order,
            offset,
            count,
        }: Slice,
    ) -> Result<Vec<(Cursor, Bytes)>> {
        let clauses = sql!(
            "{condition} ORDER BY {order} LIMIT 1 BY time, request_hash, place LIMIT {count} OFFSET {offset}",
            condition,
            order,
            count,
            offset
        );
        let mut found = Vec::new();
        for log in self.log_reader.select(clauses).await? {
            let (arrival, place) = (log.received_micros, log.key.place);
            found.push((Cursor { arrival, place }, logs::from_stored(&log)));
        }
        Ok(found)
    }

    async fn read_metrics(
        &self,
        condition: Sql,
        Slice {
            order,
            offset,
            count,
        }: Slice,
    ) -> Result<Vec<(Cursor, Bytes)>> {
        let query = sql!(
            "SELECT {columns} {events} ORDER BY {order} LIMIT {count} OFFSET {offset}",
            columns = Sql::trusted(MetricRow::COLUMN_NAMES.join(", ")),
            events = Kind::Metrics.events(&condition),
            order,
            count,
            offset
        );
        let rows: Vec<MetricRow> = self.fetch(Kind::Metrics, query).await?;
        let read = |row: &MetricRow| Ok((Cursor::behind(row.received_micros), row.to_json()?));
        rows.iter().map(read).collect()
    }

    async fn read_records<R: Record>(
        &self,
        condition: Sql,
        slice: Slice,
    ) -> Result<Vec<(Cursor, Bytes)>> {
        let select = Select::<R>::all().filter(condition).order_by(slice.order);
        let records = self
            .store
            .select(&select.limit(slice.offset, slice.count))
            .await?;
        Ok(records
            .iter()
            .map(|it| (Cursor::behind(it.meta().sequence), it.to_json()))
            .collect())
    }
}

fn place(kind: Kind) -> Option<Sql> {
    (kind == Kind::Logs).then(|| sql!("place"))
}

fn arrived_between(kind: Kind, after: Cursor, until: Cursor) -> Sql {
    let (arrival, first, last) = (kind.arrival(), after.arrival, until.arrival);
    let later_place = place(kind).map(|place| sql!("{place} > {it}", place, it = after.place));
    let is_later = [sql!("{arrival} > {first}", arrival, first)];
    let mut all = vec![
        sql!("{arrival} BETWEEN {first} AND {last}", arrival, first, last),
        Sql::any(is_later.into_iter().chain(later_place)),
    ];
    if !kind.is_state() {
        all.push(sql!(
            "received_day >= toDate({day})",
            day = first / MICROS_PER_DAY
        ));
    }
    Sql::all(all)
}
