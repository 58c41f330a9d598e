//! Where the events are kept, and what a read of them waits for.

use std::sync::Arc;

use clickhouse::{RowOwned, RowRead};

use super::filter::EventFilter;
use super::kind::Kind;
use super::records::{Feedback, ScoreEvent};
use crate::clickhouse::{Lane, Sql, sql};
use crate::domains::Opening;
use crate::ingest::{Backlog, Forgotten, Pipeline};
use crate::signals::logs::{LogReader, LogSignal};
use crate::signals::metrics::MetricSignal;
use crate::signals::spans::query::deleted;
use crate::signals::spans::{ANY_DELETED_TRACE, TraceId};
use crate::state::{Level, OwnedTable, Request, Result, Store, Transaction};

pub struct Events {
    pub(super) store: Store,
    pub(super) logs: Arc<Pipeline<LogSignal>>,
    pub(super) log_reader: LogReader,
    pub(super) metrics: Arc<Pipeline<MetricSignal>>,
    /// Has the deletions of traces.
    span_backlog: Backlog,
    forgotten: Arc<Forgotten>,
}

impl Events {
    pub const TABLES: &[OwnedTable] =
        &[OwnedTable::of::<ScoreEvent>(), OwnedTable::of::<Feedback>()];

    pub fn open(store: Store, opening: &Opening) -> Self {
        let (logs, span_backlog) = (opening.logs.clone(), opening.spans.0.backlog().clone());
        Self {
            log_reader: LogReader::new(
                logs.clickhouse().clone(),
                logs.backlog().clone(),
                span_backlog.clone(),
            ),
            metrics: opening.metrics.clone(),
            forgotten: opening.spans.0.forgotten().clone(),
            store,
            logs,
            span_backlog,
        }
    }

    /// An event of such a trace would never be shown, and so is not stored.
    pub(super) fn is_forgotten(&self, trace_id: &str) -> bool {
        trace_id
            .parse()
            .is_ok_and(|TraceId(id)| self.forgotten.has_any(&[id]))
    }

    /// Waits until `score_event_rows` and `feedback_rows` hold every acknowledged write.
    pub async fn wait_for_scores_and_feedback(&self) -> Result<()> {
        self.catch_up(Kind::Scores).await?;
        self.catch_up(Kind::Feedback).await
    }

    pub async fn catch_up(&self, kind: Kind) -> Result<()> {
        match kind {
            Kind::Logs => self.logs.backlog().wait_for_all().await?,
            Kind::Metrics => self.metrics.backlog().wait_for_all().await?,
            _ => drop(self.store.catch_up(kind.table(), &None).await?),
        }
        Ok(())
    }

    /// Waits for what was acknowledged, and gives the condition for the events that meet `filter`
    /// and belong to no deleted trace.
    pub(super) async fn matching(&self, kind: Kind, filter: &EventFilter) -> Result<Sql> {
        let wanted = filter.condition(kind)?;
        if kind == Kind::Logs {
            let visible = self.log_reader.visible(filter.only_trace()).await?;
            return Ok(Sql::all([wanted, Sql::any(visible)]));
        }
        self.span_backlog
            .wait_for_traces([ANY_DELETED_TRACE])
            .await?;
        self.catch_up(kind).await?;
        let visible = sql!(
            "{trace} NOT IN ({all})",
            trace = kind.trace(),
            all = deleted()
        );
        Ok(Sql::all([kind.is_mastras(), wanted, visible]))
    }

    pub(super) async fn fetch<Row: RowOwned + RowRead>(
        &self,
        kind: Kind,
        sql: Sql,
    ) -> Result<Vec<Row>> {
        let clickhouse = &self.store.clickhouse;
        let query = clickhouse.select(sql).in_lane(match kind.is_state() {
            true => Lane::StateList,
            false => Lane::Search,
        });
        // A cost is stored as text.
        let query = query.with_setting("precise_float_parsing", "1");
        Ok(clickhouse.fetch(query).await?)
    }

    pub(super) async fn count(&self, kind: Kind, condition: &Sql) -> Result<u64> {
        let count = sql!("SELECT count() {events}", events = kind.events(condition));
        Ok(self.fetch(kind, count).await?.pop().unwrap_or(0))
    }

    /// Writes take turns, so that they are stored in the order of `row_sequence`, which polls follow.
    pub(super) async fn begin(&self, request: &Request) -> Result<Transaction> {
        let mut transaction = self.store.begin(request).await?;
        transaction
            .lock(Level::Collection, &["mastra events"])
            .await;
        Ok(transaction)
    }
}
