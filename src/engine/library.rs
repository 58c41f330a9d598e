//! Finding libchdb: the user's own, the cached one, or one fetched now.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256, Sha512};
use tokio::process::Command;

use crate::config::settings::Settings;
use crate::support::partial::Partial;
use crate::support::{files, outgoing, progress};

/// Listening for connections is not a documented use of the library, so the version is pinned.
const VERSION: &str = "26.7.3-stable.1";
const FILE_NAME: &str = "libchdb.so";
const FETCH_PATIENCE: Duration = Duration::from_secs(3600);
const NETWORK_PATIENCE: Duration = Duration::from_secs(30);
const MAX_BYTES: u64 = 4 << 30;

struct Build {
    npm_package: &'static str,
    /// The package's SHA-512, in npm's format. Without one, only npm's own check applies.
    npm_integrity: Option<&'static str>,
    archive: &'static str,
}

fn build_for_this_machine() -> Option<Build> {
    let (npm_package, npm_integrity, archive) = match (OS, ARCH) {
        ("linux", "x86_64") => (
            "@chdb/lib-linux-x64-gnu",
            Some(
                "XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==",
            ),
            "linux-x86_64-libchdb.tar.gz",
        ),
        ("linux", "aarch64") => (
            "@chdb/lib-linux-arm64-gnu",
            None,
            "linux-aarch64-libchdb.tar.gz",
        ),
        ("macos", "aarch64") => ("@chdb/lib-darwin-arm64", None, "macos-arm64-libchdb.tar.gz"),
        ("macos", "x86_64") => ("@chdb/lib-darwin-x64", None, "macos-x86_64-libchdb.tar.gz"),
        _ => return None,
    };
    Some(Build {
        npm_package,
        npm_integrity,
        archive,
    })
}

pub async fn locate(settings: &Settings) -> Result<PathBuf> {
    if let Some(path) = &settings.engine_lib {
        let found = path.canonicalize();
        return found.with_context(|| format!("--engine-lib {} cannot be read", path.display()));
    }
    let dir = settings
        .cache_dir()?
        .join(format!("libchdb-{VERSION}-{OS}-{ARCH}"));
    let library = dir.join(FILE_NAME);
    if !library.exists() {
        fetch(settings, &dir).await.map_err(|error| {
            anyhow!(
                "cannot get the embedded ClickHouse (libchdb {VERSION}): {error:#}\n\
                 Make npm or the release archive (engine_release_url) reachable, supply the \
                 library with --engine-lib, or use your own ClickHouse with --clickhouse-url."
            )
        })?;
    }
    Ok(library)
}

async fn fetch(settings: &Settings, dir: &Path) -> Result<()> {
    let build = build_for_this_machine().with_context(|| format!("none exists for {OS} {ARCH}"))?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let _lock = take_turn(dir).await?;
    if dir.join(FILE_NAME).exists() {
        return Ok(());
    }
    eprintln!("Fetching ClickHouse (180 MB, once) into {}", dir.display());
    // A fixed name, so that the next download removes what a killed one left.
    let partial = Partial::new(dir.join("partial"));
    let scratch = partial.path();
    fs::remove_dir_all(scratch).ok();
    fs::create_dir(scratch)?;
    let Err(npm) = install(from_npm(&build, scratch).await, dir).await else {
        return Ok(());
    };
    eprintln!("npm could not supply it ({npm:#}); trying the release archive");
    let installed = install(from_release(&build, settings, scratch).await, dir).await;
    installed.map_err(|release| anyhow!("\n  npm: {npm:#}\n  release archive: {release:#}"))
}

async fn take_turn(dir: &Path) -> Result<File> {
    let path = dir.join("lock");
    if let Some(lock) = files::lock(&path, Duration::ZERO).await? {
        return Ok(lock);
    }
    eprintln!("Waiting for another spanhouse, which is fetching ClickHouse");
    let lock = files::lock(&path, FETCH_PATIENCE).await?;
    lock.context("another process has been fetching it for an hour")
}

/// The user's own npm knows their registry, proxy and credentials. `pack` runs no scripts.
async fn from_npm(build: &Build, scratch: &Path) -> Result<PathBuf> {
    let package = format!("{}@{VERSION}", build.npm_package);
    let spinner = progress::spinner(format!("npm pack {package}"));
    let output = Command::new("npm")
        .args(["pack", "--ignore-scripts", "--loglevel=error", &package])
        .current_dir(scratch)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(FETCH_PATIENCE, output).await;
    spinner.finish_and_clear();
    let output = output?.context("cannot run npm")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = Vec::from_iter(complaint.lines().take(3)).join("; ");
    ensure!(output.status.success(), "npm failed: {complaint}");

    let printed = String::from_utf8_lossy(&output.stdout);
    let archive = scratch.join(printed.lines().last().context("npm named no file")?.trim());
    if let Some(pinned) = build.npm_integrity {
        let found = BASE64_STANDARD.encode(Sha512::digest(fs::read(&archive)?));
        ensure!(found == pinned, "{package} does not have the pinned digest");
    }
    Ok(archive)
}

async fn from_release(build: &Build, settings: &Settings, scratch: &Path) -> Result<PathBuf> {
    let folder = settings.engine_release_url.trim_end_matches('/');
    let url = format!("{folder}/{}", build.archive).parse();
    let url = url.context("engine_release_url is not a URL")?;
    let client = outgoing::http_client(&url)
        .read_timeout(NETWORK_PATIENCE)
        .build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;

    let bar = progress::bytes("Downloading".into(), response.content_length());
    let archive = scratch.join(build.archive);
    let (mut file, mut digest) = (File::create(&archive)?, Sha256::new());
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        digest.update(&chunk);
        bar.inc(chunk.len() as u64);
        ensure!(bar.position() < MAX_BYTES, "the archive is far too large");
    }
    bar.finish_and_clear();
    if let Some(wanted) = &settings.engine_release_sha256 {
        let found = hex::encode(digest.finalize());
        let matches = found.eq_ignore_ascii_case(wanted);
        ensure!(
            matches,
            "its SHA-256 is {found}, not that of engine_release_sha256"
        );
    }
    Ok(archive)
}

async fn install(archive: Result<PathBuf>, dir: &Path) -> Result<()> {
    let (archive, target) = (archive?, dir.join(FILE_NAME));
    tokio::task::spawn_blocking(move || unpack(&archive, &target)).await?
}

fn unpack(archive: &Path, target: &Path) -> Result<()> {
    let file = File::open(archive)?;
    let bar = progress::bytes("Unpacking".into(), Some(file.metadata()?.len()));
    let mut tar = tar::Archive::new(GzDecoder::new(bar.wrap_read(file)));
    let draft = archive.with_file_name(FILE_NAME);
    for entry in tar.entries()? {
        let entry = entry.context("the archive is damaged")?;
        if entry.path()?.ends_with(FILE_NAME) && entry.header().entry_type().is_file() {
            let mut out = BufWriter::with_capacity(1 << 20, File::create(&draft)?);
            io::copy(&mut entry.take(MAX_BYTES), &mut out).context("cannot unpack it")?;
            out.into_inner()?.sync_all()?;
        }
    }
    // Reading to the end checks gzip's length and checksum.
    io::copy(&mut tar.into_inner(), &mut io::sink()).context("the archive is damaged")?;
    bar.finish_and_clear();
    if !draft.exists() {
        bail!("the archive holds no {FILE_NAME}");
    }
    Ok(fs::rename(draft, target)?)
}
