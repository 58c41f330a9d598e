//! Copies, secrets, limits and mistakes.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValueList};
use prost::Message;
use reqwest::Method;
use serde_json::json;

use crate::harness::logs::{LogRecord, logs_of, record};
use crate::harness::otlp::{Any, JSON, PROTOBUF, attribute, export, span, text};
use crate::harness::{Server, Setup};

#[tokio::test]
async fn equal_records_are_two_and_a_request_that_is_sent_again_shows_once() {
    let server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.sql("SYSTEM STOP MERGES log_rows").await;
    let timeless = LogRecord {
        time_unix_nano: 0,
        ..record(0, "timeless")
    };
    let twins = logs_of("shop", [record(1, "twin"), record(1, "twin"), timeless]);
    // Twice in each batch, and in three batches.
    for _ in 0..3 {
        server.send_logs(&twins).await;
        server.send_logs(&twins).await;
        assert_eq!(server.log_bodies("").await, ["twin", "twin", "timeless"]);
    }
    assert_eq!(server.sql("SELECT count() FROM log_rows").await, "9");
    server
        .send_logs(&logs_of("shop", [record(1, "twin")]))
        .await;
    assert_eq!(server.log_bodies("limit=3").await, ["twin"; 3]);
    assert_eq!(server.log_bodies("limit=4").await[3], "timeless");
    for view in ["logs", "otel_logs"] {
        assert_eq!(
            server.sql(&format!("SELECT count() FROM {view}")).await,
            "4"
        );
    }
}

#[tokio::test]
async fn secrets_are_masked_in_bodies_too() {
    let token = "a-token-of-enough-length-0123456789";
    let setup = Setup::shared().await.set("api_token", token);
    let setup = setup
        .set("mask_attributes", "password")
        .set("drop_attributes", "card.*");
    let server = setup.start().await;
    let map = |values| Any::KvlistValue(KeyValueList { values });
    let secrets = || {
        vec![
            text("password", "hunter2"),
            text("card.number", "4111"),
            text("said", format!("use {token}")),
        ]
    };
    let structured = LogRecord {
        body: Some(AnyValue {
            value: Some(map(vec![attribute("user", map(secrets()))])),
        }),
        attributes: secrets(),
        ..record(2, "")
    };
    let body = logs_of("shop", [record(1, token), structured]).encode_to_vec();
    // The API's address takes OTLP as well.
    let post = || {
        server
            .request(Method::POST, "/v1/logs")
            .header("content-type", PROTOBUF)
            .body(body.clone())
    };
    assert_eq!(post().send().await.unwrap().status(), 401);
    assert_eq!(
        post().bearer_auth(token).send().await.unwrap().status(),
        200
    );

    let found = server
        .request(Method::GET, "/api/v1/logs")
        .bearer_auth(token);
    let found: serde_json::Value = found.send().await.unwrap().json().await.unwrap();
    let masked = json!({"password": "[masked]", "said": "use [masked]"});
    assert_eq!(found["logs"][0]["body"], json!({"user": masked}));
    assert_eq!(found["logs"][0]["attributes"], masked);
    assert_eq!(found["logs"][1]["body"], "[masked]");
}

#[tokio::test]
async fn a_record_that_is_too_large_to_store_costs_no_other() {
    let server = Setup::shared()
        .await
        .set("max_request_size", "1 MiB")
        .start()
        .await;
    // As JSON, each of these bytes takes six.
    let values = vec![record(0, &"\u{1}".repeat(900_000)).body.unwrap()];
    let huge = LogRecord {
        body: Some(AnyValue {
            value: Some(Any::ArrayValue(ArrayValue { values })),
        }),
        event_name: "huge".into(),
        ..record(2, "")
    };
    let reply = server
        .send_logs(&logs_of("shop", [huge, record(1, "small")]))
        .await;
    let partial = reply.partial_success.unwrap();
    assert_eq!(partial.rejected_log_records, 1);
    assert!(
        partial.error_message.contains(r#"log record ("huge")"#),
        "{partial:?}"
    );
    assert_eq!(server.log_bodies("").await, ["small"]);
    for stage in ["accepted", "rejected", "stored"] {
        assert_eq!(
            server
                .metric(&format!("spanhouse_logs_{stage}_total"))
                .await,
            1.0
        );
    }
    let over = logs_of("shop", [record(1, &"x".repeat(2 << 20))]).encode_to_vec();
    assert_eq!(
        server.post_otlp("/v1/logs", PROTOBUF, over).await.status(),
        413
    );
}

#[tokio::test]
async fn json_may_name_a_severity_and_traces_are_pointed_to_their_own_path() {
    let server = Server::start().await;
    let named = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [
        {"observedTimeUnixNano": 1_767_225_600_000_000_000_u64, "severityNumber": "SEVERITY_NUMBER_WARN2", "traceId": ""}
    ]}]}]});
    assert_eq!(
        server
            .post_otlp("/v1/logs", JSON, named.to_string().into())
            .await
            .status(),
        200
    );
    let log = server.json("/api/v1/logs").await["logs"][0].take();
    let found = json!([
        log["severity"],
        log["severityNumber"],
        log["timeUnixNano"],
        log["traceId"],
        log["body"]
    ]);
    assert_eq!(found, json!(["warn", 14, "0", null, null]));
    assert_eq!(log["time"], log["observedTime"]);

    let traces = export([span(1, 1)]);
    for (content_type, body) in [
        (PROTOBUF, traces.encode_to_vec()),
        (JSON, serde_json::to_vec(&traces).unwrap()),
    ] {
        let response = server.post_otlp("/v1/logs", content_type, body).await;
        assert_eq!(response.status(), 400);
        assert!(response.text().await.unwrap().contains("/v1/traces"));
    }
}
