//! OTLP over HTTP: statuses, limits and CORS.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue};
use prost::Message;
use reqwest::{Method, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic_types::pb::Status;

use crate::harness::otlp::{
    Any, Exported, JSON, PROTOBUF, Span, attribute, export, gzip, span, text,
};
use crate::harness::{Server, Setup, until};

async fn refusal(response: Response) -> (u16, String) {
    assert_eq!(response.headers()["content-type"], PROTOBUF);
    let status = response.status().as_u16();
    (
        status,
        Status::decode(response.bytes().await.unwrap())
            .unwrap()
            .message,
    )
}

fn with_prompt(bytes: usize) -> Span {
    let attributes = vec![text("prompt", "x".repeat(bytes))];
    Span {
        attributes,
        ..span(1, 1)
    }
}

#[tokio::test]
async fn success_is_an_empty_200_and_the_rest_are_statuses() {
    let server = Server::start().await;
    let body = export([span(1, 1)]).encode_to_vec();
    for body in [body.clone(), Vec::new()] {
        let request = server.otlp_post("Application/X-Protobuf; charset=utf-8");
        let response = request.body(body).send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], PROTOBUF);
        assert_eq!(response.bytes().await.unwrap().len(), 0);
    }
    let post = || server.otlp_post(PROTOBUF);
    let to = |method, path: &str| {
        let url = format!("{}{path}", server.endpoint("otlpHttp"));
        server
            .http
            .request(method, url)
            .header("content-type", PROTOBUF)
    };
    for (request, status, cause) in [
        (
            post().body(body[..body.len() - 1].to_vec()),
            400,
            "invalid protobuf",
        ),
        (
            post().header("content-encoding", "gzip").body(body.clone()),
            400,
            "decompressed",
        ),
        (
            post().header("content-encoding", "br").body(body.clone()),
            415,
            "gzip, zstd or none",
        ),
        (to(Method::GET, "/v1/traces"), 405, "POST"),
        (
            to(Method::POST, "/v1development/profiles"),
            404,
            "does not store",
        ),
        (to(Method::POST, "/"), 404, "/v1/traces"),
    ] {
        let (found, message) = refusal(request.send().await.unwrap()).await;
        assert!(
            found == status && message.contains(cause),
            "{found}: {message}"
        );
    }
    assert_eq!(
        server
            .otlp_post("text/plain")
            .body("{}")
            .send()
            .await
            .unwrap()
            .status(),
        415
    );
    assert_eq!(server.metric("spanhouse_spans_accepted_total").await, 1.0);
    assert_eq!(
        server
            .metric(r#"spanhouse_requests_refused_total{reason="malformed"}"#)
            .await,
        2.0
    );
}

#[tokio::test]
async fn bad_spans_and_bad_bytes_are_a_partial_success() {
    let server = Server::start().await;
    let mut indexed = text("indexed", "value");
    indexed.key_strindex = 3;
    let attributes = vec![
        text("cut", "caf\u{e9}"),
        indexed,
        text("twice", "1"),
        text("twice", "2"),
    ];
    let mut body = export([
        Span {
            attributes,
            parent_span_id: vec![0; 8],
            ..span(1, 1)
        },
        span(0, 2),
        span(1, 0),
        Span {
            trace_id: vec![1; 24],
            ..span(1, 3)
        },
        Span {
            parent_span_id: vec![1; 3],
            ..span(1, 4)
        },
        span(1, 5),
    ])
    .encode_to_vec();
    let at = body
        .windows(2)
        .position(|pair| pair == "\u{e9}".as_bytes())
        .unwrap();
    body[at + 1] = b'!';

    let response = server.otlp_post(PROTOBUF).body(body).send().await.unwrap();
    let reply = Exported::decode(response.bytes().await.unwrap()).unwrap();
    let partial = reply.partial_success.unwrap();
    assert_eq!(partial.rejected_spans, 4);
    for part in [
        "trace id",
        "a span id",
        "parent span id",
        "U+FFFD",
        "strindex",
    ] {
        assert!(
            partial.error_message.contains(part),
            "{}",
            partial.error_message
        );
    }
    let spans = server.spans(1).await;
    let expected = [
        text("cut", "caf\u{fffd}!"),
        text("indexed", "value"),
        text("twice", "2"),
    ];
    assert_eq!((spans.len(), &spans[0].attributes[..]), (2, &expected[..]));
    assert!(spans[0].parent_span_id.is_empty());
    assert_eq!(server.metric("spanhouse_spans_rejected_total").await, 4.0);
}

