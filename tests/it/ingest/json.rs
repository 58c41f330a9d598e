//! The forms of JSON that senders write, allowed or not.

use serde_json::{Value, json};

use crate::harness::Server;
use crate::harness::otlp::JSON;

const TRACE: &str = "5b8efff798038103d269b633813fc60d";

async fn post(server: &Server, body: impl Into<reqwest::Body>) -> (u16, Value) {
    let response = server.otlp_post(JSON).body(body).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], JSON);
    (response.status().as_u16(), response.json().await.unwrap())
}

fn request(spans: &str) -> String {
    format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}"#)
}

async fn stored(server: &Server) -> Value {
    let mut trace = server
        .json(&format!("/api/v1/traces/{TRACE}?format=otlp"))
        .await;
    trace["resourceSpans"][0]["scopeSpans"][0]["spans"].take()
}

#[tokio::test]
async fn every_spelling_of_a_value_is_read() {
    let server = Server::start().await;
    let cases = [
        (
            r#"{"intValue":9007199254740993}"#,
            json!({"intValue": "9007199254740993"}),
        ),
        (
            r#"{"intValue":"-9223372036854775808"}"#,
            json!({"intValue": "-9223372036854775808"}),
        ),
        (r#"{"intValue":1e3}"#, json!({"intValue": "1000"})),
        (
            r#"{"intValue":9007199254740993.0}"#,
            json!({"intValue": "9007199254740993"}),
        ),
        (r#"{"int_value":"12.50e1"}"#, json!({"intValue": "125"})),
        (r#"{"doubleValue":"1.5"}"#, json!({"doubleValue": 1.5})),
        (
            r#"{"doubleValue":-Infinity}"#,
            json!({"doubleValue": "-Infinity"}),
        ),
        (r#"{"doubleValue":"NaN"}"#, json!({"doubleValue": "NaN"})),
        (
            r#"{"doubleValue":"-Infinity"}"#,
            json!({"doubleValue": "-Infinity"}),
        ),
        (r#"{"bytesValue":"-_8"}"#, json!({"bytesValue": "+/8="})),
        (r#"{"arrayValue":{}}"#, json!({"arrayValue": {}})),
        (
            r#"{"kvlistValue":{"values":null}}"#,
            json!({"kvlistValue": {}}),
        ),
        (
            r#"{"stringValue":null,"boolValue":false}"#,
            json!({"boolValue": false}),
        ),
        (
            r#"{"\u0073tringValue":"\ud83d\ude00\/\u0000"}"#,
            json!({"stringValue": "😀/\0"}),
        ),
        (
            r#"{"future":[{"a":[1e9,null,"\""]}],"stringValue":""}"#,
            json!({"stringValue": ""}),
        ),
        ("null", json!({})),
    ];
    let pairs = cases
        .iter()
        .enumerate()
        .map(|(key, case)| format!(r#"{{"key":"{key}","value":{}}}"#, case.0));
    let span = format!(
        r#"{{"traceId":"{}","span_id":"7uGbfsPBsXQ=","parentSpanId":null,"name":null,"flags":"4294967295",
        "kind":"SPAN_KIND_SERVER","status":{{"code":"STATUS_CODE_ERROR"}},"droppedLinksCount":"2",
        "startTimeUnixNano":1767225600000000001,"endTimeUnixNano":"1.8e18","events":null,
        "attributes":[{},{{"value":{{"intValue":1}}}}]}}"#,
        TRACE.to_uppercase(),
        Vec::from_iter(pairs).join(","),
    );
    assert_eq!(
        post(&server, format!("\u{feff}{}\r\n", request(&span))).await,
        (200, json!({}))
    );

    let mut span = stored(&server).await[0].take();
    let attributes = span.as_object_mut().unwrap().remove("attributes").unwrap();
    for (at, (sent, expected)) in cases.iter().enumerate() {
        assert_eq!(attributes[at]["value"], *expected, "{sent}");
    }
    assert_eq!(attributes[cases.len()], json!({"value": {"intValue": "1"}}));
    let expected = json!({
        "traceId": TRACE, "spanId": "eee19b7ec3c1b174", "kind": 2, "status": {"code": 2},
        "startTimeUnixNano": "1767225600000000001", "endTimeUnixNano": "1800000000000000000",
        "droppedLinksCount": 2, "flags": 4_294_967_295_u32,
    });
    assert_eq!(span, expected);
}

#[tokio::test]
async fn a_bad_id_or_half_a_character_never_costs_the_neighbours() {
    let server = Server::start().await;
    let spans = [
        format!(
            r#"{{"traceId":"{TRACE}","spanId":"0000000000000001","name":"a\ud83d\ud83d\ude00"}}"#
        ),
        r#"{"traceId":"not an id","spanId":"0000000000000002","name":"junk"}"#.into(),
        format!(r#"{{"traceId":"{TRACE}","spanId":"123"}}"#),
    ];
    let (status, reply) = post(&server, request(&spans.join(","))).await;
    assert_eq!(
        (status, &reply["partialSuccess"]["rejectedSpans"]),
        (200, &json!("2"))
    );
    let message = reply["partialSuccess"]["errorMessage"].as_str().unwrap();
    for part in [
        r#"span 2 ("junk") needs a trace id"#,
        "needs a span id",
        "U+FFFD",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert_eq!(
        stored(&server).await,
        json!([{
            "traceId": TRACE, "spanId": "0000000000000001", "name": "a\u{fffd}😀", "status": {},
        }])
    );
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_with_its_place_and_cause() {
    let server = Server::start().await;
    let nested = r#"{"arrayValue":{"values":["#.repeat(100_000);
    for (body, cause) in [
        (
            request(r#"{"name":7}"#),
            "line 1, column 52: name must be a string",
        ),
        (
            request(r#"{"startTimeUnixNano":-1}"#),
            "startTimeUnixNano must be an unsigned",
        ),
        (
            request(r#"{"attributes":[{"value":{"intValue":1.5}}]}"#),
            "intValue must be",
        ),
        (
            request(&format!(r#"{{"attributes":[{{"value":{nested}"#)),
            "nested too deeply",
        ),
        (
            format!(r#"{{"unknown":{}"#, "[".repeat(100_000)),
            "nested too deeply",
        ),
        (r#"{"resourceSpans":[{"#.into(), "the text ends"),
        (r#"{"resourceLogs":[]}"#.into(), "send them to /v1/logs"),
        ("[]".into(), "expected an object"),
    ] {
        let (status, reply) = post(&server, body).await;
        assert_eq!((status, &reply["code"]), (400, &json!(3)));
        assert!(
            reply["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
        assert!(
            reply["details"][0]["@type"]
                .as_str()
                .unwrap()
                .ends_with("google.rpc.BadRequest")
        );
    }
    for empty in ["", "{}", r#"{"resourceSpans":[{"scopeSpans":[{}]}]}"#] {
        assert_eq!(post(&server, empty).await, (200, json!({})));
    }
}
