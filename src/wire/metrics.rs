//! OTLP's metrics service, and its messages.

use super::fields::Fields;
use super::protocol::{Ids, Protocol};
use super::schema::{KEY_VALUE, Kind, Message, RESOURCE, SCOPE, message};
use super::shape::Shape;

pub struct Metrics;

impl Protocol for Metrics {
    type Ids = NoIds;

    const REQUEST: &'static Message = &REQUEST;
    const SHAPE: Shape = Shape::Metrics;
    const ITEM: &'static Message = &METRIC;
    const ITEM_NAME: u32 = metric::NAME;
    const ITEM_ATTRIBUTES: u32 = metric::METADATA;
    const NOUN: &'static str = "data point";

    const HTTP_PATH: &'static str = "/v1/metrics";
    const GRPC_PATH: &'static str =
        "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";
    const REJECTED_KEY: &'static str = "rejectedDataPoints";

    fn count(metric: &[u8]) -> u64 {
        Data::of(metric).map_or(0, |data| data.points().count() as u64)
    }
}

/// A metric belongs to no trace.
#[derive(Default)]
pub struct NoIds;

impl Ids for NoIds {
    fn note(&mut self, _: u32, _: &[u8]) {}

    fn trace_id(&self) -> Result<[u8; 16], &'static str> {
        Ok([0; 16])
    }
}

/// The gauge, sum, histogram or summary in a checked metric.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    /// Its field of the metric, which tells its kind.
    pub number: u32,
    pub fields: &'a [u8],
}

impl<'a> Data<'a> {
    pub fn of(metric: &'a [u8]) -> Option<Self> {
        let is_data = |number| METRIC.field(number).is_some_and(|field| field.is_choice);
        let (number, value) = Fields(metric).find(|(number, _)| is_data(*number))?;
        let fields = value.bytes();
        Some(Self { number, fields })
    }

    /// Every kind has them in the same field.
    pub fn points(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        Fields(self.fields).each(sum::POINTS)
    }

    pub fn point_table(self) -> &'static Message {
        match self.number {
            metric::HISTOGRAM => &HISTOGRAM_POINT,
            metric::EXPONENTIAL_HISTOGRAM => &EXPONENTIAL_POINT,
            metric::SUMMARY => &SUMMARY_POINT,
            _ => &NUMBER_POINT,
        }
    }
}

pub const TEMPORALITIES: &[&str] = &["unspecified", "delta", "cumulative"];
const TEMPORALITY: Kind = Kind::Enum("AGGREGATION_TEMPORALITY_", TEMPORALITIES);

