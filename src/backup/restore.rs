//! Making a data folder from a backup.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, ensure};

use super::archive::{self, Manifest};
use crate::engine;
use crate::ingest::dead_letter_dirs;
use crate::support::files;
use crate::support::partial::Partial;

/// The staging folder of a restore, which also marks it as unfinished. It is inside the data
/// folder, which may be a separate file system.
const MARK: &str = "restoring";
/// The entries that a data folder may have and still count as empty.
const NO_DATA: [&str; 3] = ["lock", "lost+found", MARK];

/// The caller must hold the folder's lock. After a failure, the folder is as it was. After a signal
/// or a kill, it keeps the [`MARK`].
pub fn restore(input: impl Read, data_dir: &Path) -> Result<Manifest> {
    let is_retry = is_unfinished(data_dir);
    let half_restored = dead_letter_dirs(data_dir)?;
    for entry in fs::read_dir(data_dir)? {
        let name = entry?.file_name();
        ensure!(
            NO_DATA.iter().any(|harmless| name == *harmless)
                || is_retry && half_restored.contains(&name),
            "{} is not empty: choose a new --data-dir, or move that folder away",
            data_dir.display()
        );
    }
    let mark = data_dir.join(MARK);
    files::create_dir_durably(&mark)?;
    let restored = unpack_and_move_in(input, data_dir);
    if restored.is_ok() || !is_retry && dead_letter_dirs(data_dir)?.is_empty() {
        fs::remove_dir_all(&mark).ok();
    }
    restored
}

/// Refuses a folder whose restore was interrupted, which would otherwise pass for an empty store.
pub fn check_not_half_restored(data_dir: &Path) -> Result<()> {
    let shown = data_dir.display();
    ensure!(
        !is_unfinished(data_dir),
        "a restore into {shown} did not finish: restore again, with `spanhouse restore FILE \
         --data-dir {shown}`, or delete that folder to start empty"
    );
    // A restore that was killed after its last rename leaves this.
    fs::remove_dir_all(data_dir.join(MARK)).ok();
    Ok(())
}

/// A folder with a database or a journal is in use, even if it also has the mark.
fn is_unfinished(data_dir: &Path) -> bool {
    let has = |name| data_dir.join(name).exists();
    has(MARK) && !has(engine::DIR) && !has("journal")
}

fn unpack_and_move_in(input: impl Read, data_dir: &Path) -> Result<Manifest> {
    for name in dead_letter_dirs(data_dir)? {
        remove_dir(&data_dir.join(name))?;
    }
    for leftover in fs::read_dir(data_dir.join(MARK))? {
        remove_dir(&leftover?.path())?;
    }
    let draft = Partial::new(data_dir.join(MARK).join("files"));
    let manifest = archive::unpack(input, draft.path())?;
    draft.finish(|draft| move_in(draft, data_dir))?;
    Ok(manifest)
}

fn remove_dir(dir: &Path) -> io::Result<()> {
    match dir.exists() {
        true => fs::remove_dir_all(dir),
        false => Ok(()),
    }
}

fn move_in(draft: &Path, data_dir: &Path) -> Result<()> {
    ensure!(draft.join(engine::DIR).is_dir(), "it has no database");
    // The database is moved last, so that a folder which has it is complete.
    for name in dead_letter_dirs(draft)?
        .into_iter()
        .chain([engine::DIR.into()])
    {
        fs::rename(draft.join(&name), data_dir.join(&name))?;
        files::sync_dir(data_dir)?;
    }
    Ok(())
}
