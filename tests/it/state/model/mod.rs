//! Random operations on every domain, against plain lists of JSON records that follow Mastra's
//! rules. `SEED=7 cargo test model` tries other operations.

mod datasets;
mod experiments;
mod memory;
mod scores;
mod workflows;

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::client::{Reply, encoded};
use crate::harness::{Server, Setup};

const OPERATIONS: usize = 500;
/// These must be equal. In a record, the server may add what the model leaves out.
const PAYLOADS: [&str; 7] = [
    "metadata", "content", "snapshot", "input", "output", "graph", "result",
];

/// Each list is in the order of first writes.
#[derive(Default)]
struct Model {
    threads: Vec<Value>,
    messages: Vec<Value>,
    resources: Vec<Value>,
    runs: Vec<Value>,
    definitions: Vec<Value>,
    scores: Vec<Value>,
    evals: Vec<Value>,
    datasets: Vec<Value>,
    items: Vec<Value>,
    purges: Vec<Value>,
    experiments: Vec<Value>,
    results: Vec<Value>,
}

struct World {
    server: Server,
    model: Model,
    rng: Rng,
    /// The next write meets a kill -9, and is sent again.
    crash_due: bool,
    writes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    MergesStopped,
    MergesForced,
    Crashes,
}

fn fits(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(expected)) => {
            expected
                .iter()
                .all(|(key, expected)| match PAYLOADS.contains(&key.as_str()) {
                    true => actual[key] == *expected,
                    false => fits(&actual[key], expected),
                })
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| fits(a, e))
        }
        _ => actual == expected,
    }
}

#[track_caller]
fn assert_fits(what: &str, actual: &Value, expected: &Value) {
    assert!(
        fits(actual, expected),
        "{what}\nserver: {actual}\nmodel:  {expected}"
    );
}

fn merged(base: &Value, added: &Value) -> Value {
    let mut members = base.as_object().cloned().unwrap_or_default();
    members.extend(added.as_object().cloned().unwrap_or_default());
    Value::Object(members)
}

fn matching(records: &[Value], filter: &Value) -> Vec<Value> {
    records
        .iter()
        .filter(|record| fits(record, filter))
        .cloned()
        .collect()
}

fn find(records: &[Value], key: &Value) -> Option<Value> {
    matching(records, key).pop()
}

/// A record that is replaced keeps its place.
fn upsert(records: &mut Vec<Value>, key: &Value, record: Value) {
    match records.iter_mut().find(|old| fits(old, key)) {
        Some(old) => *old = record,
        None => records.push(record),
    }
}

fn remove(records: &mut Vec<Value>, filter: &Value) {
    records.retain(|record| !fits(record, filter));
}

fn sorted(mut records: Vec<Value>, field: &str, descending: bool) -> Vec<Value> {
    records.sort_by_key(|record| record[field].as_str().map(str::to_owned));
    if descending {
        records.reverse();
    }
    records
}

fn text(value: &Value) -> String {
    encoded(value.as_str().unwrap())
}

fn query(filter: &Value) -> String {
    let pairs = filter.as_object().unwrap().iter();
    pairs
        .map(|(name, value)| format!("{name}={}&", text(value)))
        .collect()
}

impl World {
    fn pick(&mut self, choices: &[&str]) -> Value {
        json!(choices[self.rng.usize(..choices.len())])
    }

    fn id(&mut self, prefix: &str, count: usize) -> Value {
        json!(format!("{prefix}'/名\\{}", self.rng.usize(..count)))
    }

    /// Few enough that many are equal.
    fn time(&mut self) -> Value {
        json!(super::client::instant(self.rng.u32(..30)))
    }

    fn payload(&mut self) -> Value {
        let values = [json!(1), json!("1"), json!(null), json!(true)];
        let mut payload = json!({});
        for key in ["a", "b", "c"] {
            if self.rng.bool() {
                payload[key] = values[self.rng.usize(..values.len())].clone();
            }
        }
        payload
    }

    async fn write(&mut self, line: &str, body: &Value, status: u16) -> Value {
        self.writes += 1;
        let key = self.writes.to_string();
        let request = |server: &Server| server.call(line, body).header("idempotency-key", &key);
        if std::mem::take(&mut self.crash_due) {
            let first_try = tokio::spawn(Reply::try_of(request(&self.server)));
            // Picks the moment of the kill, from before the request is read to after its answer.
            tokio::time::sleep(Duration::from_millis(1 << self.rng.u32(..6))).await;
            self.server.crash_and_restart().await;
            first_try.await.unwrap().ok();
        }
        let reply = Reply::of(request(&self.server)).await;
        assert_eq!(reply.status, status, "{line} {body}: {}", reply.text);
        reply.json()
    }

    /// A write that answers with `expected`, or with 404 if there is none.
    async fn write_record(&mut self, line: &str, body: &Value, expected: Option<&Value>) -> Value {
        let reply = self
            .write(line, body, if expected.is_some() { 200 } else { 404 })
            .await;
        expected.inspect(|expected| assert_fits(line, &reply, expected));
        reply
    }

    async fn delete(&mut self, path: &str) {
        self.write(&format!("DELETE {path}"), &Value::Null, 204)
            .await;
    }

