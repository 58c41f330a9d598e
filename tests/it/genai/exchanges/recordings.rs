//! What real libraries sent, and the reduced bug reports.

use std::fs;

use prost::Message;

use super::{html, transcript};
use crate::harness::Server;
use crate::harness::otlp::Export;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");
const SCENARIO: [&str; 7] = [
    "system: You are a support agent.",
    "user: Where is my order A-17?",
    r#"assistant: Calls get_order | {"order_id":"A-17"}"#,
    r#"tool: Result of get_order | {"order":"A-17","tracking":"ZX9"}"#,
    r#"assistant: Calls track_parcel | {"tracking":"ZX9"}"#,
    "tool: Result of track_parcel | In transit, due Tuesday",
    "assistant: Your order A-17 arrives on Tuesday.",
];
/// What some senders add to the scenario, and what stands in its place.
const VARIATIONS: &[(&str, &str)] = &[
    (r#" You are an agent. Your internal name is "support"."#, ""),
    ("Checking the carrier. | ", ""),
    (
        r#"custom | {"type":"custom","kind":"anthropic.message_start"} | "#,
        "",
    ),
    (" | Checking the carrier.", ""),
    (
        r#"{"result":"In transit, due Tuesday"}"#,
        "In transit, due Tuesday",
    ),
    (r#""In transit, due Tuesday""#, "In transit, due Tuesday"),
    (
        "{'order': 'A-17', 'tracking': 'ZX9'}",
        r#"{"order":"A-17","tracking":"ZX9"}"#,
    ),
];

/// Gives the id of the trace that has the most spans, since a provider's SDK may start its own.
async fn send(server: &Server, path: &str) -> String {
    let export = Export::decode(&*fs::read(format!("{DATA}/{path}")).unwrap()).unwrap();
    server.send(&export).await;
    let scopes = export.resource_spans.iter().flat_map(|it| &it.scope_spans);
    let ids = Vec::from_iter(scopes.flat_map(|it| &it.spans).map(|it| &it.trace_id));
    let count = |id: &&&Vec<u8>| ids.iter().filter(|other| other == id).count();
    hex::encode(ids.iter().max_by_key(count).unwrap())
}

/// Without the members that were left over, which have ids and settings.
fn words(html: &str) -> Vec<String> {
    let is_said = |piece: &&str| !piece.starts_with("Also ") && !piece.starts_with("Besides ");
    let line = |line: String| {
        let line = Vec::from_iter(line.split(" | ").filter(is_said)).join(" | ");
        VARIATIONS
            .iter()
            .fold(line, |line, (sent, usual)| line.replace(sent, usual))
    };
    transcript(html).into_iter().map(line).collect()
}

/// The panels of the trace's spans, each with the span's name and operation.
async fn panels(server: &Server, trace: &str) -> Vec<(String, String, Vec<String>)> {
    let found = server.json(&format!("/api/v1/traces/{trace}")).await;
    let mut panels = Vec::new();
    for span in found["spans"].as_array().unwrap() {
        let [id, name, operation] = [&span["spanId"], &span["name"], &span["genAi"]["operation"]]
            .map(|value| value.as_str().unwrap_or_default().to_owned());
        let panel = html(server, &format!("/parts/traces/{trace}?span={id}")).await;
        panels.push((name, operation, words(&panel)));
    }
    panels
}

#[tokio::test]
async fn every_recording_opens_on_its_last_call_with_the_whole_exchange() {
    let server = Server::start().await;
    let files = fs::read_dir(format!("{DATA}/senders")).unwrap();
    let files = Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    let senders = Vec::from_iter(files.iter().filter_map(|it| it.strip_suffix("-traces.pb")));
    assert!(senders.len() >= 32, "{senders:?}");
    for sender in senders {
        let trace = send(&server, &format!("senders/{sender}-traces.pb")).await;
        let mut shown = words(&html(&server, &format!("/traces/{trace}")).await);
        if sender.starts_with("langfuse-langchain") {
            let offered = shown.remove(6);
            assert!(
                offered.starts_with("input: May call get_order {"),
                "{offered}"
            );
            assert!(offered.contains("| May call track_parcel {"), "{offered}");
        }
        let expected = match sender {
            // Its messages are only in the logs.
            "openai-v2-default" => &[][..],
            // These send no more of a model call.
            "otel-agents-openai" => &[SCENARIO[1], SCENARIO[6]],
            "openinference-agents-openai-stream" => &SCENARIO[1..],
            // Its model calls have no messages.
            "claude-code-stream" | "claude-code-early-stream" => &[],
            _ => &SCENARIO,
        };
        assert_eq!(shown, expected, "{sender}");

        for (name, operation, shown) in panels(&server, &trace).await {
            let has = |words: &str| shown.iter().any(|line| line.contains(words));
            // Claude Code sends no data of an app's own tools.
            if operation == "execute_tool" && !sender.starts_with("claude-code") {
                assert!(
                    shown.len() == 2 && shown[0].starts_with("input: "),
                    "{sender}: {shown:?}"
                );
                assert!(
                    has("ZX9") && (has("A-17") || has("In transit")),
                    "{sender}: {shown:?}"
                );
            }
            let by_user = shown.iter().filter(|line| line.starts_with("user: "));
            let by_user = Vec::from_iter(by_user);
            assert!(
                by_user.is_empty() || by_user == [SCENARIO[1]],
                "{sender}, {name}: {shown:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_trace_opens_on_the_exchange_that_its_log_events_have_whichever_came_first() {
    let asked_and_answered = [SCENARIO[1], SCENARIO[6]];
    let senders: [(&str, &[&str]); 3] = [
        ("senders/openai-v2-default", &SCENARIO),
        ("logging-senders/openai-v2-event-only", &SCENARIO),
        ("logging-senders/claude-code-signals", &asked_and_answered),
    ];
    for logs_come_first in [true, false] {
        let server = Server::start().await;
        for (sender, expected) in senders {
            let import_logs = ["import", &format!("{DATA}/{sender}-logs.pb")];
            if logs_come_first {
                server.cli(&import_logs).await;
            }
            let trace = send(&server, &format!("{sender}-traces.pb")).await;
            if !logs_come_first {
                server.cli(&import_logs).await;
            }
            let shown = words(&html(&server, &format!("/traces/{trace}")).await);
            assert_eq!(shown, expected, "{sender}");
        }
    }
}

#[tokio::test]
async fn mastras_trace_opens_on_the_answer_which_its_model_call_lacks() {
    let server = Server::start().await;
    let trace = send(&server, "mastra-otlp/agent-tool-traces.pb").await;
    let shown = words(&html(&server, &format!("/traces/{trace}")).await);
    assert_eq!(shown[0], "system: Be brief.");
    assert_eq!(shown[2], "user: What is the weather?");
    assert_eq!(shown.last().unwrap(), "assistant: Done: weather");
    let panels = panels(&server, &trace).await;
    let (.., of_tool) = panels.iter().find(|it| it.1 == "execute_tool").unwrap();
    assert_eq!(
        of_tool,
        &[r#"input: {"city":"Oslo"}"#, r#"output: {"celsius":4}"#]
    );

    let trace = send(&server, "mastra-otlp/half-emoji-traces.pb").await;
    let shown = words(&html(&server, &format!("/traces/{trace}")).await);
    assert_eq!(
        shown,
        ["system: Be brief.", "user: Hi \u{fffd}", "assistant: Hello"]
    );
}

#[tokio::test]
async fn adks_requests_and_the_items_of_the_responses_api_have_the_right_speakers() {
    let server = Server::start().await;
    for report in ["16-adk-messages", "17-responses-api-items"] {
        let path = format!("{DATA}/reports/{report}.json");
        server.cli(&["import", &path]).await;
    }
    let question = "user: When is high tide?";
    let call = r#"assistant: Calls tide_table | {"port":"Oban"}"#;
    let adk = panels(&server, "ca5e1600000000000000000000000001").await;
    assert_eq!(adk[0].2, ["system: You know the tides.", question, call]);
    assert_eq!(
        adk[1].2,
        [r#"input: {"port":"Oban"}"#, r#"output: {"high":"14:05"}"#]
    );
    let page = html(&server, "/traces/ca5e1700000000000000000000000001").await;
    let expected = [
        question,
        call,
        "tool: Result of tide_table | 14:05",
        "assistant: Reasoning | The table gives one time.",
        "assistant: At five past two.",
    ];
    assert_eq!(words(&page), expected);
}
