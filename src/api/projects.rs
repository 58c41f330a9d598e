//! The projects that a caller may use, and the counters that are its project's.

use std::collections::HashSet;

use axum::Json;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::App;
use super::problem::Problem;
use super::routing::{Route, get};
use crate::access::Right;

pub fn routes() -> Vec<Route> {
    vec![get("/projects", "List the caller's projects", list).named("list_projects")]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Projects {
    /// The one that answered this request.
    pub current: String,
    /// The header `X-Scope-OrgID` chooses among them. There are at most 1,001.
    pub projects: Vec<String>,
    /// Those of them that are not running, since they have never been used or are still starting.
    pub idle: Vec<String>,
}

async fn list(app: &App, headers: HeaderMap) -> Result<Json<Projects>, Problem> {
    let caller = app.access.check(&headers, Right::Read);
    let names = app
        .access
        .gate
        .projects_of(&caller.map_err(Problem::unavailable)?);
    let projects = Vec::from_iter(names.iter().map(|name| name.to_string()));
    let running = HashSet::<&str>::from_iter(app.all.lock().iter().map(|it| it.access.project));
    let idle = projects.iter().filter(|it| !running.contains(it.as_str()));
    Ok(Json(Projects {
        current: app.access.project.to_owned(),
        idle: idle.cloned().collect(),
        projects,
    }))
}

/// Leaves out the series of other projects than the caller's, and on a server without projects the
/// label. No label's value comes from a user, so none can pass for this label.
pub fn own_series(app: &App, headers: &HeaderMap, all: &str) -> String {
    let (gate, label) = (&app.access.gate, |name: &str| format!("project=\"{name}\""));
    if !gate.has_projects() {
        let own = label(app.access.project);
        let lines = all.split_inclusive('\n');
        let lines = lines.filter(|line| line.contains(&own) || !line.contains("project=\""));
        let text = String::from_iter(lines);
        return text
            .replace(&format!(",{own}"), "")
            .replace(&format!("{{{own}}}"), "");
    }
    let caller = app.access.check(headers, Right::Read);
    let names = caller.map(|it| gate.projects_of(&it)).unwrap_or_default();
    let is_shown = |line: &&str| match line.split_once("project=\"") {
        Some((_, rest)) => names.iter().any(|it| rest.split('"').next() == Some(it)),
        None => true,
    };
    all.split_inclusive('\n').filter(is_shown).collect()
}
