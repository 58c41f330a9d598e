//! The records of workflow runs.

use crate::state::{Column, Extra, Id, Json, JsonObject, Listing, Time, record};

record! {
    /// Sorted by run id first, which callers may give without the workflow's name.
    pub struct Run in "workflow_run_rows" as "workflow run" {
        run_id: Id [key],
        workflow_name: Id [key],
        resource_id: Option<Id>,
        status: Option<Id> [computed],
        /// Not in the stored record if it has chunks.
        snapshot: Option<JsonObject> [heavy],
        created_at: Time,
        updated_at: Time,
        /// The few members of the snapshot that a summary list shows.
        summary: JsonObject [hidden],
        snapshot_bytes: u64 [hidden],
        chunks: u64 [hidden],
        /// Of the threads that its snapshot names, after a dash. Empty if they are not known.
        thread_terms: String [hidden],
        extra: Extra,
    }
}

impl Listing for Run {
    const FILTERS: &[Column] = &[
        Self::WORKFLOW_NAME.column,
        Self::RESOURCE_ID.column,
        Self::STATUS.column,
    ];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::UPDATED_AT.column];
}

record! {
    /// A piece of a large snapshot. It has the version of its run.
    pub struct Chunk in "workflow_chunk_rows" as "chunk" [uncached] {
        run_id: Id [key],
        workflow_name: Id [key],
        chunk: u64 [key],
        data: Json [heavy],
    }
}

record! {
    /// The latest claim on the runs of this id, in any workflow. They need not be stored.
    pub struct RunOwner in "run_owner_rows" as "run owner" {
        run_id: Id [key],
        generation: u64,
        owner_id: Id,
        /// `None` once it is released.
        lease_expires_at: Option<Time>,
        updated_at: Time,
    }
}
