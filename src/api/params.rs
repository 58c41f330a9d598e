//! Query parameters as people type them.

use std::fmt::Display;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Utc};
use serde::Deserialize;
use utoipa::IntoParams;

use super::problem::Problem;
use crate::signals::spans::SpanId;
use crate::signals::spans::query::{Accuracy, Order, Paging, TimeRange};
use crate::support::clock;

const DEFAULT_PER_PAGE: u32 = 1000;
const MAX_PER_PAGE: u32 = 10_000;

/// Reads an optional parameter, and names it if that fails. An empty one is absent.
pub fn read<T, Why: Display>(
    field: &str,
    text: &Option<String>,
    parse: impl FnOnce(&str) -> Result<T, Why>,
) -> Result<Option<T>, Problem> {
    let parsed = text.as_deref().filter(|text| !text.is_empty()).map(parse);
    parsed
        .transpose()
        .map_err(|why| Problem::invalid(field, why))
}

pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub fn within(field: &str, number: Option<u32>, default: u32, most: u32) -> Result<u32, Problem> {
    let number = Some(number.unwrap_or(default)).filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| Problem::invalid(field, format!("must be from 1 to {most}")))
}

/// In nanoseconds. A bare number is milliseconds.
pub fn duration(text: &str) -> Result<u64, String> {
    if let Ok(millis @ 0.0..) = text.parse::<f64>() {
        return Ok((millis * 1e6).round() as u64);
    }
    match humantime::parse_duration(text) {
        Ok(duration) => Ok(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)),
        Err(_) => Err(format!(
            "{text:?} is not a duration such as 250ms, 1.5s or 15m"
        )),
    }
}

/// In whole seconds.
pub fn step(text: &str) -> Result<u64, String> {
    let seconds = duration(text)? / clock::NANOS_PER_SECOND;
    let seconds = Some(seconds).filter(|seconds| *seconds > 0);
    seconds.ok_or_else(|| "must be a second or more, such as 30s or 1h".into())
}

/// In Unix nanoseconds. Without a zone, a time is in UTC.
pub fn time(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let found = epoch(text).or_else(|| calendar(text)).or_else(|| ago(text));
    found.ok_or_else(|| {
        format!("{text:?} is not a time: use RFC 3339, a date, Unix time, or an age such as 15m")
    })
}

/// Infers the unit from the magnitude: as seconds, anything larger would be beyond the year 5000.
fn epoch(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let (whole, _): (u64, u64) = (whole.parse().ok()?, fraction.parse().ok()?);
    let digits = match whole {
        ..100_000_000_000 => 9,
        100_000_000_000..100_000_000_000_000 => 6,
        100_000_000_000_000..100_000_000_000_000_000 => 3,
        _ => 0,
    };
    Some(
        format!("{whole}{fraction:0<digits$.digits$}")
            .parse()
            .unwrap_or(u64::MAX),
    )
}

fn calendar(text: &str) -> Option<u64> {
    let text = text.trim_end_matches("UTC").trim_end();
    // An unescaped + in a URL arrives as a space.
    let with_plus = text.rsplit_once(' ');
    let with_plus = with_plus.map(|(time, zone)| format!("{time}+{zone}"));
    // The pages leave out the present year.
    let with_year = text.replacen(", ", &format!(", {}, ", Utc::now().year()), 1);
    let mut spellings = [text, &with_year].into_iter().chain(with_plus.as_deref());
    let date = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
    let time = spellings.find_map(day_and_time).or_else(date)?.and_utc();
    let nanos =
        i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos());
    Some(nanos.clamp(0, u64::MAX.into()) as u64)
}

/// In UTC.
fn day_and_time(text: &str) -> Option<NaiveDateTime> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.naive_utc());
    }
    let days = ["%FT", "%F ", "%b %d, %Y, "].into_iter();
    let mut formats = days.flat_map(|day| ["%T%.f", "%R"].map(|time| [day, time].concat()));
    formats.find_map(|format| {
        let zoned = DateTime::parse_from_str(text, &format!("{format} %#z"));
        let plain = || NaiveDateTime::parse_from_str(text, &format).ok();
        zoned.ok().map(|time| time.naive_utc()).or_else(plain)
    })
}

fn ago(text: &str) -> Option<u64> {
    let age = match text {
        "now" => 0,
        _ => {
            let age = text.trim_start_matches("now").trim_start_matches('-');
            duration(age)
                .ok()
                .filter(|_| age.ends_with(char::is_alphabetic))?
        }
    };
    Some((clock::now_micros() * 1000).saturating_sub(age))
}

