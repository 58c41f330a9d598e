use std::collections::BTreeSet;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{BLOG, SHOP, project, two_projects};
use crate::harness::logs::{in_span, logs_of, record};
use crate::harness::metrics::{gauge, metrics_of, point};
use crate::harness::otlp::{Export, Span, export, of_service, span, text, trace_id};
use crate::harness::{Server, Setup};

const SECRET: &str = "shopsecret";

/// Something of every kind, under ids that all projects use, with `mark` in it.
async fn fill(server: &Server, mark: &str) {
    let id = trace_id(1);
    let marked = Span {
        name: mark.to_owned(),
        attributes: vec![text(&id, mark), text(mark, "key")],
        ..span(1, 1)
    };
    let resource_spans = vec![of_service(mark, vec![marked])];
    server.send(&Export { resource_spans }).await;
    let log = in_span(1, 1, record(0, mark));
    server.send_logs(&logs_of(mark, [log])).await;
    let points = [&id, mark].map(|name| gauge(name, [point(0, 1, 1)]));
    server.send_metrics(&metrics_of(mark, points)).await;
    let time = "2026-01-01T00:00:00Z";
    let schemas = json!({"description": mark, "inputSchema": {}, "outputSchema": {}, "graph": []});
    let own = json!({"traceId": id, "spanId": "own", "name": mark, "spanType": "generic", "startedAt": time});
    for (line, body) in [
        ("PUT /threads/{}", json!({"resourceId": id, "title": mark})),
        (
            "POST /messages",
            json!({"messages": [{"id": id, "threadId": id, "resourceId": id, "role": "user", "content": {"content": mark}}]}),
        ),
        ("PUT /resources/{}", json!({"workingMemory": mark})),
        (
            "PUT /workflows/{}/runs/{}",
            json!({"snapshot": {"status": "running", "value": mark}}),
        ),
        ("PUT /workflow-definitions/{}", schemas),
        ("POST /datasets", json!({"id": id, "name": mark})),
        (
            "POST /experiments",
            json!({"id": id, "name": mark, "totalItems": 1}),
        ),
        (
            "PUT /collections/agents/{}",
            json!({"data": {"name": mark}}),
        ),
        ("POST /mastra/spans", json!({"spans": [own]})),
    ] {
        // The same key in each project, with another body.
        let line = line.replace("{}", &id);
        let request = server.call(&line, &body).header("idempotency-key", &line);
        let (status, text) = answer(request).await;
        assert!(matches!(status, 200 | 204), "{line}: {text}");
    }
}

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// Every route of `/openapi.json`, and the pages, with the shared id in each place.
async fn every_route(server: &Server) -> Vec<(Method, String)> {
    let (id, mut routes) = (trace_id(1), Vec::new());
    let description = server.json("/openapi.json").await;
    for (template, methods) in description["paths"].as_object().unwrap() {
        let filled = template.split('/').map(|part| match part {
            "{collection}" => "agents",
            "{kind}" => "logs",
            _ if part.starts_with('{') => &id,
            _ => part,
        });
        let path = Vec::from_iter(filled).join("/");
        for method in methods.as_object().unwrap().keys() {
            routes.push((method.to_uppercase().parse().unwrap(), path.clone()));
        }
    }
    let pages = [
        "/traces/{}",
        "/conversations",
        "/conversations/{}",
        "/workflows/{}/runs/{}",
        "/experiments",
    ];
    routes.extend(pages.map(|page| (Method::GET, page.replace("{}", &id))));
    routes.sort_by_key(|(method, _)| !method.is_safe());
    routes
}

/// The routes whose answer has that text.
async fn showing(server: &Server, routes: &[(Method, String)], text: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (method, path) in routes {
        let request = server.request(method.clone(), path);
        let request = if method.is_safe() {
            request
        } else {
            request.json(&json!({}))
        };
        if answer(request).await.1.contains(text) {
            found.insert(format!("{method} {path}"));
        }
    }
    found
}

