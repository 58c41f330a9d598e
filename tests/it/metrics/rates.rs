//! Counters and gauges over time, against what their senders were told to count.

use opentelemetry_proto::tonic::metrics::v1::{NumberDataPoint, Sum};
use serde_json::{Value, json};

use super::figures;
use crate::harness::metrics::{
    CUMULATIVE, DELTA, Data, Number, at, counter, gauge, metric, metrics_of, point,
};
use crate::harness::otlp::text;
use crate::harness::{Server, Setup};

const REPORTS: u64 = 40;
const INTERVAL: u64 = 15;

crate::on_other_versions!(rates_agree, check_rates);

#[tokio::test]
async fn rates_agree_on_the_embedded_version() {
    check_rates(Setup::shared().await).await;
}

#[tokio::test]
async fn rates_agree_on_two_shards() {
    check_rates(Setup::sharded().await).await;
}

/// Three senders count the same events, and restart now and then.
async fn check_rates(setup: Setup) {
    let (server, mut rng) = (setup.start().await, fastrand::Rng::with_seed(3));
    let mut per_minute = vec![0.0; REPORTS as usize / 4 + 1];
    for route in ["/cart", "/pay"] {
        let (mut deltas, mut totals, mut startless) = (vec![], vec![], vec![]);
        let (mut start, mut total) = (0, 0);
        for time in (1..=REPORTS).map(|report| report * INTERVAL) {
            let is_restart = total > 50 && rng.u8(..5) == 0;
            if is_restart {
                (start, total) = (time - 5, 0);
            }
            let events = rng.i64(0..50);
            total += events;
            per_minute[time as usize / 60] += events as f64;
            let of = |point| NumberDataPoint {
                attributes: vec![text("route", route)],
                ..point
            };
            deltas.push(of(point(time - INTERVAL, time, events)));
            totals.push(of(point(start, time, total)));
            startless.push(NumberDataPoint {
                start_time_unix_nano: 0,
                value: Some(Number::AsDouble(total as f64)),
                ..of(point(0, time, 0))
            });
        }
        rng.shuffle(&mut totals);
        for (service, temporality, points) in [
            ("delta", DELTA, deltas),
            ("cumulative", CUMULATIVE, totals),
            ("startless", CUMULATIVE, startless),
        ] {
            let export = metrics_of(service, [counter("requests", temporality, points)]);
            server.send_metrics(&export).await;
            server.send_metrics(&export).await;
        }
    }
    let ask = async |query: &str| {
        server
            .json(&format!("/api/v1/metrics/requests?{query}"))
            .await
    };
    let found = ask("groupBy=service").await;
    assert_eq!(found["stepSeconds"], 60);
    let [cumulative, delta, startless] = [0, 1, 2].map(|at| &found["series"][at]);
    assert_eq!(figures(cumulative, "increase"), per_minute);
    assert_eq!(figures(delta, "increase"), per_minute);
    // Without a start, nobody knows when the first point's events happened.
    assert_eq!(figures(startless, "increase")[1..], per_minute[1..]);

    let later = ask(&format!("groupBy=none&from={}&to={}", at(120), at(300))).await;
    let rates = per_minute[2..5].iter().map(|events| 3.0 * events / 60.0);
    assert_eq!(figures(&later["series"][0], "rate"), Vec::from_iter(rates));
    assert_eq!(
        later["series"][0]["points"][0]["time"],
        "2026-01-01T00:02:00Z"
    );

    let names = |found: Value| {
        let series = found["series"].as_array().unwrap().iter();
        let names = series.map(|it| json!([it["service"], it["attributes"]]));
        json!([Vec::from_iter(names), found["hasMore"]])
    };
    assert_eq!(
        names(ask("perPage=2&page=1").await),
        json!([[["delta", {"route": "/cart"}], ["delta", {"route": "/pay"}]], true])
    );
    assert_eq!(
        names(ask("groupBy=attr:service.name,attr:absent&attr=route=/pay&service=delta").await),
        json!([[[null, {"service.name": "delta"}]], false])
    );
    assert_eq!(names(ask("attr=route=/none").await), json!([[], false]));
    assert_eq!(
        server.json("/api/v1/metrics?service=delta").await,
        json!({"hasMore": false, "metrics": [{
            "name": "requests", "kind": "sum", "isMonotonic": true, "unit": "", "description": "",
            "seriesCount": 2, "lastTime": "2026-01-01T00:10:00Z",
        }]})
    );
}

