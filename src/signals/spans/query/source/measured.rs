//! Spans as rows of coded values, for TraceQL's metrics to aggregate.

use super::clauses::current;
use super::compile::{TRACE_NANOS, truth};
use super::reading::outer_codes;
use super::shared_text::{Reach, own_pairs};
use super::term::coded;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::query::predicate::{Column, Measure, Predicate, Stored};

/// In a comparison, longer values, such as prompts, are grouped by their start.
const MAX_VALUE_CHARS: usize = 256;

pub enum FieldSource {
    Own(Stored),
    /// A whole query for `of_trace` and `coded`, and with whether it also has `of_span`.
    Joined(Sql, bool),
}

impl FieldSource {
    pub fn usage(calls: &Sql, measure: Measure, of_trace: bool) -> Self {
        let total = match measure {
            Measure::Cost => sql!("concat('d', toString(round(sum(cost), 10)))"),
            _ => sql!("concat('i', toString(sum({measure})))", measure),
        };
        let query = sql!(
            "SELECT trace_id AS of_trace, {span} AS of_span, ifNull({total}, '') AS coded
             FROM {calls} GROUP BY of_trace, of_span",
            span = if of_trace {
                sql!("''")
            } else {
                sql!("span_id")
            },
            total,
            calls,
        );
        Self::Joined(query, !of_trace)
    }

    /// The column of the trace's earliest root, or of its earliest span that has a value there.
    pub fn first_span(visible: &Predicate, column: Column, is_root: bool) -> Self {
        let has_it = match is_root {
            true => sql!("empty(parent_span_id)"),
            false => sql!("notEmpty({column})", column),
        };
        let query = sql!(
            "SELECT trace_id AS of_trace, concat('s', argMin({column}, (start_time, span_id))) AS coded
             FROM {spans} AND {has_it} GROUP BY of_trace",
            column,
            spans = current(visible),
            has_it,
        );
        Self::Joined(query, false)
    }

    pub fn trace_duration(visible: &Predicate) -> Self {
        let query = sql!(
            "SELECT trace_id AS of_trace, concat('t', toString({nanos})) AS coded FROM {spans} GROUP BY of_trace",
            nanos = Sql::trusted(TRACE_NANOS),
            spans = current(visible),
        );
        Self::Joined(query, false)
    }
}

/// A whole query for each span's `trace_id`, `nanos`, `step` and coded `labels`, and the `amount` that
/// `of` has, or else its duration. That is `raw_amount / unit`, so that a duration is in seconds. Spans
/// without an amount are left out.
pub fn amounts(
    matching: &Predicate,
    step: &Sql,
    of: Option<FieldSource>,
    keys: Vec<FieldSource>,
) -> Sql {
    let (mut columns, mut joins) = (Vec::new(), Vec::new());
    let mut read = |source| {
        let name = Sql::trusted(format!("field_{}", columns.len() + joins.len()));
        match source {
            FieldSource::Own(stored) => {
                columns.push(sql!(", {value} AS {name}", value = coded(&stored), name));
                name
            }
            FieldSource::Joined(query, by_span) => {
                let also = by_span.then(|| sql!("AND span_hex = {name}.of_span", name));
                joins.push(sql!(
                    "LEFT JOIN ({query}) AS {name} ON trace_id = {name}.of_trace {also}",
                    query,
                    name,
                    also = also.unwrap_or_default(),
                ));
                sql!("ifNull({name}.coded, '')", name)
            }
        }
    };
    let labels = Vec::from_iter(keys.into_iter().map(&mut read));
    let (raw_amount, unit, is_number) = match of {
        None | Some(FieldSource::Own(Stored::Column(Column::DurationNanos))) => {
            (sql!("toFloat64(duration_ns)"), sql!("1e9"), sql!("1"))
        }
        Some(source) => {
            let it = read(source);
            (
                sql!("toFloat64OrZero(substring({it}, 2))", it),
                sql!("if(startsWith({it}, 't'), 1e9, 1)", it),
                sql!(
                    "left({it}, 1) IN ('i', 'd', 't') AND isFinite(raw_amount)",
                    it
                ),
            )
        }
    };
    sql!(
        "SELECT trace_id, nanos, step, CAST({labels}, 'Array(String)') AS labels,
            {raw_amount} AS raw_amount, {unit} AS unit, raw_amount / unit AS amount
         FROM (SELECT trace_id, {id} AS span_hex, duration_ns, toUnixTimestamp64Nano(start_time) AS nanos,
            {step} AS step {columns} FROM {spans}) AS own {joins}
         WHERE {is_number}",
        labels,
        raw_amount,
        unit,
        id = Column::SpanIdHex,
        step,
        columns = Sql::join(" ", columns),
        spans = current(matching),
        joins = Sql::join(" ", joins),
        is_number,
    )
}

/// A whole query with a row for each attribute of a span and of its resource, and for its name, status,
/// kind and status message: `is_selected`, `step`, and a `pair` of the field's name and its coded value.
pub fn field_pairs(matching: &Predicate, selected: &Predicate, step: &Sql) -> Sql {
    let pairs = |prefix: &str, pairs: Sql, codes: Sql| {
        sql!(
            "arrayMap((it, place) -> (concat({prefix}, it.1), concat(substring({codes}, place, 1), leftUTF8(it.2, {most}))),
                {pairs}, arrayEnumerate({pairs}))",
            prefix,
            codes = sql!("CAST({it}, 'String')", it = outer_codes(&codes)),
            most = MAX_VALUE_CHARS,
            pairs,
        )
    };
    let intrinsics = [
        ("name", Column::Name),
        ("status", Column::Status),
        ("kind", Column::Kind),
        ("statusMessage", Column::StatusMessage),
    ];
    sql!(
        "SELECT toBool(ifNull({selected}, 0)) AS is_selected, {step} AS step,
            arrayJoin(arrayConcat({intrinsics}, {own}, {inherited})) AS pair
         FROM {spans}",
        selected = truth(selected),
        step,
        intrinsics =
            Vec::from(intrinsics.map(|(name, column)| (name, coded(&Stored::Column(column))))),
        own = pairs(
            "span.",
            own_pairs(&sql!("1"), Reach::Bytes(4 * MAX_VALUE_CHARS)),
            sql!("attribute_types")
        ),
        inherited = pairs(
            "resource.",
            sql!("JSONExtractKeysAndValues(CAST(resource, 'String'), 'attributes', 'String')"),
            sql!("JSONExtractString(resource, 'types')"),
        ),
        spans = current(matching),
    )
}
