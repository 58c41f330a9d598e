//! Finding traces, newest first by their own start.
//!
//! Windows of time are scanned for matching spans, newest first and ever wider. A trace starts
//! no later than any of its spans, so once a trace starts after every span that is still unscanned,
//! its place in the list is final. Only the traces up to that point are summarised, and only for
//! those is it checked that the matching copy has not been replaced.
//!
//! Where the query is about trees, a scan finds only candidates, and those are examined first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::cursor::{Cursor, MAX_CARRIED, TraceOrder};
use super::error::Result;
use super::filter::TimeRange;
use super::plan::Plan;
use super::predicate::{Column, Value};
use super::source;
use super::summarise::Candidates;
use super::summary::{Found, Match, Summary};
use super::trees::Examiner;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::{self, NANOS_PER_SECOND};

const BUCKET_NANOS: u64 = BUCKET_SECONDS as u64 * NANOS_PER_SECOND;
/// A window reaches back to the start of a bucket, since ClickHouse reads those whole.
const FIRST_WINDOW: u64 = 30 * NANOS_PER_SECOND;
const WINDOW_GROWTH: u64 = 8;
/// Spans to ask for at first, for each trace of the page.
const SPANS_PER_TRACE: usize = 32;
const MAX_SPANS_PER_SCAN: usize = 200_000;
const MAX_SUMMARIES_PER_ROUND: usize = 2000;
/// Once a trace of this many spans is settled, scans leave it out and need not wade through it.
const MIN_SPANS_TO_SKIP: u64 = 10_000;
/// Keeps the scan's SQL short.
const MAX_SKIPPED: usize = 2000;
/// After so many candidates that were no result, the thorough predicate is worth its subqueries.
const MAX_QUICK_MISSES: usize = 100;
/// The same, if no candidate was a result.
const MAX_MISSES_WITHOUT_HIT: usize = 25;

struct Search<'a> {
    spans: &'a SpanReader,
    plan: &'a Plan,
    is_thorough: bool,
    /// `None` if a span that meets the predicate is a result, and no more is asked of it.
    examiner: Option<Examiner<'a>>,
    misses: usize,
    /// Where the scans began, if an earlier page had part of the range.
    resumed_at: Option<u64>,
    /// What is left to scan.
    from: u64,
    before: u64,
    window: u64,
    /// A first window with fewer matches cannot fill the page.
    wanted: usize,
    /// The last match of a scan that was cut short, since others may start together with it.
    cut_at: Option<Match>,
    /// Their matches may prove to be copies that were replaced.
    candidates: Candidates,
    /// Confirmed, also where an earlier page had them, or examined.
    settled: HashSet<TraceId>,
    /// The large ones among the settled.
    skipped: Vec<TraceId>,
    /// Leaving deleted traces out slows a scan by up to a half, so it waits until one is in the way.
    has_met_deleted: bool,
    /// Each with its earliest known match.
    hits: Vec<(Summary, u64)>,
    after: Option<(u64, TraceId)>,
}

impl SpanReader {
    pub(super) async fn newest(
        &self,
        plan: &Plan,
        range: TimeRange,
        (limit, spans_per_set): (usize, usize),
        cursor: Option<Cursor>,
    ) -> Result<Found> {
        let (from, to) = range.bounds();
        let examiner = || Examiner::new(self, plan.program.clone(), spans_per_set);
        let search = Search {
            spans: self,
            plan,
            is_thorough: false,
            examiner: plan.program.query.is_some().then(examiner),
            misses: 0,
            resumed_at: cursor.as_ref().map(|cursor| cursor.scan_before),
            from,
            before: cursor
                .as_ref()
                .map_or(to, |cursor| cursor.scan_before.min(to)),
            window: FIRST_WINDOW,
            wanted: limit,
            cut_at: None,
            candidates: Candidates::new(),
            skipped: Vec::new(),
            has_met_deleted: false,
            settled: HashSet::new(),
            hits: Vec::new(),
            after: cursor.as_ref().map(|cursor| cursor.last),
        };
        let carried = cursor.map(|cursor| cursor.carried).unwrap_or_default();
        search.run(limit, carried).await
    }
}

fn place(trace: &Summary) -> (u64, TraceId) {
    (trace.start_nanos, trace.trace_id)
}

/// True for the matches that follow `last` in the order of a scan.
fn follows(last: Match) -> Sql {
    sql!(
        "(start_time, trace_id, span_id, version)
            < ({start}, {trace_id}, toFixedString({span_id}, 8), {version})",
        start = source::timestamp(last.start_time),
        trace_id = last.trace_id,
        span_id = Value::from(last.span_id),
        version = last.version,
    )
}

