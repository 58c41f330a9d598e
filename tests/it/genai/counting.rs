//! A call counts once, in whichever order and at whichever server the spans of its trace arrive.

use futures_util::future::join_all;

use crate::harness::otlp::{START, Span, export, span, text};
use crate::harness::{Server, Setup};

fn child(trace: u128, id: u64, parent: u64, attributes: &[(&str, &str)]) -> Span {
    let attribute = |(key, value): &(&str, &str)| text(&format!("gen_ai.{key}"), *value);
    Span {
        parent_span_id: parent.to_be_bytes().into(),
        attributes: attributes.iter().map(attribute).collect(),
        ..span(trace, id)
    }
}

/// An agent that repeats its total, a plain span, a call and its twin, and under that a tool with a call.
fn run(trace: u128) -> [Span; 7] {
    let (input, chat) = ("usage.input_tokens", ("operation.name", "chat"));
    [
        child(
            trace,
            1,
            0,
            &[
                ("operation.name", "invoke_agent"),
                ("agent.name", "support"),
                (input, "100"),
            ],
        ),
        child(trace, 2, 1, &[]),
        child(trace, 3, 2, &[chat, (input, "100"), ("response.id", "a")]),
        child(trace, 4, 2, &[chat, (input, "100"), ("response.id", "a")]),
        child(trace, 5, 3, &[("operation.name", "execute_tool")]),
        child(trace, 6, 5, &[chat, (input, "7")]),
        child(trace, 7, 1, &[("conversation.id", "talk")]),
    ]
}

const PER_TRACE: &str = "
    SELECT calls, count() FROM (
        SELECT trace_id, toString(arraySort(groupArray((input_tokens, agent, thread_id)))) AS calls
        FROM model_usage GROUP BY trace_id)
    GROUP BY calls FORMAT TSVRaw";

#[tokio::test]
async fn the_order_of_arrival_and_the_server_that_takes_a_span_do_not_matter() {
    const TRACES: u128 = 300;
    let url = crate::harness::Engine::shared().await.new_database();
    let start = async || {
        Setup::external(url.clone())
            .set("ack", "stored")
            .set("batch_interval", "10ms")
            .start()
            .await
    };
    let servers = [start().await, start().await];
    let mut rng = fastrand::Rng::with_seed(15);
    // In each round, both servers get spans of the same traces at once.
    let mut rounds = vec![[Vec::new(), Vec::new()]; 4];
    for span in (1..=TRACES).flat_map(run) {
        rounds[rng.usize(..4)][rng.usize(..2)].push(span);
    }
    for round in rounds {
        let exports = round.map(export);
        join_all(
            servers
                .iter()
                .zip(&exports)
                .map(|(server, spans)| server.send(spans)),
        )
        .await;
    }
    let expected = format!("[(7,'support','talk'),(100,'support','talk')]\t{TRACES}");
    assert_eq!(servers[0].sql(PER_TRACE).await, expected);
}

#[tokio::test]
async fn a_plain_span_that_comes_last_links_a_lone_call_to_its_agent() {
    let server = Setup::shared().await.set("ack", "stored").start().await;
    let [agent, link, call, ..] = run(1);
    for span in [call, agent, link] {
        server.send(&export([span])).await;
    }
    assert_eq!(server.sql(PER_TRACE).await, "[(100,'support','')]\t1");
}

#[tokio::test]
async fn a_span_that_is_sent_again_at_another_time_or_without_usage_replaces_its_call() {
    let server = Setup::shared().await.set("ack", "stored").start().await;
    let call = child(1, 1, 0, &[("usage.input_tokens", "5")]);
    let moved = Span {
        start_time_unix_nano: START - 86_400_000_000_000,
        ..call.clone()
    };
    let calls = "SELECT groupArray(toString(toDate(start_time))) FROM model_usage FORMAT TSVRaw";
    for (copy, expected) in [
        (call, "['2026-01-01']"),
        (moved, "['2025-12-31']"),
        (span(1, 1), "[]"),
    ] {
        server.send(&export([copy])).await;
        assert_eq!(server.sql(calls).await, expected);
    }
}

async fn check_echoes(setup: Setup) {
    let server = setup.set("ack", "stored").start().await;
    let call = |trace, from: u64, to: u64| Span {
        start_time_unix_nano: START + from,
        end_time_unix_nano: START + to,
        ..child(
            trace,
            1,
            0,
            &[("usage.input_tokens", "5"), ("response.id", "a")],
        )
    };
    let (gateway, client, cached) = (call(1, 20, 80), call(2, 10, 90), call(3, 100, 110));
    for span in [gateway.clone(), client, cached, gateway] {
        server.send(&export([span])).await;
    }
    let traces = "SELECT right(trace_id, 1) AS trace FROM model_usage ORDER BY trace";
    assert_eq!(server.sql(traces).await, "2\n3");
}

#[tokio::test]
async fn a_call_that_a_gateway_reports_in_a_trace_of_its_own_counts_once() {
    check_echoes(Setup::shared().await).await;
    check_echoes(Setup::sharded().await).await;
}

crate::on_other_versions!(a_call_in_two_traces_counts_once, check_echoes);

#[tokio::test]
async fn a_trace_that_is_too_large_to_read_whole_is_still_counted_as_it_grows() {
    let server = Server::start().await;
    for part in 0..3 {
        let plain = (0..35_000).map(|n| child(1, 100 + part * 35_000 + n, 1, &[]));
        server.send(&export(plain)).await;
    }
    for span in run(1).into_iter().rev() {
        server.send(&export([span])).await;
        server.spans_stored().await;
    }
    let usage = server.json("/api/v1/usage?agent=support").await;
    assert_eq!(usage["total"]["inputTokens"], 107);
    assert_eq!(server.sql("SELECT count() FROM model_usage").await, "2");
}
