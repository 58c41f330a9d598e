//! The journal's file format. `docs/storage.md` describes it; a change needs a new `VERSION`.

use std::fs::File;
use std::io::{self, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut, Bytes};
use uuid::Uuid;

use super::disk::{Disk, DiskFile, SystemDisk};

/// A record's place in its journal, from 1.
pub type Seq = u64;

const MAGIC: &[u8; 8] = b"SPANJRNL";
const VERSION: u32 = 1;
pub const FILE_HEADER_LEN: u64 = 32;
pub const RECORD_HEADER_LEN: usize = 28;
/// The extension of a copy of bytes that could not be read.
pub const DAMAGED: &str = "damaged";

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(
        "{path} has journal format {found}, but this spanhouse reads only up to {VERSION}: \
         upgrade spanhouse"
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("{path} does not start with a journal header: move it out of that folder")]
    Foreign { path: PathBuf },
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
}

impl FormatError {
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

#[derive(Debug, Clone)]
pub struct JournalRecord {
    pub seq: Seq,
    pub written_micros: u64,
    pub checksum: u32,
    pub payload: Bytes,
}

pub fn path(dir: &Path, first_seq: Seq) -> PathBuf {
    dir.join(format!("{first_seq:020}.journal"))
}

/// The first sequence number of each segment in `dir`, ascending.
pub fn list(disk: &dyn Disk, dir: &Path) -> io::Result<Vec<Seq>> {
    let mut firsts = Vec::new();
    for name in disk.list(dir)? {
        let stem = name.to_str().and_then(|name| name.strip_suffix(".journal"));
        firsts.extend(stem.and_then(|stem| stem.parse::<Seq>().ok()));
    }
    firsts.sort_unstable();
    Ok(firsts)
}

pub fn file_header(id: Uuid) -> Vec<u8> {
    let mut header = MAGIC.to_vec();
    header.put_u32_le(VERSION);
    header.put_slice(id.as_bytes());
    header.put_u32_le(crc32fast::hash(&header));
    header
}

/// Makes an empty segment. The rename means that a segment never exists without its header.
pub fn create(
    disk: &dyn Disk,
    dir: &Path,
    id: Uuid,
    first_seq: Seq,
) -> io::Result<Box<dyn DiskFile>> {
    let draft = dir.join("segment.draft");
    let mut file = disk.open_or_create(&draft)?;
    file.write_all(&file_header(id))?;
    cut(&mut *file, FILE_HEADER_LEN)?;
    reuse(disk, &draft, dir, first_seq)
}

/// Renames `spare`, which has this journal's header, to the segment that starts at `first_seq`. Its
/// old records have lower sequence numbers, so readers ignore them. After an error, the file may
/// have either name.
pub fn reuse(
    disk: &dyn Disk,
    spare: &Path,
    dir: &Path,
    first_seq: Seq,
) -> io::Result<Box<dyn DiskFile>> {
    let mut file = disk.open(spare)?;
    file.seek(SeekFrom::Start(FILE_HEADER_LEN))?;
    disk.rename(spare, &path(dir, first_seq))?;
    disk.sync_dir(dir)?;
    Ok(file)
}

/// Truncates the file to `len` durably, and moves its cursor there.
pub fn cut(file: &mut dyn DiskFile, len: u64) -> io::Result<()> {
    file.set_len(len)?;
    file.seek(SeekFrom::Start(len))?;
    file.sync()
}

/// Reads the id of the journal that a file belongs to.
pub fn read_id(disk: &dyn Disk, path: &Path) -> Result<Uuid, FormatError> {
    let foreign = || FormatError::Foreign {
        path: path.to_owned(),
    };
    let header = match disk.read(path, 0..FILE_HEADER_LEN) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(foreign()),
        other => other.map_err(FormatError::io(path))?,
    };
    let mut rest = header.strip_prefix(MAGIC).ok_or_else(foreign)?;
    let found = rest.get_u32_le();
    if found > VERSION {
        let path = path.to_owned();
        return Err(FormatError::Newer { path, found });
    }
    let id = Uuid::from_u128(rest.get_u128());
    if file_header(id) != header {
        return Err(foreign());
    }
    Ok(id)
}

