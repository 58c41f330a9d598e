//! Dead letters, which the routes call batches that are set aside.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::problem::{PROBLEM_JSON, Problem};

const MAX_LISTED: usize = 100;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_set_aside))
        .routes(routes!(replay_set_aside))
}

#[derive(Serialize, ToSchema)]
struct SetAsideList {
    /// The first hundred.
    batches: Vec<SetAsideBatch>,
    total: usize,
}

#[derive(Serialize, ToSchema)]
struct SetAsideBatch {
    /// In the data folder's `set-aside`.
    file: String,
    bytes: u64,
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct Replayed {
    replayed: usize,
    /// What ClickHouse still refuses.
    remaining: SetAsideList,
}

/// List the batches of spans that could not be stored
#[utoipa::path(get, path = "/set-aside", tag = "operations", responses(
    (status = OK, body = SetAsideList),
    (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
async fn list_set_aside(State(app): State<App>) -> Result<Json<SetAsideList>, Problem> {
    let all = app.spans.dead_letters().await?;
    let batches = all.iter().take(MAX_LISTED).map(|batch| SetAsideBatch {
        file: batch
            .path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string(),
        bytes: batch.bytes,
        reason: batch.reason(),
    });
    Ok(Json(SetAsideList {
        batches: batches.collect(),
        total: all.len(),
    }))
}

/// Send those batches to ClickHouse again
#[utoipa::path(post, path = "/set-aside/replay", tag = "operations", responses(
    (status = OK, body = Replayed),
    (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
async fn replay_set_aside(State(app): State<App>) -> Result<Json<Replayed>, Problem> {
    let replayed = app.spans.replay_dead_letters().await?;
    let Json(remaining) = list_set_aside(State(app)).await?;
    Ok(Json(Replayed {
        replayed,
        remaining,
    }))
}
