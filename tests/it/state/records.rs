//! Rules of single domains that the model does not cover.

use serde_json::{Value, json};

use super::client::{each, instant, message, messages, owned, run_in};
use crate::harness::Server;

/// The message `m<n>`, made at instant `n`.
fn numbered(n: u32, thread: &str) -> Value {
    let mut message = message(&format!("m{n}"), thread, "");
    message["createdAt"] = json!(instant(n));
    message
}

#[tokio::test]
async fn every_change_to_messages_advances_their_threads() {
    let server = Server::start().await;
    for thread in ["a", "b"] {
        server
            .done(
                &format!("PUT /threads/{thread}"),
                json!({"resourceId": "r", "updatedAt": instant(0)}),
            )
            .await;
    }
    let times = async || {
        each(
            &server.read("/threads?direction=ASC").await["threads"],
            "updatedAt",
        )
    };
    for (line, body, advanced) in [
        (
            "POST /messages",
            messages([message("m", "a", "")]),
            [true, false],
        ),
        (
            "PATCH /messages",
            messages([json!({"id": "m", "threadId": "b"})]),
            [true, true],
        ),
        ("DELETE /messages/m", Value::Null, [false, true]),
    ] {
        let before = times().await;
        server.done(line, body).await;
        let after = times().await;
        assert_eq!(
            [after[0] > before[0], after[1] > before[1]],
            advanced,
            "{line}"
        );
    }
}

#[tokio::test]
async fn deleted_messages_take_no_place_in_a_thread_that_is_read_after_a_restart() {
    let mut server = Server::start().await;
    let at = |n| numbered(n, "t");
    server
        .done("POST /messages", messages((0..130).map(at)))
        .await;
    // First more are left than the server keeps of a thread, and then fewer.
    for left in [110, 90] {
        for n in left..left + 20 {
            server
                .done(&format!("DELETE /messages/m{n}"), Value::Null)
                .await;
        }
        server.crash_and_restart().await;
        let page = server
            .read("/threads/t/messages?direction=DESC&perPage=100")
            .await;
        let newest = (0..left).rev().take(100).map(|n| format!("m{n}"));
        assert_eq!(each(&page["messages"], "id"), Vec::from_iter(newest));
        assert_eq!(
            (&page["total"], &page["hasMore"]),
            (&json!(left), &json!(left > 100))
        );
    }
}

