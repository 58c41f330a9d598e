//! A snapshot of the embedded database's files, which ClickHouse can open as a data folder.
//!
//! `FREEZE` makes hard links to a table's parts, so it is quick and needs no space. `BACKUP` would
//! copy everything first, and inserts would have to wait for that.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::home::DIR;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};

/// Where ClickHouse puts what it freezes.
const SHADOW: &str = "shadow";

/// A dictionary's definition holds a password, and every start writes it anew.
const TABLES: &str = "
    SELECT name, toString(uuid) AS id, metadata_path, engine LIKE '%MergeTree' AS has_parts
    FROM system.tables WHERE database = currentDatabase() AND engine != 'Dictionary'";

#[derive(clickhouse::Row, Deserialize)]
struct Table {
    name: String,
    id: String,
    /// From the engine's folder.
    metadata_path: String,
    has_parts: u8,
}

pub struct Frozen {
    name: String,
    database: String,
    tables: Vec<Table>,
}

/// The tables are frozen one by one, so nothing should be inserted meanwhile.
pub async fn freeze(clickhouse: &ClickHouse) -> Result<Frozen, Error> {
    // A new name each time, since a freeze that was given up may still be running.
    let name = uuid::Uuid::new_v4().simple().to_string();
    let tables: Vec<Table> = clickhouse
        .fetch(clickhouse.select(Sql::trusted(TABLES)))
        .await?;
    for table in tables.iter().filter(|table| table.has_parts == 1) {
        let table = Sql::identifier(&table.name);
        let freeze = clickhouse.statement(sql!(
            "ALTER TABLE {table} FREEZE WITH NAME {name}",
            table,
            name
        ));
        clickhouse.execute(freeze).await?;
    }
    let database = clickhouse.location().database().to_owned();
    Ok(Frozen {
        name,
        database,
        tables,
    })
}

impl Frozen {
    /// Gives `target` an engine's folder with these parts, and the tables' definitions.
    pub fn move_out(self, data_dir: &Path, target: &Path) -> io::Result<()> {
        let (home, copy) = (data_dir.join(DIR), target.join(DIR));
        fs::rename(home.join(SHADOW).join(&self.name), &copy)?;
        clear(data_dir);
        let mut others = vec![PathBuf::from(format!("metadata/{}.sql", self.database))];
        for table in self.tables {
            others.push(table.metadata_path.into());
            if let (1, Some(prefix)) = (table.has_parts, table.id.get(..3)) {
                others.push(format!("store/{prefix}/{}/format_version.txt", table.id).into());
            }
        }
        for file in others {
            fs::create_dir_all(copy.join(file.parent().ok_or(io::ErrorKind::InvalidData)?))?;
            fs::hard_link(home.join(&file), copy.join(&file))?;
        }
        Ok(())
    }
}

/// Removes whatever was frozen and not moved out.
pub fn clear(data_dir: &Path) {
    fs::remove_dir_all(data_dir.join(DIR).join(SHADOW)).ok();
}
