//! The sizes of a database's tables, which ClickHouse knows without reading them.

use std::collections::BTreeMap;

use crate::clickhouse::{ClickHouse, Error, sql};
use crate::ingest::Signal;
use crate::ingest::retention::FIRST_SHELF;
use crate::signals::logs::LogSignal;
use crate::signals::metrics::MetricSignal;
use crate::signals::spans::SpanSignal;

const LASTING_TABLES_OF_SPANS: &[&str] = &[
    "deleted_traces",
    "resource_keys",
    "nested_keys",
    "text_pools",
    "usage_notes",
];

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub bytes: u64,
    /// The part that only `[[keep]]` still holds.
    pub kept_bytes: u64,
}

/// By table, added up over every server of a cluster.
pub struct Sizes(BTreeMap<String, Size>);

impl Sizes {
    pub async fn of(clickhouse: &ClickHouse) -> Result<Self, Error> {
        let query = clickhouse.select_of_storage(&[], |_| {
            sql!(
                "SELECT table, sum(bytes_on_disk), sumIf(bytes_on_disk, min_date >= toDate({FIRST_SHELF}))
                 FROM system.parts WHERE database = {database} AND active GROUP BY table",
                FIRST_SHELF,
                database = clickhouse.location().database(),
            )
        });
        let mut sizes = BTreeMap::<String, Size>::new();
        for (table, bytes, kept_bytes) in clickhouse.fetch::<(String, u64, u64)>(query).await? {
            let name = table.strip_suffix("_local").unwrap_or(&table);
            let size = sizes.entry(name.to_owned()).or_default();
            size.bytes += bytes;
            size.kept_bytes += kept_bytes;
        }
        Ok(Self(sizes))
    }

    pub fn spans(&self) -> Size {
        self.sum(|table| {
            SpanSignal::EXPIRING_TABLES.contains(&table) || LASTING_TABLES_OF_SPANS.contains(&table)
        })
    }

    pub fn logs(&self) -> Size {
        self.sum(|table| LogSignal::EXPIRING_TABLES.contains(&table))
    }

    pub fn metrics(&self) -> Size {
        self.sum(|table| MetricSignal::EXPIRING_TABLES.contains(&table))
    }

    /// Of the tables of no signal, which are those of the state.
    pub fn other_bytes(&self) -> u64 {
        self.sum(|_| true).bytes - self.spans().bytes - self.logs().bytes - self.metrics().bytes
    }

    pub(super) fn shared_text(&self) -> Size {
        self.sum(|table| table == "text_rows")
    }

    fn sum(&self, is_wanted: impl Fn(&str) -> bool) -> Size {
        let mut sum = Size::default();
        for (_, size) in self.0.iter().filter(|(table, _)| is_wanted(table)) {
            sum.bytes += size.bytes;
            sum.kept_bytes += size.kept_bytes;
        }
        sum
    }
}
