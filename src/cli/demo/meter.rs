//! The shop's metrics, which are measured from its spans, so that the two agree.

use std::collections::BTreeMap;

use bytes::Bytes;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Exemplar, Gauge, Histogram, HistogramDataPoint, Metric, MetricsData,
    NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum, exemplar, number_data_point,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;
use serde_json::json;

use super::recorder::{Recorder, key_values, resource, scope};
use crate::support::clock::NANOS_PER_SECOND;

const INTERVAL: u64 = 60 * NANOS_PER_SECOND;
const BOUNDS: [f64; 10] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

pub struct Meter {
    start: u64,
    /// By service, and then by operation and interval.
    served: BTreeMap<&'static str, BTreeMap<(String, u64), Served>>,
}

#[derive(Default)]
struct Served {
    durations: HistogramDataPoint,
    failures: i64,
}

impl Meter {
    pub fn new(start: u64) -> Self {
        let served = BTreeMap::new();
        Self { start, served }
    }

    pub fn measure(&mut self, trace: &Recorder) {
        let is_request = |(_, span): &&(_, Span)| span.kind() == SpanKind::Server;
        for (service, span) in trace.spans().iter().filter(is_request) {
            let interval = (span.start_time_unix_nano - self.start) / INTERVAL;
            let of_service = self.served.entry(service).or_default();
            let served = of_service.entry((span.name.clone(), interval)).or_default();
            served.add(span);
        }
    }

    /// The protobuf of the request, and how many points it has.
    pub fn into_request(self) -> (Bytes, usize) {
        let (mut resource_metrics, mut points) = (Vec::new(), 0);
        for (service, served) in self.served {
            let (mut durations, mut failures) = (Vec::new(), Vec::new());
            let (mut totals, mut memory) = (BTreeMap::new(), BTreeMap::new());
            for ((operation, interval), served) in served {
                let end = self.start + (interval + 1) * INTERVAL;
                let attributes = key_values(json!({"operation": operation}));
                let total = totals.entry(operation).or_insert(0);
                *total += served.failures;
                failures.push(NumberDataPoint {
                    attributes: attributes.clone(),
                    start_time_unix_nano: self.start,
                    ..number(end, *total)
                });
                durations.push(HistogramDataPoint {
                    attributes,
                    start_time_unix_nano: end - INTERVAL,
                    time_unix_nano: end,
                    explicit_bounds: BOUNDS.to_vec(),
                    ..served.durations
                });
                memory.insert(end, number(end, fastrand::i64(180_000_000..220_000_000)));
            }
            points += durations.len() + failures.len() + memory.len();
            let metrics = metrics(durations, failures, memory.into_values().collect());
            resource_metrics.push(ResourceMetrics {
                resource: Some(resource(service)),
                scope_metrics: vec![ScopeMetrics {
                    scope: Some(scope()),
                    metrics,
                    schema_url: String::new(),
                }],
                schema_url: String::new(),
            });
        }
        (
            MetricsData { resource_metrics }.encode_to_vec().into(),
            points,
        )
    }
}

impl Served {
    fn add(&mut self, span: &Span) {
        let seconds = (span.end_time_unix_nano - span.start_time_unix_nano) as f64 / 1e9;
        let point = &mut self.durations;
        point.bucket_counts.resize(BOUNDS.len() + 1, 0);
        point.bucket_counts[BOUNDS.partition_point(|bound| *bound < seconds)] += 1;
        point.count += 1;
        *point.sum.get_or_insert(0.0) += seconds;
        point.min = Some(seconds.min(point.min.unwrap_or(seconds)));
        if point.max.is_none_or(|max| max < seconds) {
            point.max = Some(seconds);
            point.exemplars = vec![Exemplar {
                time_unix_nano: span.end_time_unix_nano,
                trace_id: span.trace_id.clone(),
                span_id: span.span_id.clone(),
                value: Some(exemplar::Value::AsDouble(seconds)),
                filtered_attributes: Vec::new(),
            }];
        }
        let is_error = span
            .status
            .as_ref()
            .is_some_and(|it| it.code() == StatusCode::Error);
        self.failures += i64::from(is_error);
    }
}

fn number(time_unix_nano: u64, value: i64) -> NumberDataPoint {
    NumberDataPoint {
        time_unix_nano,
        value: Some(number_data_point::Value::AsInt(value)),
        ..NumberDataPoint::default()
    }
}

fn metrics(
    durations: Vec<HistogramDataPoint>,
    failures: Vec<NumberDataPoint>,
    memory: Vec<NumberDataPoint>,
) -> Vec<Metric> {
    let durations = Data::Histogram(Histogram {
        data_points: durations,
        aggregation_temporality: AggregationTemporality::Delta.into(),
    });
    let failures = Data::Sum(Sum {
        data_points: failures,
        aggregation_temporality: AggregationTemporality::Cumulative.into(),
        is_monotonic: true,
    });
    let memory = Data::Gauge(Gauge {
        data_points: memory,
    });
    let metric = |name: &str, unit: &str, description: &str, data| Metric {
        name: name.into(),
        unit: unit.into(),
        description: description.into(),
        data: Some(data),
        metadata: Vec::new(),
    };
    vec![
        metric(
            "shop.request.duration",
            "s",
            "How long requests took",
            durations,
        ),
        metric(
            "shop.request.failures",
            "{request}",
            "Requests that failed",
            failures,
        ),
        metric("shop.memory.used", "By", "Memory in use", memory),
    ]
}
