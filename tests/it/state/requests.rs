//! What holds for every route: ids, payloads, conditions, repeats and refusals.

use serde_json::{Value, json};

use super::client::{Reply, claim, each, encoded, message, messages, owned, run_in};
use crate::harness::{Server, Setup};

#[tokio::test]
async fn any_string_is_an_id() {
    let mut server = Server::start().await;
    let long = "é".repeat(1024);
    let plain = [
        "a/b",
        "名前",
        "it's \"q\" \\",
        "%2e",
        "a\0b\n",
        "{x:String}?#",
        "... ",
        "~",
        &long,
    ];
    let mut ids = Vec::from_iter(plain.map(|id| (id, encoded(id))));
    ids.extend([(".", "~."), ("..", "~.."), ("~.", "~~.")].map(|(id, sent)| (id, sent.to_owned())));
    for (id, segment) in &ids {
        server
            .done(
                &format!("PUT /threads/{segment}"),
                json!({"resourceId": id}),
            )
            .await;
        server
            .done("POST /messages", messages([message(id, id, "")]))
            .await;
        server
            .done(
                &format!("PUT /workflows/{segment}/runs/{segment}"),
                run_in("waiting"),
            )
            .await;
    }
    server.crash_and_restart().await;
    for (id, segment) in &ids {
        let owned = server
            .read(&format!("/threads?resourceId={}", encoded(id)))
            .await;
        assert_eq!(each(&owned["threads"], "id"), [*id]);
        assert_eq!(
            each(
                &server.read(&format!("/threads/{segment}/messages")).await["messages"],
                "id"
            ),
            [*id]
        );
        assert_eq!(
            server
                .read(&format!("/workflows/{segment}/runs/{segment}"))
                .await["runId"],
            *id
        );
    }
}

