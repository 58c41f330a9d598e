//! Finding the stored reports that new ones may repeat, where either is a log event.

use foldhash::HashSet;

use super::echoes::ECHO;
use super::row::{CallRow, TABLE};
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::genai::{self, TwinKey};
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::{call_rows_during, columns_of};
use crate::support::clock::NANOS_PER_SECOND;
use crate::support::work::sized_work;

const BUCKET: u64 = BUCKET_SECONDS as u64 * NANOS_PER_SECOND;
/// How long before an event its twin may have begun.
const LONGEST_CALL: u64 = 3 * BUCKET;
/// Far more than twins may lie apart, so that a report's other events are in sight too.
const MARGIN: u64 = 30 * genai::TWIN_SLACK;
const EVENTS_PER_QUERY: usize = 2000;
const MAX_ROWS: usize = 50_000;
/// Comparing a report is about as much work as copying this many bytes.
const WORK_PER_ROW: usize = 4096;

/// Stores what follows from `new`, which are stored. Of two servers that store twins, at least one
/// finds both.
pub async fn merge(clickhouse: &ClickHouse, new: &[CallRow]) -> Result<(), Error> {
    let (mut events, spans): (Vec<_>, Vec<_>) = new.iter().partition(|row| row.is_event());
    let near_spans = events_near(clickhouse, &spans).await?;
    events.extend(&near_spans);
    events.sort_by_key(|row| row.end());
    for events in events.chunks(EVENTS_PER_QUERY) {
        let rows = fetch(clickhouse, events, &sql!("1"), &sharing_a_key(events)).await?;
        let changed = sized_work(rows.len() * WORK_PER_ROW, || changes(rows));
        if !changed.is_empty() {
            clickhouse.insert(&super::row::encode(&changed)).await?;
        }
    }
    Ok(())
}

async fn events_near(clickhouse: &ClickHouse, spans: &[&CallRow]) -> Result<Vec<CallRow>, Error> {
    if spans.is_empty() {
        return Ok(Vec::new());
    }
    let mut events = fetch(clickhouse, spans, &sql!("event_hash != 0"), &sql!("1")).await?;
    if !events.is_empty() {
        let keys = keys_of(spans);
        events.retain(|row| row.sighting().keys().any(|key| keys.contains(&key)));
    }
    Ok(events)
}

fn keys_of(rows: &[&CallRow]) -> HashSet<TwinKey> {
    let mut keys = HashSet::default();
    rows.iter()
        .for_each(|row| keys.extend(row.sighting().keys()));
    keys
}

fn sharing_a_key(events: &[&CallRow]) -> Sql {
    let (mut inputs, mut traces) = (Vec::new(), Vec::new());
    for key in keys_of(events) {
        match key {
            TwinKey::Input(tokens) => inputs.push(tokens),
            TwinKey::Trace(id) => traces.push(TraceId(id)),
            TwinKey::Span(..) => {}
        }
    }
    let by_tokens = sql!(
        "input_tokens IN {inputs}
         OR toInt64(input_tokens) - cache_read_tokens - cache_write_tokens IN {inputs}",
        inputs
    );
    let by_trace = (!traces.is_empty()).then(|| sql!("trace_id IN {traces}", traces));
    Sql::any(std::iter::once(by_tokens).chain(by_trace))
}

/// The rows that ran at about the time of `rows`. `of_key` must test only the table's key.
async fn fetch(
    clickhouse: &ClickHouse,
    rows: &[&CallRow],
    of_key: &Sql,
    condition: &Sql,
) -> Result<Vec<CallRow>, Error> {
    let first = rows.iter().map(|row| row.start_time as u64).min();
    let last = rows.iter().map(|row| row.end()).max();
    let times = rows.iter().flat_map(|row| {
        let start = row.start_time as u64;
        let end = row.end().min(start + LONGEST_CALL) + MARGIN;
        let before = (start.saturating_sub(LONGEST_CALL)..end).step_by(BUCKET as usize);
        before.chain([end])
    });
    let query = sql!(
        "SELECT {columns} FROM {near} WHERE ({condition})
            AND toUInt64(toUnixTimestamp64Nano(start_time)) <= {last}
            AND toUInt64(toUnixTimestamp64Nano(start_time)) + duration_ns >= {first}
         LIMIT {MAX_ROWS}",
        columns = columns_of::<CallRow>(),
        near = call_rows_during(times, of_key),
        condition,
        last = last.unwrap_or(0).saturating_add(MARGIN),
        first = first.unwrap_or(0).saturating_sub(MARGIN),
        MAX_ROWS,
    );
    let query = clickhouse.select_for_insert(query).for_few_granules();
    let ask = || clickhouse.fetch(query.clone());
    clickhouse.persist(TABLE, ask).await
}

fn changes(mut rows: Vec<CallRow>) -> Vec<CallRow> {
    // So that every server breaks ties alike.
    rows.sort_by_key(|row| (row.key(), row.event_hash));
    let mut sightings = Vec::from_iter(rows.iter().map(CallRow::sighting));
    genai::merge_twins(&mut sightings);
    let mut changed = Vec::new();
    for (mut row, after) in rows.into_iter().zip(sightings) {
        if row.counts && !after.counts {
            (row.counts, row.version) = (false, ECHO);
        } else if row.counts && after.call != row.call() {
            row = row.with_call(after.call);
            row.version += 1;
        } else {
            continue;
        }
        changed.push(row);
    }
    changed
}
