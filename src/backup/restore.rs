//! Making a data folder from a backup.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use super::archive::{self, Manifest};
use crate::engine;
use crate::signals::spans::SET_ASIDE_DIR;

/// Inside the data folder, which may be a file system of its own.
const DRAFT: &str = "restoring";
/// What a folder may have and still be new.
const NO_DATA: [&str; 3] = ["lock", "lost+found", DRAFT];

/// The caller has the folder's lock. After a failure, the folder is as it was.
pub fn restore(input: impl Read, data_dir: &Path) -> Result<Manifest> {
    for entry in fs::read_dir(data_dir)? {
        let name = entry?.file_name();
        ensure!(
            NO_DATA.iter().any(|harmless| name == *harmless),
            "{} is not empty: choose a new --data-dir, or move that folder away",
            data_dir.display()
        );
    }
    let draft = data_dir.join(DRAFT);
    fs::remove_dir_all(&draft).ok();
    let restored = archive::unpack(input, &draft).and_then(|manifest| {
        move_in(&draft, data_dir)?;
        Ok(manifest)
    });
    fs::remove_dir_all(&draft).ok();
    restored
}

fn move_in(draft: &Path, data_dir: &Path) -> Result<()> {
    ensure!(draft.join(engine::DIR).is_dir(), "it has no database");
    // The database goes last, so that a folder which has it has everything.
    for name in [SET_ASIDE_DIR, engine::DIR] {
        if draft.join(name).exists() {
            fs::rename(draft.join(name), data_dir.join(name))?;
        }
    }
    Ok(File::open(data_dir)?.sync_all()?)
}
