//! A trace by its id: the API's three forms, the terminal, and SQL.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::otlp::{self, Any, START, Span, attribute, export, span, text, trace_id};
use crate::harness::{Server, Setup, run};

const DAY: u64 = 86_400_000_000_000;

fn child(trace: u128, id: u64, parent: u64) -> Span {
    let parent_span_id = parent.to_be_bytes().into();
    Span {
        parent_span_id,
        ..span(trace, id)
    }
}

#[tokio::test]
async fn the_flat_form_is_readable_and_rounds_nothing() {
    // No batch would go for an hour, so only the read can have hurried it.
    let server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    let attributes = vec![
        text("http.route", "/cart"),
        attribute("small", Any::IntValue(-7)),
        attribute("large", Any::IntValue(9_007_199_254_740_993)),
        attribute("nan", Any::DoubleValue(f64::NAN)),
    ];
    server
        .send(&export([Span {
            attributes,
            kind: 2,
            ..child(0xab, 2, 1)
        }]))
        .await;

    let trace = server
        .json(&format!("/api/v1/traces/{}", trace_id(0xab).to_uppercase()))
        .await;
    let expected = json!({"traceId": trace_id(0xab), "spans": [{
        "traceId": trace_id(0xab), "spanId": "0000000000000002", "parentSpanId": "0000000000000001",
        "name": "span 2", "service": "shop", "kind": "server", "status": "unset",
        "statusMessage": "", "startTime": "2026-01-01T00:00:00Z",
        "endTime": "2026-01-01T00:00:00.001Z", "startTimeUnixNano": "1767225600000000000",
        "endTimeUnixNano": "1767225600001000000", "durationMs": 1.0,
        "attributes": {"http.route": "/cart", "small": -7, "large": "9007199254740993", "nan": "NaN"},
        "resource": {"service.name": "shop"}, "scope": {"name": "", "version": "", "attributes": {}},
        "events": [], "links": [], "traceState": "", "flags": 0,
    }]});
    assert_eq!(trace, expected);

    let otlp = server
        .json(&format!("/api/v1/traces/{}?format=otlp", trace_id(0xab)))
        .await;
    let attributes = &otlp["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"];
    assert_eq!(
        attributes[2]["value"],
        json!({"intValue": "9007199254740993"})
    );
    assert_eq!(attributes[3]["value"], json!({"doubleValue": "NaN"}));
    let exact = "SELECT count() FROM spans WHERE attributes['large'] = '9007199254740993'";
    assert_eq!(server.sql(exact).await, "1");
}

#[tokio::test]
async fn unknown_and_malformed_ids_are_problems_that_name_the_field() {
    let server = Server::start().await;
    for (id, status, field) in [
        (trace_id(1), 404, Value::Null),
        (trace_id(0), 400, json!("traceId")),
        ("nonsense".into(), 400, json!("traceId")),
        ("'%20OR%201=1%20--".into(), 400, json!("traceId")),
        (format!("{}?format=xml", trace_id(1)), 400, json!("format")),
    ] {
        let response = server.get(&format!("/api/v1/traces/{id}")).await;
        assert_eq!(response.status(), status, "{id}");
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json"
        );
        assert_eq!(response.json::<Value>().await.unwrap()["field"], field);
    }
}

#[tokio::test]
async fn a_resent_span_shows_once_before_and_after_merges_and_across_days() {
    let server = Server::start().await;
    server.sql("SYSTEM STOP MERGES span_rows").await;
    let named = |name: &str, id| Span {
        name: name.into(),
        ..span(1, id)
    };
    server.send(&export([named("first", 1)])).await;
    assert_eq!(server.spans(1).await.len(), 1);
    server.sql("INSERT INTO span_rows SELECT * REPLACE (received_day - 1 AS received_day, version - 86400000000 AS version) FROM span_rows").await;
    server.sql("INSERT INTO trace_index SELECT * REPLACE (received_day - 1 AS received_day) FROM trace_index").await;
    server
        .send(&export([
            named("second", 1),
            named("other", 2),
            named("third", 1),
        ]))
        .await;
    // A copy from while the span was still running never replaces the ended one.
    server
        .send(&export([Span {
            end_time_unix_nano: 0,
            ..named("running", 1)
        }]))
        .await;

    for then in [
        "SYSTEM START MERGES span_rows",
        "OPTIMIZE TABLE span_rows FINAL",
        "SELECT 1",
    ] {
        let names = Vec::from_iter(server.spans(1).await.into_iter().map(|span| span.name));
        assert_eq!(names, ["third", "other"]);
        assert_eq!(
            server.sql("SELECT name FROM spans ORDER BY span_id").await,
            "third\nother"
        );
        assert_eq!(
            server
                .sql("SELECT count() FROM spans WHERE name = 'first'")
                .await,
            "0"
        );
        server.sql(then).await;
    }
}

