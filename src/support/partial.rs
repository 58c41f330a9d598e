//! Partially written files. They are removed on failure and on a signal, and what kill -9 leaves is
//! removed by the next writer in that folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

const DRAFT_PREFIX: &str = ".spanhouse-";
const DRAFT_SUFFIX: &str = ".partial";
/// Another thread may still be adding files to a folder that is being removed.
const REMOVAL_ATTEMPTS: usize = 8;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file or folder that is removed when this is dropped, or by [`remove_all_and_exit`].
pub struct Partial(PathBuf);

impl Partial {
    pub fn new(path: PathBuf) -> Self {
        UNFINISHED.lock().push(path.clone());
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Runs `publish`, which moves the content to its real name, never during a removal.
    pub fn finish<T>(self, publish: impl FnOnce(&Path) -> T) -> T {
        let _no_removal = UNFINISHED.lock();
        publish(&self.0)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        remove(&self.0);
        unfinished.retain(|path| *path != self.0);
    }
}

fn remove(path: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        let removed = match path.is_dir() {
            true => fs::remove_dir_all(path),
            false => fs::remove_file(path),
        };
        if !removed.is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {
            return;
        }
    }
}

/// For signal handlers, since `exit` runs no destructors.
pub fn remove_all_and_exit(status: i32) -> ! {
    let unfinished = UNFINISHED.lock();
    unfinished.iter().for_each(|path| remove(path));
    std::process::exit(status)
}

/// A hidden temporary file that is renamed once it is complete. Its lock shows that its writer is
/// alive.
pub struct Draft {
    file: NamedTempFile,
    partial: Partial,
}

impl Draft {
    /// The umask applies to `mode`.
    pub fn new_in(dir: &Path, mode: u32) -> io::Result<Self> {
        remove_abandoned_drafts(dir);
        let mut builder = tempfile::Builder::new();
        builder.prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX);
        builder.permissions(Permissions::from_mode(mode));
        loop {
            // Under the lock, so that no signal finds the file made and not yet listed.
            let mut unfinished = UNFINISHED.lock();
            let file = builder.tempfile_in(dir)?;
            unfinished.push(file.path().to_owned());
            drop(unfinished);
            let partial = Partial(file.path().to_owned());
            // Failure is harmless: on a file system without locks, no other writer can lock it to
            // remove it.
            file.as_file().lock().ok();
            // Another writer may have removed it just before the lock.
            if file.path().try_exists()? {
                return Ok(Self { file, partial });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.partial.path()
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Syncs the content and renames the file. The caller syncs the folder.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.partial.finish(|_| self.file.persist(path))?;
        Ok(())
    }

    /// Like [`Self::replace`], but fails if `path` exists.
    pub fn name_new(self, path: &Path) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.partial.finish(|_| self.file.persist_noclobber(path))?;
        Ok(())
    }
}

fn remove_abandoned_drafts(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name.starts_with(DRAFT_PREFIX)
            && name.ends_with(DRAFT_SUFFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_draft_removes_abandoned_ones_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let alive = Draft::new_in(dir.path(), 0o600).unwrap();
        let [abandoned, foreign] = [".spanhouse-old.partial", ".other.partial"].map(|name| {
            fs::write(dir.path().join(name), "half").unwrap();
            dir.path().join(name)
        });
        drop(Draft::new_in(dir.path(), 0o600).unwrap());
        assert!(alive.path().exists() && foreign.exists() && !abandoned.exists());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}
