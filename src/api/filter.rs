//! The filters of a search, as the API, the pages and the command line take them.
//!
//! A new filter is a field here and a line in [`FilterParams::read`].

use clap::Args;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::params::{RangeParams, duration, one_of, read};
use super::problem::Problem;
use crate::signals::spans::query::{Column, Filter, Operator, Owner, Predicate, Test, Value};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

pub const MAX_ATTRIBUTE_TESTS: usize = 32;

/// Longer operators come first, so that `>=` is not read as `>`.
const OPERATORS: [(&str, Operator); 6] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=", Operator::Equal),
    (">", Operator::Greater),
    ("<", Operator::Less),
];

// The fields' comments are both the API's description and the command line's help.
#[derive(Deserialize, Serialize, IntoParams, Args)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FilterParams {
    /// TraceQL, such as { status = error } >> { span.db.system.name = "postgresql" }
    #[arg(long, value_name = "TRACEQL")]
    query: Option<String>,
    /// The service that sent the span
    #[arg(long)]
    service: Option<String>,
    /// The span's name
    #[arg(long)]
    name: Option<String>,
    /// internal, server, client, producer, consumer or unspecified
    #[arg(long)]
    kind: Option<String>,
    /// error, ok or unset
    #[arg(long)]
    status: Option<String>,
    /// The span's minimum duration, such as 250ms or 1.5s. A bare number is milliseconds
    #[arg(long, value_name = "DURATION")]
    min_duration: Option<String>,
    /// The span's maximum duration, written like the minimum
    #[arg(long, value_name = "DURATION")]
    max_duration: Option<String>,
    /// KEY, KEY=VALUE, KEY!=VALUE, or KEY with >, >=, < or <= and a number, of the span, its resource or an event. May be repeated
    #[arg(long, value_name = "TEST")]
    #[serde(default)]
    #[param(required = false)]
    attr: Vec<String>,
    /// Text within the span's name, status message, attributes, events or resource, ignoring case
    #[arg(value_name = "TEXT")]
    q: Option<String>,
    /// The model that the span called
    #[arg(long)]
    model: Option<String>,
    /// A conversation that any span of the trace names
    #[arg(long, value_name = "ID")]
    pub thread_id: Option<String>,
    /// A user that any span of the trace names
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
}

impl FilterParams {
    pub fn has_query(&self) -> bool {
        self.query.is_some()
    }

    pub fn take_query(&mut self) -> Option<String> {
        self.query.take().filter(|text| !text.trim().is_empty())
    }

    pub fn read(mut self, range: &RangeParams) -> Result<Filter, Problem> {
        let query = self.take_query();
        let attributes = attribute_tests_with(self.attr, |key, test| match test {
            Some((operator, value)) => Predicate::some_attribute(key, operator, value),
            None => {
                let in_event = Predicate::Attribute(Owner::Event, key.to_owned(), Test::Exists);
                Predicate::any([Predicate::either_attribute(key, &Test::Exists), in_event])
            }
        })?;
        let range = range.read()?;
        let parts = [
            equal(Column::Service, &self.service),
            equal(Column::Name, &self.name),
            read("kind", &self.kind, kind)?,
            read("status", &self.status, status)?,
            read("minDuration", &self.min_duration, min_duration)?,
            read("maxDuration", &self.max_duration, max_duration)?,
            Some(Predicate::all(attributes)),
            self.q
                .filter(|text| !text.is_empty())
                .map(Predicate::MentionsAnywhere),
            equal(Column::Model, &self.model),
            equal(Column::ThreadId, &self.thread_id).map(Predicate::for_some_span),
            equal(Column::UserId, &self.user_id).map(Predicate::for_some_span),
        ];
        let filter = Filter::during(range).and(Predicate::all(parts.into_iter().flatten()));
        match query {
            Some(text) => filter
                .and_query(&text)
                .map_err(|error| Problem::bad_query("query", &error)),
            None => Ok(filter),
        }
    }
}

/// What an attribute is compared with, unless it need only exist.
type Comparison = Option<(Operator, Value)>;

/// The values of the parameter `attr`, for logs and metrics.
pub fn attribute_tests(tests: Vec<String>) -> Result<Vec<Predicate>, Problem> {
    attribute_tests_with(tests, |key, test| {
        let test = test.map_or(Test::Exists, |(operator, value)| {
            Test::Compare(operator, value)
        });
        Predicate::either_attribute(key, &test)
    })
}

fn attribute_tests_with(
    tests: Vec<String>,
    make: fn(&str, Comparison) -> Predicate,
) -> Result<Vec<Predicate>, Problem> {
    if tests.len() > MAX_ATTRIBUTE_TESTS {
        let why = format!("takes at most {MAX_ATTRIBUTE_TESTS}");
        return Err(Problem::invalid("attr", why));
    }
    let one = |text: &str| attribute_test(text).map(|(key, test)| make(key, test));
    let parse = |test| read("attr", &Some(test), one).transpose();
    tests.into_iter().filter_map(parse).collect()
}

/// An empty parameter is absent.
pub fn equal(column: Column, text: &Option<String>) -> Option<Predicate> {
    let text = text.as_deref().filter(|text| !text.is_empty())?;
    Some(column.equals(text))
}

pub fn kind(text: &str) -> Result<Predicate, String> {
    Ok(Column::Kind.equals(u64::from(one_of(SPAN_KINDS, text)?)))
}

pub fn status(text: &str) -> Result<Predicate, String> {
    Ok(Column::Status.equals(u64::from(one_of(STATUS_CODES, text)?)))
}

pub fn min_duration(text: &str) -> Result<Predicate, String> {
    Ok(Column::DurationNanos.at_least(duration(text)?))
}

pub fn max_duration(text: &str) -> Result<Predicate, String> {
    Ok(Column::DurationNanos.at_most(duration(text)?))
}

fn attribute_test(text: &str) -> Result<(&str, Comparison), String> {
    let found = OPERATORS.into_iter();
    let found = found.filter_map(|(sign, operator)| Some((text.find(sign)?, sign, operator)));
    let found = found.min_by_key(|(at, ..)| *at);
    let key = found.map_or(text, |(at, ..)| &text[..at]);
    if key.is_empty() {
        return Err("write KEY, KEY=VALUE, KEY!=VALUE, or a comparison such as KEY>=500".into());
    }
    let Some((at, sign, operator)) = found else {
        return Ok((key, None));
    };
    let operand = &text[at + sign.len()..];
    let value = match operator {
        Operator::Equal | Operator::NotEqual => operand.into(),
        _ => match operand.trim().parse() {
            Ok(number) => Value::Number(number),
            Err(_) => return Err(format!("{sign} needs a number, not {operand:?}")),
        },
    };
    Ok((key, Some((operator, value))))
}
