//! Metrics, from the wire to rates, quantiles and SQL. `every_signal` has their faults.

mod arbitrary;
mod decoders;
mod ingest;
mod quantiles;
mod rates;
mod sql;
mod transfer;

use serde_json::Value;

/// One member of each step of a series.
fn figures(series: &Value, member: &str) -> Vec<f64> {
    let points = series["points"].as_array().unwrap().iter();
    let read = |point: &Value| point[member].as_f64().unwrap_or_else(|| panic!("{point}"));
    points.map(read).collect()
}
