//! The API's answers against a plain calculation, with resends, before and after merges.

use reqwest::Method;
use serde_json::{Value, json};

use super::model::{Matches, Model, SECOND, Span, export, random_spans, rfc3339};
use super::search_all;
use crate::harness::otlp::{START, trace_id};
use crate::harness::{Server, Setup, eventually};

const FROM: u64 = START + 400 * SECOND + 1;
const TO: u64 = START + 1500 * SECOND;

fn in_range(span: &Span) -> bool {
    (FROM..TO).contains(&span.start)
}

fn filters() -> Vec<(String, Matches)> {
    let own = |query: &str, matches: fn(&Span) -> bool| -> (String, Matches) {
        (query.to_owned(), Box::new(move |_, span| matches(span)))
    };
    let in_thread = |model: &Model, span: &Span| {
        let trace = || model.trace(span.trace);
        span.failed
            && trace().any(|s| s.thread == Some("thread/1"))
            && trace().any(|s| s.user == Some("u2"))
    };
    vec![
        own("", |_| true),
        own(&format!("from={FROM}&to={}", rfc3339(TO)), in_range),
        own("service=it's%20%5C%20{a:b}&status=error", |s| {
            s.service.starts_with("it's") && s.failed
        }),
        own("name=chat&kind=server", |s| s.name == "chat" && s.kind == 2),
        own("minDuration=1.5s&maxDuration=1800", |s| {
            (1_500_000_000..=1_800_000_000).contains(&s.duration)
        }),
        own("attr=note", |s| s.note.is_some()),
        own("attr=note=", |s| s.note == Some("")),
        own("attr=note=a=b", |s| s.note == Some("a=b")),
        own("attr=size!=7&attr=size<=500.5", |s| {
            matches!(s.size, Some(-3 | 500))
        }),
        own("attr=size>9007199254740992", |s| {
            s.size == Some(9_007_199_254_740_993)
        }),
        own("attr=service.name=支付&attr=size=7", |s| {
            s.service == "支付" && s.size == Some(7)
        }),
        own("q=KÖLN", |s| s.note == Some("Grüße aus Köln")),
        own("q=%25_", |s| s.note == Some("50%_off")),
        own("model=large-1", |s| s.model == Some("large-1")),
        own("service=nobody", |_| false),
        (
            "threadId=thread/1&userId=u2&status=error".into(),
            Box::new(in_thread),
        ),
    ]
}

#[tokio::test]
async fn search_statistics_and_usage_equal_a_plain_calculation() {
    compare(Setup::shared().await, &[(false, 17), (true, 1000)]).await;
}

#[tokio::test]
async fn search_statistics_and_usage_equal_it_on_two_shards() {
    compare(Setup::sharded().await, &[(false, 70)]).await;
}

crate::on_other_versions!(answers_equal_it, |setup| compare(setup, &[(false, 200)]));

/// Each round says whether the parts are merged by then, and how long a page is.
async fn compare(setup: Setup, rounds: &[(bool, usize)]) {
    let server = setup.config(super::model::PRICES).start().await;
    server
        .on_storage("span_rows", "SYSTEM STOP MERGES {}")
        .await;
    let (mut rng, mut model) = (fastrand::Rng::with_seed(3), Model::default());
    let first = random_spans(&mut rng, 200);
    let unchanged = first.iter().step_by(4).cloned();
    let changed = first.iter().step_by(5).map(|span| span.varied(&mut rng));
    let sent = Vec::from_iter(first.iter().cloned().chain(unchanged).chain(changed));
    for batch in sent.chunks(400) {
        server.send(&export(batch)).await;
        server.get("/api/v1/services").await;
        model.0.extend(
            batch
                .iter()
                .map(|span| ((span.trace, span.id), span.clone())),
        );
    }
    for Span { trace, .. } in &first[..5] {
        let delete = server.request(
            Method::DELETE,
            &format!("/api/v1/traces/{}", trace_id(*trace)),
        );
        assert_eq!(delete.send().await.unwrap().status(), 204);
        model.0.retain(|key, _| key.0 != *trace);
    }

    for &(merged, limit) in rounds {
        let is_merged = async || {
            let unmerged = "SELECT uniqExact(_part) > uniqExact(received_day) FROM {}";
            !server
                .on_storage("span_rows", unmerged)
                .await
                .contains(&"1".into())
        };
        if merged {
            server
                .on_storage("span_rows", "SYSTEM START MERGES {}")
                .await;
            // Nothing is merged while the deleted traces are being removed.
            eventually("one part", async || {
                server
                    .on_storage("span_rows", "OPTIMIZE TABLE {} FINAL")
                    .await;
                is_merged().await
            })
            .await;
        }
        assert_eq!(is_merged().await, merged);
        for (query, matches) in filters() {
            let expected = model.search(&matches, !query.is_empty() && !query.starts_with("from"));
            assert_eq!(
                expected.is_empty(),
                query == "service=nobody",
                "{query} tests nothing"
            );
            assert_eq!(
                search_all(&server, &query, limit).await,
                expected,
                "{query}"
            );
            check_statistics(&server, &model, &query, &matches).await;
        }
        check_names_and_dependencies(&server, &model).await;
        check_usage(&server, &model).await;
    }
}

