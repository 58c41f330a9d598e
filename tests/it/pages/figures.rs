//! Tables and charts count what they say they count.

use super::{
    MILLISECOND, MINUTE, PRICES, assert_has, expect, link, model_call, read, timed, words,
};
use crate::harness::logs::{LogRecord, in_span, logs_of, record};
use crate::harness::otlp::{Any, Span, attribute, export, failure, text, trace_id};
use crate::harness::{Server, Setup};

fn rows(html: &str) -> Vec<String> {
    let rows = html.split(r#"class="row-link"#).skip(1);
    Vec::from_iter(rows.map(|row| words(row.split("</tr>").next().unwrap())))
}

#[tokio::test]
async fn who_spends_most_is_first_however_few_the_tokens() {
    let server = Setup::shared().await.config(PRICES).start().await;
    let by = |trace, model, tokens, user: &str| model_call(trace, model, tokens, ("user.id", user));
    let many = (1..=250).map(|n| by(n, "cheap", 10_000 + n as i64, &format!("user-{n}")));
    let mut cached = by(301, "cheap", 1_000_000, "thrifty");
    let read_tokens = Any::IntValue(900_000);
    cached.attributes.push(attribute(
        "gen_ai.usage.cache_read.input_tokens",
        read_tokens,
    ));
    let calls = many.chain([by(300, "dear", 2000, "lavish"), cached]);
    server.send(&export(calls)).await;

    let html = expect(&server, "/models?groupBy=user", 200, "The first 200").await;
    // A tenth of it costs a dollar for a million, and the rest a tenth of that.
    let expected = [
        "lavish 1 2,000 $2.00",
        "thrifty 1 1,000,000 900,000 $0.19 $0.81 · 81%",
    ];
    assert_eq!(rows(&html)[..2], expected);
    assert_has(&words(&html), "Total 252 3,533,375 900,000 $4.72");
    assert_has(&words(&html), "Cost $4.72 lavish thrifty user-250");
    let by_input = expect(&server, &link(&html, "Input"), 200, "").await;
    let by_input = rows(&by_input);
    assert!(by_input[0].starts_with("thrifty") && by_input[1].starts_with("user-250"));
    let found = expect(&server, &link(&html, "lavish"), 200, &trace_id(300)).await;
    assert_eq!(rows(&found).len(), 1);
}

#[tokio::test]
async fn charts_count_all_of_any_time_and_links_keep_the_range_that_was_shown() {
    let server = Server::start().await;
    // The last 24 are within an hour of the end.
    let traces =
        (0..120).map(|n| timed(u128::from(n) + 1, 1, n * 150_000 * MILLISECOND, MILLISECOND));
    server.send(&export(traces)).await;
    for query in ["", "service=shop+", "query=%7B%7D", "orderBy=duration"] {
        let charts = read(&server, &format!("/parts/overview?{query}")).await;
        assert_has(&charts, "Spans 120 ·");
        assert_has(
            &charts,
            "from Jan 1, 2026, 00:00:00 UTC to Jan 1, 2026, 04:57:31 UTC",
        );
    }
    assert_has(&read(&server, "/parts/facets").await, "Service shop 120");

    let services = expect(&server, "/services", 200, "").await;
    assert!(rows(&services)[0].starts_with("shop 24 "), "{services}");
    for label in ["See the traces", "span 1", "Traces"] {
        let found = expect(&server, &link(&services, label), 200, "").await;
        assert_eq!(rows(&found).len(), 24, "{label}");
    }

    let first = expect(&server, "/", 200, "").await;
    let second = expect(&server, &link(&first, "Next page"), 200, "").await;
    let third = expect(&server, &link(&second, "Next page"), 200, &trace_id(1)).await;
    assert_eq!(link(&third, "Previous page"), link(&first, "Next page"));
    assert_eq!(link(&second, "Previous page"), "/");
}

#[tokio::test]
async fn a_rare_operation_that_fails_is_listed_among_hundreds() {
    let server = Server::start().await;
    let busy = (0..500).map(|n| Span {
        name: format!("busy {}", n / 2),
        ..timed(1, n + 1, 0, MILLISECOND)
    });
    let rare = Span {
        name: "rare".into(),
        status: Some(failure("")),
        ..timed(2, 1, 0, 1)
    };
    server.send(&export(busy.chain([rare]))).await;
    for (order, place) in [("spans", 201), ("p95", 201), ("errors", 1)] {
        let html = expect(&server, &format!("/services?orderBy={order}"), 200, "").await;
        assert!(
            rows(&html)[place].starts_with("rare shop 1 "),
            "{order}: {html}"
        );
    }
}

#[tokio::test]
async fn a_selection_of_the_heat_map_is_compared_with_the_rest() {
    let server = Server::start().await;
    let spans = (0..200).map(|n| {
        let (zone, millis) = if n % 5 == 0 {
            ("far", 700)
        } else {
            ("near", 3)
        };
        Span {
            attributes: vec![text("zone", zone)],
            ..timed(u128::from(n) + 1, 1, n * MINUTE / 4, millis * MILLISECOND)
        }
    });
    server.send(&export(spans)).await;
    let html = expect(&server, "/?view=durations&least=500ms&below=1s", 200, "").await;
    assert_has(&words(&html), "What sets 40 spans apart from the other 160");
    assert_eq!(rows(&html), ["far 100% 0%"]);
    let traces = expect(&server, &link(&html, "See their traces"), 200, "").await;
    assert_eq!(rows(&traces).len(), 40);
    let values = read(&server, "/parts/facets/values?key=zone").await;
    assert_eq!(values, "near 160 far 40");
}

#[tokio::test]
async fn logs_are_counted_and_lead_to_their_neighbours_and_their_span() {
    let server = Server::start().await;
    server
        .send(&export([timed(1, 1, 0, MINUTE), timed(1, 2, 0, MINUTE)]))
        .await;
    // Many share a time, so that only their keys order them.
    let records = (0..300).map(|n| match n {
        150 => LogRecord {
            severity_number: 17,
            ..in_span(1, 2, record(15 * 600_000, "the till jammed"))
        },
        _ => record(n / 10 * 600_000, &format!("sold {n}.")),
    });
    server.send_logs(&logs_of("shop", records)).await;
    assert_has(&read(&server, "/parts/log-counts").await, "Records 300 ");
    assert_has(
        &read(&server, "/parts/log-counts?minSeverity=error").await,
        "Records 1 ",
    );

    let found = expect(&server, "/logs?minSeverity=error", 200, "the till jammed").await;
    let context = read(&server, &link(&found, "Context")).await;
    let (later, earlier) = context.split_once("the till jammed").unwrap();
    assert_eq!(
        [later, earlier].map(|side| side.matches("sold ").count()),
        [25, 25]
    );
    assert!(later.contains("sold 160.") && earlier.contains("sold 149."));
    let trace = expect(&server, &link(&found, "Trace"), 200, "the till jammed").await;
    assert_eq!(link(&trace, "Context"), link(&found, "Context"));
    let own = read(&server, &link(&trace, "See the logs")).await;
    assert!(own.contains("the till jammed") && !own.contains("sold"));
}
