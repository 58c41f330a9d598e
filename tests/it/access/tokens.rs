use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tonic::Code;

use super::{API, INGEST, READ, refusal, status, with_tokens};
use crate::harness::otlp::{JSON, export, span, trace_id};
use crate::harness::{Setup, run};

fn presenting(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    }
}

#[tokio::test]
async fn every_described_route_asks_for_the_token_of_its_kind() {
    let server = with_tokens().await.set("log", "debug").start().await;
    let description = server.json("/openapi.json").await;
    let mut routes = 0;
    for (template, methods) in description["paths"].as_object().unwrap() {
        let path = template.replace(['{', '}'], "");
        for (method, operation) in methods.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let is_open = ["/healthz", "/readyz"].contains(&&*path);
            let searches = ["-search", "/span-aggregates", "/query"];
            let reads = method == Method::GET || searches.iter().any(|end| path.ends_with(end));
            assert_eq!(operation["security"].is_null(), is_open, "{method} {path}");
            for (token, denial) in [
                (None, Some(401)),
                (Some("not-a-token"), Some(401)),
                (Some(&API[..API.len() - 1]), Some(401)),
                (Some(INGEST), Some(403)),
                (Some(READ), (!reads).then_some(403)),
                (Some(API), None),
            ] {
                let request = server.request(method.clone(), &path);
                let got = status(presenting(request, token)).await;
                let got = Some(got).filter(|got| [401, 403].contains(got));
                let expected = denial.filter(|_| !is_open);
                assert_eq!(got, expected, "{method} {path} with {token:?}");
            }
            routes += 1;
        }
    }
    assert!(routes > 80, "{routes}");

    let endpoints = server.endpoints.to_string();
    let log = server.process.log();
    assert!(log.contains("denied a request"), "{log}");
    for token in [INGEST, READ, &API[..API.len() - 1]] {
        assert!(!log.contains(token) && !endpoints.contains(token));
    }
}

#[tokio::test]
async fn spans_need_the_ingest_or_api_token_on_every_address() {
    let server = with_tokens().await.start().await;
    let grpc_url = format!("http://{}", server.endpoint("otlpGrpc"));
    let cases = [
        (None, 401, Code::Unauthenticated),
        (Some("not-a-token"), 401, Code::Unauthenticated),
        (Some(READ), 403, Code::PermissionDenied),
        (Some(INGEST), 200, Code::Ok),
        (Some(API), 200, Code::Ok),
    ];
    for (trace, (token, http, grpc)) in (1..).zip(cases) {
        for base in [
            server.endpoint("otlpHttp"),
            server.endpoint("api"),
            &grpc_url,
        ] {
            let post = server.http.post(format!("{base}/v1/traces"));
            // Large, so that the refusal comes while it is still being sent.
            let body = format!("{{}}{}", " ".repeat(2 << 20));
            let post = post.header("content-type", JSON).body(body);
            assert_eq!(status(presenting(post, token)).await, http, "{base}");
        }
        let mut request = tonic::Request::new(export([span(trace, 1)]));
        if let Some(token) = token {
            let bearer = format!("bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", bearer);
        }
        let sent = server.grpc().await.export(request).await;
        assert_eq!(sent.map_or_else(|error| error.code(), |_| Code::Ok), grpc);
        let lookup = server.request(Method::GET, &format!("/api/v1/traces/{}", trace_id(trace)));
        let found = status(lookup.bearer_auth(READ)).await;
        assert_eq!(found, if http == 200 { 200 } else { 404 });
    }
    let server = super::signed_in(server);
    for reason in ["no_token", "unknown_token", "wrong_token"] {
        let series = format!("spanhouse_requests_denied_total{{reason=\"{reason}\"}}");
        assert_eq!(server.metric(&series).await, 4.0);
    }
}

#[tokio::test]
async fn what_a_browser_sends_by_itself_only_reads() {
    let server = with_tokens().await.start().await;
    let ways: [fn(RequestBuilder, &str) -> RequestBuilder; 2] = [
        |request, token| request.header("cookie", format!("a=b; spanhouse_token={token}; c=d")),
        |request, token| request.basic_auth("anyone", Some(token)),
    ];
    for present in ways {
        for path in ["/api/v1/threads", "/jaeger/api/services", "/metrics"] {
            for (token, reads) in [(READ, true), (API, true), (INGEST, false), ("x", false)] {
                let got = status(present(server.request(Method::GET, path), token)).await;
                assert_eq!(got == 200, reads, "{path} with {token}: {got}");
            }
        }
        let put = server.request(Method::PUT, "/api/v1/threads/t");
        let put = put.json(&json!({"resourceId": "r"}));
        for write in [put, server.otlp_post(JSON).body("{}")] {
            assert_eq!(status(present(write, API)).await, 401);
        }
    }
    for (path, scheme) in [("/jaeger/api/services", "Basic"), ("/metrics", "Bearer")] {
        let challenge = server.get(path).await.headers()["www-authenticate"].clone();
        assert!(challenge.to_str().unwrap().starts_with(scheme));
    }
}

