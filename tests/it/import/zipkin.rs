use serde_json::{Value, json};

use super::{import, spans};
use crate::harness::Server;
use crate::harness::otlp::{START, trace_id};

/// A call whose two ends share an id, and the server's own work, which ends first.
fn shared_call(trace: u128, padding: usize) -> [Value; 3] {
    let span = |service: &str, kind: &str, id: &str, micros: u64| {
        json!({
            "traceId": format!("{trace:016x}"), "id": id, "name": kind, "kind": kind,
            "timestamp": START / 1000 + micros, "duration": 10,
            "localEndpoint": {"serviceName": service}, "tags": {"pad": "x".repeat(padding)},
        })
    };
    let mut work = span("back", "PRODUCER", "b", 2);
    work["parentId"] = "a".into();
    let mut server = span("back", "SERVER", "a", 1);
    server["shared"] = true.into();
    [work, server, span("front", "CLIENT", "a", 0)]
}

#[tokio::test]
async fn a_shared_id_becomes_two_spans_and_fragments_become_one() {
    let server = Server::start().await;
    let [work, mut half, client] = shared_call(1, 0);
    half.as_object_mut().unwrap().remove("shared");
    let late = json!({"traceId": "1", "id": "b", "tags": {"error": "no room"}});
    let file = json!([[late, work, half, client]]).to_string();
    for _again in [false, true] {
        assert_eq!(import(&server, &file).await, 3);
        let found = spans(
            &server,
            &trace_id(1),
            "spanId parentSpanId service statusMessage durationMs",
        )
        .await;
        let (client, half) = ("000000000000000a", &found[1][0]);
        let expected = json!([
            [client, null, "front", "", 0.01],
            [half, client, "back", "", 0.01],
            ["000000000000000b", half, "back", "no room", 0.01],
        ]);
        assert_eq!(found, expected);
    }
}

#[tokio::test]
async fn traces_stay_whole_in_one_line_that_is_longer_than_what_may_wait() {
    let server = Server::start().await;
    let calls = (1..=150).flat_map(|trace| shared_call(trace, 30_000));
    assert_eq!(
        import(&server, Value::from_iter(calls).to_string()).await,
        450
    );
    let found = server.json("/api/v1/dependencies").await["dependencies"].take();
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["callCount"], 150);
}

#[tokio::test]
async fn each_exporters_way_to_write_an_event_is_read() {
    let server = Server::start().await;
    let texts = [
        r#""a":{"n":1}"#,
        r#"a: {"n":1}"#,
        r#"a|{"n":1}|0"#,
        "got {x}: {}!",
    ];
    let annotations = texts.map(|text| json!({"timestamp": START / 1000, "value": text}));
    let span = json!([{"traceId": "1", "id": "1", "annotations": annotations}]);
    assert_eq!(import(&server, span.to_string()).await, 1);
    let found = spans(&server, &trace_id(1), "events startTimeUnixNano").await;
    let events = found[0][0].as_array().unwrap().iter();
    let events = Value::from_iter(events.map(|event| json!([event["name"], event["attributes"]])));
    let read = json!(["a", {"n": 1}]);
    assert_eq!(events, json!([read, read, read, [texts[3], {}]]));
    assert_eq!(found[0][1], START.to_string());
}
