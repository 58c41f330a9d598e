//! Spans as Mastra's observability domain has them.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::outputs::{Members, position};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post};
use crate::domains::observability::search::{
    Aggregate, FoundSpans, FoundThreads, Groups, SpanSearch, ThreadSearch,
};
use crate::domains::observability::{
    NewSpans, Observability, SpanList, SpanUpdates, StoredSpans, Updated,
};
use crate::state::json::{self, to_json};
use crate::state::{Error, Object};

/// Twice what Mastra's own server takes.
const MAX_SEARCH_BYTES: usize = 512 << 10;

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let routes = [
        post("/mastra/spans", "Save Mastra spans", Observability::save_spans),
        patch("/mastra/spans", "Update Mastra spans", Observability::update_spans),
        get("/mastra/spans", "List Mastra spans", Observability::list_spans),
        delete("/mastra/spans", "Delete every Mastra trace", Observability::delete_all_traces),
        get("/mastra/traces/{traceId}", "Get a Mastra trace", Observability::trace),
        delete("/mastra/traces", "Delete Mastra traces", Observability::delete_traces)
            .arguments_in_body(),
        post("/mastra/spans/prune", "Prune Mastra traces", Observability::prune_traces)
            .arguments_in_body(),
        post("/mastra/span-search", "Search Mastra traces or spans", Observability::search_spans)
            .max_body(MAX_SEARCH_BYTES),
        post("/mastra/thread-search", "Search Mastra threads", Observability::search_threads)
            .max_body(MAX_SEARCH_BYTES),
        post("/mastra/span-aggregates", "Measure Mastra traces or spans", Observability::aggregate)
            .max_body(MAX_SEARCH_BYTES),
    ];
    routes.map(|route| route.needs_spans().tag("mastra")).into()
}

impl Input for NewSpans {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self(call.body.take_objects("spans")?))
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["spans"]));
    }
}

impl Input for SpanUpdates {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let only_running = match call.body.take("onlyRunning") {
            Some(flag) => serde_json::from_slice(&flag)
                .map_err(|_| Error::invalid("onlyRunning", "must be true or false"))?,
            None => false,
        };
        Ok(Self {
            only_running,
            patches: call.body.take_objects("spans")?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["spans", "onlyRunning"]));
    }
}

impl Members for Updated {
    const NAMES: &[&str] = &["updated"];

    fn values(&self) -> Vec<Bytes> {
        vec![json::array(self.0.iter().map(Object::to_json))]
    }
}

impl Members for StoredSpans {
    const NAMES: &[&str] = &["spans"];

    fn values(&self) -> Vec<Bytes> {
        vec![self.to_json()]
    }
}

impl Members for SpanList {
    const NAMES: &[&str] = &["spans", "pagination", "cursor"];

    fn values(&self) -> Vec<Bytes> {
        let position = position(&self.position).to_json();
        vec![self.spans.to_json(), position, to_json(&self.cursor)]
    }
}

fn read_body<T: DeserializeOwned>(call: &mut Call) -> Result<T, Problem> {
    let body = std::mem::take(&mut call.body).to_json();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&body))
        .map_err(|error| Problem::invalid(error.path(), error.inner()))
}

macro_rules! searches {
    ($($search:ty: $members:expr,)+) => {$(
        impl Input for $search {
            fn read(call: &mut Call) -> Result<Self, Problem> {
                read_body(call)
            }

            fn describe(description: &mut Description) {
                description.takes(schemas::members(&$members));
            }
        }
    )+};
}

searches! {
    SpanSearch: ["select", "orderBy", "limit", "offset", "includeTotal", "after"],
    ThreadSearch: ["select", "orderBy", "limit"],
    Aggregate: ["select", "groupBy", "measures", "having", "orderBy", "limit", "intervalMs"],
}

impl Members for FoundSpans {
    const NAMES: &[&str] = &["spans", "total", "hasMore", "cursor"];

    fn values(&self) -> Vec<Bytes> {
        let (total, has_more) = (to_json(self.total), to_json(self.has_more));
        vec![self.to_json(), total, has_more, to_json(&self.cursor)]
    }
}

impl Members for FoundThreads {
    const NAMES: &[&str] = &["threads", "hasMore"];

    fn values(&self) -> Vec<Bytes> {
        vec![self.threads.clone(), to_json(self.has_more)]
    }
}

impl Members for Groups {
    const NAMES: &[&str] = &["rows", "hasMore"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(&self.rows), to_json(self.has_more)]
    }
}
