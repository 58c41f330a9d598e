//! Spans as Mastra's observability domain has them.

use bytes::Bytes;

use super::outputs::{Members, position};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post};
use crate::domains::observability::{NewSpans, Observability, SpanUpdates, StoredSpans, Updated};
use crate::state::json;
use crate::state::{Error, Object, Position};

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

impl Members for (StoredSpans, Position) {
    const NAMES: &[&str] = &["spans", "pagination"];

    fn values(&self) -> Vec<Bytes> {
        vec![self.0.to_json(), position(&self.1).to_json()]
    }
}
