//! Jaeger's query API, called as Grafana's data source and Jaeger's UI call it.

use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use serde_json::{Value, json};

use crate::harness::Server;
use crate::harness::otlp::{
    Any, Export, START, Span, attribute, failure, of_service, span, text, trace_id,
};

const MICROS: u64 = START / 1000;

async fn filled() -> Server {
    let server = Server::start().await;
    let child = Span {
        parent_span_id: 1u64.to_be_bytes().into(),
        kind: 2,
        status: Some(failure("declined")),
        attributes: vec![
            attribute("amount", Any::IntValue(9_007_199_254_740_993)),
            text("card", "visa"),
        ],
        events: vec![Event {
            time_unix_nano: START + 5000,
            name: "retry".into(),
            ..Event::default()
        }],
        links: vec![Link {
            trace_id: vec![7; 16],
            span_id: vec![8; 8],
            ..Link::default()
        }],
        ..span(0xa1, 2)
    };
    let resource_spans = vec![
        of_service("shop", vec![span(0xa1, 1), span(0xb2, 1)]),
        of_service("pay", vec![child]),
    ];
    server.send(&Export { resource_spans }).await;
    server
}

#[tokio::test]
async fn the_first_api_has_jaegers_shapes() {
    let server = filled().await;
    let data = async |path: &str| server.json(&format!("/jaeger/api/{path}")).await["data"].take();
    assert_eq!(data("services").await, json!(["pay", "shop"]));
    assert_eq!(data("services/pay/operations").await, json!(["span 2"]));
    assert_eq!(
        data("operations?service=pay").await,
        json!([{"name": "span 2", "spanKind": "server"}])
    );
    let links = data(&format!(
        "dependencies?endTs={}&lookback=1000",
        MICROS / 1000
    ))
    .await;
    assert_eq!(
        links,
        json!([{"parent": "shop", "child": "pay", "callCount": 1}])
    );

    // Without its leading zeros, and with bounds in milliseconds.
    let trace = data(&format!("traces/a1?start={0}&end={0}", MICROS / 1000)).await[0].take();
    let tag = |key, r#type, value: Value| json!({"key": key, "type": r#type, "value": value});
    let expected = json!({
        "traceID": trace_id(0xa1), "spanID": "0000000000000002", "operationName": "span 2",
        "references": [
            {"refType": "CHILD_OF", "traceID": trace_id(0xa1), "spanID": "0000000000000001"},
            {"refType": "FOLLOWS_FROM", "traceID": "07".repeat(16), "spanID": "08".repeat(8)},
        ],
        "startTime": MICROS, "duration": 1000, "flags": 0,
        "tags": [
            tag("amount", "int64", json!("9007199254740993")),
            tag("card", "string", json!("visa")),
            tag("span.kind", "string", json!("server")),
            tag("otel.status_code", "string", json!("ERROR")),
            tag("otel.status_description", "string", json!("declined")),
            tag("error", "bool", json!(true)),
        ],
        "logs": [{"timestamp": MICROS + 5, "fields": [tag("event", "string", json!("retry"))]}],
        "processID": "p2", "warnings": null,
    });
    assert_eq!(trace["spans"][1], expected);
    assert_eq!(
        trace["processes"]["p2"],
        json!({"serviceName": "pay", "tags": []})
    );

    for (query, count) in [
        (
            format!(
                "service=shop&start={MICROS}&end={MICROS}&limit=20&lookback=1h&maxDuration&minDuration"
            ),
            2,
        ),
        (format!("service=shop&start={}", MICROS + 1), 0),
        (
            r#"service=pay&operation=span 2&tags={"error":"true","card":"visa"}&minDuration=1ms"#
                .into(),
            1,
        ),
        ("tag=span.kind:client".into(), 0),
        ("traceID=a1&traceID=b2&traceID=c3".into(), 2),
    ] {
        assert_eq!(
            data(&format!("traces?{query}"))
                .await
                .as_array()
                .unwrap()
                .len(),
            count,
            "{query}"
        );
    }
    let unknown = server.get("/jaeger/api/traces/c3").await;
    assert_eq!(unknown.status(), 404);
    assert_eq!(
        unknown.json::<Value>().await.unwrap()["errors"][0]["code"],
        404
    );
}

#[tokio::test]
async fn api_v3_has_jaegers_shapes() {
    let server = filled().await;
    let get = async |path: &str| server.json(&format!("/jaeger/api/v3/{path}")).await;
    assert_eq!(get("services").await, json!({"services": ["pay", "shop"]}));
    assert_eq!(
        get("operations?service=shop").await,
        json!({"operations": [{"name": "span 1", "spanKind": ""}]})
    );
    let otlp = server
        .json(&format!("/api/v1/traces/{}?format=otlp", trace_id(0xa1)))
        .await;
    assert_eq!(
        get(&format!("traces/{}", trace_id(0xa1))).await["result"],
        otlp
    );
    assert_eq!(
        get("traces?query.service_name=pay&query.start_time_min=2026-01-01T00:00:00Z").await["result"],
        otlp
    );

    let found = get(r#"trace-summaries?query.serviceName=pay&query.attributes={"card":"visa"}&query.durationMax=1s"#).await;
    let expected = json!({"summaries": [{
        "traceId": trace_id(0xa1), "rootServiceName": "shop", "rootOperationName": "span 1",
        "minStartTimeUnixNano": "1767225600000000000", "maxEndTimeUnixNano": "1767225600001000000",
        "spanCount": 2, "errorSpanCount": 1, "orphanSpanCount": 0,
        "services": [
            {"name": "pay", "spanCount": 1, "errorSpanCount": 1},
            {"name": "shop", "spanCount": 1, "errorSpanCount": 0},
        ],
    }]});
    assert_eq!(found, expected);
    let unknown = server
        .get("/jaeger/api/v3/traces?query.serviceName=nobody")
        .await;
    assert_eq!(
        unknown.json::<Value>().await.unwrap()["error"]["httpCode"],
        404
    );
}

#[tokio::test]
async fn unreadable_parameters_are_told_in_jaegers_shapes_too() {
    let server = Server::start().await;
    for (path, code) in [
        ("dependencies?lookback=-1", "/errors/0/code"),
        ("operations", "/errors/0/code"),
        ("traces?limit=99999999999999999999", "/errors/0/code"),
        ("traces/%FF", "/errors/0/code"),
        ("v3/operations", "/error/httpCode"),
        (
            "v3/traces?query.searchDepth=1&query.searchDepth=2",
            "/error/httpCode",
        ),
    ] {
        let response = server.get(&format!("/jaeger/api/{path}")).await;
        assert_eq!(response.status(), 400, "{path}");
        assert_eq!(response.headers()["content-type"], "application/json");
        let body: Value = response.json().await.unwrap();
        assert_eq!(body.pointer(code), Some(&json!(400)), "{path}: {body}");
    }
}
