use super::{data, import, text_of, try_import};
use crate::harness::Server;

#[tokio::test]
async fn a_file_without_traces_fails_and_is_named() {
    let server = Server::start().await;
    let unmarked = text_of("imports/jaeger-v1.json");
    let unmarked = Vec::from_iter(unmarked.encode_utf16().flat_map(u16::to_le_bytes));
    let files: [(&[u8], &str); 10] = [
        (br#"{"hello":"world"}"#, r#"unknown member "hello""#),
        (b"[]", "only an empty list"),
        (&b"id,name\n".repeat(5000), "5000 record(s) are not traces"),
        (br#"{"batches":[]}"#, "has no spans"),
        (br#"{"result":{"resourceSpans":[]}}"#, "has no spans"),
        (
            br#"{"data":null,"total":0,"errors":[{"code":404}]}"#,
            "has no spans",
        ),
        (br#"{"traces":[{"traceID":"01"}]}"#, "results of a search"),
        (
            br#"[{"traceId":"1","id":"1","binaryAnnotations":[]}]"#,
            "Zipkin's JSON v1",
        ),
        (&data("imports/jaeger-v1.json")[..900], "line 1, column"),
        (&unmarked, "UTF-16 with a byte order mark"),
    ];
    for (file, cause) in files {
        let outcome = try_import(&server, file).await;
        let complaints = outcome.complaints;
        assert!(
            !outcome.succeeded && complaints.contains(cause),
            "{cause}: {complaints}"
        );
        assert!(complaints.lines().count() < 15, "{complaints}");
    }
    for empty in ["{}", r#"{"resourceSpans":[],"future":[1]}"#] {
        assert_eq!(import(&server, empty).await, 0);
    }
}

#[tokio::test]
async fn a_bad_span_is_named_and_costs_no_other() {
    let server = Server::start().await;
    for (file, good, bad, cause) in [
        (
            "jaeger-v1.json",
            "ed99af551fbd209f",
            "nonsense",
            "spanID must be",
        ),
        (
            "jaeger-v1.json",
            "1790001440030000",
            "-5",
            "startTime must be",
        ),
        (
            "python-zipkin.json",
            "ed99af551fbd209f",
            "0",
            "needs a span id",
        ),
        (
            "python-console.txt",
            "2026-09-21T14:37:20.030000Z",
            "soon",
            "start_time must be",
        ),
    ] {
        let damaged = text_of(&format!("imports/{file}")).replace(good, bad);
        let outcome = try_import(&server, damaged).await;
        assert_eq!((outcome.succeeded, outcome.spans), (false, 2), "{cause}");
        let complaints = outcome.complaints;
        assert!(
            complaints.contains(cause) && complaints.contains("\"plan\""),
            "{complaints}"
        );
    }
}

#[tokio::test]
async fn a_programs_own_output_may_stand_between_its_spans_but_not_within_one() {
    let server = Server::start().await;
    let printed = text_of("imports/python-console.txt");
    let chatter = "\x1b[32m[INFO]\x1b[0m ready\n{'a': 1}\n{\"level\": \"info\"}\n{ unclosed\n";
    let mixed = format!(
        "{chatter}{}",
        printed.replace("\n}\n", &format!("\n}}\n{chatter}"))
    );
    let outcome = try_import(&server, mixed).await;
    assert_eq!((outcome.succeeded, outcome.spans), (true, 3));
    assert!(
        outcome.complaints.contains("skipped 16 line(s)"),
        "{}",
        outcome.complaints
    );

    let broken_into = printed.replacen("    \"kind\"", "ready\n    \"kind\"", 1);
    let outcome = try_import(&server, broken_into).await;
    assert_eq!((outcome.succeeded, outcome.spans), (false, 2));

    let prefixed = String::from_iter(printed.lines().map(|line| format!("app-1 | {line}\n")));
    let outcome = try_import(&server, prefixed).await;
    assert!(!outcome.succeeded && outcome.complaints.contains("before its lines"));
}
