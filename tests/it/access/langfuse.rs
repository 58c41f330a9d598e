//! What Langfuse's SDKs call once their host is ours.

use prost::Message;
use reqwest::Method;

use super::{API, INGEST, READ, signed_in, status, with_tokens};
use crate::harness::Server;
use crate::harness::otlp::{PROTOBUF, export, span, trace_id};

const TRACES: &str = "/api/public/otel/v1/traces";
const PROJECTS: &str = "/api/public/projects";
const PUBLIC_KEY: &str = "pk-lf-anything";

#[tokio::test]
async fn the_secret_key_is_a_token_that_may_send() {
    let server = signed_in(with_tokens().await.start().await);
    let stranger = crate::harness::http_client();
    let keys = [("sk-lf-other", 401), (READ, 403), (INGEST, 200), (API, 200)];
    let mut trace = 0;
    for base in [server.endpoint("otlpHttp"), server.endpoint("api")] {
        let post = |path: &str, trace| {
            let post = stranger.post(format!("{base}{path}"));
            let body = export([span(trace, 1)]).encode_to_vec();
            post.header("content-type", PROTOBUF).body(body)
        };
        for (key, expected) in keys {
            trace += 1;
            let send = post(TRACES, trace).basic_auth(PUBLIC_KEY, Some(key));
            assert_eq!(status(send).await, expected, "{base} {key}");
            assert_eq!(
                server.spans(trace).await.len(),
                usize::from(expected == 200)
            );
            let auth_check = stranger.get(format!("{base}{PROJECTS}"));
            let auth_check = auth_check.basic_auth(PUBLIC_KEY, Some(key));
            assert_eq!(status(auth_check).await, expected, "{base} {key}");
        }
        assert_eq!(status(post(TRACES, 99)).await, 401);
        let elsewhere = post("/v1/traces", 99).basic_auth(PUBLIC_KEY, Some(API));
        assert_eq!(status(elsewhere).await, 401);
        let from_a_page = post(TRACES, 99).header("origin", "https://other.example");
        assert_eq!(status(from_a_page.basic_auth("", Some(API))).await, 403);
    }
}

#[tokio::test]
async fn without_tokens_any_key_sends_and_the_sdks_link_opens_the_trace() {
    let server = Server::start().await;
    let post = server.request(Method::POST, TRACES);
    let post = post.basic_auth(PUBLIC_KEY, Some("sk-lf-anything"));
    let body = export([span(1, 7)]).encode_to_vec();
    let post = post.header("content-type", PROTOBUF).body(body);
    assert_eq!(status(post).await, 200);

    let projects = server.json(PROJECTS).await;
    let project = projects["data"][0]["id"].as_str().unwrap();
    let link = format!("/project/{project}/traces/{}", trace_id(1));
    let page = server.get(&link).await;
    assert_eq!(page.url().path(), format!("/traces/{}", trace_id(1)));
    assert!(page.text().await.unwrap().contains("span 7"));
}

#[tokio::test]
async fn their_other_calls_are_refused_with_advice() {
    let server = Server::start().await;
    for (path, advice) in [
        ("media", "LANGFUSE_MEDIA_UPLOAD_ENABLED=false"),
        ("ingestion", "an SDK that sends OTLP"),
        ("v2/prompts/greeting", "prompts"),
    ] {
        let post = server.request(Method::POST, &format!("/api/public/{path}"));
        let reply = post.send().await.unwrap();
        assert_eq!(reply.status(), 404);
        assert!(reply.text().await.unwrap().contains(advice), "{path}");
        assert!(server.process.log().contains(advice), "{path}");
    }
}
