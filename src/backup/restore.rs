//! Making a data folder from a backup, or adding the backup of another project to one.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::archive::{self, Manifest};
use crate::config::projects::PROJECTS_DIR;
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
    if data_dir.join(engine::DIR).is_dir() {
        return add_project(input, data_dir);
    }
    let is_retry = is_unfinished(data_dir);
    let half_restored = beside_database(data_dir)?;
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
    if restored.is_ok() || !is_retry && beside_database(data_dir)?.is_empty() {
        fs::remove_dir_all(&mark).ok();
    }
    restored
}

/// The other folders that a backup may bring.
fn beside_database(dir: &Path) -> io::Result<Vec<OsString>> {
    let mut names = dead_letter_dirs(dir)?;
    names.extend(dir.join(PROJECTS_DIR).exists().then(|| PROJECTS_DIR.into()));
    Ok(names)
}

/// Every table has a folder of its own, and ClickHouse knows of none until it has the database's
/// file. So after a failure or a kill, the same restore can be run again.
fn add_project(input: impl Read, data_dir: &Path) -> Result<Manifest> {
    let draft = data_dir.join(MARK);
    remove_dir(&draft)?;
    let added = archive::unpack(input, &draft).and_then(|manifest| {
        let metadata = Path::new(engine::DIR).join("metadata");
        let database = fs::read_dir(draft.join(&metadata)).ok().and_then(|mut it| it.next());
        let database = metadata.join(database.context("it has no database")??.file_name());
        ensure!(
            !data_dir.join(&database).exists(),
            "{} is not empty, and has this backup's database: choose a new --data-dir, or move that folder away",
            data_dir.display()
        );
        let held = draft.with_extension("sql");
        fs::rename(draft.join(&database), &held)?;
        move_files(&draft, data_dir)?;
        fs::rename(held, data_dir.join(database))?;
        files::sync_dir(&data_dir.join(metadata))?;
        Ok(manifest)
    });
    fs::remove_dir_all(draft).ok();
    added
}

fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    files::create_dir_durably(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => move_files(&entry.path(), &target)?,
            false => fs::rename(entry.path(), target)?,
        }
    }
    files::sync_dir(to)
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
    for name in beside_database(data_dir)? {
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
    for name in beside_database(draft)?
        .into_iter()
        .chain([engine::DIR.into()])
    {
        fs::rename(draft.join(&name), data_dir.join(&name))?;
        files::sync_dir(data_dir)?;
    }
    Ok(())
}
