//! A page of a search, in any order and with the spans that matched.

use tokio::time::timeout;

use super::cursor::{Cursor, TraceOrder};
use super::error::Result;
use super::filter::Filter;
use super::plan::Plan;
use super::summary::{Found, Summary};
use super::trees::Examiner;
use crate::clickhouse;
use crate::signals::spans::reader::SpanReader;
use crate::traceql::{Expr, Field, Pipeline, Stage};

/// What a page holds.
#[derive(Clone, Copy)]
pub struct Listing {
    pub order: TraceOrder,
    pub limit: usize,
    /// With 0, no trace has `matches`.
    pub spans_per_set: usize,
    /// Whether spans have the fields that the query tests, beside those that it selects.
    pub shows_tested: bool,
}

impl SpanReader {
    /// The newest first, without their matches.
    pub async fn search(
        &self,
        filter: &Filter,
        limit: usize,
        cursor: Option<Cursor>,
    ) -> Result<Found> {
        let listing = Listing {
            order: TraceOrder::Start,
            limit,
            spans_per_set: 0,
            shows_tested: false,
        };
        self.search_with(filter, listing, cursor).await
    }

    /// `cursor` must be of the same order.
    pub async fn search_with(
        &self,
        filter: &Filter,
        listing: Listing,
        cursor: Option<Cursor>,
    ) -> Result<Found> {
        let Listing {
            order,
            limit,
            spans_per_set,
            ..
        } = listing;
        let plan = self.plan(filter).await?;
        let page = async {
            let mut found = match order {
                TraceOrder::Start => {
                    self.newest(&plan, filter.range, (limit, spans_per_set), cursor)
                        .await?
                }
                _ => {
                    self.greatest(&plan, filter.range, (order, limit, spans_per_set), cursor)
                        .await?
                }
            };
            let shown = shown_fields(filter.pipeline(), listing.shows_tested);
            self.complete(&mut found.traces, &plan, shown, spans_per_set)
                .await?;
            Ok(found)
        };
        let found = timeout(self.clickhouse.limits().query_timeout, page).await;
        found.map_err(|_| clickhouse::Error::TimedOut)?
    }

    /// Gives matches to the traces that lack them, and reads the shown fields for this page alone.
    async fn complete(
        &self,
        traces: &mut [Summary],
        plan: &Plan,
        shown: Vec<Field>,
        spans_per_set: usize,
    ) -> Result<()> {
        if spans_per_set == 0 {
            traces.iter_mut().for_each(|trace| trace.matches = None);
            return Ok(());
        }
        let lacking = traces
            .iter()
            .filter(|it| it.matches.is_none() || !shown.is_empty());
        let lacking = Vec::from_iter(lacking.map(|trace| trace.trace_id));
        let mut examiner = Examiner::new(self, plan.program.showing(shown), spans_per_set);
        let mut outcomes = examiner.examine(&lacking).await?;
        for trace in traces {
            if let Some(outcome) = outcomes.remove(&trace.trace_id) {
                trace.matches = Some(outcome.matches);
            }
            for set in trace.matches.iter_mut().flat_map(|it| &mut it.sets) {
                set.spans.truncate(spans_per_set);
            }
        }
        Ok(())
    }
}

fn shown_fields(pipeline: Option<&Pipeline>, shows_tested: bool) -> Vec<Field> {
    let stages = pipeline.into_iter().flat_map(Pipeline::stages);
    let stages = stages.filter(|stage| shows_tested || matches!(stage, Stage::Select(_)));
    let mut shown = Vec::new();
    let fields = stages.flat_map(Stage::expressions).flat_map(Expr::fields);
    for field in fields.filter_map(Expr::field) {
        if !shown.contains(field) {
            shown.push(field.clone());
        }
    }
    shown
}
