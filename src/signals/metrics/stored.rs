//! Rows of `metric_rows` as OTLP again.

use anyhow::Result;
use clickhouse::Row;
use opentelemetry_proto::tonic::metrics::v1::exponential_histogram_data_point::Buckets;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value;
use opentelemetry_proto::tonic::metrics::v1::summary_data_point::ValueAtQuantile;
use opentelemetry_proto::tonic::metrics::v1::{
    Exemplar, ExponentialHistogram, ExponentialHistogramDataPoint, Gauge, Histogram,
    HistogramDataPoint, Metric, MetricsData, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
    Summary, SummaryDataPoint,
};
use serde::Deserialize;

use super::point::{HAS_DOUBLE, HAS_INT, HAS_MAX, HAS_MIN, HAS_NEGATIVE, HAS_POSITIVE, HAS_SUM};
use crate::signals::attributes::documents::{self, Document};
use crate::wire::metrics::metric;

/// Selects a [`StoredPoint`].
pub const COLUMNS: &str = "name, series, toUInt64(toUnixTimestamp64Nano(time)) + excess_nanos AS nanos, \
    start_nanos, twin, int_value, double_value, observations, present, toUInt32(toInt8(kind)) AS kind_number, \
    temporality, is_monotonic, unit, description, metadata, resource, scope, labels, minimum, maximum, \
    bounds, bucket_counts, negative_counts, quantile_values, scale, positive_offset, negative_offset, \
    zero_count, zero_threshold, exemplars, flags";

#[derive(Row, Deserialize)]
pub struct StoredPoint {
    pub name: String,
    pub series: u64,
    pub nanos: u64,
    start_nanos: u64,
    twin: u32,
    int_value: i64,
    double_value: f64,
    observations: u64,
    present: u8,
    kind_number: u32,
    temporality: i32,
    is_monotonic: bool,
    unit: String,
    description: String,
    metadata: String,
    resource: String,
    scope: String,
    labels: String,
    minimum: f64,
    maximum: f64,
    bounds: Vec<f64>,
    bucket_counts: Vec<u64>,
    negative_counts: Vec<u64>,
    quantile_values: Vec<f64>,
    scale: i32,
    positive_offset: i32,
    negative_offset: i32,
    zero_count: u64,
    zero_threshold: f64,
    exemplars: String,
    flags: u32,
}

/// Takes rows in the table's order. Storing the result again gives the same rows.
pub fn to_otlp(mut rows: Vec<StoredPoint>) -> Result<MetricsData> {
    rows.sort_by(|a, b| (&a.resource, &a.scope).cmp(&(&b.resource, &b.scope)));
    let mut resource_metrics = Vec::new();
    for rows in rows.chunk_by(|a, b| a.resource == b.resource) {
        let mut scope_metrics = Vec::new();
        for rows in rows.chunk_by(|a, b| a.scope == b.scope) {
            let (scope, schema_url) = document(&rows[0].scope)?.into_scope();
            let metrics = rows.chunk_by(StoredPoint::shares_metric).map(to_metric);
            scope_metrics.push(ScopeMetrics {
                scope: Some(scope),
                metrics: metrics.collect::<Result<_>>()?,
                schema_url,
            });
        }
        let (resource, schema_url) = document(&rows[0].resource)?.into_resource();
        resource_metrics.push(ResourceMetrics {
            resource: Some(resource),
            scope_metrics,
            schema_url,
        });
    }
    Ok(MetricsData { resource_metrics })
}

fn document(json: &str) -> Result<Document> {
    Ok(documents::parse(json)?)
}

fn to_metric(rows: &[StoredPoint]) -> Result<Metric> {
    let (first, points) = (&rows[0], rows.iter());
    let aggregation_temporality = first.temporality;
    let data = match first.kind_number {
        metric::GAUGE => Data::Gauge(Gauge {
            data_points: points.map(StoredPoint::number).collect::<Result<_>>()?,
        }),
        metric::SUM => Data::Sum(Sum {
            data_points: points.map(StoredPoint::number).collect::<Result<_>>()?,
            aggregation_temporality,
            is_monotonic: first.is_monotonic,
        }),
        metric::HISTOGRAM => Data::Histogram(Histogram {
            data_points: points.map(StoredPoint::histogram).collect::<Result<_>>()?,
            aggregation_temporality,
        }),
        metric::EXPONENTIAL_HISTOGRAM => Data::ExponentialHistogram(ExponentialHistogram {
            data_points: points
                .map(StoredPoint::exponential)
                .collect::<Result<_>>()?,
            aggregation_temporality,
        }),
        _ => Data::Summary(Summary {
            data_points: points.map(StoredPoint::summary).collect::<Result<_>>()?,
        }),
    };
    Ok(Metric {
        name: first.name.clone(),
        description: first.description.clone(),
        unit: first.unit.clone(),
        metadata: document(&first.metadata)?.take_attributes(),
        data: Some(data),
    })
}

