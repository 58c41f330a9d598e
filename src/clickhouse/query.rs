//! A statement with its settings, ready for whichever server is asked.

use super::consistency::Writers;
use super::sql::Sql;

/// Room for long lists of ids.
const MAX_QUERY_BYTES: &str = "16777216";

/// The queue in which a read waits for its turn. Each has its own share of ClickHouse, so that
/// slow reads of one kind never hold up another kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// Scans of spans, and whatever names no other lane.
    Search,
    /// Spans or logs by trace id.
    Lookup,
    /// Scans of a state table.
    StateList,
    /// State by key or by group, and the writer's claim. Writes wait for these.
    StateKey,
    /// What the writer of a signal must read before a batch is done. It never queues.
    Ingest,
}

impl Lane {
    /// Of the tables that it reads.
    pub(super) fn writers(self) -> Writers {
        match self {
            Self::Search | Self::Lookup | Self::Ingest => Writers::Many,
            Self::StateList | Self::StateKey => Writers::One,
        }
    }
}

#[derive(Clone)]
pub struct Query {
    pub(super) sql: Sql,
    pub(super) settings: Vec<(&'static str, String)>,
    pub(super) lane: Lane,
}

impl Query {
    pub fn new(sql: Sql) -> Self {
        Self {
            sql,
            settings: vec![("max_query_size", MAX_QUERY_BYTES.into())],
            lane: Lane::Search,
        }
    }

    /// A setting that a server is too old for is left out there: `version.rs` lists those.
    pub fn with_setting(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.settings.push((name, value.into()));
        self
    }

    /// For a few traces' granules, threads and the cache of conditions cost more than they save.
    pub fn for_few_granules(self) -> Self {
        self.with_setting("max_threads", "1")
            .with_setting("use_query_condition_cache", "0")
            // Otherwise each part that the indexes rule out has its columns opened first.
            .with_setting("use_skip_indexes_on_data_read", "0")
    }

    pub fn in_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }
}
