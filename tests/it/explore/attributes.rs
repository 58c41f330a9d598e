//! Keys, values, and statistics by attribute.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope};
use opentelemetry_proto::tonic::trace::v1::span::Link;
use reqwest::Method;

use super::{fault, printed, rows, send_requests};
use crate::harness::Server;
use crate::harness::otlp::{Any, Span, attribute, export, span, text, trace_id};

async fn keys(server: &Server, query: &str) -> Vec<String> {
    let found = server.json(&format!("/api/v1/attributes?{query}")).await;
    rows(&found["attributes"], &["scope", "key", "count"])
}

async fn values(server: &Server, key: &str, query: &str) -> Vec<String> {
    let path = format!("/api/v1/attributes/{key}/values?{query}");
    let found = server.json(&path).await;
    rows(&found["values"], &["scope", "type", "value", "count"])
}

pub async fn check_keys_and_values(server: &Server) {
    assert_eq!(
        keys(server, "").await,
        [
            "span cart.items 200",
            "span region 200",
            "span request.id 200",
            "resource service.name 200",
            "resource service.version 200",
            "event exception.type 30",
        ]
    );
    assert_eq!(
        keys(server, "attr=region=ap&contains=RE").await,
        ["span region 10", "span request.id 10"]
    );
    assert_eq!(
        values(server, "region", "").await,
        [
            "span string us 100",
            "span string eu 90",
            "span string ap 10"
        ]
    );
    assert_eq!(
        values(server, "cart.items", "perPage=1&page=2").await,
        ["span int 0 66"]
    );
    assert_eq!(
        values(server, "service.version", "attr=region=ap").await,
        ["resource string 1.0 8", "resource string 2.0 2"]
    );
    assert_eq!(
        values(server, "exception.type", "contains=time").await,
        ["event string Timeout 30"]
    );
    assert!(values(server, "region", "userId=nobody").await.is_empty());
}

pub async fn check_statistics(server: &Server) {
    let stats = server.json("/api/v1/stats?groupBy=attr:service.version");
    let columns = ["attributes/service.version", "spanCount", "errorCount"];
    assert_eq!(
        rows(&stats.await["groups"], &columns),
        ["1.0 160 0", "2.0 40 30"]
    );
    let stats = server.json("/api/v1/stats?groupBy=service,attr:region&groupBy=attr:absent");
    let columns = ["service", "attributes/region", "attributes/absent", "p50Ms"];
    assert_eq!(
        rows(&stats.await["groups"], &columns),
        ["web us null 10.0", "web eu null 10.0", "web ap null 900.0"]
    );
}

#[tokio::test]
async fn odd_keys_and_values_are_listed_with_their_types() {
    let server = Server::start().await;
    let one = AnyValue {
        value: Some(Any::IntValue(1)),
    };
    let list = Any::ArrayValue(ArrayValue {
        values: vec![one; 2],
    });
    let odd = |trace: u128| Span {
        attributes: vec![
            attribute("list", list.clone()),
            attribute("a/b 'c'", Any::BoolValue(true)),
            text("..", ""),
            text("prompt", format!("x{}{trace}", "é".repeat(600))),
            text("service.name", "own"),
        ],
        links: vec![Link {
            trace_id: vec![1; 16],
            span_id: vec![1; 8],
            attributes: vec![attribute("weight", Any::DoubleValue(0.5))],
            ..Link::default()
        }],
        ..span(trace, 1)
    };
    let mut sent = export([1, 2, 3].map(odd));
    sent.resource_spans[0].scope_spans[0].scope = Some(InstrumentationScope {
        attributes: vec![text("flavour", "mild")],
        ..InstrumentationScope::default()
    });
    server.send(&sent).await;
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{}", trace_id(3)));
    assert_eq!(delete.send().await.unwrap().status(), 204);

    for (key, query, wanted) in [
        ("list", "", "span array [1,1] 2"),
        ("a%2Fb%20'c'", "", "span bool true 2"),
        ("~..", "", "span string  2"),
        ("weight", "scope=link", "link float 0.5 2"),
        (
            "flavour",
            "scope=instrumentation",
            "instrumentation string mild 2",
        ),
        (
            "service.name",
            "",
            "span string own 2, resource string shop 2",
        ),
    ] {
        assert_eq!(values(&server, key, query).await.join(", "), wanted);
    }
    let start = format!("span string x{}\u{fffd}… 2", "é".repeat(511));
    assert_eq!(values(&server, "prompt", "").await, [start]);
    assert_eq!(keys(&server, "scope=link").await, ["link weight 2"]);
    let stats = server.json("/api/v1/stats?groupBy=attr:service.name").await;
    assert_eq!(
        rows(&stats["groups"], &["attributes/service.name"]),
        ["own"]
    );
    assert_eq!(
        printed(&server, &["attributes", "a/b 'c'"]).await[1],
        "2 span bool true"
    );

    assert_eq!(fault(&server, "attributes?scope=trace").await, "scope");
    let nine = "attr:1,attr:2,attr:3,attr:4,attr:5,attr:6,attr:7,attr:8,attr:9";
    for keys in ["attr:", "region", nine] {
        let path = format!("stats?groupBy={keys}");
        assert_eq!(fault(&server, &path).await, "groupBy");
    }
}

#[tokio::test]
async fn the_commands_print_tables_or_json() {
    let server = Server::start().await;
    send_requests(&server).await;
    assert_eq!(
        printed(&server, &["attributes", "--scope", "event"]).await,
        ["SPANS SCOPE KEY", "30 event exception.type"]
    );
    assert_eq!(
        printed(&server, &["stats", "--group-by", "attr:service.version"]).await,
        [
            "SPANS ERRORS FAILED P50 P95 P99 service.version",
            "160 0 0.0% 10.0 ms 900 ms 900 ms 1.0",
            "40 30 75.0% 10.0 ms 900 ms 900 ms 2.0",
            "200 30 15.0% 10.0 ms 900 ms 900 ms (all)",
        ]
    );
    assert_eq!(
        printed(&server, &["compare", "--service", "web"]).await,
        [
            "SELECTED OTHERS SCOPE VALUE",
            "100.0% 5.9% resource service.version = 2.0"
        ]
    );
    let json = server.cli(&["compare", "--slowest", "5", "--json"]).await;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json, server.json("/api/v1/compare?slowest=5").await);
}
