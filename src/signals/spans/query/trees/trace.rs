//! One trace as a tree, with what ClickHouse said of its spans.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Deserialize;

use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::query::plan::{Program, measure_of, scorer_of};
use crate::signals::spans::query::predicate::Measure;
use crate::signals::spans::query::source::decode;
use crate::support::tree;
use crate::traceql::{Field, Intrinsic, Value};

const NO_PARENT: SpanId = [0; 8];

#[derive(clickhouse::Row, Deserialize)]
pub struct Row {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub parent_span_id: SpanId,
    pub start_time: i64,
    pub duration_ns: u64,
    pub service: String,
    pub name: String,
    pub version: u64,
    pub span_key: u64,
    /// For each of the program's tests.
    pub passed: Vec<u8>,
    /// For each of the program's fields.
    pub coded: Vec<String>,
}

#[derive(clickhouse::Row, Deserialize)]
pub struct Call {
    pub trace_id: TraceId,
    /// In hex.
    pub span_id: String,
    pub input: u64,
    pub output: u64,
    pub cost: Option<f64>,
}

/// What a batch of traces has outside the table of spans, as far as the program asks for it.
#[derive(Default)]
pub struct Beside {
    /// By trace, and then by span.
    pub calls: HashMap<TraceId, HashMap<String, Vec<Call>>>,
    /// By the number of the program's field.
    pub scores: HashMap<(usize, TraceId), f64>,
}

pub struct Span<'a> {
    pub row: &'a Row,
    pub parent: Option<usize>,
    /// Its descendants are the spans after it and before this one.
    pub end: usize,
    children: i64,
    /// `nestedSetLeft`, which is 0 for a span that is not below a root.
    left: i64,
}

pub struct Trace<'a> {
    program: &'a Program,
    calls: Option<&'a HashMap<String, Vec<Call>>>,
    /// Depth first, and siblings by their start.
    pub spans: Vec<Span<'a>>,
    /// For each of the program's tests, whether any span passed it.
    pub some_passed: Vec<bool>,
    /// For each of the program's fields, its value if all spans have the same.
    shared: Vec<Option<Value>>,
}

impl Row {
    pub fn start_nanos(&self) -> u64 {
        self.start_time.cast_unsigned()
    }
}

/// Leaves the current copies within the horizon, by trace and then by start.
pub fn keep_visible(rows: &mut Vec<Row>, program: &Program) {
    rows.sort_unstable_by_key(|row| (row.trace_id, row.span_id, Reverse(row.version)));
    rows.dedup_by_key(|row| (row.trace_id, row.span_id));
    let (from, to) = program.horizon.bounds();
    rows.retain(|row| (from..to).contains(&row.start_nanos()));
    rows.sort_unstable_by_key(|row| (row.trace_id, row.start_time, row.span_id));
}

impl<'a> Trace<'a> {
    /// `rows` are of one trace, by start.
    pub fn new(
        trace_id: TraceId,
        rows: &'a [Row],
        program: &'a Program,
        beside: &'a Beside,
    ) -> Self {
        let mut trace = Self {
            program,
            calls: beside.calls.get(&trace_id),
            spans: arrange(rows),
            some_passed: Vec::from_iter(
                (0..program.tests.len()).map(|test| rows.iter().any(|row| row.passed[test] != 0)),
            ),
            shared: Vec::new(),
        };
        for (number, (field, _)) in program.fields.iter().enumerate() {
            let score = || beside.scores.get(&(number, trace_id)).copied();
            let value = match scorer_of(field) {
                Some(_) => Some(score().map_or(Value::Nil, Value::Float)),
                None => trace.of_whole(field, number, rows),
            };
            trace.shared.push(value);
        }
        trace
    }

