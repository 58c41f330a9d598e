//! The backup file: a tar archive in one Zstandard frame, whose checksum and end show that it is
//! whole. `docs/storage.md` describes it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::support::{clock, files};

const MANIFEST: &str = "spanhouse-backup.json";
const MAX_MANIFEST_BYTES: u64 = 64 << 10;
const FORMAT: u32 = 1;
/// ClickHouse has compressed nearly all of it already.
const COMPRESSION_LEVEL: i32 = 1;
const DAMAGED: &str = "it is damaged or incomplete";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    format: u32,
    /// The version that wrote it.
    spanhouse: String,
    pub created_at: String,
}

/// Writes the files under `dir`. The archive counts as incomplete until the caller finishes it.
pub fn pack<W: Write>(dir: &Path, out: W) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(out, COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let manifest = serde_json::to_vec(&Manifest {
        format: FORMAT,
        spanhouse: env!("CARGO_PKG_VERSION").to_owned(),
        created_at: clock::rfc3339(clock::now_micros() / 1_000_000 * clock::NANOS_PER_SECOND),
    })?;
    let mut header = tar::Header::new_gnu();
    header.set_size(manifest.len() as u64);
    header.set_mode(0o600);
    let mut archive = tar::Builder::new(encoder);
    archive.sparse(false);
    // ClickHouse is confined to its folder. Following a symlink that it made would let it read
    // outside, through us.
    archive.follow_symlinks(false);
    archive.append_data(&mut header, MANIFEST, &manifest[..])?;
    archive.append_dir_all("", dir)?;
    archive.into_inner()
}

/// Reads a whole backup to verify it, without writing anything.
pub fn verify(input: impl Read) -> Result<Manifest> {
    read(input, |_, _| Ok(()))
}

/// Writes and syncs a backup's files under `dir`. They can be trusted only if this succeeds.
pub fn unpack(input: impl Read, dir: &Path) -> Result<Manifest> {
    let mut buffer = vec![0; 1 << 20];
    read(input, |name, content| {
        let path = dir.join(name);
        let cannot = || format!("cannot write {}", path.display());
        let parent = path.parent().unwrap_or(dir);
        files::create_dir_durably(parent).with_context(cannot)?;
        let mut file = File::create_new(&path).with_context(cannot)?;
        // Not `io::copy`, which would not tell a bad backup from a full disk.
        while let len @ 1.. = content.read(&mut buffer).context(DAMAGED)? {
            file.write_all(&buffer[..len]).with_context(cannot)?;
        }
        file.sync_all().with_context(cannot)?;
        files::sync_dir(parent).with_context(cannot)
    })
}

fn read(
    input: impl Read,
    mut each_file: impl FnMut(&Path, &mut dyn Read) -> Result<()>,
) -> Result<Manifest> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(input)?);
    let mut entries = archive.entries()?;
    let manifest = entries.next().and_then(|first| manifest_in(first.ok()?));
    let manifest = manifest.context("it is no backup of spanhouse, or its start is damaged")?;
    ensure!(
        manifest.format <= FORMAT,
        "it has format {}, but this spanhouse reads only up to {FORMAT}: upgrade to spanhouse {}",
        manifest.format,
        manifest.spanhouse
    );
    for entry in entries {
        let mut entry = entry.context(DAMAGED)?;
        let kind = entry.header().entry_type();
        if kind.is_dir() {
            continue;
        }
        let name = entry.path().context(DAMAGED)?.into_owned();
        let stays_inside = name.components().all(|c| matches!(c, Component::Normal(_)));
        ensure!(kind.is_file() && stays_inside, "{DAMAGED}: it has {name:?}");
        each_file(&name, &mut entry)?;
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(DAMAGED)?;
    Ok(manifest)
}

fn manifest_in(entry: tar::Entry<impl Read>) -> Option<Manifest> {
    (entry.path().ok()? == Path::new(MANIFEST)).then_some(())?;
    serde_json::from_reader(entry.take(MAX_MANIFEST_BYTES)).ok()
}
