//! Quantiles of histograms, against those of the values that went into them.

use opentelemetry_proto::tonic::metrics::v1::exponential_histogram_data_point::Buckets;
use opentelemetry_proto::tonic::metrics::v1::summary_data_point::ValueAtQuantile;
use opentelemetry_proto::tonic::metrics::v1::{
    ExponentialHistogram, ExponentialHistogramDataPoint, Histogram, HistogramDataPoint, Summary,
    SummaryDataPoint,
};
use serde_json::json;

use super::figures;
use crate::harness::Server;
use crate::harness::metrics::{CUMULATIVE, DELTA, Data, at, metric, metrics_of};

fn explicit(values: &[f64], bounds: Vec<f64>, (start, time): (u64, u64), temporality: i32) -> Data {
    let mut bucket_counts = vec![0; bounds.len() + 1];
    for value in values {
        bucket_counts[bounds.partition_point(|bound| bound < value)] += 1;
    }
    Data::Histogram(Histogram {
        aggregation_temporality: temporality,
        data_points: vec![HistogramDataPoint {
            start_time_unix_nano: at(start),
            time_unix_nano: at(time),
            count: values.len() as u64,
            sum: Some(values.iter().sum()),
            explicit_bounds: bounds,
            bucket_counts,
            ..HistogramDataPoint::default()
        }],
    })
}

fn exponential(values: &[f64], scale: i32, (start, time): (u64, u64), temporality: i32) -> Data {
    let buckets = |sign: f64| {
        let sizes = values
            .iter()
            .map(|value| value * sign)
            .filter(|it| *it > 0.0);
        let index = |size: f64| (size.log2() * f64::from(scale).exp2()).ceil() as i32 - 1;
        let indexes = Vec::from_iter(sizes.map(index));
        let (offset, last) = (*indexes.iter().min()?, *indexes.iter().max()?);
        let mut bucket_counts = vec![0; (last - offset + 1) as usize];
        for index in indexes {
            bucket_counts[(index - offset) as usize] += 1;
        }
        Some(Buckets {
            offset,
            bucket_counts,
        })
    };
    Data::ExponentialHistogram(ExponentialHistogram {
        aggregation_temporality: temporality,
        data_points: vec![ExponentialHistogramDataPoint {
            start_time_unix_nano: at(start),
            time_unix_nano: at(time),
            count: values.len() as u64,
            sum: Some(values.iter().sum()),
            zero_count: values.iter().filter(|value| **value == 0.0).count() as u64,
            positive: buckets(1.0),
            negative: buckets(-1.0),
            scale,
            ..ExponentialHistogramDataPoint::default()
        }],
    })
}

#[tokio::test]
async fn quantiles_are_within_a_bucket_of_the_true_ones() {
    let (server, mut rng) = (Server::start().await, fastrand::Rng::with_seed(5));
    let mut minutes = Vec::new();
    let (mut start, mut since_start) = (0, Vec::new());
    for minute in 0..6 {
        // Each minute is slower than the last, so that a wrong subtraction shows.
        let value = |_| ((rng.f64() * 4.0).exp() * f64::from(1 + minute)).round() - 3.0;
        let mut values = Vec::from_iter((0..2000).map(value));
        let time = u64::from(minute as u8) * 60 + 50;
        if minute == 4 {
            (start, since_start) = (time - 30, Vec::new());
        }
        since_start.extend(&values);
        // The senders have different bounds, and the cumulative one lowers its scale.
        for (service, values, times, temporality, width, scale) in [
            ("delta", &values, (time - 50, time), DELTA, 1.0, 6),
            (
                "cumulative",
                &since_start,
                (start, time),
                CUMULATIVE,
                1.5,
                8 - minute / 2,
            ),
        ] {
            let bounds = Vec::from_iter((-4..400).map(|n| f64::from(n) * width));
            let metrics = [
                metric("explicit", explicit(values, bounds, times, temporality)),
                metric(
                    "exponential",
                    exponential(values, scale, times, temporality),
                ),
            ];
            server.send_metrics(&metrics_of(service, metrics)).await;
        }
        values.sort_by(f64::total_cmp);
        minutes.push(values);
    }
    for name in ["explicit", "exponential"] {
        for (query, senders) in [
            ("service=delta", 1.0),
            ("service=cumulative", 1.0),
            ("groupBy=none", 2.0),
        ] {
            let found = server
                .json(&format!("/api/v1/metrics/{name}?{query}"))
                .await;
            let series = &found["series"][0];
            assert_eq!(figures(series, "count"), [2000.0 * senders; 6]);
            let sums = minutes.iter().map(|it| it.iter().sum::<f64>() * senders);
            assert_eq!(figures(series, "sum"), Vec::from_iter(sums));
            for (member, rank) in [("p50", 1000), ("p90", 1800), ("p95", 1900), ("p99", 1980)] {
                for (found, values) in figures(series, member).into_iter().zip(&minutes) {
                    let truth = values[rank - 1];
                    let room = if name == "explicit" {
                        1.5
                    } else {
                        truth * 0.011
                    };
                    assert!(
                        (found - truth).abs() <= room,
                        "{name} {query} {member}: {found} for {truth}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn a_quantile_is_interpolated_and_stays_within_the_extremes() {
    let server = Server::start().await;
    let values = [1.0, 1.0, 11.0, 11.0, 11.0, 11.0, 11.0, 11.0, 11.0, 500.0];
    let plain = explicit(&values, vec![10.0, 17.0], (0, 10), DELTA);
    let mut tiny = explicit(&[0.1, 0.2], vec![0.0, 5.0], (0, 10), DELTA);
    if let Data::Histogram(Histogram { data_points, .. }) = &mut tiny {
        (data_points[0].max, data_points[0].sum) = (Some(0.2), None);
    }
    let summary = |time, count, value| SummaryDataPoint {
        start_time_unix_nano: at(0),
        time_unix_nano: at(time),
        count,
        sum: count as f64,
        quantile_values: vec![ValueAtQuantile {
            quantile: 0.9,
            value,
        }],
        ..SummaryDataPoint::default()
    };
    let data_points = vec![summary(10, 4, 1.0), summary(20, 6, 2.0)];
    let summary = Data::Summary(Summary { data_points });
    let metrics = [
        metric("plain", plain),
        metric("tiny", tiny),
        metric("summary", summary),
    ];
    server.send_metrics(&metrics_of("shop", metrics)).await;
    let time = "2026-01-01T00:00:00Z";
    for (name, wanted) in [
        (
            "plain",
            json!({"time": time, "count": 10, "rate": 0.1, "sum": 579.0, "p50": 13.0, "p90": 17.0, "p95": 17.0, "p99": 17.0}),
        ),
        (
            "tiny",
            json!({"time": time, "count": 2, "rate": 0.02, "p50": 0.2, "p90": 0.2, "p95": 0.2, "p99": 0.2}),
        ),
        (
            "summary",
            json!({"time": time, "count": 6, "rate": 0.06, "sum": 6.0, "p90": 2.0}),
        ),
    ] {
        let found = server
            .json(&format!("/api/v1/metrics/{name}?step=100s"))
            .await;
        assert_eq!(found["series"][0]["points"], json!([wanted]), "{name}");
    }
}
