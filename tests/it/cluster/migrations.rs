//! Changing the schema of a database that a release made.

use std::io::Read;

use spanhouse::internal::migrate_further;
use url::Url;

use crate::harness::otlp::{export, span};
use crate::harness::{Engine, Server, Setup, Shards};

const ALTER: &str = "
ALTER TABLE span_rows
    ADD COLUMN IF NOT EXISTS weight UInt8 DEFAULT 7,
    ADD INDEX IF NOT EXISTS weight_range weight TYPE minmax GRANULARITY 1,
    MODIFY SETTING merge_selector_base = 8;

ALTER TABLE thread_rows
    ADD COLUMN IF NOT EXISTS weight UInt8 DEFAULT 7;
";

async fn released_database() -> [Url; 2] {
    let mut dump = String::new();
    let packed = include_bytes!("../../data/format-1-shards.sql.gz");
    let mut unpacked = flate2::read::GzDecoder::new(&packed[..]);
    unpacked.read_to_string(&mut dump).unwrap();
    let shards = Shards::shared().await.new_database();
    let database = &shards[0].path()[1..];
    let dump = dump.replace("released", database);
    let starting = |word| dump.lines().filter(move |line| line.starts_with(word));
    for shard in &shards {
        let create = format!("CREATE DATABASE {database}");
        let system = shard.join("system").unwrap();
        Engine::sql(&system, &create).await.unwrap();
        for statement in starting("CREATE") {
            Engine::sql(shard, statement).await.unwrap();
        }
    }
    for statement in starting("INSERT") {
        Engine::sql(&shards[0], statement).await.unwrap();
    }
    shards
}

/// On each shard.
async fn definitions(server: &Server) -> Vec<String> {
    let own = "SELECT replaceAll(create_table_query, database, '') FROM system.tables
               WHERE database = currentDatabase() ORDER BY name";
    let each = server.on_storage("", own).await;
    let lines = each.iter().flat_map(|all| all.lines());
    lines.map(str::to_owned).collect()
}

#[tokio::test]
async fn two_shards_of_format_1_keep_their_data_and_become_like_new_ones() {
    let server = Setup::cluster(released_database().await.into());
    let server = server.start().await;
    let new = definitions(&Setup::sharded().await.start().await).await;
    let migrated = definitions(&server).await;
    assert_eq!(migrated.len(), new.len());
    for (migrated, new) in migrated.iter().zip(&new) {
        assert_eq!(migrated, new);
    }

    assert_eq!(server.json("/api/v1/threads").await["total"], 4);
    let traces = server.json("/api/v1/traces").await["traces"].take();
    assert_eq!(traces.as_array().unwrap().len(), 3);
    let usage = server.json("/api/v1/usage").await;
    assert_eq!(usage["total"]["inputTokens"], 18_000);
}

#[tokio::test]
async fn a_table_is_altered_on_two_released_shards_while_a_server_writes() {
    let [a, b] = released_database().await;
    let urls = format!("{a},{b}?cluster=main");
    let server = Setup::cluster(vec![a, b]).start().await;
    check_alter(&server, &urls, 14).await;
    let indexed = "SELECT count() FROM system.data_skipping_indices
                   WHERE database = currentDatabase() AND table = '{}' AND name = 'weight_range'";
    assert_eq!(server.on_storage("span_rows", indexed).await, ["1", "1"]);
    // Through the Distributed table of each.
    let threads = "SELECT sum(weight) FROM thread_rows";
    assert_eq!(server.on_storage("", threads).await, ["28", "28"]);
}

crate::on_other_versions!(a_table_is_altered, async |setup: Setup| {
    let url = setup.clickhouse.as_ref().unwrap().to_string();
    check_alter(&setup.start().await, &url, 0).await;
});

async fn check_alter(server: &Server, urls: &str, old_spans: u64) {
    server.send(&export((1..=10).map(|it| span(it, 1)))).await;
    migrate_further(urls, ALTER).await.unwrap();
    server.send(&export((11..=20).map(|it| span(it, 1)))).await;
    server.spans_stored().await;
    let weights = server.sql("SELECT sum(weight) FROM span_rows FINAL").await;
    assert_eq!(weights, (7 * (old_spans + 20)).to_string());
}
