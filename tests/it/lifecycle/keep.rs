//! `[[keep]]`. Each step has days to spare on either side, so that the tests can run through midnight.

use serde_json::{Value, json};

use crate::faults::clock::Clock;
use crate::harness::logs::{in_span, logs_of, record};
use crate::harness::otlp::{Any, Span, attribute, export, failure, span, text, trace_id};
use crate::harness::wheels::LTS_25_8;
use crate::harness::{Server, Setup, eventually};

const RUNS: &str = "spanhouse_retention_runs_total";
const ERRORS: &str = "spanhouse_retention_errors_total";
const FAILURES: &str = "{ status = error }";
const TOOL_USE: &str = r#"{ name = "agent" } >> { name = "tool" }"#;

const FAILED: u128 = 1;
const PLAIN: u128 = 2;
const USES_TOOL: u128 = 3;
const TOOL_ABOVE_AGENT: u128 = 4;
const FITS_BOTH: u128 = 5;
const FAILS_NEXT_DAY: u128 = 6;
const CORRECTED: u128 = 7;
const DELETED: u128 = 8;

fn rules(rules: &[(&str, u32)]) -> String {
    let rule =
        |(query, days): &(&str, u32)| format!("[[keep]]\nquery = '{query}'\ndays = {days}\n");
    rules.iter().map(rule).collect()
}

fn prompt(trace: u128) -> String {
    "the same in every trace ".repeat(200) + &format!("only in trace {trace}. ").repeat(100)
}

fn chunks_of(trace: u128) -> String {
    format!("SELECT count() FROM text_rows WHERE text LIKE '%in trace {trace}%'")
}

/// A root, and below it a model call with a long prompt.
fn spans(trace: u128, (outer, inner): (&str, &str), fails: bool) -> [Span; 2] {
    let root = Span {
        name: outer.into(),
        ..span(trace, 1)
    };
    let call = Span {
        name: inner.into(),
        parent_span_id: root.span_id.clone(),
        status: fails.then(|| failure("no")),
        attributes: vec![
            text("prompt", prompt(trace)),
            text("gen_ai.request.model", "m"),
            attribute("gen_ai.usage.input_tokens", Any::IntValue(trace as i64)),
        ],
        ..span(trace, 2)
    };
    [root, call]
}

/// On the days 200 and 199 before today, with a log record for each trace.
async fn fill(clock: &Clock, server: &Server) {
    let (other, tool_use) = (("a", "b"), ("agent", "tool"));
    let [early, late] = spans(FAILS_NEXT_DAY, other, true);
    clock.set(server, -200).await;
    let traces = [
        spans(FAILED, other, true),
        spans(PLAIN, other, false),
        spans(USES_TOOL, tool_use, false),
        spans(TOOL_ABOVE_AGENT, ("tool", "agent"), false),
        spans(FITS_BOTH, tool_use, true),
        spans(CORRECTED, other, true),
        spans(DELETED, other, true),
    ];
    let all = traces.into_iter().flatten().chain([early]);
    server.send(&export(all)).await;
    let logs = (1..=8).map(|trace| in_span(trace, 1, record(trace as u64, "in a trace")));
    let logs = logs_of("shop", logs.chain([record(0, "in none")]));
    server.send_logs(&logs).await;
    clock.set(server, -199).await;
    let again = [spans(CORRECTED, other, false), spans(FAILED, other, true)];
    let all = again.into_iter().flatten().chain([late]);
    server.send(&export(all)).await;
    let delete = format!("DELETE /traces/{}", trace_id(DELETED));
    server.done(&delete, Value::Null).await;
}

/// All that users can see of these traces.
async fn view(server: &Server, traces: &[u128]) -> Vec<Value> {
    let ids = Vec::from_iter(traces.iter().map(|trace| trace_id(*trace)));
    let mut seen = Vec::new();
    for id in &ids {
        for path in ["traces/", "usage?traceId=", "logs?traceId="] {
            seen.push(server.json(&format!("/api/v1/{path}{id}")).await);
        }
    }
    let found = server
        .json("/api/v1/traces?q=only+in+trace&receivedFrom=2020-01-01T00:00:00Z")
        .await;
    let found = found["traces"].as_array().unwrap().iter();
    seen.extend(
        found
            .filter(|it| ids.iter().any(|id| it["traceId"] == *id))
            .cloned(),
    );
    assert_eq!(seen.len(), 4 * ids.len());
    for table in ["spans", "model_usage", "logs"] {
        let query = format!(
            "SELECT * FROM {table} WHERE trace_id IN ('{}') ORDER BY trace_id, span_id",
            ids.join("', '")
        );
        seen.push(server.sql(&query).await.into());
    }
    seen
}

