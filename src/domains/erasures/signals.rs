//! A subject's spans, logs and metrics, in the tables and in the dead letters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::naming::{Matcher, Naming, TARGET_TRACE};
use crate::clickhouse::{ClickHouse, Sql, sql};
use crate::domains::Opening;
use crate::domains::erasable::{Subject, is_one_of};
use crate::ingest::AnyPipeline;
use crate::signals::spans::query::deleted;
use crate::signals::spans::{SpanPipeline, TraceId};
use crate::state::Result;
use crate::wire::Item;

const LOG_KEY: &str = "sipHash64(time, request_hash, place)";
/// Mastra's points have their ids in an exemplar. Any other has them in its series, which goes whole.
const POINT_KEY: &str = "if(received_micros > 0, sipHash64(series, time, twin), series)";
const CALL_KEY: &str = "sipHash64(trace_id, span_id, event_hash, start_time)";

pub struct Signals {
    pub spans: Arc<SpanPipeline>,
    pipelines: [Arc<AnyPipeline>; 3],
    wait_timeout: Duration,
}

impl Signals {
    pub fn new(opening: &Opening, wait_timeout: Duration) -> Self {
        let spans = opening.spans.0.clone();
        Self {
            pipelines: [spans.any(), opening.logs.any(), opening.metrics.any()],
            spans,
            wait_timeout,
        }
    }

    pub fn clickhouse(&self) -> &ClickHouse {
        self.spans.clickhouse()
    }

    pub async fn catch_up(&self) -> Result<()> {
        for pipeline in &self.pipelines {
            pipeline.backlog().wait_for_all().await?;
        }
        Ok(())
    }

    /// Returns how many `.damaged` files it deleted.
    pub async fn erase_journals(&self) -> Result<u64> {
        let mut damaged_files = 0;
        for pipeline in &self.pipelines {
            damaged_files += pipeline.journal().erase(self.wait_timeout).await?;
        }
        Ok(damaged_files)
    }

    /// The traces in which a span or a log record names one of the users or threads.
    pub async fn traces_naming(&self, subject: &Subject, most: usize) -> Result<BTreeSet<TraceId>> {
        if subject.users.is_empty() && subject.threads.is_empty() {
            return Ok(BTreeSet::new());
        }
        let (naming, matcher) = (Naming(subject), Matcher::new(subject));
        let tables = [("span_rows", naming.span()), ("log_rows", naming.log())];
        self.traces(&tables, &|item| matcher.is_named(item), most)
            .await
    }

    /// The traces of the scorers that were run on the subject's traces.
    pub async fn traces_scoring(
        &self,
        subject: &Subject,
        most: usize,
    ) -> Result<BTreeSet<TraceId>> {
        if subject.traces.is_empty() {
            return Ok(BTreeSet::new());
        }
        let target = subject.is_trace(sql!("attributes[{key}]", key = TARGET_TRACE));
        // Named traces stay in the subject, so one that scores another must not fill every round.
        let is_new = sql!(
            "NOT {known}",
            known = is_one_of(sql!("trace_id"), &subject.traces)
        );
        let has_target = sql!("mapContains(attributes, {key})", key = TARGET_TRACE);
        let tables = [("span_rows", Sql::all([has_target, target, is_new]))];
        let matcher = Matcher::new(subject);
        self.traces(&tables, &|item| matcher.is_scoring(item), most)
            .await
    }

    /// All that are not deleted yet, or at least `most` of them.
    async fn traces(
        &self,
        tables: &[(&'static str, Sql)],
        is_wanted: &(dyn Fn(&Item) -> bool + Sync),
        most: usize,
    ) -> Result<BTreeSet<TraceId>> {
        let mut traces = BTreeSet::new();
        for (table, condition) in tables {
            let query = sql!(
                "SELECT DISTINCT trace_id FROM {table}
                 WHERE trace_id != '' AND {condition} AND trace_id GLOBAL NOT IN ({deleted}) LIMIT {most}",
                table = Sql::trusted(*table),
                condition,
                deleted = deleted(),
                most,
            );
            let ids: Vec<String> = self.clickhouse().scan(query).await?;
            traces.extend(ids.iter().filter_map(|id| id.parse::<TraceId>().ok()));
        }
        self.sift_dead_letters(&mut |item| {
            if traces.len() < most && is_wanted(item) {
                traces.extend(item.trace_id.filter(|id| *id != [0; 16]).map(TraceId));
            }
            true
        })
        .await?;
        Ok(traces)
    }

    async fn sift_dead_letters(&self, keeps: &mut (dyn FnMut(&Item) -> bool + Send)) -> Result<()> {
        for pipeline in &self.pipelines {
            pipeline.sift_dead_letters(keeps).await?;
        }
        Ok(())
    }

    pub async fn count(&self, subject: &Subject) -> Result<Vec<(&'static str, u64)>> {
        let (naming, of_traces) = (
            Naming(subject),
            is_one_of(sql!("trace_id"), &subject.traces),
        );
        let logs = Sql::any([of_traces.clone(), naming.log()]);
        let points = Sql::any([of_traces.clone(), naming.point()]);
        let mut counts = Vec::new();
        for (kind, key, table, rows) in [
            ("traces", "trace_id", "span_rows", &of_traces),
            ("spans", "trace_id, span_id", "span_rows", &of_traces),
            ("logs", LOG_KEY, "log_rows", &logs),
            ("metrics", "series, time, twin", "metric_rows", &points),
        ] {
            let (key, table) = (Sql::trusted(key), Sql::trusted(table));
            let query = sql!(
                "SELECT uniqExact({key}) FROM {table} WHERE {rows}",
                key,
                table,
                rows
            );
            counts.push((
                kind,
                self.clickhouse().scan(query).await?.pop().unwrap_or(0),
            ));
        }
        let (matcher, mut set_aside) = (Matcher::new(subject), 0);
        self.sift_dead_letters(&mut |item| {
            set_aside += u64::from(matcher.is_erased(item));
            true
        })
        .await?;
        counts.push(("setAsideItems", set_aside));
        Ok(counts)
    }

    /// Writes their tombstones. The purge of deleted traces then knows which rows are theirs.
    pub async fn hide_traces(&self, subject: &Subject) -> Result<()> {
        try_join_all(subject.traces.iter().map(|id| self.spans.delete_trace(*id))).await?;
        self.catch_up().await
    }

    /// What that purge does not find: the items of dead letters, and the rows of no trace.
    pub async fn delete_rest(&self, subject: &Subject) -> Result<()> {
        let matcher = Matcher::new(subject);
        self.sift_dead_letters(&mut |item| !matcher.is_erased(item))
            .await?;
        // Otherwise a replay after a crash could bring these rows back.
        for pipeline in &self.pipelines {
            pipeline.journal().drop_stored(self.wait_timeout).await?;
        }
        let naming = Naming(subject);
        for (table, key, rows) in [
            ("log_rows", LOG_KEY, naming.log()),
            ("metric_rows", POINT_KEY, naming.point()),
            ("model_call_rows", CALL_KEY, naming.columns()),
        ] {
            let rows = sql!(
                "{rows} AND trace_id GLOBAL NOT IN ({all})",
                rows,
                all = deleted()
            );
            self.clickhouse()
                .delete_unquoted(table, &Sql::trusted(key), &rows)
                .await?;
        }
        Ok(())
    }
}
