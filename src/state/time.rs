//! The times of records.

use std::fmt;
use std::ops::Range;

use chrono::{DateTime, SecondsFormat};

use crate::support::clock;

/// What ClickHouse's `DateTime64` can show.
const YEARS_1900_TO_2299: Range<i64> = -2_208_988_800_000..10_413_792_000_000;

/// Milliseconds since 1970.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub const EXPECTED: &str =
        "must be an RFC 3339 time or milliseconds, in the years 1900 to 2299";

    pub fn now() -> Self {
        Self((clock::now_micros() / 1000) as i64)
    }

    /// From RFC 3339, or from a number of milliseconds.
    pub fn parse(text: &str) -> Option<Self> {
        let rfc_3339 = || Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis());
        let millis = text.parse().ok().or_else(rfc_3339)?;
        YEARS_1900_TO_2299.contains(&millis).then_some(Self(millis))
    }

    /// Moves to the present, or one millisecond on if the clock has not advanced.
    pub fn advance(&mut self) {
        self.0 = Self::now()
            .0
            .max(self.0 + 1)
            .min(YEARS_1900_TO_2299.end - 1);
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let time = DateTime::from_timestamp_millis(self.0).unwrap_or_default();
        out.write_str(&time.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
