//! The checkpoint file: the sequence number up to which ClickHouse has every record. Losing it only
//! makes a replay longer.

use std::io;
use std::path::Path;

use uuid::Uuid;

use super::disk::{Disk, DiskFile};
use super::segment::Seq;

const FILE_NAME: &str = "stored";

pub fn read(disk: &dyn Disk, dir: &Path, id: Uuid) -> Option<Seq> {
    let bytes = disk.read_all(&dir.join(FILE_NAME)).ok()?;
    let seq = str::from_utf8(&bytes)
        .ok()?
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    (bytes == text(id, seq)).then_some(seq)
}

/// Overwrites in place, and does not sync.
pub fn write(disk: &dyn Disk, dir: &Path, id: Uuid, seq: Seq) -> io::Result<Box<dyn DiskFile>> {
    let mut file = disk.open_or_create(&dir.join(FILE_NAME))?;
    file.write_all(text(id, seq).as_bytes())?;
    Ok(file)
}

/// Lowers the checkpoint to `seq`, which is durable once the folder is synced. Works on a full
/// disk.
pub fn reset(disk: &dyn Disk, dir: &Path, id: Uuid, seq: Seq) -> io::Result<()> {
    let written = write(disk, dir, id, seq).and_then(|mut file| file.sync());
    written.or_else(|_| disk.remove(&dir.join(FILE_NAME)))
}

fn text(id: Uuid, seq: Seq) -> String {
    let checksum = crc32fast::hash(format!("{id}{seq}").as_bytes());
    format!("{seq:020} {checksum:08x}\n")
}