pub fn span_id(text: &str) -> Result<SpanId, &'static str> {
    let id = hex::decode_to_array(text.trim())
        .ok()
        .filter(|id| *id != [0; 8]);
    id.ok_or("a span id is 16 hex digits, not all zero")
}

/// The index in `names` of a name, ignoring case and OTLP's prefix.
pub fn one_of(names: &[&str], text: &str) -> Result<u8, String> {
    let name = text.rsplit('_').next().unwrap_or(text);
    let place = names
        .iter()
        .position(|known| known.eq_ignore_ascii_case(name));
    place
        .map(|place| place as u8)
        .ok_or_else(|| format!("must be one of {}", names.join(", ")))
}

/// The names in one parameter with commas, or in several.
pub fn listed(lists: &[String]) -> impl Iterator<Item = &str> {
    let names = lists.iter().flat_map(|list| list.split(','));
    names.filter(|name| !name.is_empty()).map(str::trim)
}

/// The keys of `groupBy`.
pub fn keys<Key: Copy>(
    lists: &[String],
    known: &[(&str, Key)],
    default: Key,
) -> Result<Vec<Key>, Problem> {
    let mut keys = Vec::new();
    for name in listed(lists) {
        let Some((_, key)) = known.iter().find(|(known, _)| *known == name) else {
            let names = Vec::from_iter(known.iter().map(|(name, _)| *name)).join(", ");
            return Err(Problem::invalid("groupBy", format!("takes any of {names}")));
        };
        keys.push(*key);
    }
    Ok(if keys.is_empty() { vec![default] } else { keys })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AccuracyParams {
    /// Whether the answer may come from summaries. By default it does for a range with many spans.
    approximate: Option<bool>,
}

impl AccuracyParams {
    pub fn read(&self) -> Accuracy {
        match self.approximate {
            None => Accuracy::BySize,
            Some(true) => Accuracy::Approximate,
            Some(false) => Accuracy::Exact,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RangeParams {
    /// Spans that start at or after this: RFC 3339, a date, Unix time in any unit, or an age such as `15m`.
    from: Option<String>,
    /// Spans that start before this.
    to: Option<String>,
}

pub fn range(from: &Option<String>, to: &Option<String>) -> Result<TimeRange, Problem> {
    let (from, to) = (read("from", from, time)?, read("to", to, time)?);
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        return Err(Problem::invalid("from", "is later than to"));
    }
    Ok(TimeRange { from, to })
}

impl RangeParams {
    pub fn read(&self) -> Result<TimeRange, Problem> {
        range(&self.from, &self.to)
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// From 0.
    page: Option<u32>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    per_page: Option<u32>,
}

impl PageParams {
    pub fn read(&self) -> Result<Paging, Problem> {
        Ok(Paging {
            page: self.page.unwrap_or(0),
            per_page: within("perPage", self.per_page, DEFAULT_PER_PAGE, MAX_PER_PAGE)?,
            order: Order::Keys,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_gives_the_same_instant() {
        for text in [
            "2026-01-01",
            "2026-01-01T00:00:00Z",
            "2026-01-01T02:00:00+02:00",
            "2026-01-01T02:00:00 02:00",
            "2026-01-01 00:00",
            "2026-01-01 02:00+02:00",
            "2026-01-01 02:00 +0200",
            "2025-12-31T19:00-05",
            "2026-01-01 00:00Z",
            "Jan 1, 2026, 00:00:00 UTC",
            "2026-01-01T00:00:00.000",
            "1767225600",
            "1767225600.0",
            "1767225600000",
            "1767225600000000",
            "1767225600000000000",
        ] {
            assert_eq!(time(text), Ok(1_767_225_600_000_000_000), "{text}");
        }
        assert_eq!(time("1767225600.25"), Ok(1_767_225_600_250_000_000));
        assert_eq!(
            (time("1900-01-01"), time("9999-01-01")),
            (Ok(0), Ok(u64::MAX))
        );
        for text in ["15m", "now-15m", "-900s"] {
            let before = time("now").unwrap();
            let then = time(text).unwrap() + 900 * clock::NANOS_PER_SECOND;
            assert!((before..=time("now").unwrap()).contains(&then), "{text}");
        }
        for text in ["yesterday", "01/02/2026", "2026-13-01", "-5"] {
            assert!(time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_take_units_or_are_milliseconds() {
        for text in [
            "1500",
            "1.5s",
            "1500ms",
            "1s500ms",
            "1500000us",
            "1500000µs",
        ] {
            assert_eq!(duration(text), Ok(1_500_000_000), "{text}");
        }
        assert!(duration("-1").is_err() && duration("NaN").is_err() && duration("fast").is_err());
    }
}