async fn check_statistics(server: &Server, model: &Model, query: &str, matches: &Matches) {
    let groups = model.group(|span| {
        matches(model, span).then_some((span.start / (600 * SECOND), span.service, span.name))
    });
    let expected = groups.iter().map(|((step, service, name), spans)| {
        let mut durations = Vec::from_iter(spans.iter().map(|span| span.duration));
        durations.sort();
        let percentile = |share: f64| durations[(share * spans.len() as f64) as usize] as f64 / 1e6;
        json!({
            "time": rfc3339(step * 600 * SECOND), "service": service, "name": name,
            "spanCount": spans.len(), "errorCount": spans.iter().filter(|span| span.failed).count(),
            "spansPerSecond": spans.len() as f64 / 600.0,
            "p50Ms": percentile(0.5), "p95Ms": percentile(0.95), "p99Ms": percentile(0.99),
        })
    });
    let stats = server
        .json(&format!(
            "/api/v1/stats?{query}&groupBy=time,service&groupBy=name&step=10m"
        ))
        .await;
    assert_eq!(stats["groups"], Value::from_iter(expected), "{query}");
    assert_eq!(
        stats["total"]["spanCount"],
        groups.values().map(Vec::len).sum::<usize>()
    );
}

async fn check_names_and_dependencies(server: &Server, model: &Model) {
    let services = Vec::from_iter(model.group(|span| Some(span.service)).into_keys());
    assert_eq!(
        server.json("/api/v1/services").await,
        json!({"services": services, "hasMore": false})
    );
    let second = server.json("/api/v1/services?page=1&perPage=1").await;
    assert_eq!(second, json!({"services": [services[1]], "hasMore": true}));

    let operations = model
        .group(|span| (span.service == "支付").then_some((span.name, span.kind)))
        .into_keys();
    let operations = operations.map(|(name, kind)| json!({"name": name, "kind": (["internal", "server", "client"][kind as usize - 1])}));
    assert_eq!(
        server.json("/api/v1/services/支付/operations").await["operations"],
        Value::from_iter(operations)
    );

    let calls = model.group(|span| {
        let pair = (model.parent(span)?.service, span.service);
        (pair.0 != pair.1 && in_range(span)).then_some(pair)
    });
    let calls = calls.iter().map(|((parent, child), spans)| {
        let errors = spans.iter().filter(|span| span.failed).count();
        json!({"parent": parent, "child": child, "callCount": spans.len(), "errorCount": errors})
    });
    let found = server
        .json(&format!("/api/v1/dependencies?from={FROM}&to={TO}"))
        .await;
    assert_eq!(found["dependencies"], Value::from_iter(calls));
}

fn totals(spans: &[&Span]) -> Value {
    let tokens = spans.iter().filter_map(|span| span.tokens);
    let (cost, unpriced) = super::model::cost(spans);
    let input: u64 = tokens.clone().map(|tokens| tokens.0).sum();
    json!({
        "callCount": spans.len(), "inputTokens": input,
        "outputTokens": tokens.map(|tokens| tokens.1).sum::<u64>(),
        "cacheReadTokens": input / 4, "cacheWriteTokens": 0, "reasoningTokens": 0,
        "cost": cost, "unpricedCallCount": unpriced,
    })
}

async fn check_usage(server: &Server, model: &Model) {
    let key = |span: &Span, field: &str| match field {
        "model" => span.model.unwrap_or("").to_owned(),
        "agent" => model.agent(span).to_owned(),
        "threadId" => model.in_trace(span, |span| span.thread).to_owned(),
        "userId" => model.in_trace(span, |span| span.user).to_owned(),
        _ => rfc3339(span.start - span.start % (300 * SECOND)),
    };
    for field in ["model", "agent", "threadId", "userId", "time"] {
        let counted = |span: &Span| model.counted_tokens(span).filter(|_| in_range(span));
        let groups = model.group(|span| counted(span).map(|_| key(span, field)));
        let path = format!("/api/v1/usage?step=5m&from={FROM}&to={TO}");
        let usage = server
            .json(&format!("{path}&groupBy={}", field.trim_end_matches("Id")))
            .await;
        assert_eq!(
            usage["total"],
            totals(&Vec::from_iter(groups.values().flatten().copied()))
        );
        assert_eq!(usage["groups"].as_array().unwrap().len(), groups.len());
        for mut group in usage["groups"].as_array().unwrap().clone() {
            let name = group.as_object_mut().unwrap().remove(field).unwrap();
            assert_eq!(
                group,
                totals(&groups[name.as_str().unwrap()]),
                "{field} {name}"
            );
        }
        if let Some((name, spans)) = groups.last_key_value().filter(|_| field != "time") {
            assert_eq!(
                server.json(&format!("{path}&{field}={name}")).await["total"],
                totals(spans)
            );
        }
    }
    let tokens = model
        .0
        .values()
        .filter_map(|span| model.counted_tokens(span));
    let expected = tokens
        .map(|(input, output)| input + output)
        .sum::<u64>()
        .to_string();
    assert_eq!(
        server
            .sql("SELECT sum(input_tokens + output_tokens) FROM model_usage")
            .await,
        expected
    );
}
