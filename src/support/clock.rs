//! The wall clock, and times as people read them.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, SecondsFormat};

pub const NANOS_PER_SECOND: u64 = 1_000_000_000;

pub fn now_micros() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.map_or(0, |elapsed| elapsed.as_micros() as u64)
}

/// With as many digits of a second as it needs.
pub fn rfc3339(unix_nanos: u64) -> String {
    let (seconds, nanos) = (unix_nanos / NANOS_PER_SECOND, unix_nanos % NANOS_PER_SECOND);
    let time = DateTime::from_timestamp(seconds as i64, nanos as u32).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

pub fn millis(nanos: u64) -> f64 {
    nanos as f64 / 1e6
}

/// Three digits and a unit.
pub fn duration(millis: f64) -> String {
    let (value, unit) = match millis {
        ..1.0 => (millis * 1e3, "µs"),
        ..1e3 => (millis, "ms"),
        ..120e3 => (millis / 1e3, "s"),
        ..7200e3 => (millis / 60e3, "min"),
        _ => (millis / 3600e3, "h"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}
