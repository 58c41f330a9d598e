//! The manual's questions, each asked as the manual writes it.

use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use opentelemetry_proto::tonic::trace::v1::span::Event;
use serde_json::{Value, json};

use super::random_traces::{MILLI, PRICES};
use super::{found, numbers, query};
use crate::harness::otlp::{
    Any, Export, START, Span, attribute, failure, of_service, span, text, trace_id,
};
use crate::harness::{Server, Setup};

pub const MANUAL: &str = include_str!("../../../docs/traceql.md");

/// The rows of the table under a heading: a question, its query, and further parameters.
pub fn questions(heading: &str) -> Vec<[String; 3]> {
    let (_, section) = MANUAL.split_once(heading).unwrap();
    let rows = section
        .lines()
        .skip_while(|line| !line.starts_with("|---"))
        .skip(1);
    let cells = |row: &str| {
        let mut cells = row[2..]
            .split(" |")
            .map(|it| it.trim().trim_matches('`').replace("\\|", "|"));
        [(); 3].map(|()| cells.next().unwrap())
    };
    rows.take_while(|line| !line.is_empty())
        .map(cells)
        .collect()
}

fn request(trace: u128, millis: u64, path: &str, code: i64) -> Span {
    Span {
        name: "GET".into(),
        kind: 2,
        start_time_unix_nano: START + trace as u64 * MILLI,
        end_time_unix_nano: START + (trace as u64 + millis) * MILLI,
        attributes: vec![
            text("url.path", path),
            attribute("http.response.status_code", Any::IntValue(code)),
        ],
        status: (code >= 500).then(|| failure("")),
        ..span(trace, 1)
    }
}

fn child(trace: u128, id: u64, parent: u64) -> Span {
    Span {
        parent_span_id: parent.to_be_bytes().into(),
        start_time_unix_nano: START + 100 * MILLI,
        end_time_unix_nano: START + (100 + id) * MILLI,
        ..span(trace, id)
    }
}

fn statement(trace: u128, id: u64, parent: u64, sql: &str) -> Span {
    let attributes = vec![
        text("db.system.name", "postgresql"),
        text("db.query.text", sql),
    ];
    Span {
        attributes,
        ..child(trace, id, parent)
    }
}

fn call(trace: u128, user: &str, tokens: i64) -> Span {
    let attributes = vec![
        text("user.id", user),
        text("gen_ai.request.model", "paid"),
        attribute("gen_ai.usage.input_tokens", Any::IntValue(tokens)),
    ];
    Span {
        attributes,
        ..child(trace, 2, 1)
    }
}

fn deployed(region: &str, version: &str, spans: Vec<Span>) -> ResourceSpans {
    let mut group = of_service("web", spans);
    let attributes = [
        text("cloud.region", region),
        text("service.version", version),
    ];
    group
        .resource
        .as_mut()
        .unwrap()
        .attributes
        .extend(attributes);
    group
}

pub async fn shop(setup: Setup) -> Server {
    let server = setup.config(PRICES).start().await;
    let stock = "SELECT count FROM stock WHERE id = ?";
    let cause = Span {
        status: Some(failure("")),
        events: vec![Event {
            attributes: vec![text("exception.message", "no seat")],
            ..Event::default()
        }],
        ..child(3, 2, 1)
    };
    let mut inner = vec![child(1, 2, 1), statement(1, 3, 2, stock), cause];
    inner.extend((2..13).map(|id| statement(2, id, 1, stock)));
    inner.extend((2..13).map(|id| statement(4, id, 1, &format!("SELECT {id}"))));
    inner.extend([
        call(5, "u-17", 1500),
        call(6, "u-17", 900),
        call(7, "u-2", 3000),
    ]);
    let europe = [
        (1, 300, "/orders/7", 200),
        (3, 200, "/orders", 503),
        (4, 500, "/orders/7/items", 200),
    ];
    let america = [
        (2, 2500, "/cart", 200),
        (5, 450, "/chat", 200),
        (6, 250, "/chat", 200),
        (7, 150, "/chat", 200),
    ];
    let requests = |all: &[(u128, u64, &str, i64)]| {
        all.iter()
            .map(|it| request(it.0, it.1, it.2, it.3))
            .collect()
    };
    let resource_spans = vec![
        deployed("eu-west-1", "1.1.0", requests(&europe)),
        deployed("us-east-1", "1.0.0", requests(&america)),
        of_service("stock", inner),
    ];
    server.send(&Export { resource_spans }).await;
    for (trace, score) in [(5, 0.25), (6, 0.25), (7, 0.75)] {
        let fields =
            json!({"scorerId": "tone", "runId": "run", "score": score, "traceId": trace_id(trace)});
        server.done(&format!("PUT /scores/{trace}"), fields).await;
    }
    server
}

