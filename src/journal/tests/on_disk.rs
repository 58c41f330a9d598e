//! The journal on a real disk.

use std::fs;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;

use crate::journal::disk::SystemDisk;
use crate::journal::reader::Reader;
use crate::journal::*;

const BUDGET: u64 = 1 << 20;
const SMALL_BUDGET: u64 = 16_000;
const POLICY: BatchPolicy = BatchPolicy {
    max_bytes: 1 << 16,
    interval: Duration::from_secs(3600),
    in_flight: 2,
};

fn payload(n: u64) -> Bytes {
    Bytes::from(format!("record {n};").repeat(1 + n as usize % 7))
}

async fn filled(dir: &Path, count: u64) -> Journal {
    let (journal, _) = Journal::open(dir, BUDGET).unwrap();
    for n in 1..=count {
        assert_eq!(journal.append(vec![payload(n)]).await.unwrap(), n);
    }
    journal
}

fn pending(dir: &Path, batch_bytes: u64) -> Vec<Seq> {
    let (journal, _) = Journal::open(dir, BUDGET).unwrap();
    let mut reader = Reader::new(journal.shared.clone());
    let mut seqs = Vec::new();
    while reader.position < journal.acknowledged() {
        for record in reader.read(batch_bytes).unwrap().records {
            assert_eq!(record.payload, payload(record.seq));
            seqs.push(record.seq);
        }
    }
    seqs
}

#[tokio::test]
async fn records_come_back_across_segments_at_any_batch_size() {
    let dir = tempfile::tempdir().unwrap();
    let journal = filled(dir.path(), 5).await;
    for n in 6..=20 {
        journal.append(vec![payload(n)]).await.unwrap();
        if n % 4 == 0 {
            journal.trim().await.unwrap();
        }
    }
    for batch_bytes in [1, 27, 28, 29, 100, 1 << 20] {
        assert_eq!(pending(dir.path(), batch_bytes), Vec::from_iter(1..=20));
    }
}

#[tokio::test]
async fn a_tail_torn_at_any_byte_costs_only_its_record() {
    let dir = tempfile::tempdir().unwrap();
    filled(dir.path(), 3).await;
    let path = segment::path(dir.path(), 1);
    let whole = fs::read(&path).unwrap();
    for cut in 1..=segment::RECORD_HEADER_LEN + payload(3).len() {
        fs::write(&path, &whole[..whole.len() - cut]).unwrap();
        assert_eq!(pending(dir.path(), 100), [1, 2]);
    }
    let (journal, _) = Journal::open(dir.path(), BUDGET).unwrap();
    assert_eq!(journal.append(vec![payload(3)]).await.unwrap(), 3);
    assert_eq!(pending(dir.path(), 100), [1, 2, 3]);
}

#[tokio::test]
async fn damage_at_any_byte_of_a_middle_record_costs_only_that_record() {
    let dir = tempfile::tempdir().unwrap();
    filled(dir.path(), 3).await;
    let path = segment::path(dir.path(), 1);
    let whole = fs::read(&path).unwrap();
    let start = segment::FILE_HEADER_LEN as usize + segment::RECORD_HEADER_LEN + payload(1).len();
    for at in start..start + segment::RECORD_HEADER_LEN + payload(2).len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(&path, damaged).unwrap();
        assert_eq!(pending(dir.path(), 40), [1, 3]);
    }
    assert!(path.with_extension(format!("{start}.damaged")).exists());
}

/// Two of these fill a segment under [`SMALL_BUDGET`].
fn numbered(n: u64) -> Bytes {
    Bytes::from(format!("<{n:08}>").repeat(100))
}

/// Stores records 1 to 6, and then leaves 7 in the file that held 1 and 2.
async fn reusing(dir: &Path) -> Journal {
    let (journal, _) = Journal::open(dir, SMALL_BUDGET).unwrap();
    for n in 1..=6 {
        journal.append(vec![numbered(n)]).await.unwrap();
    }
    journal.shared.stored.send_replace(6);
    trim::trim(&journal.shared, SMALL_BUDGET).unwrap();
    journal.append(vec![payload(7)]).await.unwrap();
    assert_eq!(segment::list(&SystemDisk, dir).unwrap(), [3, 5, 7]);
    assert!(is_on_disk(dir, &numbered(2)));
    journal
}

