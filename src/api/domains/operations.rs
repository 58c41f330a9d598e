//! Routes about all domains: their routing, their writers, and clearing one.

use bytes::Bytes;
use serde_json::{Map, json};

use super::outputs::Members;
use super::schemas;
use crate::api::app::App;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, post};
use crate::config::routing::DEFAULT_BACKEND;
use crate::domains::{BackendStatus, Status};
use crate::state::json::{self, to_json};
use crate::state::{Error, Id, Request, Result};

const WRITER: &str = "loseUnstoredWritesOf";

#[rustfmt::skip]
pub fn routes() -> [Route; 3] {
    let routes = [
        get("/state", "Show the routing and the state writers", status),
        post("/state/takeover", "Become the state writer by force", take_over),
        delete("/state/domains/{domain}", "Delete every record of a domain", clear),
    ];
    routes.map(|route| route.tag("operations"))
}

async fn status(app: &App) -> Result<Status> {
    app.domains.status().await
}

async fn take_over(app: &App, Takeover { backend, writer }: Takeover) -> Result<Status> {
    app.domains.take_over(&backend, &writer).await?;
    app.domains.status().await
}

async fn clear(app: &App, request: Request, domain: Id) -> Result<()> {
    app.domains.clear(&request, &domain).await
}

struct Takeover {
    backend: String,
    writer: String,
}

impl Input for Takeover {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let mut text = |name| call.body.take(name).and_then(|json| json::string(&json));
        let reason = "must be the id of the present writer, whose unstored writes will be lost";
        Ok(Self {
            backend: text("backend").unwrap_or_else(|| DEFAULT_BACKEND.to_owned()),
            writer: text(WRITER).ok_or_else(|| Error::invalid(WRITER, reason))?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["backend", WRITER]));
    }
}

fn backend(status: &BackendStatus) -> (String, serde_json::Value) {
    let writer = status.writer.as_ref().map(|writer| {
        json!({
            "id": writer.id, "host": writer.host, "epoch": writer.epoch,
            "since": writer.since, "isThisServer": writer.is_this_server,
        })
    });
    let backend = json!({"writer": writer, "unstoredWrites": status.unstored_writes});
    (status.name.clone(), backend)
}

impl Members for Status {
    const NAMES: &[&str] = &["domains", "backends"];

    fn values(&self) -> Vec<Bytes> {
        let domains = self.backend_of.iter();
        let domains = domains.map(|(name, backend)| (name.to_string(), json!(backend)));
        vec![
            to_json(Map::from_iter(domains)),
            to_json(Map::from_iter(self.backends.iter().map(backend))),
        ]
    }
}
