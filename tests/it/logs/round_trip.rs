//! What goes in comes out, by every transport and through an export.

use opentelemetry_proto::tonic::collector::logs::v1::logs_service_client::LogsServiceClient;
use opentelemetry_proto::tonic::logs::v1::{ResourceLogs, ScopeLogs};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use prost::Message;
use tonic::codec::CompressionEncoding;

use super::data;
use crate::harness::logs::{LogExport, LogRecord};
use crate::harness::otlp::{JSON, PROTOBUF};
use crate::harness::{Server, Setup, scratch_dir};
use crate::ingest::arbitrary::{
    attributes, count, resource, scope, settle, settle_value, text, time,
};

fn id(len: usize) -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![3 => vec(any::<u8>(), len), 1 => Just(vec![]), 1 => Just(vec![0; len]), 1 => vec(any::<u8>(), 0..20)]
}

fn record(finite: bool) -> impl Strategy<Value = LogRecord> {
    let body = attributes(finite).prop_map(|mut pairs| pairs.pop()?.value);
    let severity = prop_oneof![4 => 0..25, 1 => any::<i32>()];
    let scalars = (time(), time(), severity, text(), text(), count(), count());
    (scalars, body, attributes(finite), id(16), id(8)).prop_map(
        |(scalars, body, attributes, trace_id, span_id)| LogRecord {
            time_unix_nano: scalars.0,
            observed_time_unix_nano: scalars.1,
            severity_number: scalars.2,
            severity_text: scalars.3,
            event_name: scalars.4,
            dropped_attributes_count: scalars.5,
            flags: scalars.6,
            body,
            attributes,
            trace_id,
            span_id,
        },
    )
}

/// The same requests on every run. `finite` leaves out the doubles that the crate's JSON loses.
fn exports(count: usize, finite: bool) -> Vec<LogExport> {
    let of_scope = (
        option::of(scope(attributes(finite))),
        vec(record(finite), 1..5),
        text(),
    );
    let of_scope = of_scope.prop_map(|(scope, log_records, schema_url)| ScopeLogs {
        scope,
        log_records,
        schema_url,
    });
    let of_resource = (
        option::of(resource(attributes(finite))),
        vec(of_scope, 1..3),
        text(),
    );
    let of_resource = of_resource.prop_map(|(resource, scope_logs, schema_url)| ResourceLogs {
        resource,
        scope_logs,
        schema_url,
    });
    let export = vec(of_resource, 1..3).prop_map(|resource_logs| LogExport { resource_logs });
    let mut runner = TestRunner::deterministic();
    Vec::from_iter((0..count).map(|_| export.new_tree(&mut runner).unwrap().current()))
}

/// A line for each record, in the manner of `arbitrary::content`.
fn content(resource_logs: impl IntoIterator<Item = ResourceLogs>) -> Vec<String> {
    let mut lines = Vec::new();
    for of_resource in resource_logs {
        let mut resource = of_resource.resource.unwrap_or_default();
        settle(&mut resource.attributes);
        for of_scope in of_resource.scope_logs {
            let mut scope = of_scope.scope.unwrap_or_default();
            settle(&mut scope.attributes);
            for mut record in of_scope.log_records {
                settle(&mut record.attributes);
                record.body.iter_mut().for_each(settle_value);
                let urls = (&of_resource.schema_url, &of_scope.schema_url);
                lines.push(format!("{record:?} {resource:?} {scope:?} {urls:?}"));
            }
        }
    }
    lines.sort();
    lines
}

async fn assert_has(server: &Server, query: &str, sent: &[String]) {
    let stored = content(
        server
            .logs_data(&format!("limit=10000&{query}"))
            .await
            .resource_logs,
    );
    for (stored, sent) in stored.iter().zip(sent) {
        assert_eq!(stored, sent);
    }
    assert_eq!(stored.len(), sent.len());
}

