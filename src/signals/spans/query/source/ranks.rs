//! Whole queries for pairs of a `rank` and a `trace_id`, in no order yet.

use super::clauses::{copies, current};
use super::compile::{self, TRACE_NANOS};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::query::predicate::{Measure, Predicate};

/// A pair for every copy.
pub fn by_span_duration(matching: &Predicate) -> Sql {
    let copies = copies(matching);
    sql!("SELECT duration_ns AS rank, trace_id FROM {copies}", copies)
}

/// Each trace that has a span in `range`, by the time that its `visible` spans cover.
pub fn by_trace_duration(range: &Predicate, visible: &Predicate) -> Sql {
    sql!(
        "SELECT {nanos} AS rank, trace_id FROM {spans} GROUP BY trace_id HAVING countIf({range}) > 0",
        nanos = Sql::trusted(TRACE_NANOS),
        spans = current(visible),
        range = compile::condition(range),
    )
}

/// The traces whose total is above zero. It is added up in whole numbers, so that it is the same for
/// every page.
fn totals(measure: Measure, calls: &Sql) -> Sql {
    let amount = match measure {
        Measure::Cost => sql!("round(greatest(ifNull(cost, 0), 0) * 1e10)"),
        _ => sql!("{measure}", measure),
    };
    sql!(
        "SELECT sum(toUInt64({amount})) AS rank, trace_id FROM {calls} GROUP BY trace_id HAVING rank > 0",
        amount,
        calls,
    )
}

/// The limit keeps ClickHouse from passing the outer condition on to shards, which garbles any view
/// with parameters in it.
pub fn by_usage(measure: Measure, calls: &Sql, matching: &Predicate) -> Sql {
    sql!(
        "SELECT rank, trace_id FROM ({totals} LIMIT {all}) WHERE trace_id IN (SELECT trace_id FROM {copies})",
        totals = totals(measure, calls),
        all = i64::MAX,
        copies = copies(matching),
    )
}

/// A pair for every copy of the traces that [`by_usage`] leaves out.
pub fn without_usage(measure: Measure, calls: &Sql, matching: &Predicate) -> Sql {
    sql!(
        "SELECT toUInt64(0) AS rank, trace_id FROM {copies} AND trace_id GLOBAL NOT IN (SELECT trace_id FROM ({totals}))",
        copies = copies(matching),
        totals = totals(measure, calls),
    )
}
