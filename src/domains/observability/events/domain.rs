//! Where the events are kept.

use super::records::{Feedback, ScoreEvent};
use crate::state::{OwnedTable, Record, Result, Store};

pub struct Events {
    pub(super) store: Store,
}

impl Events {
    pub const TABLES: &[OwnedTable] =
        &[OwnedTable::of::<ScoreEvent>(), OwnedTable::of::<Feedback>()];

    pub fn open(store: Store) -> Self {
        Self { store }
    }

    /// Waits until `score_event_rows` and `feedback_rows` hold every acknowledged write.
    pub async fn wait_for_scores_and_feedback(&self) -> Result<()> {
        self.store.catch_up(ScoreEvent::TABLE.name, &None).await?;
        self.store.catch_up(Feedback::TABLE.name, &None).await?;
        Ok(())
    }
}
