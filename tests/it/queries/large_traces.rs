//! A trace of very many spans, as a leaked context makes, through every reader that it reaches.

use std::collections::HashSet;

use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};

use super::model::SECOND;
use super::search_all;
use crate::harness::otlp::{PROTOBUF, START, Span, export, span, spans_of, text, trace_id};
use crate::harness::{Server, Setup, run};
use crate::on_other_versions;

const GIANT: u128 = 0xb16;
/// Odd, so that multiplying by it scatters ids as random ones are, and repeats none.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

fn id(number: u64) -> u64 {
    number.wrapping_mul(SCATTER)
}

fn hex_id(number: u64) -> String {
    format!("{:016x}", id(number))
}

/// Spans 1 to `count`, of which span n starts `step` × (n / 4) nanoseconds after the first and has
/// the parent n / 10. Every hundredth has failed, and every thousandth has a parent that is missing.
/// In the second half every thousandth is a model call, and the root repeats their usage.
async fn fill(server: &Server, count: u64, step: u64) {
    server.json("/api/v1/services").await;
    let trace = trace_id(GIANT);
    let spans = format!(
        "WITH number + 1 AS n, k -> unhex(leftPad(hex(toUInt64(k) * {SCATTER}), 16, '0')) AS id,
            fromUnixTimestamp64Nano(toInt64({START} + intDiv(n, 4) * {step}), 'UTC') AS start,
            n = 1 OR (n > {count} / 2 AND n % 1000 = 7) AS reports, 'gen_ai.usage.input_tokens' AS input"
    );
    for statement in [
        format!(
            "INSERT INTO trace_index {spans}
             SELECT '{trace}', min(start), max(start), today() FROM numbers({count})
             GROUP BY toStartOfFiveMinutes(start)"
        ),
        format!(
            "INSERT INTO span_rows (trace_id, span_id, parent_span_id, start_time, duration_ns, service,
                name, status, thread_id, attributes, has_usage, input_tokens, received_day, version) {spans}
             SELECT '{trace}', id(n), id(multiIf(n = 1, 0, n % 1000 = 0, n + {count}, greatest(1, intDiv(n, 10)))),
                start, if(n = 1, 2000, 1000), if(n % 2 = 1, 'worker', 'db'), if(n = 1, 'leak', 'step'),
                if(n % 100 = 0, 'error', 'unset'), if(n = 1, 'long', ''),
                multiIf(n = 1, map('session.id', 'long', input, '999999'), reports, map(input, '10'), map()),
                reports, multiIf(n = 1, 999999, reports, 10, 0), today(), 1
             FROM numbers({count})"
        ),
    ] {
        server.sql(&format!("{statement} SETTINGS distributed_foreground_insert = 1")).await;
    }
    server.cli(&["recount"]).await;
}

fn starting(nanos: u64, span: Span) -> Span {
    Span {
        start_time_unix_nano: nanos,
        end_time_unix_nano: nanos + 1000,
        ..span
    }
}

/// Small traces from before, during and after the large one.
async fn add_neighbours(server: &Server) {
    let in_thread = Span {
        attributes: vec![text("session.id", "long")],
        ..span(2, 1)
    };
    let spans = [
        starting(START - SECOND, span(1, 1)),
        starting(START + SECOND, in_thread),
        starting(START + 9000 * SECOND, span(3, 1)),
    ];
    server.send(&export(spans)).await;
}

fn ids(traces: &[Value]) -> Vec<u128> {
    let id = |trace: &Value| u128::from_str_radix(trace["traceId"].as_str().unwrap(), 16).unwrap();
    traces.iter().map(id).collect()
}

async fn html(server: &Server, path: &str) -> String {
    let response = server.get(path).await;
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 200, "{path}: {body}");
    body
}

