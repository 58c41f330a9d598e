//! The thread that writes records: a group commit of all that queued up during the last fsync.

use std::io::{self, IoSlice};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;

use super::disk::DiskFile;
use super::segment::{self, FILE_HEADER_LEN, Seq};
use super::shared::{Segment, Shared};
use super::trim;
use crate::support::clock;

/// Deleting a segment can stall every fsync on its disk, and a larger one stalls them for longer.
const MAX_SEGMENT_BYTES: u64 = 8 << 20;
/// With little traffic, stored records would otherwise stay on disk for hours.
const MAX_SEGMENT_AGE: Duration = Duration::from_secs(60);
/// An fsync costs more CPU than a small record does. So a small patient record waits until this
/// long after the last one, for more records to join its group commit.
const SYNC_GAP: Duration = Duration::from_millis(10);
const SMALL_RECORD_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone, thiserror::Error)]
pub enum AppendError {
    #[error("the journal is full, because ClickHouse is away or behind")]
    Full,
    #[error("the journal's disk is not keeping up")]
    Busy,
    #[error("the journal cannot be written: {0}")]
    Disk(String),
    #[error("the server is shutting down")]
    Closed,
}

pub enum Command {
    Append(Entry),
    /// Start a new segment, then trim.
    Trim(oneshot::Sender<Result<(), AppendError>>),
}

pub struct Entry {
    pub parts: Vec<Bytes>,
    /// On disk, with the header.
    pub len: u64,
    /// The caller accepts a few milliseconds of delay, for a larger group commit.
    pub is_patient: bool,
    pub done: oneshot::Sender<Result<Seq, AppendError>>,
}

pub struct Appender {
    shared: Arc<Shared>,
    file: Box<dyn DiskFile>,
    opened: Instant,
    /// The file may end in a torn write.
    torn: bool,
    /// The file is a reused spare, and may end in leftover records.
    reused: bool,
    /// A rollover failed. The next segment may exist anyway, so this file takes no more records.
    rolling: bool,
}

/// Where the next segment goes.
enum Room {
    /// In a spare segment, if there is one.
    Spare,
    /// In a file that has never held a record.
    New,
}

impl Appender {
    pub fn new(shared: Arc<Shared>, file: Box<dyn DiskFile>) -> Self {
        Self {
            shared,
            file,
            opened: Instant::now(),
            torn: false,
            reused: false,
            rolling: false,
        }
    }

    pub fn spawn(mut self) -> io::Result<mpsc::Sender<Command>> {
        let (sender, commands) = mpsc::channel();
        let thread = std::thread::Builder::new().name("journal".into());
        thread.spawn(move || self.run(&commands))?;
        Ok(sender)
    }

    fn run(&mut self, commands: &mpsc::Receiver<Command>) {
        let mut last_sync = Instant::now();
        while let Ok(first) = commands.recv() {
            if let Command::Append(entry) = &first
                && entry.is_patient
                && entry.len < SMALL_RECORD_BYTES
            {
                std::thread::sleep(SYNC_GAP.saturating_sub(last_sync.elapsed()));
            }
            last_sync = Instant::now();
            self.carry_out(std::iter::once(first).chain(commands.try_iter()));
        }
    }

    /// Commits the records as one group, and then trims.
    pub fn carry_out(&mut self, commands: impl Iterator<Item = Command>) {
        let (mut group, mut trims) = (Vec::new(), Vec::new());
        for command in commands {
            match command {
                Command::Append(entry) => group.push(entry),
                Command::Trim(done) => trims.push(done),
            }
        }
        if !group.is_empty() {
            self.commit(group);
        }
        for done in trims {
            done.send(self.trim()).ok();
        }
    }

    fn trim(&mut self) -> Result<(), AppendError> {
        let rolled = self.roll(Room::New);
        // Also after a failed roll, since a full disk needs the room.
        let trimmed = trim::trim(&self.shared, 0);
        rolled.and(trimmed).map_err(|error| {
            tracing::warn!(%error, "cannot trim the journal");
            AppendError::Disk(error.to_string())
        })
    }

