//! What goes in comes out, once, and what cannot go in is named.

use std::fs;

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::metrics::v1::NumberDataPoint;
use prost::Message;
use serde_json::{Value, json};
use spanhouse::internal::{Metrics, protobuf_to_json};

use super::arbitrary::{assert_same, content, exports};
use super::figures;
use crate::harness::metrics::{CUMULATIVE, DELTA, MetricExport, counter, gauge, metrics_of, point};
use crate::harness::otlp::{JSON, PROTOBUF, export, span, text};
use crate::harness::{Server, Setup};

crate::on_other_versions!(points_come_back, check_round_trip);

#[tokio::test]
async fn points_come_back_on_the_embedded_version() {
    check_round_trip(Setup::shared().await).await;
}

#[tokio::test]
async fn points_come_back_from_two_shards() {
    check_round_trip(Setup::sharded().await).await;
}

/// Each request is sent twice, by two transports.
async fn check_round_trip(setup: Setup) {
    let (server, exports) = (setup.start().await, exports(30, false));
    let wanted = content(exports.clone());
    let mut grpc = MetricsServiceClient::new(server.grpc_channel().await);
    for round in 0..2 {
        for (case, export) in exports.iter().enumerate() {
            let reply = match (case + round) % 3 {
                0 => server.send_metrics(export).await,
                1 => grpc.export(export.clone()).await.unwrap().into_inner(),
                _ => {
                    let json = protobuf_to_json::<Metrics>(&export.encode_to_vec());
                    let reply = server.post_otlp("/v1/metrics", JSON, json).await;
                    assert_eq!(reply.text().await.unwrap(), "{}");
                    continue;
                }
            };
            assert_eq!(reply.partial_success, None);
        }
        assert_same(&content([server.data_points("limit=37").await]), &wanted);
    }
    let kinds = [
        "gauge",
        "sum",
        "histogram",
        "exponential_histogram",
        "summary",
    ];
    let mut in_views = 0;
    for kind in kinds {
        let all = format!("SELECT * FROM otel_metrics_{kind} FORMAT TSV");
        in_views += server.sql(&all).await.lines().count();
    }
    let readable = server.sql("SELECT * FROM metrics FORMAT TSV").await;
    assert_eq!([in_views, readable.lines().count()], [wanted.len(); 2]);

    // However odd the points are, a question about them gets an answer.
    let listed = server.json("/api/v1/metrics").await;
    for metric in listed["metrics"].as_array().unwrap().iter().take(25) {
        let name = metric["name"].as_str().unwrap();
        let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        server.json(&format!("/api/v1/metrics/{name}?from=0")).await;
    }
}

#[tokio::test]
async fn recordings_come_back_and_give_their_tokens() {
    let server = Server::start().await;
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/senders"));
    let mut sent = Vec::new();
    for file in folder.unwrap().map(|file| file.unwrap().path()) {
        if file.to_str().unwrap().ends_with("-metrics.pb") {
            let body = fs::read(file).unwrap();
            sent.push(MetricExport::decode(&body[..]).unwrap());
            let reply = server.post_otlp("/v1/metrics", PROTOBUF, body).await;
            assert_eq!(reply.status(), 200);
        }
    }
    assert!(sent.len() >= 5);
    assert_same(&content([server.data_points("").await]), &content(sent));

    let path = "/api/v1/metrics/gen_ai.client.token.usage?groupBy=none&attr=gen_ai.token.type=input&from=0";
    let found = server.json(path).await;
    let series = found["series"].as_array().unwrap().iter();
    let tokens: f64 = series.flat_map(|series| figures(series, "sum")).sum();
    let last_totals = "SELECT sum(total) FROM (SELECT argMax(sum, time) AS total FROM metrics \
        WHERE name = 'gen_ai.client.token.usage' AND attributes['gen_ai.token.type'] = 'input' \
        GROUP BY series, start_time)";
    assert!(tokens > 0.0);
    assert_eq!(tokens.to_string(), server.sql(last_totals).await);
}

