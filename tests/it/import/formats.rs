use serde_json::json;

use super::{RECORDED, data, import, spans, text_of};
use crate::harness::Server;
use crate::harness::otlp::{gzip, trace_id};

/// What every format can hold.
const OUTLINE: &str = "spanId parentSpanId name service kind status startTimeUnixNano \
    endTimeUnixNano attributes/port events/0/time";

#[tokio::test]
async fn each_reported_file_gives_its_two_spans() {
    let server = Server::start().await;
    for (file, case, trace, root) in [
        ("22a-grafana-download", 22, 1, ["GET /ferry", "server"]),
        ("22b-tempo-api-v1", 22, 2, ["GET /ferry", "server"]),
        ("23-jaeger-download", 23, 1, ["GET /ferry", "server"]),
        ("24a-python-console", 24, 1, ["plan crossing", "internal"]),
        ("24b-zipkin", 24, 2, ["get /ferry", "server"]),
    ] {
        assert_eq!(
            import(&server, data(&format!("reports/{file}.json"))).await,
            2
        );
        let (id, service) = (format!("ca5e{case}{trace:026}"), format!("case{case}"));
        let expected = json!([
            [root[0], service, null, 900.0],
            [
                "load timetable",
                service,
                format!("ca5e{case}0000000001"),
                20.0
            ],
        ]);
        assert_eq!(
            spans(&server, &id, "name service parentSpanId durationMs").await,
            expected
        );
        assert_eq!(spans(&server, &id, "kind").await[0][0], root[1]);
    }
    let of_jaeger = spans(
        &server,
        &format!("ca5e23{:026}", 1),
        "status events/0/name attributes",
    )
    .await;
    assert_eq!(
        of_jaeger,
        json!([["unset", null, {}], ["error", "retry", {}]])
    );
}

/// Each import replaces the spans of the one before.
#[tokio::test]
async fn what_real_tools_wrote_agrees_with_the_otlp_of_the_same_spans() {
    let server = Server::start().await;
    for (file, more) in [
        (
            "python-console.txt",
            "statusMessage attributes resource events links traceState",
        ),
        ("python-zipkin.json", "statusMessage scope events"),
        ("jaeger-v1.json", "scope"),
        ("jaeger-v3.json", "scope"),
    ] {
        // Jaeger has no kind for an internal span, and its v3 drops the status OK.
        let outline = match file.starts_with("jaeger") {
            true => OUTLINE.replace("kind status", "kind/none"),
            false => OUTLINE.into(),
        };
        let members = format!("{outline} {more}");
        import(&server, data("imports/python-otlp.pb")).await;
        let mut expected = spans(&server, RECORDED, &members).await;
        if file == "python-console.txt" {
            // Python's OTLP exporter leaves this out.
            expected[1][14][0]["traceState"] = "pier=3,tide=high".into();
        }
        assert_eq!(import(&server, data(&format!("imports/{file}"))).await, 3);
        assert_eq!(spans(&server, RECORDED, &members).await, expected, "{file}");
        let failed = spans(&server, RECORDED, "kind status").await[1].take();
        assert_eq!(failed, json!(["client", "error"]), "{file}");
    }
}

#[tokio::test]
async fn our_own_answers_are_read_back() {
    let source = Server::start().await;
    import(&source, data("imports/python-otlp.pb")).await;
    let members = format!(
        "{OUTLINE} statusMessage scope resource events links/0/traceId links/0/spanId traceState \
         attributes/whole attributes/full attributes/big attributes/error attributes/span.kind"
    );
    let expected = spans(&source, RECORDED, &members).await;
    for path in [
        "/api/v1/traces",
        "/jaeger/api/traces",
        "/jaeger/api/v3/traces",
    ] {
        let answer = source.get(&format!("{path}/{RECORDED}")).await;
        let target = Server::start().await;
        assert_eq!(import(&target, answer.bytes().await.unwrap()).await, 3);
        assert_eq!(spans(&target, RECORDED, &members).await, expected, "{path}");
    }
}

