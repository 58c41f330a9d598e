//! Where the signals that belong to traces have their rows.

use crate::clickhouse::{Sql, sql};
use crate::ingest::retention::MICROS_PER_DAY;
use crate::signals::spans::ENDED;

#[derive(Clone, Copy, PartialEq)]
pub enum Traced {
    Spans,
    Logs,
}

impl Traced {
    /// Sorted by `trace_id`.
    pub fn index(self) -> &'static str {
        match self {
            Self::Spans => "trace_index",
            Self::Logs => "log_index",
        }
    }

    /// Between them they name every trace of a day. A log event's call is in no index of spans.
    pub fn lists_of_traces(self) -> &'static [&'static str] {
        match self {
            Self::Spans => &["trace_index", "model_call_rows"],
            Self::Logs => &["log_index"],
        }
    }

    /// The tables of its items, each with the column that has the time of receipt.
    pub fn items(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Spans => &[
                ("span_rows", "version"),
                ("model_call_rows", "span_version"),
            ],
            Self::Logs => &[("log_rows", "received_micros")],
        }
    }
}

/// The true one, also of a row on a shelf.
pub fn day_of_receipt(column: &str) -> Sql {
    sql!(
        "toUInt16(intDiv(bitAnd({column}, {mask}), {MICROS_PER_DAY}))",
        column = Sql::trusted(column),
        mask = ENDED - 1,
        MICROS_PER_DAY,
    )
}
