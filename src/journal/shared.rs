//! What the callers, the appender and the drain of one journal share.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, RwLock, watch};
use uuid::Uuid;

use super::disk::Disk;
use super::segment::Seq;

pub struct Shared {
    pub disk: Arc<dyn Disk>,
    pub dir: PathBuf,
    pub id: Uuid,
    pub budget: AtomicU64,
    pub state: Mutex<State>,
    /// Every record up to this one is in ClickHouse.
    pub stored: watch::Sender<Seq>,
    pub wake_drain: Notify,
    /// Read-locked by each batch that is being stored, so that a pause can wait for them.
    pub storing: RwLock<()>,
    /// Held while a spare is deleted or renamed, so that they leave the folder oldest first.
    pub retiring: Mutex<()>,
}

pub struct State {
    /// Oldest first; the last one takes the appends.
    pub segments: VecDeque<Segment>,
    /// Stored segments, oldest first. Overwriting one costs the operating system half as much as
    /// writing a new file.
    pub spares: VecDeque<Segment>,
    pub acknowledged: Seq,
    pub queued_bytes: u64,
    /// Acknowledged, and not yet part of a batch.
    pub unread_bytes: u64,
    /// The drain is not woken by appends until this many bytes are unread.
    pub wake_drain_at: u64,
    /// Someone waits for this record to be stored.
    pub wanted: Seq,
    pub pending_since_micros: u64,
    pub full: bool,
    pub write_failed_at: Option<Instant>,
    pub closed: bool,
}

#[derive(Clone, Copy)]
pub struct Segment {
    pub first_seq: Seq,
    /// The length that is known to be on disk.
    pub len: u64,
}

impl Shared {
    pub fn budget(&self) -> u64 {
        self.budget.load(Relaxed)
    }

    pub fn set_budget(&self, bytes: u64) {
        self.budget.store(bytes, Relaxed);
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn stored(&self) -> Seq {
        *self.stored.borrow()
    }
}

impl State {
    /// Spares are not counted, since they are reused before any new file is created.
    pub fn disk_bytes(&self) -> u64 {
        total_len(&self.segments)
    }

    pub fn spare_bytes(&self) -> u64 {
        total_len(&self.spares)
    }
}

fn total_len(segments: &VecDeque<Segment>) -> u64 {
    segments.iter().map(|segment| segment.len).sum()
}
