//! Traces with values of every type, in every place that a query can read.

use std::collections::BTreeMap;

use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList,
};
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Status};

use crate::harness::otlp::{self, Any, START, attribute, of_service, text};

pub const MILLI: u64 = 1_000_000;
pub const MINUTE: u64 = 60_000 * MILLI;
pub const KEYS: [&str; 3] = ["a", "b", "c d"];
pub const TEXTS: [&str; 8] = ["x", "xy", "y\n\"é", "", "2", "true", "[\"x\"]", "X"];
pub const NAMES: [&str; 3] = ["get", "put", "get {id}"];
pub const SERVICES: [&str; 2] = ["cart", "pay"];
/// A thousand tokens in cost 1, and a thousand out 2. The model `free` has no price.
pub const PRICES: &str = "[[prices]]\nmodel = 'paid'\ninput = 1000\noutput = 2000";

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Nil,
    Text(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    /// A status or a kind.
    Word(&'static str),
    List(Vec<Datum>),
    Map(Box<Datum>),
}

pub type Attributes = BTreeMap<&'static str, Datum>;

#[derive(Clone)]
pub struct Span {
    pub id: u64,
    pub parent: u64,
    pub start: u64,
    pub duration: u64,
    pub service: &'static str,
    pub name: &'static str,
    pub kind: usize,
    pub status: usize,
    pub own: Attributes,
    pub resource: Attributes,
    pub scope: Attributes,
    /// With their names. The first is a millisecond after the start, and the next two.
    pub events: Vec<(&'static str, Attributes)>,
    /// To the span with the same id as this one's parent.
    pub link: Option<Attributes>,
    pub user: Option<&'static str>,
    /// A model, and tokens in and out. Only leaves are calls, so all of them count.
    pub call: Option<(&'static str, i64, i64)>,
}

#[derive(Clone)]
pub struct Trace {
    pub id: u128,
    /// By start.
    pub spans: Vec<Span>,
    pub scores: Vec<(&'static str, f64)>,
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn scalar(rng: &mut Rng) -> Datum {
    match rng.u8(..8) {
        0..3 => Datum::Text(pick(rng, &TEXTS).into()),
        3..6 => Datum::Int(rng.i64(-1..5)),
        6 => Datum::Float(pick(rng, &[0.5, 2.0, -1.25, 0.0])),
        _ => Datum::Bool(rng.bool()),
    }
}

fn datum(rng: &mut Rng) -> Datum {
    match rng.u8(..12) {
        0 | 1 => Datum::List((0..rng.usize(..3)).map(|_| datum(rng)).collect()),
        2 => Datum::Map(Box::new(datum(rng))),
        _ => scalar(rng),
    }
}

fn attributes(rng: &mut Rng, percent: u8) -> Attributes {
    let maybe = |key| (rng.u8(..100) < percent).then(|| (key, datum(rng)));
    KEYS.into_iter().filter_map(maybe).collect()
}

impl Span {
    /// With new values for all but its place and its call.
    pub fn varied(&self, rng: &mut Rng) -> Self {
        Self {
            duration: rng.u64(..20) * 10 * MILLI,
            service: pick(rng, &SERVICES),
            name: pick(rng, &NAMES),
            kind: rng.usize(1..4),
            status: rng.usize(..3),
            own: attributes(rng, 70),
            resource: attributes(rng, 50),
            scope: attributes(rng, 30),
            events: Vec::from_iter(
                (0..rng.usize(..3)).map(|_| (pick(rng, &NAMES), attributes(rng, 50))),
            ),
            link: (self.parent != 0 && rng.bool()).then(|| attributes(rng, 50)),
            ..self.clone()
        }
    }

    pub fn otlp(&self, trace: u128) -> ResourceSpans {
        let events = self
            .events
            .iter()
            .zip(1..)
            .map(|((name, it), number)| Event {
                time_unix_nano: self.start + number * MILLI,
                name: (*name).into(),
                attributes: pairs(it),
                ..Event::default()
            });
        let links = self.link.iter().map(|it| Link {
            trace_id: trace.to_be_bytes().into(),
            span_id: self.parent.to_be_bytes().into(),
            attributes: pairs(it),
            ..Link::default()
        });
        let mut own = pairs(&self.own);
        own.extend(self.user.map(|user| text("user.id", user)));
        if let Some((model, input, output)) = self.call {
            own.push(text("gen_ai.request.model", model));
            own.push(attribute("gen_ai.usage.input_tokens", Any::IntValue(input)));
            own.push(attribute(
                "gen_ai.usage.output_tokens",
                Any::IntValue(output),
            ));
        }
        let span = otlp::Span {
            parent_span_id: self.parent.to_be_bytes().into(),
            name: self.name.into(),
            kind: self.kind as i32,
            status: Some(Status {
                code: self.status as i32,
                message: String::new(),
            }),
            start_time_unix_nano: self.start,
            end_time_unix_nano: self.start + self.duration,
            attributes: own,
            events: events.collect(),
            links: links.collect(),
            ..otlp::span(trace, self.id)
        };
        let mut group = of_service(self.service, vec![span]);
        group
            .resource
            .as_mut()
            .unwrap()
            .attributes
            .extend(pairs(&self.resource));
        group.scope_spans[0].scope = Some(InstrumentationScope {
            name: self.name.into(),
            attributes: pairs(&self.scope),
            ..InstrumentationScope::default()
        });
        group
    }
}

fn pairs(attributes: &Attributes) -> Vec<KeyValue> {
    attributes
        .iter()
        .map(|(key, value)| attribute(key, any(value)))
        .collect()
}

fn any(datum: &Datum) -> Any {
    match datum {
        Datum::Text(text) => Any::StringValue(text.clone()),
        Datum::Int(whole) => Any::IntValue(*whole),
        Datum::Float(number) => Any::DoubleValue(*number),
        Datum::Bool(flag) => Any::BoolValue(*flag),
        Datum::List(items) => Any::ArrayValue(ArrayValue {
            values: Vec::from_iter(items.iter().map(|it| AnyValue {
                value: Some(any(it)),
            })),
        }),
        Datum::Map(member) => Any::KvlistValue(KeyValueList {
            values: vec![attribute("a", any(member))],
        }),
        Datum::Nil | Datum::Word(_) => unreachable!("no attribute is that"),
    }
}

/// Over half an hour. Some go on for hours, some have two roots, and some lack spans.
pub fn random_trace(rng: &mut Rng, id: u128) -> Trace {
    let start = START + 180 * MINUTE + rng.u64(..30) * MINUTE;
    let length = pick(
        rng,
        &[MILLI, 500 * MILLI, 500 * MILLI, 10 * MINUTE, 150 * MINUTE],
    );
    let parents = Vec::from_iter((0..rng.u64(1..10)).map(|at| {
        if at == 0 || rng.u8(..20) == 0 {
            0
        } else {
            rng.u64(1..=at)
        }
    }));
    let mut spans = Vec::new();
    for (id, parent) in (1..).zip(parents.iter().copied()) {
        let is_call = !parents.contains(&id) && rng.u8(..3) == 0;
        let blank = Span {
            id,
            parent,
            start: if id == 1 {
                start
            } else {
                start + rng.u64(..length)
            },
            duration: 0,
            service: "",
            name: "",
            kind: 0,
            status: 0,
            own: Attributes::new(),
            resource: Attributes::new(),
            scope: Attributes::new(),
            events: Vec::new(),
            link: None,
            user: (rng.u8(..6) == 0).then(|| pick(rng, &["x", "xy"])),
            // No two calls of a trace have the same tokens, or one would be taken for an echo.
            call: is_call.then(|| {
                (
                    pick(rng, &["paid", "paid", "free"]),
                    125 * id as i64,
                    250 * rng.i64(0..4),
                )
            }),
        };
        if parents.len() == 1 || rng.u8(..12) > 0 {
            spans.push(blank.varied(rng));
        }
    }
    spans.sort_by_key(|span| (span.start, span.id));
    let scores =
        (0..rng.usize(..3)).map(|_| (pick(rng, &["tone", "facts"]), f64::from(rng.u8(..5)) / 4.0));
    Trace {
        id,
        spans,
        scores: scores.collect(),
    }
}