#[tokio::test]
async fn payloads_come_back_as_they_were_sent() {
    const ODD: &str =
        r#"{"z": "\ud83d","\udc00":[1.50,1e400,123456789012345678901234567890],"a":"\u0000"}"#;
    let mut server = Server::start().await;
    server.dataset_with("d", &[]).await;
    server.done("PUT /experiments/e", json!({})).await;
    let cases = [
        (
            "PUT /threads/t",
            r#"{"resourceId":"r","title":"half \ud83d","metadata":{"odd":ODD}}"#,
            "/threads/t",
        ),
        ("PATCH /threads/t", r#"{"metadata":{"more":1}}"#, "/threads"),
        (
            "PATCH /resources/r",
            r#"{"metadata":{"odd":ODD}}"#,
            "/resources/r",
        ),
        (
            "POST /messages",
            r#"{"messages":[{"id":"m","threadId":"t","role":"user","content":{"metadata":{"k":1,"odd":ODD}}}]}"#,
            "/messages/m",
        ),
        (
            "PATCH /messages",
            r#"{"messages":[{"id":"m","content":{"metadata":{"more":1}}}]}"#,
            r#"/messages?threadId=t&threadId=u&metadata={"k":1.0}"#,
        ),
        (
            "PUT /workflows/w/runs/r",
            r#"{"snapshot":{"context":ODD}}"#,
            "/workflows/w/runs/r",
        ),
        (
            "PATCH /workflows/w/runs/r",
            r#"{"state":{"status":"failed"}}"#,
            "/workflow-runs",
        ),
        (
            "PUT /workflow-definitions/w",
            r#"{"inputSchema":{},"outputSchema":{},"graph":[ODD]}"#,
            "/workflow-definitions",
        ),
        (
            "PUT /scores/s",
            r#"{"scorerId":"s","runId":"r","score":0,"analyzeStepResult":ODD}"#,
            "/scores/s",
        ),
        (
            "POST /datasets/d/items",
            r#"{"items":[{"input":ODD}]}"#,
            "/datasets/d/items",
        ),
        (
            "PUT /experiments/e/results",
            r#"{"itemId":"i","output":ODD}"#,
            "/experiments/e/results",
        ),
    ];
    for (line, body, _) in cases {
        let reply = server.ask_raw(line, body.replace("ODD", ODD)).await;
        assert!(
            reply.status == 200 && reply.text.contains(ODD),
            "{line}: {reply:?}"
        );
    }
    server.crash_and_restart().await;
    for (_, _, path) in cases {
        let reply = server.look(path).await;
        assert!(reply.text.contains(ODD), "{path}: {reply:?}");
    }
    assert_eq!(
        server.sql("SELECT title FROM threads").await,
        "half \u{fffd}"
    );
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_stores_nothing() {
    let server = Setup::shared()
        .await
        .set("max_request_size", "64 KiB")
        .start()
        .await;
    server.dataset_with("d", &[]).await;
    let good = message("good", "t", "");
    let second = |field: &str, value: Value| {
        let mut bad = message("bad", "t", "");
        bad[field] = value;
        (
            "POST /messages",
            messages([good.clone(), bad]),
            format!("messages[1].{field}"),
        )
    };
    let mut cases = vec![
        second("role", json!("robot")),
        second("threadId", json!(null)),
        second("threadId", json!(" ")),
        second("content", json!(null)),
        second("createdAt", json!("yesterday")),
        second("createdAt", json!("9999-01-01T00:00:00Z")),
        second("id", json!("x".repeat(2049))),
        second("id", json!(7)),
    ];
    let others = [
        ("POST /messages", json!({"messages": {}}), "messages"),
        (
            "POST /messages",
            json!({"messages": [good, 1]}),
            "messages[1]",
        ),
        (
            "PATCH /messages",
            json!({"messages": [{}]}),
            "messages[0].id",
        ),
        ("PUT /threads/t", json!({}), "resourceId"),
        ("PUT /threads/t", json!([]), "body"),
        (
            "PUT /threads/t",
            json!({"resourceId": "r", "id": "other"}),
            "id",
        ),
        (
            "PUT /threads/t",
            json!({"resourceId": "r", "metadata": "text"}),
            "metadata",
        ),
        (
            "PATCH /resources/r",
            json!({"workingMemory": {}}),
            "workingMemory",
        ),
        ("PUT /workflows/w/runs/r", json!({}), "snapshot"),
        (
            "PUT /workflows/w/runs/r",
            json!({"snapshot": {"status": 1}}),
            "snapshot.status",
        ),
        (
            "PATCH /workflows/w/runs/r",
            json!({"state": {}, "expectStatus": "x"}),
            "expectStatus",
        ),
        (
            "PUT /workflow-definitions/w",
            json!({"inputSchema": {}, "outputSchema": {}}),
            "graph",
        ),
        (
            "POST /scores",
            json!({"scorerId": "s", "runId": "r", "score": "high"}),
            "score",
        ),
        ("POST /evals", json!({"input": "", "output": ""}), "result"),
        (
            "POST /datasets/d/items",
            json!({"items": [{"input": 1}, {}]}),
            "items[1].input",
        ),
        ("PATCH /datasets/d", json!({"projectId": "p"}), "projectId"),
        ("POST /experiments", json!({"totalItems": -1}), "totalItems"),
        ("GET /threads?page=-1", Value::Null, "page"),
        ("GET /threads?perPage=1.5", Value::Null, "perPage"),
        ("GET /threads?perPage=false&page=1", Value::Null, "page"),
        ("GET /threads?resource=r", Value::Null, "resource"),
        ("GET /threads?orderBy=title", Value::Null, "orderBy"),
        ("GET /messages", Value::Null, "threadId"),
        (
            r#"GET /threads/t/messages?metadata={"__proto__":1}"#,
            Value::Null,
            "metadata.__proto__",
        ),
        (
            r#"GET /threads/t/messages?metadata={"a":[]}"#,
            Value::Null,
            "metadata.a",
        ),
    ];
    cases.extend(others.map(|(line, body, field)| (line, body, field.to_owned())));
    server.state_stored().await;
    let rows = "SELECT count() FROM merge(currentDatabase(), '_rows$')";
    let before = server.sql(rows).await;
    for (line, body, field) in cases {
        let reply = server.ask(line, body).await;
        assert_eq!(
            (reply.status, &reply.json()["field"]),
            (400, &json!(field)),
            "{line}: {reply:?}"
        );
    }
    for text in [
        &b"{\"resourceId\":"[..],
        b"{\"resourceId\":\"\xff\"}",
        b"{} {}",
    ] {
        assert_eq!(
            server.ask_raw("PUT /threads/t", text).await.json()["field"],
            "body"
        );
    }
    let large = json!({"resourceId": "r", "title": "x".repeat(1 << 20)});
    assert_eq!(server.ask("PUT /threads/t", large).await.status, 413);
    let from_page = server
        .call("POST /datasets", &Value::Null)
        .header("origin", "http://page.test");
    assert_eq!(
        Reply::of(from_page.body(r#"{"name":"n"}"#)).await.status,
        403
    );
    server.state_stored().await;
    assert_eq!(server.sql(rows).await, before);
}

#[tokio::test]
async fn an_etag_never_repeats_and_guards_writes() {
    let mut server = Server::start().await;
    let mut etags = Vec::new();
    for _ in 0..2 {
        let put = async |header: &str, value: &str| {
            Reply::of(
                server
                    .call("PUT /threads/t", &owned())
                    .header(header, value),
            )
            .await
        };
        put("if-match", "*")
            .await
            .assert_refused(412, "version-mismatch");
        let first = put("if-none-match", "*").await.etag;
        put("if-none-match", "*")
            .await
            .assert_refused(412, "version-mismatch");
        assert_eq!(server.look("/threads/t").await.etag, first);
        let second = put("if-match", &format!("\"1\", {first}")).await.etag;
        let delete = |etag| {
            Reply::of(
                server
                    .call("DELETE /threads/t", &Value::Null)
                    .header("if-match", etag),
            )
        };
        delete(&first).await.assert_refused(412, "version-mismatch");
        delete(&second).await.ok();
        etags.extend([first, second]);
        server.crash_and_restart().await;
    }
    assert_eq!(
        std::collections::HashSet::<&String>::from_iter(&etags).len(),
        4
    );
    let batch = messages([message("a", "t", ""), message("b", "t", "")]);
    let reply = Reply::of(
        server
            .call("POST /messages", &batch)
            .header("if-match", "*"),
    )
    .await;
    assert_eq!(reply.json()["field"], "If-Match");
}

#[tokio::test]
async fn a_repeat_gets_the_first_answer_even_after_a_kill() {
    let mut server = Server::start().await;
    server
        .done("PUT /workflows/w/runs/r", run_in("suspended"))
        .await;
    let send = |server: &Server, key: &str, line: &str, body: Value| {
        Reply::of(server.call(line, &body).header("idempotency-key", key))
    };
    let won = send(&server, "claim", "PATCH /workflows/w/runs/r", claim()).await;
    send(&server, "delete", "DELETE /threads/t", Value::Null)
        .await
        .ok();
    server.done("PUT /threads/t", owned()).await;
    server
        .done("PUT /workflows/w/runs/r", run_in("success"))
        .await;
    server.crash_and_restart().await;

    let again = send(&server, "claim", "PATCH /workflows/w/runs/r", claim()).await;
    assert_eq!(
        (again.status, again.etag, again.text),
        (200, won.etag, won.text)
    );
    assert_eq!(
        server.read("/workflows/w/runs/r/status").await["status"],
        "success"
    );
    send(&server, "delete", "DELETE /threads/t", Value::Null)
        .await
        .ok();
    server.read("/threads/t").await;
    send(&server, "claim", "PUT /threads/t", owned())
        .await
        .assert_refused(422, "idempotency-key-reused");

    let minimal = Reply::of(
        server
            .call("PUT /threads/t", &owned())
            .header("prefer", "return=minimal"),
    )
    .await;
    assert_eq!(
        (minimal.status, minimal.etag),
        (204, server.look("/threads/t").await.etag)
    );
}

#[tokio::test]
async fn openapi_describes_the_records() {
    let description = Server::start().await.json("/openapi.json").await;
    let put = &description["paths"]["/api/v1/workflows/{name}/runs/{runId}"]["put"];
    let schema = &put["responses"]["200"]["content"]["application/json"]["schema"];
    assert_eq!(schema["$ref"], "#/components/schemas/WorkflowRun");
    let fields = &description["components"]["schemas"]["WorkflowRun"]["properties"];
    assert_eq!(fields["createdAt"]["format"], "date-time");
    assert_eq!(fields.get("chunks"), None);
    assert!(put["responses"]["204"].is_object());
    let source = &description["components"]["schemas"]["Score"]["properties"]["source"];
    assert_eq!(source["enum"], json!(["LIVE", "TEST", null]));
    let parameters = description["paths"]["/api/v1/threads"]["get"]["parameters"].as_array();
    let page = parameters.unwrap().iter().find(|one| one["name"] == "page");
    assert_eq!(page.unwrap()["schema"]["type"], "integer");
}

#[tokio::test]
async fn openapi_describes_every_form_of_a_trace() {
    let description = Server::start().await.json("/openapi.json").await;
    for path in ["traces/{traceId}", "experiment-results/{id}/trace"] {
        let get = &description["paths"][format!("/api/v1/{path}")]["get"];
        let content = &get["responses"]["200"]["content"];
        assert!(content["application/x-protobuf"].is_object());
        let name = content["application/json"]["schema"]["$ref"]
            .as_str()
            .unwrap();
        let forms = &description.pointer(&name[1..]).unwrap()["oneOf"];
        let flat = forms[0]["$ref"].as_str().unwrap();
        assert_eq!(
            description.pointer(&flat[1..]).unwrap()["required"],
            json!(["traceId", "spans"])
        );
        assert_eq!(forms[1]["required"], json!(["resourceSpans"]));
    }
}