#[tokio::test]
async fn files_are_read_as_people_save_them() {
    let server = Server::start().await;
    let files = [
        "python-console.txt",
        "python-zipkin.json",
        "jaeger-v1.json",
        "jaeger-v3.json",
    ];
    let joined = files
        .map(|file| text_of(&format!("imports/{file}")))
        .join("\u{feff}");
    let windows = format!("\u{feff}{}", joined.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(windows.encode_utf16().flat_map(bytes));
    for saved in [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        gzip(&utf16(u16::to_be_bytes)),
    ] {
        assert_eq!(import(&server, saved).await, 12);
        let ports = spans(&server, RECORDED, "attributes/port").await;
        assert_eq!(ports[0][0], "Zürich 東京 😀 \"}{");
    }
}

#[tokio::test]
async fn tempos_wrapper_and_grafanas_short_ids_and_maps_are_read() {
    let server = Server::start().await;
    let map = json!([{"key": "map", "value": {"stringValue": {"a": 1}}}]);
    let span = json!({"traceId": "abc", "spanId": "d", "attributes": map});
    let trace = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]});
    let answer = json!({"metrics": {"inspectedBytes": "9"}, "trace": trace});
    assert_eq!(import(&server, format!("{answer:#}")).await, 1);
    let found = spans(&server, &trace_id(0xabc), "spanId").await;
    assert_eq!(found, json!([["000000000000000d"]]));
    let map = spans(&server, &trace_id(0xabc), "attributes/map").await;
    assert_eq!(
        map[0][0].as_str().unwrap().replace([' ', '\n'], ""),
        r#"{"a":1}"#
    );
}

#[tokio::test]
async fn grafanas_data_frames_are_read_in_each_layout() {
    let server = Server::start().await;
    for layout in 1..=4 {
        let tags = json!([{"key": "pier", "value": 3}]);
        let logs = json!([{"timestamp": 1_790_001_320_001.5, "name": "retry", "fields": tags}]);
        let columns = [
            ("traceID", json!([layout.to_string(), layout.to_string()])),
            ("spanID", json!(["a", "b"])),
            ("parentSpanID", json!(["", "a"])),
            ("operationName", json!(["GET /ferry", "load"])),
            ("serviceName", json!(["harbour", "timetable"])),
            ("kind", json!(["server", null])),
            ("statusCode", json!([0, 2])),
            (
                "startTime",
                json!([1_790_001_320_000_u64, 1_790_001_320_000.005]),
            ),
            ("duration", json!([900, 0.000_001])),
            ("tags", json!([tags, tags.to_string()])),
            ("logs", json!([logs, ""])),
        ];
        let fields = columns
            .clone()
            .map(|(name, values)| json!({"name": name, "values": values}));
        let names = columns.clone().map(|(name, _)| json!({"name": name}));
        let values = columns.map(|(_, values)| values);
        let frame = json!({"schema": {"fields": names}, "data": {"values": values}});
        let nodes = json!({"fields": [{"name": "id", "values": ["a"]}]});
        let file = match layout {
            1 => json!([frame]),
            2 => json!({"fields": fields}),
            3 => json!({"state": "Done", "series": [nodes, {"fields": fields}]}),
            _ => json!({"request": {}, "response": {"results": {"A": {"frames": [frame]}}}}),
        };
        assert_eq!(import(&server, file.to_string()).await, 2);
        let members = "service parentSpanId kind status endTimeUnixNano attributes events/0/name";
        let expected = json!([
            ["harbour", null, "server", "unset", "1790001320900000000", {"pier": 3}, "retry"],
            ["timetable", "000000000000000a", "unspecified", "error", "1790001320000005001", {"pier": 3}, null],
        ]);
        assert_eq!(spans(&server, &trace_id(layout), members).await, expected);
    }
}
