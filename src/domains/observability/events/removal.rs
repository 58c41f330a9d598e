//! Deleting events: by id, by age, or all of them.
//!
//! Logs and metrics share their partitions with those of other senders, so ClickHouse rewrites the
//! parts that hold Mastra's.

use super::domain::Events;
use super::filter::before;
use super::kind::Kind;
use super::records::{Feedback, ScoreEvent};
use crate::clickhouse::{Lane, Sql, sql};
use crate::ingest::AnyPipeline;
use crate::signals::spans::query::timestamp;
use crate::state::{Error, Record, Request, Result, Select, Time, Transaction, params};

/// Each is a row of one entry in the journal.
const MAX_PRUNED_RECORDS: u64 = 10_000;
const MAX_PRUNED_ROWS: u64 = 1_000_000;

pub struct Deleted(pub u64);

params! {
    pub struct Chosen {
        id: Vec<String>,
        organization_id: Option<String>,
        resource_id: Option<String>,
    }
}

params! {
    pub struct Oldest {
        before: Option<Time>,
        limit: Option<u64>,
    }
}

params! {
    pub struct Confirmation {
        all: Option<bool>,
    }
}

impl Oldest {
    /// The cutoff, and the limit, which may be up to `most`.
    pub fn within(&self, most: u64) -> Result<(Time, u64)> {
        let required = || Error::invalid("before", "is required");
        let limit = self.limit.unwrap_or(most);
        if !(1..=most).contains(&limit) {
            return Err(Error::invalid("limit", format!("must be from 1 to {most}")));
        }
        Ok((self.before.ok_or_else(required)?, limit))
    }
}

impl Events {
    /// Skips an id that no event of the tenant has.
    pub async fn delete(&self, request: Request, kind: Kind, chosen: Chosen) -> Result<Deleted> {
        let key = match kind {
            Kind::Scores => ScoreEvent::SCORE_ID.column,
            Kind::Feedback => Feedback::FEEDBACK_ID.column,
            _ => return Err(Error::invalid("kind", "must be scores or feedback")),
        };
        if chosen.id.is_empty() {
            return Err(Error::invalid("id", "is required"));
        }
        let conditions = [
            Some(sql!("{key} IN {ids}", key, ids = chosen.id)),
            chosen
                .organization_id
                .map(|it| sql!("organization_id = {it}", it)),
            chosen.resource_id.map(|it| sql!("resource_id = {it}", it)),
        ];
        let condition = Sql::all(conditions.into_iter().flatten());
        self.delete_records(&request, kind, condition, None).await
    }

    /// Deletes the oldest of Mastra's events, by their own times.
    pub async fn prune(&self, request: Request, kind: Kind, oldest: Oldest) -> Result<Deleted> {
        let (cutoff, limit) = oldest.within(match kind.is_state() {
            true => MAX_PRUNED_RECORDS,
            false => MAX_PRUNED_ROWS,
        })?;
        let is_old = before(kind, cutoff);
        if kind.is_state() {
            return self
                .delete_records(&request, kind, is_old, Some(limit))
                .await;
        }
        self.catch_up(kind).await?;
        let query = sql!(
            "SELECT count(), max(place_in_time).1, max(place_in_time).2 FROM (
                 SELECT (toUnixTimestamp64Nano(time), received_micros) AS place_in_time {events}
                 ORDER BY place_in_time LIMIT {limit})",
            events = kind.events(&Sql::all([kind.is_mastras(), is_old])),
            limit,
        );
        let found: Vec<(u64, i64, u64)> = self.fetch(kind, query).await?;
        let (count, nanos, micros) = found.first().copied().unwrap_or_default();
        if count > 0 {
            let up_to_last = sql!(
                "time <= {time} AND (time < {time} OR received_micros <= {micros})",
                time = timestamp(nanos),
                micros
            );
            self.delete_rows(kind, up_to_last).await?;
        }
        Ok(Deleted(count))
    }

    /// Deletes all that Mastra sent. What came over OTLP stays.
    pub async fn clear(&self, request: Request, confirmation: Confirmation) -> Result<()> {
        if confirmation.all != Some(true) {
            let reason = "must be true, since this deletes every event of Mastra's";
            return Err(Error::invalid("all", reason));
        }
        tokio::try_join!(self.clear_rows(Kind::Logs), self.clear_rows(Kind::Metrics))?;
        let mut transaction = self.begin(&request).await?;
        for table in Self::TABLES {
            table.clear(&mut transaction).await?;
        }
        transaction.commit(()).await
    }

    async fn delete_records(
        &self,
        request: &Request,
        kind: Kind,
        condition: Sql,
        limit: Option<u64>,
    ) -> Result<Deleted> {
        let mut transaction = self.begin(request).await?;
        let count = match kind {
            Kind::Scores => {
                self.bury::<ScoreEvent>(&mut transaction, condition, limit)
                    .await?
            }
            _ => {
                self.bury::<Feedback>(&mut transaction, condition, limit)
                    .await?
            }
        };
        transaction.commit(Deleted(count)).await
    }

    /// Writes tombstones, with a limit for the oldest records only.
    async fn bury<R: Record>(
        &self,
        transaction: &mut Transaction,
        condition: Sql,
        limit: Option<u64>,
    ) -> Result<u64> {
        let mut select = Select::<R>::all().filter(condition).light();
        if let Some(limit) = limit {
            select = select
                .order_by(sql!("timestamp, row_sequence"))
                .limit(0, limit);
        }
        let records = self.store.select(&select).await?;
        records
            .iter()
            .for_each(|record| transaction.delete(&**record));
        Ok(records.len() as u64)
    }

    async fn clear_rows(&self, kind: Kind) -> Result<()> {
        self.catch_up(kind).await?;
        if self.count(kind, &kind.is_mastras()).await? == 0 {
            return Ok(());
        }
        self.delete_rows(kind, Sql::all([])).await
    }

    async fn delete_rows(&self, kind: Kind, condition: Sql) -> Result<()> {
        let pipeline: &AnyPipeline = if kind == Kind::Logs {
            &self.logs
        } else {
            &self.metrics
        };
        let _turn = pipeline.upkeep().lock().await;
        // Otherwise a replay after a crash could bring them back.
        pipeline.journal().trim().await?;
        let command = sql!(
            "DELETE WHERE {rows}",
            rows = Sql::all([kind.is_mastras(), condition])
        );
        Ok(pipeline
            .clickhouse()
            .mutate(kind.table(), command, Lane::Search)
            .await?)
    }
}