    async fn expect(&self, path: &str, expected: Option<Value>) {
        let reply = self.server.look(path).await;
        match expected {
            Some(expected) => assert_fits(path, &reply.ok(), &expected),
            None => reply.assert_refused(404, "no-such-record"),
        }
    }

    /// Checks a random page of a list. `path` ends in `?` or `&`.
    async fn expect_page(&mut self, path: &str, name: &str, records: Vec<Value>) {
        let (page, size) = (self.rng.usize(..2), self.rng.usize(1..6));
        let shown = Vec::from_iter(records.iter().skip(page * size).take(size));
        let has_more = records.len() > (page + 1) * size;
        let position =
            json!({"total": records.len(), "page": page, "perPage": size, "hasMore": has_more});
        let expected = match name {
            "threads" | "runs" | "definitions" => merged(&position, &json!({name: shown})),
            _ => json!({name: shown, "pagination": position}),
        };
        self.expect(&format!("{path}page={page}&perPage={size}"), Some(expected))
            .await;
    }

    /// Everything, through the API and through the SQL views.
    async fn audit(&self) {
        let model = &self.model;
        let all = async |path: &str, name: &str, records: Vec<Value>| {
            self.expect(
                &format!("{path}perPage=false&direction=ASC"),
                Some(json!({name: records})),
            )
            .await;
        };
        let by_time = |records: &[Value]| sorted(records.to_vec(), "createdAt", false);
        all("/threads?", "threads", by_time(&model.threads)).await;
        all(
            "/messages?resourceId=r0&",
            "messages",
            by_time(&matching(&model.messages, &json!({"resourceId": "r0"}))),
        )
        .await;
        all("/workflow-runs?", "runs", by_time(&model.runs)).await;
        all(
            "/workflow-definitions?",
            "definitions",
            model.definitions.clone(),
        )
        .await;
        all("/scores?", "scores", by_time(&model.scores)).await;
        all("/evals?", "evals", by_time(&model.evals)).await;
        all("/datasets?", "datasets", model.datasets.clone()).await;
        all("/experiments?", "experiments", model.experiments.clone()).await;
        self.server.state_stored().await;
        let current_items = matching(&model.items, &json!({"validTo": null, "isDeleted": false}));
        let versions = model
            .datasets
            .iter()
            .map(|dataset| dataset["version"].as_u64().unwrap());
        for (view, count) in [
            ("threads", model.threads.len()),
            ("messages", model.messages.len()),
            ("resources", model.resources.len()),
            ("workflow_runs", model.runs.len()),
            ("workflow_definitions", model.definitions.len()),
            ("scores", model.scores.len()),
            ("evals", model.evals.len()),
            ("datasets", model.datasets.len()),
            ("dataset_items", current_items.len()),
            ("dataset_item_history", model.items.len()),
            ("dataset_versions", versions.sum::<u64>() as usize),
            ("experiments", model.experiments.len()),
            ("experiment_results", model.results.len()),
        ] {
            let rows = self.server.sql(&format!("SELECT * FROM {view}")).await;
            assert_eq!(rows.lines().count(), count, "{view}");
        }
    }
}

async fn run(trial: Trial, setup: Setup, operations: usize) {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()) * 3 + trial as u64;
    let mut world = World {
        server: setup.start().await,
        model: Model::default(),
        rng: Rng::with_seed(seed),
        crash_due: false,
        writes: 0,
    };
    if trial == Trial::MergesStopped {
        world.server.on_every_table("SYSTEM STOP MERGES {}").await;
    }
    for step in 1..=operations {
        match world.rng.u8(..20) {
            0..8 => world.memory_step().await,
            8..11 => world.workflow_step().await,
            11..13 => world.score_step().await,
            13..17 => world.dataset_step().await,
            _ => world.experiment_step().await,
        }
        world.crash_due |= trial == Trial::Crashes && step % 40 == 0;
        if trial == Trial::MergesForced && step % 50 == 0 {
            world.server.on_every_table("OPTIMIZE TABLE {} FINAL").await;
        }
        if step % (operations / 2) == 0 {
            world.audit().await;
        }
    }
}

#[tokio::test]
async fn agrees_with_merges_stopped() {
    // So small that nearly every read goes to ClickHouse, and the key filter is built many times.
    run(
        Trial::MergesStopped,
        Setup::shared().await.set("state_cache_size", "4 KiB"),
        OPERATIONS,
    )
    .await;
}

#[tokio::test]
async fn agrees_with_merges_forced() {
    run(Trial::MergesForced, Setup::shared().await, OPERATIONS).await;
}

#[tokio::test]
async fn agrees_across_kills() {
    run(Trial::Crashes, Setup::shared().await, OPERATIONS).await;
}

#[tokio::test]
async fn agrees_on_two_shards() {
    let setup = Setup::sharded().await.set("state_cache_size", "4 KiB");
    run(Trial::MergesStopped, setup, OPERATIONS / 2).await;
}

crate::on_other_versions!(agrees, |setup: Setup| {
    let setup = setup.set("state_cache_size", "4 KiB");
    run(Trial::MergesForced, setup, OPERATIONS / 3)
});