#[tokio::test]
async fn a_large_prompt_is_intact_and_the_limits_refuse_for_good() {
    let server = Server::start().await;
    server.send(&export([with_prompt(5 << 20)])).await;
    assert!(server.spans(1).await[0].attributes == with_prompt(5 << 20).attributes);

    let over = export([with_prompt(64 << 20)]).encode_to_vec();
    let endless = futures_util::stream::repeat_with(|| std::io::Result::Ok(vec![0; 1 << 20]));
    let post = || server.otlp_post(PROTOBUF);
    for request in [
        post().header("content-encoding", "gzip").body(gzip(&over)),
        post()
            .header("content-encoding", "zstd")
            .body(zstd::encode_all(&over[..], 1).unwrap()),
        post().body(reqwest::Body::wrap_stream(futures_util::StreamExt::take(
            endless, 200,
        ))),
        post().body(over),
    ] {
        let (status, message) = refusal(request.send().await.unwrap()).await;
        assert!(
            status == 413 && message.contains("max_request_size"),
            "{status}: {message}"
        );
    }

    let nested = |levels| {
        let wrap = |value, _| {
            Any::ArrayValue(ArrayValue {
                values: vec![AnyValue { value: Some(value) }],
            })
        };
        let attributes = vec![attribute("deep", (0..levels).fold(Any::IntValue(1), wrap))];
        Span {
            attributes,
            ..span(2, 1)
        }
    };
    server.send(&export([nested(47)])).await;
    assert_eq!(server.spans(2).await[0].attributes, nested(47).attributes);
    let (status, message) = refusal(
        post()
            .body(export([nested(48)]).encode_to_vec())
            .send()
            .await
            .unwrap(),
    )
    .await;
    assert!(
        status == 400 && message.contains("nested too deeply"),
        "{status}: {message}"
    );
}

#[tokio::test]
async fn too_many_bytes_in_flight_ask_for_a_retry() {
    let server = Setup::shared()
        .await
        .set("max_in_flight_size", "4 KiB")
        .start()
        .await;
    let address = server.endpoint("otlpHttp").trim_start_matches("http://");
    let mut slow = TcpStream::connect(address).await.unwrap();
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nhost: x\r\ncontent-type: {JSON}\r\ncontent-length: 5002\r\n\r\n"
    );
    slow.write_all(format!("{head}{}", " ".repeat(5000)).as_bytes())
        .await
        .unwrap();

    let post = async || server.otlp_post(JSON).body("{}").send().await.unwrap();
    let refused = until("a refusal", async || {
        Some(post().await).filter(|r| r.status() != 200)
    })
    .await;
    assert_eq!(
        (
            refused.status().as_u16(),
            refused.headers()["retry-after"].as_bytes()
        ),
        (503, &b"1"[..])
    );

    slow.write_all(b"{}").await.unwrap();
    let mut status_line = [0; 12];
    slow.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 200");
    assert_eq!(post().await.status(), 200);
}

#[tokio::test]
async fn an_allowed_origin_gets_cors_headers_on_every_reply() {
    let origins = "https://other.example, https://shop.example";
    let server = Setup::shared()
        .await
        .set("cors_origins", origins)
        .start()
        .await;
    for (origin, allowed) in [
        ("https://shop.example", true),
        ("https://evil.example", false),
    ] {
        let preflight = server
            .http
            .request(
                Method::OPTIONS,
                format!("{}/v1/traces", server.endpoint("otlpHttp")),
            )
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "content-type");
        let post = |body| server.otlp_post(JSON).body(body);
        let (good, bad) = if allowed { (200, 400) } else { (403, 403) };
        for (request, status) in [(preflight, 200), (post("{}"), good), (post("{"), bad)] {
            let response = request.header("origin", origin).send().await.unwrap();
            assert_eq!(response.status(), status);
            let granted = response.headers().get("access-control-allow-origin");
            assert_eq!(granted.is_some_and(|granted| granted == origin), allowed);
            if let Some(headers) = response.headers().get("access-control-allow-headers") {
                assert_eq!(headers, "content-type");
            }
        }
    }
}
