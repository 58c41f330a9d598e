//! Inserting an encoded piece, in the order that reads rely on.

use super::block::Encoded;
use super::summaries::{self, Changes};
use super::text::TextWriter;
use super::upkeep::Upkeep;
use crate::clickhouse::{ClickHouse, Error, sql};
use crate::config::settings::Settings;
use crate::signals::attributes::key_table::KeyTable;

pub struct SpanStore {
    resource_keys: KeyTable,
    pub nested_keys: KeyTable,
    text: TextWriter,
    changes: Changes,
    pub upkeep: Upkeep,
}

impl SpanStore {
    pub fn new(settings: &Settings) -> Self {
        Self {
            resource_keys: KeyTable::new("resource_keys"),
            nested_keys: KeyTable::new("nested_keys"),
            text: TextWriter::new(settings),
            changes: Changes::default(),
            upkeep: Upkeep::default(),
        }
    }

    /// Whether the encoder should take long values out of their rows.
    pub fn shares_text(&self) -> bool {
        self.text.is_sharing()
    }

    /// Retries until ClickHouse has the rows, or has refused them for good.
    pub async fn insert(&self, clickhouse: &ClickHouse, rows: Encoded) -> Result<(), Error> {
        self.resource_keys
            .store(clickhouse, rows.resource_keys)
            .await?;
        self.nested_keys.store(clickhouse, rows.nested_keys).await?;
        for insert in rows.inserts {
            clickhouse.insert(&insert).await?;
        }
        if !rows.deleted.is_empty() {
            let traces = sql!("trace_id IN {ids}", ids = rows.deleted);
            let note = || summaries::note_traces(clickhouse, &traces);
            clickhouse.persist("deleted_traces", note).await?;
            self.upkeep.traces_deleted();
        }
        if let Some(spans) = rows.spans {
            self.text.insert(clickhouse, spans).await?;
            self.changes.note(clickhouse, &rows.buckets).await?;
            self.upkeep.spans_changed();
        }
        Ok(())
    }
}