/// Includes the journal's id, so that when recovery scans past damage, bytes inside a payload
/// cannot pass for a record header.
fn header_checksum(id: Uuid, fields: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(id.as_bytes());
    hasher.update(fields);
    hasher.finalize()
}

pub fn record_header(
    id: Uuid,
    seq: Seq,
    written_micros: u64,
    parts: &[Bytes],
) -> [u8; RECORD_HEADER_LEN] {
    let mut payload = crc32fast::Hasher::new();
    parts.iter().for_each(|part| payload.update(part));
    let mut header = [0; RECORD_HEADER_LEN];
    let (mut fields, _) = header.split_at_mut(RECORD_HEADER_LEN - 4);
    fields.put_u32_le(parts.iter().map(Bytes::len).sum::<usize>() as u32);
    fields.put_u64_le(seq);
    fields.put_u64_le(written_micros);
    fields.put_u32_le(payload.finalize());
    let (fields, checksum) = header.split_at_mut(RECORD_HEADER_LEN - 4);
    checksum.copy_from_slice(&header_checksum(id, fields).to_le_bytes());
    header
}

/// What the bytes at some place in a segment are.
pub enum Parsed {
    Record(JournalRecord),
    /// A record of this whole length may start here, but the bytes end before it does.
    Short(usize),
    Damaged,
}

pub fn parse(id: Uuid, bytes: &Bytes, at: usize) -> Parsed {
    let Some(mut header) = bytes.get(at..at + RECORD_HEADER_LEN) else {
        return Parsed::Short(RECORD_HEADER_LEN);
    };
    let expected = header_checksum(id, &header[..RECORD_HEADER_LEN - 4]);
    let len = RECORD_HEADER_LEN + header.get_u32_le() as usize;
    let (seq, written_micros) = (header.get_u64_le(), header.get_u64_le());
    let checksum = header.get_u32_le();
    if header.get_u32_le() != expected {
        return Parsed::Damaged;
    }
    if bytes.len() - at < len {
        return Parsed::Short(len);
    }
    let payload = bytes.slice(at + RECORD_HEADER_LEN..at + len);
    if crc32fast::hash(&payload) != checksum {
        return Parsed::Damaged;
    }
    Parsed::Record(JournalRecord {
        seq,
        written_micros,
        checksum,
        payload,
    })
}

/// Every intact record in `bytes` from `first_seq` on, skipping damage, and the offset just past
/// the last one.
pub fn salvage(id: Uuid, bytes: &Bytes, first_seq: Seq) -> (Vec<JournalRecord>, usize) {
    let (mut records, mut at, mut end) = (Vec::new(), 0, 0);
    while at < bytes.len() {
        let Parsed::Record(record) = parse(id, bytes, at) else {
            at += 1;
            continue;
        };
        at += RECORD_HEADER_LEN + record.payload.len();
        if record.seq >= first_seq {
            end = at;
            records.push(record);
        }
    }
    (records, end)
}

/// Writes records as a file that [`read_file`] reads.
pub fn write_file(id: Uuid, records: &[JournalRecord], out: &mut File) -> io::Result<()> {
    out.write_all(&file_header(id))?;
    for record in records {
        let parts = std::slice::from_ref(&record.payload);
        out.write_all(&record_header(id, record.seq, record.written_micros, parts))?;
        out.write_all(&record.payload)?;
    }
    Ok(())
}

/// The intact records of a whole file from `first_seq` on, and the offset just past the last one.
pub fn read_file(path: &Path, first_seq: Seq) -> Result<(Vec<JournalRecord>, u64), FormatError> {
    read_records(&SystemDisk, path, first_seq)
}

pub fn read_records(
    disk: &dyn Disk,
    path: &Path,
    first_seq: Seq,
) -> Result<(Vec<JournalRecord>, u64), FormatError> {
    let id = read_id(disk, path)?;
    let bytes = disk.read_all(path).map_err(FormatError::io(path))?;
    let (records, end) = salvage(id, &bytes.slice(FILE_HEADER_LEN as usize..), first_seq);
    Ok((records, FILE_HEADER_LEN + end as u64))
}
