//! A wall clock that steps back, by libfaketime. The embedded ClickHouse keeps the true time.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::hurried;
use super::load::Load;
use crate::harness::otlp::{Span, export, span, trace_id};
use crate::harness::{Server, Setup};

/// Unless `FAKETIME_LIBRARY` names another. The dynamic linker fills `$LIB` in.
const LIBRARY: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

pub struct Clock(PathBuf);

impl Clock {
    /// Servers of the returned setup read this clock.
    pub fn install(setup: Setup) -> (Self, Setup) {
        let file = setup.data_dir().with_extension("clock");
        fs::write(&file, "+0").unwrap();
        let library = std::env::var("FAKETIME_LIBRARY").unwrap_or(LIBRARY.into());
        let setup = setup
            .env("LD_PRELOAD", library)
            .env("FAKETIME_TIMESTAMP_FILE", file.display())
            .env("FAKETIME_NO_CACHE", 1)
            .env("FAKETIME_DONT_FAKE_MONOTONIC", 1);
        (Self(file), setup)
    }

    /// To so many days from the true time.
    pub async fn set(&self, server: &Server, days: i64) {
        let draft = self.0.with_extension("draft");
        fs::write(&draft, format!("{days:+}d")).unwrap();
        fs::rename(draft, &self.0).unwrap();
        let resource = server.done("PATCH /resources/clock", json!({})).await;
        let seen: chrono::DateTime<chrono::Utc> =
            resource["updatedAt"].as_str().unwrap().parse().unwrap();
        let hours = (seen - chrono::Utc::now()).num_hours();
        // A record's own time may refuse to go back, so it is deleted for the next look.
        server.done("DELETE /resources/clock", Value::Null).await;
        assert!(
            (hours - days * 24).abs() <= 1,
            "this test needs libfaketime"
        );
    }
}

#[tokio::test]
async fn no_write_is_lost_when_the_clock_steps_back_under_load() {
    let (clock, setup) = Clock::install(hurried(Setup::shared().await));
    let mut server = setup.start().await;
    // From the future, since ClickHouse forgets idempotency keys a day after their time.
    clock.set(&server, 3).await;
    let load = Load::start(&server).await;
    for days in [2, 1, 0] {
        load.acknowledge_more(15).await;
        clock.set(&server, days).await;
        load.acknowledge_more(15).await;
        if days == 1 {
            load.crash(&mut server).await;
        }
    }
    load.stop_and_find_each_once(&server).await;
}

#[tokio::test]
async fn the_later_write_wins_although_its_clock_is_earlier() {
    let (clock, setup) = Clock::install(Setup::shared().await);
    let mut server = setup.start().await;
    let named = |name: &str| {
        let name = name.into();
        export([Span { name, ..span(1, 1) }])
    };
    let key = json!({"traceId": trace_id(2), "spanId": "0000000000000001"});
    let mastra = |name: &str, mut span: Value| {
        span["name"] = name.into();
        json!({"spans": [span]})
    };
    let mut whole = key.clone();
    whole["spanType"] = "generic".into();
    whole["startedAt"] = "2026-01-01T00:00:00Z".into();
    let thread = |title: &str| json!({"resourceId": "r", "title": title});

    server.send(&named("first")).await;
    server
        .done("POST /mastra/spans", mastra("first", whole))
        .await;
    server.done("PUT /threads/t", thread("first")).await;
    server.done("PUT /threads/gone", thread("first")).await;

    clock.set(&server, -1).await;
    server.send(&named("second")).await;
    server.done("PUT /threads/t", thread("second")).await;
    assert_eq!(server.spans(1).await[0].name, "second");
    assert_eq!(server.read("/threads/t").await["title"], "second");

    clock.set(&server, -2).await;
    server.crash_and_restart().await;
    server
        .done("PATCH /mastra/spans", mastra("third", key))
        .await;
    server.done("PUT /threads/t", thread("third")).await;
    server.done("DELETE /threads/gone", Value::Null).await;
    server.spans_stored().await;
    server.state_stored().await;
    let names = "SELECT name FROM spans ORDER BY trace_id";
    assert_eq!(server.sql(names).await, "second\nthird");
    assert_eq!(
        server.sql("SELECT id, title FROM threads").await,
        "t\tthird"
    );
}
