use reqwest::Method;
use serde_json::{Value, json};

use super::{
    MILLISECOND, MINUTE, PRICES, assert_has, expect, model_call, read, timed, words, write,
};
use crate::harness::otlp::{Export, START, Span, export, text, trace_id};
use crate::harness::{Server, Setup};

const THREAD: &str = "gen_ai.conversation.id";

fn message(thread: &str, role: &str, millis: u64, text: &str) -> Value {
    let time = START / MILLISECOND + millis;
    json!({"threadId": thread, "role": role, "createdAt": time, "content": text})
}

async fn save(server: &Server, messages: impl IntoIterator<Item = Value>) {
    let messages = json!({"messages": Vec::from_iter(messages)});
    write(server, Method::POST, "/messages", messages.to_string()).await;
}

#[tokio::test]
async fn a_long_conversation_is_paged_with_each_trace_beside_its_turn() {
    let server = Server::start().await;
    // In one, each trace goes on until after the next turn has begun, and in one until the fourth.
    let threads = [("calm", 0, 1), ("busy", 1000, 90), ("rushed", 2000, 200)];
    for (thread, first_id, seconds) in threads {
        let messages = (0..150_u64).flat_map(|turn| {
            // The message is made just before its trace begins, or just after.
            let asked = (turn + 1) * 60_000 - 20 + 40 * (turn % 2);
            [("user", asked), ("assistant", asked + 500)]
                .map(|(role, time)| message(thread, role, time, &format!("{role} {turn}.")))
        });
        save(&server, messages).await;
        let traces = (1..=150).map(|turn| Span {
            attributes: vec![text(THREAD, thread)],
            ..timed(
                first_id + u128::from(turn),
                1,
                turn * MINUTE,
                seconds * 1000 * MILLISECOND,
            )
        });
        server.send(&export(traces)).await;
        for (page, link, turns) in [
            (0, "Earlier messages", 50..150),
            (1, "Later messages", 0..50),
        ] {
            let path = format!("/conversations/{thread}?page={page}");
            let html = expect(&server, &path, 200, link).await;
            let shown = Vec::from_iter(html.split(r#"class="turn""#).skip(1));
            assert_eq!(shown.len(), turns.clone().count(), "{path}");
            for (html, turn) in shown.into_iter().zip(turns) {
                assert_has(
                    &words(html),
                    &format!("user {turn}. assistant assistant {turn}."),
                );
                assert_has(html, &trace_id(first_id + turn + 1));
                assert_eq!(html.matches(r#"class="traced"#).count(), 1, "{html}");
            }
        }
    }
}

#[tokio::test]
async fn conversations_are_found_in_messages_and_spans_and_a_partial_cost_says_so() {
    let server = Setup::shared().await.config(PRICES).start().await;
    let mut said = model_call(3, "cheap", 10, (THREAD, "traced-only"));
    let question =
        json!([{"role": "user", "parts": [{"type": "text", "content": "A green teapot?"}]}]);
    said.attributes
        .push(text("gen_ai.input.messages", question.to_string()));
    let calls = [
        model_call(1, "dear", 2000, (THREAD, "kept")),
        model_call(2, "unheard-of", 10, (THREAD, "kept")),
        said,
    ];
    server.send(&export(calls)).await;
    let thread = json!({"resourceId": "ada", "title": "Kitchen"}).to_string();
    write(&server, Method::PUT, "/threads/kept", thread).await;
    save(
        &server,
        [message(
            "kept",
            "user",
            0,
            "Is the \"blue\" Kettle 100% steel?",
        )],
    )
    .await;

    for (query, kept, traced) in [
        ("", true, true),
        ("q=%22blue%22+kettle+100%25+", true, false),
        ("q=kitch", true, false),
        ("q=Green+teapot", false, true),
        ("q=kettle&resourceId=bob", false, false),
        // Only the JSON around what was said has it.
        ("q=createdAt", false, false),
    ] {
        let list = read(&server, &format!("/conversations?{query}")).await;
        let listed = ["Kitchen", "traced-only"].map(|name| list.contains(name));
        assert_eq!(listed, [kept, traced], "{query}: {list}");
    }
    let page = read(&server, "/conversations/kept").await;
    assert_has(&page, "Cost ≥ $2.00 (no price for 1 call)");
    let turn = read(&server, &format!("/parts/traces/{}/turn", trace_id(3))).await;
    assert_has(&turn, "A green teapot?");

    // One notes the question on the root alone, and the other's root has only empty arguments.
    for recorded in [
        &include_bytes!("../../data/senders/claude-code-stream-traces.pb")[..],
        include_bytes!("../../data/senders/openllmetry-openai-traces.pb"),
    ] {
        let recorded = <Export as prost::Message>::decode(recorded).unwrap();
        server.send(&recorded).await;
        let id = hex::encode(&recorded.resource_spans[0].scope_spans[0].spans[0].trace_id);
        let turn = read(&server, &format!("/parts/traces/{id}/turn")).await;
        assert!(turn.starts_with("user Where is my order A-17?"), "{turn}");
    }
}