#[tokio::test]
async fn each_question_of_the_manual_is_one_query_in_the_api_and_on_the_command_line() {
    let server = shop(Setup::shared().await).await;
    let answers: [&[u128]; 9] = [
        &[2, 4, 5, 1, 6, 3, 7],
        &[3, 2],
        &[1],
        &[1],
        &[4, 2],
        &[2],
        &[3],
        &[5],
        &[5, 6],
    ];
    let questions = questions("## Common questions");
    assert_eq!(questions.len(), answers.len());
    for ([question, text, with], answer) in questions.iter().zip(answers) {
        assert_eq!(
            found(&server, &format!("{}&{with}", query(text))).await,
            answer,
            "{question}"
        );
        let order = with.strip_prefix("orderBy=").unwrap_or("start");
        let printed = server
            .cli(&["search", "--query", text, "--order-by", order, "--json"])
            .await;
        let printed: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(
            numbers(printed["traces"].as_array().unwrap()),
            answer,
            "{question}"
        );
    }

    let exported = server.cli(&["export", "--query", &questions[4][1]]).await;
    assert_eq!(exported.lines().count(), 2);
    let table = server.cli(&["search", "--query", &questions[3][1]]).await;
    assert!(
        table.contains("MATCHED") && table.contains("ms span 3"),
        "{table}"
    );
    let page = server
        .get(&format!("/?{}", query(&questions[3][1])))
        .await
        .text()
        .await
        .unwrap();
    assert!(page.contains(&trace_id(1)) && !page.contains(&trace_id(2)));
}

#[tokio::test]
async fn a_result_has_its_sets_with_their_aggregates_and_selected_fields() {
    let server = shop(Setup::shared().await).await;
    let first = async |text: &str| {
        server
            .json(&format!("/api/v1/traces?spansPerSet=1&{}", query(text)))
            .await["traces"][0]
            .take()
    };
    let text = "{ span.db.query.text != nil } | by(span.db.system.name) | count() > 10 | avg(duration) > 1ms
        | select(status, nestedSetLeft, rootName, .missing, trace:duration, resource.service.name)";
    let longest = json!({
        "spanId": "000000000000000c", "service": "stock", "name": "span 12",
        "startTime": "2026-01-01T00:00:00.100Z", "durationMs": 12.0,
        "selected": {
            "span:status": "unset", "nestedSetLeft": 22, "trace:rootName": "GET",
            "trace:duration": 500.0, "resource.service.name": "stock",
        },
    });
    let attributes =
        json!({"by(span.db.system.name)": "postgresql", "count()": 11, "avg(duration)": 7.0});
    let trace = first(text).await;
    assert_eq!(trace["matchedSpan"], longest);
    assert_eq!(
        trace["spanSets"],
        json!([{"spanCount": 11, "spans": [longest], "attributes": attributes}])
    );

    let trace =
        first("{ span:cost > 2 } | select(span:cost, trace:tokens, trace:user, score.tone)").await;
    let selected =
        json!({"span:cost": 3.0, "trace:tokens": 3000, "trace:user": "u-2", "score.tone": 0.75});
    assert_eq!(trace["matchedSpan"]["selected"], selected);

    let trace = first("({ status = error } | count()) > ({ status = unset } | count()) + 1").await;
    assert_eq!(trace["traceId"], trace_id(3));
}

#[tokio::test]
async fn without_a_filter_the_order_is_by_the_whole_trace() {
    let server = shop(Setup::shared().await).await;
    for (parameters, expected) in [
        ("orderBy=duration", [2, 4, 5, 1, 6, 3, 7].as_slice()),
        ("orderBy=duration&service=stock", &[4, 2, 1, 7, 6, 5, 3]),
        ("orderBy=tokens", &[7, 5, 6, 4, 3, 2, 1]),
    ] {
        let traces = crate::queries::search_all(&server, parameters, 2).await;
        assert_eq!(numbers(&traces), expected, "{parameters}");
        assert_eq!(
            traces[0].get("matchedSpan").is_some(),
            parameters.contains("service")
        );
        assert_eq!(traces[0].get("spanSets"), None);
    }
}
