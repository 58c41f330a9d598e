//! Times of records, as milliseconds since 1970.

use std::ops::Range;

use chrono::{DateTime, SecondsFormat};

use crate::support::clock;

/// What ClickHouse's `DateTime64` can show.
const YEARS_1900_TO_2299: Range<i64> = -2_208_988_800_000..10_413_792_000_000;
pub const LATEST: i64 = YEARS_1900_TO_2299.end - 1;
pub const EXPECTED: &str = "must be an RFC 3339 time or milliseconds, in the years 1900 to 2299";

pub fn now() -> i64 {
    (clock::now_micros() / 1000) as i64
}

pub fn parse(text: &str) -> Option<i64> {
    let rfc_3339 = || Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis());
    let millis = text.parse().ok().or_else(rfc_3339)?;
    YEARS_1900_TO_2299.contains(&millis).then_some(millis)
}

pub fn format(millis: i64) -> String {
    let time = DateTime::from_timestamp_millis(millis).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