async fn assert_holds(server: &Server, table: &str, traces: &[u128]) {
    let query = format!("SELECT DISTINCT trace_id FROM {table} ORDER BY 1");
    let expected = Vec::from_iter(traces.iter().map(|trace| trace_id(*trace)));
    assert_eq!(server.sql(&query).await, expected.join("\n"), "{table}");
}

async fn assert_only(server: &Server, traces: &[u128]) {
    for table in ["span_rows", "model_call_rows", "log_rows"] {
        assert_holds(server, table, traces).await;
    }
}

/// Starts a server with these retentions, and waits for its round.
async fn after_round(setup: &Setup, (spans, logs): (u32, u32), file: &str) -> Server {
    let setup = setup.clone().config(file);
    let setup = setup.set("span_retention_days", spans);
    let server = setup.set("log_retention_days", logs).start().await;
    let rounds = f64::from(spans.min(1) + logs.min(1));
    eventually("retention to have run", async || {
        server.metric(RUNS).await + server.metric(ERRORS).await == rounds
    })
    .await;
    server
}

async fn restart_on(day: i64, clock: &Clock, server: Server, file: &str) -> Server {
    clock.set(&server, day).await;
    let setup = server.setup.clone();
    drop(server);
    let server = after_round(&setup, (10, 2), file).await;
    assert_eq!(server.metric(ERRORS).await, 0.0, "{}", server.process.log());
    server
}

#[tokio::test]
async fn whole_traces_stay_as_they_were_for_their_longest_rule_on_two_shards() {
    check_traces_stay(Setup::sharded().await).await;
}

#[tokio::test]
async fn whole_traces_stay_on_the_oldest_version() {
    check_traces_stay(LTS_25_8.setup()).await;
}

async fn check_traces_stay(plain: Setup) {
    let (clock, faked) = Clock::install(plain);
    let server = faked.start().await;
    fill(&clock, &server).await;
    let kept = [FAILED, USES_TOOL, FITS_BOTH, FAILS_NEXT_DAY];
    let failed = [FAILED, FITS_BOTH, FAILS_NEXT_DAY];
    let before = (view(&server, &kept).await, view(&server, &failed).await);
    let file = rules(&[(TOOL_USE, 30), (FAILURES, 90)]);

    let server = restart_on(-195, &clock, server, &file).await;
    assert_holds(&server, "log_rows", &kept).await;
    assert_eq!(server.spans(PLAIN).await.len(), 2);

    let server = restart_on(-185, &clock, server, &file).await;
    assert_only(&server, &kept).await;
    assert_eq!(view(&server, &kept).await, before.0);
    assert_eq!(server.sql(&chunks_of(PLAIN)).await, "0");
    assert_ne!(server.sql(&chunks_of(FAILED)).await, "0");
    let storage = server.json("/api/v1/storage").await;
    for signal in ["spans", "logs"] {
        assert!(storage[signal]["keptBytes"].as_u64() > Some(0), "{storage}");
    }
    assert_eq!(storage["services"][0]["service"], "shop");

    // The failures' 90 days are over too, but their rule has grown.
    let file = rules(&[(TOOL_USE, 30), (FAILURES, 130)]);
    let server = restart_on(-100, &clock, server, &file).await;
    assert_only(&server, &failed).await;
    assert_eq!(view(&server, &failed).await, before.1);

    let server = restart_on(-5, &clock, server, &file).await;
    assert_only(&server, &[]).await;
    for table in ["text_rows", "trace_index", "log_index", "trace_marks"] {
        let count = format!("SELECT count() FROM {table}");
        assert_eq!(server.sql(&count).await, "0", "{table}");
    }
}

