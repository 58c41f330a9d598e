//! Calls that log events report count, and count once beside their spans and metrics.

use std::fs;

use futures_util::future::join_all;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use serde_json::{Value, json};

use crate::harness::logs::{LogRecord, in_span, logs_of, record};
use crate::harness::otlp::{START, Span, export, span, text, trace_id};
use crate::harness::{Engine, Server, Setup};
use crate::on_other_versions;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/logging-senders");
const CLAUDE: &str = "claude-sonnet-4-5";

/// Each is three calls with 6,000 tokens in and 600 out: its service, provider, the start of its
/// model's name, and its cache reads, cache writes and reasoning.
#[rustfmt::skip]
const RECORDINGS: [(&str, &str, &str, [u32; 3]); 6] = [
    ("claude-code-early-signals", "anthropic", CLAUDE, [768, 300, 0]),
    ("claude-code-events", "anthropic", CLAUDE, [768, 300, 0]),
    ("claude-code-signals", "anthropic", CLAUDE, [768, 300, 0]),
    ("codex_exec", "openai", "gpt-5-mini", [768, 0, 120]),
    ("gemini-cli", "gcp.gen_ai", "gemini-2.5-flash", [768, 0, 120]),
    ("openai-v2-event-only", "openai", "gpt-5-mini", [0, 0, 0]),
];

async fn import(server: &Server, signal: &str) {
    let files = fs::read_dir(DATA).unwrap().map(|file| file.unwrap().path());
    let files = files.map(|path| path.into_os_string().into_string().unwrap());
    let files = Vec::from_iter(files.filter(|path| path.contains(&format!("-{signal}."))));
    let mut command = vec!["import"];
    command.extend(files.iter().map(String::as_str));
    server.cli(&command).await;
}

async fn check_recordings(server: &Server, after: &str) {
    let query = "from=2026-01-01T00:00:00Z&groupBy=service,provider,model,user,thread";
    let usage = server.json(&format!("/api/v1/usage?{query}")).await;
    let groups = usage["groups"].as_array().unwrap();
    assert_eq!(groups.len(), RECORDINGS.len(), "after {after}: {usage:#}");
    for (service, provider, model, [read, written, reasoning]) in RECORDINGS {
        let group = groups.iter().find(|it| it["service"] == service).unwrap();
        let names = "provider callCount inputTokens outputTokens cacheReadTokens cacheWriteTokens \
                     reasoningTokens unpricedCallCount";
        let found = Value::from_iter(names.split(' ').map(|name| group[name].clone()));
        let right = json!([provider, 3, 6000, 600, read, written, reasoning, 0]);
        assert_eq!(found, right, "{service} after {after}");
        assert!(group["model"].as_str().unwrap().starts_with(model));
        // OpenTelemetry's events name no conversation, and Codex no user of an API key.
        let has_spans = after.contains("traces");
        let is_named = |name: &str| group[name] != "";
        let names_all = has_spans || service != "openai-v2-event-only";
        assert_eq!(is_named("threadId"), names_all, "{group}");
        assert_eq!(is_named("userId"), names_all && service != "codex_exec");
    }
    let sums = "SELECT count(), sum(input_tokens), countIf(cost > 0) FROM model_usage";
    assert_eq!(server.sql(sums).await, "18\t36000\t18", "after {after}");
}

async fn check_logs_first(setup: Setup) {
    let server = setup.start().await;
    import(&server, "logs").await;
    check_recordings(&server, "logs").await;
    import(&server, "traces").await;
    import(&server, "metrics").await;
    check_recordings(&server, "logs, traces and metrics").await;
}

on_other_versions!(coding_agents_count_once, check_logs_first);

#[tokio::test]
async fn coding_agents_count_from_their_logs_alone_and_once_with_their_spans() {
    check_logs_first(Setup::shared().await).await;
}

#[tokio::test]
async fn coding_agents_count_once_on_two_shards() {
    check_logs_first(Setup::sharded().await).await;
}

#[tokio::test]
async fn coding_agents_count_once_when_their_spans_come_first_and_when_all_comes_again() {
    let server = Server::start().await;
    import(&server, "traces").await;
    server.spans_stored().await;
    for again in ["logs", "traces", "logs"] {
        import(&server, again).await;
        check_recordings(&server, &format!("traces, and {again}")).await;
    }
    server.cli(&["recount"]).await;
    check_recordings(&server, "traces, logs and a recount").await;
}

fn pairs(attributes: &[(&str, &str)]) -> Vec<KeyValue> {
    let pair = |(key, value): &(&str, &str)| text(&format!("gen_ai.{key}"), *value);
    attributes.iter().map(pair).collect()
}

fn event(millis: u64, input: &str, more: &[(&str, &str)]) -> LogRecord {
    let usage = [("usage.input_tokens", input), ("request.model", "gpt-4o")];
    LogRecord {
        event_name: "gen_ai.client.inference.operation.details".into(),
        attributes: pairs(&[&usage, more].concat()),
        ..record(millis, "")
    }
}

/// From [`START`] on for a second.
fn step(trace: u128, id: u64, parent: u64, attributes: &[(&str, &str)]) -> Span {
    Span {
        parent_span_id: parent.to_be_bytes().into(),
        start_time_unix_nano: START,
        end_time_unix_nano: START + 1_000_000_000,
        attributes: pairs(attributes),
        ..span(trace, id)
    }
}

