//! Opening a journal folder after a clean stop or a crash, and trimming it.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::Mutex;

use tokio::sync::{Notify, RwLock, watch};
use uuid::Uuid;

use super::segment::{self, FILE_HEADER_LEN, FormatError};
use super::{Segment, Seq, Shared, State};
use crate::support::{clock, files};

const CHECKPOINT: &str = "stored";

/// Returns the journal's state and the file that takes the appends.
pub fn open(dir: &Path, budget: u64) -> Result<(Shared, File), FormatError> {
    let in_dir = || FormatError::io(dir);
    files::create_dir_durably(dir).map_err(in_dir())?;
    // Every header is checked before anything is written, so a newer journal stays untouched.
    let mut id = Uuid::new_v4();
    let mut segments = VecDeque::new();
    for first_seq in segment::list(dir).map_err(in_dir())? {
        let path = segment::path(dir, first_seq);
        id = segment::read_id(&path)?;
        let len = fs::metadata(&path).map_err(FormatError::io(&path))?.len();
        segments.push_back(Segment { first_seq, len });
    }
    let (acknowledged, active) = match segments.back_mut() {
        Some(last) => reopen(dir, last)?,
        None => {
            let (first_seq, len) = (1, FILE_HEADER_LEN);
            segments.push_back(Segment { first_seq, len });
            (0, segment::create(dir, id, first_seq).map_err(in_dir())?)
        }
    };
    let trimmed = segments[0].first_seq.saturating_sub(1);
    let stored = read_checkpoint(dir, id).map_or(trimmed, |seq| seq.clamp(trimmed, acknowledged));
    // Numbers above a tail that was cut off are used again, and must not count as stored.
    write_checkpoint(dir, id, stored)
        .and_then(|()| File::open(dir.join(CHECKPOINT))?.sync_all())
        .and_then(|()| File::open(dir)?.sync_all())
        .or_else(|_| fs::remove_file(dir.join(CHECKPOINT)))
        .ok();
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
    let shared = Shared {
        dir: dir.to_owned(),
        id,
        budget,
        state: Mutex::new(state),
        stored: watch::Sender::new(stored),
        wake_drain: Notify::new(),
        storing: RwLock::default(),
    };
    Ok((shared, active))
}

/// Cuts a torn record, and what a reused file held before, off the last segment. Returns its last
/// record's number.
fn reopen(dir: &Path, last: &mut Segment) -> Result<(Seq, File), FormatError> {
    let path = segment::path(dir, last.first_seq);
    let (records, sound_len) = segment::read_file(&path, last.first_seq)?;
    if sound_len < last.len {
        let bytes = last.len - sound_len;
        tracing::warn!(path = %path.display(), bytes, "cutting off what follows the journal's last whole record");
    }
    last.len = sound_len;
    let mut file = segment::open_at(&path, sound_len).map_err(FormatError::io(&path))?;
    segment::cut(&mut file, sound_len).map_err(FormatError::io(&path))?;
    let before = last.first_seq.saturating_sub(1);
    Ok((records.last().map_or(before, |record| record.seq), file))
}

fn read_checkpoint(dir: &Path, id: Uuid) -> Option<Seq> {
    let text = fs::read_to_string(dir.join(CHECKPOINT)).ok()?;
    let seq = text.split(' ').next()?.parse().ok()?;
    (text == checkpoint_text(id, seq)).then_some(seq)
}

fn checkpoint_text(id: Uuid, seq: Seq) -> String {
    let checksum = crc32fast::hash(format!("{id}{seq}").as_bytes());
    format!("{seq:020} {checksum:08x}\n")
}

/// Overwrites in place and does not sync: a lost or torn checkpoint only means a longer replay.
fn write_checkpoint(dir: &Path, id: Uuid, seq: Seq) -> io::Result<()> {
    let mut options = OpenOptions::new();
    let file = options.write(true).create(true).truncate(false);
    let text = checkpoint_text(id, seq);
    io::Write::write_all(&mut file.open(dir.join(CHECKPOINT))?, text.as_bytes())
}

/// Notes how far ClickHouse has come, and deletes the segments behind that, but for the newest
/// `spare_bytes` of them.
pub fn trim(shared: &Shared, spare_bytes: u64) {
    let stored = shared.stored();
    if let Err(error) = write_checkpoint(&shared.dir, shared.id, stored) {
        tracing::warn!(%error, "cannot write the journal's checkpoint");
    }
    let mut state = shared.state();
    while let Some(next) = state.segments.get(1)
        && next.first_seq <= stored + 1
    {
        let behind = state.segments.pop_front();
        state.spares.extend(behind);
        state.full = false;
    }
    let mut unwanted = Vec::new();
    while state.spare_bytes() > spare_bytes {
        unwanted.extend(state.spares.pop_front());
    }
    drop(state);
    for old in unwanted {
        let path = segment::path(&shared.dir, old.first_seq);
        if let Err(error) = fs::remove_file(&path) {
            tracing::warn!(path = %path.display(), %error, "cannot trim the journal");
        }
    }
}