#[tokio::test]
async fn one_token_closes_every_door() {
    let setup = Setup::shared().await.set("ingest_token", INGEST);
    let server = setup.start().await;
    for (token, expected) in [(None, 401), (Some(""), 401), (Some(INGEST), 403)] {
        for method in [Method::GET, Method::DELETE] {
            let request = server.request(method, "/api/v1/threads/t");
            assert_eq!(status(presenting(request, token)).await, expected);
        }
    }
    let log = server.process.log();
    assert!(log.contains("nobody can write state or read"), "{log}");
}

#[tokio::test]
async fn readiness_tells_strangers_no_details() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}/db", silent.local_addr().unwrap());
    let setup = Setup::external(silent.parse().unwrap());
    let server = setup.set("read_token", READ).start().await;
    assert_eq!(server.json("/readyz").await["clickhouse"], "failing");
    let request = server.request(Method::GET, "/readyz").bearer_auth(READ);
    let told: Value = request.send().await.unwrap().json().await.unwrap();
    assert!(
        told["clickhouse"].as_str().unwrap().contains("ClickHouse"),
        "{told}"
    );
}

#[tokio::test]
async fn unsafe_settings_are_refused_without_showing_a_token() {
    let shared = Setup::shared;
    for (setup, named) in [
        (
            shared().await.set("api_addr", "0.0.0.0:0"),
            "allow_unauthenticated",
        ),
        (
            shared().await.set("otlp_grpc_addr", "[::]:0"),
            "allow_unauthenticated",
        ),
        (
            shared().await.set("api_token", "hunter2"),
            "api_token must have",
        ),
        (
            shared().await.set("read_token", "hunter2 hunter2"),
            "read_token must have",
        ),
        (
            shared().await.config("api_token = ''"),
            "api_token must have",
        ),
        (
            shared().await.config("api_token = hunter2-unquoted"),
            "line 1",
        ),
        (with_tokens().await.set("ingest_token", API), "must differ"),
        (
            shared().await.set("allowed_hosts", "https://a.example"),
            "allowed_hosts",
        ),
    ] {
        let log = refusal(setup).await;
        assert!(log.contains(named), "{log}");
        assert!(!log.contains("hunter2") && !log.contains(API), "{log}");
    }
    for (setting, value, warning) in [
        ("allow_unauthenticated", "true", "without a token"),
        ("api_token", API, "has no TLS"),
    ] {
        let setup = shared().await.set("otlp_http_addr", "0.0.0.0:0");
        let server = setup.set(setting, value).start().await;
        assert!(server.process.log().contains(warning));
    }
}

#[tokio::test]
async fn commands_take_their_token_from_a_variable_or_the_settings_file() {
    let server = with_tokens().await.start().await;
    let file = server.setup.data_dir().with_file_name("client.toml");
    std::fs::write(&file, format!("api_token = '{API}'")).unwrap();
    let demo = ["demo", "--traces", "10"];
    for (args, variable, value, complaint) in [
        (&demo[..], "READ_TOKEN", READ, "SPANHOUSE_INGEST_TOKEN"),
        (&demo, "INGEST_TOKEN", INGEST, ""),
        (&["search"], "INGEST_TOKEN", INGEST, "SPANHOUSE_READ_TOKEN"),
        (&["search"], "READ_TOKEN", READ, ""),
        (&["export"], "READ_TOKEN", READ, ""),
        (&["replay"], "API_TOKEN", READ, "needs the API token"),
        (&["replay"], "CONFIG", file.to_str().unwrap(), ""),
        (&demo, "CONFIG", file.to_str().unwrap(), ""),
    ] {
        let mut client = server.client(args);
        client.env(format!("SPANHOUSE_{variable}"), value);
        let output = run(client).await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            output.status.success(),
            complaint.is_empty(),
            "{args:?}: {said}"
        );
        assert_eq!(output.stdout.is_empty(), !complaint.is_empty(), "{args:?}");
        assert!(said.contains(complaint), "{said}");
    }
}
