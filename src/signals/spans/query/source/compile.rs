//! A predicate as SQL, in the forms for which ClickHouse uses its indexes.

use super::reading::{Reading, attribute, for_some, matches_whole};
use super::{mentions, term};
use crate::clickhouse::{Bind, Sql, sql};
use crate::genai::MAX_NAME_BYTES;
use crate::ingest::retention::FIRST_SHELF;
use crate::signals::spans::block::{ENDED, FROM_MASTRA, MIN_SHARED_BYTES, REMOTE_PARENT};
use crate::signals::spans::query::predicate::{
    Column, Flag, Measure, Operator, Owner, Predicate, UsageTest, Value,
};

/// A short name for a span.
pub const SPAN_KEY: &str = "cityHash64(trace_id, span_id)";
/// An aggregate: the time from the first start to the last end.
pub const TRACE_NANOS: &str =
    "toUInt64(max(toUInt64(toUnixTimestamp64Nano(start_time)) + duration_ns)
    - min(toUInt64(toUnixTimestamp64Nano(start_time))))";

/// The condition as a column of a result. It has no index hints, since a shard names a column that
/// has one differently from the server that asks for it.
pub fn truth(predicate: &Predicate) -> Sql {
    match predicate {
        Predicate::All(_) => Sql::all(predicate.conjuncts().into_iter().map(truth)),
        Predicate::Any(parts) => Sql::any(parts.iter().map(truth)),
        Predicate::Not(inner) => sql!("NOT ({inner})", inner = truth(inner)),
        Predicate::Compare(column, Operator::Equal, value) if is_derived(*column) => {
            sql!("{column} = {value}", column, value)
        }
        other => among(other, None),
    }
}

fn is_derived(column: Column) -> bool {
    matches!(column, Column::Model | Column::ThreadId | Column::UserId)
}

pub fn condition(predicate: &Predicate) -> Sql {
    let is_bound = |part: &&Predicate| matches!(part, Predicate::Compare(Column::StartNanos, ..));
    let bounds = predicate.conjuncts().into_iter().filter(is_bound);
    let bounds = Vec::from_iter(bounds.map(|bound| among(bound, None)));
    among(
        predicate,
        (!bounds.is_empty()).then(|| Sql::all(bounds)).as_ref(),
    )
}

/// For `log_rows`, which has the columns that attributes need, and no shared values.
pub fn condition_for_logs(predicate: &Predicate) -> Sql {
    match predicate {
        Predicate::All(parts) => Sql::all(parts.iter().map(condition_for_logs)),
        Predicate::Any(parts) => Sql::any(parts.iter().map(condition_for_logs)),
        Predicate::Not(inner) => sql!("NOT ({inner})", inner = condition_for_logs(inner)),
        Predicate::Attribute(Owner::Span, key, test) => Reading::in_map(key).passes(test),
        Predicate::Mentions(text) => mentions::in_map(text),
        other => among(other, None),
    }
}

