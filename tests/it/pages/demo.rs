//! Every page's queries, for each ClickHouse that has the demo's data.

use super::{assert_has, expect, link, words};
use crate::harness::Server;

pub async fn check_the_demo(server: &Server) {
    let open = async |path: &str, part: &str| {
        let html = expect(server, path, 200, "").await;
        assert!(!html.contains(r#"class="notice""#), "{path}: {html}");
        assert_has(&words(&html), part);
        html
    };
    for (path, part) in [
        ("/?view=durations&select=failed", "payment/Charge"),
        ("/parts/live", "/api/"),
        ("/parts/overview", "Latency p95"),
        ("/parts/facets", "Service frontend"),
        ("/parts/facets/keys", "example-large 60"),
        (
            "/parts/completions?typed=%7B+name+%3D+UPD%24",
            "UPDATE stock",
        ),
        ("/services?orderBy=errors", "payment"),
        ("/models?groupBy=user", "customer-119"),
        ("/parts/log-counts", "Records 780"),
        (
            "/charts/shop.request.duration?service=payment",
            "open its trace",
        ),
    ] {
        open(path, part).await;
    }
    for (list, label, part) in [
        (
            "/logs?minSeverity=error",
            "Context",
            "around the marked one",
        ),
        (
            "/conversations?q=return+the+kettle",
            "Where is the kettle?",
            "faithfulness",
        ),
        ("/experiments", "Compare", "correctness 0.975 +0.575"),
    ] {
        open(&link(&open(list, label).await, label), part).await;
    }
}
