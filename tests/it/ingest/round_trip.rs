//! What goes in comes out, by every transport.

use prost::Message;
use serde_json::Value;
use tonic::codec::CompressionEncoding;

use super::arbitrary::{content, exports};
use crate::harness::Server;
use crate::harness::otlp::{Export, JSON, PROTOBUF, gzip};

const COMPRESSIONS: [&str; 3] = ["identity", "gzip", "zstd"];

fn trace_id(export: &Export) -> String {
    hex::encode(&export.resource_spans[0].scope_spans[0].spans[0].trace_id)
}

async fn post(
    server: &Server,
    content_type: &str,
    compression: &str,
    chunked: bool,
    body: Vec<u8>,
) {
    let body = match compression {
        "gzip" => gzip(&body),
        "zstd" => zstd::encode_all(&body[..], 1).unwrap(),
        _ => body,
    };
    let chunks = Vec::from_iter(
        body.chunks(97)
            .map(|chunk| std::io::Result::Ok(chunk.to_vec())),
    );
    let body = match chunked {
        true => reqwest::Body::wrap_stream(futures_util::stream::iter(chunks)),
        false => body.into(),
    };
    let request = server
        .otlp_post(content_type)
        .header("content-encoding", compression);
    let response = request.body(body).send().await.unwrap();
    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
}

#[tokio::test]
async fn arbitrary_spans_come_back_equal_by_each_transport() {
    let server = Server::start().await;
    let grpc = server.grpc().await;
    let exports = exports(108, false);
    for (case, export) in exports.iter().enumerate() {
        let (compression, chunked) = (COMPRESSIONS[case / 3 % 3], case / 9 % 2 == 0);
        let protobuf = export.encode_to_vec();
        match case % 3 {
            0 => post(&server, PROTOBUF, compression, chunked, protobuf).await,
            1 => {
                let json =
                    spanhouse::internal::protobuf_to_json::<spanhouse::internal::Traces>(&protobuf);
                post(&server, JSON, compression, chunked, json).await;
            }
            _ => {
                let mut client = match compression {
                    "gzip" => grpc.clone().send_compressed(CompressionEncoding::Gzip),
                    "zstd" => grpc.clone().send_compressed(CompressionEncoding::Zstd),
                    _ => grpc.clone(),
                };
                let reply = client.export(export.clone()).await.unwrap();
                assert_eq!(reply.into_inner().partial_success, None);
            }
        }
    }
    for export in exports {
        let stored = server.traces_data(&trace_id(&export)).await;
        server
            .json(&format!("/api/v1/traces/{}", trace_id(&export)))
            .await;
        assert_eq!(
            content(stored.resource_spans),
            content(export.resource_spans)
        );
    }
    // No span may break a view for the others.
    for view in ["spans", "otel_traces", "model_usage"] {
        server
            .sql(&format!("SELECT * FROM {view} FORMAT Null"))
            .await;
    }
    let json = server.sql("SELECT attributes, status, events, links, other FROM mastra_traces FORMAT JSONCompactEachRow").await;
    for row in json.lines() {
        for column in serde_json::from_str::<Vec<String>>(row).unwrap() {
            assert!(serde_json::from_str::<Value>(&column).is_ok(), "{column}");
        }
    }
}

#[tokio::test]
async fn mastras_own_exports_come_back() {
    let server = Server::start().await;
    let read = |name: String| {
        std::fs::read(format!(
            "{}/tests/data/mastra-otlp/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    // The resumed workflow adds to the trace of the suspended one.
    let samples = [
        ("agent-tool", 19),
        ("half-emoji", 12),
        ("scorer", 3),
        ("workflow-suspend", 2),
        ("workflow-resume", 5),
    ];
    for (name, spans) in samples {
        let (protobuf, json) = (
            read(format!("{name}-traces.pb")),
            read(format!("{name}-traces.json")),
        );
        let of_protobuf = trace_id(&Export::decode(&protobuf[..]).unwrap());
        let of_json = String::from_utf8_lossy(&json)
            .split_once(r#""traceId":""#)
            .unwrap()
            .1[..32]
            .to_owned();
        post(&server, PROTOBUF, "identity", true, protobuf).await;
        post(&server, JSON, "identity", true, json).await;
        for id in [of_protobuf, of_json] {
            let trace = server.json(&format!("/api/v1/traces/{id}")).await;
            assert_eq!(trace["spans"].as_array().unwrap().len(), spans, "{name}");
            assert_eq!(
                trace.to_string().contains("Hi \u{fffd}"),
                name == "half-emoji"
            );
        }
    }
    let usage = server.sql("SELECT sum(input_tokens), sum(output_tokens) FROM model_usage GROUP BY trace_id HAVING count() = 2").await;
    assert_eq!(usage, "84\t14\n84\t14");
}