/// Under the service's name that the harness gives spans.
async fn send_events(server: &Server, events: impl IntoIterator<Item = LogRecord>) {
    let mut logs = logs_of("", events);
    logs.resource_logs[0].resource = export([span(1, 1)]).resource_spans.remove(0).resource;
    server.send_logs(&logs).await;
}

const INPUTS: &str = "SELECT arraySort(groupArray(input_tokens)) FROM model_usage";

#[tokio::test]
async fn an_event_is_dropped_only_for_a_report_of_the_same_call() {
    let server = Setup::shared().await.set("ack", "stored").start().await;
    let tokens = |input| ("usage.input_tokens", input);
    let spans = [
        step(1, 1, 0, &[tokens("10")]),
        step(2, 1, 0, &[tokens("20"), ("conversation.id", "a")]),
        step(3, 1, 0, &[tokens("30"), ("response.id", "a")]),
        step(4, 1, 0, &[tokens("40")]),
        step(5, 1, 0, &[tokens("50")]),
        step(6, 1, 0, &[tokens("60"), ("operation.name", "invoke_agent")]),
        step(7, 1, 0, &[tokens("0"), ("operation.name", "chat")]),
    ];
    server.send(&export(spans)).await;
    let events = [
        // Two calls, of which one has a span.
        event(990, "10", &[]),
        event(995, "10", &[]),
        // Other calls with the same tokens.
        event(990, "20", &[("conversation.id", "b")]),
        event(990, "30", &[("response.id", "b")]),
        event(9000, "40", &[]),
        in_span(55, 1, event(990, "50", &[])),
        // Parts of their span's total, and what a stream's span missed.
        in_span(6, 1, event(400, "25", &[])),
        in_span(6, 1, event(900, "35", &[])),
        in_span(7, 1, event(990, "70", &[])),
        // Equal records of one request are two.
        event(20_000, "80", &[]),
        event(20_000, "80", &[]),
        // A line that is no event.
        LogRecord {
            event_name: String::new(),
            ..event(0, "90", &[])
        },
    ];
    let right = "[10,10,20,20,30,30,40,40,50,50,60,70,80,80]";
    send_events(&server, events.clone()).await;
    assert_eq!(server.sql(INPUTS).await, right);
    // As a Collector would batch them anew.
    send_events(&server, events.into_iter().rev()).await;
    assert_eq!(server.sql(INPUTS).await, right);

    let of_logs_alone = format!(
        "/api/v1/usage?from=2026-01-01T00:00:00Z&traceId={}",
        trace_id(55)
    );
    assert_eq!(
        server.json(&of_logs_alone).await["total"]["inputTokens"],
        50
    );
}

#[tokio::test]
async fn a_logged_call_is_its_traces_in_searches_and_on_its_page_until_the_trace_is_deleted() {
    let server = Setup::shared().await.set("ack", "stored").start().await;
    // In a later five minutes than any span begins.
    send_events(&server, [in_span(1, 1, event(400_000, "4321", &[]))]).await;
    let agent = step(1, 1, 0, &[("agent.name", "support")]);
    server.send(&export([agent])).await;

    assert_eq!(server.sql("SELECT agent FROM model_usage").await, "support");
    let found = server.json("/api/v1/traces").await;
    assert_eq!(found["traces"][0]["inputTokens"], 4321);
    let page = server.get(&format!("/traces/{}", trace_id(1))).await;
    assert!(page.text().await.unwrap().contains("4,321"));

    let path = format!("/api/v1/traces/{}", trace_id(1));
    let deleted = server.request(reqwest::Method::DELETE, &path).send().await;
    assert_eq!(deleted.unwrap().status(), 204);
    assert_eq!(server.sql(INPUTS).await, "[]");
}

#[tokio::test]
async fn the_order_of_the_signals_and_the_server_that_takes_them_do_not_matter() {
    const TRACES: u128 = 200;
    let url = Engine::shared().await.new_database();
    let start = async || {
        let setup = Setup::external(url.clone()).set("ack", "stored");
        setup.set("batch_interval", "10ms").start().await
    };
    let servers = [start().await, start().await];
    let mut rng = fastrand::Rng::with_seed(16);
    let mut rounds = vec![[(Vec::new(), Vec::new()), (Vec::new(), Vec::new())]; 3];
    for trace in 1..=TRACES {
        // An agent with a call that is reported twice, and one that is only logged.
        let input = (1000 + trace).to_string();
        let spans = [
            step(trace, 1, 0, &[("agent.name", "support")]),
            step(trace, 2, 1, &[]),
            step(trace, 3, 2, &[("usage.input_tokens", &input)]),
        ];
        for span in spans {
            rounds[rng.usize(..3)][rng.usize(..2)].0.push(span);
        }
        for event in [
            event(990, &input, &[]),
            in_span(trace, 2, event(500, "7", &[])),
        ] {
            rounds[rng.usize(..3)][rng.usize(..2)].1.push(event);
        }
    }
    for round in rounds {
        let send = async |(server, (spans, events)): (&Server, (Vec<_>, Vec<_>))| {
            let spans = export(spans);
            tokio::join!(server.send(&spans), send_events(server, events));
        };
        join_all(servers.iter().zip(round).map(send)).await;
    }
    let calls =
        "SELECT input_tokens = 7, agent, model, count(), uniqExactIf(trace_id, trace_id != '')
                 FROM model_usage GROUP BY ALL ORDER BY ALL";
    let each = format!("support\tgpt-4o\t{TRACES}\t{TRACES}");
    assert_eq!(servers[0].sql(calls).await, format!("0\t{each}\n1\t{each}"));
}
