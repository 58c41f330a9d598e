//! Text that spans repeat is stored once, and nothing that a user sees shows it.

use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::otlp::{Any, START, Span, attribute, export, span, text, trace_id};
use crate::harness::wheels::{LTS_25_8, NEWEST};
use crate::harness::{Server, Setup, eventually};
use crate::on_other_versions;

const HISTORY: &str = "gen_ai.input.messages";
const RANGE: &str = "from=2026-01-01T00:00:00Z&to=2026-01-01T01:00:00Z";

/// No word comes twice, and some have letters of several bytes.
fn prose(seed: u64, words: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let word = |number| {
        let ending = ["", "", "", "", "é", "語"][rng.usize(..6)];
        format!("{seed}x{number}{}{ending}", rng.u32(..))
    };
    Vec::from_iter((0..words).map(word)).join(" ")
}

/// Each call has the system prompt 0, and one more message than the last.
fn conversation(trace: u128, calls: u64) -> Vec<Span> {
    let mut messages = vec![json!({"role": "system", "content": prose(0, 200)})];
    let call = |number: u64| {
        let content = prose(trace as u64 * 1000 + number, 100);
        messages.push(json!({"role": "user", "content": content}));
        let tools = [1, 2].map(|seed| Some(Any::StringValue(prose(seed, 20))));
        let values = tools.map(|value| AnyValue { value }).into();
        Span {
            start_time_unix_nano: START + number,
            attributes: vec![
                text("step", number.to_string()),
                text(HISTORY, json!(messages).to_string()),
                text("empty", ""),
                attribute("tools", Any::ArrayValue(ArrayValue { values })),
                attribute("audio", Any::BytesValue(Vec::from_iter(0..=255))),
                text("gen_ai.conversation.id", prose(trace as u64 + 50, 20)),
                text("peer.service", prose(3, 20)),
            ],
            kind: 3,
            ..span(trace, number)
        }
    };
    (1..=calls).map(call).collect()
}

fn history(span: &Span) -> &str {
    match &span.attributes[1].value.as_ref().unwrap().value {
        Some(Any::StringValue(text)) => text,
        other => panic!("{other:?}"),
    }
}

async fn assert_whole(server: &Server, trace: u128, sent: &[Span]) {
    let attributes = |spans: &[Span]| Vec::from_iter(spans.iter().map(|it| it.attributes.clone()));
    assert_eq!(attributes(&server.spans(trace).await), attributes(sent));
    let query = format!(
        "SELECT attributes['{HISTORY}'] FROM spans WHERE trace_id = '{}' ORDER BY start_time FORMAT TSVRaw",
        trace_id(trace)
    );
    let histories = Vec::from_iter(sent.iter().map(history));
    assert_eq!(server.sql(&query).await, histories.join("\n"));
}

async fn ask(server: &Server, path: &str, parameter: (&str, &str)) -> Value {
    let request = server.request(Method::GET, &format!("/api/v1/{path}"));
    let response = request.query(&[parameter]).send().await.unwrap();
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 200, "{path} {parameter:?}: {body}");
    serde_json::from_str(&body).unwrap()
}

async fn spans_with(server: &Server, parameter: (&str, &str)) -> Value {
    let found = ask(server, &format!("stats?{RANGE}"), parameter).await;
    found["total"]["spanCount"].clone()
}

async fn stored_bytes(server: &Server) -> usize {
    let bytes = server.sql("SELECT sum(length(text)) FROM text_rows").await;
    bytes.parse().unwrap()
}

