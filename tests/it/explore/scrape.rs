//! `format=prometheus`. `tests/outside` has a real Prometheus read it.

use super::{fault, send_requests};
use crate::harness::Server;
use crate::harness::otlp::{Any, Span, attribute, export, span, text};

async fn assert_has(server: &Server, query: &str, wanted: &[&str]) {
    let path = format!("/api/v1/{query}&format=prometheus");
    let response = server.get(&path).await;
    let content_type = response.headers()["content-type"].to_str().unwrap();
    assert!(content_type.starts_with("text/plain; version=0.0.4"));
    let text = response.text().await.unwrap();
    for wanted in wanted {
        assert!(text.lines().any(|line| line == *wanted), "{wanted}\n{text}");
    }
}

#[tokio::test]
async fn a_scrape_has_the_figures_of_the_json() {
    let server = Server::start().await;
    assert_has(&server, "stats?from=5m", &["spanhouse_stats_spans 0"]).await;
    send_requests(&server).await;
    let by_version = [
        r#"spanhouse_stats_spans{service="web",attr_service_version="1.0"} 160"#,
        r#"spanhouse_stats_errors{service="web",attr_service_version="2.0"} 30"#,
        r#"spanhouse_stats_duration_seconds{service="web",attr_service_version="2.0",quantile="0.99"} 0.9"#,
        "spanhouse_stats_truncated 0",
    ];
    assert_has(
        &server,
        "stats?groupBy=service,attr:service.version",
        &by_version,
    )
    .await;
    let cut = ["spanhouse_stats_truncated 1"];
    assert_has(&server, "stats?groupBy=attr:request.id&perPage=9", &cut).await;

    let call = Span {
        attributes: vec![
            text("gen_ai.request.model", "a\"b\\c\nd"),
            attribute("gen_ai.usage.input_tokens", Any::IntValue(70)),
            attribute("gen_ai.usage.cost", Any::DoubleValue(0.25)),
        ],
        ..span(1, 1)
    };
    server.send(&export([call])).await;
    let spent = [
        r#"spanhouse_usage_input_tokens{model="a\"b\\c\nd"} 70"#,
        r#"spanhouse_usage_cost{model="a\"b\\c\nd",currency="USD"} 0.25"#,
    ];
    assert_has(&server, "usage?service=shop", &spent).await;

    for query in [
        "stats?groupBy=time",
        "usage?groupBy=time",
        "stats?groupBy=attr:a.b,attr:a_b",
    ] {
        let path = format!("{query}&format=prometheus");
        assert_eq!(fault(&server, &path).await, "groupBy");
    }
    assert_eq!(fault(&server, "stats?format=xml").await, "format");
}