    fn commit(&mut self, group: Vec<Entry>) {
        let first_seq = self.shared.state().acknowledged + 1;
        let written = self.write(first_seq, &group).map_err(|error| {
            // Logged only once, since senders retry and the log may be on the same disk.
            if self.shared.state().write_failed_at.is_none() {
                tracing::error!(%error, "cannot write the journal; writes are refused until it can");
            }
            metrics::counter!("spanhouse_journal_write_errors_total").increment(1);
            self.torn = true;
            self.mend().ok();
            AppendError::Disk(error.to_string())
        });
        let len: u64 = group.iter().map(|entry| entry.len).sum();
        let mut state = self.shared.state();
        state.queued_bytes -= len;
        state.write_failed_at = written.is_err().then(Instant::now);
        if written.is_ok() {
            if state.acknowledged == self.shared.stored() {
                state.pending_since_micros = clock::now_micros();
            }
            state.acknowledged += group.len() as u64;
            state.unread_bytes += len;
            if let Some(active) = state.segments.back_mut() {
                active.len += len;
            }
        }
        let is_drain_due = state.unread_bytes >= state.wake_drain_at;
        drop(state);
        if is_drain_due {
            self.shared.wake_drain.notify_one();
        }
        for (seq, entry) in (first_seq..).zip(group) {
            entry.done.send(written.clone().map(|()| seq)).ok();
        }
    }

    fn write(&mut self, first_seq: Seq, group: &[Entry]) -> io::Result<()> {
        self.mend()?;
        // A small budget gets small segments, since space is freed only a whole segment at a time.
        let limit = MAX_SEGMENT_BYTES.min(self.shared.budget() / 8);
        if self.rolling {
            // The failed roll may have renamed a spare, and the disk may need the room.
            trim::trim(&self.shared, 0).ok();
            self.roll(Room::New)?;
        } else if self.active_len() >= limit || self.opened.elapsed() >= MAX_SEGMENT_AGE {
            self.roll(Room::Spare)?;
        }
        let now = clock::now_micros();
        let mut headers = Vec::with_capacity(group.len());
        for (seq, entry) in (first_seq..).zip(group) {
            let id = self.shared.id;
            headers.push(segment::record_header(id, seq, now, &entry.parts));
        }
        let mut slices = Vec::new();
        for (header, entry) in headers.iter().zip(group) {
            slices.push(IoSlice::new(header));
            slices.extend(entry.parts.iter().map(|part| IoSlice::new(part)));
        }
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match self.file.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.file.sync()
    }

    /// Rolls back a failed write, so that records which were refused are never replayed.
    fn mend(&mut self) -> io::Result<()> {
        if self.torn {
            self.cut()?;
        }
        Ok(())
    }

    /// Truncates the file to its acknowledged records.
    fn cut(&mut self) -> io::Result<()> {
        let len = self.active_len();
        segment::cut(&mut *self.file, len)?;
        (self.torn, self.reused) = (false, false);
        Ok(())
    }

    fn roll(&mut self, room: Room) -> io::Result<()> {
        if self.torn || self.reused {
            self.cut()?;
        }
        if self.active_len() > FILE_HEADER_LEN {
            let first_seq = self.shared.state().acknowledged + 1;
            self.rolling = true;
            let spare = match room {
                Room::Spare => trim::reuse_spare(&self.shared, first_seq)?,
                Room::New => None,
            };
            let Shared { disk, dir, id, .. } = &*self.shared;
            (self.file, self.reused) = match spare {
                Some(file) => (file, true),
                None => (segment::create(&**disk, dir, *id, first_seq)?, false),
            };
            self.rolling = false;
            let len = FILE_HEADER_LEN;
            let mut state = self.shared.state();
            state.segments.push_back(Segment { first_seq, len });
        }
        self.opened = Instant::now();
        Ok(())
    }

    fn active_len(&self) -> u64 {
        let state = self.shared.state();
        state.segments.back().map_or(0, |active| active.len)
    }
}