fn is_on_disk(dir: &Path, payload: &[u8]) -> bool {
    let mut files = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    files.any(|path| memchr::memmem::find(&fs::read(path).unwrap(), payload).is_some())
}

#[tokio::test]
async fn the_old_records_of_a_reused_file_do_not_count_after_a_crash_at_any_byte() {
    let dir = tempfile::tempdir().unwrap();
    reusing(dir.path()).await;
    let path = segment::path(dir.path(), 7);
    let whole = fs::read(&path).unwrap();
    let start = segment::FILE_HEADER_LEN as usize;
    let end = start + segment::RECORD_HEADER_LEN + payload(7).len();
    for written in start..end {
        let mut torn = whole.clone();
        torn[written..end].iter_mut().for_each(|byte| *byte ^= 1);
        fs::write(&path, torn).unwrap();
        let (journal, _) = Journal::open(dir.path(), BUDGET).unwrap();
        assert_eq!(journal.acknowledged(), 6);
    }
    fs::write(&path, whole).unwrap();
    let (journal, _) = Journal::open(dir.path(), BUDGET).unwrap();
    assert_eq!(journal.append(vec![payload(8)]).await.unwrap(), 8);
    assert_eq!(pending(dir.path(), 100), [7, 8]);
}

#[tokio::test]
async fn a_trim_leaves_no_old_record_in_a_spare_or_a_reused_file() {
    let dir = tempfile::tempdir().unwrap();
    let journal = reusing(dir.path()).await;
    journal.trim().await.unwrap();
    for n in 1..=6 {
        assert!(!is_on_disk(dir.path(), &numbered(n)[..10]), "{n}");
    }
    journal.append(vec![payload(8)]).await.unwrap();
    assert_eq!(pending(dir.path(), 100), [7, 8]);
    assert!(!is_on_disk(dir.path(), b"<0"));
}

#[tokio::test]
async fn a_batch_that_was_read_past_stored_segments_is_copied_once_they_are_gone() {
    let dir = tempfile::tempdir().unwrap();
    reusing(dir.path()).await;
    let (journal, _) = Journal::open(dir.path(), BUDGET).unwrap();
    let batch = Reader::new(journal.shared.clone()).read(BUDGET).unwrap();
    journal.trim().await.unwrap();
    let mut copy = tempfile::NamedTempFile::new().unwrap();
    batch.origin.copy_to(copy.as_file_mut()).unwrap();
    let (records, _) = read_file(copy.path(), 0).unwrap();
    assert_eq!(Vec::from_iter(records.iter().map(|it| it.seq)), [7]);
}

#[tokio::test]
async fn a_full_journal_refuses_until_it_is_drained() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, drain) = Journal::open(dir.path(), 10_000).unwrap();
    let record = || vec![Bytes::from(vec![7; 900])];
    let refusal = loop {
        if let Err(error) = journal.append(record()).await {
            break error;
        }
    };
    assert!(matches!(refusal, AppendError::Full));
    assert_eq!(journal.acknowledged(), 10);
    assert!(journal.usage().full && journal.usage().disk_bytes <= 10_000);

    tokio::spawn(drain.run(POLICY, |_| async {}));
    let patience = Duration::from_secs(60);
    journal.wait_stored(10, patience).await.unwrap();
    assert_eq!(journal.append(record()).await.unwrap(), 11);
    journal.close(patience).await.unwrap();
    assert_eq!(journal.usage().disk_bytes, segment::FILE_HEADER_LEN);
    assert_eq!(pending(dir.path(), 100), [0; 0]);
}

#[tokio::test]
async fn a_batch_counts_as_stored_only_after_those_before_it() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, drain) = Journal::open(dir.path(), BUDGET).unwrap();
    let (seen, mut batches) = tokio::sync::mpsc::unbounded_channel();
    let policy = BatchPolicy {
        max_bytes: 1,
        ..POLICY
    };
    tokio::spawn(drain.run(policy, move |batch| {
        let seen = seen.clone();
        async move {
            let first = batch.records[0].seq;
            seen.send(first).unwrap();
            if first == 1 {
                std::future::pending::<()>().await;
            }
        }
    }));
    for n in 1..=2 {
        journal.append(vec![payload(n)]).await.unwrap();
        assert_eq!(batches.recv().await, Some(n));
    }
    let waited = journal.wait_stored(2, Duration::from_millis(50)).await;
    assert!(waited.is_err());
    assert_eq!(pending(dir.path(), 100), [1, 2]);
}
