use reqwest::Method;
use serde_json::json;

use super::{API, status, with_tokens};
use crate::harness::otlp::JSON;
use crate::harness::{Server, Setup};

async fn read_as(server: &Server, host: &str, path: &str) -> u16 {
    let request = server.request(Method::GET, path).bearer_auth(API);
    status(request.header("host", host)).await
}

#[tokio::test]
async fn a_name_that_is_not_ours_gets_nothing() {
    let setup = Setup::shared()
        .await
        .set("allowed_hosts", "a.test, Traces.test");
    let server = setup.start().await;
    for (host, expected) in [
        ("localhost:4319", 200),
        ("app.localhost", 200),
        ("[::1]:4319", 200),
        ("10.1.2.3", 200),
        ("traces.TEST.:443", 200),
        ("rebound.test:4319", 403),
        ("localhost.rebound.test", 403),
        ("127.0.0.1.rebound.test", 403),
        ("notlocalhost", 403),
        ("sub.traces.test", 403),
    ] {
        for path in ["/api/v1/threads", "/jaeger/api/services", "/metrics"] {
            assert_eq!(read_as(&server, host, path).await, expected, "{host}{path}");
        }
        assert_eq!(read_as(&server, host, "/healthz").await, 200);
        let send = || server.otlp_post(JSON).header("host", host).body("{}");
        assert_eq!(status(send()).await, 200, "an SDK may use any name");
        let from_page = send().header("origin", format!("http://{host}"));
        assert_eq!(status(from_page).await, expected, "{host}");
    }
    assert_eq!(read_as(&server, "rebound.test", "/").await, 403);

    let server = with_tokens().await.start().await;
    assert_eq!(read_as(&server, "any.test", "/metrics").await, 200);
}

#[tokio::test]
async fn a_page_of_another_origin_changes_nothing() {
    let setup = Setup::shared()
        .await
        .set("cors_origins", "https://shop.test");
    let server = setup.start().await;
    let own = server.endpoint("api");
    for (origin, site, expected) in [
        ("https://other.test", None, 403),
        ("https://shop.test", Some("cross-site"), 403),
        ("http://127.0.0.1:1", None, 403),
        ("http://127.0.0.1:1", Some("same-site"), 403),
        ("null", None, 403),
        (own, None, 200),
        ("https://proxy.test", Some("same-origin"), 200),
    ] {
        let post = |path| {
            server
                .request(Method::POST, path)
                .header("content-type", "text/plain")
        };
        for mut request in [
            post("/api/v1/datasets").body(json!({"name": origin}).to_string()),
            post("/api/v1/set-aside/replay"),
            server.request(Method::GET, "/api/v1/threads"),
        ] {
            if let Some(site) = site {
                request = request.header("sec-fetch-site", site);
            }
            let response = request.header("origin", origin).send().await.unwrap();
            assert_eq!(response.status(), expected, "{origin}");
            let headers = response.headers();
            assert!(!headers.contains_key("access-control-allow-origin"));
            assert_eq!(headers["cross-origin-resource-policy"], "same-origin");
        }
    }
    let datasets = server.read("/datasets").await;
    assert_eq!(datasets["datasets"].as_array().unwrap().len(), 2);
}
