//! Where an export goes: to standard output, or to a file that appears only once it is whole.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::write::GzEncoder;

use crate::support::partial::Draft;

/// A file whose name ends in `.gz` is gzipped.
pub async fn write(
    path: Option<PathBuf>,
    fill: impl AsyncFnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
        return fill(&mut io::stdout()).await;
    };
    let cannot = || format!("cannot create {}", path.display());
    let Some(mut draft) = draft_for(&path) else {
        let mut file = File::create(&path).with_context(cannot)?;
        return write_file(&path, &mut file, fill).await;
    };
    write_file(&path, draft.file(), fill).await?;
    draft.replace(&path).with_context(cannot)
}

/// `None` where the export must be written in place: to a device, a pipe or a link, or in a folder
/// that takes no new file.
fn draft_for(path: &Path) -> Option<Draft> {
    let mode = match path.symlink_metadata() {
        Ok(old) if old.is_file() => old.permissions().mode(),
        Ok(_) => return None,
        Err(_) => 0o666,
    };
    Draft::new_in(std::path::absolute(path).ok()?.parent()?, mode).ok()
}

async fn write_file(
    path: &Path,
    file: &mut File,
    fill: impl AsyncFnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return fill(file).await;
    }
    let mut gzip = GzEncoder::new(file, flate2::Compression::fast());
    fill(&mut gzip).await?;
    Ok(gzip.try_finish()?)
}
