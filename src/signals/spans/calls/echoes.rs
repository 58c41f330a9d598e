//! Calls that two traces report, as happens when a gateway or a second library gets no trace context.

use std::cmp::Reverse;

use super::row::{CallRow, TABLE};
use crate::clickhouse::{ClickHouse, Error, sql};
use crate::signals::spans::query::{call_rows_during, columns_of};
use crate::support::clock::NANOS_PER_SECOND;

/// The version of a row that another trace's call, or a log event's twin, stands for. No later count
/// of its own trace may replace it.
pub const ECHO: u64 = 1 << 63;
/// How much earlier or later than a call its twin may start.
const SLACK: u64 = 60 * NANOS_PER_SECOND;
const CALLS_PER_QUERY: usize = 5000;

/// The rows to insert once `new` are stored. Of two servers that store twins, at least one finds both.
pub async fn find(clickhouse: &ClickHouse, new: &[CallRow]) -> Result<Vec<CallRow>, Error> {
    let with_ids = new
        .iter()
        .filter(|row| row.counts && !row.is_event() && !row.response_id.is_empty());
    let mut echoes = Vec::new();
    for calls in Vec::from_iter(with_ids).chunks(CALLS_PER_QUERY) {
        let starts = calls.iter().map(|row| row.start_time as u64);
        let ids = Vec::from_iter(calls.iter().map(|row| &row.response_id));
        let times = starts.flat_map(|start| [start.saturating_sub(SLACK), start + SLACK]);
        let near = call_rows_during(times, &sql!("event_hash = 0"));
        let query = sql!(
            "SELECT {columns} FROM {near} WHERE counts AND response_id IN (
                SELECT response_id FROM {near} WHERE counts AND response_id IN {ids}
                GROUP BY response_id HAVING min(trace_id) != max(trace_id))
             LIMIT {most}",
            columns = columns_of::<CallRow>(),
            near,
            ids,
            most = 4 * CALLS_PER_QUERY,
        );
        let ask = || clickhouse.fetch(clickhouse.select_for_insert(query.clone()));
        echoes.extend(among(clickhouse.persist(TABLE, ask).await?));
    }
    Ok(echoes)
}

/// A reply from a cache has the id of an earlier call, and a mock has one id for all. So an echo
/// must have the same tokens, and have run within the other span.
fn among(mut calls: Vec<CallRow>) -> Vec<CallRow> {
    let key = |row: &CallRow| (row.response_id.clone(), row.input_tokens, row.output_tokens);
    calls.sort_by_cached_key(|row| (key(row), row.start_time, Reverse(row.duration_ns)));
    let mut echoes = Vec::new();
    for twins in calls.chunk_by(|a, b| key(a) == key(b)) {
        let mut outer = &twins[0];
        for call in &twins[1..] {
            if call.end() > outer.end() {
                outer = call;
            } else if call.duration_ns < outer.duration_ns && call.trace_id != outer.trace_id {
                let mut echo = call.clone();
                (echo.counts, echo.version) = (false, ECHO);
                echoes.push(echo);
            }
        }
    }
    echoes
}