    fn of_whole(&self, field: &Field, number: usize, rows: &[Row]) -> Option<Value> {
        if let Some((measure, true)) = measure_of(field) {
            return Some(total(
                measure,
                self.calls.into_iter().flat_map(HashMap::values).flatten(),
            ));
        }
        let read = |row: &Row| decode(&row.coded[number]);
        let found = match field {
            Field::Intrinsic(Intrinsic::RootName | Intrinsic::RootService) => rows
                .iter()
                .find(|row| row.parent_span_id == NO_PARENT)
                .map(read),
            Field::Intrinsic(Intrinsic::User | Intrinsic::Conversation) => {
                rows.iter().map(read).find(|value| *value != Value::Nil)
            }
            Field::Intrinsic(Intrinsic::TraceDuration) => {
                let ends = rows
                    .iter()
                    .map(|row| row.start_nanos().saturating_add(row.duration_ns));
                let nanos = ends.max()? - rows.first()?.start_nanos();
                Some(Value::Duration(nanos.try_into().unwrap_or(i64::MAX)))
            }
            _ => return None,
        };
        Some(found.unwrap_or(Value::Nil))
    }

    pub fn value(&self, field: &Field, at: usize) -> Value {
        let Some(number) = self
            .program
            .fields
            .iter()
            .position(|(known, _)| known == field)
        else {
            return Value::Nil;
        };
        if let Some(value) = &self.shared[number] {
            return value.clone();
        }
        let span = &self.spans[at];
        if let Some((measure, _)) = measure_of(field) {
            let calls = self
                .calls
                .and_then(|calls| calls.get(&hex::encode(span.row.span_id)));
            return total(measure, calls.into_iter().flatten());
        }
        Value::Int(match field {
            Field::Intrinsic(Intrinsic::ChildCount) => span.children,
            Field::Intrinsic(Intrinsic::NestedSetLeft) => span.left,
            Field::Intrinsic(Intrinsic::NestedSetRight) if span.left == 0 => 0,
            Field::Intrinsic(Intrinsic::NestedSetRight) => {
                span.left + 2 * (span.end - at) as i64 - 1
            }
            Field::Intrinsic(Intrinsic::NestedSetParent)
                if span.row.parent_span_id == NO_PARENT =>
            {
                -1
            }
            Field::Intrinsic(Intrinsic::NestedSetParent) => {
                span.parent.map_or(0, |it| self.spans[it].left)
            }
            _ => return decode(&span.row.coded[number]),
        })
    }
}

fn arrange(rows: &[Row]) -> Vec<Span<'_>> {
    let parent = |row: &Row| Some(row.parent_span_id).filter(|id| *id != NO_PARENT);
    let links = Vec::from_iter(rows.iter().map(|row| (row.span_id, parent(row))));
    let (mut spans, mut numbered) = (Vec::<Span>::new(), 0);
    for node in tree::order(&links) {
        let row = &rows[node.index];
        let is_rooted = node
            .parent
            .map_or(parent(row).is_none(), |it| spans[it].left > 0);
        // Every span before it was entered, and all but its ancestors were left again.
        let left = if is_rooted {
            2 * numbered - node.depth as i64 + 1
        } else {
            0
        };
        numbered += i64::from(is_rooted);
        spans.push(Span {
            row,
            parent: node.parent,
            end: spans.len() + 1,
            children: 0,
            left,
        });
    }
    for at in (0..spans.len()).rev() {
        if let Some(parent) = spans[at].parent {
            spans[parent].end = spans[parent].end.max(spans[at].end);
            spans[parent].children += 1;
        }
    }
    spans
}

/// Nil without a call, or for a cost, without one that has a price.
fn total<'a>(measure: Measure, calls: impl Iterator<Item = &'a Call>) -> Value {
    let amounts = calls.filter_map(|call| match measure {
        Measure::InputTokens => Some(call.input as f64),
        Measure::OutputTokens => Some(call.output as f64),
        Measure::Tokens => Some((call.input + call.output) as f64),
        Measure::Cost => call.cost,
    });
    match (amounts.reduce(|sum, amount| sum + amount), measure) {
        (None, _) => Value::Nil,
        (Some(cost), Measure::Cost) => Value::Float((cost * 1e10).round() / 1e10),
        (Some(tokens), _) => Value::Int(tokens as i64),
    }
}
