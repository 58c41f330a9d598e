//! An erasure and its progress.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::clickhouse::Error as ClickHouseError;
use crate::domains::erasable::Subject;
use crate::state::{Id, Json, Raw, Result, Time, choice, json, record};

choice! {
    /// What is being erased, in order.
    pub enum Stage {
        Records = "records",
        Journal = "journal",
        Rows = "rows",
        Files = "files",
        Done = "done",
    }
}

record! {
    pub struct Erasure in "erasure_rows" as "erasure" [uncached] {
        id: Id [key],
        stage: Stage,
        /// The [`Subject`] as it was asked for, until the stage of records ends.
        subject: Json [hidden],
        /// The [`Round`] that is under way, or `null`.
        round: Json [hidden],
        /// A count for each kind.
        removed: Json,
        /// Sentences, once it is done.
        not_reached: Json,
        created_at: Time,
        finished_at: Option<Time>,
    }
}

/// As much as is deleted at a time. This is stored data, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Round {
    pub subject: Subject,
    pub is_last: bool,
}

pub fn read<T: DeserializeOwned>(json: &Json) -> Result<T> {
    let malformed = |why| ClickHouseError::Unreadable(format!("an erasure is malformed: {why}"));
    Ok(serde_json::from_slice(json).map_err(malformed)?)
}

pub fn written(value: impl Serialize) -> Json {
    Raw(json::to_json(value))
}

impl Erasure {
    pub fn removed(&self) -> Result<BTreeMap<String, u64>> {
        read(&self.removed)
    }

    pub fn not_reached(&self) -> Result<Vec<String>> {
        read(&self.not_reached)
    }

    /// A kind of which there were none is left out.
    pub(super) fn count(&mut self, counts: &[(&str, u64)]) -> Result<()> {
        let mut removed = self.removed()?;
        for (kind, count) in counts.iter().filter(|(_, count)| *count > 0) {
            *removed.entry((*kind).to_owned()).or_default() += count;
        }
        self.removed = written(removed);
        Ok(())
    }
}