message! { REQUEST, request, "the request":
    RESOURCE_METRICS = 1, "resourceMetrics", Kind::Message(&RESOURCE_METRICS), MANY;
}
message! { RESOURCE_METRICS, resource_metrics, "resourceMetrics":
    RESOURCE = 1, "resource", Kind::Message(&RESOURCE), ONE;
    SCOPE_METRICS = 2, "scopeMetrics", Kind::Message(&SCOPE_METRICS), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { SCOPE_METRICS, scope_metrics, "scopeMetrics":
    SCOPE = 1, "scope", Kind::Message(&SCOPE), ONE;
    METRICS = 2, "metrics", Kind::Message(&METRIC), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { METRIC, metric, "a metric":
    NAME = 1, "name", Kind::Text, ONE;
    DESCRIPTION = 2, "description", Kind::Text, ONE;
    UNIT = 3, "unit", Kind::Text, ONE;
    GAUGE = 5, "gauge", Kind::Message(&GAUGE), CHOICE;
    SUM = 7, "sum", Kind::Message(&SUM), CHOICE;
    HISTOGRAM = 9, "histogram", Kind::Message(&HISTOGRAM), CHOICE;
    EXPONENTIAL_HISTOGRAM = 10, "exponentialHistogram", Kind::Message(&EXPONENTIAL), CHOICE;
    SUMMARY = 11, "summary", Kind::Message(&SUMMARY), CHOICE;
    METADATA = 12, "metadata", Kind::Message(&KEY_VALUE), MANY;
}
message! { GAUGE, gauge, "a gauge":
    POINTS = 1, "dataPoints", Kind::Message(&NUMBER_POINT), MANY;
}
message! { SUM, sum, "a sum":
    POINTS = 1, "dataPoints", Kind::Message(&NUMBER_POINT), MANY;
    TEMPORALITY = 2, "aggregationTemporality", TEMPORALITY, ONE;
    IS_MONOTONIC = 3, "isMonotonic", Kind::Bool, ONE;
}
message! { HISTOGRAM, histogram, "a histogram":
    POINTS = 1, "dataPoints", Kind::Message(&HISTOGRAM_POINT), MANY;
    TEMPORALITY = 2, "aggregationTemporality", TEMPORALITY, ONE;
}
message! { EXPONENTIAL, exponential, "an exponential histogram":
    POINTS = 1, "dataPoints", Kind::Message(&EXPONENTIAL_POINT), MANY;
    TEMPORALITY = 2, "aggregationTemporality", TEMPORALITY, ONE;
}
message! { SUMMARY, summary, "a summary":
    POINTS = 1, "dataPoints", Kind::Message(&SUMMARY_POINT), MANY;
}
message! { NUMBER_POINT, number_point, "a data point":
    START = 2, "startTimeUnixNano", Kind::Fixed64, ONE;
    TIME = 3, "timeUnixNano", Kind::Fixed64, ONE;
    DOUBLE = 4, "asDouble", Kind::Double, CHOICE;
    EXEMPLARS = 5, "exemplars", Kind::Message(&EXEMPLAR), MANY;
    INT = 6, "asInt", Kind::Sfixed64, CHOICE;
    ATTRIBUTES = 7, "attributes", Kind::Message(&KEY_VALUE), MANY;
    FLAGS = 8, "flags", Kind::Uint32, ONE;
}
message! { HISTOGRAM_POINT, histogram_point, "a histogram's data point":
    START = 2, "startTimeUnixNano", Kind::Fixed64, ONE;
    TIME = 3, "timeUnixNano", Kind::Fixed64, ONE;
    COUNT = 4, "count", Kind::Fixed64, ONE;
    SUM = 5, "sum", Kind::Double, ONE;
    BUCKET_COUNTS = 6, "bucketCounts", Kind::Fixed64, MANY;
    BOUNDS = 7, "explicitBounds", Kind::Double, MANY;
    EXEMPLARS = 8, "exemplars", Kind::Message(&EXEMPLAR), MANY;
    ATTRIBUTES = 9, "attributes", Kind::Message(&KEY_VALUE), MANY;
    FLAGS = 10, "flags", Kind::Uint32, ONE;
    MIN = 11, "min", Kind::Double, ONE;
    MAX = 12, "max", Kind::Double, ONE;
}
message! { EXPONENTIAL_POINT, exponential_point, "an exponential histogram's data point":
    ATTRIBUTES = 1, "attributes", Kind::Message(&KEY_VALUE), MANY;
    START = 2, "startTimeUnixNano", Kind::Fixed64, ONE;
    TIME = 3, "timeUnixNano", Kind::Fixed64, ONE;
    COUNT = 4, "count", Kind::Fixed64, ONE;
    SUM = 5, "sum", Kind::Double, ONE;
    SCALE = 6, "scale", Kind::Sint32, ONE;
    ZERO_COUNT = 7, "zeroCount", Kind::Fixed64, ONE;
    POSITIVE = 8, "positive", Kind::Message(&BUCKETS), ONE;
    NEGATIVE = 9, "negative", Kind::Message(&BUCKETS), ONE;
    FLAGS = 10, "flags", Kind::Uint32, ONE;
    EXEMPLARS = 11, "exemplars", Kind::Message(&EXEMPLAR), MANY;
    MIN = 12, "min", Kind::Double, ONE;
    MAX = 13, "max", Kind::Double, ONE;
    ZERO_THRESHOLD = 14, "zeroThreshold", Kind::Double, ONE;
}
message! { BUCKETS, buckets, "a histogram's buckets":
    OFFSET = 1, "offset", Kind::Sint32, ONE;
    COUNTS = 2, "bucketCounts", Kind::Uint64, MANY;
}
message! { SUMMARY_POINT, summary_point, "a summary's data point":
    START = 2, "startTimeUnixNano", Kind::Fixed64, ONE;
    TIME = 3, "timeUnixNano", Kind::Fixed64, ONE;
    COUNT = 4, "count", Kind::Fixed64, ONE;
    SUM = 5, "sum", Kind::Double, ONE;
    QUANTILES = 6, "quantileValues", Kind::Message(&QUANTILE), MANY;
    ATTRIBUTES = 7, "attributes", Kind::Message(&KEY_VALUE), MANY;
    FLAGS = 8, "flags", Kind::Uint32, ONE;
}
message! { QUANTILE, quantile, "a quantile":
    QUANTILE = 1, "quantile", Kind::Double, ONE;
    VALUE = 2, "value", Kind::Double, ONE;
}
message! { EXEMPLAR, exemplar, "an exemplar":
    TIME = 2, "timeUnixNano", Kind::Fixed64, ONE;
    DOUBLE = 3, "asDouble", Kind::Double, CHOICE;
    SPAN_ID = 4, "spanId", Kind::Id(8), ONE;
    TRACE_ID = 5, "traceId", Kind::Id(16), ONE;
    INT = 6, "asInt", Kind::Sfixed64, CHOICE;
    ATTRIBUTES = 7, "filteredAttributes", Kind::Message(&KEY_VALUE), MANY;
}
