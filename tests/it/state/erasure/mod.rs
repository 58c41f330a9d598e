//! An erasure leaves nothing of its subject, in any table or file, and everything of the others.

mod people;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use url::Url;

use super::client::each;
use crate::harness::logs::{in_span, logs_of, record};
use crate::harness::otlp::{Export, Span, of_service, span, text, trace_id};
use crate::harness::wheels::LTS_25_8;
use crate::harness::{Engine, Server, Setup, Shards, eventually, until};
use people::{ADA, BOB, Person, prompt, save_both, spans_of_both, traced_logs_of_both};

/// Files come and go during the search.
pub fn files_with(dir: &Path, marker: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files_with(&entry.path(), marker));
        } else if let Ok(bytes) = fs::read(entry.path())
            && memchr::memmem::find(&bytes, marker.as_bytes()).is_some()
        {
            found.push(entry.path());
        }
    }
    found
}

/// With tombstones and superseded rows, and the texts of mutations.
async fn tables_with(database: &Url, marker: &str) -> Vec<String> {
    let sql = async |query: &str| Engine::sql(database, query).await.unwrap();
    let tables = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree'";
    let mutations = "(SELECT command FROM system.mutations WHERE database = currentDatabase())";
    let tables = sql(tables).await;
    let searches = Vec::from_iter(tables.lines().chain([mutations]).map(|table| {
        format!("SELECT DISTINCT '{table}' FROM {table} WHERE position(toString(tuple(*)), '{marker}') > 0")
    }));
    let found = sql(&searches.join(" UNION ALL ")).await;
    let mut found = Vec::from_iter(
        found
            .lines()
            .map(|it| it.trim_end_matches("_local").to_owned()),
    );
    found.sort();
    found
}

pub fn admin(server: &Server) -> Url {
    let passwords = fs::read(server.setup.data_dir().join("passwords.json")).unwrap();
    let passwords: Value = serde_json::from_slice(&passwords).unwrap();
    let url = server.endpoints["clickhouse"]["url"].as_str().unwrap();
    let mut url = Url::parse(&format!("{url}/spanhouse")).unwrap();
    url.set_username("admin").unwrap();
    url.set_password(passwords["admin"].as_str()).unwrap();
    url
}

/// Returns the erasure's path.
async fn begin(server: &Server, subject: Value) -> String {
    let reply = server.ask("POST /erasures", subject).await;
    assert_eq!(
        (reply.status, &reply.json()["stage"]),
        (202, &json!("records")),
        "{reply:?}"
    );
    format!("/erasures/{}", reply.json()["id"].as_str().unwrap())
}

async fn finished(server: &Server, path: &str) -> Value {
    until("the erasure to finish", async || {
        let erasure = server.read(path).await;
        assert_eq!(erasure["error"], Value::Null);
        (erasure["stage"] == "done").then_some(erasure)
    })
    .await
}

fn all_of_one_person() -> Value {
    json!({
        "traces": 3, "spans": 4, "logs": 3, "metrics": 2, "scoreEvents": 1, "feedback": 1, "scores": 1,
        "threads": 1, "messages": 1, "resources": 1, "observations": 1, "vectors": 1, "workflowRuns": 2,
        "threadStates": 1, "notifications": 1,
    })
}

/// These reads also fill the server's caches.
async fn assert_shown(server: &Server, person: &Person, is_shown: bool) {
    let (user, thread, id) = (person.user(), person.thread(), person.trace);
    for path in [
        format!("/threads/{thread}"),
        format!("/messages/kept-{id}"),
        format!("/resources/{user}"),
        format!("/observational-memory?resourceId={user}"),
        format!("/workflows/w/runs/large-{id}"),
        format!("/scores/{id}"),
        format!("/collections/threadStates/{thread}"),
        format!("/traces/{}", trace_id(id + 2)),
    ] {
        assert_eq!(
            server.look(&path).await.status,
            if is_shown { 200 } else { 404 },
            "{path}"
        );
    }
    let history = server.look(&format!("/threads/{thread}/messages")).await;
    let search = json!({"embedding": [1, 0], "topK": 5});
    let matches = server.ask("POST /vector-indexes/i/query", search).await;
    assert_eq!(matches.status, 200, "{matches:?}");
    for reply in [history, matches] {
        assert_eq!(reply.text.contains(person.marker), is_shown, "{reply:?}");
    }
    let spans = format!("{:?}", server.spans(id).await);
    assert_eq!(
        spans.contains(&format!("{}{}", prompt(), person.marker)),
        is_shown
    );
}

