//! The fields of a Mastra span, as expressions over its row.

use super::condition::{Field, Kind};
use crate::clickhouse::{Bind, Sql, sql};
use crate::domains::observability::fields::{self, OTHER, TEXTS};
use crate::signals::spans::query::{Column, Flag, Owner, Reading};

const PREVIEWED: [&str; 3] = ["input", "output", "error"];
/// Mastra's limits on a field's path and on a literal.
const MAX_PATH_BYTES: usize = 128;
const MAX_TEXT_BYTES: usize = 4096;
const METADATA: &str = "metadata.";

pub fn field(name: &str) -> Option<Field> {
    if let Some(key) = name.strip_prefix(METADATA) {
        return Some(Kind::Text.of(metadata(&key.to_sql())));
    }
    let start = sql!("toUnixTimestamp64Milli(start_time)");
    let if_ended = |it| sql!("if({ended}, {it}, NULL)", ended = Flag::HasEnded, it);
    Some(match name {
        "traceId" => Kind::TraceId.of(Column::TraceId.to_sql()),
        "spanId" => Kind::SpanId.of(Column::SpanIdHex.to_sql()),
        "parentSpanId" => Kind::SpanId.of(sql!(
            "if({is_root}, NULL, {id})",
            is_root = Flag::MastraRoot,
            id = Column::ParentIdHex
        )),
        "name" => Kind::Text.of(sql!("CAST(name, 'String')")),
        "startedAt" => Kind::Time.of(start),
        "endedAt" => Kind::Time.of(if_ended(Column::EndMillis.to_sql())),
        "durationMs" => Kind::Number.of(if_ended(sql!("intDiv(duration_ns, 1000000)"))),
        "status" => Kind::Text.of(sql!("if(status = 'error', 'error', 'success')")),
        "executionSource" => Kind::Text.of(attribute(&fields::attribute("source"))),
        "model" => Kind::Text.of(detail_or("model", "gen_ai.request.model")),
        "provider" => Kind::Text.of(detail_or("provider", "gen_ai.provider.name")),
        "timeToFirstChunkMs" | "timeToFirstTokenMs" => Kind::Number.of(detail(name, "Float64")),
        "outcome" | "stopReason" | "inputPreview" | "outputPreview" | "errorPreview" => {
            Kind::Text.of(detail(name, "String"))
        }
        "tags" => Kind::List.of(sql!(
            "JSONExtract({tags}, 'Array(String)')",
            tags = json(&fields::attribute("tags"))
        )),
        "metadata" => Kind::List.of(metadata_paths()),
        "all" => Kind::List.of(searched_texts()),
        _ if TEXTS.contains(&name) || PREVIEWED.contains(&name) => {
            Kind::Text.of(attribute(&fields::attribute(name)))
        }
        _ => return None,
    })
}

fn attribute(key: &str) -> Sql {
    let Reading { exists, text, .. } = Reading::of_attribute(Owner::Span, key);
    sql!("if({exists}, {text}, NULL)", exists, text)
}

/// ClickHouse refuses a whole document for one lone surrogate, the only kind that JavaScript escapes.
fn json(key: &str) -> Sql {
    sql!(
        "replaceRegexpAll({text}, {surrogate}, {replacement})",
        text = Reading::of_attribute(Owner::Span, key).text,
        surrogate = r"\\ud[89a-f][0-9a-f]{2}",
        replacement = r"\\ufffd",
    )
}

fn detail(name: &str, r#type: &str) -> Sql {
    sql!(
        "JSONExtract({other}, {name}, {nullable})",
        other = json(OTHER),
        name,
        nullable = format!("Nullable({type})"),
    )
}

/// Older versions of Mastra name a model only among the span's attributes.
fn detail_or(name: &str, key: &str) -> Sql {
    let (own, derived) = (detail(name, "String"), attribute(key));
    sql!("coalesce({own}, {derived})", own, derived)
}

/// Only text that is not blank counts.
fn metadata(key: &Sql) -> Sql {
    sql!(
        "if(JSONType({all}, {key}) = 'String', nullIf(trimBoth(JSONExtractString({all}, {key})), ''), NULL)",
        all = json(&fields::attribute("metadata")),
        key,
    )
}

/// Those that a condition could test.
fn metadata_paths() -> Sql {
    sql!(
        "arrayMap(it -> concat({METADATA}, it.1), arrayFilter(
            it -> length(it.1) BETWEEN 1 AND {longest_key} AND position(it.1, '.') = 0 AND startsWith(it.2, '\"')
                AND length(trimBoth(JSONExtractString(it.2))) BETWEEN 1 AND {MAX_TEXT_BYTES},
            JSONExtractKeysAndValuesRaw({all})))",
        METADATA,
        longest_key = MAX_PATH_BYTES - METADATA.len(),
        MAX_TEXT_BYTES,
        all = json(&fields::attribute("metadata")),
    )
}

fn searched_texts() -> Sql {
    let mut texts = Vec::new();
    for name in PREVIEWED {
        let preview = detail(&format!("{name}Preview"), "String");
        texts.extend([attribute(&fields::attribute(name)), preview]);
    }
    let texts = texts.iter().map(|text| sql!("ifNull({text}, '')", text));
    Vec::from_iter(texts).to_sql()
}
