//! Opening a journal folder after a clean stop or a crash.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, watch};
use uuid::Uuid;

use super::appender::Appender;
use super::checkpoint;
use super::disk::{Disk, DiskFile, SystemDisk};
use super::drain::Drain;
use super::handle::Journal;
use super::segment::{self, FILE_HEADER_LEN, FormatError, Seq};
use super::shared::{Segment, Shared, State};
use crate::support::clock;

impl Journal {
    /// Opens or creates the journal in `dir`, which may take up `budget` bytes.
    pub fn open(dir: &Path, budget: u64) -> Result<(Self, Drain), FormatError> {
        let (shared, appender) = recover(Arc::new(SystemDisk), dir, budget)?;
        let commands = appender.spawn().map_err(FormatError::io(dir))?;
        let journal = Self { shared, commands };
        Ok((journal.clone(), Drain::new(journal)))
    }
}

pub fn recover(
    disk: Arc<dyn Disk>,
    dir: &Path,
    budget: u64,
) -> Result<(Arc<Shared>, Appender), FormatError> {
    let in_dir = || FormatError::io(dir);
    disk.create_dir(dir).map_err(in_dir())?;
    // Every header is checked before anything is written, so a newer journal stays untouched.
    let mut id = Uuid::new_v4();
    let mut segments = VecDeque::new();
    for first_seq in segment::list(&*disk, dir).map_err(in_dir())? {
        let path = segment::path(dir, first_seq);
        id = segment::read_id(&*disk, &path)?;
        let len = disk.len(&path).map_err(FormatError::io(&path))?;
        segments.push_back(Segment { first_seq, len });
    }
    let (acknowledged, active) = match segments.back_mut() {
        Some(last) => reopen(&*disk, dir, last)?,
        None => {
            let (first_seq, len) = (1, FILE_HEADER_LEN);
            segments.push_back(Segment { first_seq, len });
            (
                0,
                segment::create(&*disk, dir, id, first_seq).map_err(in_dir())?,
            )
        }
    };
    let trimmed = segments[0].first_seq.saturating_sub(1);
    let stored =
        checkpoint::read(&*disk, dir, id).map_or(trimmed, |seq| seq.clamp(trimmed, acknowledged));
    // The sequence numbers of a truncated tail are used again, and must not count as stored.
    checkpoint::reset(&*disk, dir, id, stored).map_err(in_dir())?;
    // The last process may have died between renaming a segment and syncing its name.
    disk.sync_dir(dir).map_err(in_dir())?;
    let state = State {
        unread_bytes: segments.iter().map(|s| s.len - FILE_HEADER_LEN).sum(),
        segments,
        spares: VecDeque::new(),
        acknowledged,
        wake_drain_at: 0,
        queued_bytes: 0,
        wanted: acknowledged,
        pending_since_micros: clock::now_micros(),
        full: false,
        write_failed_at: None,
        closed: false,
    };
    let shared = Arc::new(Shared {
        disk,
        dir: dir.to_owned(),
        id,
        budget: budget.into(),
        state: Mutex::new(state),
        stored: watch::Sender::new(stored),
        wake_drain: Notify::new(),
        storing: RwLock::default(),
        retiring: Mutex::default(),
    });
    Ok((shared.clone(), Appender::new(shared, active)))
}

/// Truncates a torn record, and a reused file's leftover records, from the last segment. Returns
/// the sequence number of its last record.
fn reopen(
    disk: &dyn Disk,
    dir: &Path,
    last: &mut Segment,
) -> Result<(Seq, Box<dyn DiskFile>), FormatError> {
    let path = segment::path(dir, last.first_seq);
    let (records, sound_len) = segment::read_records(disk, &path, last.first_seq)?;
    if sound_len < last.len {
        let bytes = last.len - sound_len;
        tracing::warn!(path = %path.display(), bytes, "cutting off what follows the journal's last whole record");
    }
    last.len = sound_len;
    let mut file = disk.open(&path).map_err(FormatError::io(&path))?;
    segment::cut(&mut *file, sound_len).map_err(FormatError::io(&path))?;
    let before = last.first_seq.saturating_sub(1);
    Ok((records.last().map_or(before, |record| record.seq), file))
}
