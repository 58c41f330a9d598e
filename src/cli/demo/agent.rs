//! The support agent's conversations, in OpenTelemetry's attributes for model calls.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind::{Client, Internal};
use reqwest::Method;
use serde_json::{Value, json};

use super::names::{AGENT, SERVICE};
use super::recorder::Recorder;
use super::records::Records;
use super::{refunds, shop};

const INSTRUCTIONS: &str =
    "You help the customers of a kitchen shop. Look things up, and be brief.";
/// Of the conversations, only the last are saved as state too, so that a large demo stays quick.
pub const SAVED_TURNS: u64 = 60;
const TITLES: [&str; 3] = [
    "An order, a return and a refund",
    "Where is the kettle?",
    "Gift wrap that nobody asked for",
];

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

/// Every three turns are one conversation. `run` keeps it apart from those of an earlier demo.
pub fn turn(trace: &mut Recorder, records: &mut Records, run: &str, number: u64) {
    let (conversation, turn) = (number / 3, number as usize % 3);
    let [question, tool, result, reply] = TURNS[turn];
    let thread = format!("support-{run}-{}", conversation + 1);
    let arguments = json!({"customer": shop::customer(conversation)});
    let asked_at = trace.now_millis();
    shop::start_request(trace, "POST", "/api/chat", &shop::customer(conversation));
    let about = json!({
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": AGENT,
        "gen_ai.conversation.id": thread,
    });
    trace.start(SERVICE, Internal, &format!("invoke_agent {AGENT}"), about);

    let mut messages = vec![message(
        "user",
        json!({"type": "text", "content": question}),
    )];
    let context = 900 + 350 * turn as u64;
    let asks = message(
        "assistant",
        json!({"type": "tool_call", "name": tool, "arguments": arguments}),
    );
    let first = chat(trace, "example-small", &messages, &asks, context);

    let about = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": arguments});
    trace.start(SERVICE, Internal, &format!("execute_tool {tool}"), about);
    let instead = match tool {
        "refund" => refunds::run(trace, records, conversation),
        _ => shop::find_order(trace, SERVICE).err().map(|why| [why; 2]),
    };
    let [result, reply] = instead.unwrap_or([result, reply]);
    trace.end(json!({"gen_ai.tool.call.result": result}));

    messages.extend([
        asks,
        message(
            "tool",
            json!({"type": "tool_call_response", "name": tool, "response": result}),
        ),
    ]);
    let answers = message("assistant", json!({"type": "text", "content": reply}));
    let second = chat(trace, "example-large", &messages, &answers, context + 120);
    // Like many frameworks, the agent repeats the sum of its calls.
    trace.end(json!({
        "gen_ai.usage.input_tokens": first.0 + second.0,
        "gen_ai.usage.output_tokens": first.1 + second.1,
    }));
    shop::end_request(trace, 200);

    let user = shop::customer(conversation);
    let said = |role, time, parts| {
        json!({
            "threadId": thread, "resourceId": user, "role": role, "createdAt": time,
            "content": {"format": 2, "parts": parts},
        })
    };
    let call = json!({"state": "result", "toolName": tool, "args": arguments, "result": result});
    let answer = json!([{"type": "tool-invocation", "toolInvocation": call}, {"type": "text", "text": reply}]);
    let messages = [
        said(
            "user",
            asked_at,
            json!([{"type": "text", "text": question}]),
        ),
        said("assistant", trace.now_millis(), answer),
    ];
    records.add(
        1,
        Method::POST,
        "/messages".into(),
        json!({"messages": messages}),
    );
    score(records, trace, &thread);
    match turn {
        0 => remember(records, &thread, conversation, asked_at),
        2 => {
            // Saving the messages set the thread's `updatedAt` to now, so put it back in the demo's
            // time.
            let ended = json!({"updatedAt": trace.now_millis()});
            records.add(2, Method::PATCH, format!("/threads/{thread}"), ended);
        }
        _ => {}
    }
}

fn remember(records: &mut Records, thread: &str, conversation: u64, start: u64) {
    let (user, title) = (
        shop::customer(conversation),
        TITLES[conversation as usize % 3],
    );
    records.put(
        format!("/threads/{thread}"),
        json!({"resourceId": user, "title": title, "metadata": {"channel": "web"}, "createdAt": start}),
    );
    let memory = format!(
        "# Customer\n- Open order: {}, a kettle\n- Pays by card\n- Prefers short answers",
        7000 + conversation
    );
    records.put(
        format!("/resources/{user}"),
        json!({"workingMemory": memory}),
    );
}

fn score(records: &mut Records, trace: &Recorder, thread: &str) {
    for (scorer, reason) in [
        (
            "faithfulness",
            "The answer keeps to what the tool returned.",
        ),
        ("relevance", "The answer addresses the question."),
    ] {
        let id = trace.trace_id;
        let score = json!({
            "scorerId": scorer, "score": f64::from(fastrand::u8(70..=100)) / 100.0, "reason": reason,
            "runId": id, "traceId": id, "threadId": thread, "source": "LIVE",
            "entityType": "AGENT", "entityId": AGENT, "createdAt": trace.now_millis(),
        });
        records.put(format!("/scores/{id}-{scorer}"), score);
    }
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
    // No price list knows these models, so the sender reports the cost, as a router would.
    let dollars_per_million = if model.ends_with("large") { 3.0 } else { 0.25 };
    let attributes = json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "example",
        "gen_ai.request.model": model,
        "gen_ai.system_instructions": [{"type": "text", "content": INSTRUCTIONS}],
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": [output],
        "gen_ai.usage.input_tokens": tokens.0,
        "gen_ai.usage.cache_read.input_tokens": 768,
        "gen_ai.usage.output_tokens": tokens.1,
        "gen_ai.usage.cost": dollars_per_million * (tokens.0 + 4 * tokens.1) as f64 / 1e6,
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
