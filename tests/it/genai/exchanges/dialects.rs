//! The attributes and events of which we have no recording.

use serde_json::json;

use super::{chat, conversation, event, expect_transcripts, html, operation, pairs, transcript};
use crate::harness::Server;
use crate::harness::otlp::{START, Span, export, span, trace_id};

const EXCHANGE: &[&str] = &[
    "system: Be brief",
    "user: Hi",
    r#"assistant: Calls find | {"id":7}"#,
];

#[tokio::test]
async fn every_dialect_of_attributes_gives_the_same_exchange() {
    let call = json!({"name": "find", "arguments": {"id": 7}});
    let messages =
        json!([{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]);
    let reply = json!({"role": "assistant", "content": null, "tool_calls": [{"type": "function", "function": call}]});
    let dialects = [
        json!({
            "gen_ai.system_instructions": [{"type": "text", "content": "Be brief"}],
            "gen_ai.input.messages": messages,
            "gen_ai.output.messages": [{"role": "assistant", "finish_reason": "tool_call", "parts": [
                {"type": "tool_call", "name": "find", "arguments": {"id": 7}}]}],
        }),
        json!({
            "llm.input_messages.10.message.role": "user",
            "llm.input_messages.10.message.contents.0.message_content.type": "text",
            "llm.input_messages.10.message.contents.0.message_content.text": "Hi",
            "llm.input_messages.9.message.role": "system",
            "llm.input_messages.9.message.content": "Be brief",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": {"id": 7},
            "input.value": "not this",
        }),
        json!({
            "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief",
            "gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": "Hi",
            "gen_ai.completion.0.role": "assistant",
            "gen_ai.completion.0.tool_calls.0.name": "find",
            "gen_ai.completion.0.tool_calls.0.arguments": {"id": 7},
        }),
        json!({
            "ai.prompt": {"system": "Be brief", "prompt": "Hi"},
            "ai.response.text": "",
            "ai.response.toolCalls": [{"toolName": "find", "args": "{\"id\":7}"}],
        }),
        json!({
            "langfuse.observation.input": {"messages": messages},
            "langfuse.observation.output": {"choices": [{"index": 0, "message": reply}]},
        }),
        json!({
            "gen_ai.system_instructions": "Be brief",
            "mastra.span.input": "Hi",
            "mastra.span.output": {"text": "", "toolCalls": [call]},
        }),
        json!({"logfire.json_schema": "{}", "events": [
            {"event.name": "gen_ai.system.message", "role": "system", "content": "Be brief"},
            {"event.name": "gen_ai.user.message", "role": "user", "content": "Hi", "gen_ai.message.index": 0},
            {"event.name": "gen_ai.choice", "index": 0, "message": reply},
        ]}),
    ];
    expect_transcripts(dialects.map(|it| (chat(it), EXCHANGE)).into()).await;
}

#[tokio::test]
async fn every_dialect_of_events_gives_the_same_exchange() {
    let call = json!({"name": "find", "arguments": {"id": 7}});
    let (system, user) = (
        json!({"role": "system", "content": "Be brief"}),
        json!({"role": "user", "content": "Hi"}),
    );
    let reply = json!({"role": "assistant", "tool_calls": [call]});
    let input = json!({"gen_ai.input.messages": [system, user]});
    let details = "gen_ai.client.inference.operation.details";
    let output = event(details, json!({"gen_ai.output.messages": [reply]}));
    let dialects = [
        (
            json!({}),
            vec![
                event(
                    "gen_ai.system.message",
                    json!({"content": "Be brief", "gen_ai.system": "openai"}),
                ),
                event("gen_ai.user.message", json!({"gen_ai.event.content": user})),
                event("gen_ai.choice", json!({"message": {"tool_calls": [call]}})),
            ],
        ),
        (
            json!({}),
            vec![
                event(
                    "gen_ai.content.prompt",
                    json!({"gen_ai.prompt": [system, user]}),
                ),
                event(
                    "gen_ai.content.completion",
                    json!({"gen_ai.completion": [reply]}),
                ),
            ],
        ),
        (
            json!({}),
            vec![event(details, input.clone()), output.clone()],
        ),
        // One side is both an attribute and an event.
        (input.clone(), vec![event(details, input), output]),
    ];
    let cases = dialects.map(|(attributes, events)| {
        (
            Span {
                events,
                ..chat(attributes)
            },
            EXCHANGE,
        )
    });
    expect_transcripts(cases.into()).await;
}

#[tokio::test]
async fn claude_codes_sections_have_their_own_speakers() {
    let call = chat(json!({
        "system_prompt_preview": "Be brief",
        "new_context": "[TOOL RESULT: toolu_1]\nno such file\n\n---\n\n[USER]\nTry again\n\n---\n\nplease",
        "response.model_output": "It is gone.",
    }));
    let tool = Span {
        attributes: pairs(json!({"tool_input": "[TOOL INPUT: Bash]\n{\"command\":\"ls\"}"})),
        events: vec![event("tool.output", json!({"output": "a.txt"}))],
        ..span(1, 1)
    };
    expect_transcripts(vec![
        (
            call,
            &[
                "system: Be brief",
                "tool: Result of a tool | no such file",
                "user: Try again | --- | please",
                "assistant: It is gone.",
            ],
        ),
        (
            tool,
            &[
                r#"input: {"command":"ls"}"#,
                r#"output: {"output":"a.txt"}"#,
            ],
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_a_tool_or_a_function_takes_and_gives_is_data_whatever_its_members() {
    let tool = operation(
        "execute_tool",
        json!({
            "gen_ai.tool.call.arguments": {"role": "user", "content": "a", "path": "b"},
            "gen_ai.tool.call.result": {"message": "sent", "type": "text", "ok": false},
        }),
    );
    let agent = operation(
        "invoke_agent",
        json!({
            "traceloop.entity.input": {"args": [], "kwargs": {"order": 7}},
            "traceloop.entity.output": "\"Done\"",
        }),
    );
    expect_transcripts(vec![
        (
            tool,
            &[
                r#"input: {"role":"user","content":"a","path":"b"}"#,
                r#"output: {"message":"sent","type":"text","ok":false}"#,
            ],
        ),
        (
            agent,
            &[
                r#"input: {"args":[],"kwargs":{"order":7}}"#,
                "assistant: Done",
            ],
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_stored_message_says_once_what_mastra_keeps_twice() {
    let server = Server::start().await;
    let call = json!({"state": "result", "toolCallId": "c", "toolName": "find", "args": {"id": 7}, "result": "Oban"});
    let content = json!({
        "format": 2, "content": "One moment.\nIn Oban", "reasoning": "Look it up\nFound", "toolInvocations": [call],
        "parts": [
            {"type": "step-start"},
            {"type": "reasoning", "reasoning": "", "details": [{"type": "text", "text": "Look it up"}]},
            {"type": "text", "text": "One moment."},
            {"type": "tool-invocation", "toolInvocation": call},
            {"type": "reasoning", "reasoning": "Found", "details": [{"type": "text", "text": "Found"}]},
            {"type": "text", "text": "In Oban"},
        ],
    });
    let page = conversation(&server, "assistant", content).await;
    let expected = [
        r#"assistant: Reasoning | Look it up | One moment. | Calls find | {"id":7}"#,
        "tool: Result of find | Oban",
        "assistant: Reasoning | Found | In Oban",
    ];
    assert_eq!(transcript(&page), expected);
}

#[tokio::test]
async fn a_trace_opens_on_the_answer_and_not_on_a_later_call_that_has_none() {
    let server = Server::start().await;
    let call = |id: u64, name, output| Span {
        span_id: id.to_be_bytes().into(),
        parent_span_id: span(1, 1).span_id,
        start_time_unix_nano: START + id,
        ..operation(
            name,
            json!({"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 5, "output.value": output}),
        )
    };
    let spans = [
        span(1, 1),
        call(2, "chat", "One moment"),
        call(3, "chat", "In Oban"),
        call(4, "chat", "{}"),
        call(5, "embeddings", "[0.5]"),
    ];
    server.send(&export(spans)).await;
    let page = html(&server, &format!("/traces/{}", trace_id(1))).await;
    assert_eq!(transcript(&page), ["assistant: In Oban"]);
}
