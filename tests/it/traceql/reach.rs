//! Where the search's parameters and Jaeger's tags look: escaped text, arrays, events and the rest.

use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue,
};
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};

use super::{encoded, found, query};
use crate::harness::otlp::{Any, Export, Span, attribute, failure, of_service, span, text};
use crate::harness::{Server, Setup, eventually};

fn list(key: &str, items: impl IntoIterator<Item = Any>) -> KeyValue {
    let values = Vec::from_iter(items.into_iter().map(|it| AnyValue { value: Some(it) }));
    attribute(key, Any::ArrayValue(ArrayValue { values }))
}

fn words(key: &str, items: &[&str]) -> KeyValue {
    list(key, items.iter().map(|it| Any::StringValue((*it).into())))
}

/// Trace 1 has something in every place, 2 has escaped text, and 3 only looks like 1.
fn export() -> Export {
    let deep = (0..40).fold(Any::IntValue(1), |inner, _| {
        list("", [inner]).value.unwrap().value.unwrap()
    });
    let rich = Span {
        name: "reserve seat".into(),
        kind: 2,
        status: Some(failure("reservation refused")),
        trace_state: "vendor=1".into(),
        attributes: vec![
            attribute("deep", deep),
            words("tags", &["red", "blue"]),
            list("sizes", [Any::IntValue(3), Any::IntValue(700)]),
            attribute("row", Any::IntValue(14)),
        ],
        events: vec![Event {
            name: "exception".into(),
            attributes: vec![
                text("exception.type", "SeatTakenError"),
                text("exception.message", "seat \"14C\"\nis occupied"),
                text("payload", r#"{"city": "K\u00f6ln"}"#),
                words("retries", &["first", "second"]),
            ],
            ..Event::default()
        }],
        links: vec![Link {
            trace_id: vec![7; 16],
            span_id: vec![7; 8],
            attributes: vec![text("reason", "retry")],
            ..Link::default()
        }],
        ..span(1, 1)
    };
    let prompt = r#"["Wann f\u00e4hrt der Zug nach Z\u00fcrich? \u6771\u4EAC \ud83d\ude86 \"Gleis\"\n7 \u003cb\u003e a\/b"]"#;
    let with = |trace, attributes| Span {
        attributes,
        ..span(trace, 1)
    };
    let mut first = of_service("booking", vec![rich]);
    let of_host = [
        text("host.name", "worker-9"),
        words("process.command_args", &["node", "app.js"]),
    ];
    first.resource.as_mut().unwrap().attributes.extend(of_host);
    first.scope_spans[0].scope = Some(InstrumentationScope {
        name: "seats".into(),
        version: "2.1".into(),
        attributes: vec![text("team", "rail")],
        ..InstrumentationScope::default()
    });
    let others = vec![
        with(2, vec![text("prompt", prompt), words("tags", &["green"])]),
        with(3, vec![text("tags", r#"["red"]"#), text("row", "14")]),
    ];
    let resource_spans = vec![first, of_service("shop", others)];
    Export { resource_spans }
}

const ATTRIBUTE_TESTS: [(&str, &[u128]); 10] = [
    ("tags=red", &[1]),
    ("tags!=red", &[3, 2]),
    (r#"tags=["red","blue"]"#, &[1]),
    ("sizes>500", &[1]),
    ("sizes<3", &[]),
    ("row=14", &[3, 1]),
    ("process.command_args=app.js", &[1]),
    ("exception.type=SeatTakenError", &[1]),
    ("exception.type", &[1]),
    ("retries=second", &[1]),
];

async fn check_attributes(server: &Server) {
    for (test, expected) in ATTRIBUTE_TESTS {
        assert_eq!(
            found(server, &format!("attr={}", encoded(test))).await,
            expected,
            "{test}"
        );
    }
    let text = r#"{ .row = 14 && link.reason = "retry" && instrumentation.team = "rail" }"#;
    assert_eq!(found(server, &query(text)).await, [1]);
}

#[tokio::test]
async fn text_and_attributes_are_found_wherever_they_are() {
    check_everywhere(Setup::shared().await).await;
}

crate::on_other_versions!(text_and_attributes_are_found, check_everywhere);

async fn check_everywhere(setup: Setup) {
    let server = setup.start().await;
    server.send(&export()).await;
    let in_first = [
        "Reserve Seat",
        "reservation refused",
        "14c",
        "\"14C\"\nis",
        "EXCEPTION",
        "worker-9",
        "KÖLN",
    ];
    let in_second = [
        "Zürich",
        "ZÜRICH",
        "東京",
        "🚆",
        "\"Gleis\"\n7",
        "<b>",
        "a/b",
        r"f\u00e4hrt",
    ];
    // Keys, and the words of the stored documents, are not text of the span.
    let nowhere = [
        "host.name",
        "exception.type",
        "attributes",
        "Zurich",
        "Z.rich",
        "(ü",
    ];
    for (texts, expected) in [
        (&in_first[..], &[1][..]),
        (&in_second, &[2]),
        (&nowhere, &[]),
    ] {
        for text in texts {
            assert_eq!(
                found(&server, &format!("q={}", encoded(text))).await,
                expected,
                "{text}"
            );
        }
    }
    check_attributes(&server).await;
}

#[tokio::test]
async fn spans_from_before_the_table_of_nested_keys_are_found_before_and_after_it_is_filled() {
    let mut server = Server::start().await;
    let keys = async |server: &Server| {
        server
            .sql("SELECT DISTINCT key FROM nested_keys ORDER BY key")
            .await
    };
    let filled = async |server: &Server| {
        eventually("the keys to be noted", async || {
            keys(server).await.contains("complete")
        })
        .await;
    };
    server.send(&export()).await;
    server.spans_stored().await;
    filled(&server).await;
    let as_received = keys(&server).await;

    server.sql("TRUNCATE TABLE nested_keys").await;
    check_attributes(&server).await;
    assert!(server.process.terminate().await.success());
    let server = server.setup.start().await;
    filled(&server).await;
    assert_eq!(keys(&server).await, as_received);
    check_attributes(&server).await;
}

#[tokio::test]
async fn jaegers_tags_find_what_jaegers_own_store_does_and_every_tag_that_is_shown() {
    let server = Server::start().await;
    server.send(&export()).await;
    let search = async |key: &str, value: &str| {
        let tags = encoded(&serde_json::json!({ key: value }).to_string());
        let found = server
            .json(&format!("/jaeger/api/traces?tags={tags}"))
            .await["data"]
            .take();
        let ids = found
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["traceID"].as_str().unwrap());
        Vec::from_iter(ids.map(|id| u128::from_str_radix(id, 16).unwrap()))
    };
    for (key, value, expected) in [
        ("exception.type", "SeatTakenError", [1].as_slice()),
        ("reason", "retry", &[1]),
        ("error", "1", &[1]),
        ("error", "false", &[3, 2]),
        ("span.status", "error", &[1]),
        ("span.status", "anything", &[3, 2]),
        ("span.kind", "", &[3, 2]),
        ("scope.name", "seats", &[1]),
        ("scope.version", "", &[3, 2]),
        ("resource.host.name", "worker-9", &[1]),
        ("resource.row", "14", &[]),
        ("tags", "red", &[]),
    ] {
        assert_eq!(search(key, value).await, expected, "{key}={value}");
    }

    let trace = server.json("/jaeger/api/traces/1").await["data"][0].take();
    let span = &trace["spans"][0];
    let shown = [
        &span["tags"],
        &span["logs"][0]["fields"],
        &trace["processes"]["p1"]["tags"],
    ];
    let shown = Vec::from_iter(shown.into_iter().flat_map(|tags| tags.as_array().unwrap()));
    assert_eq!(shown.len(), 19);
    for tag in shown {
        let value = tag["value"]
            .as_str()
            .map_or(tag["value"].to_string(), str::to_owned);
        assert!(
            search(tag["key"].as_str().unwrap(), &value)
                .await
                .contains(&1),
            "{tag}"
        );
    }
}
