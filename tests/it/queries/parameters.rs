//! Query parameters that a route does not take.

use reqwest::Method;
use serde_json::Value;

use crate::harness::Server;
use crate::harness::otlp::{export, span, trace_id};

#[tokio::test]
async fn every_route_of_ours_refuses_an_unknown_parameter_by_name() {
    let server = Server::start().await;
    let document = server.json("/openapi.json").await;
    let mut checked = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        let filled = path.split('/').map(|part| match part.starts_with('{') {
            true => trace_id(1),
            false => part.to_owned(),
        });
        let filled = Vec::from_iter(filled).join("/");
        for method in methods.as_object().unwrap().keys() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let request = server.request(method.clone(), &format!("{filled}?_=1&servce=web"));
            let response = request.send().await.unwrap();
            let (status, body) = (response.status(), response.text().await.unwrap());
            if path.starts_with("/jaeger/") || path.starts_with("/tempo/") {
                assert!(!body.contains("servce"), "{path}: {body}");
                continue;
            }
            assert_eq!(status, 400, "{method} {path}: {body}");
            let problem: Value = serde_json::from_str(&body).unwrap();
            assert_eq!(problem["field"], "servce", "{method} {path}");
            checked += 1;
        }
    }
    assert!(checked > 100, "{checked}");
}

#[tokio::test]
async fn names_that_start_with_an_underscore_are_ignored() {
    let server = Server::start().await;
    server.send(&export([span(1, 1)])).await;
    let found = server.json("/api/v1/traces?_=17&service=shop&_t=x").await;
    assert_eq!(found["traces"][0]["traceId"], trace_id(1));
    for path in ["logs", "threads", "stats"] {
        server.json(&format!("/api/v1/{path}?_=17")).await;
    }
}
