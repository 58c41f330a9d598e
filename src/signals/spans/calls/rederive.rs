//! Deriving the facts of a page of stored spans again, by today's dialects.

use std::cmp::Reverse;

use anyhow::Result;
use clickhouse::Row;
use parking_lot::Mutex;
use prost::Message;
use serde::Deserialize;

use crate::clickhouse::{ClickHouse, Sql, sql};
use crate::genai::{Alias, GenAi};
use crate::signals::spans::block::{self, ENDED, FROM_MASTRA, Facts, Outline, Seen};
use crate::signals::spans::entry::SpanEntry;
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::query::{Reach, SpanKey, Stretch, columns_of, own_pairs};
use crate::signals::spans::restore;
use crate::signals::spans::store::SpanStore;
use crate::signals::spans::stored::{self, SpanRow, to_traces_data};
use crate::support::work::blocking;

const REWRITTEN_SPANS: usize = 1000;
const REWRITTEN_BYTES: u64 = 16 << 20;

/// The fields are the columns' names, or are defined in [`derive`].
#[derive(Row, Deserialize)]
struct Source {
    bucket: u32,
    trace_id: TraceId,
    span_id: SpanId,
    parent_span_id: SpanId,
    start_time: i64,
    duration_ns: u64,
    version: u64,
    service: String,
    name: String,
    scope_name: String,
    telling: Vec<(String, String)>,
    bytes: u64,
    is_error: bool,
    names: Vec<String>,
    has_usage: bool,
    tokens: Vec<u32>,
    reported_cost: Option<f64>,
}

struct Derived {
    key: SpanKey,
    outline: Outline,
    /// Its size, if its columns say something else and it must be stored again.
    outdated_bytes: Option<u64>,
}

impl From<Source> for Derived {
    fn from(row: Source) -> Self {
        let attributes = row.telling.iter().map(|(key, text)| (&**key, &**text));
        let genai = GenAi::of_stored(&row.name, &row.scope_name, attributes);
        // A missing response id is no reason, or nearly every call would be stored twice.
        let is_current = row.names.iter().eq(block::names_of(&genai))
            && row.has_usage == genai.usage.is_some()
            && row.tokens == block::tokens_of(&genai)
            && row.reported_cost == genai.reported_cost
            && (row.is_error || !genai.failed);
        Self {
            key: SpanKey {
                bucket: row.bucket,
                trace_id: row.trace_id,
                span_id: row.span_id,
            },
            outline: Outline {
                span_id: row.span_id,
                parent_span_id: row.parent_span_id,
                start_nanos: row.start_time as u64,
                duration_nanos: row.duration_ns,
                version: row.version,
                facts: Facts::of(genai, &row.service),
            },
            outdated_bytes: (!is_current).then_some(row.bytes),
        }
    }
}

/// Stores the spans whose columns are outdated again, and returns what the page says of its traces.
pub async fn page(clickhouse: &ClickHouse, store: &SpanStore, page: &Stretch) -> Result<Seen> {
    let mut spans = derive(clickhouse, page).await?;
    spans.sort_unstable_by_key(|span| (span.key, Reverse(span.outline.version)));
    spans.dedup_by_key(|span| span.key);

    let (mut keys, mut bytes) = (Vec::new(), 0);
    for span in &spans {
        keys.extend(span.outdated_bytes.map(|_| span.key));
        bytes += span.outdated_bytes.unwrap_or(0);
        if keys.len() >= REWRITTEN_SPANS || bytes >= REWRITTEN_BYTES {
            store_again(clickhouse, store, page, &keys).await?;
            (keys, bytes) = (Vec::new(), 0);
        }
    }
    if !keys.is_empty() {
        store_again(clickhouse, store, page, &keys).await?;
    }

    let mut seen = Seen::default();
    for Derived { key, outline, .. } in &spans {
        let end = outline.start_nanos.saturating_add(outline.duration_nanos);
        let day = block::received_day(outline.version);
        seen.note(key.trace_id, day, (outline.start_nanos, end));
        if let Some(facts) = &outline.facts {
            seen.note_facts(key.trace_id, key.span_id, facts);
        }
    }
    for span in spans {
        seen.keep(span.key.trace_id, std::iter::once(span.outline));
    }
    Ok(seen)
}

