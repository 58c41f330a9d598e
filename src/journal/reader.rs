//! Reading acknowledged records back from the segment files, in batches.

use std::fs::File;
use std::io::{self, Write};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

use super::disk::Disk;
use super::segment::{self, FILE_HEADER_LEN, JournalRecord, Parsed, RECORD_HEADER_LEN, Seq};
use super::shared::{Segment, Shared};

/// Buffers of one modest size are easy for the allocator to reuse.
const PIECE_BYTES: u64 = 2 << 20;

pub struct Batch {
    pub records: Vec<JournalRecord>,
    pub origin: Origin,
}

/// Where a batch lies in the journal, so that its bytes need not stay in memory.
#[derive(Clone)]
pub struct Origin {
    disk: Arc<dyn Disk>,
    id: Uuid,
    pub seqs: RangeInclusive<Seq>,
    checksum: u32,
    extents: Vec<(PathBuf, Range<u64>)>,
}

impl Origin {
    /// A name unique to the batch's records, for use in ClickHouse's deduplication tokens.
    pub fn name(&self) -> String {
        name(self.id, self.seqs.clone(), self.checksum)
    }

    /// Writes the batch as a file that [`super::read_file`] reads.
    pub fn copy_to(&self, out: &mut File) -> io::Result<()> {
        self.write_file(&self.read_again()?, out)
    }

    /// Like [`Self::name`], for some of the batch's records, which also names a file of them.
    pub fn name_of(&self, records: &[JournalRecord]) -> String {
        let seq = |record: Option<&JournalRecord>| record.map_or(0, |record| record.seq);
        name(
            self.id,
            seq(records.first())..=seq(records.last()),
            checksum(records),
        )
    }

    /// The batch's records, which stay in the journal until it is stored.
    pub fn read_again(&self) -> io::Result<Vec<JournalRecord>> {
        let mut records = Vec::new();
        for (path, range) in &self.extents {
            let bytes = self.disk.read(path, range.clone())?;
            records.extend(segment::salvage(self.id, &bytes, *self.seqs.start()).0);
        }
        Ok(records)
    }

    /// Writes some of the batch's records as a file that [`super::read_file`] reads.
    pub fn write_file(&self, records: &[JournalRecord], out: &mut File) -> io::Result<()> {
        segment::write_file(self.id, records, out)
    }
}

/// The checksum tells apart two copies of one data folder that have since diverged.
fn name(id: Uuid, seqs: RangeInclusive<Seq>, checksum: u32) -> String {
    format!(
        "{}-{}-{}-{checksum:08x}",
        id.simple(),
        seqs.start(),
        seqs.end()
    )
}

fn checksum(records: &[JournalRecord]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for record in records {
        hasher.update(&record.checksum.to_le_bytes());
    }
    hasher.finalize()
}

#[derive(Clone)]
pub struct Reader {
    shared: Arc<Shared>,
    segment: Seq,
    offset: u64,
    /// Every record up to this one was handed out, or stored before the start.
    pub position: Seq,
}

impl Reader {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            position: shared.stored(),
            shared,
            segment: 0,
            offset: FILE_HEADER_LEN,
        }
    }

    /// Reads about `max_bytes` more, and at least one record if there is one. After an error,
    /// continue from an earlier clone of the reader.
    pub fn read(&mut self, max_bytes: u64) -> io::Result<Batch> {
        let (segments, acknowledged) = {
            let state = self.shared.state();
            (state.segments.clone(), state.acknowledged)
        };
        let (mut records, mut extents, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut at_end = true;
        for segment in segments {
            if segment.first_seq < self.segment {
                continue;
            }
            if segment.first_seq > self.segment {
                (self.segment, self.offset) = (segment.first_seq, FILE_HEADER_LEN);
            }
            let (path, start) = (segment::path(&self.shared.dir, self.segment), self.offset);
            while self.offset < segment.len && bytes < max_bytes {
                let before = self.offset;
                self.read_piece(
                    &path,
                    segment,
                    PIECE_BYTES.min(max_bytes - bytes),
                    &mut records,
                )?;
                bytes += self.offset - before;
            }
            // Skip a segment that has only stored records: it may be deleted before the batch is
            // read again.
            let has_unstored = records.last().is_some_and(|last| last.seq > self.position);
            if start < self.offset && has_unstored {
                extents.push((path, start..self.offset));
            }
            if self.offset < segment.len {
                at_end = false;
                break;
            }
        }
        records.retain(|record| record.seq > self.position);
        let first = self.position + 1;
        // At the end, damaged records count as read too, so that nobody waits for them.
        self.position = match records.last() {
            _ if at_end => acknowledged,
            Some(last) => last.seq,
            None => self.position,
        };
        let mut state = self.shared.state();
        state.unread_bytes = state.unread_bytes.saturating_sub(bytes);
        if self.position == state.acknowledged {
            state.unread_bytes = 0;
        }
        drop(state);
        let origin = Origin {
            disk: self.shared.disk.clone(),
            id: self.shared.id,
            seqs: first..=self.position,
            checksum: checksum(&records),
            extents,
        };
        Ok(Batch { records, origin })
    }

    /// Reads the whole records within `max_bytes`, or else one.
    fn read_piece(
        &mut self,
        path: &Path,
        segment: Segment,
        max_bytes: u64,
        records: &mut Vec<JournalRecord>,
    ) -> io::Result<()> {
        let mut end = segment.len.min(self.offset + max_bytes);
        loop {
            let chunk = self.shared.disk.read(path, self.offset..end)?;
            let mut at = 0;
            let stop = loop {
                match segment::parse(self.shared.id, &chunk, at) {
                    Parsed::Record(record) => {
                        at += RECORD_HEADER_LEN + record.payload.len();
                        records.push(record);
                    }
                    other => break other,
                }
            };
            self.offset += at as u64;
            match stop {
                _ if self.offset == segment.len => return Ok(()),
                Parsed::Short(len) if self.offset + len as u64 <= segment.len => {
                    if at > 0 {
                        return Ok(());
                    }
                    end = self.offset + len as u64;
                }
                _ => return self.step_over_damage(path, segment, records),
            }
        }
    }

    /// Saves a copy of the rest of the segment, and returns every intact record in it.
    fn step_over_damage(
        &mut self,
        path: &Path,
        segment: Segment,
        records: &mut Vec<JournalRecord>,
    ) -> io::Result<()> {
        let rest = self.shared.disk.read(path, self.offset..segment.len)?;
        let copy = path.with_extension(format!("{}.{}", self.offset, segment::DAMAGED));
        // Best effort: on a full disk, waiting for space would block the trimming that frees it.
        let file = self.shared.disk.open_or_create(&copy);
        if let Err(error) = file.and_then(|mut file| file.write_all(&rest)) {
            tracing::warn!(%error, "cannot keep a copy of the journal's damaged bytes");
        }
        tracing::error!(
            copy = %copy.display(),
            "the journal is damaged: the records there are lost, and the rest go on"
        );
        metrics::counter!("spanhouse_journal_damaged_total").increment(1);
        records.extend(segment::salvage(self.shared.id, &rest, segment.first_seq).0);
        self.offset = segment.len;
        Ok(())
    }
}
