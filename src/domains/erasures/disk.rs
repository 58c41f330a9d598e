//! Taking what is deleted off the disk. None of this needs to know whose it was.

use futures_util::future::try_join_all;

use super::engine_log;
use super::record::Erasure;
use super::signals::Signals;
use crate::clickhouse::ClickHouse;
use crate::domains::erasable::Holder;
use crate::signals::spans::PURGED_TABLES;
use crate::state::{RECEIPTS, Record, Result, Store, Table};

/// Most of the time for a small table is spent waiting.
const TABLES_AT_A_TIME: usize = 4;
const NEVER_REACHED: &[&str] = &[
    "Backups and exports that were begun earlier, and this server's own log",
    "Copies in datasets, experiments, evals and knowledge",
    "What names the subject only in its text, such as another thread's messages, or a user's \
     memory of an erased thread",
];

pub struct Disk<'a> {
    signals: &'a Signals,
    backends: Vec<Backend<'a>>,
}

struct Backend<'a> {
    store: &'a Store,
    tables: Vec<&'static Table>,
}

pub struct Emptied {
    /// For each backend, the version below which its journal has no row.
    versions: Vec<u64>,
    pub damaged_files: u64,
}

impl<'a> Disk<'a> {
    /// `own` has the erasures' records.
    pub fn new(signals: &'a Signals, own: &'a Store, holders: &'a [Holder]) -> Self {
        let mut backends: Vec<Backend> = Vec::new();
        let held = holders.iter().map(|it| (&it.store, it.tables()));
        for (store, tables) in held.chain([(own, vec![Erasure::TABLE])]) {
            match backends.iter_mut().find(|it| it.store.is(store)) {
                Some(backend) => backend.tables.extend(tables),
                None => backends.push(Backend { store, tables }),
            }
        }
        for Backend { tables, .. } in &mut backends {
            tables.push(RECEIPTS);
            tables.sort_unstable_by_key(|table| table.name);
            tables.dedup_by_key(|table| table.name);
        }
        Self { signals, backends }
    }

    pub async fn empty_journals(&self) -> Result<Emptied> {
        let (mut versions, mut damaged_files) = (Vec::new(), self.signals.erase_journals().await?);
        for Backend { store, .. } in &self.backends {
            versions.push(store.next_version().await?);
            damaged_files += store.erase_journal().await?;
        }
        Ok(Emptied {
            versions,
            damaged_files,
        })
    }

    pub async fn remove_rows(&self, emptied: &Emptied) -> Result<()> {
        let of_signals = async { Ok(self.signals.spans.purge_deleted().await?) };
        let of_state = async {
            for (Backend { store, tables }, version) in self.backends.iter().zip(&emptied.versions)
            {
                for some in tables.chunks(TABLES_AT_A_TIME) {
                    let mut erased = Vec::new();
                    for table in some {
                        erased.push(store.erase_history(table, *version));
                    }
                    try_join_all(erased).await?;
                }
            }
            Ok(())
        };
        tokio::try_join!(of_signals, of_state).map(drop)
    }

    /// Every table that was changed, with its database.
    fn tables(&self) -> Vec<(&ClickHouse, Vec<&'static str>)> {
        let mut all = vec![(self.signals.clickhouse(), PURGED_TABLES.to_vec())];
        for Backend { store, tables } in &self.backends {
            all.push((&store.clickhouse, tables.iter().map(|it| it.name).collect()));
        }
        all
    }

    pub async fn remove_files(&self) -> Result<()> {
        for (clickhouse, tables) in self.tables() {
            clickhouse.outlast_replaced_parts(&tables).await?;
        }
        for Backend { store, .. } in &self.backends {
            if store.options.exclusive {
                engine_log::empty(&store.clickhouse).await?;
            }
        }
        Ok(())
    }

    pub async fn not_reached(&self, domains_off: &[&str]) -> Result<Vec<String>> {
        let mut all = Vec::from_iter(NEVER_REACHED.iter().map(|it| it.to_string()));
        if !domains_off.is_empty() {
            let names = domains_off.join(", ");
            all.push(format!(
                "Records stored earlier by the domains that are off: {names}"
            ));
        }
        for Backend { store, .. } in self
            .backends
            .iter()
            .filter(|it| !it.store.options.exclusive)
        {
            all.push(format!(
                "The query log and the log files of the backend {}, and the data folders of other \
                 servers that write to it",
                store.options.backend
            ));
        }
        for (clickhouse, tables) in self.tables() {
            let sentence = match clickhouse.detached_parts(&tables).await? {
                Some(parts) if parts.is_empty() => continue,
                Some(parts) => format!("Detached parts: {}", parts.join(", ")),
                None => "Any detached parts, which the ClickHouse user may not list".to_owned(),
            };
            if !all.contains(&sentence) {
                all.push(sentence);
            }
        }
        Ok(all)
    }
}
