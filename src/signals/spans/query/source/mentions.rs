//! Finding text in either case, also where JSON has escaped some of its letters.

use std::collections::BTreeSet;

use super::shared_text::{Reach, joined};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::block::{IDS_PER_RUN, OVERLAP_BYTES};

/// The most bytes that an escaped UTF-16 unit takes, in JSON within JSON within JSON.
const ESCAPED_BYTES: usize = 9;

pub fn in_map(text: &str) -> Sql {
    let found = within(&sql!("value"), text);
    sql!(
        "arrayExists(value -> {found}, mapValues(attributes))",
        found
    )
}

/// With the `range` of a scan, each chunk that its spans use is searched once, however many use it.
pub fn in_attributes(text: &str, range: Option<&Sql>) -> Sql {
    let in_whole = sql!(
        "arrayExists(ids -> {found}, text_chunks)",
        found = within(&joined(&sql!("ids"), Reach::Whole), text),
    );
    let Some(range) = range else {
        return Sql::any([in_map(text), in_whole]);
    };
    let start = start_within_overlap(text);
    let in_chunk = sql!(
        "arrayExists(chunk -> chunk GLOBAL IN (SELECT id FROM text_rows
            PREWHERE intDiv(id, {IDS_PER_RUN}) GLOBAL IN (
                SELECT intDiv(arrayJoin(arrayFlatten(text_chunks)), {IDS_PER_RUN}) FROM span_rows WHERE {range})
            WHERE {found}), arrayFlatten(text_chunks))",
        IDS_PER_RUN,
        range,
        found = within(&sql!("text"), start),
    );
    let rest = (start != text).then_some(in_whole);
    Sql::any([in_map(text), Sql::all([in_chunk].into_iter().chain(rest))])
}

/// As much of the text as lies in one chunk wherever it begins, however it is escaped.
fn start_within_overlap(text: &str) -> &str {
    let mut bytes = 0;
    let beyond = text.find(|letter: char| {
        bytes += match is_never_escaped(letter) {
            true => 1,
            false => ESCAPED_BYTES * letter.len_utf16(),
        };
        bytes > OVERLAP_BYTES
    });
    &text[..beyond.unwrap_or(text.len())]
}

/// In a document, keys do not count. It is parsed only if the text is somewhere in it.
pub fn anywhere(text: &str, range: Option<&Sql>) -> Sql {
    let is_in = |column: &'static str| within(&Sql::trusted(column), text);
    let in_values = |document: Sql| {
        sql!(
            "arrayExists(pair -> {found}, JSONExtractKeysAndValues({document}, 'attributes', 'String'))",
            found = is_in("pair.2"),
            document,
        )
    };
    let in_events = sql!(
        "arrayExists(item -> {in_item}, JSONExtractArrayRaw(events))",
        in_item = Sql::any([
            is_in("JSONExtractString(item, 'name')"),
            in_values(sql!("item"))
        ]),
    );
    Sql::any([
        is_in("name"),
        is_in("status_message"),
        in_attributes(text, range),
        Sql::all([
            is_in("resource"),
            in_values(sql!("CAST(resource, 'String')")),
        ]),
        Sql::all([is_in("events"), in_events]),
    ])
}

fn within(haystack: &Sql, text: &str) -> Sql {
    // A part is ASCII. This is twice as quick as ClickHouse's search that ignores case.
    let contains = |part: &str| {
        let part = part.to_ascii_lowercase();
        sql!("position(lower({haystack}), {part}) > 0", haystack, part)
    };
    if text.chars().all(is_never_escaped) {
        return contains(text);
    }
    let pattern = format!("(?i){}", String::from_iter(text.chars().map(spellings)));
    let runs = text.split(|letter| !is_never_escaped(letter));
    let longest = runs.max_by_key(|run| run.len()).filter(|run| run.len() > 2);
    let matches = sql!("match({haystack}, {pattern})", haystack, pattern);
    Sql::all(longest.map(contains).into_iter().chain([matches]))
}

/// Beside what JSON must escape, encoders escape all but ASCII, the slash, or what HTML would read.
fn is_never_escaped(letter: char) -> bool {
    matches!(letter, ' '..='~') && !r#""\/<>&'+=`"#.contains(letter)
}

/// A pattern for the letter. JSON within JSON has more backslashes.
fn spellings(letter: char) -> String {
    let mut all = vec![match letter.is_ascii_alphanumeric() {
        true => letter.to_string(),
        false => format!(r"\x{{{:x}}}", u32::from(letter)),
    }];
    if is_never_escaped(letter) {
        return all.concat();
    }
    let mut short = "\"\\/\n\r\t\x08\x0c"
        .chars()
        .zip(["\"", r"\\", "/", "n", "r", "t", "b", "f"]);
    all.extend(
        short
            .find(|(it, _)| *it == letter)
            .map(|(_, name)| format!(r"\\+{name}")),
    );
    let cases = [
        letter.to_lowercase().to_string(),
        letter.to_uppercase().to_string(),
    ];
    let cases = cases.into_iter().filter(|case| case.chars().count() == 1);
    for case in BTreeSet::from_iter(cases.chain([letter.to_string()])) {
        all.push(
            case.encode_utf16()
                .map(|unit| format!(r"\\+u{unit:04x}"))
                .collect(),
        );
    }
    format!("(?:{})", all.join("|"))
}
