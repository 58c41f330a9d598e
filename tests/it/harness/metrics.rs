//! Making data points, sending them, and reading them back.

pub use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest as MetricExport, ExportMetricsServiceResponse as MetricsExported,
};
pub use opentelemetry_proto::tonic::metrics::v1::metric::Data;
pub use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value as Number;
use opentelemetry_proto::tonic::metrics::v1::{
    Gauge, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
};
use prost::Message;
use reqwest::Method;

use super::Server;
use super::otlp::{PROTOBUF, START, of_service};

pub const DELTA: i32 = 1;
pub const CUMULATIVE: i32 = 2;

/// So many seconds after [`START`].
pub fn at(seconds: u64) -> u64 {
    START + seconds * 1_000_000_000
}

/// Its start and its time are in seconds, for [`at`].
pub fn point(start: u64, time: u64, value: i64) -> NumberDataPoint {
    NumberDataPoint {
        start_time_unix_nano: at(start),
        time_unix_nano: at(time),
        value: Some(Number::AsInt(value)),
        ..NumberDataPoint::default()
    }
}

pub fn metric(name: &str, data: Data) -> Metric {
    Metric {
        name: name.into(),
        data: Some(data),
        ..Metric::default()
    }
}

pub fn gauge(name: &str, points: impl IntoIterator<Item = NumberDataPoint>) -> Metric {
    let data_points = Vec::from_iter(points);
    metric(name, Data::Gauge(Gauge { data_points }))
}

pub fn counter(
    name: &str,
    aggregation_temporality: i32,
    points: impl IntoIterator<Item = NumberDataPoint>,
) -> Metric {
    let sum = Sum {
        data_points: Vec::from_iter(points),
        aggregation_temporality,
        is_monotonic: true,
    };
    metric(name, Data::Sum(sum))
}

pub fn metrics_of(service: &str, metrics: impl IntoIterator<Item = Metric>) -> MetricExport {
    let resource_metrics = vec![ResourceMetrics {
        resource: of_service(service, Vec::new()).resource,
        scope_metrics: vec![ScopeMetrics {
            metrics: Vec::from_iter(metrics),
            ..ScopeMetrics::default()
        }],
        schema_url: String::new(),
    }];
    MetricExport { resource_metrics }
}

impl Server {
    /// Over HTTP, as protobuf. The request must be accepted, if only in part.
    pub async fn send_metrics(&self, export: &MetricExport) -> MetricsExported {
        let body = export.encode_to_vec();
        let response = self.post_otlp("/v1/metrics", PROTOBUF, body).await;
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        MetricsExported::decode(response.bytes().await.unwrap()).unwrap()
    }

    /// Every page, in one.
    pub async fn data_points(&self, query: &str) -> MetricExport {
        let (mut pages, mut cursor) = (Vec::new(), String::new());
        loop {
            let path = format!("/api/v1/export/metrics?{query}&cursor={cursor}");
            let request = self.request(Method::GET, &path).header("accept", PROTOBUF);
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
            let next = response.headers().get("next-cursor").cloned();
            pages.extend(response.bytes().await.unwrap());
            match next {
                Some(next) => cursor = next.to_str().unwrap().to_owned(),
                None => return MetricExport::decode(&pages[..]).unwrap(),
            }
        }
    }
}
