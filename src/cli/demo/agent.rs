//! The support agent's conversations, in OpenTelemetry's attributes for model calls.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind::{Client, Internal};
use serde_json::{Value, json};

use super::recorder::Recorder;
use super::shop;

const SERVICE: &str = "assistant";
const AGENT: &str = "support";

/// What the customer says, the tool that the model reaches for, that tool's answer, and the reply.
const TURNS: [[&str; 4]; 3] = [
    [
        "Where is my order?",
        "find_order",
        r#"{"status":"shipped","arrives":"Thursday"}"#,
        "It has shipped, and should arrive on Thursday.",
    ],
    [
        "Can I return the kettle if I don't like it?",
        "search_policies",
        r#"{"returns":"30 days, in the original box"}"#,
        "Yes, within 30 days, as long as you keep the box.",
    ],
    [
        "Then please refund the gift wrap, I didn't ask for it.",
        "refund",
        r#"{"refunded":3.5,"currency":"EUR"}"#,
        "Done: 3.50 EUR is on its way back to your card.",
    ],
];

/// Every three turns are one conversation.
pub fn turn(trace: &mut Recorder, number: u64) {
    let (conversation, turn) = (number / 3, number as usize % 3);
    let [question, tool, result, reply] = TURNS[turn];
    shop::start_request(trace, "POST", "/api/chat", &shop::customer(conversation));
    let about = json!({
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": AGENT,
        "gen_ai.conversation.id": format!("support-{}", conversation + 1),
    });
    trace.start(SERVICE, Internal, &format!("invoke_agent {AGENT}"), about);

    let mut messages = vec![message(
        "user",
        json!({"type": "text", "content": question}),
    )];
    let context = 900 + 350 * turn as u64;
    let asks = message("assistant", json!({"type": "tool_call", "name": tool}));
    let first = chat(trace, "example-small", &messages, &asks, context);

    let about = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool});
    trace.start(SERVICE, Internal, &format!("execute_tool {tool}"), about);
    let looked_up = shop::call(trace, (SERVICE, "checkout"), "GetOrder", |trace| {
        shop::query(
            trace,
            "checkout",
            "SELECT",
            "orders",
            "SELECT * FROM orders WHERE customer_id = $1",
        )
    });
    trace.end(json!({"gen_ai.tool.call.result": result}));

    messages.extend([
        asks,
        message(
            "tool",
            json!({"type": "tool_call_response", "response": result}),
        ),
    ]);
    let answers = message("assistant", json!({"type": "text", "content": reply}));
    let second = chat(trace, "example-large", &messages, &answers, context + 120);
    // Like many frameworks, the agent repeats the sum of its calls.
    trace.end(json!({
        "gen_ai.usage.input_tokens": first.0 + second.0,
        "gen_ai.usage.output_tokens": first.1 + second.1,
    }));
    shop::end_request(trace, if looked_up.is_ok() { 200 } else { 500 });
}

fn message(role: &str, part: Value) -> Value {
    json!({"role": role, "parts": [part]})
}

/// Returns the input and output tokens.
fn chat(
    trace: &mut Recorder,
    model: &str,
    messages: &[Value],
    output: &Value,
    context: u64,
) -> (u64, u64) {
    let tokens = (context + fastrand::u64(..80), fastrand::u64(20..90));
    let attributes = json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "example",
        "gen_ai.request.model": model,
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": [output],
        "gen_ai.usage.input_tokens": tokens.0,
        "gen_ai.usage.cache_read.input_tokens": 768,
        "gen_ai.usage.output_tokens": tokens.1,
    });
    trace.step(
        SERVICE,
        Client,
        &format!("chat {model}"),
        250.0 + 14.0 * tokens.1 as f64,
        attributes,
    );
    tokens
}
