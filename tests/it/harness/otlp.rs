//! Making spans, and sending them as exporters do.

use std::io::Write;

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
pub use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest as Export, ExportTraceServiceResponse as Exported,
};
pub use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
pub use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, TracesData};
use prost::Message;
use reqwest::{Method, RequestBuilder};
use tonic::transport::Channel;

use super::Server;

pub const PROTOBUF: &str = "application/x-protobuf";
pub const JSON: &str = "application/json";
/// 2026-01-01T00:00:00Z.
pub const START: u64 = 1_767_225_600_000_000_000;

pub fn trace_id(number: u128) -> String {
    format!("{number:032x}")
}

pub fn attribute(key: &str, value: Any) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}

pub fn text(key: &str, value: impl Into<String>) -> KeyValue {
    attribute(key, Any::StringValue(value.into()))
}

/// A root span of one millisecond.
pub fn span(trace: u128, span: u64) -> Span {
    Span {
        trace_id: trace.to_be_bytes().into(),
        span_id: span.to_be_bytes().into(),
        name: format!("span {span}"),
        start_time_unix_nano: START,
        end_time_unix_nano: START + 1_000_000,
        ..Span::default()
    }
}

pub fn of_service(service: &str, spans: Vec<Span>) -> ResourceSpans {
    ResourceSpans {
        resource: Some(Resource {
            attributes: vec![text("service.name", service)],
            ..Resource::default()
        }),
        scope_spans: vec![ScopeSpans {
            spans,
            ..ScopeSpans::default()
        }],
        schema_url: String::new(),
    }
}

pub fn export(spans: impl IntoIterator<Item = Span>) -> Export {
    let resource_spans = vec![of_service("shop", Vec::from_iter(spans))];
    Export { resource_spans }
}

pub fn spans_of(traces: TracesData) -> Vec<Span> {
    let scopes = traces
        .resource_spans
        .into_iter()
        .flat_map(|resource| resource.scope_spans);
    scopes.flat_map(|scope| scope.spans).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

impl Server {
    pub fn otlp_post(&self, content_type: &str) -> RequestBuilder {
        let url = format!("{}/v1/traces", self.endpoint("otlpHttp"));
        self.http.post(url).header("content-type", content_type)
    }

    /// Over HTTP, as protobuf. The request must be accepted, if only in part.
    pub async fn send(&self, export: &Export) -> Exported {
        let response = self
            .otlp_post(PROTOBUF)
            .body(export.encode_to_vec())
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 200);
        Exported::decode(response.bytes().await.unwrap()).unwrap()
    }

    pub async fn grpc_channel(&self) -> Channel {
        let endpoint = Channel::from_shared(format!("http://{}", self.endpoint("otlpGrpc")));
        endpoint.unwrap().connect().await.unwrap()
    }

    pub async fn grpc(&self) -> TraceServiceClient<Channel> {
        TraceServiceClient::new(self.grpc_channel().await)
    }

    /// Empty if the server does not know the trace.
    pub async fn traces_data(&self, trace_id: &str) -> TracesData {
        let request = self.request(Method::GET, &format!("/api/v1/traces/{trace_id}"));
        let response = request.header("accept", PROTOBUF).send().await.unwrap();
        match response.status().as_u16() {
            200 => TracesData::decode(response.bytes().await.unwrap()).unwrap(),
            404 => TracesData::default(),
            status => panic!("{status}: {}", response.text().await.unwrap()),
        }
    }

    pub async fn spans(&self, trace: u128) -> Vec<Span> {
        spans_of(self.traces_data(&trace_id(trace)).await)
    }
}

pub fn failure(message: &str) -> opentelemetry_proto::tonic::trace::v1::Status {
    let message = message.into();
    opentelemetry_proto::tonic::trace::v1::Status { message, code: 2 }
}
