//! Tempo's API, with the requests that Grafana's data source and Traces Drilldown make.

mod messages;
mod metrics;
mod search;

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue};
use opentelemetry_proto::tonic::trace::v1::span::Event;
use reqwest::{Method, Response};
use serde::de::DeserializeOwned;

use crate::harness::otlp::{Any, Export, START, Span, attribute, failure, of_service, span, text};
use crate::harness::{Server, Setup};
use crate::on_other_versions;

const SECOND: u64 = 1_000_000_000;
const FIRST_SECOND: u64 = START / SECOND;

on_other_versions!(an_editor_gets_its_tags, check_tags);

#[tokio::test]
async fn an_editor_gets_its_tags_on_the_embedded_version() {
    check_tags(Setup::shared().await).await;
}

#[tokio::test]
async fn an_editor_gets_its_tags_on_two_shards() {
    check_tags(Setup::sharded().await).await;
}

async fn check_tags(setup: Setup) {
    let server = setup.start().await;
    send_requests(&server).await;
    send_requests(&server).await;
    search::check_tags(&server).await;
}

/// Trace n of six starts after 10 n seconds and takes n seconds. Its request to `web` makes one query
/// of `db`. The last two fail, and the first two also call a model.
async fn send_requests(server: &Server) {
    let (mut requests, mut queries) = (Vec::new(), Vec::new());
    for number in 1..=6 {
        let (start, fails) = (START + number * 10 * SECOND, number > 4);
        let timed = |id: u64, name: &str, nanos: u64| Span {
            name: name.into(),
            parent_span_id: u64::from(id > 1).to_be_bytes().into(),
            start_time_unix_nano: start,
            end_time_unix_nano: start + nanos,
            status: fails.then(|| failure("timed out")),
            ..span(number.into(), id)
        };
        let values = ["a", "b"]
            .map(|tag| AnyValue {
                value: Some(Any::StringValue(tag.into())),
            })
            .into();
        requests.push(Span {
            kind: 2,
            attributes: vec![
                attribute("http.status", Any::IntValue(if fails { 500 } else { 200 })),
                attribute("tags", Any::ArrayValue(ArrayValue { values })),
            ],
            ..timed(
                1,
                ["GET /even", "GET /odd"][number as usize % 2],
                number * SECOND,
            )
        });
        requests.extend((number <= 2).then(|| Span {
            attributes: vec![
                text("gen_ai.request.model", "large"),
                text("user.id", "ann"),
                attribute("gen_ai.usage.input_tokens", Any::IntValue(100)),
                attribute("gen_ai.usage.cost", Any::DoubleValue(0.25)),
            ],
            ..timed(3, "chat", 1000)
        }));
        let exception = fails.then(|| Event {
            name: "exception".into(),
            attributes: vec![text("exception.message", "pool is empty")],
            ..Event::default()
        });
        queries.push(Span {
            events: Vec::from_iter(exception),
            ..timed(2, "SELECT", SECOND / 2)
        });
    }
    let resource_spans = vec![of_service("web", requests), of_service("db", queries)];
    server.send(&Export { resource_spans }).await;
}

/// Over the first minute, unless `parameters` say otherwise.
async fn ask(server: &Server, route: &str, parameters: &[(&str, &str)]) -> Response {
    let mut request = server.request(Method::GET, &format!("/tempo/api/{route}"));
    for (name, second) in [("start", FIRST_SECOND + 1), ("end", FIRST_SECOND + 60)] {
        if parameters.iter().all(|(other, _)| *other != name) {
            request = request.query(&[(name, second)]);
        }
    }
    request.query(parameters).send().await.unwrap()
}

async fn read<Answer: DeserializeOwned>(
    server: &Server,
    route: &str,
    parameters: &[(&str, &str)],
) -> Answer {
    let response = ask(server, route, parameters).await;
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 200, "{parameters:?}: {body}");
    serde_json::from_str(&body).unwrap_or_else(|error| panic!("{error}: {body}"))
}

/// The text of an answer that must be 400.
async fn refusal(server: &Server, route: &str, parameters: &[(&str, &str)]) -> String {
    let response = ask(server, route, parameters).await;
    assert_eq!(response.status(), 400, "{parameters:?}");
    response.text().await.unwrap()
}
