//! Domains on several backends, or off.

use serde_json::{Value, json};

use super::client::{owned, run_in};
use crate::harness::otlp::{PROTOBUF, export, span, trace_id};
use crate::harness::{Engine, Setup};

#[tokio::test]
async fn each_domain_goes_to_its_backend() {
    let other = Engine::shared().await.new_database();
    let config = format!(
        "[backends]\nother = '{other}'\n[domains]\nworkflows = 'other'\n\
         workflowDefinitions = 'other'\nobservability = 'other'\nexperiments = 'other'"
    );
    let mut server = Setup::shared().await.config(&config).start().await;
    server.done("PUT /threads/t", owned()).await;
    server
        .done("PUT /workflows/w/runs/r", run_in("running"))
        .await;
    server
        .done(
            "PUT /workflow-definitions/w",
            json!({"inputSchema": {}, "outputSchema": {}, "graph": []}),
        )
        .await;
    server
        .done(
            "POST /scores",
            json!({"scorerId": "s", "runId": "r", "score": 1}),
        )
        .await;
    server.dataset_with("d", &[]).await;
    server
        .done("PUT /experiments/e", json!({"datasetId": "d"}))
        .await;
    server.send(&export([span(1, 1)])).await;
    server.crash_and_restart().await;
    server.state_stored().await;
    server.spans_stored().await;

    let tables = [
        "threads",
        "scores",
        "datasets",
        "workflow_runs",
        "workflow_definitions",
        "experiments",
        "span_rows",
    ];
    let counts = format!(
        "SELECT {}",
        tables
            .map(|table| format!("(SELECT count() FROM {table})"))
            .join(", ")
    );
    assert_eq!(server.sql(&counts).await, "1\t1\t1\t0\t0\t0\t0");
    assert_eq!(
        Engine::sql(&other, &counts).await.unwrap(),
        "0\t0\t0\t1\t1\t1\t1"
    );
    assert_eq!(server.spans(1).await.len(), 1);
    assert_eq!(server.read("/state").await["domains"]["workflows"], "other");

    server.done("DELETE /datasets/d", Value::Null).await;
    assert_eq!(
        server.read("/experiments/e").await["datasetId"],
        json!(null)
    );
}

#[tokio::test]
async fn a_route_of_a_domain_that_is_off_says_so() {
    let trace = format!("/traces/{}", trace_id(1));
    let routes = [
        ("memory", "/threads/t"),
        ("workflows", "/workflow-runs"),
        ("workflowDefinitions", "/workflow-definitions"),
        ("scores", "/evals"),
        ("datasets", "/datasets"),
        ("experiments", "/review-summary"),
        ("schedules", "/collections/scheduleTriggers"),
        ("observability", &trace),
    ];
    let config: String = routes
        .iter()
        .map(|(domain, _)| format!("{domain} = 'off'\n"))
        .collect();
    let server = Setup::shared()
        .await
        .config(&format!("[domains]\n{config}"))
        .start()
        .await;
    for (domain, path) in routes {
        let reply = server.look(path).await;
        reply.assert_refused(501, "domain-off");
        assert!(
            reply
                .text
                .contains(&format!("the {domain} domain is turned off"))
        );
    }
    server
        .ask("PUT /threads/t", owned())
        .await
        .assert_refused(501, "domain-off");
    let spans = prost::Message::encode_to_vec(&export([span(1, 1)]));
    let refusal = server.otlp_post(PROTOBUF).body(spans).send().await.unwrap();
    assert_eq!(refusal.status(), 501);
    assert!(
        refusal
            .text()
            .await
            .unwrap()
            .contains("observability domain is turned off")
    );
}

#[tokio::test]
async fn bad_routing_is_named_at_the_start() {
    let setup = Setup::shared().await;
    let same = format!(
        "[backends]\ntwin = '{}'",
        setup.clickhouse.as_ref().unwrap()
    );
    for (config, complaint) in [
        (
            "[domains]\nmemroy = 'off'",
            "domains.memroy is not one of memory",
        ),
        (
            "[domains]\nmemory = 'nowhere'",
            "domains.memory is \"nowhere\"",
        ),
        (
            "[backends]\noff = 'http://127.0.0.1:1'",
            "backends.off is a reserved name",
        ),
        (
            "[backends]\n'a/b' = 'http://127.0.0.1:1'",
            "backends.a/b must be named",
        ),
        (
            "[backends]\nb = 'tcp://127.0.0.1:1'",
            "for key `backends.b`",
        ),
        (&same, "default and twin are one database"),
    ] {
        let log = setup
            .clone()
            .config(config)
            .try_start()
            .await
            .err()
            .unwrap();
        assert!(log.contains(complaint), "{config}: {log}");
    }
}
