//! A body in which nothing is known is refused, though OTLP ignores unknown fields.

use prost::Message;
use serde_json::Value;

use crate::harness::Server;
use crate::harness::otlp::{JSON, PROTOBUF, Span, export, span, text};

fn data(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The status, and the message of a refusal.
async fn post(server: &Server, content_type: &str, body: impl Into<Vec<u8>>) -> (u16, String) {
    let reply = server
        .otlp_post(content_type)
        .body(body.into())
        .send()
        .await
        .unwrap();
    let (status, body) = (reply.status().as_u16(), reply.bytes().await.unwrap());
    let message = match (status, content_type) {
        (200, _) => String::new(),
        (_, JSON) => serde_json::from_slice::<Value>(&body).unwrap()["message"].to_string(),
        _ => tonic_types::pb::Status::decode(body).unwrap().message,
    };
    (status, message)
}

fn field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    prost::encoding::bytes::encode(number, &bytes.to_vec(), &mut out);
    out
}

#[tokio::test]
async fn another_format_is_named_whatever_its_content_type() {
    let server = Server::start().await;
    for (file, name) in [
        ("reports/22a-grafana-download.json", "Grafana's JSON"),
        ("reports/22b-tempo-api-v1.json", "Tempo's"),
        ("reports/23-jaeger-download.json", "Jaeger's JSON"),
        ("reports/24a-python-console.json", "console output"),
        ("reports/24b-zipkin.json", "Zipkin's JSON"),
        ("imports/jaeger-v3.json", "Jaeger's JSON"),
        ("mastra-otlp/agent-tool-logs.json", "these are logs"),
    ] {
        for content_type in [JSON, PROTOBUF] {
            let (status, message) = post(&server, content_type, data(file)).await;
            assert!(status == 400 && message.contains(name), "{file}: {message}");
        }
    }
    assert_eq!(server.json("/api/v1/stats").await["total"]["spanCount"], 0);
}

#[tokio::test]
async fn json_without_spans_is_valid_only_if_it_is_otlp() {
    let server = Server::start().await;
    for (body, cause) in [
        (r#"{"hello":"world"}"#, "hello"),
        (r#"{} {"spans":[]}"#, "spans"),
        (
            r#"{"resourceSpans":[{"spans":[{"traceId":"01"}]}]}"#,
            "in resourceSpans",
        ),
        (r#"{"traces":[{"traceID":"01"}]}"#, "results of a search"),
    ] {
        let (status, message) = post(&server, JSON, body).await;
        assert!(
            status == 400 && message.contains(cause),
            "{body}: {message}"
        );
    }
    for body in [
        "{}",
        r#"{"resourceSpans":[]}"#,
        r#"{"resourceSpans":null,"future":[{"a":1}]}"#,
        r#"{"data":[1],"resource_spans":[{"future":{"a":1},"scopeSpans":[{"spans":[]}]}]}"#,
    ] {
        assert_eq!(post(&server, JSON, body).await.0, 200, "{body}");
    }
}

#[tokio::test]
async fn protobuf_without_spans_is_valid_only_if_it_is_otlp() {
    let server = Server::start().await;
    let gauge = [field(1, b"queue.length"), field(5, &field(1, &[]))].concat();
    for (body, cause) in [
        (field(2, b"anything"), "field 2 in the request"),
        (
            field(1, &field(1000, &field(2, &span(1, 1).encode_to_vec()))),
            "before 2022",
        ),
        (field(1, &field(2, &field(2, &gauge))), "these are metrics"),
        (data("mastra-otlp/agent-tool-logs.pb"), "these are logs"),
        (
            data("mastra-otlp/scorer-traces.json"),
            "Content-Type: application/json",
        ),
    ] {
        let (status, message) = post(&server, PROTOBUF, body).await;
        assert!(
            status == 400 && message.contains(cause),
            "{cause}: {message}"
        );
    }
    let like_a_metric = Span {
        trace_id: b"sixteen-letters!".into(),
        span_id: vec![1; 8],
        attributes: vec![text("a", "b")],
        ..Span::default()
    };
    for body in [
        Vec::new(),
        export([]).encode_to_vec(),
        [field(9, b"future"), field(1, &field(9, b"future"))].concat(),
        [field(9, b"future"), export([like_a_metric]).encode_to_vec()].concat(),
    ] {
        assert_eq!(post(&server, PROTOBUF, body).await, (200, String::new()));
    }
    assert_eq!(server.json("/api/v1/stats").await["total"]["spanCount"], 1);
}
