//! The embedded ClickHouse's log of errors, which quotes failed queries and refused values.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::Path;

use crate::clickhouse::{ClickHouse, sql};
use crate::state::{Error, Result};

/// Older ones have a number after this.
const NAME: &str = "engine.log";

/// Nobody can tell whose text a line has, so all of them go.
pub async fn empty(embedded: &ClickHouse) -> Result<()> {
    let query = sql!("SELECT path FROM system.disks WHERE name = 'default'");
    for dir in embedded.scan::<String>(query).await? {
        let cannot = |error| Error::Unavailable(format!("cannot empty {NAME} in {dir}: {error}"));
        empty_in(Path::new(&dir)).map_err(cannot)?;
    }
    Ok(())
}

fn empty_in(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == NAME {
            // ClickHouse keeps it open, and appends.
            OpenOptions::new()
                .write(true)
                .open(entry.path())?
                .set_len(0)?;
        } else if name.as_encoded_bytes().starts_with(NAME.as_bytes()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
