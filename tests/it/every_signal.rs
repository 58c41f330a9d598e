//! The guarantees that every signal has. A new signal needs only a row in [`SIGNALS`].

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use futures_util::future::join_all;
use nix::sys::signal::Signal::SIGKILL;
use prost::Message;

use crate::faults::clock::Clock;
use crate::faults::disk::SmallDisk;
use crate::faults::hurried;
use crate::harness::logs::{in_span, logs_of, record};
use crate::harness::metrics::{DELTA, counter, metrics_of, point};
use crate::harness::otlp::{Export, PROTOBUF, of_service, span};
use crate::harness::{Engine, Server, Setup, eventually, kill, scratch_dir};
use crate::lifecycle::backup::{as_admin, restored, spanhouse};

const ITEMS: u64 = 20;

struct Signal {
    /// As in `/metrics` and `/readyz`.
    name: &'static str,
    path: &'static str,
    /// Both have a column `service`.
    table: &'static str,
    view: &'static str,
    retention: &'static str,
    /// [`ITEMS`] items of the service whose name is this number.
    request: fn(u64) -> Vec<u8>,
}

const SIGNALS: &[Signal] = &[
    Signal {
        name: "spans",
        path: "/v1/traces",
        table: "span_rows",
        view: "spans",
        retention: "span_retention_days",
        request: |number| {
            let spans = (1..=ITEMS).map(|id| span(number.into(), id));
            let resource_spans = vec![of_service(&number.to_string(), spans.collect())];
            Export { resource_spans }.encode_to_vec()
        },
    },
    Signal {
        name: "logs",
        path: "/v1/logs",
        table: "log_rows",
        view: "logs",
        retention: "log_retention_days",
        request: |number| {
            let records = (1..=ITEMS).map(|_| in_span(number.into(), 1, record(number, "again")));
            logs_of(&number.to_string(), records).encode_to_vec()
        },
    },
    Signal {
        name: "metrics",
        path: "/v1/metrics",
        table: "metric_rows",
        view: "metrics",
        retention: "metric_retention_days",
        request: |number| {
            let points = (1..=ITEMS).map(|second| point(second - 1, second, 1));
            metrics_of(&number.to_string(), [counter("orders", DELTA, points)]).encode_to_vec()
        },
    },
];

impl Signal {
    /// `None` if the server does not answer.
    async fn send(&self, server: &Server, number: u64) -> Option<u16> {
        let post = server
            .http
            .post(format!("{}{}", server.endpoint("otlpHttp"), self.path));
        let post = post
            .header("content-type", PROTOBUF)
            .body((self.request)(number));
        Some(post.send().await.ok()?.status().as_u16())
    }

    /// Sends the requests from `first` on, and returns the number of the one that gets 503.
    async fn send_until_refused(&self, server: &Server, first: u64) -> u64 {
        for number in first..10_000 {
            match self.send(server, number).await {
                Some(200) => {}
                Some(503) => return number,
                other => panic!("{}: {other:?}", self.name),
            }
        }
        panic!("{} are never refused", self.name)
    }

    async fn drained(&self, server: &Server) {
        let pending = format!(
            r#"spanhouse_journal_pending_records{{journal="{}"}}"#,
            self.name
        );
        eventually(&pending, async || server.metric(&pending).await == 0.0).await;
    }

    /// These requests and no others are there, each whole and once.
    async fn assert_has(&self, server: &Server, numbers: RangeInclusive<u64>) {
        self.drained(server).await;
        let counts = format!(
            "SELECT service, count() FROM {} GROUP BY service",
            self.view
        );
        let found = server.sql(&counts).await;
        let wanted = BTreeSet::from_iter(numbers.map(|number| format!("{number}\t{ITEMS}")));
        assert_eq!(
            BTreeSet::from_iter(found.lines().map(str::to_owned)),
            wanted,
            "{}",
            self.name
        );
    }
}

pub async fn each_can_be_stored(server: &Server) {
    for signal in SIGNALS {
        assert_eq!(signal.send(server, 77).await, Some(200));
        signal.drained(server).await;
        let count = format!("SELECT count() FROM {} WHERE service = '77'", signal.view);
        assert_eq!(server.sql(&count).await, ITEMS.to_string());
    }
}

#[tokio::test]
async fn kill_9_under_load_loses_nothing_that_was_acknowledged() {
    let mut server = hurried(Setup::shared().await).start().await;
    let acknowledged = Vec::from_iter(SIGNALS.iter().map(|_| AtomicU64::new(0)));
    let senders = || SIGNALS.iter().zip(&acknowledged);
    for round in 1..=3 {
        let sending = senders().map(async |(signal, last)| {
            while signal.send(&server, last.load(SeqCst) + 1).await == Some(200) {
                last.fetch_add(1, SeqCst);
            }
        });
        tokio::join!(join_all(sending), async {
            let is_far = async || senders().all(|(_, last)| last.load(SeqCst) >= 40 * round);
            eventually("acknowledgements", is_far).await;
            kill(server.process.pid(), SIGKILL);
        });
        server.crash_and_restart().await;
    }
    for (signal, last) in senders() {
        // Its sender got no answer and sends it again, though the journal may have it.
        let in_doubt = last.load(SeqCst) + 1;
        assert_eq!(signal.send(&server, in_doubt).await, Some(200));
        signal.assert_has(&server, 1..=in_doubt).await;
    }
}

