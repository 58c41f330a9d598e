//! Every recording of a real library, and every reduced bug report, gives its right figures.

use serde_json::json;

use crate::harness::Server;
use crate::harness::otlp::spans_of;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");

async fn import_report(server: &Server, name: &str) {
    server
        .cli(&["import", &format!("{DATA}/reports/{name}.json")])
        .await;
}

#[tokio::test]
async fn an_error_that_only_the_attributes_mark_counts_and_the_span_comes_back_as_sent() {
    let server = Server::start().await;
    import_report(&server, "11-langfuse-error-level").await;
    let id = "ca5e1100000000000000000000000001";

    let found = server
        .json("/api/v1/traces?service=case11&status=error")
        .await;
    assert_eq!(found["traces"][0]["traceId"], id);
    assert_eq!(found["traces"][0]["errorCount"], 1);
    assert_eq!(server.sql("SELECT status FROM spans").await, "error");
    let shown = &server.json(&format!("/api/v1/traces/{id}")).await["spans"][0];
    assert_eq!(
        json!([shown["status"], shown["statusMessage"]]),
        json!(["error", "the restaurant is closed"])
    );

    let sent = spans_of(server.traces_data(id).await).remove(0).status;
    assert_eq!(sent.unwrap_or_default(), Default::default());
}