async fn increases(server: &Server, name: &str, points: Vec<NumberDataPoint>) -> Vec<f64> {
    server
        .send_metrics(&metrics_of("shop", [counter(name, CUMULATIVE, points)]))
        .await;
    let found = server
        .json(&format!("/api/v1/metrics/{name}?from={}", at(7200)))
        .await;
    figures(&found["series"][0], "increase")
}

#[tokio::test]
async fn a_counter_is_read_by_its_start_times() {
    let server = Server::start().await;
    let points = |all: &[(u64, u64, i64)]| {
        Vec::from_iter(
            all.iter()
                .map(|(start, time, total)| point(*start, 7200 + time, *total)),
        )
    };
    for (name, sent, wanted) in [
        (
            "restart-to-more",
            &[(7200, 10, 5), (7230, 70, 8)][..],
            &[5.0, 8.0][..],
        ),
        ("long-running", &[(0, 10, 900), (0, 70, 907)], &[7.0]),
        ("unknown-start", &[(7210, 10, 900), (7210, 70, 907)], &[7.0]),
        (
            "start-is-always-now",
            &[(7210, 10, 900), (7270, 70, 907)],
            &[7.0],
        ),
        ("huge", &[(0, 10, i64::MAX - 3), (0, 70, i64::MAX)], &[3.0]),
        (
            "two-alike",
            &[
                (7200, 10, 100),
                (7201, 11, 1),
                (7200, 70, 110),
                (7201, 71, 2),
            ],
            &[101.0, 11.0],
        ),
    ] {
        assert_eq!(
            increases(&server, name, points(sent)).await,
            wanted,
            "{name}"
        );
    }

    let mut gaps = points(&[(7200, 10, 5), (7200, 20, 0), (7200, 30, 0), (7200, 70, 6)]);
    gaps[1].flags = 1;
    gaps[2].value = Some(Number::AsDouble(f64::NAN));
    assert_eq!(increases(&server, "gaps", gaps).await, [5.0, 1.0]);
}

#[tokio::test]
async fn gauges_give_the_mean_of_their_last_values_and_other_sums_the_total() {
    let server = Server::start().await;
    for (service, last) in [("a", 10), ("b", 30)] {
        let points = vec![point(0, 10, 99), point(0, 20, last), point(0, 130, -last)];
        let level = Data::Sum(Sum {
            data_points: points.clone(),
            aggregation_temporality: CUMULATIVE,
            is_monotonic: false,
        });
        let metrics = [gauge("room/heat", points), metric("queue", level)];
        server.send_metrics(&metrics_of(service, metrics)).await;
    }
    for (name, values) in [("room%2Fheat", [20.0, -20.0]), ("queue", [40.0, -40.0])] {
        let found = server
            .json(&format!("/api/v1/metrics/{name}?groupBy=none"))
            .await;
        assert_eq!(figures(&found["series"][0], "value"), values);
    }
}

#[tokio::test]
async fn a_bad_question_is_refused_with_its_cause() {
    let server = Server::start().await;
    let points = [point(0, 1, 1), point(0, 10_000, 1)];
    server
        .send_metrics(&metrics_of("shop", [gauge("heat", points)]))
        .await;
    for (path, status, cause) in [
        ("metrics/cold", 404, "no metric has this name"),
        ("metrics/heat?step=1s&from=0", 400, "step"),
        ("metrics/heat?step=soon", 400, "step"),
        ("metrics/heat?perPage=201", 400, "perPage"),
        ("metrics/heat?attr=n>many", 400, "attr"),
        ("metrics/heat?servce=shop", 400, "servce"),
        ("export/metrics?cursor=x", 400, "cursor"),
    ] {
        let response = server.get(&format!("/api/v1/{path}")).await;
        assert_eq!(response.status(), status, "{path}");
        assert!(response.text().await.unwrap().contains(cause), "{path}");
    }
}
