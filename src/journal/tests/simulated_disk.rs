//! One folder in memory, which knows what of it is synced and can fail at any operation.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::journal::disk::{Disk, DiskFile};

type Inode = usize;
type Names = BTreeMap<OsString, Inode>;
/// A creation, rename or removal, which reaches the disk whole or not at all.
type NameChange = Vec<(OsString, Option<Inode>)>;

#[derive(Clone)]
enum Edit {
    Write(usize, Bytes),
    SetLen(usize),
}

impl Edit {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self::SetLen(len) => content.resize(*len, 0),
            Self::Write(at, bytes) => {
                content.resize(content.len().max(at + bytes.len()), 0);
                content[*at..at + bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

fn apply(change: &NameChange, names: &mut Names) {
    for (name, inode) in change {
        match inode {
            Some(inode) => names.insert(name.clone(), *inode),
            None => names.remove(name),
        };
    }
}

#[derive(Clone, Default)]
struct Content {
    cached: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Edit>,
}

#[derive(Clone, Default)]
pub struct Folder {
    contents: Vec<Arc<Content>>,
    names: Names,
    synced_names: Names,
    unsynced_names: Vec<NameChange>,
}

/// Each file's name and bytes.
pub type Image = BTreeMap<OsString, Vec<u8>>;

impl Folder {
    /// What is left after a power cut. `survives` decides for each change that was not synced, so
    /// they reach the disk in any order.
    pub fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Image {
        let mut names = self.synced_names.clone();
        for change in self.unsynced_names.iter().filter(|_| survives()) {
            apply(change, &mut names);
        }
        let mut image = Image::new();
        for (name, inode) in names {
            let content = &self.contents[inode];
            let mut bytes = content.synced.clone();
            for edit in content.unsynced.iter().filter(|_| survives()) {
                edit.apply(&mut bytes);
            }
            image.insert(name, bytes);
        }
        image
    }

    fn change_names(&mut self, change: NameChange) {
        apply(&change, &mut self.names);
        self.unsynced_names.push(change);
    }

    fn inode(&self, path: &Path) -> io::Result<Inode> {
        let inode = self.names.get(&name(path)).copied();
        inode.ok_or(io::ErrorKind::NotFound.into())
    }

    fn content(&mut self, inode: Inode) -> &mut Content {
        Arc::make_mut(&mut self.contents[inode])
    }

    fn edit(&mut self, inode: Inode, edit: Edit) {
        let content = self.content(inode);
        edit.apply(&mut content.cached);
        content.unsynced.push(edit);
    }
}

impl From<&Image> for Folder {
    fn from(image: &Image) -> Self {
        let content = |bytes: &Vec<u8>| Content {
            cached: bytes.clone(),
            synced: bytes.clone(),
            unsynced: Vec::new(),
        };
        let names = Names::from_iter(image.keys().cloned().zip(0..));
        Self {
            contents: image.values().map(content).map(Arc::new).collect(),
            synced_names: names.clone(),
            names,
            unsynced_names: Vec::new(),
        }
    }
}

fn name(path: &Path) -> OsString {
    path.file_name().unwrap().to_owned()
}

#[derive(Default)]
pub struct Machine {
    pub folder: Folder,
    /// How many operations there have been.
    pub steps: usize,
    pub failing: Range<usize>,
    /// Whether an operation that reports an error has taken effect all the same.
    pub failures_take_effect: bool,
    /// The folder after each operation, while this is `Some`.
    pub history: Option<Vec<Folder>>,
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(pub Arc<Mutex<Machine>>);

impl SimulatedDisk {
    fn step<T>(&self, operation: impl FnOnce(&mut Folder) -> io::Result<T>) -> io::Result<T> {
        let machine = &mut *self.0.lock();
        let fails = machine.failing.contains(&machine.steps);
        machine.steps += 1;
        let is_done = !fails || machine.failures_take_effect;
        let outcome = is_done.then(|| operation(&mut machine.folder));
        if let Some(history) = &mut machine.history {
            history.push(machine.folder.clone());
        }
        let outcome = outcome.filter(|_| !fails);
        outcome.unwrap_or_else(|| Err(io::Error::other("an injected failure")))
    }

    fn file(&self, inode: Inode) -> Box<dyn DiskFile> {
        let disk = self.clone();
        Box::new(SimulatedFile { disk, inode, at: 0 })
    }
}

impl Disk for SimulatedDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        self.step(|_| Ok(()))
    }

    fn list(&self, _: &Path) -> io::Result<Vec<OsString>> {
        self.step(|folder| Ok(folder.names.keys().cloned().collect()))
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        self.step(|folder| {
            folder.synced_names = folder.names.clone();
            folder.unsynced_names.clear();
            Ok(())
        })
    }

    fn len(&self, path: &Path) -> io::Result<u64> {
        self.step(|folder| Ok(folder.contents[folder.inode(path)?].cached.len() as u64))
    }

    fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Bytes> {
        self.step(|folder| {
            let content = &folder.contents[folder.inode(path)?].cached;
            let bytes = content.get(range.start as usize..range.end as usize);
            Ok(Bytes::copy_from_slice(
                bytes.ok_or(io::ErrorKind::UnexpectedEof)?,
            ))
        })
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.step(|folder| Ok(self.file(folder.inode(path)?)))
    }

    fn open_or_create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.step(|folder| {
            if folder.inode(path).is_err() {
                folder.change_names(vec![(name(path), Some(folder.contents.len()))]);
                folder.contents.push(Arc::default());
            }
            Ok(self.file(folder.inode(path)?))
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step(|folder| {
            let inode = folder.inode(from)?;
            folder.change_names(vec![(name(from), None), (name(to), Some(inode))]);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.step(|folder| {
            if folder.inode(path).is_ok() {
                folder.change_names(vec![(name(path), None)]);
            }
            Ok(())
        })
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    inode: Inode,
    at: usize,
}

/// A vectored write takes one slice at a time, so a record can be torn after its header.
impl Write for SimulatedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.disk.step(|folder| {
            folder.edit(
                self.inode,
                Edit::Write(self.at, Bytes::copy_from_slice(bytes)),
            );
            self.at += bytes.len();
            Ok(bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for SimulatedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(at) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.at = at as usize;
        Ok(at)
    }
}

impl DiskFile for SimulatedFile {
    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.disk.step(|folder| {
            folder.edit(self.inode, Edit::SetLen(len as usize));
            Ok(())
        })
    }

    fn sync(&mut self) -> io::Result<()> {
        let synced = self.disk.step(|folder| {
            let content = folder.content(self.inode);
            for edit in content.unsynced.drain(..) {
                edit.apply(&mut content.synced);
            }
            Ok(())
        });
        // As on Linux, pages that failed to be written stay readable, and no later sync writes them.
        let folder = &mut self.disk.0.lock().folder;
        let unsynced = &mut folder.content(self.inode).unsynced;
        unsynced.retain(|edit| matches!(edit, Edit::SetLen(_)));
        synced
    }
}
