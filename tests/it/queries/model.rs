//! Random traces, and the plain calculation of what the API should say about them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::otlp::{self, Any, Export, START, attribute, failure, of_service, text};

pub const SECOND: u64 = 1_000_000_000;
const SERVICES: [&str; 3] = ["cart", "it's \\ {a:b}", "支付"];

#[derive(Clone)]
pub struct Span {
    pub trace: u128,
    pub id: u64,
    pub parent: u64,
    pub service: &'static str,
    pub name: &'static str,
    pub kind: i32,
    pub failed: bool,
    pub start: u64,
    pub duration: u64,
    pub size: Option<i64>,
    pub note: Option<&'static str>,
    pub model: Option<&'static str>,
    pub agent: Option<&'static str>,
    pub thread: Option<&'static str>,
    pub user: Option<&'static str>,
    /// Input, of which a quarter is cached, and output.
    pub tokens: Option<(u64, u64)>,
}

fn sometimes<T: Copy>(rng: &mut Rng, percent: u8, choices: &[T]) -> Option<T> {
    rng.choice(choices)
        .copied()
        .filter(|_| rng.u8(..100) < percent)
}

impl Span {
    /// With new values for all but its ids and start.
    pub fn varied(&self, rng: &mut Rng) -> Self {
        let tokens = (rng.u8(..100) < 40).then(|| (rng.u64(0..500) * 4, rng.u64(0..300)));
        Self {
            service: SERVICES[rng.usize(..3)],
            name: ["get", "put", "chat"][rng.usize(..3)],
            kind: rng.i32(1..4),
            failed: rng.u8(..100) < 10,
            duration: rng.u64(..2 * SECOND),
            size: sometimes(
                rng,
                50,
                &[-3, 7, 500, 9_007_199_254_740_992, 9_007_199_254_740_993],
            ),
            note: sometimes(rng, 40, &["", "Grüße aus Köln", "50%_off", "a=b"]),
            model: tokens.and(sometimes(rng, 90, &["small", "large-1", "large-2", "free"])),
            agent: sometimes(rng, 20, &["planner", "writer"]),
            thread: sometimes(rng, 15, &["thread/1", "thread/2"]),
            user: sometimes(rng, 15, &["u1", "u2"]),
            tokens,
            ..*self
        }
    }

    fn otlp(&self) -> otlp::Span {
        let texts = [
            ("note", self.note),
            ("gen_ai.request.model", self.model),
            ("gen_ai.agent.name", self.agent),
            ("gen_ai.conversation.id", self.thread),
            ("user.id", self.user),
        ];
        let numbers = [
            ("size", self.size),
            (
                "gen_ai.usage.input_tokens",
                self.tokens.map(|tokens| tokens.0 as i64),
            ),
            (
                "gen_ai.usage.cache_read.input_tokens",
                self.tokens.map(|tokens| tokens.0 as i64 / 4),
            ),
            (
                "gen_ai.usage.output_tokens",
                self.tokens.map(|tokens| tokens.1 as i64),
            ),
        ];
        let texts = texts
            .into_iter()
            .filter_map(|(key, value)| Some(text(key, value?)));
        let numbers = numbers
            .into_iter()
            .filter_map(|(key, value)| Some(attribute(key, Any::IntValue(value?))));
        otlp::Span {
            parent_span_id: self.parent.to_be_bytes().into(),
            name: self.name.into(),
            kind: self.kind,
            status: self.failed.then(|| failure("failed")),
            start_time_unix_nano: self.start,
            end_time_unix_nano: self.start + self.duration,
            attributes: texts.chain(numbers).collect(),
            ..otlp::span(self.trace, self.id)
        }
    }
}

pub fn export(spans: &[Span]) -> Export {
    let resource_spans = spans
        .iter()
        .map(|span| of_service(span.service, vec![span.otlp()]));
    Export {
        resource_spans: resource_spans.collect(),
    }
}

/// Over half an hour. Some start together, some go on for many minutes, and some lack spans.
pub fn random_spans(rng: &mut Rng, traces: usize) -> Vec<Span> {
    let mut spans = Vec::new();
    for _ in 0..traces {
        let (trace, start) = (rng.u128(1..), START + rng.u64(..600) * 3 * SECOND);
        let (length, is_chain) = (
            if rng.u8(..4) == 0 {
                1500 * SECOND
            } else {
                SECOND
            },
            rng.u8(..5) == 0,
        );
        for id in 1..=rng.u64(1..14) {
            let blank = Span {
                trace,
                id,
                parent: if is_chain || id == 1 {
                    id - 1
                } else {
                    rng.u64(1..id)
                },
                start: if id == 1 {
                    start
                } else {
                    start + rng.u64(..length)
                },
                service: "",
                name: "",
                kind: 0,
                failed: false,
                duration: 0,
                size: None,
                note: None,
                model: None,
                agent: None,
                thread: None,
                user: None,
                tokens: None,
            };
            if rng.u8(..100) >= 7 {
                spans.push(blank.varied(rng));
            }
        }
    }
    rng.shuffle(&mut spans);
    spans
}

pub const PRICES: &str = "
    [[prices]]
    model = 'large-2'
    input = 8
    output = 32
    [[prices]]
    model = 'large-*'
    input = 4
    output = 16
    cache_read = 0.5
    [[prices]]
    model = 'small'
    input = 1
    output = 2";