async fn check_arbitrary(setup: Setup) {
    let server = setup.start().await;
    let grpc = LogsServiceClient::new(server.grpc_channel().await);
    let mut grpc = grpc.send_compressed(CompressionEncoding::Gzip);
    let (binary, textual) = (exports(60, false), exports(90, true).split_off(60));
    for (case, export) in binary.iter().enumerate() {
        let reply = match case % 2 {
            0 => server.send_logs(export).await,
            _ => grpc.export(export.clone()).await.unwrap().into_inner(),
        };
        assert_eq!(reply.partial_success, None);
    }
    for export in &textual {
        let response = server
            .post_otlp("/v1/logs", JSON, serde_json::to_vec(export).unwrap())
            .await;
        assert_eq!(response.text().await.unwrap(), "{}");
    }
    let sent = content(
        binary
            .into_iter()
            .chain(textual)
            .flat_map(|it| it.resource_logs),
    );
    assert_has(&server, "", &sent).await;
    let flat = server.json("/api/v1/logs?limit=10000").await;
    assert_eq!(flat["logs"].as_array().unwrap().len(), sent.len());
    // No record may break a view for the others.
    for view in ["logs", "otel_logs"] {
        let rows = server
            .sql(&format!("SELECT * FROM {view} FORMAT JSONCompactEachRow"))
            .await;
        assert_eq!(rows.lines().count(), sent.len());
    }

    let (dir, copy) = (scratch_dir(), Server::start().await);
    let file = dir.path().join("logs.jsonl.gz");
    let file = file.to_str().unwrap();
    server.cli(&["export-logs", "--output", file]).await;
    for _ in 0..2 {
        let said = copy.cli(&["import", file]).await;
        assert!(
            said.contains(&format!(" {} log record(s)", sent.len())),
            "{said}"
        );
    }
    assert_has(&copy, "", &sent).await;
}

#[tokio::test]
async fn arbitrary_records_come_back_equal() {
    check_arbitrary(Setup::shared().await).await;
}

#[tokio::test]
async fn arbitrary_records_come_back_equal_from_two_shards() {
    check_arbitrary(Setup::sharded().await).await;
}

crate::on_other_versions!(arbitrary_records_come_back, check_arbitrary);

#[tokio::test]
async fn real_senders_logs_come_back() {
    let server = Server::start().await;
    let mut sent = Vec::new();
    for name in [
        "senders/openai-v2-default-logs.pb",
        "mastra-otlp/agent-tool-logs.pb",
    ] {
        assert_eq!(
            server
                .post_otlp("/v1/logs", PROTOBUF, data(name))
                .await
                .status(),
            200
        );
        sent.extend(LogExport::decode(&data(name)[..]).unwrap().resource_logs);
    }
    let json = data("mastra-otlp/agent-tool-logs.json");
    sent.extend(
        serde_json::from_slice::<LogExport>(&json)
            .unwrap()
            .resource_logs,
    );
    assert_eq!(server.post_otlp("/v1/logs", JSON, json).await.status(), 200);
    assert_has(&server, "", &content(sent)).await;
    let of_trace = server
        .log_bodies("traceId=d4d533c07f43a141bed93d35671cbcaa")
        .await;
    assert_eq!(of_trace, ["looking up weather"]);
}

#[tokio::test]
async fn a_batch_in_many_pieces_and_an_import_in_many_requests_lose_nothing() {
    use crate::harness::logs::{in_span, logs_of, record};
    let server = Setup::shared()
        .await
        .set("batch_size", "1 MiB")
        .start()
        .await;
    // Out of order, and with many that share a time.
    let records = (0..60_000).map(|n| {
        in_span(
            1 + u128::from(n % 3),
            1,
            record(n * 7 % 1000, &n.to_string()),
        )
    });
    let export = logs_of("shop", records);
    let (dir, copy) = (scratch_dir(), Server::start().await);
    let file = dir.path().join("logs.pb");
    std::fs::write(&file, export.encode_to_vec()).unwrap();
    server.send_logs(&export).await;
    copy.cli(&["import", file.to_str().unwrap()]).await;
    for server in [server, copy] {
        let of_trace = server
            .cli(&["logs", "--trace-id", &format!("{:032x}", 2), "-n", "99999"])
            .await;
        assert_eq!(of_trace.lines().count(), 20_000);
        let counts = "SELECT count(), uniqExact(body), any(service) FROM logs";
        assert_eq!(server.sql(counts).await, "60000\t60000\tshop");
    }
}
