//! Setting a cluster up, growing it, and refusing what would damage its data.

use std::process::Command;

use reqwest::Method;
use spanhouse::internal::{replicated_settings, replicated_statements};

use super::{assert_all_there, rows, write};
use crate::harness::otlp::trace_id;
use crate::harness::{Engine, Server, Setup, Shards, eventually, run};

async fn assert_refused(setup: Setup, cause: &str) {
    let log = setup.try_start().await.err().expect(cause);
    assert!(log.contains(cause), "{log}");
    let password = setup.clickhouse.as_ref().and_then(url::Url::password);
    assert!(!log.contains(password.unwrap()), "{log}");
}

#[tokio::test]
async fn urls_that_do_not_fit_the_database_are_refused_and_change_nothing() {
    let shards = Shards::shared().await;
    let [a, b] = shards.new_database();
    let with = |urls: String| Setup::external(a.clone()).urls(urls);
    for (urls, cause) in [
        (
            format!("{a},{b}?cluster=other"),
            "not in ClickHouse's remote_servers",
        ),
        (format!("{a},{b}?cluster=twins"), "add replicated=true"),
        (
            format!("{a}?cluster=twins&replicated=true"),
            "internal_replication",
        ),
        (
            format!("{a}?cluster=uneven&replicated=true"),
            "give every shard two replicas",
        ),
        // This one has no Keeper.
        (
            format!("{a}?cluster=main&replicated=true"),
            "cannot hold spanhouse's tables",
        ),
        (format!("{a}?cluster=main"), "the URLs lead to 1 of them"),
        (
            format!("{a},{a}?cluster=main"),
            "the URLs lead to 1 of them",
        ),
    ] {
        assert_refused(with(urls), cause).await;
    }
    assert_eq!(Engine::sql(&a, "SHOW TABLES").await.unwrap(), "");

    let server = Setup::cluster(vec![a.clone(), b.clone()]).start().await;
    let tables = server.sql("SHOW TABLES").await;
    for (urls, cause) in [
        (format!("{a}"), "is spread over a cluster"),
        (format!("{a},{b}"), "do not share the database"),
        (
            format!("{a}?cluster=main&replicated=true"),
            "replicated=false",
        ),
    ] {
        assert_refused(with(urls), cause).await;
    }
    assert_eq!(server.sql("SHOW TABLES").await, tables);

    let [a, b] = shards.new_database();
    let single = Setup::external(b.clone()).start().await;
    let tables = single.sql("SHOW TABLES").await;
    assert_refused(Setup::cluster(vec![a, b]), "was made for one server").await;
    assert_eq!(single.sql("SHOW TABLES").await, tables);
}

#[tokio::test]
async fn servers_are_told_apart_though_on_cluster_gave_their_database_one_uuid() {
    let shards = Shards::shared().await;
    let made_on_cluster = async || {
        let [a, b] = shards.new_database();
        let (name, uuid) = (&a.path()[1..], uuid::Uuid::new_v4());
        for shard in &shards.0 {
            let create = format!("CREATE DATABASE {name} UUID '{uuid}' ENGINE = Atomic");
            Engine::sql(&shard.url("system"), &create).await.unwrap();
        }
        [a, b]
    };
    let server = Setup::cluster(made_on_cluster().await.into()).start().await;
    write(&server, 1..=10, "whole").await;
    assert_all_there(&server, 10, 10, "whole").await;

    let [a, b] = made_on_cluster().await;
    let unsharded = Setup::external(a.clone()).urls(format!("{a},{b}"));
    assert_refused(unsharded, "do not share the database").await;
}