async fn over_mcp(server: &Server, project: &str) -> (u16, String) {
    let params = json!({"name": "get_trace", "arguments": {"traceId": trace_id(1)}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = server.request(Method::POST, "/mcp").json(&call);
    let request = request.header("accept", "application/json, text/event-stream");
    answer(request.header("x-scope-orgid", project)).await
}

#[tokio::test]
async fn no_route_shows_or_changes_what_another_project_has_under_the_same_ids() {
    let setup = Setup::shared().await;
    let mut server = setup.clone().config(&two_projects(&setup)).start().await;
    fill(server.present(SHOP), SECRET).await;
    let routes = every_route(&server).await;
    let reads = &routes[..routes.partition_point(|(method, _)| method.is_safe())];
    let shown = showing(&server, reads, SECRET).await;
    assert!(shown.len() > 25, "{shown:?}");
    assert!(over_mcp(&server, "shop").await.1.contains(SECRET));

    fill(server.present(BLOG), "ofblog").await;
    let (own, other) = (
        over_mcp(&server, "blog").await,
        over_mcp(&server, "shop").await,
    );
    assert!(
        own.1.contains("ofblog") && !own.1.contains(SECRET),
        "{own:?}"
    );
    assert_eq!(other.0, 403);
    for (method, path) in &routes {
        let request = server.request(method.clone(), path);
        let (status, text) = answer(request.header("x-scope-orgid", "shop")).await;
        let is_open = ["/healthz", "/readyz"].contains(&&**path);
        assert!(
            is_open || matches!(status, 401 | 403),
            "{method} {path}: {status}"
        );
        assert!(!text.contains(SECRET), "{method} {path}");
    }
    let counters = server.get("/metrics").await.text().await.unwrap();
    assert!(counters.contains("spanhouse_spans_accepted_total{project=\"blog\"} 1\n"));
    assert!(!counters.contains("\"shop\""), "{counters}");
    assert_eq!(showing(&server, &routes, SECRET).await, BTreeSet::new());
    assert_eq!(
        server
            .look(&format!("/threads/{}", trace_id(1)))
            .await
            .status,
        404
    );

    assert_eq!(showing(server.present(SHOP), reads, SECRET).await, shown);
    assert_eq!(showing(&server, reads, "ofblog").await, BTreeSet::new());
    let audit = format!(
        "key=\"blog-ci\" project=\"blog\" method=DELETE path=\"/api/v1/threads/{}\"",
        trace_id(1)
    );
    assert!(server.process.log().contains(&audit));
}

#[tokio::test]
async fn without_keys_a_header_chooses_the_project_also_on_shards() {
    let setup = Setup::sharded().await.set("batch_interval", "1h");
    let mut server = setup.clone().config(&project(&setup, "shop")).start().await;
    let mut request = tonic::Request::new(export([span(1, 1)]));
    let metadata = request.metadata_mut();
    metadata.insert("x-scope-orgid", "shop".parse().unwrap());
    server.grpc().await.export(request).await.unwrap();
    server.crash_and_restart().await;
    // No request has woken the project, and still its journal is drained.
    let count = format!(
        "SELECT count() FROM {}_shop.spans",
        server.sql("SELECT currentDatabase()").await
    );
    crate::harness::eventually("the span", async || {
        server.try_sql(&count).await.as_deref() == Ok("1")
    })
    .await;
    for (project, status) in [("shop", 200), ("default", 404), ("", 404), ("shoe", 403)] {
        let lookup = server.call(&format!("GET /traces/{}", trace_id(1)), &Value::Null);
        assert_eq!(
            answer(lookup.header("x-scope-orgid", project)).await.0,
            status,
            "{project}"
        );
    }
    assert_eq!(
        server.read("/projects").await["projects"],
        json!(["default", "shop"])
    );
    server
        .cli(&["trace", &trace_id(1), "--project", "shop"])
        .await;
}

#[tokio::test]
async fn a_server_without_projects_ignores_the_header_but_not_the_flag() {
    let server = Server::start().await;
    let list = server.call("GET /threads", &Value::Null);
    assert_eq!(
        answer(list.header("x-scope-orgid", "anonymous")).await.0,
        200
    );
    let refused = crate::harness::run(server.client(&["search", "--project", "shop"])).await;
    assert!(String::from_utf8_lossy(&refused.stderr).contains("no such project"));
    let counters = server.get("/metrics").await.text().await.unwrap();
    assert!(!counters.contains("project="), "{counters}");
}
