//! A predicate as SQL, in the forms for which ClickHouse uses its indexes.

use crate::clickhouse::{Bind, Sql, sql};
use crate::genai::MAX_NAME_BYTES;
use crate::signals::spans::block::{ENDED, FROM_MASTRA, REMOTE_PARENT};
use crate::signals::spans::query::predicate::{
    Column, Flag, Operator, Owner, Predicate, Test, Value,
};

pub fn condition(predicate: &Predicate) -> Sql {
    match predicate {
        Predicate::All(_) => Sql::all(predicate.conjuncts().into_iter().map(condition)),
        Predicate::Any(parts) => Sql::any(parts.iter().map(condition)),
        Predicate::Not(inner) => sql!("NOT ({inner})", inner = condition(inner)),
        // The outer query hides deleted traces, so this one need not.
        Predicate::SomeSpan(inner) => {
            sql!(
                "trace_id IN (SELECT trace_id FROM {spans})",
                spans = filtered_final(inner)
            )
        }
        Predicate::Is(flag) => flag.to_sql(),
        Predicate::Compare(column, operator, value) => compare(*column, *operator, value),
        Predicate::OneOf(_, values) if values.is_empty() => sql!("0"),
        Predicate::OneOf(column, values) => sql!("{column} IN {values}", column, values),
        Predicate::Attribute(owner, key, test) => attribute(*owner, key, test),
        Predicate::Mentions(text) => sql!(
            "arrayExists(value -> positionCaseInsensitiveUTF8(value, {text}) > 0, mapValues(attributes))",
            text
        ),
    }
}

/// The current copies that meet the predicate, deleted traces included.
pub fn filtered_final(predicate: &Predicate) -> Sql {
    let mut early = predicate.conjuncts();
    early.retain(|part| may_precede_final(part));
    let prewhere = match early.is_empty() {
        true => sql!(""),
        false => sql!(
            "PREWHERE {early}",
            early = Sql::all(early.into_iter().map(condition))
        ),
    };
    // WHERE repeats those, or ClickHouse 25.8 would drop the version after PREWHERE, and FINAL fail.
    let all = condition(predicate);
    sql!("span_rows FINAL {prewhere} WHERE {all}", prewhere, all)
}

/// `PREWHERE` runs before `FINAL`, so it must not drop a current copy and keep a replaced one.
/// Mastra's copies outrank all others, and an update cannot add or remove a parent.
fn may_precede_final(predicate: &Predicate) -> bool {
    match predicate {
        Predicate::Not(inner) => matches!(**inner, Predicate::Is(Flag::MastraRoot)),
        other => matches!(other, Predicate::Is(Flag::FromMastra | Flag::MastraRoot)),
    }
}

/// Unix nanoseconds as a value of the type of `start_time`.
pub fn timestamp(nanos: impl Bind) -> Sql {
    sql!("fromUnixTimestamp64Nano(toInt64({nanos}), 'UTC')", nanos)
}

fn compare(column: Column, operator: Operator, value: &Value) -> Sql {
    let operand = match column {
        Column::StartNanos => timestamp(value),
        _ => value.to_sql(),
    };
    let comparison = sql!("{column} {operator} {operand}", column, operator, operand);
    let is_derived = matches!(column, Column::Model | Column::ThreadId | Column::UserId);
    // A derived column equals some attribute unless it was cut short, so the attributes' index serves.
    let is_uncut =
        matches!(value, Value::Text(text) if !text.is_empty() && text.len() + 4 <= MAX_NAME_BYTES);
    if is_derived && is_uncut && operator == Operator::Equal {
        return sql!(
            "{comparison} AND indexHint(has(mapValues(attributes), {value}))",
            comparison,
            value
        );
    }
    comparison
}

fn attribute(owner: Owner, key: &str, test: &Test) -> Sql {
    match owner {
        Owner::Span => passes(
            test,
            sql!("mapContains(attributes, {key})", key),
            sql!("attributes[{key}]", key),
        ),
        // ClickHouse evaluates the subquery first. For a key that no resource has, that removes this
        // branch from an OR, which lets the other branch use the index.
        Owner::Resource => Sql::all([
            sql!(
                "SELECT count() > 0 FROM resource_keys WHERE key = {key}",
                key
            ),
            passes(
                test,
                sql!("JSONHas(resource, 'attributes', {key})", key),
                sql!("JSONExtractString(resource, 'attributes', {key})", key),
            ),
        ]),
    }
}

/// `text` is empty for an attribute that does not exist.
pub fn passes(test: &Test, exists: Sql, text: Sql) -> Sql {
    match test {
        Test::Exists => exists,
        Test::Contains(part) => sql!(
            "position({text}, {part}) > 0 AND {exists}",
            text,
            part,
            exists
        ),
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
            sql!(
                "{exists} AND {text} {operator} {value}",
                exists,
                text,
                operator,
                value
            )
        }
    }
}

impl Bind for Flag {
    fn to_sql(&self) -> Sql {
        match self {
            Self::HasParent => sql!("notEmpty(parent_span_id)"),
            Self::HasEnded => sql!("bitAnd(version, {bit}) != 0", bit = ENDED),
            Self::FromMastra => sql!("version >= {bit}", bit = FROM_MASTRA),
            Self::MastraRoot => {
                sql!(
                    "empty(parent_span_id) OR flags = {flags}",
                    flags = REMOTE_PARENT
                )
            }
        }
    }
}

impl Bind for Column {
    fn to_sql(&self) -> Sql {
        Sql::trusted(match self {
            Self::TraceId => "trace_id",
            Self::SpanId => "span_id",
            Self::Service => "service",
            Self::Name => "name",
            Self::Kind => "kind",
            Self::Status => "status",
            Self::StartNanos => "start_time",
            Self::EndMillis => {
                "toUnixTimestamp64Milli(start_time) + toInt64(intDiv(duration_ns, 1000000))"
            }
            Self::DurationNanos => "duration_ns",
            Self::Operation => "operation",
            Self::Model => "model",
            Self::ThreadId => "thread_id",
            Self::UserId => "user_id",
        })
    }
}

impl Bind for Operator {
    fn to_sql(&self) -> Sql {
        Sql::trusted(match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        })
    }
}

impl Bind for Value {
    fn to_sql(&self) -> Sql {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Number(number) => Sql::trusted(format!("({number})")),
            Self::SpanId(id) => Sql::trusted(format!("x'{}'", hex::encode(id))),
        }
    }
}
