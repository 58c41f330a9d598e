//! Nothing that was acknowledged is lost, and nothing shows twice.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use nix::sys::signal::Signal;
use prost::Message;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tonic_types::StatusExt;

use crate::harness::otlp::{Export, PROTOBUF, Span, export, span, text, trace_id};
use crate::harness::{Engine, Server, Setup, eventually, http_client, kill, run, until};

const SPANS_PER_REQUEST: u64 = 20;
const SENDERS: u128 = 4;
/// Far more than a test sends. It makes a sender stop by itself.
const MOST_REQUESTS: u128 = 20_000;

fn request(trace: u128) -> Export {
    let attributes = vec![text("filler", "x".repeat(200))];
    export((1..=SPANS_PER_REQUEST).map(|id| Span {
        attributes: attributes.clone(),
        ..span(trace, id)
    }))
}

/// Senders that, like exporters, send a request again until it is acknowledged.
struct Load {
    url: watch::Sender<String>,
    acknowledged: Arc<Mutex<BTreeSet<u128>>>,
    senders: JoinSet<()>,
}

impl Load {
    fn start(server: &Server) -> Self {
        let mut load = Self {
            url: watch::Sender::new(server.endpoint("otlpHttp").to_owned()),
            acknowledged: Arc::default(),
            senders: JoinSet::new(),
        };
        for first in 1..=SENDERS {
            let (mut url, acknowledged) = (load.url.subscribe(), load.acknowledged.clone());
            load.senders.spawn(async move {
                let http = http_client();
                for trace in (first..MOST_REQUESTS).step_by(SENDERS as usize) {
                    loop {
                        let post = http.post(format!("{}/v1/traces", *url.borrow_and_update()));
                        let post = post.header("content-type", PROTOBUF);
                        match post.body(request(trace).encode_to_vec()).send().await {
                            Ok(response) => break assert_eq!(response.status(), 200),
                            Err(_) => url.changed().await.unwrap(),
                        }
                    }
                    acknowledged.lock().unwrap().insert(trace);
                }
            });
        }
        load
    }

    async fn acknowledge_more(&self, requests: usize) {
        let count = || self.acknowledged.lock().unwrap().len();
        let target = count() + requests;
        eventually("more acknowledgements", async || count() >= target).await;
    }

    async fn crash(&self, server: &mut Server) {
        server.crash_and_restart().await;
        self.url
            .send_replace(server.endpoint("otlpHttp").to_owned());
    }

    async fn stop_and_find_each_once(mut self, server: &Server) {
        self.senders.abort_all();
        while let Some(ended) = self.senders.join_next().await {
            assert!(!ended.is_err_and(|error| error.is_panic()));
        }
        let acknowledged = self.acknowledged.lock().unwrap().clone();
        find_each_once(server, acknowledged).await;
    }
}

async fn find_each_once(server: &Server, traces: impl IntoIterator<Item = u128>) {
    server.spans_stored().await;
    let whole = server.sql(&format!(
        "SELECT trace_id FROM spans WHERE trace_id IN (SELECT TraceId FROM otel_traces_trace_id_ts) \
         GROUP BY trace_id HAVING count() = {SPANS_PER_REQUEST} AND uniqExact(span_id) = count()"
    )).await;
    let whole = BTreeSet::from_iter(whole.lines());
    for (index, trace) in traces.into_iter().enumerate() {
        assert!(
            whole.contains(&*trace_id(trace)),
            "trace {trace} is not there exactly once"
        );
        if index % 200 == 0 {
            assert_eq!(server.spans(trace).await.len() as u64, SPANS_PER_REQUEST);
        }
    }
}

/// Small batches, so that the kills fall on every stage of one.
fn hurried(setup: Setup) -> Setup {
    setup
        .set("batch_size", "100 KiB")
        .set("batch_interval", "20ms")
}

#[tokio::test]
async fn kill_9_of_the_server_and_of_its_embedded_clickhouse_loses_nothing() {
    let mut server = hurried(Setup::embedded()).start().await;
    let (load, mut rng) = (Load::start(&server), fastrand::Rng::with_seed(1));
    for round in 0..6 {
        load.acknowledge_more(rng.usize(30..150)).await;
        let clickhouse = until("ClickHouse", async || server.process.clickhouse_pid()).await;
        if round % 3 != 0 {
            kill(clickhouse, Signal::SIGKILL);
        }
        if round % 3 != 2 {
            load.crash(&mut server).await;
        }
    }
    load.acknowledge_more(50).await;
    load.stop_and_find_each_once(&server).await;
    assert_eq!(server.metric("spanhouse_engine_restarts_total").await, 1.0);
}

#[tokio::test]
async fn kill_9_of_the_server_and_of_an_external_clickhouse_loses_nothing() {
    let mut engine = Engine::own().await;
    let mut server = hurried(Setup::external(engine.new_database()))
        .start()
        .await;
    let (load, mut rng) = (Load::start(&server), fastrand::Rng::with_seed(2));
    for round in 0..6 {
        load.acknowledge_more(rng.usize(30..150)).await;
        if round % 3 != 0 {
            kill(engine.process.clickhouse_pid().unwrap(), Signal::SIGKILL);
            engine.process.kill();
        }
        if round % 3 != 2 {
            load.crash(&mut server).await;
        }
        if round % 3 != 0 {
            load.acknowledge_more(30).await;
            engine.start_again().await;
        }
    }
    load.stop_and_find_each_once(&server).await;
}