#[tokio::test]
async fn lists_of_messages_take_their_edge_cases() {
    let server = Server::start().await;
    let at = |n| numbered(n, if n < 5 { "t" } else { "u" });
    server
        .done("POST /messages", messages((0..8).map(at)))
        .await;
    let ids = async |query: &str| {
        each(
            &server.read(&format!("/messages?{query}")).await["messages"],
            "id",
        )
        .join(" ")
    };
    assert_eq!(
        ids("threadId=t&threadId=u&perPage=3&page=1").await,
        "m3 m4 m5"
    );
    assert_eq!(ids(r#"threadId=t&perPage=0&include={"id":"m5","withPreviousMessages":2,"withNextMessages":1}"#).await, "m5 m6");
    assert_eq!(
        ids(&format!(
            "threadId=t&start={}&end={}&endExclusive=true",
            instant(1),
            instant(3)
        ))
        .await,
        "m1 m2"
    );
    assert_eq!(
        ids("threadId=t&perPage=9007199254740991&page=9007199254740991").await,
        ""
    );
    assert_eq!(
        ids("threadId=t&threadId=u&perPage=9007199254740991&page=9007199254740991").await,
        ""
    );
    assert_eq!(ids("id=m7&id=none&id=m0&id=m7").await, "m0 m7");
    let all = server
        .read("/threads/t/messages?perPage=false&includeTotal=false")
        .await;
    assert_eq!(
        (&all["perPage"], &all["total"], &all["hasMore"]),
        (&json!(false), &json!(null), &json!(false))
    );

    server
        .done(
            "PUT /threads/t",
            json!({"resourceId": "r", "title": "Plans"}),
        )
        .await;
    let filter = json!({"startDate": instant(1), "messageIds": ["m0", "m1", "m3", "m5"]});
    let copy = server
        .done(
            "POST /threads/t/copies",
            json!({"resourceId": "heir", "options": {"messageFilter": filter}}),
        )
        .await;
    assert_eq!(copy["thread"]["title"], "Clone of Plans");
    assert_eq!(copy["thread"]["metadata"]["clone"]["lastMessageId"], "m3");
    let copies = ["m1", "m3"].map(|id| copy["messageIdMap"][id].as_str().unwrap());
    assert_eq!(ids("resourceId=heir").await, copies.join(" "));
    assert_eq!(
        uuid::Uuid::parse_str(copies[0]).unwrap().get_version_num(),
        4
    );
}

#[tokio::test]
async fn scores_are_averaged_for_each_interval() {
    let server = Server::start().await;
    for (scorer, time, score) in [
        ("a", "01T10:05", 0.25),
        ("a", "01T10:55", 0.75),
        ("a", "02T00:00", 1.0),
        ("b", "01T10:00", -2.0),
    ] {
        let body = json!({"scorerId": scorer, "runId": "r", "score": score, "createdAt": format!("2026-03-{time}:00Z")});
        server.done("POST /scores", body).await;
    }
    let hourly = server
        .read("/score-averages?interval=hour&to=2026-03-01T23:00:00Z")
        .await;
    let start = "2026-03-01T10:00:00.000Z";
    assert_eq!(
        hourly["averages"],
        json!([
            {"scorerId": "a", "start": start, "count": 2, "average": 0.5, "min": 0.25, "max": 0.75},
            {"scorerId": "b", "start": start, "count": 1, "average": -2.0, "min": -2.0, "max": -2.0},
        ])
    );
    for (interval, starts) in [
        ("day", &["03-01", "03-02"][..]),
        ("week", &["02-23", "03-02"]),
        ("month", &["03-01"]),
    ] {
        let points = server
            .read(&format!("/score-averages?scorerId=a&interval={interval}"))
            .await;
        let starts = Vec::from_iter(starts.iter().map(|day| format!("2026-{day}T00:00:00.000Z")));
        assert_eq!(each(&points["averages"], "start"), starts);
    }
}

#[tokio::test]
async fn an_eval_has_every_column_of_mastras_table() {
    let server = Server::start().await;
    let eval = json!({
        "input": "Q", "output": "A", "result": {"score": 0.95}, "agent_name": "support", "metric_name": "Faithfulness",
        "instructions": "Be brief", "test_info": {"n": 1}, "global_run_id": "g", "run_id": "r", "created_at": instant(5),
    });
    assert_eq!(
        server.done("POST /evals", eval.clone()).await["globalRunId"],
        "g"
    );
    server.state_stored().await;
    let columns = Vec::from_iter(eval.as_object().unwrap().keys().cloned()).join(", ");
    assert_eq!(
        server.sql(&format!("SELECT {columns} FROM evals")).await,
        "Q\tA\t{\"score\":0.95}\tsupport\tFaithfulness\tBe brief\t{\"n\":1}\tg\tr\t2026-01-01 00:00:00.005"
    );
}

#[tokio::test]
async fn datasets_are_filtered_searched_and_kept_within_their_tenancy() {
    let server = Server::start().await;
    let ours =
        json!({"id": "ours", "name": "Ärger", "organizationId": "o", "targetIds": ["x", "y"]});
    server.done("POST /datasets", ours).await;
    server
        .done(
            "POST /datasets",
            json!({"id": "theirs", "name": "Other", "targetIds": ["z"]}),
        )
        .await;
    server
        .ask("POST /datasets", json!({"id": "ours", "name": "Ärger"}))
        .await
        .assert_refused(409, "dataset-id-conflict");
    for query in [
        "name=äRG",
        "organizationId=o",
        "targetId=y&targetId=none",
        "id=ours",
    ] {
        assert_eq!(
            each(
                &server.read(&format!("/datasets?{query}")).await["datasets"],
                "id"
            ),
            ["ours"],
            "{query}"
        );
    }
    server
        .look("/datasets/ours?organizationId=other")
        .await
        .assert_refused(404, "no-such-record");
    server
        .done("DELETE /datasets/ours?organizationId=other", Value::Null)
        .await;

    let items = r#"{"items": [{"externalId": "e", "input": {"q": "Gr\u00dc\u00dfe", "n": 1}}, {"input": 2, "groundTruth": "say \"hi\""}]}"#;
    let added = server
        .ask_raw("POST /datasets/ours/items", items)
        .await
        .ok()["items"]
        .take();
    assert_eq!(added[0]["organizationId"], "o");
    for (search, index) in [("grüße", 0), ("Y \"HI", 1)] {
        assert_eq!(
            server
                .read(&format!("/datasets/ours/items?search={search}"))
                .await["items"],
            json!([added[index]])
        );
    }
    let repeat = |input| {
        server.ask(
            "POST /datasets/ours/items",
            json!({"items": [{"externalId": "e", "input": input, "metadata": null}]}),
        )
    };
    assert_eq!(
        repeat(json!({"n": 1.0, "q": "GrÜße"})).await.ok()["items"][0],
        added[0]
    );
    let conflict = json!([{"index": 0, "externalId": "e", "existingItemId": added[0]["id"], "reason": "payload_mismatch"}]);
    assert_eq!(
        repeat(json!("other")).await.json()["details"]["conflicts"],
        conflict
    );

    server
        .done(
            "DELETE /datasets/ours/items",
            json!({"id": each(&added, "id")}),
        )
        .await;
    assert_eq!(server.read("/datasets/ours").await["version"], 2);
    assert_eq!(
        server.read("/datasets/ours/items").await["items"],
        json!([])
    );
    let recorded = server
        .done("POST /datasets/ours/versions", json!({"version": 9}))
        .await;
    assert_eq!(
        server.read("/datasets/ours/versions").await["versions"][0],
        recorded
    );
}

#[tokio::test]
async fn two_experiments_are_compared_item_by_item() {
    let server = Server::start().await;
    for experiment in ["old", "new"] {
        server
            .done(&format!("PUT /experiments/{experiment}"), json!({}))
            .await;
    }
    for (experiment, item, attempt, output, score) in [
        ("old", "i1", 0, "same", 0.5),
        ("old", "i2", 0, "worse", 0.0),
        ("new", "i1", 0, "same", 0.5),
        ("new", "i2", 0, "flaky", 0.25),
        ("new", "i2", 1, "better", 1.0),
        ("new", "i3", 0, "added", 0.75),
    ] {
        server
            .done(
                &format!("POST /experiments/{experiment}/results"),
                json!({"itemId": item, "attempt": attempt, "output": output}),
            )
            .await;
        server
            .done(
                "POST /scores",
                json!({"scorerId": "s", "runId": experiment, "entityId": item, "score": score}),
            )
            .await;
    }
    let comparison = server.read("/experiments/old/comparison/new").await;
    let brief = |item: &Value| {
        json!([
            item["itemId"],
            item["a"]["output"],
            item["b"]["output"],
            item["outputChanged"],
            item["scores"][0]["change"]
        ])
    };
    assert_eq!(
        Value::from_iter(comparison["items"].as_array().unwrap().iter().map(brief)),
        json!([
            ["i1", "same", "same", false, 0.0],
            ["i2", "worse", "better", true, 1.0],
            ["i3", null, "added", true, null]
        ])
    );
    assert_eq!(
        comparison["averages"],
        json!([{"scorerId": "s", "a": 0.25, "b": 0.75, "change": 0.5}])
    );
    let last = server
        .read("/experiments/old/comparison/new?perPage=2&page=1")
        .await;
    assert_eq!(
        (each(&last["items"], "itemId"), &last["pagination"]["total"]),
        (vec!["i3".to_owned()], &json!(3))
    );
    server
        .look("/experiments/old/comparison/none")
        .await
        .assert_refused(404, "no-such-record");
}

#[tokio::test]
async fn clearing_a_domain_leaves_the_others() {
    let server = Server::start().await;
    server.done("PUT /threads/t", owned()).await;
    server
        .done("POST /messages", messages([message("m", "t", "")]))
        .await;
    server
        .done("PUT /workflows/w/runs/r", run_in("running"))
        .await;
    server
        .done("DELETE /state/domains/memory", Value::Null)
        .await;
    assert_eq!(server.read("/threads/t/messages").await["total"], 0);
    assert_eq!(server.look("/threads/t").await.status, 404);
    assert_eq!(server.read("/workflow-runs").await["total"], 1);
    server
        .done("DELETE /state/domains/workflows", Value::Null)
        .await;
    assert_eq!(server.read("/workflow-runs").await["total"], 0);
}
