//! The ClickHouse servers that people have: other versions, and users with few rights.
//!
//! More tests run on each version in the modules that call `on_other_versions!`.

use std::fs;

use prost::Message;

use crate::harness::otlp::{Export, PROTOBUF, export, span, spans_of};
use crate::harness::wheels::{self, LTS_25_8, LTS_26_3, NEWEST, TOO_OLD};
use crate::harness::{Engine, Server, Setup, spare_port};
use crate::on_other_versions;

on_other_versions!(recordings_come_back, check_recordings);
on_other_versions!(every_view_works_from_any_database, check_views);

#[tokio::test]
async fn recordings_come_back_on_the_embedded_version() {
    check_recordings(Setup::shared().await).await;
}

#[tokio::test]
async fn every_view_works_from_any_database_on_the_embedded_version() {
    check_views(Setup::shared().await).await;
}

#[tokio::test]
async fn every_view_works_from_any_database_on_two_shards() {
    check_views(Setup::sharded().await).await;
}

/// By id, by search and in SQL.
async fn check_recordings(setup: Setup) {
    let server = setup.start().await;
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/senders"));
    let mut checked = 0;
    for file in folder.unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let Some(sender) = name.strip_suffix("-traces.pb") else {
            continue;
        };
        check_recording(&server, sender, fs::read(file.path()).unwrap()).await;
        checked += 1;
    }
    assert!(checked >= 9);
}

async fn check_recording(server: &Server, sender: &str, body: Vec<u8>) {
    let resource_spans = Export::decode(&body[..]).unwrap().resource_spans;
    let scopes = resource_spans.into_iter().flat_map(|it| it.scope_spans);
    let mut sent = Vec::from_iter(scopes.flat_map(|scope| scope.spans));
    let reply = server.otlp_post(PROTOBUF).body(body).send().await.unwrap();
    assert_eq!(reply.status(), 200, "{sender}");

    let id = hex::encode(&sent[0].trace_id);
    sent.retain(|span| hex::encode(&span.trace_id) == id);
    let mut found = spans_of(server.traces_data(&id).await);
    for spans in [&mut sent, &mut found] {
        spans.sort_by(|a, b| a.span_id.cmp(&b.span_id));
    }
    assert_eq!(found, sent, "{sender}");

    let search = format!("/api/v1/traces?service={sender}");
    let page = server.json(&search).await["traces"].take();
    let mut traces = page.as_array().unwrap().iter();
    let listed = traces.find(|trace| trace["traceId"] == id).expect(sender);
    assert_eq!(listed["spanCount"], sent.len(), "{sender}");

    let count = format!("SELECT count() FROM spans WHERE trace_id = '{id}'");
    assert_eq!(server.sql(&count).await, sent.len().to_string());
}

async fn check_views(setup: Setup) {
    let server = setup.start().await;
    server.cli(&["demo"]).await;
    server.spans_stored().await;
    server.log_bodies("").await;
    server.state_stored().await;
    crate::pages::check_the_demo(&server).await;
    let mut elsewhere = setup.clickhouse.unwrap();
    let database = elsewhere.path()[1..].to_owned();
    elsewhere.set_path("system");

    let views = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View' \
         AND name != 'priced_model_calls'";
    let views = server.sql(views).await;
    let mut with_rows = 0;
    for view in views.lines() {
        let view = view.replace("_between", "_between(since = 0, until = 4000000000)");
        let all = |from: &str| format!("SELECT * FROM {from} FORMAT JSONCompactEachRow");
        let here = server.sql(&all(&view)).await;
        let there = Engine::sql(&elsewhere, &all(&format!("{database}.{view}"))).await;
        let there = there.unwrap_or_else(|error| panic!("{view}: {error}"));
        assert_eq!(here.lines().count(), there.lines().count(), "{view}");
        with_rows += usize::from(!there.is_empty());
    }
    assert!(with_rows >= 15, "only {with_rows} of these: {views}");
}

#[tokio::test]
async fn each_wheel_has_the_version_that_the_readme_names() {
    for wheel in [&LTS_25_8, &LTS_26_3, &NEWEST] {
        let mut url = wheel.setup().clickhouse.unwrap();
        url.set_path("system");
        let version = Engine::sql(&url, "SELECT version()").await.unwrap();
        assert!(version.starts_with(&format!("{}.", wheel.version)));
        assert!(include_str!("../../README.md").contains(wheel.version));
    }
}

#[tokio::test]
async fn a_version_that_is_too_old_is_refused_also_when_it_answers_only_later() {
    let port = spare_port();
    let setup = Setup::external(wheels::new_database(port));
    let mut waiting = setup.start().await;
    waiting.send(&export([span(1, 1)])).await;

    let _too_old = TOO_OLD.start(port);
    assert!(!waiting.process.ended().await.success());
    let at_the_start = setup.try_start().await.err().unwrap();
    for log in [waiting.process.log(), at_the_start] {
        assert!(log.contains("this is ClickHouse 24.8."), "{log}");
        assert!(log.contains("needs 25.8 or later"), "{log}");
    }

    let mut upgraded = setup.clone();
    upgraded.clickhouse = LTS_25_8.setup().clickhouse;
    assert_eq!(upgraded.start().await.spans(1).await.len(), 1);
}

#[tokio::test]
async fn too_few_rights_are_an_error_also_when_clickhouse_answers_only_later() {
    let mut engine = Engine::own().await;
    let passwords = fs::read(engine.data_dir().join("passwords.json")).unwrap();
    let passwords: serde_json::Value = serde_json::from_slice(&passwords).unwrap();
    let mut url = engine.url("spanhouse");
    url.set_username("reader").unwrap();
    url.set_password(passwords["reader"].as_str()).unwrap();
    let setup = Setup::external(url);
    let at_the_start = setup.try_start().await.err().unwrap();

    engine.kill();
    let mut waiting = setup.start().await;
    engine.start_again().await;
    assert!(!waiting.process.ended().await.success());
    for log in [waiting.process.log(), at_the_start] {
        assert!(log.contains("does not let this user"), "{log}");
    }
}
