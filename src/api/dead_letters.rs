//! Dead letters, which the routes call batches that are set aside.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use super::problem::Problem;
use super::routing::{Route, get, post};
use crate::ingest::{DeadLetter, Error};

const MAX_LISTED: usize = 100;

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/set-aside",
            "List the batches that could not be stored",
            list_set_aside,
        )
        .named("list_set_aside"),
        post(
            "/set-aside/replay",
            "Send those batches to ClickHouse again",
            replay_set_aside,
        )
        .named("replay_set_aside"),
    ]
}

#[derive(Serialize, ToSchema)]
struct SetAsideList {
    /// The first hundred.
    batches: Vec<SetAsideBatch>,
    total: usize,
}

#[derive(Serialize, ToSchema)]
struct SetAsideBatch {
    /// What the batch holds, such as `spans`.
    signal: &'static str,
    /// In the data folder's `set-aside` for spans, and `set-aside-SIGNAL` for the others.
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

/// Each with the name of its signal.
pub async fn of_all_signals(app: &App) -> Result<Vec<(&'static str, DeadLetter)>, Error> {
    let mut all = Vec::new();
    for pipeline in app.pipelines.iter() {
        let letters = pipeline.dead_letters().await?;
        all.extend(letters.into_iter().map(|letter| (pipeline.name(), letter)));
    }
    Ok(all)
}

async fn list_set_aside(app: &App) -> Result<Json<SetAsideList>, Problem> {
    let all = of_all_signals(app).await?;
    let batches = all
        .iter()
        .take(MAX_LISTED)
        .map(|(signal, batch)| SetAsideBatch {
            signal,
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

async fn replay_set_aside(app: &App) -> Result<Json<Replayed>, Problem> {
    let mut replayed = 0;
    for pipeline in app.pipelines.iter() {
        replayed += pipeline.replay_dead_letters().await?;
    }
    let Json(remaining) = list_set_aside(app).await?;
    Ok(Json(Replayed {
        replayed,
        remaining,
    }))
}
