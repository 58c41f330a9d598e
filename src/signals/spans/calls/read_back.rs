//! Reading what is stored of some traces: their spans without payloads, and their rows of calls.

use clickhouse::{Row, RowOwned, RowRead};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::row::CallRow;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::genai::{GenAi, Usage};
use crate::signals::spans::block::{Facts, MAX_SERVICE_CHARS, Outline};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::query::{Extent, Places, Predicate, columns_of};

/// The most rows of either kind that are read at once.
const MAX_ROWS: usize = 100_000;
/// Each generation of ancestors in a large trace costs a scan.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Stored {
    /// Every copy.
    pub spans: Vec<Outline>,
    pub calls: Vec<CallRow>,
    /// The calls that log events report in the trace.
    pub events: Vec<CallRow>,
}

pub type ByTrace = HashMap<TraceId, Stored>;

/// The fields are the columns' names.
#[derive(Row, Deserialize)]
struct SpanRow {
    trace_id: TraceId,
    span_id: SpanId,
    parent_span_id: SpanId,
    start_time: i64,
    duration_ns: u64,
    version: u64,
    short_service: String,
    operation: String,
    provider: String,
    model: String,
    agent: String,
    thread_id: String,
    user_id: String,
    has_usage: bool,
    input_tokens: u32,
    output_tokens: u32,
    cache_read_tokens: u32,
    cache_write_tokens: u32,
    reasoning_tokens: u32,
    response_id: String,
    reported_cost: Option<f64>,
}

impl From<SpanRow> for Outline {
    fn from(row: SpanRow) -> Self {
        let genai = GenAi {
            operation: row.operation,
            provider: row.provider,
            model: row.model,
            agent: row.agent,
            thread_id: row.thread_id,
            user_id: row.user_id,
            usage: row.has_usage.then_some(Usage {
                input: row.input_tokens,
                output: row.output_tokens,
                cache_read: row.cache_read_tokens,
                cache_write: row.cache_write_tokens,
                reasoning: row.reasoning_tokens,
            }),
            response_id: row.response_id,
            reported_cost: row.reported_cost,
            ..GenAi::default()
        };
        Self {
            span_id: row.span_id,
            parent_span_id: row.parent_span_id,
            start_nanos: row.start_time as u64,
            duration_nanos: row.duration_ns,
            version: row.version,
            facts: Facts::of(genai, &row.short_service),
        }
    }
}

/// All of the traces at these places. `None` if that is too much.
pub async fn whole(clickhouse: &ClickHouse, places: &Places) -> Result<Option<ByTrace>, Error> {
    let (spans, calls) = tokio::try_join!(
        rows(clickhouse, places.copies(&Predicate::TRUE)),
        rows(clickhouse, places.call_rows()),
    )?;
    Ok(spans.zip(calls).map(by_trace))
}

/// Of a large trace: the spans of the extent that report, and their ancestors there. `None` if that
/// is too much.
pub async fn part(clickhouse: &ClickHouse, extent: &Extent) -> Result<Option<ByTrace>, Error> {
    let reports = extent.copies(&sql!("has_usage OR reported_cost IS NOT NULL"));
    let mut wanted = sql!("span_id IN (SELECT span_id FROM {reports})", reports);
    let (mut spans, mut asked) = (Vec::<SpanRow>::new(), HashSet::from_iter([[0; 8]]));
    for _ in 0..MAX_DEPTH {
        let level = rows::<SpanRow>(clickhouse, vec![extent.copies(&wanted)]).await?;
        let Some(level) = level.filter(|level| spans.len() + level.len() <= MAX_ROWS) else {
            return Ok(None);
        };
        asked.extend(level.iter().map(|span| span.span_id));
        let parents = level.iter().map(|span| span.parent_span_id);
        let parents = Vec::from_iter(
            parents
                .filter(|id| asked.insert(*id))
                .map(u64::from_le_bytes),
        );
        spans.extend(level);
        if parents.is_empty() {
            break;
        }
        wanted = sql!(
            "reinterpretAsUInt64(span_id) IN {parents}",
            parents = Sql::number_set(parents)
        );
    }
    let calls = rows(clickhouse, vec![extent.call_rows()]).await?;
    Ok(calls.map(|calls| by_trace((spans, calls))))
}

fn by_trace((spans, calls): (Vec<SpanRow>, Vec<CallRow>)) -> ByTrace {
    let mut traces = ByTrace::default();
    for row in spans {
        traces
            .entry(row.trace_id)
            .or_default()
            .spans
            .push(row.into());
    }
    for row in calls {
        let Some(trace) = row.trace_id.map(|id| traces.entry(id).or_default()) else {
            continue;
        };
        match row.is_event() {
            true => trace.events.push(row),
            false => trace.calls.push(row),
        }
    }
    traces
}

async fn rows<Columns: RowOwned + RowRead>(
    clickhouse: &ClickHouse,
    sources: Vec<Sql>,
) -> Result<Option<Vec<Columns>>, Error> {
    let mut rows = Vec::new();
    for source in sources {
        let query = sql!(
            "WITH CAST(leftUTF8(service, {chars}), 'String') AS short_service
             SELECT {columns} FROM {source} LIMIT {limit}",
            chars = MAX_SERVICE_CHARS,
            columns = columns_of::<Columns>(),
            source,
            limit = MAX_ROWS + 1 - rows.len(),
        );
        let query = clickhouse.select_for_insert(query).for_few_granules();
        match clickhouse.fetch(query).await {
            Ok(found) => rows.extend(found),
            Err(error) if error.is_too_large() => return Ok(None),
            Err(error) => return Err(error),
        }
        if rows.len() > MAX_ROWS {
            return Ok(None);
        }
    }
    Ok(Some(rows))
}
