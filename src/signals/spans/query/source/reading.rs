//! Tests of attributes, wherever they are stored: in the span's map, or in a JSON document.

use super::shared_text::{Reach, own_value};
use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::spans::block::MIN_SHARED_BYTES;
use crate::signals::spans::query::predicate::{Member, Operator, Owner, Test, Type, Value};

/// The stored texts that may be of a value other than a string.
const MAY_NOT_BE_TEXT: &str =
    r"^(?:[\[{]|(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false|NaN|-?Infinity|)$)";

/// One value. Its code is that of `signals::attributes::values`, but `a` for an array or a map.
pub struct Reading {
    pub exists: Sql,
    /// Empty if it does not exist.
    pub text: Sql,
    pub code: Sql,
}

impl Reading {
    /// In an event or a link, of the one that is called `item`.
    pub fn of_attribute(owner: Owner, key: &str) -> Self {
        match owner {
            Owner::Span => Self {
                text: own_value(&key.to_sql(), Reach::Whole),
                ..Self::in_map(key)
            },
            Owner::Resource => Self::in_document(&sql!("resource"), key),
            Owner::Scope => Self::in_document(&sql!("scope"), key),
            Owner::Event | Owner::Link => Self::in_document(&sql!("item"), key),
        }
    }

    /// As the column `attributes` has it, which for a span is without shared values.
    pub fn in_map(key: &str) -> Self {
        Self {
            exists: sql!("mapContains(attributes, {key})", key),
            text: sql!("attributes[{key}]", key),
            code: code_at(sql!("attribute_types"), sql!("mapKeys(attributes)"), key),
        }
    }

    pub fn in_document(document: &Sql, key: &str) -> Self {
        Self {
            exists: sql!("JSONHas({document}, 'attributes', {key})", document, key),
            text: sql!(
                "JSONExtractString({document}, 'attributes', {key})",
                document,
                key
            ),
            code: code_at(
                sql!("JSONExtractString({document}, 'types')", document),
                sql!(
                    "JSONExtractKeys(CAST({document}, 'String'), 'attributes')",
                    document
                ),
                key,
            ),
        }
    }

    /// Of the event or link that is called `item`. A duration has the code `t`.
    pub fn of_member(member: Member) -> Self {
        let string = |name: &str| (sql!("JSONExtractString(item, {name})", name), "s");
        let (text, code) = match member {
            Member::EventName => string("name"),
            Member::LinkTraceId => string("traceId"),
            Member::LinkSpanId => string("spanId"),
            Member::EventNanos => {
                let time = sql!("toInt64(JSONExtractUInt(item, 'timeUnixNano'))");
                (
                    sql!("toString({time} - toUnixTimestamp64Nano(start_time))", time),
                    "t",
                )
            }
        };
        let (exists, code) = (sql!("1"), code.to_sql());
        Self { exists, text, code }
    }

    /// Of the JSON text that is called `element`.
    fn of_element() -> Self {
        Self {
            exists: sql!("1"),
            text: sql!("if(startsWith(element, '\"'), JSONExtractString(element), element)"),
            code: sql!(
                "transform(left(element, 1), ['\"', 't', 'f', 'n', '[', '{{'], ['s', 'b', 'b', 'n', 'a', 'a'], 'd')"
            ),
        }
    }

    pub fn passes(&self, test: &Test) -> Sql {
        let Self { exists, text, code } = self;
        match test {
            Test::Exists => exists.clone(),
            Test::Contains(part) => sql!("position({text}, {part}) > 0 AND {exists}", text, part, exists),
            Test::Matches(pattern, wanted) => {
                let matches = matches_whole(text, pattern);
                sql!("{exists} AND {matches} = {wanted}", exists, matches, wanted)
            }
            Test::Compare(Operator::Equal, Value::Text(wanted)) if !wanted.is_empty() => {
                sql!("{text} = {wanted}", text, wanted)
            }
            // As an integer where it is one, since a float would round it.
            Test::Compare(operator, Value::Number(number)) => sql!(
                "coalesce(toInt64OrNull({text}) {operator} {number}, \
                 toFloat64OrNull({text}) {operator} {number}, 0)",
                text,
                operator,
                number = match number.as_i64() {
                    Some(integer) => integer.to_sql(),
                    None => number.as_f64().unwrap_or_default().to_sql(),
                },
            ),
            Test::Compare(operator, value) => {
                sql!("{exists} AND {text} {operator} {value}", exists, text, operator, value)
            }
            // The type comes last, since it costs the most.
            Test::Typed(r#type, inner) => Sql::all([self.passes(inner), self.is(*r#type)]),
            Test::SomeElement(inner) | Test::EveryElement(inner) => sql!(
                "startsWith({text}, '[') AND {code} = 'a'
                 AND {quantifier}(element -> {passes}, JSONExtractArrayRaw(CAST({text}, 'String')))",
                text,
                code,
                quantifier = match test {
                    Test::SomeElement(_) => sql!("arrayExists"),
                    _ => sql!("arrayAll"),
                },
                passes = Self::of_element().passes(inner),
            ),
        }
    }

    pub fn is(&self, r#type: Type) -> Sql {
        let Self { text, code, .. } = self;
        match r#type {
            Type::Text => sql!(
                "NOT match({text}, {doubtful}) OR {code} IN ('s', 'x')",
                text,
                doubtful = MAY_NOT_BE_TEXT,
                code,
            ),
            Type::Number => sql!("{code} IN ('i', 'd', 't')", code),
            Type::Bool => sql!("{code} = 'b'", code),
        }
    }
}