async fn check_stored_once(setup: Setup) {
    let server = setup.start().await;
    let sent = conversation(1, 30);
    // In three batches, and beside a span that shares nothing.
    for calls in sent.chunks(10) {
        let plain = Span {
            attributes: vec![text(HISTORY, "short")],
            ..span(2, 1)
        };
        server
            .send(&export(calls.iter().cloned().chain([plain])))
            .await;
        server.spans(1).await;
    }
    assert_whole(&server, 1, &sent).await;
    let (all, distinct) = (
        sent.iter().map(|it| history(it).len()).sum::<usize>(),
        history(&sent[29]).len(),
    );
    let stored = stored_bytes(&server).await;
    assert!(stored > distinct && stored < all / 7, "{stored} of {all}");

    let views = format!(
        "SELECT (SELECT count() FROM spans), (SELECT sum(length(SpanAttributes['{HISTORY}'])) FROM otel_traces),
            (SELECT sum(length(JSONExtractString(attributes, '{HISTORY}'))) FROM mastra_traces),
            (SELECT short_attributes FROM spans WHERE attributes['step'] = '7') FORMAT TSVRaw"
    );
    let all = all + "short".len();
    assert_eq!(
        server.sql(&views).await,
        format!("31\t{all}\t{all}\t{{'step':'7','empty':''}}")
    );

    let definition = server.sql("SHOW CREATE text_by_id FORMAT TSVRaw").await;
    assert!(definition.contains("PASSWORD '[HIDDEN]'"), "{definition}");

    let late = prose(1028, 100);
    assert_eq!(
        spans_with(&server, ("q", &late[..late.floor_char_boundary(20)])).await,
        3
    );
    assert_eq!(spans_with(&server, ("q", &late)).await, 3);
    let pattern = format!(r#"{{ span.{HISTORY} =~ ".*1028x0.*1029x0.*" }}"#);
    assert_eq!(spans_with(&server, ("query", &pattern)).await, 2);
    let found = ask(&server, "traces?orderBy=duration", ("q", "1028X0")).await;
    assert_eq!(found["traces"][0]["traceId"], trace_id(1));
}

on_other_versions!(a_history_is_stored_once, check_stored_once);

#[tokio::test]
async fn a_history_is_stored_once_and_the_embedded_reader_sees_it_whole() {
    check_stored_once(Setup::embedded()).await;
}

#[tokio::test]
async fn a_history_is_stored_once_on_two_shards() {
    check_stored_once(Setup::sharded().await).await;
}

#[tokio::test]
async fn every_answer_is_that_of_a_store_that_shares_nothing() {
    let sharing = Server::start().await;
    let whole = Setup::shared().await.set("share_text", "off").start().await;
    let sent = Vec::from_iter((1..=6).flat_map(|trace| conversation(trace, 3)));
    for server in [&sharing, &whole] {
        server.send(&export(sent.clone())).await;
        assert_whole(server, 1, &sent[..3]).await;
    }
    assert_eq!(stored_bytes(&whole).await, 0);

    let (tool, thread) = (prose(2, 20), prose(51, 20));
    let questions = [
        (
            "traces",
            ("attr", format!("{HISTORY}={}", history(&sent[1]))),
        ),
        ("traces", ("attr", format!("tools={tool}"))),
        ("traces", ("threadId", thread)),
        (
            "traces",
            (
                "query",
                format!(r#"{{ span.tools = "{tool}" }} | select(span.{HISTORY})"#),
            ),
        ),
        (
            "traces",
            (
                "query",
                format!(r#"{{ span.{HISTORY} > "[" }} | by(span.audio) | count() > 2"#),
            ),
        ),
        (
            "traces",
            (
                "query",
                format!(r#"{{ span.{HISTORY} !~ ".*2002x0.*" && span.audio != "" }}"#),
            ),
        ),
        (
            "stats",
            ("groupBy", "attr:gen_ai.conversation.id,attr:tools".into()),
        ),
        ("stats", ("groupBy", format!("attr:{HISTORY}"))),
        (
            "attributes/gen_ai.input.messages/values",
            ("q", "0x0".into()),
        ),
        ("attributes/audio/values", ("q", "0x0".into())),
        ("dependencies", ("perPage", "10".into())),
        ("compare", ("query", "{ span.step = \"1\" }".into())),
    ];
    for (path, (name, value)) in &questions {
        let path = format!("{path}?{RANGE}");
        let expected = ask(&whole, &path, (name, value)).await;
        assert!(
            !expected.to_string().contains("\":[]"),
            "{path} {name} finds nothing: {expected}"
        );
        assert_eq!(
            ask(&sharing, &path, (name, value)).await,
            expected,
            "{path} {name}"
        );
    }
    for view in [
        "* EXCEPT received_at FROM spans",
        "* FROM otel_traces",
        "* EXCEPT createdAt FROM mastra_traces",
    ] {
        let query =
            format!("SELECT * FROM (SELECT toString(tuple(*)) FROM (SELECT {view})) ORDER BY 1");
        assert_eq!(sharing.sql(&query).await, whole.sql(&query).await, "{view}");
    }
}

#[tokio::test]
async fn a_phrase_is_found_across_every_cut_and_only_where_it_is() {
    let server = Server::start().await;
    let value = prose(7, 400);
    let escaped = value.replace('é', r"\u00e9").replace('語', r"\u8a9e");
    for (trace, value) in [(1, &value), (2, &escaped)] {
        let attributes = vec![text("prompt", value)];
        server
            .send(&export([Span {
                attributes,
                ..span(trace, 1)
            }]))
            .await;
    }
    server.spans(2).await;
    // From the start of the last whole word before each cut.
    let ends = r"SELECT extract(left(text, length(text) - overlap), '7x[^ ]* [^ ]*$') FROM text_rows
        WHERE overlap > 0 FORMAT TSVRaw";
    let ends = server.sql(ends).await;
    assert!(ends.lines().count() > 8);
    for end in ends.lines() {
        let word = String::from_iter(end.chars().take_while(char::is_ascii_alphanumeric));
        let from = &value[value.find(&word).unwrap()..];
        for letters in [40, 150] {
            let phrase = String::from_iter(from.chars().take(letters)).to_uppercase();
            assert_eq!(spans_with(&server, ("q", &phrase)).await, 2, "{phrase}");
            assert_eq!(
                spans_with(&server, ("q", &format!("{phrase}!"))).await,
                0,
                "{phrase}"
            );
        }
    }
}

#[tokio::test]
async fn text_that_never_repeats_is_soon_stored_whole() {
    let (server, mut rng) = (Server::start().await, Rng::with_seed(1));
    let mut picture = |trace, bytes: usize| {
        let mut random = vec![0; bytes / 2];
        rng.fill(&mut random);
        let attributes = vec![text("step", "1"), text(HISTORY, hex::encode(random))];
        [Span {
            attributes,
            ..span(trace, 1)
        }]
    };
    let mut stored = Vec::new();
    for (trace, bytes) in [(1, 17 << 20), (2, 10_000)] {
        let sent = picture(trace, bytes);
        server.send(&export(sent.clone())).await;
        assert_whole(&server, trace, &sent).await;
        stored.push(stored_bytes(&server).await);
    }
    assert!(stored[0] > 17 << 20 && stored[1] == stored[0], "{stored:?}");
}

async fn check_deletion(setup: Setup) {
    let server = setup.start().await;
    let [kept, deleted] = [1, 2].map(|trace| conversation(trace, 4));
    server
        .send(&export(kept.iter().chain(&deleted).cloned()))
        .await;
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{}", trace_id(2)));
    assert!(delete.send().await.unwrap().status().is_success());
    assert_whole(&server, 1, &kept).await;
    let is_gone = format!(
        "SELECT count() FROM trace_index WHERE trace_id = '{}'",
        trace_id(2)
    );
    eventually("the purge", async || {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        server.sql(&is_gone).await == "0"
    })
    .await;
    let left = "SELECT (SELECT count() FROM span_rows), (SELECT countIf(match(text, '\\\\b200[1-4]x')) FROM text_rows)";
    assert_eq!(server.sql(left).await, "4\t0");
    assert_whole(&server, 1, &kept).await;

    // The server still believes that it has stored this text.
    for trace in [3, 4] {
        let mut again = deleted.clone();
        again
            .iter_mut()
            .for_each(|it| it.trace_id = span(trace, 1).trace_id);
        server.send(&export(again.clone())).await;
        assert_whole(&server, trace, &again).await;
    }
}

#[tokio::test]
async fn deleting_a_trace_removes_the_text_that_only_it_had() {
    let (single, sharded) = (Setup::shared().await, Setup::sharded().await);
    let [oldest, newest] = [&LTS_25_8, &NEWEST].map(|it| it.setup());
    // Side by side, since each mostly waits.
    futures_util::future::join_all([single, sharded, oldest, newest].map(check_deletion)).await;
}

#[tokio::test]
async fn text_stays_whole_where_sql_users_might_not_be_able_to_read_it_shared() {
    let setup = Setup::shared().await;
    let mut server = setup.clone().set("share_text", "off").start().await;
    server.send(&export([span(9, 1)])).await;
    server.process.terminate().await;

    // The database had spans before text was shared.
    let mut server = setup.start().await;
    server.send(&export(conversation(1, 2))).await;
    assert_whole(&server, 1, &conversation(1, 2)).await;
    assert_eq!(stored_bytes(&server).await, 0);
    server.process.terminate().await;

    // The dictionary cannot log in.
    let mut server = setup.clone().set("share_text", "on").start().await;
    let definition = server.sql("SHOW CREATE text_by_id FORMAT TSVRaw").await;
    server
        .sql(&definition.replace("CREATE", "CREATE OR REPLACE"))
        .await;
    server.send(&export(conversation(2, 2))).await;
    assert_whole(&server, 2, &conversation(2, 2)).await;
    assert_eq!(stored_bytes(&server).await, 0);

    server.crash_and_restart().await;
    server.send(&export(conversation(3, 2))).await;
    assert_whole(&server, 3, &conversation(3, 2)).await;
    assert_whole(&server, 1, &conversation(1, 2)).await;
    assert!(stored_bytes(&server).await > 0);

    // What the server remembers of a database that was dropped is not relied on.
    let database = &setup.clickhouse.as_ref().unwrap().path()[1..];
    server.sql(&format!("DROP DATABASE {database} SYNC")).await;
    server.send(&export(conversation(3, 2))).await;
    server.spans_stored().await;
    assert_whole(&server, 3, &conversation(3, 2)).await;
}
