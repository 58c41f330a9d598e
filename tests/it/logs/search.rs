//! `GET /api/v1/logs`, and the views.

use serde_json::Value;

use crate::harness::logs::{LogRecord, in_span, logs_of, record};
use crate::harness::otlp::{Any, START, attribute, export, span, text, trace_id};
use crate::harness::{Server, Setup};

async fn check_filters(setup: Setup) {
    let server = setup.set("batch_interval", "1h").start().await;
    let failed = LogRecord {
        severity_number: 17,
        attributes: vec![attribute("status", Any::IntValue(502)), text("user", "Zoë")],
        ..in_span(1, 2, record(2, "it's 100% FAILED"))
    };
    let named = LogRecord {
        event_name: "checkout".into(),
        ..in_span(2, 1, record(3, "named"))
    };
    let older_kind = LogRecord {
        severity_number: 0,
        severity_text: "Warning".into(),
        attributes: vec![text("event.name", "checkout")],
        ..record(4, "older kind")
    };
    server
        .send_logs(&logs_of(
            "shop",
            [in_span(1, 1, record(1, "first")), failed, named],
        ))
        .await;
    assert_eq!(server.log_bodies("").await.len(), 3);
    server
        .send_logs(&logs_of(
            "mail",
            [older_kind, in_span(1, 1, record(7_200_000, "late"))],
        ))
        .await;

    let (one, failed) = (trace_id(1), "it's 100% FAILED");
    let range = format!("from={}&to={}", START + 2_000_000, START + 4_000_000);
    for (query, bodies) in [
        (&*format!("traceId={one}"), &["late", failed, "first"][..]),
        ("", &["late", "older kind", "named", failed, "first"]),
        (
            &format!("traceId={one}&spanId=0000000000000001"),
            &["late", "first"],
        ),
        (&format!("traceId={}", trace_id(9)), &[]),
        ("spanId=0000000000000002", &[failed]),
        ("service=mail", &["late", "older kind"]),
        ("minSeverity=WARN", &["older kind", failed]),
        ("minSeverity=17", &[failed]),
        ("event=checkout", &["older kind", "named"]),
        ("attr=status>=500&attr=user", &[failed]),
        ("attr=service.name=mail&q=LATE", &["late"]),
        ("q='S 100%25 f", &[failed]),
        ("q=ZOË", &[failed]),
        (&range, &["named", failed]),
        ("from=9999-01-01", &[]),
        ("receivedFrom=1h&limit=1", &["late"]),
        ("receivedFrom=9999-01-01", &[]),
    ] {
        assert_eq!(server.log_bodies(query).await, bodies, "{query}");
    }
    server.send(&export([span(1, 2)])).await;
    server.spans(1).await;
    let joined = "SELECT s.name, l.severity, l.attributes['status'] FROM logs AS l
        JOIN spans AS s ON s.trace_id = l.trace_id AND s.span_id = l.span_id WHERE l.severity >= 'warn'";
    assert_eq!(server.sql(joined).await, "span 2\terror\t502");
    let events = "SELECT severity FROM logs WHERE event_name = 'checkout' ORDER BY time";
    assert_eq!(server.sql(events).await, "info\nwarn");

    // The tombstone is still in the journal of spans, and a record comes after it.
    server
        .done(&format!("DELETE /traces/{one}"), Value::Null)
        .await;
    server
        .send_logs(&logs_of("shop", [in_span(1, 1, record(5, "after"))]))
        .await;
    assert_eq!(server.log_bodies("").await, ["older kind", "named"]);
    assert!(
        server
            .log_bodies(&format!("traceId={one}"))
            .await
            .is_empty()
    );
    for view in ["logs", "otel_logs"] {
        assert_eq!(
            server.sql(&format!("SELECT count() FROM {view}")).await,
            "2"
        );
    }
}

#[tokio::test]
async fn filters_find_what_they_name_and_never_a_deleted_trace() {
    check_filters(Setup::shared().await).await;
}

#[tokio::test]
async fn filters_work_on_two_shards() {
    check_filters(Setup::sharded().await).await;
}

crate::on_other_versions!(filters_work, check_filters);

#[tokio::test]
async fn pages_give_each_record_once_in_order_whatever_shares_a_time() {
    let server = Server::start().await;
    server.sql("SYSTEM STOP MERGES log_rows").await;
    let records = (0..50).map(|number| record(number / 20, &number.to_string()));
    let request = logs_of("shop", records);
    for _ in 0..3 {
        server.send_logs(&request).await;
        server.log_bodies("").await;
    }
    let (mut bodies, mut cursor, mut pages) = (Vec::new(), Some(String::new()), 0);
    while let Some(from) = cursor {
        let page = server
            .json(&format!("/api/v1/logs?limit=5&cursor={from}"))
            .await;
        bodies.extend(
            page["logs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|log| log["body"].clone()),
        );
        (cursor, pages) = (page["nextCursor"].as_str().map(str::to_owned), pages + 1);
    }
    assert_eq!(
        bodies,
        Vec::from_iter((0..50).rev().map(|number| number.to_string()))
    );
    assert_eq!(pages, 10);
}

#[tokio::test]
async fn a_bound_of_whole_seconds_in_sql_keeps_the_records_next_to_it() {
    let server = Server::start().await;
    server
        .send_logs(&logs_of("shop", [record(7500, "within")]))
        .await;
    assert_eq!(server.log_bodies("").await, ["within"]);
    let second = START / 1_000_000_000 + 7;
    for (view, time) in [("logs", "time"), ("otel_logs", "Timestamp")] {
        for (sign, bound) in [(">", second), ("<", second + 1)] {
            let count =
                format!("SELECT count() FROM {view} WHERE {time} {sign} toDateTime({bound})");
            assert_eq!(server.sql(&count).await, "1", "{count}");
        }
    }
}

#[tokio::test]
async fn a_bad_or_unknown_parameter_is_named() {
    let server = Server::start().await;
    for query in [
        "traceId=1",
        "spanId=xyz",
        "minSeverity=loud",
        "minSeverity=25",
        "attr==1",
        "from=soon",
        "limit=0",
        "cursor=a",
        "level=error",
    ] {
        let response = server.get(&format!("/api/v1/logs?{query}")).await;
        assert_eq!(response.status(), 400, "{query}");
        let name = query.split('=').next().unwrap();
        assert!(response.text().await.unwrap().contains(name), "{query}");
    }
}

#[tokio::test]
async fn otel_logs_has_the_columns_of_the_collectors_table() {
    let server = Server::start().await;
    let (text, few) = ("String", "LowCardinality(String)");
    let map = "Map(LowCardinality(String), String)";
    let columns = [
        ("Timestamp", r"DateTime64(9, \'UTC\')"),
        ("TraceId", text),
        ("SpanId", text),
        ("TraceFlags", "UInt8"),
        ("SeverityText", few),
        ("SeverityNumber", "UInt8"),
        ("ServiceName", few),
        ("Body", text),
        ("ResourceSchemaUrl", few),
        ("ResourceAttributes", map),
        ("ScopeSchemaUrl", few),
        ("ScopeName", text),
        ("ScopeVersion", few),
        ("ScopeAttributes", map),
        ("LogAttributes", map),
        ("EventName", text),
    ];
    let described = "SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = 'otel_logs'";
    assert_eq!(
        server.sql(described).await,
        columns
            .map(|(name, kind)| format!("{name}\t{kind}"))
            .join("\n")
    );
}