/// At [`PRICES`], and the number of calls that have no price.
pub fn cost(spans: &[&Span]) -> (Option<f64>, usize) {
    let costs = Vec::from_iter(spans.iter().filter_map(|span| {
        let (input, output) = span.tokens?;
        let [plain, cached, out] = match span.model? {
            "large-2" => [8.0, 8.0, 32.0],
            "large-1" => [4.0, 0.5, 16.0],
            "small" => [1.0, 1.0, 2.0],
            _ => return None,
        };
        Some(input as f64 * (0.75 * plain + 0.25 * cached) + output as f64 * out)
    }));
    let sum = (!costs.is_empty()).then(|| costs.iter().sum::<f64>() / 1e6);
    (sum, spans.len() - costs.len())
}

/// The current copy of each span.
#[derive(Default)]
pub struct Model(pub BTreeMap<(u128, u64), Span>);

pub type Matches = Box<dyn Fn(&Model, &Span) -> bool>;

pub fn rfc3339(nanos: u64) -> String {
    let time = chrono::DateTime::from_timestamp_nanos(nanos as i64);
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}

impl Model {
    pub fn trace(&self, trace: u128) -> impl Iterator<Item = &Span> + Clone {
        self.0
            .range((trace, 0)..=(trace, u64::MAX))
            .map(|(_, span)| span)
    }

    pub fn parent(&self, span: &Span) -> Option<&Span> {
        self.0.get(&(span.trace, span.parent))
    }

    fn ancestors(&self, span: &Span) -> impl Iterator<Item = &Span> {
        std::iter::successors(self.parent(span), |span| self.parent(span))
    }

    /// The span's tokens, unless a span below it has any.
    pub fn counted_tokens(&self, span: &Span) -> Option<(u64, u64)> {
        let is_below = |other: &Span| self.ancestors(other).any(|above| above.id == span.id);
        span.tokens.filter(|_| {
            !self
                .trace(span.trace)
                .any(|other| other.tokens.is_some() && is_below(other))
        })
    }

    pub fn agent(&self, span: &Span) -> &'static str {
        span.agent
            .or_else(|| self.ancestors(span).find_map(|above| above.agent))
            .unwrap_or("")
    }

    /// The span's own, or that of the earliest in its trace that has one.
    pub fn in_trace(&self, span: &Span, of: fn(&Span) -> Option<&'static str>) -> &'static str {
        let named = self.trace(span.trace).filter(|other| of(other).is_some());
        of(span)
            .or_else(|| of(named.min_by_key(|other| (other.start, other.id))?))
            .unwrap_or("")
    }

    /// Only a search that `is_filtered` by more than time names the spans that matched.
    pub fn search(&self, matches: &Matches, is_filtered: bool) -> Vec<Value> {
        let start = |trace| self.trace(trace).map(|span| span.start).min().unwrap();
        let found = self.0.values().filter(|span| matches(self, span));
        let found = std::collections::BTreeSet::from_iter(
            found.map(|span| (start(span.trace), span.trace)),
        );
        found
            .into_iter()
            .rev()
            .map(|(start, trace)| {
                let mut summary = self.summary(trace, start);
                let matched = self.trace(trace).filter(|span| is_filtered && matches(self, span));
                if let Some(span) = matched.clone().min_by_key(|it| Reverse(it.duration)) {
                    summary["matchedSpanCount"] = matched.count().into();
                    summary["matchedSpan"] = json!({
                        "spanId": format!("{:016x}", span.id), "service": span.service, "name": span.name,
                        "startTime": rfc3339(span.start), "durationMs": span.duration as f64 / 1e6,
                    });
                }
                summary
            })
            .collect()
    }

    fn summary(&self, trace: u128, start: u64) -> Value {
        let spans = self.trace(trace);
        let tops = spans.clone().filter(|span| self.parent(span).is_none());
        let root = tops
            .min_by_key(|span| (span.parent != 0, span.start))
            .unwrap();
        let end = spans
            .clone()
            .map(|span| span.start + span.duration)
            .max()
            .unwrap();
        let tokens = spans.clone().filter_map(|span| self.counted_tokens(span));
        let calls = Vec::from_iter(
            spans
                .clone()
                .filter(|span| self.counted_tokens(span).is_some()),
        );
        let (cost, unpriced) = cost(&calls);
        json!({
            "cost": cost, "currency": cost.map(|_| "USD"), "unpricedCallCount": unpriced,
            "traceId": otlp::trace_id(trace),
            "rootName": root.name,
            "rootService": root.service,
            "hasRoot": root.parent == 0,
            "startTime": rfc3339(start),
            "durationMs": (end - start) as f64 / 1e6,
            "spanCount": spans.clone().count(),
            "errorCount": spans.clone().filter(|span| span.failed).count(),
            "inputTokens": tokens.clone().map(|tokens| tokens.0).sum::<u64>(),
            "outputTokens": tokens.map(|tokens| tokens.1).sum::<u64>(),
        })
    }

    /// The spans that `key` gives a key, by that key.
    pub fn group<Key: Ord>(&self, key: impl Fn(&Span) -> Option<Key>) -> BTreeMap<Key, Vec<&Span>> {
        let mut groups: BTreeMap<Key, Vec<&Span>> = BTreeMap::new();
        for span in self.0.values() {
            if let Some(key) = key(span) {
                groups.entry(key).or_default().push(span);
            }
        }
        groups
    }
}
