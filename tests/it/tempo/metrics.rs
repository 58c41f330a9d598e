//! TraceQL's metrics. Steps of 20 seconds each hold two of the six traces, the second at their very end.

use super::messages::{InstantResponse, RangeResponse, pairs};
use super::{FIRST_SECOND, SECOND, read, refusal, send_requests};
use crate::harness::Server;
use crate::harness::otlp::{START, trace_id};

/// Each series as its labels, and then its points as `second:value`.
async fn range(server: &Server, query: &str, step: &str) -> Vec<String> {
    let found: RangeResponse = read(
        server,
        "metrics/query_range",
        &[("q", query), ("step", step)],
    )
    .await;
    let mut all = Vec::from_iter(found.series.iter().map(|series| {
        let points = series.samples.iter().map(|sample| {
            let second = sample.timestamp_ms.parse::<u64>().unwrap() / 1000 - FIRST_SECOND;
            format!(" {second}:{}", sample.value)
        });
        pairs(&series.labels) + &String::from_iter(points)
    }));
    all.sort();
    all
}

async fn check(server: &Server, cases: &[(&str, &[&str])]) {
    for (query, wanted) in cases {
        assert_eq!(range(server, query, "20s").await, *wanted, "{query}");
    }
}

#[tokio::test]
async fn drilldown_gets_its_charts_and_its_comparison() {
    let server = &Server::start().await;
    send_requests(server).await;
    check(
        server,
        &[
            (
                "{nestedSetParent<0 && status=error} | rate() with(sample=true)",
                &["__name__='rate' 20:0 40:0 60:0.1"],
            ),
            (
                "{true && span.http.status != nil} | count_over_time() by(span.http.status)",
                &[
                    "span.http.status=200 20:2 40:2 60:0",
                    "span.http.status=500 20:0 40:0 60:2",
                ],
            ),
            (
                "{kind=server} | quantile_over_time(duration, 0, 0.9)",
                &["p=0.0 20:1 40:3 60:5", "p=0.9 20:2 40:4 60:6"],
            ),
            (
                "{kind=server && duration > 2s} | histogram_over_time(duration)",
                &[
                    "__bucket=4.294967296 20:0 40:2 60:0",
                    "__bucket=8.589934592 20:0 40:0 60:2",
                ],
            ),
            (
                "{} | sum_over_time(span:cost) by(trace:user, rootName)",
                &[
                    "trace:user='ann' rootName='GET /even' 20:0.25",
                    "trace:user='ann' rootName='GET /odd' 20:0.25",
                ],
            ),
        ],
    )
    .await;

    let of_key = async |query: &str, key: &str| {
        let mut all = range(server, query, "59s").await;
        all.retain(|series| series.contains(&format!(" {key}=")));
        all
    };
    assert_eq!(
        of_key(
            "{nestedSetParent<0} | compare({status = error})",
            "span.http.status"
        )
        .await,
        [
            "__meta_type='baseline' span.http.status=200 60:4",
            "__meta_type='baseline_total' span.http.status='nil' 60:4",
            "__meta_type='selection' span.http.status=500 60:2",
            "__meta_type='selection_total' span.http.status='nil' 60:2",
        ]
    );
    let (from, to) = (START + 25 * SECOND, START + 55 * SECOND);
    assert_eq!(
        of_key(
            &format!("{{kind=server}} | compare({{duration >= 2s}}, 1, {from}, {to})"),
            "name"
        )
        .await,
        [
            "__meta_type='baseline' name='GET /even' 60:2",
            "__meta_type='baseline_total' name='nil' 60:3",
            "__meta_type='selection' name='GET /odd' 60:2",
            "__meta_type='selection_total' name='nil' 60:3",
        ]
    );
}

#[tokio::test]
async fn labels_gaps_steps_and_exemplars_are_as_tempo_gives_them() {
    let server = Server::start().await;
    send_requests(&server).await;
    check(
        &server,
        &[
            (
                "{ name = \"none\" } | rate()",
                &["__name__='rate' 20:0 40:0 60:0"],
            ),
            ("{ name = \"none\" } | rate() by(name)", &[]),
            (
                "{} | min_over_time(span.http.status)",
                &["__name__='min_over_time' 20:200 40:200 60:500"],
            ),
            (
                "{status=error} | avg_over_time(duration)",
                &["__name__='avg_over_time' 60:3"],
            ),
            (
                "{status=error} > {} | count_over_time() by(status, .absent)",
                &["status='error' 20:0 40:0 60:2"],
            ),
            (
                "{kind=server} | count_over_time() by(.absent, .other)",
                &[".absent='nil' 20:2 40:2 60:2"],
            ),
            (
                "{} | max_over_time(duration) by(name) > 4500ms",
                &["name='GET /even' 60:6", "name='GET /odd' 60:5"],
            ),
            (
                "100 * ({status=error} | rate()) / ({} | rate())",
                &["__name__='rate' 20:0 40:0 60:100"],
            ),
            (
                "({} | count_over_time()) / ({status=error} | count_over_time())",
                &["__name__='count_over_time' 60:1"],
            ),
        ],
    )
    .await;
    assert_eq!(
        range(&server, "{} | count_over_time()", "45").await,
        ["__name__='count_over_time' 45:10 90:4"]
    );

    let slowest = [
        ("q", "{} | max_over_time(duration)"),
        ("step", "20s"),
        ("exemplars", "2"),
    ];
    let found: RangeResponse = read(&server, "metrics/query_range", &slowest).await;
    let exemplars = found.series[0].exemplars.iter();
    assert_eq!(
        Vec::from_iter(exemplars.map(|it| (pairs(&it.labels), it.value))),
        [2, 6].map(|trace| (format!("trace:id='{}'", trace_id(trace)), trace as f64))
    );
    let by_service = [("q", "{} | count_over_time() by(resource.service.name)")];
    let found: InstantResponse = read(&server, "metrics/query", &by_service).await;
    assert_eq!(
        Vec::from_iter(
            found
                .series
                .iter()
                .map(|it| format!("{} {}", pairs(&it.labels), it.value))
        ),
        [
            "resource.service.name='db' 6",
            "resource.service.name='web' 8"
        ]
    );

    for (query, step, wanted) in [
        ("", "", "q: is required"),
        ("{}", "", "q: line 1, column 3: expected a function"),
        (
            "{} | rate() by(span:childCount)",
            "",
            "q: line 1, column 16: expected another field",
        ),
        ("{} | rate()", "1ms", "step: gives over"),
        ("{} | rate()", "0", "step: must be"),
    ] {
        let text = refusal(
            &server,
            "metrics/query_range",
            &[("q", query), ("step", step)],
        )
        .await;
        assert!(text.starts_with(wanted), "{text}");
    }
}
