//! Dead letters: records that cannot be encoded, or that ClickHouse refused for good. They are kept
//! as files in the journal's format until someone replays them.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::entry::Entry;
use super::sift::{Sieve, Sifted};
use crate::journal::{self, JournalRecord, Origin, Seq};
use crate::support::files;
use crate::wire::Item;

/// Begins the name of every signal's folder.
const DIR_PREFIX: &str = "set-aside";
const RECORDS: &str = "journal";
const REASON: &str = "reason";
const ERASED_REASON: &str = "an erasure removed the reason: a replay shows it again";
/// How many dead-lettered sequence numbers are remembered for `ack = "stored"`. Far more than can
/// fail before a waiting sender wakes up and checks its own.
const REMEMBERED: usize = 1 << 16;

/// The folders of dead letters that a data folder has, of whichever signals.
pub fn dead_letter_dirs(data_dir: &Path) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(data_dir)? {
        names.push(entry?.file_name());
    }
    names.retain(|name| name.as_encoded_bytes().starts_with(DIR_PREFIX.as_bytes()));
    Ok(names)
}

pub struct DeadLetters {
    dir: PathBuf,
    budget: u64,
    /// The newest first.
    recent: Mutex<VecDeque<Seq>>,
}

/// The records of one batch that failed.
pub struct DeadLetter {
    pub path: PathBuf,
    pub bytes: u64,
}

impl DeadLetter {
    pub fn reason(&self) -> String {
        fs::read_to_string(self.path.with_extension(REASON)).unwrap_or_default()
    }

    /// Rewrites it without the items that `keeps` refuses.
    pub(super) fn sift(&self, sieve: Sieve, keeps: &mut dyn FnMut(&Item) -> bool) -> Result<()> {
        let reason = self.path.with_extension(REASON);
        journal::rewrite_file(&self.path, |records| {
            let mut is_changed = false;
            records.retain_mut(|record| {
                let entry = Entry::read(record.payload.clone());
                match entry.map_or(Sifted::Whole, |entry| sieve(&entry, keeps)) {
                    Sifted::Whole => return true,
                    Sifted::Part(part) => record.payload = part.into_parts().concat().into(),
                    Sifted::Nothing => record.payload.clear(),
                }
                is_changed = true;
                !record.payload.is_empty()
            });
            // ClickHouse's reason may quote a value. It goes first, since only the items say so.
            if is_changed {
                files::write_atomically(&reason, ERASED_REASON.as_bytes())?;
            }
            Ok(is_changed)
        })?;
        if !self.path.exists() {
            fs::remove_file(reason).ok();
        }
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        fs::remove_file(self.path.with_extension(REASON)).ok();
        Ok(())
    }
}

impl DeadLetters {
    pub fn new(dir: PathBuf, budget: u64) -> Self {
        Self {
            dir,
            budget,
            recent: Mutex::default(),
        }
    }

    /// Fails when the folder is full. The journal then fills up, which puts backpressure on
    /// senders.
    pub fn keep(
        &self,
        origin: &Origin,
        records: &[JournalRecord],
        reason: &str,
    ) -> Result<PathBuf> {
        let used: u64 = self.list()?.iter().map(|letter| letter.bytes).sum();
        let dir = self.dir.display();
        ensure!(
            used < self.budget,
            "{dir} is as large as journal_budget: replay or move its files"
        );
        files::create_dir_durably(&self.dir)?;
        let path = self
            .dir
            .join(origin.name_of(records))
            .with_extension(RECORDS);
        files::write_atomically(&path.with_extension(REASON), reason.as_bytes())?;
        files::fill_atomically(&path, |file| origin.write_file(records, file))?;
        let mut recent = self.recent.lock();
        recent.truncate(REMEMBERED);
        records
            .iter()
            .for_each(|record| recent.push_front(record.seq));
        Ok(path)
    }

    /// Whether a recently handled record became a dead letter.
    pub fn holds(&self, seq: Seq) -> bool {
        self.recent.lock().contains(&seq)
    }

    pub fn list(&self) -> io::Result<Vec<DeadLetter>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let mut letters = Vec::new();
        for entry in entries {
            let path = entry?.path();
            if path
                .extension()
                .is_some_and(|extension| extension == RECORDS)
            {
                let bytes = fs::metadata(&path).map_or(0, |file| file.len());
                letters.push(DeadLetter { path, bytes });
            }
        }
        letters.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(letters)
    }

    pub fn link_into(&self, dir: &Path) -> io::Result<()> {
        for DeadLetter { path, .. } in self.list()? {
            fs::create_dir_all(dir)?;
            let link = dir.join(path.file_name().unwrap_or_default());
            fs::hard_link(&path, &link)?;
            // The reason is only of use to a person, who may have removed it.
            fs::hard_link(path.with_extension(REASON), link.with_extension(REASON)).ok();
        }
        Ok(())
    }
}