#[tokio::test]
async fn a_partial_success_counts_data_points_and_the_rest_are_stored() {
    let server = Setup::shared()
        .await
        .set("max_request_size", "1 MiB")
        .start()
        .await;
    let timeless = NumberDataPoint {
        time_unix_nano: 0,
        ..point(0, 1, 1)
    };
    let huge = NumberDataPoint {
        attributes: vec![text("escaped", "\u{1}".repeat(300_000))],
        ..point(0, 2, 2)
    };
    let metrics = [
        gauge("", [point(0, 1, 1), point(0, 2, 1)]),
        counter("mixed", DELTA, [timeless, point(0, 3, 3), huge]),
        gauge("empty", []),
    ];
    let export = metrics_of("shop", metrics);
    let partial = server.send_metrics(&export).await.partial_success.unwrap();
    assert_eq!(partial.rejected_data_points, 4);
    for reason in ["with a name", "needs a timeUnixNano", "max_request_size"] {
        assert!(partial.error_message.contains(reason), "{partial:?}");
    }
    let kept = metrics_of("shop", [counter("mixed", DELTA, [point(0, 3, 3)])]);
    assert_same(&content([server.data_points("").await]), &content([kept]));
    for (stage, count) in [("accepted", 1.0), ("rejected", 4.0), ("stored", 1.0)] {
        let name = format!("spanhouse_metrics_{stage}_total");
        assert_eq!(server.metric(&name).await, count, "{name}");
    }

    let nameless = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"sum": {"dataPoints": [{}]}}]}]}]});
    let reply = server
        .post_otlp("/v1/metrics", JSON, nameless.to_string().into())
        .await;
    let reply: Value = reply.json().await.unwrap();
    assert_eq!(reply["partialSuccess"]["rejectedDataPoints"], "1");
}

#[tokio::test]
async fn spans_at_the_path_of_metrics_are_told_where_to_go() {
    let (server, spans) = (Server::start().await, export([span(1, 1)]));
    let json = serde_json::to_vec(&spans).unwrap();
    for (content_type, body) in [(PROTOBUF, spans.encode_to_vec()), (JSON, json)] {
        let reply = server.post_otlp("/v1/metrics", content_type, body).await;
        assert_eq!(reply.status(), 400);
        assert!(reply.text().await.unwrap().contains("/v1/traces"));
    }
}

#[tokio::test]
async fn points_that_differed_only_in_a_masked_attribute_all_count() {
    let setup = Setup::shared()
        .await
        .config(r#"mask_attributes = ["user.email"]"#);
    let server = setup.start().await;
    let of = |user: &str, point| NumberDataPoint {
        attributes: vec![text("user.email", user)],
        ..point
    };
    let totals = [
        ("ann", 10, 5),
        ("bob", 10, 5),
        ("bob", 70, 6),
        ("ann", 70, 9),
    ];
    let totals = totals.map(|(user, time, total)| of(user, point(0, time, total)));
    let deltas = ["ann", "bob", "eve"].map(|user| of(user, point(0, 10, 1)));
    let metrics = [
        counter("totals", CUMULATIVE, totals),
        counter("deltas", DELTA, deltas),
    ];
    let export = metrics_of("shop", metrics);
    for _ in 0..2 {
        server.send_metrics(&export).await;
    }
    // An export keeps them together, also with small pages, so that sending it back adds nothing.
    server
        .send_metrics(&server.data_points("limit=1").await)
        .await;
    for (name, increases) in [("totals", vec![10.0, 5.0]), ("deltas", vec![3.0])] {
        let found = server.json(&format!("/api/v1/metrics/{name}")).await;
        assert_eq!(
            found["series"][0]["attributes"],
            json!({"user.email": "[masked]"})
        );
        assert_eq!(figures(&found["series"][0], "increase"), increases);
    }
    assert_eq!(server.sql("SELECT count() FROM metrics").await, "7");
}

#[tokio::test]
async fn one_metric_of_very_many_points_is_stored_in_pieces() {
    let server = Setup::shared()
        .await
        .set("batch_size", "1 MiB")
        .start()
        .await;
    let of = |series: u64, point| NumberDataPoint {
        attributes: vec![text("n", series.to_string())],
        ..point
    };
    let points = (0..120_000).map(|n| of(n % 100, point(0, 1 + n / 100, (1 + n / 100) as i64)));
    let export = metrics_of("shop", [counter("many", CUMULATIVE, points)]);
    assert_eq!(server.send_metrics(&export).await.partial_success, None);
    let found = server
        .json("/api/v1/metrics/many?groupBy=none&step=1h")
        .await;
    assert_eq!(figures(&found["series"][0], "increase"), [120_000.0]);
    assert_eq!(server.sql("SELECT count() FROM metrics").await, "120000");
}
