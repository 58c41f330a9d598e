//! Numbers, times and colours as the pages show them.

use askama::Template;
use chrono::{DateTime, Datelike, SecondsFormat, Utc};
use parking_lot::Mutex;

use crate::signals::spans::query::TokenTotals;
use crate::support::clock;
use crate::support::money;

/// The style sheet has the classes `hue0` and up.
pub const HUES: usize = 12;
/// Of one value. The API has the rest.
pub const MAX_TEXT_BYTES: usize = 100_000;
/// Of a name in a row or a title.
const MAX_NAME_BYTES: usize = 200;

pub fn duration(nanos: u64) -> String {
    clock::duration(clock::millis(nanos))
}

/// With a comma between thousands.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    Vec::from_iter(groups.map(String::from_utf8_lossy)).join(",")
}

/// Nothing for zero, so that the other numbers of a column stand out.
pub fn count_if_any(number: u64) -> String {
    if number == 0 {
        String::new()
    } else {
        count(number)
    }
}

pub fn counted(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number))
}

/// To three digits, with k, M or G.
pub fn compact(number: f64) -> String {
    let (scaled, suffix) = match number.abs() {
        ..1e3 => (number, ""),
        ..1e6 => (number / 1e3, "k"),
        ..1e9 => (number / 1e6, "M"),
        _ => (number / 1e9, "G"),
    };
    format!("{}{suffix}", digits(scaled))
}

/// Three significant digits, or all those before the point, and no zeros at the end.
pub fn digits(number: f64) -> String {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    let text = format!("{number:.decimals$}");
    match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    }
}

pub fn cost(usage: &TokenTotals) -> String {
    money::total(usage.known_cost(), &usage.currency, usage.unpriced_calls)
}

/// The tokens and their cost, each with a label, as far as there are any.
pub fn usage(usage: &TokenTotals) -> Vec<(&'static str, String)> {
    let mut cost = cost(usage);
    if usage.known_cost().is_some() && usage.unpriced_calls > 0 {
        cost += &format!(" (no price for {})", counted(usage.unpriced_calls, "call"));
    }
    let facts = [
        ("Tokens", tokens(usage.input, usage.output)),
        ("Cost", cost),
    ];
    facts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

pub fn tokens(input: u64, output: u64) -> String {
    match (input, output) {
        (0, 0) => String::new(),
        _ => format!("{} in · {} out", count(input), count(output)),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{}%", digits(100.0 * part as f64 / whole.max(1) as f64))
}

/// A length for an SVG attribute. It is never zero, since a shape without width is not drawn.
pub fn share(part: u64, whole: u64) -> String {
    format!(
        "{:.2}%",
        (100.0 * part as f64 / whole.max(1) as f64).max(0.01)
    )
}

pub fn name(text: &str) -> String {
    cut(text, MAX_NAME_BYTES)
}

/// A name that a heading or a link cannot do without.
pub fn title(text: &str) -> String {
    label(Some(text), "unnamed")
}

/// A record's name, or its id if it has none.
pub fn label(text: Option<&str>, id: &str) -> String {
    name(text.filter(|text| !text.trim().is_empty()).unwrap_or(id))
}

pub fn cut(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
    }
}

pub fn long_text(text: &str) -> String {
    let shown = cut(text, MAX_TEXT_BYTES);
    match text.len() > MAX_TEXT_BYTES {
        true => format!("{shown}\n[{} bytes in all]", count(text.len() as u64)),
        false => shown,
    }
}

/// A service's colour, which is the same on every page. The first services never share one.
pub fn hue(service: &str) -> usize {
    static OWNERS: Mutex<[Option<u32>; HUES]> = Mutex::new([None; HUES]);
    let hash = crc32fast::hash(service.as_bytes());
    let wanted = hash as usize % HUES;
    let mut owners = OWNERS.lock();
    // Steps of five visit every colour, and skip the neighbouring hues, which look alike.
    let mut choices = (0..HUES).map(|step| (wanted + 5 * step) % HUES);
    let free = choices.find(|hue| *owners[*hue].get_or_insert(hash) == hash);
    free.unwrap_or(wanted)
}

/// A service's name beside its colour.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="service hue{{ hue }}">{{ name }}</span>"#
)]
pub struct Service {
    name: String,
    hue: usize,
}

impl askama::filters::HtmlSafe for Service {}

impl Service {
    pub fn new(service: &str) -> Self {
        Self {
            name: title(service),
            hue: hue(service),
        }
    }
}

/// In UTC, until the script puts it in the reader's zone.
#[derive(Template, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ self.rfc3339() }}">{{ self.in_utc() }}</time>"#
)]
pub struct Moment(DateTime<Utc>);

impl askama::filters::HtmlSafe for Moment {}

impl Moment {
    pub fn from_nanos(nanos: u64) -> Self {
        Self::from_millis((nanos / 1_000_000) as i64)
    }

    pub fn from_millis(millis: i64) -> Self {
        Self(DateTime::from_timestamp_millis(millis).unwrap_or_default())
    }

    pub fn nanos(&self) -> u64 {
        (self.0.timestamp_millis().max(0) as u64).saturating_mul(1_000_000)
    }

    /// As a range may be typed, which is without the present year.
    fn in_utc(&self) -> String {
        let year = match self.0.year() == Utc::now().year() {
            true => String::new(),
            false => format!("{}, ", self.0.year()),
        };
        format!(
            "{}, {year}{} UTC",
            self.0.format("%b %-d"),
            self.0.format("%T")
        )
    }

    pub fn rfc3339(&self) -> String {
        self.0.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_the_digits_that_matter() {
        assert_eq!([0, 999, 1_234_567].map(count), ["0", "999", "1,234,567"]);
        assert_eq!(
            [0.0, 100.0, 1500.0, 2e6, 0.012_345].map(compact),
            ["0", "100", "1.5k", "2M", "0.0123"]
        );
        assert_eq!(cut("aé", 2), "a…");
    }
}