/// One request of each signal that ClickHouse refuses, with an item of each person.
async fn set_aside(server: &Server) {
    for table in ["span_rows", "log_rows"] {
        let picky = format!("ALTER TABLE {table} ADD CONSTRAINT picky CHECK service != 'refused'");
        Engine::sql(&admin(server), &picky).await.unwrap();
    }
    let named = |it: &Person| Span {
        attributes: vec![text("enduser.id", it.user())],
        ..span(it.trace + 3, 1)
    };
    let resource_spans = vec![of_service("refused", vec![named(&ADA), named(&BOB)])];
    server.send(&Export { resource_spans }).await;
    let traced = |it: &Person| in_span(it.trace + 3, 1, record(3, it.marker));
    server
        .send_logs(&logs_of("refused", [traced(&ADA), traced(&BOB)]))
        .await;
}

#[tokio::test]
async fn an_erasure_that_is_killed_finishes_and_leaves_nothing() {
    // Nothing leaves a journal until a read needs it.
    let mut server = Setup::embedded().set("batch_interval", "1h").start().await;
    let dir = server.setup.data_dir();
    ADA.save_thread(&server).await;
    BOB.save_thread(&server).await;
    let superseded = dir.join("journal/state/default/old.superseded");
    fs::copy(
        &files_with(&dir.join("journal/state"), ADA.marker)[0],
        &superseded,
    )
    .unwrap();
    fs::write(dir.join("journal/spans/1.32.damaged"), ADA.marker).unwrap();
    save_both(&server).await;
    set_aside(&server).await;
    server
        .try_sql(&format!("SELECT {}", ADA.marker))
        .await
        .unwrap_err();
    assert_shown(&server, &ADA, true).await;
    eventually("a summary with her span's name", async || {
        let holders = tables_with(&admin(&server), ADA.marker).await;
        holders.contains(&"bucket_summaries".to_owned())
    })
    .await;
    let holders = files_with(&dir, ADA.marker);
    for place in ["set-aside", "clickhouse/engine.log", "clickhouse/store"] {
        assert!(
            holders.iter().any(|it| it.starts_with(dir.join(place))),
            "{place}"
        );
    }

    let path = begin(&server, json!({"userId": ADA.user()})).await;
    for stage in ["records", "files"] {
        eventually(stage, async || {
            let erasure = server.read(&path).await;
            assert_eq!(erasure["error"], Value::Null);
            erasure["removed"] != json!({}) && (stage == "records" || erasure["stage"] == stage)
        })
        .await;
        server.crash_and_restart().await;
    }
    let erasure = finished(&server, &path).await;
    let mut expected = all_of_one_person();
    (expected["setAsideItems"], expected["damagedFiles"]) = (2.into(), 1.into());
    assert_eq!(erasure["removed"], expected);
    assert!(
        erasure["notReached"][0]
            .as_str()
            .unwrap()
            .contains("Backups")
    );
    assert_eq!(files_with(&dir, ADA.marker), [] as [PathBuf; 0]);
    assert_eq!(
        tables_with(&admin(&server), ADA.marker).await,
        [] as [String; 0]
    );
    assert_eq!(
        server
            .sql("SELECT count() FROM model_call_rows FINAL")
            .await,
        "1"
    );

    server.send(&spans_of_both()).await;
    server.send_logs(&traced_logs_of_both()).await;
    ADA.save_events(&server).await;
    assert_eq!(files_with(&dir, ADA.marker), [] as [PathBuf; 0]);

    assert_shown(&server, &ADA, false).await;
    assert_shown(&server, &BOB, true).await;
    assert!(files_with(&dir, BOB.marker).contains(&superseded));
    for table in ["span_rows", "log_rows"] {
        let lenient = format!("ALTER TABLE {table} DROP CONSTRAINT picky");
        Engine::sql(&admin(&server), &lenient).await.unwrap();
    }
    server.cli(&["replay"]).await;
    assert_eq!(server.spans(BOB.trace + 3).await.len(), 1);
    // His record of the request that was sent again shows once.
    assert_eq!(server.log_bodies("").await, [BOB.marker; 4]);
    assert_eq!(
        tables_with(&admin(&server), ADA.marker).await,
        [] as [String; 0]
    );
}

