//! The views that people and other tools query.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope};
use opentelemetry_proto::tonic::trace::v1::Status;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use serde_json::{Value, json};

use crate::harness::otlp::{Any, START, Span, attribute, export, failure, span, text, trace_id};
use crate::harness::{Server, Setup};

async fn row(server: &Server, query: &str) -> Value {
    serde_json::from_str(&server.sql(&format!("{query} FORMAT JSONEachRow")).await).unwrap()
}

async fn with_a_full_span() -> Server {
    let server = Server::start().await;
    let list = Any::ArrayValue(ArrayValue {
        values: vec![AnyValue {
            value: Some(Any::IntValue(1)),
        }],
    });
    let mut export = export([Span {
        parent_span_id: vec![0xab; 8],
        trace_state: "a=b".into(),
        kind: 2,
        status: Some(failure("no")),
        attributes: vec![
            attribute("list", list),
            attribute("n", Any::IntValue(5)),
            text("s", "5"),
        ],
        events: vec![Event {
            time_unix_nano: START + 1,
            name: "e".into(),
            attributes: vec![attribute("ok", Any::BoolValue(true))],
            dropped_attributes_count: 0,
        }],
        links: vec![Link {
            trace_id: vec![7; 16],
            span_id: vec![8; 8],
            ..Link::default()
        }],
        dropped_events_count: 3,
        ..span(1, 2)
    }]);
    let scope = InstrumentationScope {
        name: "lib".into(),
        version: "1".into(),
        ..InstrumentationScope::default()
    };
    export.resource_spans[0].scope_spans[0].scope = Some(scope);
    server.send(&export).await;
    server.spans_stored().await;
    server
}

