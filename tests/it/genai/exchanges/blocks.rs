//! The providers' own shapes, and what might be mistaken for them.

use serde_json::{Value, json};

use super::{chat, expect_transcripts};
use crate::harness::otlp::Span;

const EXCHANGE: &[&str] = &[
    "system: Be brief",
    "user: Hi",
    r#"assistant: Reasoning | Look it up | Calls find | {"id":7}"#,
    "tool: Result of find | Oban",
    "assistant: In Oban",
];

fn raw(request: Value, response: Value) -> Span {
    chat(json!({"input.value": request, "output.value": response}))
}

fn reply(response: Value) -> Span {
    chat(json!({"langfuse.observation.output": response}))
}

#[tokio::test]
async fn every_providers_request_and_response_give_the_same_exchange() {
    let openai = raw(
        json!({"messages": [
            {"role": "developer", "content": "Be brief"},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "content": null, "reasoning_content": "Look it up", "tool_calls": [
                {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{\"id\":7}"}}]},
            {"role": "tool", "tool_call_id": "c", "content": "Oban"},
        ]}),
        json!({"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "In Oban", "refusal": null}}]}),
    );
    let responses = raw(
        json!({"instructions": "Be brief", "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up"}]},
            {"type": "function_call", "call_id": "c", "name": "find", "arguments": "{\"id\":7}"},
            {"type": "function_call_output", "call_id": "c", "output": "Oban"},
        ]}),
        json!({"status": "completed", "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "In Oban", "annotations": []}]}]}),
    );
    let anthropic = raw(
        json!({"system": [{"type": "text", "text": "Be brief"}], "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Look it up"},
                {"type": "tool_use", "id": "c", "name": "find", "input": {"id": 7}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c", "is_error": false, "content": [{"type": "text", "text": "Oban"}]}]},
        ]}),
        json!({"type": "message", "role": "assistant", "stop_reason": "end_turn", "content": [{"type": "text", "text": "In Oban"}]}),
    );
    let gemini = raw(
        json!({"systemInstruction": {"parts": [{"text": "Be brief"}]}, "contents": [
            {"role": "user", "parts": [{"text": "Hi"}]},
            {"role": "model", "parts": [
                {"text": "Look it up", "thought": true}, {"functionCall": {"name": "find", "args": {"id": 7}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "Oban"}}]},
        ]}),
        json!({"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [{"text": "In Oban"}]}}]}),
    );
    let bedrock = raw(
        json!({"system": [{"text": "Be brief"}], "messages": [
            {"role": "user", "content": [{"text": "Hi"}]},
            {"role": "assistant", "content": [
                {"reasoningContent": {"reasoningText": {"text": "Look it up"}}},
                {"toolUse": {"toolUseId": "c", "name": "find", "input": {"id": 7}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "status": "success", "content": [{"text": "Oban"}]}}]},
        ]}),
        json!({"stopReason": "end_turn", "output": {"message": {"role": "assistant", "content": [{"text": "In Oban"}]}}}),
    );
    let providers = [openai, responses, anthropic, gemini, bedrock];
    expect_transcripts(providers.map(|span| (span, EXCHANGE)).into()).await;
}

#[tokio::test]
async fn a_structured_output_keeps_all_its_members() {
    let outputs = [
        json!({"content": "Hi", "score": 3}),
        json!({"message": "Hi", "score": 3}),
        json!({"message": {"text": "Hi"}, "score": 3}),
        json!({"text": "Hi", "score": 3}),
        json!({"type": "text", "content": "Hi", "score": 3}),
        json!({"role": "admin", "content": "Hi", "score": 3}),
        json!({"messages": ["Hi"], "choices": [1, 2], "prompt": "Say", "system": "on"}),
        json!([{"content": "Hi", "score": 3}, {"message": "Ho", "score": 0}]),
    ];
    let lines = outputs.each_ref().map(|it| format!("assistant: {it}"));
    let lines = lines.each_ref().map(|line| [line.as_str()]);
    let mut cases = Vec::new();
    for (output, line) in outputs.iter().zip(&lines) {
        let text = json!({"type": "text", "content": output.to_string()});
        let spans = [
            reply(output.clone()),
            reply(json!({"role": "assistant", "content": output})),
            chat(json!({"ai.response.object": output})),
            chat(json!({"gen_ai.completion.0.content": output})),
            chat(json!({"gen_ai.output.messages": [{"role": "assistant", "parts": [text]}]})),
        ];
        cases.extend(spans.map(|span| (span, &line[..])));
    }
    expect_transcripts(cases).await;
}

#[tokio::test]
async fn a_refusal_a_failure_and_a_reply_that_was_cut_off_say_so() {
    let refused: &[&str] = &["assistant: Refusal | I cannot"];
    let message = json!({"role": "assistant", "content": null, "refusal": "I cannot"});
    let numbered = chat(json!({
        "llm.output_messages.0.message.role": "assistant",
        "output.value": {"choices": [{"message": message}]},
    }));
    let by = |role, content| reply(json!([{"role": role, "content": content}]));
    let failed = json!([{"type": "tool_result", "is_error": true, "content": "No"}, {"type": "text", "text": "Go on"}]);
    expect_transcripts(vec![
        (reply(message), refused),
        (numbered, refused),
        (
            chat(json!({"gen_ai.completion.0.refusal": "I cannot"})),
            refused,
        ),
        (
            by(
                "assistant",
                json!([{"type": "refusal", "refusal": "I cannot"}]),
            ),
            refused,
        ),
        (
            reply(json!({"role": "assistant", "content": [], "stop_reason": "refusal"})),
            &[r#"assistant: Also {"stop_reason":"refusal"}"#],
        ),
        (
            reply(json!([{"role": "assistant", "content": "In", "finish_reason": "length"}])),
            &[r#"assistant: In | Also {"finish_reason":"length"}"#],
        ),
        (
            by("user", failed),
            &["tool: Error from a tool | No", "user: Go on"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn media_and_unknown_blocks_show_as_what_they_are() {
    let bytes = "A".repeat(4000);
    let content = json!([
        {"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{bytes}")}},
        {"type": "document", "title": "Terms", "source": {"type": "base64", "media_type": "application/pdf", "data": bytes}},
        {"inlineData": {"mimeType": "audio/wav", "data": bytes}},
        {"type": "hologram", "content": "Hi", "depth": 3},
        {"type": "redacted_thinking", "data": "x"},
    ]);
    let pieces = [
        "assistant: Attached image | image/png, 3.0 kB",
        "Attached file | Terms, application/pdf, 3.0 kB",
        "Attached audio | audio/wav, 3.0 kB",
        r#"hologram | {"type":"hologram","content":"Hi","depth":3}"#,
        r#"Reasoning, withheld | Also {"data":"x"}"#,
    ];
    let span = reply(json!({"role": "assistant", "content": content}));
    expect_transcripts(vec![(span, &[&pieces.join(" | ")])]).await;
}

#[tokio::test]
async fn json_that_is_cut_or_invalid_shows_as_text() {
    let cut = r#"[{"role": "system", "content": "Be brief"}, {"role": "user", "cont"#;
    let python = "{'role': 'assistant', 'content': None}";
    let call = json!({"tool_calls": [{"function": {"name": "find", "arguments": "{\"id\": "}}]});
    expect_transcripts(vec![
        (
            raw(cut.into(), python.into()),
            &[&format!("input: {cut}"), &format!("assistant: {python}")],
        ),
        (
            raw("[urgent] Hi".into(), call),
            &["user: [urgent] Hi", r#"assistant: Calls find | {"id":"#],
        ),
    ])
    .await;
}
