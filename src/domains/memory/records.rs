//! The records of conversations.

use crate::signals::spans::TraceId;
use crate::state::{Extra, Id, Json, JsonArray, JsonObject, Object, Time, choice, json, record};
use crate::support::work::sized_work;

record! {
    pub struct Thread in "thread_rows" as "thread" {
        id: Id [key],
        resource_id: Id,
        title: String,
        metadata: Option<JsonObject>,
        created_at: Time,
        updated_at: Time,
        metadata_terms: String [hidden],
        extra: Extra,
    }
}

choice! {
    pub enum Role {
        User = "user",
        Assistant = "assistant",
        System = "system",
        Signal = "signal",
        Tool = "tool",
    }
}

record! {
    pub struct Message in "message_rows" as "message" {
        thread_id: Id [key],
        id: Id [key],
        resource_id: Option<Id>,
        role: Role,
        r#type: String,
        content: Json [heavy],
        created_at: Time,
        metadata_terms: String [hidden],
        extra: Extra,
    }
}

impl Message {
    /// Mastra notes it in an agent's replies, but not in the user's messages.
    pub fn trace_id(&self) -> Option<TraceId> {
        let content = sized_work(self.content.len(), || Object::or_empty(Some(&self.content)));
        let metadata = Object::or_empty(content.get("metadata"));
        json::string(metadata.get("traceId")?)?.parse().ok()
    }
}

record! {
    /// An index from a message's id to its thread. Ids are global, but messages are sorted by
    /// thread.
    pub struct Place in "message_place_rows" as "message" {
        id: Id [key],
        thread_id: Id,
    }
}

record! {
    pub struct Resource in "resource_rows" as "resource" {
        id: Id [key],
        working_memory: Option<String>,
        metadata: Option<JsonObject>,
        created_at: Time,
        updated_at: Time,
        extra: Extra,
    }
}

choice!(
    pub enum Scope {
        Thread = "thread",
        Resource = "resource",
    }
);
choice!(
    pub enum Origin {
        Initial = "initial",
        Reflection = "reflection",
    }
);

record! {
    pub struct Generation in "observation_rows" as "observation generation" {
        id: Id [key],
        thread_id: Option<Id>,
        resource_id: Id,
        scope: Scope,
        origin_type: Origin,
        generation_count: u64,
        superseded_by: Option<Id>,
        active_observations: String [heavy],
        buffered_observation_chunks: Option<JsonArray> [heavy],
        last_observed_at: Option<Time>,
        created_at: Time,
        updated_at: Time,
        extra: Extra,
    }
}

record! {
    /// Points to an owner's current generation, which every step of an agent reads.
    pub struct Head in "observation_head_rows" as "observational memory" {
        owner_id: Id [key],
        owner_field: Id [key],
        id: Id,
    }
}

record! {
    pub struct RunFence in "run_fence_rows" as "run fence" {
        run_id: Id [key],
        generation: u64,
        owner_id: Id,
        /// `None` while its execution runs.
        retired_at: Option<Time>,
    }
}
