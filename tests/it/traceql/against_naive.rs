//! Seeded random queries on random traces, some of whose spans were replaced and some deleted.

use std::cmp::Reverse;

use fastrand::Rng;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use super::naive::{Set, View};
use super::query;
use super::random_queries::{Stage, pipeline};
use super::random_traces::{MINUTE, PRICES, Span, Trace, pick, random_trace};
use crate::harness::otlp::{Export, START, trace_id};
use crate::harness::{Server, Setup};
use crate::queries::search_all;

const RANGE: (u64, u64) = (START + 185 * MINUTE, START + 200 * MINUTE);

#[tokio::test]
async fn queries_give_what_a_naive_evaluator_does() {
    // More of them: TRACEQL_QUERIES=5000.
    let count = std::env::var("TRACEQL_QUERIES").map_or(120, |it| it.parse().unwrap());
    compare(Setup::shared().await, 0..count).await;
}

#[tokio::test]
async fn queries_give_the_same_on_two_shards() {
    compare(Setup::sharded().await, 1000..1030).await;
}

crate::on_other_versions!(queries_give_the_same, |setup| compare(setup, 2000..2030));

async fn compare(setup: Setup, seeds: std::ops::Range<u64>) {
    let server = setup.config(PRICES).start().await;
    let traces = fill(&server).await;
    let checks = stream::iter(seeds.clone()).map(|seed| check(&server, &traces, seed));
    let found: Vec<usize> = checks.buffer_unordered(2).collect().await;
    let telling = found
        .iter()
        .filter(|count| (1..traces.len()).contains(count))
        .count();
    assert!(
        telling * 3 > seeds.count(),
        "only {telling} queries told traces apart"
    );
}

async fn fill(server: &Server) -> Vec<Trace> {
    server
        .on_storage("span_rows", "SYSTEM STOP MERGES {}")
        .await;
    let mut rng = Rng::with_seed(7);
    let mut traces = Vec::from_iter((1..=50).map(|id| random_trace(&mut rng, id)));
    traces.retain(|trace| !trace.spans.is_empty());
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for trace in &mut traces {
        for span in &mut trace.spans {
            first.push(span.otlp(trace.id));
            if rng.u8(..5) == 0 {
                *span = span.varied(&mut rng);
                again.push(span.otlp(trace.id));
            }
        }
        for (number, (scorer, score)) in trace.scores.iter().enumerate() {
            let fields = json!({"scorerId": scorer, "runId": "run", "score": score, "traceId": trace_id(trace.id)});
            server
                .done(&format!("PUT /scores/{}-{number}", trace.id), fields)
                .await;
        }
    }
    for resource_spans in [first, again] {
        server.send(&Export { resource_spans }).await;
        server.spans_stored().await;
    }
    for trace in traces.drain(..2) {
        let delete = server.request(
            Method::DELETE,
            &format!("/api/v1/traces/{}", trace_id(trace.id)),
        );
        assert_eq!(delete.send().await.unwrap().status(), 204);
    }
    traces
}

/// What goes with a query.
struct Asked {
    range: Option<(u64, u64)>,
    service: Option<&'static str>,
    order: &'static str,
}

/// Returns how many traces were found.
async fn check(server: &Server, traces: &[Trace], seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let stage = pipeline(&mut rng, 2);
    let asked = Asked {
        range: rng.bool().then_some(RANGE),
        service: (rng.u8(..4) == 0).then_some("pay"),
        order: pick(&mut rng, &["start", "start", "duration", "tokens", "cost"]),
    };
    let mut parameters = format!(
        "{}&service={}",
        query(&stage.0),
        asked.service.unwrap_or_default()
    );
    if let Some((from, to)) = asked.range {
        parameters += &format!("&from={from}&to={to}");
    }
    let mut expected = Vec::from_iter(
        traces
            .iter()
            .filter_map(|trace| result(trace, &stage, &asked)),
    );
    let search = format!("{parameters}&spansPerSet=100&orderBy={}", asked.order);
    let found = search_all(server, &search, pick(&mut rng, &[9, 100, 100])).await;
    let mut found = Vec::from_iter(found.iter().map(outline));
    // Where every span matches, the order is by the trace's duration, which has a test of its own.
    let spans: u64 = expected
        .iter()
        .map(|(_, it)| it["count"].as_u64().unwrap())
        .sum();
    let in_range = |span: &&Span| {
        asked
            .range
            .is_none_or(|(from, to)| (from..to).contains(&span.start))
    };
    if asked.order == "duration"
        && spans
            == traces
                .iter()
                .flat_map(|it| &it.spans)
                .filter(in_range)
                .count() as u64
    {
        expected.iter_mut().for_each(|(place, _)| place.0 = 0);
        found.sort_by_key(|it| Reverse(it["trace"].to_string()));
    }
    expected.sort_by_key(|(place, _)| Reverse(*place));
    let about = format!("seed {seed}, by {}: {}", asked.order, stage.0);
    for (at, (_, expected)) in expected.iter().enumerate() {
        assert_eq!(found.get(at), Some(expected), "{about}");
    }
    assert_eq!(found.get(expected.len()), None, "{about}");
    let stats = server.json(&format!("/api/v1/stats?{parameters}")).await;
    assert_eq!(stats["total"]["spanCount"], spans, "{about}");
    found.len()
}

/// Its place in the order, and its [`outline`].
fn result(whole: &Trace, (_, run): &Stage, asked: &Asked) -> Option<((u64, u128), Value)> {
    let is_within = |span: &Span, margin| {
        asked
            .range
            .is_none_or(|(from, to)| (from - margin..to + margin).contains(&span.start))
    };
    let spans = Vec::from_iter(
        whole
            .spans
            .iter()
            .filter(|span| is_within(span, 60 * MINUTE)),
    );
    let view = View { whole, spans };
    let is_wanted = |id: &u64| {
        let span = view.span(*id);
        is_within(span, 0) && asked.service.is_none_or(|it| it == span.service)
    };
    let sets = run(&view, &view.spans.iter().map(|span| span.id).collect()).into_iter();
    let sets = sets.map(|set| Set::from_iter(set.into_iter().filter(is_wanted)));
    let mut sets = Vec::from_iter(sets.filter(|set| !set.is_empty()));
    sets.sort();
    let all = Set::from_iter(sets.iter().flatten().copied());
    let longest = all
        .iter()
        .map(|id| view.span(*id))
        .min_by_key(|it| (Reverse(it.duration), it.id))?;
    let rank = match asked.order {
        "start" => whole.spans[0].start,
        "duration" => longest.duration,
        "tokens" => view.tokens().unwrap_or(0) as u64,
        _ => (view.cost().unwrap_or(0.0) * 1000.0) as u64,
    };
    let outline = json!({"trace": trace_id(whole.id), "count": all.len(), "longest": longest.id, "sets": sets});
    Some(((rank, whole.id), outline))
}

fn outline(trace: &Value) -> Value {
    let id = |span: &Value| u64::from_str_radix(span["spanId"].as_str().unwrap(), 16).unwrap();
    let sets = trace["spanSets"].as_array().unwrap().iter();
    let mut sets = Vec::from_iter(
        sets.map(|set| Set::from_iter(set["spans"].as_array().unwrap().iter().map(id))),
    );
    sets.sort();
    json!({"trace": trace["traceId"], "count": trace["matchedSpanCount"], "longest": id(&trace["matchedSpan"]), "sets": sets})
}
