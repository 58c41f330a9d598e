//! A purge must take an item's content off the disk.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::Reply;
use crate::harness::{Engine, Server, Setup, Shards, eventually};

/// Random, so that compression leaves it as it is, and a search of the files can find it.
fn secret() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..600).map(|_| rng.alphanumeric()).collect()
}

fn files_with_secret(dir: &Path) -> Vec<PathBuf> {
    let (secret, mut found) = (secret(), Vec::new());
    let pieces = [
        &secret[100..116],
        &secret[300..316],
        &secret[300..316].to_lowercase(),
    ];
    // Files come and go during the search.
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files_with_secret(&entry.path()));
        } else if let Ok(bytes) = std::fs::read(entry.path())
            && pieces
                .iter()
                .any(|piece| memchr::memmem::find(&bytes, piece.as_bytes()).is_some())
        {
            found.push(entry.path());
        }
    }
    found
}

/// Puts the secret in two versions of an item, in results, and in a remembered answer.
/// Returns the item's id.
async fn spread_secret(server: &Server) -> String {
    let secret = secret();
    let item = server
        .dataset_with("d", &[&secret, "harmless"])
        .await
        .remove(0);
    let patch = server.call(
        &format!("PATCH /datasets/d/items/{item}"),
        &json!({"groundTruth": secret, "note": secret}),
    );
    Reply::of(patch.header("idempotency-key", "k")).await.ok();
    for experiment in ["kept", "deleted"] {
        server
            .done(
                &format!("PUT /experiments/{experiment}"),
                json!({"datasetId": "d"}),
            )
            .await;
        let result = json!({"itemId": item, "input": secret, "output": secret, "comment": secret});
        server
            .done(&format!("PUT /experiments/{experiment}/results"), result)
            .await;
    }
    server.state_stored().await;
    server
        .done("DELETE /experiments/deleted", Value::Null)
        .await;
    // This one is still in the journal.
    server
        .done(
            "PUT /experiments/kept/results",
            json!({"itemId": item, "attempt": 1, "error": {"message": secret}}),
        )
        .await;
    item
}

async fn wait_until_purged(server: &Server, path: &str) {
    eventually("the purge to finish", async || {
        server.read(path).await["stage"] == "done"
    })
    .await;
    assert!(server.read(path).await["finishedAt"].is_string());
}

#[tokio::test]
async fn a_purge_leaves_the_disk_even_across_a_kill() {
    let mut server = Setup::embedded().start().await;
    let (item, dir) = (spread_secret(&server).await, server.setup.data_dir());
    let holders = files_with_secret(&dir);
    let in_journal = holders
        .iter()
        .filter(|path| path.starts_with(dir.join("journal")))
        .count();
    assert!(
        in_journal > 0 && holders.len() >= in_journal + 3,
        "{holders:?}"
    );

    std::fs::write(dir.join("journal/state/default/1.32.damaged"), secret()).unwrap();

    let purge = format!("/datasets/d/items/{item}/purge");
    assert_eq!(
        server.done(&format!("POST {purge}"), Value::Null).await["stage"],
        "journal"
    );
    server.crash_and_restart().await;
    server
        .done(
            "PUT /experiments/kept/results",
            json!({"itemId": item, "attempt": 2, "output": secret()}),
        )
        .await;
    wait_until_purged(&server, &purge).await;
    assert_eq!(files_with_secret(&dir), [] as [PathBuf; 0]);

    let history = server.read(&format!("/dataset-items/{item}/history")).await["items"].take();
    let results = server.read("/experiments/kept/results").await["results"].take();
    let (history, results) = (history.as_array().unwrap(), results.as_array().unwrap());
    assert_eq!((history.len(), results.len()), (2, 3));
    for record in history.iter().chain(results) {
        assert_eq!(
            (record.get("input"), &record["metadata"]["__purged"]),
            (Some(&json!(null)), &json!(true))
        );
    }
    assert_eq!(
        server.read("/datasets/d/items?search=HARM").await["pagination"]["total"],
        1
    );
    server
        .ask(
            &format!("PATCH /datasets/d/items/{item}"),
            json!({"input": 1}),
        )
        .await
        .assert_refused(409, "item-purged");
}

#[tokio::test]
async fn a_purge_reaches_experiments_on_another_backend() {
    let other = Engine::shared().await.new_database();
    let config = format!("[backends]\nother = '{other}'\n[domains]\nexperiments = 'other'");
    let server = Setup::shared().await.config(&config).start().await;
    let item = spread_secret(&server).await;
    let holding = format!(
        "SELECT count() FROM experiment_result_rows WHERE toString(tuple(*)) LIKE '%{}%'",
        secret()
    );
    assert_ne!(Engine::sql(&other, &holding).await.unwrap(), "0");
    let purge = format!("/datasets/d/items/{item}/purge");
    server.done(&format!("POST {purge}"), Value::Null).await;
    wait_until_purged(&server, &purge).await;
    assert_eq!(Engine::sql(&other, &holding).await.unwrap(), "0");
    assert_eq!(
        files_with_secret(&server.setup.data_dir()),
        [] as [PathBuf; 0]
    );
    assert_eq!(
        server.read("/experiments/kept/results").await["pagination"]["total"],
        2
    );
}

#[tokio::test]
async fn a_purge_leaves_the_disks_of_two_shards() {
    let shards = Shards::shared().await;
    let server = shards.setup().start().await;
    let item = spread_secret(&server).await;
    // Results lie by their experiment, so these reach both shards.
    for number in 0..8 {
        let experiment = format!("/experiments/{number}");
        server
            .done(&format!("PUT {experiment}"), json!({"datasetId": "d"}))
            .await;
        let result = json!({"itemId": item, "output": secret()});
        server
            .done(&format!("PUT {experiment}/results"), result)
            .await;
    }
    server.state_stored().await;
    let holds = |shard: &Engine| !files_with_secret(&shard.data_dir()).is_empty();
    assert_eq!(shards.0.each_ref().map(holds), [true; 2]);

    let purge = format!("/datasets/d/items/{item}/purge");
    server.done(&format!("POST {purge}"), Value::Null).await;
    wait_until_purged(&server, &purge).await;
    assert_eq!(shards.0.each_ref().map(holds), [false; 2]);
}
