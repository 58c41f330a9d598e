//! What was said to a model and by it, as a trace's page shows it.

mod blocks;
mod dialects;
mod limits;
mod recordings;

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::trace::v1::span::Event;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::Server;
use crate::harness::otlp::{Span, export, span, text, trace_id};

/// A value that is not a string is sent as its JSON text.
fn pairs(object: Value) -> Vec<KeyValue> {
    let pair = |(key, value): (&String, &Value)| {
        text(key, value.as_str().map_or(value.to_string(), str::to_owned))
    };
    object.as_object().unwrap().iter().map(pair).collect()
}

fn event(name: &str, attributes: Value) -> Event {
    Event {
        name: name.into(),
        attributes: pairs(attributes),
        ..Event::default()
    }
}

fn operation(name: &str, attributes: Value) -> Span {
    let mut attributes = pairs(attributes);
    attributes.push(text("gen_ai.operation.name", name));
    Span {
        attributes,
        ..span(1, 1)
    }
}

fn chat(attributes: Value) -> Span {
    operation("chat", attributes)
}

async fn html(server: &Server, path: &str) -> String {
    let response = server.get(path).await;
    assert_eq!(response.status(), 200, "{path}");
    response.text().await.unwrap()
}

/// Sends each span as a trace of its own, and gives their pages.
async fn pages(server: &Server, spans: impl IntoIterator<Item = Span>) -> Vec<String> {
    let spans = Vec::from_iter(spans.into_iter().zip(1_u128..).map(|(span, trace)| Span {
        trace_id: trace.to_be_bytes().into(),
        ..span
    }));
    let mut pages = Vec::new();
    for (span, trace) in spans.into_iter().zip(1..) {
        server.send(&export([span])).await;
        pages.push(html(server, &format!("/traces/{}", trace_id(trace))).await);
    }
    pages
}

/// The page of a conversation that has one stored message.
async fn conversation(server: &Server, role: &str, content: Value) -> String {
    let stored = json!({"messages": [{"threadId": "t", "role": role, "content": content}]});
    let saved = server
        .request(Method::POST, "/api/v1/messages")
        .json(&stored);
    assert_eq!(saved.send().await.unwrap().status(), 200);
    html(server, "/conversations/t").await
}

async fn expect_transcripts(cases: Vec<(Span, &[&str])>) {
    let server = Server::start().await;
    let (spans, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let mut wrong = Vec::new();
    for (page, expected) in pages(&server, spans).await.iter().zip(expected) {
        let shown = transcript(page);
        if shown != expected {
            wrong.push(format!("shown: {shown:#?}\nexpected: {expected:#?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

/// A line for each message: `speaker: label | text | …`, without the ids of tool calls.
fn transcript(html: &str) -> Vec<String> {
    // Markdown has rules, and is in a `div` of its own.
    let html = html
        .replace("<hr />", "<p>---</p>")
        .replace("</p>\n</div>", "</p>");
    let Some((_, exchange)) = html.split_once(r#"<div class="exchange">"#) else {
        return Vec::new();
    };
    let (exchange, _) = exchange.split_once("</div>").unwrap();
    let exchange = exchange.replace("</summary><pre>", " ");
    let line = |message: &str| {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        for (tag, text) in message.split('<').map(|it| it.split_once('>').unwrap()) {
            if ["/summary", "/small", "/p", "/pre"].contains(&tag) {
                pieces.push(Vec::from_iter(unescape(&piece).split_whitespace()).join(" "));
                piece.clear();
            }
            piece.push_str(if tag == "code" { "" } else { text });
        }
        format!("{}: {}", pieces[0], pieces[1..].join(" | "))
    };
    let messages = exchange.split(r#"<details class="message"#);
    messages.skip(1).map(line).collect()
}

fn unescape(html: &str) -> String {
    let escaped = ['"', '\'', '<', '>', '&'].into_iter();
    escaped.fold(html.to_owned(), |text, mark| {
        text.replace(&format!("&#{};", mark as u32), &mark.to_string())
    })
}
