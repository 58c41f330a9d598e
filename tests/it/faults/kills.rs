//! kill -9 and SIGSTOP, at moments that a seed and the machine's timing choose.

use nix::sys::signal::Signal;

use super::hurried;
use super::load::{Load, Writes};
use crate::harness::{Engine, Setup, eventually, kill, until};

const ONLY_SPANS: Writes = Writes {
    traces: 20,
    state: 0,
};

#[tokio::test]
async fn kill_9_of_the_server_and_of_its_embedded_clickhouse_loses_nothing() {
    let mut server = hurried(Setup::embedded()).start().await;
    let (load, mut rng) = (Load::start(&server).await, fastrand::Rng::with_seed(1));
    for round in 0..6 {
        load.acknowledge_more(rng.u64(10..40)).await;
        let clickhouse = until("ClickHouse", async || server.process.clickhouse_pid()).await;
        if round % 3 != 0 {
            kill(clickhouse, Signal::SIGKILL);
        }
        if round % 3 != 2 {
            load.crash(&mut server).await;
        }
    }
    load.acknowledge_more(20).await;
    load.stop_and_find_each_once(&server).await;
    assert_eq!(server.metric("spanhouse_engine_restarts_total").await, 1.0);
}

#[tokio::test]
async fn kill_9_of_the_server_and_of_an_external_clickhouse_or_its_freezing_loses_nothing() {
    let mut engine = Engine::own().await;
    let mut server = hurried(Setup::external(engine.new_database()))
        .start()
        .await;
    let (load, mut rng) = (Load::start(&server).await, fastrand::Rng::with_seed(2));
    for round in 0..6 {
        load.acknowledge_more(rng.u64(10..40)).await;
        if round % 3 != 0 {
            kill(engine.process.clickhouse_pid().unwrap(), Signal::SIGKILL);
            engine.process.kill();
        }
        if round % 3 != 2 {
            load.crash(&mut server).await;
        }
        if round % 3 != 0 {
            load.acknowledge_more_of(ONLY_SPANS).await;
            engine.start_again().await;
        }
    }

    load.acknowledge_more(10).await;
    let clickhouse = engine.process.clickhouse_pid().unwrap();
    kill(clickhouse, Signal::SIGSTOP);
    eventually("/readyz to tell", async || {
        server.json("/readyz").await["clickhouse"] != "ok"
    })
    .await;
    load.acknowledge_more_of(ONLY_SPANS).await;
    // What the old server sent is still in the frozen one's sockets, and meets its own replay.
    load.crash(&mut server).await;
    load.acknowledge_more_of(ONLY_SPANS).await;
    kill(clickhouse, Signal::SIGCONT);
    load.acknowledge_more(10).await;
    load.stop_and_find_each_once(&server).await;
}

#[tokio::test]
async fn kill_9_while_the_journal_writes_over_stored_segments_loses_nothing() {
    // A segment is an eighth of the budget, so they are soon used again.
    let setup = hurried(Setup::shared().await).set("journal_budget", "256 KiB");
    let mut server = setup.start().await;
    let (load, mut rng) = (Load::start(&server).await, fastrand::Rng::with_seed(3));
    let mut tails_cut = 0;
    eventually("three kills to leave old records in a file", async || {
        load.acknowledge_more(rng.u64(40..80)).await;
        load.crash(&mut server).await;
        tails_cut += u32::from(server.process.log().contains("cutting off"));
        tails_cut == 3
    })
    .await;
    load.acknowledge_more(20).await;
    load.stop_and_find_each_once(&server).await;
    assert!(!server.process.log().contains("damaged"));
}
