//! The single measurements of a metric that lead to traces.

use clickhouse::Row;
use serde::Deserialize;

use super::reader::{Filter, MetricReader, Result};
use crate::clickhouse::sql;
use crate::signals::spans::query::{deleted, step_start};

const MAX_EXEMPLARS: u64 = 2000;

#[derive(Row, Deserialize)]
pub struct Exemplar {
    /// When the step of its data point begins.
    pub time_seconds: u64,
    pub value: f64,
    pub unit_name: String,
    /// In hex, as is the span's, which may be empty.
    pub its_trace: String,
    pub its_span: String,
}

impl MetricReader {
    /// The greatest of each step and unit. The caller chooses a step that leaves the range few of them.
    pub async fn exemplars(&self, filter: &Filter, step_seconds: u64) -> Result<Vec<Exemplar>> {
        self.catch_up().await?;
        let query = sql!(
            "SELECT {step} AS time_seconds,
                it.1 + it.2 AS value, unit_name, it.3 AS its_trace, it.4 AS its_span
             FROM (SELECT time, toString(unit) AS unit_name, arrayJoin(JSONExtract(exemplars,
                    'Array(Tuple(asInt Int64, asDouble Float64, traceId String, spanId String))')) AS it
                FROM metric_rows WHERE {filter} AND notEmpty(exemplars))
             WHERE length(its_trace) = 32 AND its_trace != repeat('0', 32) AND isFinite(value)
                AND its_trace NOT IN ({deleted})
             ORDER BY time_seconds, value DESC, its_trace LIMIT 1 BY time_seconds, unit_name LIMIT {most}",
            step = step_start(sql!("time"), step_seconds),
            most = MAX_EXEMPLARS,
            filter = filter.sql(),
            deleted = deleted(),
        );
        self.fetch(query).await
    }
}
