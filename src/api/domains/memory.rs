//! Threads, messages, resources and observational memory.

use std::sync::Arc;

use bytes::Bytes;
use utoipa::openapi::{RefOr, Schema};

use super::outputs::{Members, Plural, Shown};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post, put};
use crate::domains::memory::{
    Applied, CopiedMessages, Generation, GenerationUpdate, HistoryQuery, Memory, Merge, Message,
    Thread, ThreadCopied, ThreadCopy,
};
use crate::state::json::to_json;
use crate::state::{Arguments, Id, Object, Outcome, Page, Params, Patch, Record, Result};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/threads", "List threads", Memory::list_threads),
        get("/threads/{id}", "Get a thread", Memory::thread),
        put("/threads/{id}", "Save a thread", Memory::save_thread),
        patch("/threads/{id}", "Update a thread", Memory::patch_thread),
        delete("/threads/{id}", "Delete a thread and its messages", Memory::delete_thread),
        post("/threads/{id}/copies", "Copy a thread", Memory::copy_thread),
        get("/threads/{id}/messages", "List the messages of a thread", Memory::list_messages)
            .path_is_filter("threadId"),

        get("/messages", "List messages", find_messages),
        post("/message-search", "List messages by parameters in the body", find_messages)
            .arguments_in_body(),
        post("/messages", "Save messages", Memory::save_messages),
        patch("/messages", "Update messages", Memory::patch_messages),
        delete("/messages", "Delete messages", Memory::delete_messages).arguments_in_body(),
        get("/messages/{id}", "Get a message", Memory::message),
        delete("/messages/{id}", "Delete a message", Memory::delete_message),

        get("/resources/{id}", "Get a resource", Memory::resource),
        put("/resources/{id}", "Save a resource", Memory::save_resource),
        patch("/resources/{id}", "Update or create a resource", Memory::patch_resource),
        delete("/resources/{id}", "Delete a resource", Memory::delete_resource),

        get("/observational-memory", "Get the current generation of observations", Memory::current_generation),
        post("/observational-memory", "Start an observational memory", Memory::start_observing),
        delete("/observational-memory", "Delete an observational memory", Memory::delete_generations),
        get("/observational-memory/generations", "List generations of observations", Memory::list_generations),
        get("/observational-memory/generations/{id}", "Get a generation of observations", Memory::generation),
        put("/observational-memory/generations/{id}", "Save a generation of observations", Memory::save_generation),

        post("/run-fences/{runId}/raise", "Raise the fence of a run", Memory::raise_fence)
            .arguments_in_body().path_is_filter("runId"),
        post("/run-fences/{runId}/retire", "Retire the fence of a run", Memory::retire_fence)
            .arguments_in_body().path_is_filter("runId"),

        delete("/old/messages", "Delete the messages created before a time", Memory::prune_messages),
        delete("/old/threads", "Delete the threads created before a time", Memory::prune_threads),
        delete("/old/resources", "Delete the resources created before a time", Memory::prune_resources),
        delete("/old/run-fences", "Delete the run fences retired before a time", Memory::prune_fences),
    ]
}

impl Plural for Thread {
    const PLURAL: &str = "threads";
    const FLAT: bool = true;
}

impl Plural for Message {
    const PLURAL: &str = "messages";
    const FLAT: bool = true;
}

impl Plural for Generation {
    const PLURAL: &str = "generations";
}

impl<R: Record> Input for Merge<R> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            remove_metadata: call.body.take_strings("removeMetadata")?,
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::patch(R::TABLE, &["removeMetadata"]));
    }
}

impl Input for GenerationUpdate {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            successor: call.body.take_object("successor")?.map(Patch::from),
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::patch(Generation::TABLE, &["successor"]));
    }
}

impl Input for ThreadCopy {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let mut options = call.body.take_object("options")?.unwrap_or_default();
        let mut arguments = Arguments::default();
        arguments.add_object(&options.take_object("messageFilter")?.unwrap_or_default())?;
        arguments.add_object(&options)?;
        let allowed = CopiedMessages::parameters().into_iter().map(|it| it.name);
        arguments.allow_only(&Vec::from_iter(allowed))?;
        let messages = arguments.read()?;

        // Mastra's request repeats the path's id.
        call.body.take("sourceThreadId");
        call.body.take("id");
        if let Some(id) = call.body.take("newThreadId") {
            call.body.set("id", id);
        }
        let fields = Patch::read(call)?;
        Ok(Self { fields, messages })
    }

    fn describe(description: &mut Description) {
        let members = ["newThreadId", "resourceId", "title", "metadata", "options"];
        description.takes(schemas::members(&members));
    }
}

impl Members for ThreadCopied {
    const NAMES: &[&str] = &["thread", "messageIdMap"];

    fn values(&self) -> Vec<Bytes> {
        let mut ids = Object::default();
        for (old, new) in &self.message_ids {
            ids.set(old, to_json(new));
        }
        vec![self.thread.body(), ids.to_json()]
    }
}

impl Members for Applied {
    const NAMES: &[&str] = &["applied"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(self.0)]
    }
}

/// One route finds messages either by their ids or by filters.
enum Search {
    ById(Vec<Id>),
    History(Box<HistoryQuery>),
}

enum Found {
    All(Vec<Arc<Message>>),
    Page(Page<Arc<Message>>),
}

async fn find_messages(memory: &Memory, search: Search) -> Result<Found> {
    match search {
        Search::ById(ids) => memory.messages_by_id(&ids).await.map(Found::All),
        Search::History(query) => memory.list_messages(*query).await.map(Found::Page),
    }
}

impl Input for Search {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let ids = <Vec<Id>>::read(call)?;
        if ids.is_empty() {
            return Ok(Self::History(call.arguments.read().map(Box::new)?));
        }
        call.arguments.allow_only(&["id"])?;
        Ok(Self::ById(ids))
    }

    fn describe(description: &mut Description) {
        <(Vec<Id>, HistoryQuery)>::describe(description);
    }
}

impl Outcome for Found {
    fn body(&self) -> Bytes {
        match self {
            Self::All(messages) => messages.body(),
            Self::Page(page) => page.body(),
        }
    }
}

impl Shown for Found {
    fn schema(description: &mut Description) -> Option<RefOr<Schema>> {
        <Page<Arc<Message>>>::schema(description)
    }
}