/// Streams, since the attributes that hold usage may also hold a whole reply.
async fn derive(clickhouse: &ClickHouse, page: &Stretch) -> Result<Vec<Derived>> {
    let keys = sql!(
        "SELECT DISTINCT arrayJoin(mapKeys(attributes)) FROM {copies}",
        copies = page.copies(&sql!("1"))
    );
    let telling = Mutex::new(Vec::new());
    let note = |key: String| {
        telling
            .lock()
            .extend(Alias::of(key.as_bytes()).map(|_| key))
    };
    clickhouse
        .stream(clickhouse.select_for_insert(keys), note)
        .await?;
    let telling = telling.into_inner();
    if telling.is_empty() {
        return Ok(Vec::new());
    }
    let query = sql!(
        "WITH toUInt32(toStartOfFiveMinutes(start_time)) AS bucket,
            JSONExtractString(scope, 'name') AS scope_name,
            {pairs} AS telling,
            toUInt64(byteSize(attributes, events, links, resource) + 1000 * length(arrayFlatten(text_chunks))) AS bytes,
            toBool(status = 'error') AS is_error, [{names}] AS names, [{tokens}] AS tokens
         SELECT {columns} FROM {copies}",
        names = Sql::trusted(block::NAME_COLUMNS.join(", ")),
        tokens = Sql::trusted(block::TOKEN_COLUMNS.join(", ")),
        columns = columns_of::<Source>(),
        copies = page.copies(&sql!(
            "arrayExists(key -> key IN {telling}, mapKeys(attributes))",
            telling
        )),
        pairs = own_pairs(&sql!("key IN {telling}", telling), Reach::Whole),
    );
    let query = clickhouse
        .select_for_insert(query)
        .with_setting("max_block_size", "1024");
    let spans = Mutex::new(Vec::new());
    clickhouse
        .stream(query, |row: Source| spans.lock().push(row.into()))
        .await?;
    Ok(spans.into_inner())
}

/// Encodes the spans anew, as if each had been received a microsecond later.
async fn store_again(
    clickhouse: &ClickHouse,
    store: &SpanStore,
    page: &Stretch,
    keys: &[SpanKey],
) -> Result<()> {
    let query = sql!(
        "SELECT {columns} FROM {copies}",
        columns = columns_of::<SpanRow>(),
        copies = page.copies_of(keys)
    );
    let select = |sql| clickhouse.select_for_insert(sql);
    let mut rows: Vec<SpanRow> = clickhouse.fetch(select(query)).await?;
    restore::shared_values(clickhouse, &mut rows, u64::MAX, select).await?;
    let shares_text = store.shares_text();
    let pieces = blocking(move || {
        let mut entries = Vec::new();
        for span in stored::into_spans(rows)? {
            let version = span.version;
            let otlp = to_traces_data([span]).encode_to_vec().into();
            let entry = match version & FROM_MASTRA {
                0 => SpanEntry::Spans(otlp),
                _ => SpanEntry::MastraSpans(otlp),
            };
            entries.push(entry.received_at(version % ENDED + 1));
        }
        let token = uuid::Uuid::new_v4().to_string();
        let (mut piece, mut pieces) = (
            block::encode(entries, token, 4 * REWRITTEN_BYTES as usize, shares_text)?,
            Vec::new(),
        );
        loop {
            pieces.push(piece.rows);
            let Some(next) = piece.next else {
                return Ok(pieces);
            };
            piece = next();
        }
    });
    for rows in pieces.await? {
        store.insert(clickhouse, rows).await?;
    }
    Ok(())
}
