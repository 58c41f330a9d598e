//! The parameters `where` and `orderBy` as SQL.

use bytes::Bytes;
use serde_json::Value;

use super::record::{MAX_SCALAR_BYTES, scalar};
use crate::clickhouse::{Sql, sql};
use crate::state::{Direction, Error, Object, Result, json};

const OPERATORS: [(&str, &str); 4] = [("gt", ">"), ("gte", ">="), ("lt", "<"), ("lte", "<=")];
/// Each test parses a document's members again.
const MAX_TESTS: usize = 200;

/// Every member must pass.
pub fn condition(wanted: &Object) -> Result<Sql> {
    let (mut conditions, mut tests) = (Vec::new(), 0);
    for (member, json) in wanted.members() {
        let member = &*String::from_utf8_lossy(member);
        let within = |error: Error| error.within("where");
        match Object::parse(member, json) {
            Ok(operators) if !operators.is_empty() => {
                for (name, json) in operators.members() {
                    let name = &*String::from_utf8_lossy(name);
                    tests += json::elements(json).map_or(1, |list| list.len());
                    conditions.push(operation(member, name, json).map_err(within)?);
                }
            }
            _ => {
                tests += 1;
                conditions.push(equal(member, json).map_err(within)?);
            }
        }
    }
    if tests > MAX_TESTS {
        let reason = format!("takes at most {MAX_TESTS} values");
        return Err(Error::invalid("where", reason));
    }
    Ok(Sql::all(conditions))
}

fn operation(member: &str, name: &str, json: &Bytes) -> Result<Sql> {
    if let Some((_, operator)) = OPERATORS.iter().find(|it| it.0 == name) {
        return compare(member, operator, json);
    }
    match (name, json::elements(json), &json[..]) {
        ("in", Some(list), _) => {
            let tests: Result<Vec<_>> = list.iter().map(|json| equal(member, json)).collect();
            Ok(Sql::any(tests?))
        }
        ("hasAny", Some(list), _) => Ok(sql!(
            "hasAny(JSONExtract(data, {member}, 'Array(String)'), {texts})",
            member,
            texts = texts(member, &list)?
        )),
        ("containsAny", Some(list), _) => Ok(sql!(
            "multiSearchAnyCaseInsensitiveUTF8(JSONExtractString(data, {member}), {texts})",
            member,
            texts = texts(member, &list)?
        )),
        ("exists", _, b"true") => Ok(has(member)),
        ("exists", _, b"false") => equal(member, &json::NULL),
        _ => Err(Error::invalid(
            member,
            "takes gt, gte, lt or lte with a value, in, hasAny or containsAny with a list, or exists with true or false",
        )),
    }
}

fn texts(member: &str, list: &[Bytes]) -> Result<Vec<String>> {
    let texts: Option<Vec<_>> = list.iter().map(|json| json::string(json)).collect();
    let texts = texts.filter(|texts| !texts.is_empty());
    texts.ok_or_else(|| Error::invalid(member, "must be searched for one or more strings"))
}

fn has(member: &str) -> Sql {
    sql!("JSONHas(scalars, {member})", member)
}

fn equal(member: &str, json: &Bytes) -> Result<Sql> {
    match *json == json::NULL {
        true => Ok(sql!("NOT {has}", has = has(member))),
        false => compare(member, "=", json),
    }
}

/// Values of two types are never equal, nor is one the greater.
fn compare(member: &str, operator: &'static str, json: &Bytes) -> Result<Sql> {
    let (types, extract, value): (&[&str], _, _) = match scalar(json) {
        Some(Value::String(text)) => (&["String"], "JSONExtractString", sql!("{text}", text)),
        Some(Value::Bool(flag)) => (
            &["Bool"],
            "JSONExtractBool",
            sql!("{flag}", flag = u8::from(flag)),
        ),
        Some(number) => (
            &["Int64", "UInt64", "Double"],
            "JSONExtractFloat",
            sql!("JSONExtractFloat({it})", it = number.to_string()),
        ),
        None => {
            let reason = format!(
                "must be compared with a number, a flag or text of up to {MAX_SCALAR_BYTES} bytes"
            );
            return Err(Error::invalid(member, reason));
        }
    };
    Ok(sql!(
        "has({types}, toString(JSONType(scalars, {member}))) AND {extract}(scalars, {member}) {operator} {value}",
        types,
        member,
        extract = Sql::trusted(extract),
        operator = Sql::trusted(operator),
        value,
    ))
}

/// Ascending, documents without the member come first, then text, then numbers. Equals are in the
/// order of their first write.
pub fn order(member: Option<&str>, direction: Direction) -> Sql {
    let by_member = member.map(|member| {
        sql!(
            "({has}, if(JSONType(scalars, {member}) = 'String', -inf, JSONExtractFloat(scalars, {member})),
                JSONExtractString(scalars, {member})) {direction}, ",
            has = has(member),
            member,
            direction,
        )
    });
    sql!(
        "{by_member}row_sequence {direction}",
        by_member = by_member.unwrap_or_default(),
        direction
    )
}
