//! Counting the stored spans' model calls again.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::App;
use super::problem::Problem;
use super::routing::{Route, get, post};
use crate::signals::spans::Progress;

pub fn routes() -> Vec<Route> {
    vec![
        get("/recount", "Get the progress of the recount", get_recount).named("get_recount"),
        post("/recount", "Count stored model calls again", start_recount)
            .named("start_recount")
            .note("It answers at once. A recount that is already running goes on."),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecountProgress {
    pub is_running: bool,
    pub done_span_count: u64,
    pub span_count: u64,
    /// Why the last step failed. It is tried again.
    pub error: Option<String>,
}

async fn get_recount(app: &App) -> Result<Json<RecountProgress>, Problem> {
    let Progress {
        is_running,
        done,
        total,
        error,
    } = app.recount.progress();
    Ok(Json(RecountProgress {
        is_running,
        done_span_count: done,
        span_count: total,
        error,
    }))
}

async fn start_recount(app: &App) -> Result<Json<RecountProgress>, Problem> {
    app.recount.start();
    get_recount(app).await
}
