//! Seeded metrics: processes that each export all their series, cumulatively, at an interval.

use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::{InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::metrics::v1::exponential_histogram_data_point::Buckets;
use opentelemetry_proto::tonic::metrics::v1::{
    Exemplar, ExponentialHistogram, ExponentialHistogramDataPoint, Histogram, HistogramDataPoint,
    Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, exemplar,
};

use super::harness::metrics::{CUMULATIVE, Data, MetricExport, Number, counter, gauge, metric};
use super::harness::otlp::text;
use super::workload::{NOUNS, SERVICES, int, resource_of};

const PODS: usize = 10;
const INTERVAL_NANOS: u64 = 15_000_000_000;
/// Those that the conventions advise for durations in seconds.
const BOUNDS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];
const SCALE: i32 = 2;
/// At that scale, the bucket of a millisecond.
const OFFSET: i32 = -40;

/// A request for each process and interval, until there are `points`. They end near `end_nanos`.
pub fn metrics_of(seed: u64, points: u64, end_nanos: u64) -> impl Iterator<Item = MetricExport> {
    let mut rng = Rng::with_seed(seed);
    let instruments = instruments();
    let each: usize = instruments.iter().map(|it| it.series).sum();
    let (requests, count) = ((points as usize).div_ceil(each), SERVICES.len() * PODS);
    let first = end_nanos - requests.div_ceil(count) as u64 * INTERVAL_NANOS;
    let mut processes = Vec::from_iter((0..count).map(|number| Process {
        number,
        started: first - rng.u64(..86_400_000_000_000),
        series: Vec::from_iter((0..each).map(|_| Series::new(&mut rng))),
    }));
    (0..requests).map(move |request| {
        // A timer fires up to a few milliseconds late.
        let now = first + request as u64 * (INTERVAL_NANOS / count as u64) + rng.u64(..3_000_000);
        processes[request % count].export(&mut rng, &instruments, now)
    })
}

#[derive(Clone, Copy)]
enum Kind {
    Counter,
    Seconds,
    Level,
    Ratio,
    Histogram,
    Exponential,
}

struct Instrument {
    name: &'static str,
    unit: &'static str,
    kind: Kind,
    series: usize,
    attributes: fn(usize) -> Vec<KeyValue>,
}

/// In three scopes of five.
fn instruments() -> Vec<Instrument> {
    use Kind::*;
    let of = |name, unit, kind, series, attributes| Instrument {
        name,
        unit,
        kind,
        series,
        attributes,
    };
    vec![
        of("http.server.request.duration", "s", Histogram, 32, route),
        of("http.server.response.bytes", "By", Counter, 32, route),
        of("http.server.active_requests", "{request}", Level, 16, route),
        of("db.client.operation.duration", "s", Histogram, 24, table),
        of("db.client.rows", "{row}", Counter, 24, table),
        of("runtime.memory.used", "By", Level, 16, pool),
        of("runtime.memory.allocated", "By", Counter, 16, pool),
        of("runtime.gc.duration", "s", Histogram, 4, pool),
        of("runtime.cpu.time", "s", Seconds, 16, pool),
        of("runtime.cpu.utilization", "1", Ratio, 16, pool),
        of("shop.step.duration", "s", Exponential, 16, table),
        of("shop.orders", "{order}", Counter, 32, route),
        of("shop.cache.hits", "{hit}", Counter, 24, table),
        of("shop.cache.entries", "{entry}", Level, 24, table),
        of("shop.queue.length", "{job}", Level, 8, pool),
    ]
}

fn route(number: usize) -> Vec<KeyValue> {
    vec![
        text("http.request.method", ["GET", "POST"][number / 8 % 2]),
        int("http.response.status_code", [200, 404][number / 16]),
        text("http.route", format!("/api/{}/:id", NOUNS[number % 8])),
        text("network.protocol.version", "1.1"),
        text("url.scheme", "https"),
    ]
}

fn table(number: usize) -> Vec<KeyValue> {
    let operation = ["SELECT", "INSERT", "UPDATE"][number / 8];
    vec![
        text("db.collection.name", NOUNS[number % 8]),
        text("db.operation.name", operation),
        text("db.system.name", "postgresql"),
    ]
}

fn pool(number: usize) -> Vec<KeyValue> {
    vec![text("runtime.pool.name", format!("pool-{number}"))]
}

struct Process {
    number: usize,
    started: u64,
    series: Vec<Series>,
}

impl Process {
    fn export(&mut self, rng: &mut Rng, instruments: &[Instrument], now: u64) -> MetricExport {
        let mut series = &mut self.series[..];
        let mut metrics = instruments.iter().map(|instrument| {
            let own = series.split_off_mut(..instrument.series).unwrap();
            instrument.read(rng, own, [self.started, now])
        });
        let scope_metrics = Vec::from(["server", "runtime", "app"].map(|name| ScopeMetrics {
            scope: Some(InstrumentationScope {
                name: format!("shop/{name}"),
                version: "0.63.0".into(),
                ..InstrumentationScope::default()
            }),
            metrics: Vec::from_iter(metrics.by_ref().take(5)),
            schema_url: String::new(),
        }));
        let resource_metrics = vec![ResourceMetrics {
            resource: Some(resource_of(self.number / PODS, self.number % PODS, PODS)),
            scope_metrics,
            schema_url: String::new(),
        }];
        MetricExport { resource_metrics }
    }
}

