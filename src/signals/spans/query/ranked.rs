//! Finding traces, the greatest first by their duration, tokens or cost.
//!
//! ClickHouse lists pairs of a rank and a trace from the top, and the traces are examined in that
//! order. A pair may come from a replaced copy or from a span that proves to be no result, so its rank
//! can be too high. Every trace also has a pair with its true rank, so its place is final once the list
//! has passed that.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::Deserialize;

use super::cursor::{Cursor, TraceOrder};
use super::error::Result;
use super::filter::TimeRange;
use super::matches::Matches;
use super::plan::Plan;
use super::predicate::Measure;
use super::source::{self, ranks};
use super::summary::Found;
use super::trees::{Examiner, Outcome};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::reader::SpanReader;

/// Pairs to ask for at first, for each trace of the page. Each scan reads the whole range.
const PAIRS_PER_TRACE: usize = 64;
const MAX_PAIRS_PER_SCAN: usize = 200_000;
const MAX_TRACES_PER_ROUND: usize = 2000;

type Place = (u64, TraceId);

#[derive(clickhouse::Row, Deserialize)]
struct Pair {
    rank: u64,
    trace_id: TraceId,
}

/// The pairs, from the top.
struct Ranking<'a> {
    reader: &'a SpanReader,
    /// The queries that are not yet read to their end. Each has only lower ranks than the one before.
    lists: VecDeque<Sql>,
    fetched: VecDeque<Place>,
    /// The last pair that was given.
    passed: Option<Place>,
    scan_size: usize,
}

impl Ranking<'_> {
    /// The first pairs of up to `count` traces that are not yet `seen`. There may be none.
    async fn take(&mut self, count: usize, seen: &mut HashSet<TraceId>) -> Result<Vec<Place>> {
        if self.fetched.is_empty() {
            self.scan().await?;
        }
        let mut taken = Vec::new();
        while taken.len() < count
            && let Some(place) = self.fetched.pop_front()
        {
            self.passed = Some(place);
            taken.extend(seen.insert(place.1).then_some(place));
        }
        Ok(taken)
    }

    async fn scan(&mut self) -> Result<()> {
        let Some(list) = self.lists.front() else {
            return Ok(());
        };
        let below = |(rank, id): Place| {
            sql!(
                "rank < {rank} OR (rank = {rank} AND trace_id < {id})",
                rank,
                id
            )
        };
        let query = sql!(
            "SELECT rank, trace_id FROM ({list}) WHERE {below} ORDER BY rank DESC, trace_id DESC LIMIT {size}",
            list,
            below = Sql::all(self.passed.map(below)),
            size = self.scan_size,
        );
        let pairs: Vec<Pair> = self.reader.fetch(query).await?;
        if pairs.len() < self.scan_size {
            self.lists.pop_front();
        }
        self.scan_size = MAX_PAIRS_PER_SCAN.min(self.scan_size * 4);
        self.fetched = pairs.iter().map(|it| (it.rank, it.trace_id)).collect();
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.lists.is_empty() && self.fetched.is_empty()
    }
}

impl SpanReader {
    pub(super) async fn greatest(
        &self,
        plan: &Plan,
        range: TimeRange,
        (order, limit, spans_per_set): (TraceOrder, usize, usize),
        cursor: Option<Cursor>,
    ) -> Result<Found> {
        let after = cursor.map(|cursor| cursor.last);
        let is_by_span = order == TraceOrder::Duration && !(plan.is_exact && plan.quick.is_true());
        let mut ranking = Ranking {
            reader: self,
            lists: self.lists(plan, range, order, is_by_span),
            fetched: VecDeque::new(),
            passed: after,
            scan_size: (limit + 1) * PAIRS_PER_TRACE,
        };
        let mut examiner = Examiner::new(self, plan.program.clone(), spans_per_set);
        let (mut seen, mut hits) = (HashSet::new(), BTreeMap::<Place, Matches>::new());
        let mut round_size = limit + limit / 4 + 4;
        while !ranking.is_done() {
            let taken = ranking.take(round_size, &mut seen).await?;
            let mut outcomes = examiner
                .examine(&Vec::from_iter(taken.iter().map(|it| it.1)))
                .await?;
            for (listed, trace_id) in taken {
                let Some(Outcome { matches, .. }) = outcomes.remove(&trace_id) else {
                    continue;
                };
                let longest = matches.longest().filter(|_| is_by_span);
                let place = (longest.map_or(listed, |span| span.duration_nanos), trace_id);
                if after.is_none_or(|after| place < after) {
                    hits.insert(place, matches);
                }
            }
            if hits
                .keys()
                .filter(|place| Some(**place) >= ranking.passed)
                .count()
                > limit
            {
                break;
            }
            round_size = MAX_TRACES_PER_ROUND.min(round_size * 2);
        }
        let has_more = hits.len() > limit;
        let page = Vec::from_iter(hits.into_iter().rev().take(limit));
        let last = page.last().filter(|_| has_more);
        let next = last.map(|(place, _)| Cursor::ranked(order, *place));
        let page = page
            .into_iter()
            .map(|((_, trace_id), matches)| (trace_id, matches));
        let traces = self.summaries_with(page.collect()).await?;
        Ok(Found { traces, next })
    }

    fn lists(
        &self,
        plan: &Plan,
        range: TimeRange,
        order: TraceOrder,
        is_by_span: bool,
    ) -> VecDeque<Sql> {
        let (matching, horizon) = (
            range.predicate().and(plan.thorough.clone()),
            range.horizon(),
        );
        let measure = match order {
            TraceOrder::Tokens => Measure::Tokens,
            TraceOrder::Cost => Measure::Cost,
            _ if is_by_span => return [ranks::by_span_duration(&matching)].into(),
            _ => {
                return [ranks::by_trace_duration(
                    &range.predicate(),
                    &horizon.predicate(),
                )]
                .into();
            }
        };
        let calls = source::model_calls(horizon, &self.prices);
        let lists = [ranks::by_usage, ranks::without_usage];
        lists.map(|list| list(measure, &calls, &matching)).into()
    }
}
