//! What a search asks for, and the SQL for it. Every value of the user's is bound.

use std::str::FromStr;

use serde_json::Value as Json;

use super::super::block::MAX_START_NANOS;
use crate::clickhouse::Query;
use crate::genai::MAX_NAME_BYTES;
use crate::support::clock::NANOS_PER_SECOND;

/// Of spans' starts, in Unix nanoseconds: from `from`, and before `to`.
#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub from: Option<u64>,
    pub to: Option<u64>,
}

impl TimeRange {
    /// Within what the table can hold.
    pub(super) fn bounds(self) -> (u64, u64) {
        let within = |nanos: u64| nanos.min(MAX_START_NANOS + 1);
        (
            within(self.from.unwrap_or(0)),
            within(self.to.unwrap_or(u64::MAX)),
        )
    }

    /// The whole seconds around it.
    pub(super) fn seconds(self) -> (u64, u64) {
        let (from, to) = self.bounds();
        (from / NANOS_PER_SECOND, to.div_ceil(NANOS_PER_SECOND))
    }

    pub(super) fn sql(self) -> String {
        let (from, to) = self.bounds();
        // With <, an end on the boundary would have the next five minutes read too.
        format!(
            "start_time >= fromUnixTimestamp64Nano(toInt64({from}), 'UTC') \
             AND start_time <= fromUnixTimestamp64Nano(toInt64({to}) - 1, 'UTC')"
        )
    }
}

/// One span must meet all of it, but for the thread and the user, which any span of its trace may name.
#[derive(Clone, Default)]
pub struct Filter {
    pub range: TimeRange,
    pub service: Option<String>,
    pub name: Option<String>,
    /// OTLP's numbers.
    pub kind: Option<u8>,
    pub status: Option<u8>,
    pub min_duration_nanos: Option<u64>,
    pub max_duration_nanos: Option<u64>,
    pub attributes: Vec<AttributeTest>,
    /// Within any attribute's value, in either case.
    pub text: Option<String>,
    pub model: Option<String>,
    pub thread_id: Option<String>,
    pub user_id: Option<String>,
}

/// Holds if it does for the span's attribute or for its resource's.
#[derive(Clone)]
pub struct AttributeTest {
    key: String,
    test: Test,
}

#[derive(Clone)]
enum Test {
    Exists,
    Equals(String),
    Differs(String),
    Compares(&'static str, serde_json::Number),
}

impl AttributeTest {
    pub fn equals(key: String, value: String) -> Self {
        let test = Test::Equals(value);
        Self { key, test }
    }
}

impl FromStr for AttributeTest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = ["!=", ">=", "<=", "=", ">", "<"].into_iter();
        let found = found.filter_map(|operator| Some((text.find(operator)?, operator)));
        let (at, operator) = found.min_by_key(|(at, _)| *at).unwrap_or((text.len(), ""));
        let (key, value) = (&text[..at], &text[at + operator.len()..]);
        if key.is_empty() {
            return Err(
                "write KEY, KEY=VALUE, KEY!=VALUE, or a comparison such as KEY>=500".into(),
            );
        }
        let test = match operator {
            "" => Test::Exists,
            "=" => Test::Equals(value.to_owned()),
            "!=" => Test::Differs(value.to_owned()),
            _ => match value.trim().parse() {
                Ok(number) => Test::Compares(operator, number),
                Err(_) => return Err(format!("{operator} needs a number, not {value:?}")),
            },
        };
        let key = key.to_owned();
        Ok(Self { key, test })
    }
}

/// Conditions joined by AND, and the values that they refer to.
#[derive(Default)]
pub(super) struct Conditions {
    parts: Vec<String>,
    values: Vec<Json>,
}

impl Conditions {
    pub fn add(&mut self, condition: impl Into<String>) {
        self.parts.push(condition.into());
    }

    /// The placeholder for `value`.
    pub fn bind(&mut self, data_type: &str, value: impl Into<Json>) -> String {
        self.values.push(value.into());
        format!("{{v{}:{data_type}}}", self.values.len() - 1)
    }

