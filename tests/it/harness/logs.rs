//! Making log records, sending them, and reading them back.

pub use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsServiceRequest as LogExport, ExportLogsServiceResponse as LogsExported,
};
use opentelemetry_proto::tonic::common::v1::AnyValue;
pub use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::logs::v1::{LogsData, ResourceLogs, ScopeLogs};
use prost::Message;
use reqwest::{Method, Response};

use super::Server;
use super::otlp::{Any, PROTOBUF, START, of_service};

/// An INFO record, `millis` after [`START`].
pub fn record(millis: u64, body: &str) -> LogRecord {
    LogRecord {
        time_unix_nano: START + millis * 1_000_000,
        severity_number: 9,
        body: Some(AnyValue {
            value: Some(Any::StringValue(body.into())),
        }),
        ..LogRecord::default()
    }
}

pub fn in_span(trace: u128, span: u64, record: LogRecord) -> LogRecord {
    LogRecord {
        trace_id: trace.to_be_bytes().into(),
        span_id: span.to_be_bytes().into(),
        ..record
    }
}

pub fn logs_of(service: &str, records: impl IntoIterator<Item = LogRecord>) -> LogExport {
    let resource_logs = vec![ResourceLogs {
        resource: of_service(service, Vec::new()).resource,
        scope_logs: vec![ScopeLogs {
            log_records: Vec::from_iter(records),
            ..ScopeLogs::default()
        }],
        schema_url: String::new(),
    }];
    LogExport { resource_logs }
}

impl Server {
    /// To the OTLP address, where `path` is such as `/v1/logs`.
    pub async fn post_otlp(&self, path: &str, content_type: &str, body: Vec<u8>) -> Response {
        let post = self
            .http
            .post(format!("{}{path}", self.endpoint("otlpHttp")));
        post.header("content-type", content_type)
            .body(body)
            .send()
            .await
            .unwrap()
    }

    /// Over HTTP, as protobuf. The request must be accepted, if only in part.
    pub async fn send_logs(&self, export: &LogExport) -> LogsExported {
        let response = self
            .post_otlp("/v1/logs", PROTOBUF, export.encode_to_vec())
            .await;
        assert_eq!(response.status(), 200);
        LogsExported::decode(response.bytes().await.unwrap()).unwrap()
    }

    pub async fn logs_data(&self, query: &str) -> LogsData {
        let request = self.request(Method::GET, &format!("/api/v1/logs?{query}"));
        let response = request.header("accept", PROTOBUF).send().await.unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        LogsData::decode(response.bytes().await.unwrap()).unwrap()
    }

    /// Of one page, whose bodies are all text.
    pub async fn log_bodies(&self, query: &str) -> Vec<String> {
        let page = self.json(&format!("/api/v1/logs?{query}")).await;
        let logs = page["logs"].as_array().unwrap().iter();
        logs.map(|log| log["body"].as_str().unwrap().to_owned())
            .collect()
    }
}