#[tokio::test]
async fn a_trace_of_over_two_million_spans_is_listed_and_spoils_nothing() {
    let server = Server::start().await;
    fill(&server, 2_010_000, 1_000_000).await;
    add_neighbours(&server).await;
    let (giant, api) = (
        trace_id(GIANT),
        format!("/api/v1/traces/{}", trace_id(GIANT)),
    );

    let found = search_all(&server, "", 10).await;
    assert_eq!(ids(&found), [3, 2, GIANT, 1]);
    let expected = json!({
        "traceId": giant, "rootName": "leak", "rootService": "worker", "hasRoot": true,
        "startTime": "2026-01-01T00:00:00Z", "durationMs": 502_500.001, "spanCount": 2_010_000,
        "errorCount": 20_100, "inputTokens": 10_050, "outputTokens": 0,
        "cost": null, "currency": null, "unpricedCallCount": 1005,
    });
    assert_eq!(found[2], expected);
    assert!(html(&server, "/").await.contains("2,010,000"));
    assert_eq!(
        server.json("/api/v1/stats").await["total"]["spanCount"],
        2_010_003
    );

    let refused = server.get(&api).await;
    assert_eq!(refused.status(), 422);
    assert!(refused.text().await.unwrap().contains("add limit=10000"));
    let first = server.json(&format!("{api}?limit=2")).await;
    assert_eq!(first["spans"][0]["name"], "leak");
    assert!(first["nextCursor"].is_string());
    assert!(
        server
            .cli(&["trace", &giant])
            .await
            .contains("add --cursor ")
    );
    let script = run(server.client(&["trace", &giant, "--json"])).await;
    assert!(!script.status.success() && script.stdout.is_empty());

    let found = server.json("/jaeger/api/traces?limit=10").await["data"].take();
    let sizes = found
        .as_array()
        .unwrap()
        .iter()
        .map(|trace| trace["spans"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [1, 1, 10_000, 1]);
    assert!(
        found[2]["spans"][0]["warnings"][0]
            .as_str()
            .unwrap()
            .contains("first 10000 spans")
    );
    assert!(found[3]["warnings"].is_null());
    assert!(
        html(&server, &format!("/jaeger/api/v3/traces/{giant}"))
            .await
            .contains("@jaeger@warnings")
    );

    // Mastra's own few spans in such a trace are read and updated without the rest.
    let key = json!({"traceId": giant, "spanId": "00000000000000aa"});
    let mut own = key.clone();
    own.as_object_mut().unwrap().extend([
        ("name".into(), "agent".into()),
        ("spanType".into(), "agent_run".into()),
        ("startedAt".into(), "2026-01-01T00:00:01Z".into()),
    ]);
    let mut patch = key;
    patch["name"] = "renamed".into();
    for (method, span) in [(Method::POST, own), (Method::PATCH, patch)] {
        let request = server.request(method, "/api/v1/mastra/spans");
        let response = request
            .json(&json!({"spans": [span]}))
            .send()
            .await
            .unwrap();
        assert!(
            response.status().is_success(),
            "{}",
            response.text().await.unwrap()
        );
    }
    for query in ["", "?root=true"] {
        let found = server
            .json(&format!("/api/v1/mastra/traces/{giant}{query}"))
            .await;
        assert_eq!(found["spans"].as_array().unwrap().len(), 1);
        assert_eq!(found["spans"][0]["name"], "renamed");
    }

    server.request(Method::DELETE, &api).send().await.unwrap();
    assert_eq!(ids(&search_all(&server, "", 10).await), [3, 2, 1]);
    assert_eq!(server.get(&format!("{api}?limit=2")).await.status(), 404);
}

/// Just over the size from which ClickHouse aggregates, with spans that were sent again.
async fn resends_count_once_in_a_large_trace(setup: Setup) {
    const COUNT: u64 = 52_000;
    let server = setup.start().await;
    fill(&server, COUNT, 50_000_000).await;
    add_neighbours(&server).await;
    // Two failed spans are replaced by good roots, one in its own five minutes and one far from them.
    let again = [(100, START + 2 * SECOND), (200, START + 4000 * SECOND)];
    server
        .send(&export(
            again.map(|(n, start)| starting(start, span(GIANT, id(n)))),
        ))
        .await;

    let found = server
        .json("/jaeger/api/v3/trace-summaries?query.serviceName=db")
        .await;
    let expected = json!([{
        "traceId": trace_id(GIANT), "rootServiceName": "worker", "rootOperationName": "leak",
        "minStartTimeUnixNano": START.to_string(),
        "maxEndTimeUnixNano": (START + 4000 * SECOND + 1000).to_string(),
        "spanCount": COUNT, "errorSpanCount": 518, "orphanSpanCount": 52,
        "services": [
            {"name": "db", "spanCount": 25_998, "errorSpanCount": 518},
            {"name": "shop", "spanCount": 2, "errorSpanCount": 0},
            {"name": "worker", "spanCount": 26_000, "errorSpanCount": 0},
        ],
    }]);
    assert_eq!(found["summaries"], expected);
    let found = search_all(&server, "", 1).await;
    assert_eq!(ids(&found), [3, 2, GIANT, 1]);
    assert_eq!(found[2]["inputTokens"], 260);
    // Before span 300, only replaced copies have failed.
    for (before, count) in [(300, 0), (304, 1)] {
        let query = format!("status=error&to={}", START + before / 4 * 50_000_000);
        assert_eq!(search_all(&server, &query, 10).await.len(), count);
    }

    let (mut parts, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let path = format!(
            "/api/v1/traces/{}?limit=20000&cursor={from}",
            trace_id(GIANT)
        );
        let request = server
            .request(Method::GET, &path)
            .header("accept", PROTOBUF);
        let response = request.send().await.unwrap().error_for_status().unwrap();
        cursor = response
            .headers()
            .get("next-cursor")
            .map(|next| next.to_str().unwrap().into());
        let part = spans_of(TracesData::decode(response.bytes().await.unwrap()).unwrap());
        assert!(part.len() <= 20_000);
        parts.extend(part);
    }
    let ids = HashSet::<_>::from_iter(parts.iter().map(|span| hex::encode(&span.span_id)));
    assert!(parts.len() as u64 == COUNT && ids == (1..=COUNT).map(hex_id).collect());
    let replaced = parts.iter().filter(|span| span.name.starts_with("span "));
    assert_eq!(replaced.count(), 2);
}

#[tokio::test]
async fn resends_count_once_in_a_large_trace_on_one_server() {
    resends_count_once_in_a_large_trace(Setup::shared().await).await;
}

on_other_versions!(resends_count_once, resends_count_once_in_a_large_trace);

#[tokio::test]
async fn resends_count_once_in_a_large_trace_on_shards() {
    resends_count_once_in_a_large_trace(Setup::sharded().await).await;
}

#[tokio::test]
async fn the_pages_show_a_large_trace_in_parts_even_if_all_its_spans_start_together() {
    let server = Server::start().await;
    fill(&server, 52_000, 0).await;
    add_neighbours(&server).await;
    server.send(&export([span(4, 1), span(u128::MAX, 1)])).await;
    assert_eq!(
        ids(&search_all(&server, "", 2).await),
        [3, 2, u128::MAX, GIANT, 4, 1]
    );
    assert_eq!(server.spans(GIANT).await.len(), 52_000);
    let conversation = html(&server, "/conversations/long").await;
    assert!(conversation.contains(&trace_id(GIANT)) && conversation.contains(&trace_id(2)));

    let address = format!("/traces/{}", trace_id(GIANT));
    let rows = |html: &str| {
        let rows = html.split(r#"role="treeitem" id="s"#).skip(1);
        HashSet::<String>::from_iter(rows.map(|row| row[..16].to_owned()))
    };
    let first = html(&server, &address).await;
    assert!(first.contains("too large to show whole") && first.contains("52,000"));
    assert!(!first.contains("no parent"));
    let next = first
        .split(r#"rel="next" href=""#)
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let (first, second) = (rows(&first), rows(&html(&server, next).await));
    assert_eq!(first.union(&second).count(), 20_000);

    let mut unseen = (1..)
        .map(hex_id)
        .filter(|id| !first.contains(id) && !second.contains(id));
    let unseen = unseen.next().unwrap();
    let linked = html(&server, &format!("{address}?span={unseen}")).await;
    assert!(rows(&linked).contains(&unseen));
    let source = linked.split(r#"data-source=""#).nth(1).unwrap();
    let source = source.split('"').next().unwrap().replace("&#38;", "&");
    for source in [format!("{source}&"), format!("/parts{address}?")] {
        let panel = html(&server, &format!("{source}span={unseen}")).await;
        assert!(panel.contains(&unseen) && !panel.contains("has not arrived"));
        assert_eq!(panel.contains("<dt>Start</dt>"), source.contains("origin"));
    }
}

#[tokio::test]
async fn a_trace_of_more_bytes_than_a_result_may_have_is_paged_and_exported() {
    let server = Setup::shared()
        .await
        .set("max_result_size", "1 MiB")
        .start()
        .await;
    let wide = |id| Span {
        attributes: vec![text("prompt", "x".repeat(100_000))],
        ..span(1, id)
    };
    server
        .send(&export((1..=30).map(wide).chain([span(2, 1)])))
        .await;
    assert_eq!(
        server
            .get(&format!("/api/v1/traces/{}", trace_id(1)))
            .await
            .status(),
        422
    );

    let lines = server.cli(&["export"]).await;
    let counts = lines.lines().map(|line| {
        let trace: TracesData = serde_json::from_str(line).unwrap();
        spans_of(trace).len()
    });
    assert_eq!(Vec::from_iter(counts), [1, 30]);
}

#[tokio::test]
async fn every_format_is_paged_and_a_bad_parameter_is_named() {
    let server = Server::start().await;
    server.send(&export((1..=5).map(|id| span(1, id)))).await;
    let api = format!("/api/v1/traces/{}", trace_id(1));
    for (format, spans) in [
        ("json", "/spans"),
        ("otlp", "/resourceSpans/0/scopeSpans/0/spans"),
    ] {
        let (mut sizes, mut cursor) = (Vec::new(), json!(""));
        while let Some(from) = cursor.as_str() {
            let part = server
                .json(&format!("{api}?format={format}&limit=2&cursor={from}"))
                .await;
            sizes.push(part.pointer(spans).unwrap().as_array().unwrap().len());
            cursor = part.get("nextCursor").unwrap().clone();
        }
        assert_eq!(sizes, [2, 2, 1]);
    }
    for (query, field) in [
        ("limit=0", "limit"),
        ("limit=100001", "limit"),
        ("cursor=nonsense", "cursor"),
    ] {
        let refusal: Value = server
            .get(&format!("{api}?{query}"))
            .await
            .json()
            .await
            .unwrap();
        assert_eq!(
            (&refusal["status"], &refusal["field"]),
            (&json!(400), &json!(field))
        );
    }
}
