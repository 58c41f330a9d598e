//! Arbitrary requests of metrics, and a form of them in which equal content is equal.

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::metrics::v1::exponential_histogram_data_point::Buckets;
use opentelemetry_proto::tonic::metrics::v1::summary_data_point::ValueAtQuantile;
use opentelemetry_proto::tonic::metrics::v1::{
    Exemplar, ExponentialHistogram, ExponentialHistogramDataPoint, Gauge, Histogram,
    HistogramDataPoint, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum, Summary,
    SummaryDataPoint, exemplar,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{num, option};

use crate::harness::metrics::{Data, MetricExport, Number};
use crate::ingest::arbitrary::{attributes, count, resource, scope, settle, text, time};

type Attributes = BoxedStrategy<Vec<KeyValue>>;

/// The same requests on every run. `finite` leaves out the doubles that the crate's JSON loses.
pub fn exports(count: usize, finite: bool) -> Vec<MetricExport> {
    let (mut runner, strategy) = (TestRunner::deterministic(), export(finite));
    Vec::from_iter((0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()))
}

fn double(finite: bool) -> BoxedStrategy<f64> {
    let any = prop_oneof![4 => num::f64::ANY, 1 => Just(0.0), 1 => Just(f64::NAN)];
    any.prop_filter("not finite", move |it| !finite || it.is_finite())
        .boxed()
}

fn int() -> impl Strategy<Value = i64> {
    prop_oneof![Just(0), Just(i64::MIN), any::<i64>()]
}

fn counts() -> impl Strategy<Value = Vec<u64>> {
    vec(prop_oneof![0..200u64, any::<u64>()], 0..5)
}

fn exemplars(attributes: Attributes, finite: bool) -> BoxedStrategy<Vec<Exemplar>> {
    let value = prop_oneof![
        int().prop_map(exemplar::Value::AsInt),
        double(finite).prop_map(exemplar::Value::AsDouble)
    ];
    let ids = option::of(any::<([u8; 16], [u8; 8])>());
    let one = (attributes, time(), option::of(value), ids).prop_map(|parts| Exemplar {
        filtered_attributes: parts.0,
        time_unix_nano: parts.1,
        value: parts.2,
        trace_id: parts.3.map_or(Vec::new(), |ids| ids.0.into()),
        span_id: parts.3.map_or(Vec::new(), |ids| ids.1.into()),
    });
    vec(one, 0..3).boxed()
}

fn data(attributes: Attributes, finite: bool) -> impl Strategy<Value = Data> {
    let exemplars = exemplars(attributes.clone(), finite);
    let common = (
        attributes,
        time(),
        time().prop_map(|it| it.max(1)),
        count(),
        exemplars,
    )
        .boxed();
    let double = || double(finite);
    // In a field that cannot be absent, the crate writes no zero, whatever its sign.
    let plain = || double().prop_map(|it| it + 0.0);
    let totals = || (any::<u64>(), [(); 3].map(|()| option::of(double())));
    let value = prop_oneof![
        int().prop_map(Number::AsInt),
        double().prop_map(Number::AsDouble)
    ];
    let number =
        (common.clone(), option::weighted(0.9, value)).prop_map(|(it, value)| NumberDataPoint {
            attributes: it.0,
            start_time_unix_nano: it.1,
            time_unix_nano: it.2,
            flags: it.3,
            exemplars: it.4,
            value,
        });
    let histogram = (common.clone(), totals(), counts(), vec(double(), 0..4));
    let histogram =
        histogram.prop_map(
            |(it, (count, [sum, min, max]), counts, bounds)| HistogramDataPoint {
                attributes: it.0,
                start_time_unix_nano: it.1,
                time_unix_nano: it.2,
                flags: it.3,
                exemplars: it.4,
                bucket_counts: counts,
                explicit_bounds: bounds,
                count,
                sum,
                min,
                max,
            },
        );
    let buckets = || {
        option::of(
            (any::<i32>(), counts()).prop_map(|(offset, bucket_counts)| Buckets {
                offset,
                bucket_counts,
            }),
        )
    };
    let layout = (any::<i32>(), any::<u64>(), plain(), buckets(), buckets());
    let exponential = (common.clone(), totals(), layout);
    let exponential = exponential.prop_map(|(it, (count, [sum, min, max]), layout)| {
        ExponentialHistogramDataPoint {
            attributes: it.0,
            start_time_unix_nano: it.1,
            time_unix_nano: it.2,
            flags: it.3,
            exemplars: it.4,
            scale: layout.0,
            zero_count: layout.1,
            zero_threshold: layout.2,
            positive: layout.3,
            negative: layout.4,
            count,
            sum,
            min,
            max,
        }
    });
    let pair = (plain(), plain()).prop_map(|(quantile, value)| ValueAtQuantile { quantile, value });
    let summary = (common, any::<u64>(), plain(), vec(pair, 0..4));
    let summary = summary.prop_map(|(it, count, sum, quantile_values)| SummaryDataPoint {
        attributes: it.0,
        start_time_unix_nano: it.1,
        time_unix_nano: it.2,
        flags: it.3,
        count,
        sum,
        quantile_values,
    });
    let (number, temporality) = (number.boxed(), || prop_oneof![4 => 0..3, 1 => any::<i32>()]);
    prop_oneof![
        vec(number.clone(), 1..4).prop_map(|data_points| Data::Gauge(Gauge { data_points })),
        (vec(number, 1..4), temporality(), any::<bool>()).prop_map(|it| Data::Sum(Sum {
            data_points: it.0,
            aggregation_temporality: it.1,
            is_monotonic: it.2,
        })),
        (vec(histogram, 1..4), temporality()).prop_map(|it| Data::Histogram(Histogram {
            data_points: it.0,
            aggregation_temporality: it.1,
        })),
        (vec(exponential, 1..4), temporality()).prop_map(|it| {
            Data::ExponentialHistogram(ExponentialHistogram {
                data_points: it.0,
                aggregation_temporality: it.1,
            })
        }),
        vec(summary, 1..4).prop_map(|data_points| Data::Summary(Summary { data_points })),
    ]
}

fn export(finite: bool) -> impl Strategy<Value = MetricExport> {
    let attributes = attributes(finite);
    let metric = (
        text(),
        text(),
        text(),
        attributes.clone(),
        data(attributes.clone(), finite),
    );
    let metric = metric.prop_map(|parts| Metric {
        name: format!("m{}", parts.0),
        description: parts.1,
        unit: parts.2,
        metadata: parts.3,
        data: Some(parts.4),
    });
    let of_scope = (
        option::of(scope(attributes.clone())),
        vec(metric, 1..4),
        text(),
    );
    let of_scope = of_scope.prop_map(|parts| ScopeMetrics {
        scope: parts.0,
        metrics: parts.1,
        schema_url: parts.2,
    });
    let of_resource = (
        option::of(resource(attributes)),
        vec(of_scope, 1..3),
        text(),
    );
    let of_resource = of_resource.prop_map(|parts| ResourceMetrics {
        resource: parts.0,
        scope_metrics: parts.1,
        schema_url: parts.2,
    });
    vec(of_resource, 1..3).prop_map(|resource_metrics| MetricExport { resource_metrics })
}

/// Takes the points out of a gauge, a sum or the like, as lines of text.
macro_rules! take_points {
    ($data:ident $(, $exemplars:ident)?) => {
        Vec::from_iter(std::mem::take(&mut $data.data_points).into_iter().map(|mut point| {
            settle(&mut point.attributes);
            $(for exemplar in &mut point.$exemplars {
                settle(&mut exemplar.filtered_attributes);
            })?
            format!("{point:?}")
        }))
    };
}

/// A line for each point, sorted, as text so that NaN equals itself.
pub fn content(exports: impl IntoIterator<Item = MetricExport>) -> Vec<String> {
    let mut lines = Vec::new();
    for of_resource in exports.into_iter().flat_map(|it| it.resource_metrics) {
        let mut resource = of_resource.resource.unwrap_or_default();
        settle(&mut resource.attributes);
        for of_scope in of_resource.scope_metrics {
            let mut scope = of_scope.scope.unwrap_or_default();
            settle(&mut scope.attributes);
            for mut metric in of_scope.metrics {
                settle(&mut metric.metadata);
                let points = match &mut metric.data {
                    Some(Data::Gauge(it)) => take_points!(it, exemplars),
                    Some(Data::Sum(it)) => take_points!(it, exemplars),
                    Some(Data::Histogram(it)) => take_points!(it, exemplars),
                    Some(Data::ExponentialHistogram(it)) => take_points!(it, exemplars),
                    Some(Data::Summary(it)) => take_points!(it),
                    None => Vec::new(),
                };
                let urls = (&of_resource.schema_url, &of_scope.schema_url);
                let line = |point| format!("{metric:?} {point} {resource:?} {scope:?} {urls:?}");
                lines.extend(points.into_iter().map(line));
            }
        }
    }
    lines.sort();
    lines
}

/// Names the first line that differs, since all of them are too long to read.
pub fn assert_same(found: &[String], wanted: &[String]) {
    for (found, wanted) in found.iter().zip(wanted) {
        assert_eq!(found, wanted);
    }
    assert_eq!(found.len(), wanted.len());
}
