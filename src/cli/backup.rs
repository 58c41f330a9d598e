//! `backup` and `restore`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::terminal;
use crate::backup::{self, archive};
use crate::server::DataDir;
use crate::support::partial::Draft;
use crate::support::{files, progress};

#[derive(Args)]
pub struct BackupArgs {
    /// The file to write, such as monday.tar.zst. It must not exist
    file: PathBuf,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// A file that `spanhouse backup` wrote
    file: PathBuf,
}

pub async fn backup(common: &Common, BackupArgs { file, server }: BackupArgs) -> Result<()> {
    let shown = file.display();
    ensure!(!file.exists(), "{shown} exists: choose another name");
    let client = Client::connect(common, server)?;
    let cannot = || format!("cannot write {shown}");
    let path = std::path::absolute(&file).with_context(cannot)?;
    let dir = path.parent().with_context(cannot)?;
    let mut draft = Draft::new_in(dir, 0o600).with_context(cannot)?;

    let mut answer = client.send(client.request(Method::POST, "/backup")).await?;
    let bar = progress::bytes(format!("Writing {shown}"), None);
    while let Some(piece) = answer.chunk().await.context("the backup broke off")? {
        draft.file().write_all(&piece).with_context(cannot)?;
        bar.inc(piece.len() as u64);
    }
    bar.finish_and_clear();
    let checked = archive::verify(open(draft.path(), "Checking it")?);
    checked.context("what the server sent cannot be restored")?;

    let size = ByteSize(draft.file().metadata()?.len());
    draft.name_new(&path).with_context(cannot)?;
    files::sync_dir(dir).with_context(cannot)?;
    writeln!(io::stdout(), "Wrote {shown}, {size}.")?;
    Ok(())
}

pub async fn restore(common: &Common, RestoreArgs { file }: RestoreArgs) -> Result<()> {
    let settings = common.settings(Vec::new())?;
    let input = open(&file, &format!("Reading {}", file.display()))?;
    let data_dir = DataDir::open_for_restore(&settings).await?;
    let manifest = backup::restore(input, data_dir.path())
        .with_context(|| format!("cannot restore {}", file.display()))?;
    let (taken, dir) = (manifest.created_at, data_dir.path().display());
    let taken = terminal::printable_lines(&taken);
    writeln!(
        io::stdout(),
        "Restored the backup of {taken}. To use it: spanhouse serve --data-dir {dir}"
    )?;
    Ok(())
}

fn open(path: &Path, activity: &str) -> Result<impl std::io::Read + use<>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let bar = progress::bytes(activity.to_owned(), Some(file.metadata()?.len()));
    Ok(bar.wrap_read(file))
}