#[tokio::test]
async fn otel_traces_has_the_collectors_shape() {
    let server = with_a_full_span().await;
    // As Grafana's plugin looks a trace up.
    let query = format!(
        "WITH '{}' AS trace_id,
            (SELECT min(Start) FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS trace_start,
            (SELECT max(End) + 1 FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS trace_end
         SELECT * FROM otel_traces WHERE TraceId = trace_id AND Timestamp >= trace_start AND Timestamp <= trace_end",
        trace_id(1)
    );
    let expected = json!({
        "Timestamp": "2026-01-01 00:00:00.000000000", "TraceId": trace_id(1), "SpanId": "0000000000000002",
        "ParentSpanId": "ab".repeat(8), "TraceState": "a=b", "SpanName": "span 2", "SpanKind": "Server",
        "ServiceName": "shop", "ResourceAttributes": {"service.name": "shop"}, "ScopeName": "lib",
        "ScopeVersion": "1", "SpanAttributes": {"list": "[1]", "n": "5", "s": "5"}, "Duration": 1_000_000,
        "StatusCode": "Error", "StatusMessage": "no",
        "Events.Timestamp": ["2026-01-01 00:00:00.000000001"], "Events.Name": ["e"], "Events.Attributes": [{"ok": "true"}],
        "Links.TraceId": ["07".repeat(16)], "Links.SpanId": ["08".repeat(8)], "Links.TraceState": [""], "Links.Attributes": [{}],
    });
    assert_eq!(row(&server, &query).await, expected);
    let nested = "SELECT arrayMap((name, fields) -> name || fields['ok'], Events.Name, Events.Attributes) FROM otel_traces";
    assert_eq!(server.sql(nested).await, "['etrue']");
}

#[tokio::test]
async fn mastra_traces_has_every_column_and_its_own_numbers() {
    let server = with_a_full_span().await;
    let mut found = row(
        &server,
        "SELECT * EXCEPT createdAt, createdAt > now() - 600 AS recent FROM mastra_traces",
    )
    .await;
    for column in ["attributes", "status", "events", "links", "other"] {
        found[column] = serde_json::from_str(found[column].as_str().unwrap()).unwrap();
    }
    let expected = json!({
        "id": "0000000000000002", "parentSpanId": "ab".repeat(8), "name": "span 2", "traceId": trace_id(1),
        "scope": "lib", "kind": 2, "attributes": {"list": [1], "n": 5, "s": "5"},
        "status": {"code": 1, "message": "no"},
        "events": [{"name": "e", "timeUnixNano": "1767225600000000001", "attributes": {"ok": true}}],
        "links": [{"traceId": "07".repeat(16), "spanId": "08".repeat(8), "attributes": {}}],
        "other": {"droppedAttributesCount": 0, "droppedEventsCount": 3, "droppedLinksCount": 0,
            "instrumentationLibrary": "lib", "traceState": "a=b", "flags": 0},
        "startTime": START, "endTime": START + 1_000_000, "recent": 1,
    });
    assert_eq!(found, expected);

    let numbered = |number: i32| Span {
        kind: number,
        status: Some(Status {
            code: number % 3,
            message: String::new(),
        }),
        ..span(2, number as u64)
    };
    server.send(&export((1..=5).map(numbered))).await;
    server.spans_stored().await;
    let numbers = "SELECT kind, JSONExtractInt(status, 'code') FROM mastra_traces WHERE parentSpanId IS NULL ORDER BY id FORMAT Values";
    assert_eq!(server.sql(numbers).await, "(0,2),(2,1),(1,0),(3,2),(4,1)");
}

#[tokio::test]
async fn an_attribute_uses_its_index_in_sql() {
    check_indexes(Setup::shared().await).await;
}

#[tokio::test]
async fn an_attribute_uses_it_on_two_shards() {
    check_indexes(Setup::sharded().await).await;
}

async fn check_indexes(setup: Setup) {
    let server = setup.start().await;
    let numbered = |number: u64| Span {
        attributes: vec![text("order", number.to_string())],
        ..span(number.into(), 1)
    };
    server.send(&export((1..=30_000).map(numbered))).await;
    server.spans_stored().await;
    for (view, column) in [("spans", "attributes"), ("otel_traces", "SpanAttributes")] {
        let bounded = format!(
            "SELECT count() FROM {view} WHERE {column}['order'] = '777' \
             SETTINGS max_rows_to_read = 10000, use_skip_indexes_on_data_read = 0"
        );
        assert_eq!(server.sql(&bounded).await, "1");
    }
}

#[tokio::test]
async fn every_query_of_the_manual_finds_something_in_the_demo() {
    check_manual(Setup::embedded()).await;
}

#[tokio::test]
async fn every_query_of_the_manual_does_on_two_shards() {
    check_manual(Setup::sharded().await).await;
}

crate::on_other_versions!(every_query_of_the_manual_does, check_manual);

async fn check_manual(setup: Setup) {
    let server = setup.start().await;
    server.cli(&["demo"]).await;
    let newest = server.json("/api/v1/traces?limit=1").await["traces"][0]["traceId"].take();
    let manual = include_str!("../../../docs/sql.md");
    let manual = manual.replace("4bf92f3577b34da6a3ce929d0e0e4736", newest.as_str().unwrap());
    let queries = Vec::from_iter(
        manual
            .split("```sql\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap()),
    );
    assert!(queries.len() >= 12);
    for query in queries {
        assert_ne!(server.sql(query).await, "", "{query}");
    }
    let columns = "SELECT DISTINCT name FROM system.columns WHERE table IN ('spans', 'model_usage', 'mastra_traces')";
    for column in server.sql(columns).await.lines() {
        assert!(
            manual.contains(&format!("`{column}`")),
            "docs/sql.md lacks {column}"
        );
    }
}

#[tokio::test]
async fn the_manual_finds_a_repeated_query_under_either_convention() {
    let server = Server::start().await;
    let queries = |trace, key: &'static str, texts: [&'static str; 3]| {
        (1..).zip(texts).map(move |(id, query)| Span {
            name: "SELECT".into(),
            attributes: vec![text(key, query)],
            ..span(trace, id)
        })
    };
    let spans = queries(1, "db.query.text", ["new"; 3])
        .chain(queries(2, "db.statement", ["old"; 3]))
        .chain(queries(3, "db.statement", ["a", "b", "c"]));
    server.send(&export(spans)).await;
    server.spans_stored().await;
    let manual = include_str!("../../../docs/sql.md");
    let (_, rest) = manual
        .split_once("Traces that repeat one query:\n\n```sql\n")
        .unwrap();
    let found = server.sql(rest.split("```").next().unwrap()).await;
    let mut found = Vec::from_iter(found.lines());
    found.sort_unstable();
    assert_eq!(
        found,
        [
            format!("{}\tnew\t3", trace_id(1)),
            format!("{}\told\t3", trace_id(2))
        ]
    );
}

#[tokio::test]
async fn a_bound_of_whole_seconds_keeps_the_spans_of_its_last_second() {
    let server = Server::start().await;
    let second = START / 1_000_000_000 + 7;
    let start = second * 1_000_000_000 + 500_000_000;
    let call = Span {
        start_time_unix_nano: start,
        end_time_unix_nano: start + 1,
        attributes: vec![attribute("gen_ai.usage.input_tokens", Any::IntValue(5))],
        ..span(1, 1)
    };
    server.send(&export([call])).await;
    server.spans_stored().await;
    let (since, until) = (second, second + 1);
    // The engine's profile turns this off, and a user's own server has it on.
    let pruning = "SETTINGS use_statistics_for_part_pruning = 1";
    for _merged in [false, true] {
        for rows in [
            format!("spans WHERE start_time < toDateTime({until})"),
            format!("spans WHERE start_time > toDateTime({since})"),
            format!("model_usage_between(since = {since}, until = {until})"),
        ] {
            let count = format!("SELECT count() FROM {rows} {pruning}");
            assert_eq!(server.sql(&count).await, "1", "{rows}");
        }
        server.sql("OPTIMIZE TABLE span_rows FINAL").await;
    }
}
