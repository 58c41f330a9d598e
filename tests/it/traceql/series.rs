//! The functions for metrics, on the seven requests of `examples::shop`.

use serde_json::{Value, json};

use super::examples::{questions, shop};
use super::query;
use crate::harness::otlp::{START, trace_id};
use crate::harness::{Server, Setup};

/// Three minutes, of which the second has every span.
fn range() -> String {
    let second = START / 1_000_000_000;
    format!("from={}&to={}", second - 60, second + 120)
}

async fn series(server: &Server, text: &str, with: &str) -> Vec<Value> {
    let path = format!("/api/v1/stats/series?{}&{}&{with}", query(text), range());
    serde_json::from_value(server.json(&path).await["series"].take()).unwrap()
}

/// Each series as its labels and its values.
async fn values(server: &Server, text: &str, with: &str) -> Value {
    let outline = |series: &Value| {
        let values = series["points"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["value"].as_f64().unwrap());
        json!([
            series["labels"],
            Vec::from_iter(values.map(|it| (it * 1e6).round() / 1e6))
        ])
    };
    series(server, text, with)
        .await
        .iter()
        .map(outline)
        .collect()
}

#[tokio::test]
async fn each_function_gives_its_figures() {
    check_functions(Setup::shared().await).await;
}

#[tokio::test]
async fn each_function_gives_them_on_two_shards() {
    check_functions(Setup::sharded().await).await;
}

crate::on_other_versions!(each_function_gives_them, check_functions);

async fn check_functions(setup: Setup) {
    let server = shop(setup).await;
    let version = |it: Value| json!({ "resource.service.version": it });
    let (old, new) = (version("1.0.0".into()), version("1.1.0".into()));
    for (text, expected) in [
        (
            "{ kind = server } | rate()",
            json!([[{}, [0.0, 0.116667, 0.0]]]),
        ),
        (
            "{ false } | count_over_time()",
            json!([[{}, [0.0, 0.0, 0.0]]]),
        ),
        (
            "{ kind = server } | min_over_time(duration)",
            json!([[{}, [0.15]]]),
        ),
        (
            "{} | max_over_time(span.http.response.status_code)",
            json!([[{}, [503.0]]]),
        ),
        ("{} | max_over_time(span.url.path)", json!([])),
        (
            "{ kind = server } | avg_over_time(trace:duration) by (resource.service.version)",
            json!([[old, [0.8375]], [new, [0.333333]]]),
        ),
        (
            "{} | count_over_time() by (resource.service.version) > 3",
            json!([[version(Value::Null), [28.0]], [old, [4.0]]]),
        ),
        (
            "{ kind = server } | quantile_over_time(duration, 0.5, 1)",
            json!([[{"p": 0.5}, [0.3]], [{"p": 1.0}, [2.5]]]),
        ),
        (
            "{ duration >= 250ms } | histogram_over_time(duration) != 0",
            json!([[{"__bucket": 0.268435456}, [1.0]], [{"__bucket": 0.536870912}, [3.0]], [{"__bucket": 4.294967296}, [1.0]]]),
        ),
        (
            "{ kind = server } > { span:tokens > 0 } | sum_over_time(span:tokens) by (rootName, span:model)",
            json!([[{"rootName": "GET", "span:model": "paid"}, [5400.0]]]),
        ),
        (
            "({ kind = server } | max_over_time(duration) by (resource.service.version)) * 2 \
             - ({ kind = server } | min_over_time(duration) by (resource.service.version)) | bottomk(1)",
            json!([[new, [0.8]]]),
        ),
    ] {
        assert_eq!(values(&server, text, "step=1m").await, expected, "{text}");
    }

    let [errors, in_common, share, users] = questions("## Metrics").try_into().unwrap();
    for ([question, text, with], expected) in [
        (errors, json!([[new, [1.0]]])),
        (share, json!([[{}, [14.285714]]])),
        (users, json!([[{"trace:user": "u-2"}, [3.0]]])),
    ] {
        assert_eq!(values(&server, &text, &with).await, expected, "{question}");
    }
    let compared = values(&server, &in_common[1], "").await;
    for (side, field, value, count) in [
        (
            "selection",
            "span.http.response.status_code",
            json!(503),
            1.0,
        ),
        (
            "baseline",
            "span.http.response.status_code",
            json!(200),
            6.0,
        ),
        ("baseline", "resource.cloud.region", json!("eu-west-1"), 2.0),
        ("selection", "status", json!("error"), 1.0),
        ("baseline_total", "span.url.path", Value::Null, 6.0),
    ] {
        let expected = json!([{"__meta_type": side, field: value}, [count]]);
        assert!(
            compared.as_array().unwrap().contains(&expected),
            "{expected} in {compared}"
        );
    }
}

#[tokio::test]
async fn a_step_includes_its_end_and_names_a_trace_and_mistakes_are_refused() {
    let server = shop(Setup::shared().await).await;
    let found = series(
        &server,
        "{} | max_over_time(duration)",
        "step=1m&service=web",
    )
    .await;
    let expected = json!({
        "function": "max_over_time", "labels": {},
        "points": [{"time": "2026-01-01T00:01:00Z", "value": 2.5}],
        "exemplars": [{"traceId": trace_id(2), "time": "2026-01-01T00:00:00.002Z", "value": 2.5}],
    });
    assert_eq!(found, [expected]);

    // The requests start 1, 2, … 7 ms after START.
    let (from, to) = (START + 2_000_000, START + 5_000_000);
    let text = query("{ kind = server } | sum_over_time(duration)");
    let found = server
        .json(&format!("/api/v1/stats/series?{text}&from={from}&to={to}"))
        .await;
    let sum = found["series"][0]["points"][0]["value"].as_f64().unwrap();
    assert!((sum - (0.2 + 0.5 + 0.45)).abs() < 1e-9, "{sum}");

    let text = format!("{{ kind = server }} | compare({{}}, 1, {from}, {to})");
    let compared = values(&server, &text, "step=1m").await;
    let of_paths = compared
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it[0]["span.url.path"].is_string());
    let expected = json!([{"__meta_type": "baseline", "span.url.path": "/chat"}, [0.0, 3.0, 0.0]]);
    assert_eq!(of_paths.clone().next(), Some(&expected));
    assert_eq!(of_paths.count(), 2);

    for (parameters, field) in [
        (query("{}"), "query"),
        (query("{} | rate() by (span:childCount)"), "query"),
        (format!("{}&from=1d&step=1s", query("{} | rate()")), "step"),
    ] {
        let response = server
            .get(&format!("/api/v1/stats/series?{parameters}"))
            .await;
        assert_eq!(response.status(), 400, "{parameters}");
        assert_eq!(response.json::<Value>().await.unwrap()["field"], field);
    }
}
