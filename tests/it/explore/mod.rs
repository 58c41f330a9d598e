//! Attributes and their values, statistics by attribute, comparison, diffs and scrapes.

mod attributes;
mod compare;
mod diff;
mod follow;
mod scrape;

use opentelemetry_proto::tonic::trace::v1::span::Event;
use serde_json::Value;

use crate::harness::otlp::{Any, Export, START, Span, attribute, failure, of_service, span, text};
use crate::harness::{Server, Setup};
use crate::on_other_versions;

const MILLI: u64 = 1_000_000;

on_other_versions!(a_bad_release_is_found, check_a_bad_release);

#[tokio::test]
async fn a_bad_release_is_found_on_the_embedded_version() {
    check_a_bad_release(Setup::shared().await).await;
}

#[tokio::test]
async fn a_bad_release_is_found_on_two_shards() {
    check_a_bad_release(Setup::sharded().await).await;
}

async fn check_a_bad_release(setup: Setup) {
    let server = setup.start().await;
    // Twice, because a span that is sent again must count once.
    send_requests(&server).await;
    send_requests(&server).await;
    attributes::check_keys_and_values(&server).await;
    attributes::check_statistics(&server).await;
    compare::check_failed_and_slow(&server).await;
}

/// 200 requests of `web`, each in a trace and with an id of its own. Version 2.0 serves the last 40,
/// and the last 30 fail. Every twentieth is slow, and comes from the region `ap`.
async fn send_requests(server: &Server) {
    let request = |number: u64| {
        let (is_slow, fails) = (number.is_multiple_of(20), number > 170);
        let region = if is_slow {
            "ap"
        } else {
            ["eu", "us"][number as usize % 2]
        };
        let exception = Event {
            name: "exception".into(),
            attributes: vec![text("exception.type", "Timeout")],
            ..Event::default()
        };
        Span {
            name: "GET /cart".into(),
            end_time_unix_nano: START + if is_slow { 900 * MILLI } else { 10 * MILLI },
            attributes: vec![
                text("request.id", format!("request-{number}")),
                text("region", region),
                attribute("cart.items", Any::IntValue(number as i64 % 3)),
            ],
            status: fails.then(|| failure("timed out")),
            events: if fails {
                vec![exception; 2]
            } else {
                Vec::new()
            },
            ..span(
                u128::from(number) * 0x0023_4567_89ab_cdef_0123_4567_89ab_cdef,
                1,
            )
        }
    };
    let resource_spans = [("1.0", 1..=160), ("2.0", 161..=200)].map(|(version, numbers)| {
        let mut all = of_service("web", numbers.map(request).collect());
        let resource = all.resource.as_mut().unwrap();
        resource.attributes.push(text("service.version", version));
        all
    });
    let resource_spans = resource_spans.into();
    server.send(&Export { resource_spans }).await;
}

/// The given members of each item of a list, with spaces between them.
fn rows(list: &Value, pointers: &[&str]) -> Vec<String> {
    let row = |item: &Value| {
        let cells = pointers
            .iter()
            .map(|pointer| match item.pointer(&format!("/{pointer}")) {
                Some(Value::String(text)) => text.clone(),
                other => other.unwrap_or(&Value::Null).to_string(),
            });
        Vec::from_iter(cells).join(" ")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

/// The field that a request which must get 400 has at fault.
async fn fault(server: &Server, path: &str) -> Value {
    let response = server.get(&format!("/api/v1/{path}")).await;
    assert_eq!(response.status(), 400, "{path}");
    response.json::<Value>().await.unwrap()["field"].take()
}

/// What a command prints, with one space between words.
async fn printed(server: &Server, args: &[&str]) -> Vec<String> {
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    server.cli(args).await.lines().map(words).collect()
}
