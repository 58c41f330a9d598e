//! Severities, as OTLP's numbers from 1 to 24.

use crate::wire::logs::SEVERITIES;

/// What syslog and the usual loggers call their levels, where OTLP has another name.
const OTHER_NAMES: &[(&str, u8)] = &[
    ("finest", 1),
    ("verbose", 1),
    ("finer", 5),
    ("fine", 6),
    ("information", 9),
    ("informational", 9),
    ("notice", 10),
    ("warning", 13),
    ("err", 17),
    ("severe", 17),
    ("alert", 21),
    ("crit", 21),
    ("critical", 21),
    ("emerg", 21),
    ("emergency", 21),
    ("panic", 21),
];

/// Ignores case.
pub fn named(name: &[u8]) -> Option<u8> {
    let name = name.trim_ascii();
    let known = SEVERITIES.iter().copied().zip(0..);
    let mut known = known.chain(OTHER_NAMES.iter().copied());
    let found = known.find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
    found.map(|(_, number)| number)
}

/// A record's severity, or 0. Bridges and file readers often send only the text.
#[inline]
pub fn of(number: i32, text: &[u8]) -> u8 {
    match number {
        1..=24 => number as u8,
        _ => named(text).unwrap_or(0),
    }
}

/// The name that four numbers share, such as `warn`.
pub fn level(severity: u8) -> &'static str {
    let name = SEVERITIES.get(usize::from(severity));
    name.unwrap_or(&SEVERITIES[0])
        .trim_end_matches(['2', '3', '4'])
}