#[tokio::test]
async fn a_day_stays_until_its_traces_are_safe_and_kept_traces_can_be_deleted() {
    let plain = Setup::shared().await;
    let (clock, faked) = Clock::install(plain.clone());
    let server = faked.start().await;
    fill(&clock, &server).await;
    let score = json!({"scorerId": "tone", "runId": "r", "score": 0.1, "traceId": trace_id(PLAIN)});
    server.done("PUT /scores/s", score).await;
    let (all, kept) = ([PLAIN, USES_TOOL], [FAILED, PLAIN, FAILS_NEXT_DAY]);
    let before = (view(&server, &all).await, view(&server, &kept).await);
    drop(server);
    let file = rules(&[(FAILURES, 300), ("{ trace:score < 0.5 }", 250)]);

    let unjudged = format!("{file}[domains]\nscores = 'off'\n");
    let server = after_round(&plain, (10, 10), &unjudged).await;
    assert_eq!(server.metric(ERRORS).await, 2.0);
    assert_eq!(view(&server, &all).await, before.0);

    // The copy breaks off between the spans and their calls.
    let alter = "ALTER TABLE model_call_rows";
    let refuse = format!("{alter} ADD CONSTRAINT c CHECK received_day <= today()");
    server.sql(&refuse).await;
    drop(server);
    let server = after_round(&plain, (10, 10), &file).await;
    assert_eq!(server.metric(ERRORS).await, 1.0);
    let copies = "SELECT count() > 0 FROM span_rows WHERE received_day > today() + 1";
    assert_eq!(server.sql(copies).await, "1");
    assert_eq!(view(&server, &kept).await, before.1);
    assert_eq!(server.spans(USES_TOOL).await.len(), 2);
    server.sql(&format!("{alter} DROP CONSTRAINT c")).await;
    // The next one meets a deletion.
    let delete_meanwhile = format!(
        "CREATE MATERIALIZED VIEW meanwhile TO deleted_traces AS SELECT trace_id, now() AS deleted_at
         FROM span_rows WHERE trace_id = '{}'",
        trace_id(FITS_BOTH)
    );
    server.sql(&delete_meanwhile).await;
    drop(server);

    let second = Setup::external(plain.clickhouse.clone().unwrap());
    let (server, other) = tokio::join!(
        after_round(&plain, (10, 10), &file),
        after_round(&second, (10, 10), &file)
    );
    assert_holds(&server, "span_rows", &kept).await;
    assert_holds(&server, "model_call_rows", &kept).await;
    assert_eq!(server.sql(&chunks_of(FITS_BOTH)).await, "0");
    assert_eq!(view(&server, &kept).await, before.1);

    let delete = format!("DELETE /traces/{}", trace_id(FAILED));
    server.done(&delete, Value::Null).await;
    // A new server purges sooner than one that is resting from its last purge.
    drop((server, other));
    let server = plain.start().await;
    let left = format!(
        "SELECT ({}), (SELECT sum(span_count) FROM bucket_summaries FINAL)",
        chunks_of(FAILED)
    );
    eventually("the purge and a summary", async || {
        server.sql(&left).await == "0\t4"
    })
    .await;
    assert_holds(&server, "span_rows", &kept[1..]).await;
    let call = &server.spans(PLAIN).await[1];
    assert_eq!(call.attributes[0], text("prompt", prompt(PLAIN)));
}

#[tokio::test]
async fn a_day_of_many_traces_is_judged_in_slices_and_a_raised_retention_holds_for_kept_traces() {
    let (clock, faked) = Clock::install(Setup::shared().await);
    let server = faked.start().await;
    clock.set(&server, -100).await;
    let spans = (1..=50_100).map(|trace| Span {
        status: (trace % 100 < 2).then(|| failure("no")),
        ..span(trace, 1)
    });
    server.send(&export(spans)).await;
    server.spans_stored().await;
    let counts = "SELECT count(), countIf(status = 'error') FROM span_rows";

    let server = restart_on(-80, &clock, server, &rules(&[(FAILURES, 30)])).await;
    assert_eq!(server.sql(counts).await, "1002\t1002");
    clock.set(&server, -60).await;
    drop(server);
    let server = after_round(&faked, (50, 0), "").await;
    assert_eq!(server.metric(ERRORS).await, 0.0, "{}", server.process.log());
    assert_eq!(server.sql(counts).await, "1002\t1002");
    let server = restart_on(-40, &clock, server, "").await;
    assert_eq!(server.sql(counts).await, "0\t0");
}

#[tokio::test]
async fn a_wrong_or_useless_rule_is_reported_with_its_place() {
    let setup = Setup::shared().await.set("span_retention_days", 7);
    let with = |second| setup.clone().config(&rules(&[(FAILURES, 90), second]));
    for (rule, complaint) in [
        (("{ status = }", 90), "has a bad query: line 1, column 12"),
        (("{ } | rate()", 90), "this one computes metrics"),
        ((FAILURES, 0), "has days = 0"),
    ] {
        let log = with(rule).try_start().await.err().unwrap();
        let is_told = log.contains("[[keep]] number 2") && log.contains(complaint);
        assert!(is_told, "{log}");
    }
    let log = with((FAILURES, 7)).start().await.process.log();
    assert!(log.contains("[[keep]] number 2 has no effect"), "{log}");
    assert!(!log.contains("number 1"), "{log}");
}