#[tokio::test]
async fn an_added_shard_takes_new_traces_and_no_state_and_cannot_be_taken_away() {
    let mut shards = Shards::own().await;
    shards.resize(1).await;
    let mut server = shards.setup().start().await;
    write(&server, 1..=20, "old").await;
    assert_all_there(&server, 20, 20, "old").await;

    // The server runs on, and finds that the new shard lacks the tables.
    shards.resize(2).await;
    eventually("a read of both shards", async || {
        server.get("/api/v1/threads").await.status() == 200
    })
    .await;
    write(&server, 21..=40, "new").await;
    for number in 1..=20 {
        let patch = serde_json::json!({"title": "new"});
        server
            .done(&format!("PATCH /threads/{number}"), patch)
            .await;
    }
    assert_all_there(&server, 40, 40, "new").await;
    assert!(rows(&server, "span_rows").await[1] > 0);
    assert_eq!(rows(&server, "thread_rows").await[1], 0);

    // Some of these tombstones land on another shard than their spans.
    for number in 1..=10 {
        let path = format!("/api/v1/traces/{}", trace_id(number));
        let deleted = server.request(Method::DELETE, &path).send().await;
        assert_eq!(deleted.unwrap().status(), 204);
        assert_eq!(server.spans(number).await, []);
    }
    assert!(rows(&server, "deleted_traces").await[1] > 0);
    let traces = server.sql("SELECT uniqExact(trace_id) FROM spans").await;
    assert_eq!(traces, "30");

    server.process.kill();
    shards.resize(1).await;
    assert_refused(server.setup.clone(), "shards can only be added").await;
}

#[tokio::test]
async fn the_manuals_script_moves_a_database_to_a_cluster() {
    let mut old = Server::start().await;
    write(&old, 1..=20, "old").await;
    assert!(old.process.terminate().await.success());
    let new = Setup::sharded().await.start().await;

    let manual = include_str!("../../../docs/cluster.md");
    let (_, script) = manual.split_once("```bash\n").unwrap();
    let (script, _) = script.split_once("```").unwrap();
    let script = format!("spanhouse() {{ \"$0\" \"$@\"; }}\n{script}");
    let mut target = new.setup.shards[0].clone();
    target.set_query(Some(&format!(
        "database={}",
        &new.setup.shards[0].path()[1..]
    )));
    target.set_path("");
    let source = old.setup.clickhouse.as_ref().unwrap();
    for _ in 0..2 {
        let mut shell = Command::new("bash");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_spanhouse")]);
        shell.env("SPANHOUSE_CLICKHOUSE_URL", source.as_str());
        shell.env("NEW", target.as_str()).env("no_proxy", "*");
        let copied = run(shell).await;
        assert!(copied.status.success(), "{copied:?}");
    }
    assert_all_there(&new, 20, 20, "old").await;
    write(&new, 1..=25, "new").await;
    assert_all_there(&new, 25, 25, "new").await;
}

/// The engine can run neither `ON CLUSTER` nor Replicated tables.
#[tokio::test]
async fn clickhouse_parses_the_ddl_for_replicas_and_knows_its_settings() {
    let system = Engine::shared().await.url("system");
    let known = "SELECT name FROM merge_tree_settings WHERE NOT is_obsolete";
    let known = Engine::sql(&system, known).await.unwrap();
    let mut replicated_tables = 0;
    for statement in replicated_statements() {
        let hex = hex::encode(&statement);
        let parse = format!("SELECT formatQuerySingleLine(unhex('{hex}')) FORMAT TSVRaw");
        let parsed = Engine::sql(&system, &parse).await.unwrap();
        assert!(parsed.contains(" ON CLUSTER main "), "{parsed}");
        let Some((_, engine)) = parsed.split_once(" ENGINE = Replicated") else {
            assert!(!parsed.contains("MergeTree"), "{parsed}");
            continue;
        };
        replicated_tables += 1;
        let (_, settings) = engine.split_once(" SETTINGS ").unwrap();
        let (settings, _) = settings.split_once(" COMMENT ").unwrap();
        for (name, _) in settings.split(", ").filter_map(|it| it.split_once(" = ")) {
            assert!(known.lines().any(|known| known == name), "{name}");
        }
    }
    assert!(replicated_tables > 20);
    for (name, value) in replicated_settings() {
        let set = format!("SELECT 1 SETTINGS {name} = '{value}'");
        Engine::sql(&system, &set).await.unwrap();
    }
}