#[tokio::test]
async fn without_clickhouse_it_starts_fills_its_journal_holds_senders_back_and_catches_up() {
    let mut engine = Engine::own().await;
    let setup = Setup::external(engine.new_database()).set("journal_budget", "200 KiB");
    let setup = setup.set("store_wait_timeout", "200ms");
    engine.process.terminate().await;
    let mut server = setup.start().await;
    assert_ne!(server.json("/readyz").await["clickhouse"], "ok");

    let mut accepted = 0;
    let refused = loop {
        let post = server
            .otlp_post(PROTOBUF)
            .body(request(accepted + 1).encode_to_vec());
        let response = post.send().await.unwrap();
        if response.status() != 200 || accepted > 100 {
            break response;
        }
        accepted += 1;
    };
    assert!(
        (30..40).contains(&accepted),
        "{accepted} requests of 5.5 kB fitted"
    );
    assert!(refused.status() == 503 && refused.headers().contains_key("retry-after"));
    let status = server.grpc().await.export(request(999)).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::Unavailable);
    assert!(status.get_details_retry_info().is_some());
    assert_eq!(
        server
            .metric(r#"spanhouse_requests_refused_total{reason="journal_full"}"#)
            .await,
        2.0
    );
    assert!(
        server
            .metric(r#"spanhouse_journal_age_seconds{journal="spans"}"#)
            .await
            > 0.0
    );
    assert_eq!(server.get("/readyz").await.status(), 503);
    assert_eq!(server.get("/healthz").await.status(), 200);
    assert_eq!(
        server
            .get(&format!("/api/v1/traces/{}", trace_id(1)))
            .await
            .status(),
        503
    );

    // A record that the crash cut short was never acknowledged.
    server.process.kill();
    let segments = std::fs::read_dir(setup.data_dir().join("journal/spans")).unwrap();
    let segments = segments
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some());
    let last = segments.max().unwrap();
    let bytes = std::fs::read(&last).unwrap();
    std::fs::write(&last, [&bytes[..], &bytes[32..300]].concat()).unwrap();
    server = setup.set("store_wait_timeout", "60s").start().await;

    engine.start_again().await;
    find_each_once(&server, 1..=accepted).await;
    server.send(&request(accepted + 1)).await;
    let size = r#"spanhouse_journal_bytes{journal="spans"}"#;
    eventually("the journal to be trimmed", async || {
        server.metric(size).await < 100.0
    })
    .await;
    assert_eq!(server.json("/readyz").await["clickhouse"], "ok");
}

#[tokio::test]
async fn sigterm_stores_everything_before_the_server_ends() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.send(&request(1)).await;
    assert_eq!(server.sql("SELECT count() FROM spans").await, "0");
    assert!(server.process.terminate().await.success());
    assert_eq!(server.sql("SELECT count() FROM spans").await, "20");
    assert!(!server.setup.data_dir().join("endpoints.json").exists());
}

#[tokio::test]
async fn a_replay_of_stored_records_is_dropped_by_its_token() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.sql("SYSTEM STOP MERGES span_rows").await;
    server.send(&request(1)).await;
    server.process.kill();
    let journal = server.setup.data_dir().join("journal/spans");
    let files = std::fs::read_dir(&journal)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files.map(|path| (std::fs::read(&path).unwrap(), path)));
    for _ in 0..2 {
        std::fs::remove_dir_all(&journal).unwrap();
        std::fs::create_dir(&journal).unwrap();
        files
            .iter()
            .for_each(|(bytes, path)| std::fs::write(path, bytes).unwrap());
        server = server.setup.start().await;
        server.spans_stored().await;
        assert_eq!(server.metric("spanhouse_spans_stored_total").await, 20.0);
        assert_eq!(server.sql("SELECT count() FROM span_rows").await, "20");
        server.process.kill();
    }
}

const REFUSE_POISON: &str = "ALTER TABLE span_rows ADD CONSTRAINT no_poison CHECK name != 'poison'";

fn poison() -> Export {
    export([Span {
        name: "poison".into(),
        ..span(9, 1)
    }])
}

#[tokio::test]
async fn a_refused_batch_is_set_aside_blocks_nothing_and_can_be_replayed() {
    let mut server = Server::start().await;
    server.sql(REFUSE_POISON).await;
    server.send(&poison()).await;
    server.spans_stored().await;
    server.send(&request(1)).await;
    find_each_once(&server, [1]).await;

    server.crash_and_restart().await;
    assert_eq!(server.metric("spanhouse_set_aside_batches").await, 1.0);
    let listed = server.json("/api/v1/set-aside").await;
    assert!(
        listed["batches"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("no_poison")
    );
    let still_refused = run(server.client(&["replay"])).await;
    assert!(
        String::from_utf8_lossy(&still_refused.stderr).contains("1 batch(es) are still set aside")
    );

    server
        .sql("ALTER TABLE span_rows DROP CONSTRAINT no_poison")
        .await;
    assert!(server.cli(&["replay"]).await.contains("Replayed 1 batch"));
    assert_eq!(server.spans(9).await[0].name, "poison");
    assert_eq!(server.metric("spanhouse_set_aside_batches").await, 0.0);
}

#[tokio::test]
async fn ack_stored_acknowledges_only_what_clickhouse_has() {
    let setup = Setup::shared()
        .await
        .set("ack", "stored")
        .set("batch_interval", "1h");
    let server = setup.start().await;
    server.send(&request(1)).await;
    assert_eq!(server.sql("SELECT count() FROM spans").await, "20");

    server.sql(REFUSE_POISON).await;
    let refused = server
        .otlp_post(PROTOBUF)
        .body(poison().encode_to_vec())
        .send()
        .await
        .unwrap();
    assert_eq!(refused.status(), 503);
}

#[tokio::test]
async fn a_database_that_is_dropped_is_made_again() {
    let server = Server::start().await;
    let database = server.sql("SELECT currentDatabase()").await;
    server.sql(&format!("DROP DATABASE {database} SYNC")).await;
    server.send(&request(1)).await;
    find_each_once(&server, [1]).await;
}
