//! A journal is written, damaged and opened again, as the input says. Random bytes alone would
//! never get past a checksum.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use crate::journal::{BatchPolicy, Journal};

const FILE_HEADER_LEN: usize = 32;
const RECORD_HEADER_LEN: usize = 28;
const PATIENCE: Duration = Duration::from_secs(20);

/// Never shut down, which would pull the timers from under a drain's thread.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

#[derive(Debug, Arbitrary)]
pub struct Case {
    batch_bytes: u16,
    damage: Vec<(u8, u16, Damage)>,
    checkpoint: Option<Vec<u8>>,
    /// The payloads of each segment.
    segments: Vec<Vec<Vec<u8>>>,
}

#[derive(Debug, Arbitrary)]
enum Damage {
    Flip(u8),
    Overwrite(Vec<u8>),
    Cut,
    Append(Vec<u8>),
}

struct Written {
    payload: Bytes,
    file: usize,
    place: Range<usize>,
}

/// Exactly the records whose bytes are unchanged come back, in order, and a new one after them.
pub fn check(case: Case) {
    // In memory, where an fsync costs nothing.
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    let (paths, written) = RUNTIME.block_on(write(dir.path(), &case.segments));
    let before = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
    let mut after = before.clone();
    for (file, at, damage) in &case.damage {
        let bytes = &mut after[usize::from(*file) % paths.len()];
        damage.apply(bytes, usize::from(*at) % bytes.len().max(1));
    }
    for (path, bytes) in paths.iter().zip(&after) {
        fs::write(path, bytes).unwrap();
    }
    if let Some(bytes) = &case.checkpoint {
        fs::write(dir.path().join("stored"), bytes).unwrap();
    }

    let unchanged = |file: usize, place: Range<usize>| {
        after[file].get(place.clone()) == before[file].get(place)
    };
    let headers_hold = (0..paths.len()).all(|file| unchanged(file, 0..FILE_HEADER_LEN));
    let sound = written
        .into_iter()
        .filter(|it| unchanged(it.file, it.place.clone()));
    let expected = sound.map(|it| it.payload).chain([Bytes::from("new")]);
    let read = RUNTIME.block_on(read(dir.path(), u64::from(case.batch_bytes) + 1));
    assert_eq!(read, headers_hold.then(|| Vec::from_iter(expected)));
}

impl Damage {
    fn apply(&self, bytes: &mut Vec<u8>, at: usize) {
        match self {
            Self::Flip(bits) => bytes.iter_mut().skip(at).take(1).for_each(|it| *it ^= bits),
            Self::Overwrite(new) => bytes[at..]
                .iter_mut()
                .zip(new)
                .for_each(|(it, new)| *it = *new),
            Self::Cut => bytes.truncate(at),
            Self::Append(new) => bytes.extend(new),
        }
    }
}

async fn write(dir: &Path, segments: &[Vec<Vec<u8>>]) -> (Vec<PathBuf>, Vec<Written>) {
    let (journal, _drain) = Journal::open(dir, 1 << 30).unwrap();
    let mut written = Vec::new();
    for (file, payloads) in segments
        .iter()
        .filter(|it| !it.is_empty())
        .take(4)
        .enumerate()
    {
        journal.trim().await.unwrap();
        let mut end = FILE_HEADER_LEN;
        for payload in payloads.iter().take(16).cloned().map(Bytes::from) {
            journal.append(vec![payload.clone()]).await.unwrap();
            let place = end..end + RECORD_HEADER_LEN + payload.len();
            end = place.end;
            written.push(Written {
                payload,
                file,
                place,
            });
        }
    }
    let paths = fs::read_dir(dir).unwrap().map(|it| it.unwrap().path());
    let mut paths = Vec::from_iter(paths.filter(|path| path.extension().is_some()));
    paths.sort();
    (paths, written)
}

/// `None` if the journal is refused.
async fn read(dir: &Path, max_bytes: u64) -> Option<Vec<Bytes>> {
    let (journal, drain) = Journal::open(dir, 1 << 30).ok()?;
    let last = journal.append(vec!["new".into()]).await.unwrap();
    let policy = BatchPolicy {
        max_bytes,
        interval: Duration::ZERO,
        in_flight: 1,
    };
    let read = Arc::new(Mutex::new(Vec::new()));
    let sink = read.clone();
    let draining = drain.run(policy, move |batch| {
        let payloads = batch.records.into_iter().map(|record| record.payload);
        sink.lock().extend(payloads);
        async {}
    });
    // Not `wait_stored`, which would bring in the pause between hurried batches.
    let stored = async {
        while journal.stored() < last {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        panic = draining => panic!("{panic}"),
        stored = tokio::time::timeout(PATIENCE, stored) => stored.expect("the journal drains"),
    }
    Some(read.lock().clone())
}
