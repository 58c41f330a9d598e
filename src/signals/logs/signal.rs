//! The write side of logs: what the shared pipeline needs to know of them.

use super::block::{self, Encoded};
use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;
use crate::ingest::{Entry, Outgrown, Piece, Signal};
use crate::signals::attributes::key_table::KeyTable;
use crate::signals::attributes::screen::Screen;
use crate::signals::spans::Settler;
use crate::wire::Request;
use crate::wire::logs::Logs;

pub struct LogSignal {
    screen: Screen,
    resource_keys: KeyTable,
    settler: Settler,
}

impl LogSignal {
    pub fn new(settings: &Settings) -> Self {
        Self {
            screen: Screen::new(settings),
            resource_keys: KeyTable::new("resource_keys"),
            settler: Settler::default(),
        }
    }
}

impl Signal for LogSignal {
    type Protocol = Logs;
    type Rows = Encoded;

    const NAME: &'static str = "logs";
    const DEAD_LETTER_DIR: &'static str = "set-aside-logs";
    /// The index goes last, so that every record that is left can be found.
    const EXPIRING_TABLES: &'static [&'static str] = &["log_rows", "log_index"];
    const ITEMS_ARE_KNOWN_BY_PLACE: bool = true;

    fn retention_days(settings: &Settings) -> u32 {
        settings.log_retention_days
    }

    fn reconfigure(&self, settings: &Settings) {
        self.screen.redactor.reconfigure(settings);
    }

    fn screen(&self, request: Request) -> Result<Request, Outgrown> {
        self.screen.apply::<Logs>(request)
    }

    fn encode(
        &self,
        entries: Vec<Entry>,
        token: String,
        piece_bytes: usize,
    ) -> anyhow::Result<Piece<Encoded>> {
        block::encode(entries, token, piece_bytes)
    }

    async fn insert(
        &self,
        clickhouse: &ClickHouse,
        rows: Encoded,
    ) -> Result<(), clickhouse::Error> {
        self.resource_keys
            .store(clickhouse, rows.resource_keys)
            .await?;
        for insert in &rows.inserts {
            clickhouse.insert(insert).await?;
        }
        drop(rows.inserts);
        self.settler.settle_logged(clickhouse, rows.calls).await
    }
}
