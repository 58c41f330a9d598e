//! Logs, metrics, score events and feedback as Mastra's observability domain has them.

use bytes::Bytes;
use serde_json::json;

use super::outputs::{Members, position};
use super::schemas;
use crate::api::app::App;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, Target, delete, get, patch, post};
use crate::domains::observability::Observability;
use crate::domains::observability::events::{
    Aggregates, Deleted, EventPage, Events, Kind, NewEvents, SentEvents, Values,
};
use crate::state::json::{self, to_json};
use crate::state::{Argument, Choice, Time};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let routes = [
        post("/mastra/events/{kind}", "Save Mastra events", Events::save),
        get("/mastra/events/{kind}", "List Mastra events", Events::list),
        get("/mastra/events/{kind}/new", "Poll for Mastra events", Events::poll),
        get("/mastra/events/{kind}/aggregates", "Aggregate Mastra events", Events::aggregate),
        get("/mastra/events/{kind}/values", "List the values of Mastra events", Events::values),
        post("/mastra/events/{kind}/prune", "Prune Mastra events", Events::prune)
            .arguments_in_body(),
        delete("/mastra/events/{kind}", "Delete Mastra events", Events::delete)
            .arguments_in_body(),
        delete("/mastra/events", "Delete every Mastra event", Events::clear),
        patch("/mastra/feedback/{id}", "Review feedback", Events::review).arguments_in_body(),
    ];
    routes.map(|route| route.needs_spans().tag("mastra")).into()
}

impl Target for Events {
    fn of(app: &App) -> Result<&Self, Problem> {
        Ok(&app.domains.get::<Observability>()?.events)
    }
}

impl Input for Kind {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self::parse("kind", &call.next_id())?)
    }

    fn describe(description: &mut Description) {
        description.explain_parameter("kind", &format!("One of {}", Self::WORDS.join(", ")));
    }
}

impl Input for SentEvents {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self(call.body.take_objects("events")?))
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["events"]));
    }
}

impl Members for EventPage {
    const NAMES: &[&str] = &["events", "pagination", "cursor"];

    fn values(&self) -> Vec<Bytes> {
        let events = json::array(self.events.iter().cloned());
        vec![
            events,
            position(&self.position).to_json(),
            to_json(self.cursor.to_string()),
        ]
    }
}

impl Members for NewEvents {
    const NAMES: &[&str] = &["events", "hasMore", "cursor"];

    fn values(&self) -> Vec<Bytes> {
        let events = json::array(self.events.iter().cloned());
        vec![
            events,
            to_json(self.has_more),
            to_json(self.cursor.to_string()),
        ]
    }
}

impl Members for Aggregates {
    const NAMES: &[&str] = &["aggregates"];

    fn values(&self) -> Vec<Bytes> {
        let rows = self.0.iter().map(|row| {
            to_json(json!({
                "dimensions": row.dimensions, "start": row.start_millis.map(Time), "values": row.figures,
                "estimatedCost": row.cost, "costUnits": row.cost_units,
            }))
        });
        vec![json::array(rows)]
    }
}

impl Members for Values {
    const NAMES: &[&str] = &["values"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(&self.0)]
    }
}

impl Members for Deleted {
    const NAMES: &[&str] = &["deleted"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(self.0)]
    }
}