#[tokio::test]
async fn in_an_outage_a_flood_of_one_stops_no_other_and_all_catch_up() {
    let mut engine = Engine::own().await;
    let setup = Setup::external(engine.new_database()).set("journal_budget", "20 KiB");
    engine.process.terminate().await;
    let mut server = setup.start().await;
    let mut accepted = Vec::new();
    // Spans come last, since only their full journal makes the server unready.
    for signal in SIGNALS.iter().rev() {
        assert_eq!(server.json("/readyz").await["journals"][signal.name], "ok");
        let refused = signal.send_until_refused(&server, 1).await;
        assert!(refused > 5, "{}", signal.name);
        let readiness: serde_json::Value = server.get("/readyz").await.json().await.unwrap();
        assert_eq!(readiness["journals"][signal.name], "full");
        assert_eq!(readiness["ready"], signal.name != "spans");
        accepted.push((signal, refused - 1));
    }
    server.crash_and_restart().await;
    engine.start_again().await;
    for (signal, last) in accepted {
        signal.assert_has(&server, 1..=last).await;
    }
}

#[tokio::test]
async fn a_full_disk_holds_senders_back_and_loses_nothing() {
    let setup = hurried(Setup::shared().await);
    let disk = SmallDisk::over(&setup.data_dir());
    let server = disk.serve(&setup).await;
    for signal in SIGNALS {
        assert_eq!(signal.send(&server, 1).await, Some(200));
        disk.fill();
        let refused = signal.send_until_refused(&server, 2).await;
        eventually("the server to be unready", async || {
            // Trimming may have made room, and the mark of a failed write expires.
            disk.fill();
            signal.send(&server, refused).await;
            let readiness: serde_json::Value = server.get("/readyz").await.json().await.unwrap();
            readiness["ready"] == false && readiness["journals"][signal.name] == "unwritable"
        })
        .await;
        disk.clear();
        eventually("room", async || {
            signal.send(&server, refused).await == Some(200)
        })
        .await;
        signal.assert_has(&server, 1..=refused).await;
    }
    assert_eq!(server.metric("spanhouse_journal_damaged_total").await, 0.0);
}

#[tokio::test]
async fn sigterm_stores_everything() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    for signal in SIGNALS {
        assert_eq!(signal.send(&server, 1).await, Some(200));
    }
    assert!(server.process.terminate().await.success());
    for signal in SIGNALS {
        let count = format!("SELECT count() FROM {}", signal.view);
        assert_eq!(server.sql(&count).await, ITEMS.to_string());
    }
}

#[tokio::test]
async fn a_backup_has_the_journals_records_and_the_dead_letters_which_replay_stores() {
    let (dir, setup) = (scratch_dir(), Setup::embedded().set("batch_interval", "1h"));
    let (server, file) = (setup.start().await, dir.path().join("backup.tar.zst"));
    for signal in SIGNALS {
        as_admin(
            &server,
            signal.table,
            "ADD CONSTRAINT picky CHECK service != '3'",
        )
        .await;
        for number in 1..=3 {
            assert_eq!(signal.send(&server, number).await, Some(200));
        }
    }
    spanhouse("backup", &file, &setup).await.unwrap();
    drop(server);

    let copy = restored(&file).await;
    let listed = copy.json("/api/v1/set-aside").await;
    assert_eq!(
        copy.metric("spanhouse_set_aside_batches").await,
        SIGNALS.len() as f64
    );
    for signal in SIGNALS {
        let mut batches = listed["batches"].as_array().unwrap().iter();
        assert!(
            batches.any(|batch| batch["signal"] == signal.name),
            "{listed}"
        );
        signal.assert_has(&copy, 1..=2).await;
        as_admin(&copy, signal.table, "DROP CONSTRAINT picky").await;
    }
    copy.cli(&["replay"]).await;
    for signal in SIGNALS {
        signal.assert_has(&copy, 1..=3).await;
    }
}

#[tokio::test]
async fn each_has_a_retention_of_its_own() {
    let plain = Setup::shared().await;
    let (clock, faked) = Clock::install(plain.clone());
    let server = faked.start().await;
    for (number, age) in [(1, 40), (2, 1)] {
        clock.set(&server, -age).await;
        for signal in SIGNALS {
            assert_eq!(signal.send(&server, number).await, Some(200));
            signal.drained(&server).await;
        }
    }
    drop(server);
    for (place, signal) in SIGNALS.iter().enumerate() {
        let server = plain.clone().set(signal.retention, 10).start().await;
        let has_run = async || server.metric("spanhouse_retention_runs_total").await == 1.0;
        eventually("retention to have run", has_run).await;
        signal.assert_has(&server, 2..=2).await;
        for other in &SIGNALS[place + 1..] {
            other.assert_has(&server, 1..=2).await;
        }
    }
}