impl Instrument {
    fn read(&self, rng: &mut Rng, series: &mut [Series], times: [u64; 2]) -> Metric {
        let points = series.iter_mut().enumerate().map(|(number, series)| {
            let point = NumberDataPoint {
                attributes: (self.attributes)(number),
                start_time_unix_nano: times[0],
                time_unix_nano: times[1],
                ..NumberDataPoint::default()
            };
            series.advance(rng, self.kind, point)
        });
        let (name, aggregation_temporality) = (self.name, CUMULATIVE);
        let read = match self.kind {
            Kind::Counter | Kind::Seconds => counter(name, CUMULATIVE, points.map(|it| it.1)),
            Kind::Level | Kind::Ratio => gauge(name, points.map(|it| it.1)),
            Kind::Histogram => {
                let histogram = Histogram {
                    data_points: Vec::from_iter(points.map(|(it, point)| it.explicit(point))),
                    aggregation_temporality,
                };
                metric(name, Data::Histogram(histogram))
            }
            Kind::Exponential => {
                let histogram = ExponentialHistogram {
                    data_points: Vec::from_iter(points.map(|(it, point)| it.exponential(point))),
                    aggregation_temporality,
                };
                metric(name, Data::ExponentialHistogram(histogram))
            }
        };
        Metric {
            unit: self.unit.into(),
            description: format!("The {} of this process.", name.replace('.', " ")),
            ..read
        }
    }
}

struct Series {
    /// The most events in an interval. A third of the series are idle.
    pace: u64,
    count: u64,
    sum: f64,
    extremes: [f64; 2],
    buckets: [u64; 48],
}

impl Series {
    fn new(rng: &mut Rng) -> Self {
        Self {
            pace: rng.choice([0, 0, 2, 8, 30, 120]).unwrap(),
            count: 0,
            sum: 0.0,
            extremes: [f64::MAX, 0.0],
            buckets: [0; 48],
        }
    }

    /// Lives through an interval, and gives `point` its value or its exemplars.
    fn advance(
        &mut self,
        rng: &mut Rng,
        kind: Kind,
        mut point: NumberDataPoint,
    ) -> (&Self, NumberDataPoint) {
        // A series exists because it once had events.
        let past = if self.count == 0 { rng.u64(1..500) } else { 0 };
        let events = past + rng.u64(0..=self.pace);
        self.count += events;
        match kind {
            Kind::Counter => point.value = Some(Number::AsInt(self.count as i64)),
            Kind::Seconds => point.value = Some(Number::AsDouble(self.count as f64 * 0.01)),
            Kind::Level => point.value = Some(Number::AsInt((self.pace * 9 + events) as i64)),
            Kind::Ratio => point.value = Some(Number::AsDouble(rng.f64() * events as f64 / 620.0)),
            Kind::Histogram | Kind::Exponential => {
                for _ in 0..events {
                    let seconds = self.measure(rng, kind);
                    // One request in a hundred is sampled.
                    if rng.u8(..100) == 0 {
                        point.exemplars.push(Exemplar {
                            time_unix_nano: point.time_unix_nano - rng.u64(..INTERVAL_NANOS),
                            trace_id: rng.u128(1..).to_be_bytes().into(),
                            span_id: rng.u64(1..).to_be_bytes().into(),
                            value: Some(exemplar::Value::AsDouble(seconds)),
                            filtered_attributes: Vec::new(),
                        });
                    }
                }
            }
        }
        (self, point)
    }

    fn measure(&mut self, rng: &mut Rng, kind: Kind) -> f64 {
        let seconds = (1.1e6 * (rng.f64() * 6.0 + rng.f64() * 5.0).exp2()).round() / 1e9;
        let bucket = match kind {
            Kind::Histogram => BOUNDS.partition_point(|bound| *bound < seconds),
            _ => ((seconds.log2() * f64::from(1 << SCALE)).ceil() as i32 - 1 - OFFSET) as usize,
        };
        self.buckets[bucket] += 1;
        self.sum += seconds;
        self.extremes = [self.extremes[0].min(seconds), self.extremes[1].max(seconds)];
        seconds
    }

    fn explicit(&self, point: NumberDataPoint) -> HistogramDataPoint {
        HistogramDataPoint {
            attributes: point.attributes,
            start_time_unix_nano: point.start_time_unix_nano,
            time_unix_nano: point.time_unix_nano,
            exemplars: point.exemplars,
            count: self.count,
            sum: Some(self.sum),
            min: Some(self.extremes[0]),
            max: Some(self.extremes[1]),
            explicit_bounds: BOUNDS.into(),
            bucket_counts: self.buckets[..=BOUNDS.len()].into(),
            flags: 0,
        }
    }

    fn exponential(&self, point: NumberDataPoint) -> ExponentialHistogramDataPoint {
        let first = self.buckets.iter().position(|count| *count > 0).unwrap();
        let last = self.buckets.iter().rposition(|count| *count > 0).unwrap();
        ExponentialHistogramDataPoint {
            attributes: point.attributes,
            start_time_unix_nano: point.start_time_unix_nano,
            time_unix_nano: point.time_unix_nano,
            exemplars: point.exemplars,
            count: self.count,
            sum: Some(self.sum),
            min: Some(self.extremes[0]),
            max: Some(self.extremes[1]),
            scale: SCALE,
            positive: Some(Buckets {
                offset: OFFSET + first as i32,
                bucket_counts: self.buckets[first..=last].into(),
            }),
            ..ExponentialHistogramDataPoint::default()
        }
    }
}
