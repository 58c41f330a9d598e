//! Spans' attributes as rows of their own, for counting keys and values.

use super::clauses::{current, current_among};
use super::shared_text::{Reach, own_pairs, own_value, value_at};
use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::spans::query::predicate::{Owner, Predicate};

/// Longer values, such as prompts, are grouped by their start.
const MAX_VALUE_BYTES: usize = 1024;
/// Enough to tell whether a value is longer.
const VALUE_START: Reach = Reach::Bytes(MAX_VALUE_BYTES + 1);

/// Where an attribute is.
#[derive(Clone, Copy, PartialEq)]
pub enum AttributeScope {
    Span,
    Resource,
    Event,
    Link,
    Instrumentation,
}

impl AttributeScope {
    pub const ALL: [Self; 5] = [
        Self::Span,
        Self::Resource,
        Self::Event,
        Self::Link,
        Self::Instrumentation,
    ];

    /// As in TraceQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Span => "span",
            Self::Resource => "resource",
            Self::Event => "event",
            Self::Link => "link",
            Self::Instrumentation => "instrumentation",
        }
    }

    pub fn owner(self) -> Owner {
        match self {
            Self::Span => Owner::Span,
            Self::Resource => Owner::Resource,
            Self::Event => Owner::Event,
            Self::Link => Owner::Link,
            Self::Instrumentation => Owner::Scope,
        }
    }

    /// The column of JSON that holds them. A span's own are in a map.
    fn documents(self) -> Option<Documents> {
        Some(match self {
            Self::Span => return None,
            Self::Resource => Documents::Shared(sql!("resource")),
            Self::Instrumentation => Documents::Shared(sql!("scope")),
            Self::Event => Documents::List(sql!("events")),
            Self::Link => Documents::List(sql!("links")),
        })
    }
}

enum Documents {
    /// One that many spans have in common, and that is parsed once for them all.
    Shared(Sql),
    List(Sql),
}

impl Documents {
    /// A whole query for lists of `items`, each with the number of spans that have it as `weight`.
    fn rows(&self, predicate: &Predicate) -> Sql {
        match self {
            Self::Shared(column) => sql!(
                "SELECT [CAST({column}, 'String')] AS items, count() AS weight
                 FROM {spans} GROUP BY {column}",
                column,
                spans = current(predicate),
            ),
            Self::List(column) => sql!(
                "SELECT JSONExtractArrayRaw({column}) AS items, toUInt64(1) AS weight FROM {spans}",
                column,
                spans = current_among(&sql!("notEmpty({column})", column), predicate),
            ),
        }
    }
}

/// A whole query for each `found_key` and its number of `spans`.
pub fn attribute_keys(scope: AttributeScope, predicate: &Predicate) -> Sql {
    let Some(documents) = scope.documents() else {
        return sql!(
            "SELECT arrayJoin(attributes.keys) AS found_key, count() AS spans FROM {spans} GROUP BY found_key",
            spans = current(predicate),
        );
    };
    sql!(
        "SELECT arrayJoin(arrayDistinct(arrayFlatten(
                arrayMap(item -> JSONExtractKeys(item, 'attributes'), items)))) AS found_key,
            sum(weight) AS spans
         FROM ({rows}) GROUP BY found_key",
        rows = documents.rows(predicate),
    )
}

/// A whole query for each `found_text` of a key, and its number of `spans`. `types` are the type
/// codes of one owner of the value, and `place` is the key's place among them, from 1.
pub fn attribute_values(scope: AttributeScope, key: &str, predicate: &Predicate) -> Sql {
    let Some(documents) = scope.documents() else {
        // By its two arrays, since naming the map too would have ClickHouse read the keys twice.
        let place = sql!("indexOf(attributes.keys, {key})", key);
        return sql!(
            "SELECT left({text}, {bytes}) AS found_text, count() AS spans,
                CAST(any(attribute_types), 'String') AS types, any({place}) AS place
             FROM {spans} GROUP BY found_text",
            text = value_at(
                &sql!("attributes.values[{place}]", place),
                &place,
                VALUE_START
            ),
            place,
            bytes = MAX_VALUE_BYTES + 1,
            spans = current_among(&sql!("has(attributes.keys, {key})", key), predicate),
        );
    };
    sql!(
        "WITH arrayFilter(item -> JSONHas(item, 'attributes', {key}), items) AS owners,
            arrayMap(item -> left(JSONExtractString(item, 'attributes', {key}), {bytes}), owners) AS texts,
            any(owners[indexOf(texts, found_text)]) AS owner
         SELECT arrayJoin(arrayDistinct(texts)) AS found_text, sum(weight) AS spans,
            JSONExtractString(owner, 'types') AS types,
            indexOf(JSONExtractKeys(owner, 'attributes'), {key}) AS place
         FROM ({rows}) GROUP BY found_text",
        key,
        bytes = MAX_VALUE_BYTES + 1,
        rows = documents.rows(predicate),
    )
}

/// A whole query for the number of stored copies and their last bucket, which the parts' indexes answer.
pub fn size_and_last_bucket() -> Sql {
    sql!("SELECT count(), max(toStartOfFiveMinutes(start_time)) FROM span_rows")
}

/// A text that is cut, and ends in an ellipsis, if it is too long to group by.
pub fn shortened(text: &Sql) -> Sql {
    sql!(
        "if(length({text}) > {bytes}, concat(toValidUTF8(left({text}, {bytes})), '…'), {text})",
        text,
        bytes = MAX_VALUE_BYTES,
    )
}

/// The text of a span's attribute, or else of its resource's. Empty if neither has one.
pub fn attribute_text(key: &str) -> Sql {
    shortened(&sql!(
        "if(notEmpty(attributes[{key}]), {own},
            CAST(JSONExtractString(resource, 'attributes', {key}), 'String'))",
        key,
        own = own_value(&key.to_sql(), VALUE_START),
    ))
}

/// An array of `(scope, key, text)`, for the name, kind and short attribute values of a row that
/// has [`TRAIT_COLUMNS`].
pub fn traits() -> Sql {
    sql!(
        "arrayFilter(it -> length(it.3) <= {bytes}, arrayConcat(
            [('intrinsic', 'name', CAST(name, 'String')), ('intrinsic', 'kind', CAST(kind, 'String'))],
            arrayMap(it -> ('span', it.1, it.2), {own}),
            arrayMap(it -> ('resource', it.1, it.2),
                JSONExtractKeysAndValues(resource, 'attributes', 'String'))))",
        bytes = MAX_VALUE_BYTES,
        own = own_pairs(&sql!("1"), VALUE_START),
    )
}

pub const TRAIT_COLUMNS: &str = "name, kind, attributes, text_chunks, resource";
