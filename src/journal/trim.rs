//! Deleting and reusing the segments whose records are all stored.
//!
//! They leave oldest first, and the folder is synced after each. Otherwise a power cut could bring
//! back an old segment without the one after it, and replay a write without the delete that followed.

use std::io;

use super::checkpoint;
use super::disk::DiskFile;
use super::segment::{self, Seq};
use super::shared::Shared;

/// Writes the checkpoint, and deletes the segments before it, except the newest `spare_bytes` of
/// them. After an error, the next call resumes where this one stopped.
pub fn trim(shared: &Shared, spare_bytes: u64) -> io::Result<()> {
    let Shared { disk, dir, id, .. } = shared;
    let stored = shared.stored();
    if let Err(error) = checkpoint::write(&**disk, dir, *id, stored) {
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
    drop(state);
    loop {
        let _turn = shared.retiring.lock();
        let state = shared.state();
        let oldest = state.spares.front().copied();
        let Some(oldest) = oldest.filter(|_| state.spare_bytes() > spare_bytes) else {
            return Ok(());
        };
        drop(state);
        disk.remove(&segment::path(dir, oldest.first_seq))?;
        disk.sync_dir(dir)?;
        shared.state().spares.pop_front();
    }
}

/// Makes the oldest spare, if there is one, the segment that starts at `first_seq`.
pub fn reuse_spare(shared: &Shared, first_seq: Seq) -> io::Result<Option<Box<dyn DiskFile>>> {
    let _turn = shared.retiring.lock();
    let Some(oldest) = shared.state().spares.front().copied() else {
        return Ok(None);
    };
    let spare = segment::path(&shared.dir, oldest.first_seq);
    let file = segment::reuse(&*shared.disk, &spare, &shared.dir, first_seq)?;
    shared.state().spares.pop_front();
    Ok(Some(file))
}
