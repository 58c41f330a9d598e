use opentelemetry_proto::tonic::common::v1::{InstrumentationScope, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use serde_json::json;

use super::{API, INGEST, READ, signed_in, with_tokens};
use crate::harness::otlp::{Any, Export, Span, attribute, export, failure, span, text, trace_id};
use crate::harness::{Server, Setup};

const MASKED: &str = "[masked]";

/// One span with `attributes` in each place that can have any, and `remark` in its other texts.
fn everywhere(trace: u128, attributes: &[KeyValue], remark: &str) -> Export {
    let mut attributes = attributes.to_vec();
    let values = attributes.clone();
    attributes.push(attribute("map", Any::KvlistValue(KeyValueList { values })));
    let mut request = export([Span {
        name: remark.into(),
        trace_state: remark.into(),
        status: Some(failure(remark)),
        attributes: attributes.clone(),
        events: vec![Event {
            name: remark.into(),
            attributes: attributes.clone(),
            ..Event::default()
        }],
        links: vec![Link {
            trace_id: vec![1; 16],
            span_id: vec![1; 8],
            attributes: attributes.clone(),
            ..Link::default()
        }],
        ..span(trace, 1)
    }]);
    let of_resource = &mut request.resource_spans[0];
    of_resource.scope_spans[0].scope = Some(InstrumentationScope {
        name: remark.into(),
        attributes: attributes.clone(),
        ..InstrumentationScope::default()
    });
    of_resource.resource.as_mut().unwrap().attributes = attributes;
    request
}

async fn assert_stored_as(server: &Server, trace: u128, expected: Export) {
    let stored = server.traces_data(&trace_id(trace)).await;
    assert_eq!(stored.resource_spans, expected.resource_spans);
}

fn journal(server: &Server) -> String {
    let files = std::fs::read_dir(server.setup.data_dir().join("journal/spans")).unwrap();
    let bytes = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

fn mastra_span(trace: u128, input: serde_json::Value) -> serde_json::Value {
    json!({"spans": [{
        "traceId": trace_id(trace), "spanId": format!("{:016x}", 1), "name": "from Mastra",
        "spanType": "agent_run", "startedAt": 1, "input": input, "output": {"said": "private"},
    }]})
}

#[tokio::test]
async fn tokens_never_reach_the_journal() {
    // Nothing leaves the journal until a read asks for it.
    let setup = with_tokens().await.set("batch_interval", "1h");
    let server = signed_in(setup.start().await);
    let leaking = |trace, [ingest, read, api]: [&str; 3]| {
        let attributes = [
            text(
                "a",
                format!("{{\"x-api-key\":\"{ingest}\"}} é {ingest}{read}"),
            ),
            attribute("b", Any::BytesValue(format!("\0{read}").into())),
            text(&format!("c.{api}"), format!("{}{api}", "long ".repeat(30))),
        ];
        everywhere(trace, &attributes, &format!("Bearer {api}"))
    };
    let request = leaking(1, [INGEST, READ, API]);
    server.send(&request).await;
    let headers = |token| json!({"headers": {"authorization": format!("Bearer {token}")}});
    let saved = mastra_span(2, headers(API));
    server.done("POST /mastra/spans", saved).await;

    let journal = journal(&server);
    assert!(journal.contains("x-api-key") && journal.contains("from Mastra"));
    for token in [INGEST, READ, API] {
        assert!(!journal.contains(token), "{token}");
    }
    assert_stored_as(&server, 1, leaking(1, [MASKED; 3])).await;
    let read = server
        .read(&format!("/mastra/traces/{}", trace_id(2)))
        .await;
    assert_eq!(read["spans"][0]["input"], headers(MASKED));

    // An id is no text, even one with the very bytes of a token.
    let lookalike = u128::from_be_bytes(API.as_bytes().try_into().unwrap());
    server.send(&export([span(lookalike, 1)])).await;
    assert_eq!(server.spans(lookalike).await[0].trace_id, API.as_bytes());
}

#[tokio::test]
async fn named_attributes_are_dropped_or_masked_in_every_place() {
    let setup = Setup::shared().await.set("batch_interval", "1h");
    let setup = setup.set("drop_attributes", "card, header.*");
    let setup = setup.config("mask_attributes = ['*.password', '*secret*', 'mastra.span.output']");
    let server = setup.start().await;
    let sent = [
        text("a.secret.b", "private"),
        text("card", "private"),
        text("cards", "card"),
        attribute("db.password", Any::IntValue(7)),
        text("db.password.age", "kept"),
        text("header.cookie", "private"),
        text("my.header.size", "kept"),
    ];
    let kept = [
        text("a.secret.b", MASKED),
        text("cards", "card"),
        text("db.password", MASKED),
        text("db.password.age", "kept"),
        text("my.header.size", "kept"),
    ];
    server.send(&everywhere(1, &sent, "card")).await;
    let saved = mastra_span(2, json!("kept"));
    server.done("POST /mastra/spans", saved).await;

    let journal = journal(&server);
    assert!(journal.contains("kept") && !journal.contains("private"));
    assert_stored_as(&server, 1, everywhere(1, &kept, "card")).await;
    let read = server
        .read(&format!("/mastra/traces/{}", trace_id(2)))
        .await;
    assert_eq!(read["spans"][0]["input"], "kept");
    assert_eq!(read["spans"][0]["output"], MASKED);
}

#[tokio::test]
async fn keys_are_masked_as_people_type_them() {
    let file = "ack = 'STORED'\nmask_attributes = ['user.email ', 'a.*.z, *password*']";
    let setup = Setup::shared().await.config(file);
    let server = setup
        .set("drop_attributes", "['gone', 'too']\r")
        .start()
        .await;
    let with = |keys: &[&str], value| Vec::from_iter(keys.iter().map(|key| text(key, value)));
    let masked = ["user.email", "a.b.z", "db.password"];
    let sent = [
        with(&masked, "secret"),
        with(&["kept", "gone", "too"], "plain"),
    ]
    .concat();
    server.send(&everywhere(1, &sent, "remark")).await;
    let stored = [with(&masked, MASKED), with(&["kept"], "plain")].concat();
    assert_stored_as(&server, 1, everywhere(1, &stored, "remark")).await;
}
