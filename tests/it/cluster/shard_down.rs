//! While a shard is away, writes wait in the journal and no read answers with a part.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::{SPANS_PER_TRACE, assert_all_there, rows, send_traces, write};
use crate::faults::hurried;
use crate::faults::load::Load;
use crate::harness::otlp::trace_id;
use crate::harness::{Engine, Setup, Shards, eventually};

#[tokio::test]
async fn either_shard_can_be_killed_and_every_acknowledged_write_is_counted() {
    let mut shards = Shards::own().await;
    let urls = Vec::from(shards.new_database());
    let setup = || Setup::cluster(urls.clone()).set("batch_interval", "50ms");
    let (mut writer, other) = (setup().start().await, setup().start().await);
    write(&writer, 1..=20, "first").await;
    assert_all_there(&writer, 20, 20, "first").await;

    // On a database of its own, so that the kills also fall within inserts.
    let busy = hurried(shards.setup()).start().await;
    let load = Load::start(&busy).await;

    for (shard, last, title) in [(1, 60, "second"), (0, 100, "third")] {
        // A write of a record that is not in the writer's memory would need a read.
        write(&writer, 1..=20, "before").await;
        load.acknowledge_more(10).await;
        shards.0[shard].kill();
        for path in [
            format!("/api/v1/traces/{}", trace_id(1)),
            "/api/v1/traces".into(),
            "/api/v1/stats".into(),
            "/api/v1/threads".into(),
        ] {
            assert_eq!(other.get(&path).await.status(), 503, "{path}");
        }
        let survivor = Engine::sql(&urls[1 - shard], "SELECT count() FROM spans").await;
        assert!(survivor.is_err(), "{survivor:?}");

        write(&writer, 1..=20, title).await;
        send_traces(&writer, last - 39..=last - 20).await;
        send_traces(&other, last - 19..=last).await;
        eventually("readiness to name the fault", async || {
            other.json("/readyz").await["clickhouse"] != "ok"
        })
        .await;
        // It starts without the shard, and has what it acknowledged only in its journal.
        writer.crash_and_restart().await;

        shards.0[shard].start_again().await;
        other.spans_stored().await;
        assert_all_there(&writer, last, 20, title).await;
    }
    load.acknowledge_more(10).await;
    load.stop_and_find_each_once(&busy).await;
    for server in [&writer, &other, &busy] {
        assert_eq!(server.metric("spanhouse_set_aside_batches").await, 0.0);
    }
    let split = "SELECT trace_id FROM span_rows GROUP BY trace_id HAVING uniqExact(_shard_num) > 1";
    assert_eq!(writer.sql(split).await, "");
}

#[tokio::test]
async fn a_retry_after_one_shard_took_its_part_loses_nothing_and_piles_up_no_copies() {
    let server = Setup::sharded().await.start().await;
    let refusing = &server.setup.shards[1];
    let tables = ["span_rows", "thread_rows"];
    for table in tables {
        server.on_storage(table, "SYSTEM STOP MERGES {}").await;
        let jam = format!("ALTER TABLE {table}_local MODIFY SETTING parts_to_throw_insert = 0");
        Engine::sql(refusing, &jam).await.unwrap();
    }
    write(&server, 1..=20, "kept").await;
    for table in tables {
        eventually("the first shard to take its part", async || {
            rows(&server, table).await[0] > 0
        })
        .await;
        let failures = format!("spanhouse_insert_errors_total{{table=\"{table}\"}}");
        eventually("three tries to fail", async || {
            let metrics = server.get("/metrics").await.text().await.unwrap();
            metrics.contains(&failures) && server.metric(&failures).await >= 3.0
        })
        .await;
        assert_eq!(rows(&server, table).await[1], 0);
    }
    for table in tables {
        let free = format!("ALTER TABLE {table}_local RESET SETTING parts_to_throw_insert");
        Engine::sql(refusing, &free).await.unwrap();
    }
    assert_all_there(&server, 20, 20, "kept").await;
    // A retry that succeeds is sent once more, so two copies are the most.
    for (table, key) in [("span_rows", "trace_id, span_id"), ("thread_rows", "id")] {
        let most = format!("SELECT count() FROM {{}} GROUP BY {key} ORDER BY 1 DESC LIMIT 1");
        for copies in server.on_storage(table, &most).await {
            assert!(matches!(&*copies, "1" | "2"), "{table}: {copies}");
        }
    }
}

#[tokio::test]
async fn of_servers_that_claim_the_state_through_different_shards_one_writes() {
    let [first, second] = Shards::shared().await.new_database();
    let orders = [vec![first.clone(), second.clone()], vec![second, first]];
    let mut servers = Vec::new();
    for order in orders {
        servers.push(Setup::cluster(order).start().await);
    }
    let puts = servers.iter().map(|server| {
        let put = server.request(Method::PUT, "/api/v1/threads/t");
        put.json(&json!({"resourceId": "user"})).send()
    });
    let replies = join_all(puts).await.into_iter();
    let mut statuses = Vec::from_iter(replies.map(|reply| reply.unwrap().status().as_u16()));
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409]);

    // The role rests on this: a second claim to an epoch is dropped, by whichever way it comes.
    for (server, writer) in servers.iter().zip(["a", "b"]) {
        let claim = format!(
            "INSERT INTO state_writers (epoch, writer) SETTINGS distributed_foreground_insert = 1,
                async_insert = 0, insert_deduplication_token = 'epoch-9' VALUES (9, '{writer}')"
        );
        server.sql(&claim).await;
    }
    let claims = "SELECT epoch, count() FROM state_writers GROUP BY epoch ORDER BY epoch";
    assert_eq!(servers[0].sql(claims).await, "1\t1\n9\t1");
}

#[tokio::test]
async fn a_shard_that_comes_back_empty_is_not_taken_for_whole() {
    let server = Setup::sharded().await.start().await;
    send_traces(&server, 1..=20).await;
    server.spans_stored().await;
    let kept = rows(&server, "span_rows").await[0];
    let emptied = &server.setup.shards[1];
    let database = &emptied.path()[1..];
    let drop = format!("DROP DATABASE {database} SYNC");
    Engine::sql(emptied, &drop).await.unwrap();

    eventually("reads to name the shard", async || {
        let reply = server.get("/api/v1/services").await;
        assert_eq!(reply.status(), 503);
        reply.text().await.unwrap().contains("shard 2 lacks")
    })
    .await;
    send_traces(&server, 21..=40).await;

    let manual = include_str!("../../../docs/cluster.md").split("```sql\n");
    let mut blocks = manual.filter_map(|rest| rest.split("```").next());
    let consent = blocks.find(|block| block.starts_with("CREATE DATABASE"));
    let system = Shards::shared().await.0[1].url("system");
    for statement in consent.unwrap().lines() {
        let statement = statement.replace("spanhouse", database);
        Engine::sql(&system, &statement).await.unwrap();
    }
    server.spans_stored().await;
    let spans = server.sql("SELECT count() FROM spans").await;
    assert_eq!(spans, (kept + 20 * SPANS_PER_TRACE).to_string());
}