    pub fn equal(&mut self, column: &str, text: &Option<String>) {
        if let Some(text) = text {
            let text = self.bind("String", &**text);
            self.add(format!("{column} = {text}"));
        }
    }

    /// Some span of the trace has `text` in a column that is derived from an attribute.
    pub fn in_trace(&mut self, column: &str, text: &Option<String>) {
        if let Some(text) = text {
            let named = self.derived(column, text);
            self.add(format!(
                "trace_id IN (SELECT trace_id FROM span_rows FINAL WHERE {named})"
            ));
        }
    }

    /// The attribute has the same value unless that was too long, so its index serves.
    fn derived(&mut self, column: &str, text: &str) -> String {
        let value = self.bind("String", text);
        match text.is_empty() || text.len() + 4 > MAX_NAME_BYTES {
            true => format!("{column} = {value}"),
            false => {
                format!("{column} = {value} AND indexHint(has(mapValues(attributes), {value}))")
            }
        }
    }

    pub fn sql(&self) -> String {
        if self.parts.is_empty() {
            "1".into()
        } else {
            self.parts.join(" AND ")
        }
    }

    pub fn apply(&self, mut query: Query) -> Query {
        for (number, value) in self.values.iter().enumerate() {
            query = query.param(&format!("v{number}"), value);
        }
        query
    }

    fn attribute(&mut self, AttributeTest { key, test }: &AttributeTest) {
        let key = self.bind("String", &**key);
        let operand = match test {
            Test::Exists => String::new(),
            Test::Equals(text) | Test::Differs(text) => self.bind("String", &**text),
            Test::Compares(_, number) if number.is_i64() => self.bind("Int64", number.clone()),
            Test::Compares(_, number) => self.bind("Float64", number.clone()),
        };
        let holds = |exists: String, value: String| match test {
            Test::Exists => exists,
            Test::Equals(text) if !text.is_empty() => format!("{value} = {operand}"),
            Test::Equals(_) => format!("{exists} AND {value} = ''"),
            Test::Differs(_) => format!("{exists} AND {value} != {operand}"),
            // As an integer where it is one, since a float would round it.
            Test::Compares(operator, _) => format!(
                "coalesce(toInt64OrNull({value}) {operator} {operand}, \
                 toFloat64OrNull({value}) {operator} {operand}, 0)"
            ),
        };
        let on_span = holds(
            format!("mapContains(attributes, {key})"),
            format!("attributes[{key}]"),
        );
        let on_resource = holds(
            format!("JSONHas(resource, 'attributes', {key})"),
            format!("JSONExtractString(resource, 'attributes', {key})"),
        );
        // ClickHouse works the subquery out first. Unless that removes the OR, it uses no index.
        let in_any_resource = format!("(SELECT count() > 0 FROM resource_keys WHERE key = {key})");
        self.add(format!(
            "(({on_span}) OR ({in_any_resource} AND {on_resource}))"
        ));
    }
}

impl Filter {
    /// For `span_rows`, and without the time range.
    pub(super) fn conditions(&self) -> Conditions {
        let mut conditions = Conditions::default();
        conditions.equal("service", &self.service);
        conditions.equal("name", &self.name);
        for (comparison, number) in [
            ("kind =", self.kind.map(u64::from)),
            ("status =", self.status.map(u64::from)),
            ("duration_ns >=", self.min_duration_nanos),
            ("duration_ns <=", self.max_duration_nanos),
        ] {
            if let Some(number) = number {
                conditions.add(format!("{comparison} {number}"));
            }
        }
        for test in &self.attributes {
            conditions.attribute(test);
        }
        if let Some(text) = &self.text {
            let text = conditions.bind("String", &**text);
            conditions.add(format!(
                "arrayExists(value -> positionCaseInsensitiveUTF8(value, {text}) > 0, mapValues(attributes))"
            ));
        }
        if let Some(model) = &self.model {
            let named = conditions.derived("model", model);
            conditions.add(named);
        }
        conditions.in_trace("thread_id", &self.thread_id);
        conditions.in_trace("user_id", &self.user_id);
        conditions
    }
}