#[tokio::test]
async fn wild_clocks_make_one_part_and_lose_nothing() {
    let server = Server::start().await;
    let timed = |id, start, end| Span {
        start_time_unix_nano: start,
        end_time_unix_nano: end,
        ..span(1, id)
    };
    let mut sent = Vec::from_iter((1..=101).map(|day| timed(day, START - day * DAY, START)));
    sent.extend([
        timed(102, 0, 5),
        timed(103, u64::MAX, u64::MAX),
        timed(104, 1, u64::MAX),
    ]);
    sent.extend([timed(105, START, START - 1), timed(106, START, 0)]);
    assert_eq!(
        server.send(&export(sent.clone())).await.partial_success,
        None
    );

    let mut found = server.spans(1).await;
    found.sort_by(|a, b| a.span_id.cmp(&b.span_id));
    let times = |span: &Span| (span.start_time_unix_nano, span.end_time_unix_nano);
    assert_eq!(
        Vec::from_iter(found.iter().map(times)),
        Vec::from_iter(sent.iter().map(times))
    );
    assert_eq!(
        server
            .sql("SELECT uniqExact(_part), count() FROM span_rows")
            .await,
        "1\t106"
    );
    let backwards = "SELECT duration_ns FROM spans WHERE name IN ('span 105', 'span 106')";
    assert_eq!(server.sql(backwards).await, "0\n0");
}

#[tokio::test]
async fn a_lookup_reads_the_same_few_granules_in_a_store_ten_times_the_size() {
    let server = Server::start().await;
    server.sql("SYSTEM STOP MERGES span_rows").await;
    let mut rng = fastrand::Rng::with_seed(1);
    let wanted = rng.u128(..);
    server
        .send(&export((1..=5).map(|id| span(wanted, id))))
        .await;
    let id = trace_id(wanted);
    for batches in [1, 9] {
        for _ in 0..batches {
            server
                .send(&export((0..5000).map(|_| span(rng.u128(..), 1))))
                .await;
            server.spans_stored().await;
        }
        assert_eq!(server.spans(wanted).await.len(), 5);
        for (view, column) in [
            ("spans", "trace_id"),
            ("otel_traces", "TraceId"),
            ("mastra_traces", "traceId"),
        ] {
            let bounded = format!(
                "SELECT count() FROM (SELECT * FROM {view} WHERE {column} = '{id}') \
                 SETTINGS max_rows_to_read = 12000, use_skip_indexes_on_data_read = 0"
            );
            assert_eq!(server.sql(&bounded).await, "5");
        }
    }
}

#[tokio::test]
async fn a_trace_of_a_hundred_thousand_spans_comes_back_whole() {
    let server = Server::start().await;
    for first in (1..=100_000).step_by(20_000) {
        server
            .send(&export(
                (first..first + 20_000).map(|id| child(7, id, id / 2)),
            ))
            .await;
    }
    let ids = server.spans(7).await.into_iter().map(|span| span.span_id);
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(ids).len(),
        100_000
    );
}

#[tokio::test]
async fn a_deleted_trace_stays_deleted_through_a_resend_and_a_crash() {
    let mut server = Server::start().await;
    server.send(&export([span(1, 1), span(2, 1)])).await;
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{}", trace_id(1)));
    assert_eq!(delete.send().await.unwrap().status(), 204);
    server.send(&export([span(1, 1), span(1, 2)])).await;
    server.crash_and_restart().await;

    assert_eq!(
        (server.spans(1).await.len(), server.spans(2).await.len()),
        (0, 1)
    );
    for query in [
        "SELECT trace_id FROM spans",
        "SELECT TraceId FROM otel_traces_trace_id_ts",
    ] {
        assert_eq!(server.sql(query).await, trace_id(2));
    }
}

#[tokio::test]
async fn the_waterfall_draws_orphans_and_cycles_and_prints_no_control_characters() {
    let server = Server::start().await;
    let failed = Span {
        name: "pay\x1b[2J\n".into(),
        status: Some(otlp::failure("card declined")),
        ..child(1, 3, 2)
    };
    let spans = [
        span(1, 1),
        child(1, 2, 1),
        failed,
        child(1, 4, 99),
        child(1, 5, 6),
        child(1, 6, 5),
    ];
    server.send(&export(spans)).await;

    let drawn = server
        .cli(&["trace", &format!("00-{}-00f067aa0ba902b7-01", trace_id(1))])
        .await;
    let labels = drawn
        .lines()
        .filter_map(|line| Some(line.split_once("  shop")?.0.trim_end()));
    let expected = [
        "span 1",
        "└ span 2",
        r"  └ ✗ pay\u{1b}[2J\n",
        "span 4",
        "span 5",
        "└ span 6",
    ];
    assert_eq!(Vec::from_iter(labels), expected);
    assert!(drawn.contains("6 span(s), 1 error(s), 1.00 ms") && drawn.contains("card declined"));

    let unknown = run(server.client(&["trace", &trace_id(2)])).await;
    assert!(!unknown.status.success());
    assert!(String::from_utf8_lossy(&unknown.stderr).contains("no trace has the id"));
}