fn code_at(codes: Sql, keys: Sql, key: &str) -> Sql {
    let codes = outer_codes(&codes);
    sql!(
        "substring({codes}, greatest(indexOf({keys}, {key}), 1), 1)",
        codes,
        keys,
        key
    )
}

/// One for each attribute: those of an array or a map become `a`. The pattern is for the 50 levels that a request
/// can have, and ClickHouse runs it once for each distinct list of codes.
pub fn outer_codes(codes: &Sql) -> Sql {
    let nested = sql!(
        "concat('[[{{]', repeat('(?:[a-z]|[[{{]', 50), '[a-z]*', repeat('[]}}])*', 50), '[]}}]')"
    );
    sql!("replaceRegexpAll({codes}, {nested}, 'a')", codes, nested)
}

pub fn matches_whole(text: &Sql, pattern: &str) -> Sql {
    sql!(
        "match({text}, {anchored})",
        text,
        anchored = format!("^(?:{pattern})$")
    )
}

/// The column that lists the documents of this kind, if there are several.
pub fn list_of(owner: Owner) -> Option<Sql> {
    match owner {
        Owner::Event => Some(sql!("events")),
        Owner::Link => Some(sql!("links")),
        Owner::Span | Owner::Resource | Owner::Scope => None,
    }
}

/// `passes` is about `item`, if the owner is an event or a link.
pub fn for_some(owner: Owner, passes: Sql) -> Sql {
    match list_of(owner) {
        Some(list) => sql!(
            "notEmpty({list}) AND arrayExists(item -> {passes}, JSONExtractArrayRaw({list}))",
            list,
            passes
        ),
        None => passes,
    }
}

/// Whether no value that is long enough to be shared could pass, or all would.
fn is_blind_to_long_values(test: &Test) -> bool {
    match test {
        Test::Exists | Test::Compare(_, Value::Number(_)) => true,
        Test::Compare(Operator::Equal, Value::Text(text)) => text.len() < MIN_SHARED_BYTES,
        Test::Typed(Type::Number | Type::Bool, _) => true,
        Test::Typed(Type::Text, inner) => {
            !matches!(**inner, Test::Exists) && is_blind_to_long_values(inner)
        }
        _ => false,
    }
}

pub fn attribute(owner: Owner, key: &str, test: &Test) -> Sql {
    // Only this form uses the index.
    if owner == Owner::Span && is_blind_to_long_values(test) {
        return Reading::in_map(key).passes(test);
    }
    let passes = for_some(owner, Reading::of_attribute(owner, key).passes(test));
    if owner != Owner::Resource {
        return passes;
    }
    // ClickHouse evaluates the subquery first. For a key that no resource has, that removes this
    // branch from an OR, which lets the other branch use the index.
    let is_known = sql!(
        "SELECT count() > 0 FROM resource_keys WHERE key = {key}",
        key
    );
    Sql::all([is_known, passes])
}

/// A whole query for those of these rows of `nested_keys` that exist, and for those of the keys that
/// resources have, after `resource:`.
pub fn known_keys(nested: &[String], of_resources: &[String]) -> Sql {
    let nested = sql!("SELECT key FROM nested_keys WHERE key IN {nested}", nested);
    if of_resources.is_empty() {
        return nested;
    }
    sql!(
        "{nested} UNION ALL SELECT concat('resource:', key) FROM resource_keys WHERE key IN {of_resources}",
        nested,
        of_resources,
    )
}
