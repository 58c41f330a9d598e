//! Finding traces, newest first by their own start.
//!
//! Windows of time are scanned for matching spans, newest first and ever wider. A trace starts
//! no later than any of its spans, so a trace that starts after every span still to come has its
//! final place. Only that far is summarised, and only there are resends sorted out.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use tokio::time::timeout;

use super::super::block::BUCKET_SECONDS;
use super::super::{Error, SpanReader, TraceId};
use super::cursor::MAX_CARRIED;
use super::filter::Conditions;
use super::{Cursor, Filter, Summary, TimeRange};
use crate::support::clock::{self, NANOS_PER_SECOND};

const BUCKET_NANOS: u64 = BUCKET_SECONDS as u64 * NANOS_PER_SECOND;
/// A window reaches back to the start of a bucket, since ClickHouse reads those whole.
const FIRST_WINDOW: u64 = 30 * NANOS_PER_SECOND;
const WINDOW_GROWTH: u64 = 8;
/// Spans to ask for at first, for each trace of the page.
const SPANS_PER_TRACE: usize = 32;
const MAX_SPANS_PER_SCAN: usize = 200_000;
const MAX_SUMMARIES_PER_ROUND: usize = 2000;

pub struct Found {
    pub traces: Vec<Summary>,
    pub next: Option<Cursor>,
}

impl Found {
    pub fn trace_ids(&self) -> Vec<TraceId> {
        self.traces.iter().map(|trace| trace.trace_id).collect()
    }
}

#[derive(clickhouse::Row, Deserialize)]
struct Match {
    trace_id: TraceId,
    span_id: [u8; 8],
    version: u64,
    start_time: i64,
}

struct Search<'a> {
    spans: &'a SpanReader,
    conditions: Conditions,
    /// What is left to scan.
    from: u64,
    before: u64,
    window: u64,
    /// Newest first. They may prove to be copies that were replaced.
    candidates: HashMap<TraceId, Vec<Match>>,
    /// Confirmed, also where an earlier page had them.
    settled: HashSet<TraceId>,
    /// Each with its earliest known match.
    hits: Vec<(Summary, u64)>,
    after: Option<(u64, TraceId)>,
}

impl SpanReader {
    pub async fn search(
        &self,
        filter: &Filter,
        limit: usize,
        cursor: Option<Cursor>,
    ) -> Result<Found, Error> {
        self.backlog.wait_for_all().await?;
        let (from, to) = filter.range.bounds();
        let search = Search {
            spans: self,
            conditions: filter.conditions(),
            from,
            before: cursor
                .as_ref()
                .map_or(to, |cursor| cursor.scan_before.min(to)),
            // A thread or a user is found through an index, which every window would ask again.
            window: match filter.thread_id.is_some() || filter.user_id.is_some() {
                true => u64::MAX,
                false => FIRST_WINDOW,
            },
            candidates: HashMap::new(),
            settled: HashSet::new(),
            hits: Vec::new(),
            after: cursor.as_ref().map(|cursor| cursor.last),
        };
        let carried = cursor.map(|cursor| cursor.carried).unwrap_or_default();
        let found = timeout(
            self.clickhouse.limits().query_timeout,
            search.run(limit, carried),
        );
        found
            .await
            .map_err(|_| crate::clickhouse::Error::TimedOut)?
    }
}

fn place(trace: &Summary) -> (u64, TraceId) {
    (trace.start_nanos, trace.trace_id)
}

impl Match {
    fn start_nanos(&self) -> u64 {
        self.start_time as u64
    }
}

impl Search<'_> {
    async fn run(mut self, limit: usize, carried: Vec<TraceId>) -> Result<Found, Error> {
        for trace in self.spans.summaries(&carried).await? {
            // It matched somewhere beyond the scan, so it stays carried until it is given.
            self.confirm(trace, u64::MAX);
        }
        let (mut scan_size, mut round_size) =
            ((limit + 1) * SPANS_PER_TRACE, limit + limit / 4 + 4);
        loop {
            let newest_candidate = self
                .candidates
                .values()
                .map(|matches| matches[0].start_nanos())
                .max();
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

    /// Takes the newest matches of the next window, and all that start together with the last.
    async fn scan(&mut self, size: usize) -> Result<(), Error> {
        // Spans from the future are few, and join the first window.
        let end = self.before.min(clock::now_micros() * 1000);
        let start = end.saturating_sub(self.window);
        let start = self.from.max(start - start % BUCKET_NANOS);
        let (from, to) = (Some(start), Some(self.before));
        let sql = format!(
            "SELECT trace_id, span_id, version, start_time FROM span_rows WHERE {} AND {}
             ORDER BY start_time DESC LIMIT {size} WITH TIES",
            TimeRange { from, to }.sql(),
            self.conditions.sql(),
        );
        let query = self.conditions.apply(self.spans.spread_read(&sql));
        let matches: Vec<Match> = self.spans.clickhouse.fetch(query).await?;
        match matches.last() {
            Some(last) if matches.len() >= size => self.before = last.start_nanos(),
            _ => {
                let was_first = self.window == FIRST_WINDOW;
                self.before = start;
                self.window = self.window.saturating_mul(WINDOW_GROWTH).max(BUCKET_NANOS);
                if was_first && matches.is_empty() && self.from < self.before {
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

    /// Narrows the rest to the time that has spans, which the parts' indexes tell without a read.
    async fn skip_to_spans(&mut self) -> Result<(), Error> {
        let sql =
            "SELECT min(toStartOfFiveMinutes(start_time)), max(toStartOfFiveMinutes(start_time))
                   FROM span_rows";
        let clickhouse = &self.spans.clickhouse;
        let buckets: Vec<(u32, u32)> = clickhouse.fetch(clickhouse.select(sql)).await?;
        let (first, last) = buckets.first().copied().unwrap_or_default();
        let end = u64::from(last) * NANOS_PER_SECOND + BUCKET_NANOS;
        self.from = self.from.max(u64::from(first) * NANOS_PER_SECOND);
        if end < self.before {
            (self.before, self.window) = (end, BUCKET_NANOS);
        }
        Ok(())
    }

    async fn summarise(&mut self, count: usize) -> Result<(), Error> {
        let mut trace_ids = Vec::from_iter(self.candidates.keys().copied());
        trace_ids.sort_by_key(|id| Reverse(self.candidates[id][0].start_time));
        trace_ids.truncate(count);
        for trace in self.spans.summaries(&trace_ids).await? {
            let is_current = |copy: &&Match| trace.versions.contains(&(copy.span_id, copy.version));
            if let Some(earliest) = self.candidates[&trace.trace_id].iter().rfind(is_current) {
                self.confirm(trace, earliest.start_nanos());
            }
        }
        for trace_id in trace_ids {
            self.candidates.remove(&trace_id);
        }
        Ok(())
    }

    fn confirm(&mut self, trace: Summary, earliest_match: u64) {
        self.settled.insert(trace.trace_id);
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