impl Search<'_> {
    async fn run(mut self, limit: usize, carried: Vec<TraceId>) -> Result<Found> {
        let carried = carried.into_iter().map(|id| (id, Vec::new())).collect();
        for (trace, _) in self.spans.summaries(&carried).await? {
            // It matched somewhere beyond the scan, so it stays carried until it is given.
            self.confirm(trace, u64::MAX);
        }
        let (mut scan_size, mut round_size) =
            ((limit + 1) * SPANS_PER_TRACE, limit + limit / 4 + 4);
        loop {
            let newest_candidate = self.newest_candidate();
            let newest_unscanned = (self.from < self.before).then(|| self.before - 1);
            let undecided = newest_candidate.max(newest_unscanned);
            let is_final = |(trace, _): &&(Summary, u64)| Some(trace.start_nanos) > undecided;
            if undecided.is_none() || self.hits.iter().filter(is_final).count() > limit {
                return Ok(self.page(limit));
            }
            if newest_candidate >= newest_unscanned {
                self.summarise(round_size).await?;
                round_size = MAX_SUMMARIES_PER_ROUND.min(round_size * 2);
            } else {
                self.scan(scan_size).await?;
                scan_size = MAX_SPANS_PER_SCAN.min(scan_size * 4);
            }
        }
    }

    /// Takes the `size` newest matches of the next window.
    async fn scan(&mut self, size: usize) -> Result<()> {
        let predicate = match self.is_thorough {
            true => &self.plan.thorough,
            false => &self.plan.quick,
        };
        // Every window would run the subquery again.
        if predicate.asks_about_other_spans() {
            self.window = u64::MAX;
        }
        // Spans from the future are few, and join the first window.
        let end = self.before.min(clock::now_micros() * 1000);
        let start = end.saturating_sub(self.window);
        let start = self.from.max(start - start % BUCKET_NANOS);
        let (from, to) = (Some(start), Some(self.before));
        let mut wanted = TimeRange { from, to }.predicate().and(predicate.clone());
        if !self.skipped.is_empty() {
            wanted = wanted.and(Column::TraceId.one_of(self.skipped.clone()).is(false));
        }
        let sql = sql!(
            "{matches} AND {unseen}
             ORDER BY start_time DESC, trace_id DESC, span_id DESC, version DESC LIMIT {size}",
            matches = source::matches(&wanted, self.has_met_deleted),
            unseen = Sql::all(self.cut_at.take().map(follows)),
            size,
        );
        // That filter doubles the time of a scan whose rows come in no order of time.
        let query = self.spans.spread_read(sql);
        let query = query.with_setting("use_top_k_dynamic_filtering", "0");
        let matches: Vec<Match> = self.spans.clickhouse.fetch(query).await?;
        match matches.last() {
            Some(last) if matches.len() >= size => {
                (self.before, self.cut_at) = (last.start_nanos() + 1, Some(*last));
            }
            _ => {
                let was_first = self.window == FIRST_WINDOW;
                self.before = start;
                self.window = self.window.saturating_mul(WINDOW_GROWTH).max(BUCKET_NANOS);
                if was_first && matches.len() < self.wanted && self.from < self.before {
                    self.skip_to_spans().await?;
                }
            }
        }
        for found in matches {
            if !self.settled.contains(&found.trace_id) {
                self.candidates
                    .entry(found.trace_id)
                    .or_default()
                    .push(found);
            }
        }
        Ok(())
    }

    /// Narrows the rest to the time that has spans, which the parts' indexes tell without a read,
    /// and from both ends to the buckets whose summaries do not rule a match out.
    async fn skip_to_spans(&mut self) -> Result<()> {
        let rest = TimeRange::between((self.from, self.before));
        let (buckets, ruled_out) = tokio::try_join!(
            async { Ok(self.spans.fetch::<(u32, u32)>(source::buckets()).await?) },
            self.spans.without_matches(rest, &self.plan.quick),
        )?;
        let (first, last) = buckets.first().copied().unwrap_or_default();
        let mut end = self
            .before
            .min(u64::from(last) * NANOS_PER_SECOND + BUCKET_NANOS);
        self.from = self.from.max(u64::from(first) * NANOS_PER_SECOND);
        for &(from, to) in &ruled_out {
            if (from..to).contains(&self.from) {
                self.from = to;
            }
        }
        for &(from, to) in ruled_out.iter().rev() {
            if from < end && end <= to {
                end = from;
            }
        }
        if end < self.before {
            (self.before, self.window) = (end, BUCKET_NANOS);
        }
        Ok(())
    }

    async fn summarise(&mut self, count: usize) -> Result<()> {
        let mut trace_ids = Vec::from_iter(self.candidates.keys().copied());
        trace_ids.sort_by_key(|id| Reverse(self.candidates[id][0].start_time));
        let newest = trace_ids.iter().take(count);
        let newest: Candidates = newest
            .filter_map(|id| self.candidates.remove_entry(id))
            .collect();
        if self.examiner.is_some() {
            return self.examine(Vec::from_iter(newest.into_keys())).await;
        }
        let summaries = self.spans.summaries(&newest).await?;
        self.has_met_deleted |= summaries.len() < newest.len();
        for (mut trace, earliest_match) in summaries {
            let is_scanned = (self.from >= self.before || trace.start_nanos >= self.before)
                && self.resumed_at.is_none_or(|it| trace.end_nanos < it);
            trace.matches = trace.matches.filter(|_| is_scanned);
            if let Some(earliest_match) = earliest_match {
                self.confirm(trace, earliest_match);
            }
        }
        Ok(())
    }

    async fn examine(&mut self, trace_ids: Vec<TraceId>) -> Result<()> {
        let Some(examiner) = &mut self.examiner else {
            return Ok(());
        };
        let outcomes = examiner.examine(&trace_ids).await?;
        self.misses += trace_ids.len() - outcomes.len();
        // Which of the misses were deleted is not known.
        self.has_met_deleted |= self.misses > MAX_QUICK_MISSES;
        self.settled.extend(trace_ids);
        let earliest =
            HashMap::<_, _>::from_iter(outcomes.iter().map(|(id, it)| (*id, it.earliest)));
        let found = outcomes.into_iter().map(|(id, it)| (id, it.matches));
        for trace in self.spans.summaries_with(found.collect()).await? {
            let earliest_match = earliest[&trace.trace_id];
            self.confirm(trace, earliest_match);
        }
        let allowed = match self.hits.is_empty() {
            true => MAX_MISSES_WITHOUT_HIT,
            false => MAX_QUICK_MISSES,
        };
        if self.misses > allowed && !self.is_thorough {
            self.become_thorough();
        }
        Ok(())
    }

    /// Scans again from the newest candidate that is left, since few of those would be results.
    fn become_thorough(&mut self) {
        self.is_thorough = true;
        // Without a subquery, a new scan would only find the same candidates.
        if !self.plan.thorough.asks_about_other_spans() {
            return;
        }
        if let Some(newest) = self.newest_candidate() {
            (self.before, self.cut_at) = (newest + 1, None);
            self.candidates.clear();
        }
    }

    fn newest_candidate(&self) -> Option<u64> {
        let newest_matches = self.candidates.values().map(|matches| matches[0]);
        newest_matches.map(|it| it.start_nanos()).max()
    }

    fn confirm(&mut self, trace: Summary, earliest_match: u64) {
        self.settled.insert(trace.trace_id);
        if trace.counts.spans >= MIN_SPANS_TO_SKIP && self.skipped.len() < MAX_SKIPPED {
            self.skipped.push(trace.trace_id);
        }
        if self.after.is_none_or(|after| place(&trace) < after) {
            self.hits.push((trace, earliest_match));
        }
    }

    fn page(mut self, limit: usize) -> Found {
        self.hits.sort_by_key(|(trace, _)| Reverse(place(trace)));
        let mut later = self.hits.split_off(limit.min(self.hits.len()));
        let traces = Vec::from_iter(self.hits.into_iter().map(|(trace, _)| trace));
        let next = traces.last().filter(|_| !later.is_empty()).map(|last| {
            // A scan from the last trace's start would miss those that matched only after it.
            later.retain(|(_, matched)| *matched > last.start_nanos);
            later.sort_by_key(|(_, matched)| Reverse(*matched));
            let left_behind = later.get(MAX_CARRIED).map(|(_, matched)| *matched);
            Cursor {
                order: TraceOrder::Start,
                last: place(last),
                scan_before: left_behind.unwrap_or(last.start_nanos) + 1,
                carried: later
                    .iter()
                    .take(MAX_CARRIED)
                    .map(|(trace, _)| trace.trace_id)
                    .collect(),
            }
        });
        Found { traces, next }
    }
}
