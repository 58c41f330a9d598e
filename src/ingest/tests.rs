//! The pipeline under a signal of words, some of which cannot be encoded or stored.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Entry, Error, Outgrown, Piece, Pipeline, Signal, Unconnected};
use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;
use crate::journal;
use crate::wire::{Request, Traces};

#[derive(Default)]
struct Words {
    stored: Mutex<Vec<String>>,
    inserts: Mutex<u32>,
    takes_all: Mutex<bool>,
}

impl Signal for Words {
    type Protocol = Traces;
    type Rows = Vec<String>;

    const NAME: &'static str = "words";
    const DEAD_LETTER_DIR: &'static str = "dead-words";
    const EXPIRING_TABLES: &'static [&'static str] = &[];

    fn retention_days(_: &Settings) -> u32 {
        0
    }

    fn screen(&self, request: Request) -> Result<Request, Outgrown> {
        Ok(request)
    }

    fn encode(
        &self,
        entries: Vec<Entry>,
        _: String,
        _: usize,
    ) -> anyhow::Result<Piece<Vec<String>>> {
        let words = Vec::from_iter(entries.iter().map(|entry| text(&entry.body)));
        let has = |word: &str| words.iter().any(|it| it == word);
        assert!(!has("panic"), "out of bounds");
        ensure!(!has("unknown"), "its kind is unknown");
        let panics_later = has("panic later");
        let mut rows = words;
        rows.retain(|word| word != "panic later");
        Ok(Piece {
            items: rows.len() as u64,
            bytes: 0,
            rows,
            next: panics_later
                .then(|| Box::new(|| -> Piece<_> { panic!("in a later piece") }) as _),
        })
    }

    async fn insert(&self, _: &ClickHouse, rows: Vec<String>) -> Result<(), clickhouse::Error> {
        *self.inserts.lock() += 1;
        if rows.iter().any(|word| word == "refused") && !*self.takes_all.lock() {
            let message = "a constraint is violated".into();
            return Err(clickhouse::Error::Refused { code: 469, message });
        }
        self.stored.lock().extend(rows);
        Ok(())
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

fn entry(word: &str) -> Entry {
    Entry::otlp(1, word.to_owned().into())
}

struct Running {
    pipeline: Arc<Pipeline<Words>>,
    _writer: AbortOnDropHandle<tokio::task::JoinError>,
}

/// `left_over` is in the journal before the writer starts, as after a crash, and so is one batch.
async fn start(dir: &Path, ack: &str, left_over: &[&str]) -> Running {
    let flags = [
        ("ack", ack),
        ("clickhouse_url", "http://127.0.0.1:9/unused"),
    ];
    let settings = Settings::load(None, &flags.map(|(name, it)| (name, Some(it.into())))).unwrap();
    let limits = clickhouse::Limits {
        insert_timeout: settings.insert_timeout,
        query_timeout: settings.query_timeout,
        query_memory: 0,
        result_bytes: 0,
    };
    let clickhouse = ClickHouse::new(settings.clickhouse_url.clone().unwrap(), limits);
    let unconnected = Unconnected::open(Words::default(), dir, &settings).unwrap();
    let (pipeline, writer) = unconnected.connect(clickhouse, &settings);
    let append = |word: &&str| pipeline.journal().append(entry(word).into_parts());
    for appended in join_all(left_over.iter().map(append)).await {
        appended.unwrap();
    }
    let _writer = AbortOnDropHandle::new(tokio::spawn(writer));
    pipeline.backlog().wait_for_all().await.unwrap();
    Running { pipeline, _writer }
}

impl Running {
    fn stored(&self) -> Vec<String> {
        let mut words = self.pipeline.signal().stored.lock().clone();
        words.sort();
        words.dedup();
        words
    }

    /// The words of the one dead letter, and its reason.
    async fn dead_letter(&self) -> (Vec<String>, String) {
        let letters = self.pipeline.dead_letters().await.unwrap();
        assert_eq!(letters.len(), 1);
        let (records, _) = journal::read_file(&letters[0].path, 0).unwrap();
        let entries = records
            .into_iter()
            .map(|it| Entry::read(it.payload).unwrap());
        (
            entries.map(|it| text(&it.body)).collect(),
            letters[0].reason(),
        )
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_record_is_a_dead_letter_alone_and_all_others_are_stored() {
    for (bad, reason) in [
        ("panic", "panicked: out of bounds"),
        ("panic later", "panicked: in a later piece"),
        ("unknown", "its kind is unknown"),
        ("refused", "a constraint is violated"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let running = start(dir.path(), "journal", &["a", "b", bad, "c", "d"]).await;
        running.pipeline.write(entry("e"), &[]).await.unwrap();
        running.pipeline.backlog().wait_for_all().await.unwrap();
        assert_eq!(running.stored(), ["a", "b", "c", "d", "e"]);
        let (words, why) = running.dead_letter().await;
        assert_eq!(words, [bad]);
        assert!(why.contains(reason), "{why}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_stores_what_was_mended_and_keeps_the_rest() {
    let dir = tempfile::tempdir().unwrap();
    let running = start(dir.path(), "journal", &["panic", "a", "refused", "b"]).await;
    assert_eq!(running.dead_letter().await.0, ["panic", "refused"]);
    *running.pipeline.signal().takes_all.lock() = true;
    assert_eq!(running.pipeline.replay_dead_letters().await.unwrap(), 1);
    assert_eq!(running.stored(), ["a", "b", "refused"]);
    assert_eq!(running.dead_letter().await.0, ["panic"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_ack_stored_only_the_sender_of_the_bad_record_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let running = start(dir.path(), "stored", &[]).await;
    let writes = ["a", "panic", "b"].map(|word| running.pipeline.write(entry(word), &[]));
    let outcomes = join_all(writes).await;
    assert!(
        matches!(outcomes[..], [Ok(()), Err(Error::DeadLetter), Ok(())]),
        "{outcomes:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn refusing_everything_costs_a_bounded_number_of_inserts() {
    let dir = tempfile::tempdir().unwrap();
    let running = start(dir.path(), "journal", &["refused"; 1000]).await;
    assert_eq!(running.dead_letter().await.0.len(), 1000);
    assert_eq!(*running.pipeline.signal().inserts.lock(), 1 + 2 * 64);
}