#[tokio::test]
async fn a_user_is_erased_on_the_oldest_version() {
    check_user_is_erased(LTS_25_8.setup()).await;
}

#[tokio::test]
async fn a_user_is_erased_on_two_shards() {
    check_user_is_erased(Shards::shared().await.setup()).await;
}

async fn check_user_is_erased(setup: Setup) {
    let server = setup.start().await;
    ADA.save_thread(&server).await;
    BOB.save_thread(&server).await;
    save_both(&server).await;
    assert_shown(&server, &ADA, true).await;
    let printed = server
        .cli(&["erase", "--user", &ADA.user(), "--json"])
        .await;
    let erasure: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(erasure["removed"], all_of_one_person());
    for database in setup.shards.iter().chain(&setup.clickhouse) {
        assert_eq!(tables_with(database, ADA.marker).await, [] as [String; 0]);
    }
    assert_shown(&server, &ADA, false).await;
    assert_shown(&server, &BOB, true).await;
}

#[tokio::test]
async fn a_thread_and_traces_are_erased_across_backends() {
    let other = Engine::shared().await.new_database();
    let config = format!(
        "[backends]\nother = '{other}'\n[domains]\nmemory = 'other'\nobservability = 'other'\nharness = 'off'"
    );
    let server = Setup::shared().await.config(&config).start().await;
    for (body, field) in [
        (json!({}), "body"),
        (json!({"userId": "u", "threadId": "t"}), "body"),
        (json!({"userId": ""}), "userId"),
        (json!({"userId": "u", "user": "u"}), "user"),
        (json!({"traceIds": []}), "traceIds"),
        (json!({"traceIds": [trace_id(1), "typo"]}), "traceIds[1]"),
    ] {
        let reply = server.ask("POST /erasures", body).await;
        assert_eq!(
            (reply.status, &reply.json()["field"]),
            (400, &json!(field)),
            "{reply:?}"
        );
    }
    server
        .look("/erasures/unknown")
        .await
        .assert_refused(404, "no-such-record");
    ADA.save_thread(&server).await;
    BOB.save_thread(&server).await;
    save_both(&server).await;

    let of_thread = begin(&server, json!({"threadId": ADA.thread()})).await;
    let of_traces = begin(&server, json!({"traceIds": [trace_id(BOB.trace)]})).await;
    let erasure = finished(&server, &of_thread).await;
    assert_eq!(
        erasure["removed"],
        json!({
            "traces": 1, "spans": 1, "threads": 1, "messages": 1, "vectors": 1, "workflowRuns": 1,
            "threadStates": 1,
        })
    );
    assert!(erasure["notReached"].to_string().contains("off: harness"));
    assert_eq!(
        finished(&server, &of_traces).await["removed"],
        json!({"traces": 2, "spans": 3, "logs": 2, "metrics": 1, "scoreEvents": 1, "feedback": 1, "scores": 1})
    );
    for database in [&other, server.setup.clickhouse.as_ref().unwrap()] {
        assert_eq!(
            tables_with(database, &ADA.thread()).await,
            [] as [String; 0]
        );
    }
    assert_eq!(
        each(&server.read("/threads").await["threads"], "id"),
        [BOB.thread()]
    );
    server.read(&format!("/resources/{}", ADA.user())).await;
    assert_eq!(server.spans(ADA.trace).await.len(), 2);
}

#[tokio::test]
async fn a_deleted_trace_leaves_the_tables_of_logs_and_metrics() {
    let server = Server::start().await;
    server.send_logs(&traced_logs_of_both()).await;
    for person in [ADA, BOB] {
        person.save_events(&server).await;
    }
    let traces =
        "SELECT DISTINCT trace_id FROM merge('^(log_rows|log_index|metric_rows)$') ORDER BY 1";
    let both = format!("{}\n{}", trace_id(ADA.trace), trace_id(BOB.trace));
    server.read("/mastra/events/logs").await;
    server.read("/mastra/events/metrics").await;
    assert_eq!(server.sql(traces).await, both);
    server
        .done(
            &format!("DELETE /traces/{}", trace_id(ADA.trace)),
            Value::Null,
        )
        .await;
    eventually("the purge", async || {
        server.sql(traces).await == trace_id(BOB.trace)
    })
    .await;
}
