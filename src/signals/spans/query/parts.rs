//! Reading a trace in parts, in bounded memory however many spans it has.

use std::collections::HashMap;

use super::error::{ReadError, Result};
use super::lookup::{MAX_WHOLE_SPANS, columns_of, decode, first_try};
use super::predicate::{Predicate, Value};
use super::source::{Extent, Places, timestamp};
use crate::clickhouse::{Lane, Sql, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::position::Position;
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::stored::{SpanRow, StoredSpan};

/// The size of a part where the caller names none.
pub const PART_SPANS: usize = 10_000;
/// What the first parts of all the traces that one answer cuts may hold together.
const MAX_CUT_SPANS: usize = 200_000;

/// Consecutive spans of one trace, in the order of their start.
pub struct Part {
    pub trace_id: TraceId,
    pub spans: Vec<StoredSpan>,
    /// Where the next part begins, if there is one.
    pub next: Option<Position>,
}

impl SpanReader {
    /// At most `limit` spans, from `from` on. It has none only if the trace has no more.
    pub async fn part(
        &self,
        trace_id: TraceId,
        from: Option<Position>,
        limit: usize,
    ) -> Result<Part> {
        let places = self.locate_acknowledged(&[trace_id]).await?;
        self.part_within(&places, trace_id, from, limit).await
    }

    /// Those of the traces that exist, in the order given. They are whole as far as `budget` spans
    /// reach. Beyond that the largest are cut to a first part, so that they do not cost the caller
    /// the others. A trace of up to [`PART_SPANS`] is not cut for the budget's sake.
    pub async fn traces(&self, trace_ids: &[TraceId], budget: usize) -> Result<Vec<Part>> {
        let places = self.locate_acknowledged(trace_ids).await?;
        let lane = if trace_ids.len() == 1 {
            Lane::Lookup
        } else {
            Lane::Search
        };
        let found = match self
            .read_up_to(first_try(&places), &places, &Predicate::TRUE, lane)
            .await?
        {
            Some(rows) => whole_traces(rows).await?,
            None => self.whole_or_cut(&places, budget).await?,
        };
        let found = found.into_iter().filter(|part| !part.spans.is_empty());
        let mut found = HashMap::<_, _>::from_iter(found.map(|part| (part.trace_id, part)));
        Ok(trace_ids.iter().filter_map(|id| found.remove(id)).collect())
    }

    async fn whole_or_cut(&self, places: &Places, budget: usize) -> Result<Vec<Part>> {
        let read = async |ids: &[TraceId]| {
            let places = places.only(ids);
            self.read_up_to(MAX_WHOLE_SPANS, &places, &Predicate::TRUE, Lane::Search)
                .await
        };
        let sizes = self.sizes(places, &Predicate::TRUE).await?;
        // A trace that is alone may be cut even if it has few spans, should those be too many bytes.
        let small =
            sizes.partition_point(|size| size.copies <= PART_SPANS as u64 && sizes.len() > 1);
        let (small, large) = sizes.split_at(small);
        let mut total: u64 = small.iter().map(|size| size.copies).sum();
        if total > MAX_WHOLE_SPANS as u64 {
            return Err(ReadError::TooManySpans);
        }
        let rows = read(&Vec::from_iter(small.iter().map(|size| size.trace_id))).await?;
        let mut found = whole_traces(rows.ok_or(ReadError::TooManySpans)?).await?;
        for size in large {
            total += size.copies;
            if total <= budget as u64
                && let Some(rows) = read(&[size.trace_id]).await?
            {
                found.extend(whole_traces(rows).await?);
                continue;
            }
            let limit = (MAX_CUT_SPANS / large.len()).clamp(1, PART_SPANS);
            found.push(self.part_within(places, size.trace_id, None, limit).await?);
        }
        Ok(found)
    }

    async fn part_within(
        &self,
        places: &Places,
        trace_id: TraceId,
        mut from: Option<Position>,
        mut limit: usize,
    ) -> Result<Part> {
        let Some(extent) = places.extent(trace_id) else {
            let (spans, next) = (Vec::new(), None);
            return Ok(Part {
                trace_id,
                spans,
                next,
            });
        };
        loop {
            match self.read_part(&extent, from, limit).await {
                Err(error) if error.met_bound() && limit > 1 => limit = limit.div_ceil(8),
                // All its places were those of replaced copies.
                Ok(part) if part.spans.is_empty() && part.next.is_some() => from = part.next,
                result => return result,
            }
        }
    }

    /// Finds the part's end by narrow columns, and then reads every copy of the spans up to there.
    async fn read_part(
        &self,
        extent: &Extent,
        from: Option<Position>,
        limit: usize,
    ) -> Result<Part> {
        let rest = Sql::all(from.map(at_or_after));
        let end = sql!(
            "SELECT {columns} FROM {rest}
             ORDER BY start_time, duration_ns DESC, span_id LIMIT 1 OFFSET {limit}",
            columns = columns_of::<Position>(),
            rest = extent.latest_in_buckets(&rest),
            limit,
        );
        let end: Option<Position> = self.clickhouse.fetch(self.spread_read(end)).await?.pop();

        let before_end = end.map(|end| sql!("NOT ({later})", later = at_or_after(end)));
        let within = extent.copies(&Sql::all([rest, Sql::all(before_end)]));
        let rows = sql!(
            "SELECT {columns} FROM {copies}",
            columns = columns_of::<SpanRow>(),
            copies = extent.copies(&sql!("span_id IN (SELECT span_id FROM {within})", within)),
        );
        let mut spans = decode(self.fetch_whole(rows).await?).await?;
        // A span belongs to the part in which its current copy lies.
        spans.retain(|span| {
            Some(span.position) >= from && end.is_none_or(|end| span.position < end)
        });
        // Spans may have arrived between the two queries.
        let next = spans.get(limit).map(|span| span.position).or(end);
        spans.truncate(limit);
        let trace_id = extent.trace_id;
        Ok(Part {
            trace_id,
            spans,
            next,
        })
    }
}

fn at_or_after(position: Position) -> Sql {
    sql!(
        "start_time >= {start} AND (start_time > {start} OR duration_ns < {duration}
            OR (duration_ns = {duration} AND span_id >= toFixedString({id}, 8)))",
        start = timestamp(position.start_time),
        duration = position.duration_ns,
        id = Value::from(position.span_id),
    )
}

async fn whole_traces(rows: Vec<SpanRow>) -> Result<Vec<Part>> {
    let mut traces: Vec<Part> = Vec::new();
    for span in decode(rows).await? {
        match traces.last_mut() {
            Some(trace) if trace.trace_id == span.trace_id => trace.spans.push(span),
            _ => traces.push(Part {
                trace_id: span.trace_id,
                spans: vec![span],
                next: None,
            }),
        }
    }
    Ok(traces)
}