/// The answer matters only for the rows that meet `range`, if there is one.
fn among(predicate: &Predicate, range: Option<&Sql>) -> Sql {
    let part = |part| among(part, range);
    match predicate {
        Predicate::All(_) => Sql::all(predicate.conjuncts().into_iter().map(part)),
        Predicate::Any(parts) => Sql::any(parts.iter().map(part)),
        Predicate::Not(inner) => sql!("NOT ({inner})", inner = part(inner)),
        // The outer query hides deleted traces, so this one need not.
        Predicate::SomeSpan(inner) => {
            sql!(
                "trace_id IN (SELECT trace_id FROM {spans})",
                spans = filtered_final(inner)
            )
        }
        Predicate::SomeCopies(least, inner) => sql!(
            "trace_id IN (SELECT trace_id FROM span_rows WHERE {inner} GROUP BY trace_id HAVING count() >= {least})",
            inner = condition(inner),
            least,
        ),
        Predicate::TraceLasts(visible, operator, value) => sql!(
            "trace_id IN (SELECT trace_id FROM {spans} GROUP BY trace_id HAVING {nanos} {operator} {value})",
            spans = filtered_final(visible),
            nanos = Sql::trusted(TRACE_NANOS),
            operator,
            value,
        ),
        Predicate::Usage(test) => usage(test),
        Predicate::Keys(keys) => sql!(
            "{key} IN {keys}",
            key = Sql::trusted(SPAN_KEY),
            keys = Sql::number_set(keys.iter().copied()),
        ),
        Predicate::Is(flag) => flag.to_sql(),
        Predicate::Compare(column, operator, value) => compare(*column, *operator, value),
        Predicate::OneOf(_, values) if values.is_empty() => sql!("0"),
        Predicate::OneOf(column, values) => sql!("{column} IN {values}", column, values),
        Predicate::Attribute(owner, key, test) => attribute(*owner, key, test),
        Predicate::Member(member, test) => {
            for_some(member.owner(), Reading::of_member(*member).passes(test))
        }
        Predicate::Matches(column, pattern) => matches_whole(&column.to_sql(), pattern),
        Predicate::Relates(left, operator, right) => term::relates(left, *operator, right),
        Predicate::Mentions(text) => mentions::in_attributes(text, range),
        Predicate::MentionsAnywhere(text) => mentions::anywhere(text, range),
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
    // The table is partitioned by that day. What is on a shelf was received before yesterday.
    if let (Column::ReceivedMicros, Operator::AtLeast) = (column, operator) {
        let day = sql!(
            "toUInt16(least(intDiv({value}, 86400000000), 65535))",
            value
        );
        return sql!(
            "{comparison} AND received_day >= toDate({day})
             AND (received_day < toDate({FIRST_SHELF}) OR toDate({day}) < toDate(now('UTC')) - 1)",
            comparison,
            day,
            FIRST_SHELF,
        );
    }
    // A derived column equals some attribute unless it was cut short or is shared, so the attributes'
    // index serves.
    let longest = MIN_SHARED_BYTES.min(MAX_NAME_BYTES - 3);
    let is_uncut = matches!(value, Value::Text(text) if (1..longest).contains(&text.len()));
    if is_derived(column) && is_uncut && operator == Operator::Equal {
        return sql!(
            "{comparison} AND indexHint(has(mapValues(attributes), {value}))",
            comparison,
            value
        );
    }
    comparison
}

/// `GLOBAL`, because ClickHouse does not see that a view reads all shards.
fn usage(test: &UsageTest) -> Sql {
    let UsageTest { calls, measure, .. } = test;
    let total = match measure {
        // Rounding hides the noise of adding floats.
        Measure::Cost => sql!("round(sum(cost), 10)"),
        _ => sql!("sum({measure})", measure),
    };
    let passes = match &test.bound {
        Some((operator, value)) => sql!("{total} {operator} {value}", total, operator, value),
        None => sql!("isNotNull({total})", total),
    };
    let (own, keys) = match test.of_trace {
        true => (sql!("trace_id"), sql!("trace_id")),
        false => (
            sql!("(trace_id, {id})", id = Column::SpanIdHex),
            sql!("trace_id, span_id"),
        ),
    };
    sql!(
        "{own} GLOBAL IN (SELECT {keys} FROM {calls} GROUP BY {keys} HAVING {passes})",
        own,
        keys,
        calls,
        passes,
    )
}

impl Bind for Measure {
    fn to_sql(&self) -> Sql {
        Sql::trusted(match self {
            Self::InputTokens => "input_tokens",
            Self::OutputTokens => "output_tokens",
            Self::Tokens => "(input_tokens + output_tokens)",
            Self::Cost => "cost",
        })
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
            Self::SpanIdHex => "lower(hex(span_id))",
            Self::ParentIdHex => "if(empty(parent_span_id), '', lower(hex(parent_span_id)))",
            Self::Service => "service",
            Self::Name => "name",
            Self::Kind => "kind",
            Self::Status => "status",
            Self::StatusMessage => "status_message",
            Self::ScopeName => "JSONExtractString(scope, 'name')",
            Self::ScopeVersion => "JSONExtractString(scope, 'version')",
            Self::TraceState => "JSONExtractString(extra, 'traceState')",
            Self::StartNanos => "start_time",
            Self::EndMillis => {
                "toUnixTimestamp64Milli(start_time) + toInt64(intDiv(duration_ns, 1000000))"
            }
            Self::ReceivedMicros => "bitAnd(version, 0x1FFFFFFFFFFFFFFF)",
            Self::DurationNanos => "duration_ns",
            Self::Operation => "operation",
            Self::Provider => "provider",
            Self::Model => "model",
            Self::Agent => "agent",
            Self::Tool => "tool",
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
