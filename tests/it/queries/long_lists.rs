//! A list that is too long to show is ranked before it is cut, and says that it is cut.

use serde_json::Value;

use crate::harness::Server;
use crate::harness::otlp::{Export, START, Span, export, of_service, span, trace_id};

/// `count` root spans of one trace. `service` and `name` are SQL of `number`.
async fn fill(server: &Server, count: u64, service: &str, name: &str) {
    server.json("/api/v1/services").await;
    server
        .sql(&format!(
            "INSERT INTO span_rows (trace_id, span_id, start_time, service, name, received_day)
             SELECT '{}', unhex(leftPad(hex(number + 1), 16, '0')), fromUnixTimestamp64Nano({START}),
                {service}, {name}, today()
             FROM numbers({count})",
            trace_id(0xff)
        ))
        .await;
}

async fn page(server: &Server, path: &str) -> String {
    let response = server
        .get(&format!("{path}?from={START}&to=2026-01-02"))
        .await;
    assert_eq!(response.status(), 200, "{path}");
    response.text().await.unwrap()
}

#[tokio::test]
async fn the_pages_show_the_busiest_of_over_ten_thousand_names() {
    let server = Server::start().await;
    fill(
        &server,
        10_500,
        "concat('a', toString(number))",
        "concat('n', toString(number))",
    )
    .await;
    let named = |id| Span {
        name: "zz".into(),
        ..span(1, id)
    };
    let resource_spans = vec![of_service("zz-service", Vec::from_iter((1..=3).map(named)))];
    server.send(&Export { resource_spans }).await;

    let html = page(&server, "/services").await;
    let tables = Vec::from_iter(html.split("<tbody>").skip(1));
    let first_rows = Vec::from_iter(
        tables
            .iter()
            .map(|table| table.split("</tr>").next().unwrap()),
    );
    assert!(first_rows[0].contains("zz-service"), "{}", first_rows[0]);
    assert!(first_rows[1].contains(">zz</a>"), "{}", first_rows[1]);
    assert_eq!(html.matches("The first 200 in this order").count(), 2);
    assert!(
        page(&server, "/parts/overview")
            .await
            .contains(r#"value="zz-service""#)
    );
}

#[tokio::test]
async fn the_graph_and_a_traces_heading_show_the_busiest_services() {
    let server = Server::start().await;
    let child = |id| Span {
        parent_span_id: 1u64.to_be_bytes().into(),
        ..span(1, id)
    };
    let mut resource_spans = vec![
        of_service("gateway", vec![span(1, 1)]),
        of_service("zz", vec![child(2), child(3)]),
    ];
    resource_spans.extend((4..10_104).map(|id| of_service(&format!("a{id}"), vec![child(id)])));
    server.send(&Export { resource_spans }).await;

    let html = page(&server, "/services").await;
    assert!(html.contains("gateway → zz: 2 calls"));
    assert!(html.contains("Only the busiest 150 are shown."));
    let html = page(&server, &format!("/traces/{}", trace_id(1))).await;
    let services = html
        .split("<dt>Services</dt>")
        .nth(1)
        .unwrap()
        .split("</dd>")
        .next()
        .unwrap();
    assert!(
        services.contains("zz") && services.ends_with("+10078"),
        "{services}"
    );
}

#[tokio::test]
async fn jaegers_lists_are_whole_or_refused() {
    let server = Server::start().await;
    fill(&server, 100_001, "'shop'", "toString(number)").await;
    let names = server.json("/jaeger/api/services/shop/operations").await;
    assert_eq!(names["data"].as_array().unwrap().len(), 100_001);

    fill(&server, 1_000_001, "toString(number)", "''").await;
    let refused = server.get("/jaeger/api/services").await;
    assert_eq!(refused.status(), 422);
    let refusal: Value = refused.json().await.unwrap();
    assert!(
        refusal["errors"][0]["msg"]
            .as_str()
            .unwrap()
            .contains("in pages")
    );
}

#[tokio::test]
async fn the_command_line_says_when_a_search_has_more() {
    let server = Server::start().await;
    server.send(&export([span(1, 1), span(2, 1)])).await;
    for (limit, has_more) in [("1", true), ("2", false)] {
        let output = crate::harness::run(server.client(&["search", "--limit", limit])).await;
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(said.contains("--limit shows more"), has_more, "{said}");
    }
}