impl StoredPoint {
    /// Points of one series and time share a metric only if they came in one, as twins.
    fn shares_metric(&self, next: &Self) -> bool {
        let kind = |it: &Self| (it.kind_number, it.temporality, it.is_monotonic);
        let place = |it: &Self| (it.series, it.nanos, it.start_nanos);
        (&self.name, &self.unit, &self.description, &self.metadata)
            == (&next.name, &next.unit, &next.description, &next.metadata)
            && kind(self) == kind(next)
            && (place(self) != place(next) || self.twin < next.twin)
    }

    fn given<T>(&self, bit: u8, value: T) -> Option<T> {
        (self.present & bit != 0).then_some(value)
    }

    fn exemplars(&self) -> Result<Vec<Exemplar>> {
        let documents: Vec<Document> = documents::parse(&self.exemplars)?;
        Ok(documents.into_iter().map(Document::into_exemplar).collect())
    }

    fn number(&self) -> Result<NumberDataPoint> {
        let int = self.given(HAS_INT, Value::AsInt(self.int_value));
        Ok(NumberDataPoint {
            attributes: document(&self.labels)?.take_attributes(),
            start_time_unix_nano: self.start_nanos,
            time_unix_nano: self.nanos,
            exemplars: self.exemplars()?,
            flags: self.flags,
            value: int.or(self.given(HAS_DOUBLE, Value::AsDouble(self.double_value))),
        })
    }

    fn histogram(&self) -> Result<HistogramDataPoint> {
        Ok(HistogramDataPoint {
            attributes: document(&self.labels)?.take_attributes(),
            start_time_unix_nano: self.start_nanos,
            time_unix_nano: self.nanos,
            count: self.observations,
            sum: self.given(HAS_SUM, self.double_value),
            bucket_counts: self.bucket_counts.clone(),
            explicit_bounds: self.bounds.clone(),
            exemplars: self.exemplars()?,
            flags: self.flags,
            min: self.given(HAS_MIN, self.minimum),
            max: self.given(HAS_MAX, self.maximum),
        })
    }

    fn exponential(&self) -> Result<ExponentialHistogramDataPoint> {
        let buckets = |bit, offset, counts: &[u64]| {
            let bucket_counts = counts.to_vec();
            self.given(
                bit,
                Buckets {
                    offset,
                    bucket_counts,
                },
            )
        };
        Ok(ExponentialHistogramDataPoint {
            attributes: document(&self.labels)?.take_attributes(),
            start_time_unix_nano: self.start_nanos,
            time_unix_nano: self.nanos,
            count: self.observations,
            sum: self.given(HAS_SUM, self.double_value),
            scale: self.scale,
            zero_count: self.zero_count,
            positive: buckets(HAS_POSITIVE, self.positive_offset, &self.bucket_counts),
            negative: buckets(HAS_NEGATIVE, self.negative_offset, &self.negative_counts),
            flags: self.flags,
            exemplars: self.exemplars()?,
            min: self.given(HAS_MIN, self.minimum),
            max: self.given(HAS_MAX, self.maximum),
            zero_threshold: self.zero_threshold,
        })
    }

    fn summary(&self) -> Result<SummaryDataPoint> {
        let pairs = self.bounds.iter().zip(&self.quantile_values);
        let pairs = pairs.map(|(&quantile, &value)| ValueAtQuantile { quantile, value });
        Ok(SummaryDataPoint {
            attributes: document(&self.labels)?.take_attributes(),
            start_time_unix_nano: self.start_nanos,
            time_unix_nano: self.nanos,
            count: self.observations,
            sum: self.double_value,
            quantile_values: pairs.collect(),
            flags: self.flags,
        })
    }
}
