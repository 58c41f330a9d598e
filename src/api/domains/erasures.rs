//! Erasures.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, get, post};
use crate::domains::erasures::{Erasure, Erasures, MAX_NAMED_TRACES, Stage, Subject};
use crate::signals::spans::TraceId;
use crate::state::{Choice, Error, Id, Result, json};

const MAX_ID_BYTES: usize = 2048;

pub fn routes() -> Vec<Route> {
    vec![
        post("/erasures", "Erase a user, a conversation or traces", begin)
            .note("It answers at once. The erasure goes on, also after a restart.")
            .describe(|description| {
                let schema = description.component_of::<ErasureProgress>();
                description.gives_json("202", schema);
                description.means("202", "Begun");
            }),
        get("/erasures/{id}", "Get the progress of an erasure", progress),
    ]
}

/// Exactly one of these.
#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErasureRequest {
    /// A user, whom Mastra's memory calls a resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_ids: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErasureProgress {
    pub id: String,
    /// `records`, `journal`, `rows`, `files` or `done`.
    pub stage: String,
    /// How many of each kind were found. A kind of which there were none is left out.
    pub removed: BTreeMap<String, u64>,
    /// Where the data may remain. It is empty until the erasure is done.
    pub not_reached: Vec<String>,
    pub created_at: String,
    pub finished_at: Option<String>,
    /// Why the last step failed. It is tried again.
    pub error: Option<String>,
}

impl Input for Subject {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let subject = Self {
            users: Vec::from_iter(take_id(call, "userId")?),
            threads: Vec::from_iter(take_id(call, "threadId")?),
            traces: take_traces(call)?,
        };
        call.body.refuse_rest()?;
        if subject.users.len() + subject.threads.len() + subject.traces.len().min(1) != 1 {
            let reason = "must have exactly one of userId, threadId and traceIds";
            return Err(Error::invalid("body", reason).into());
        }
        Ok(subject)
    }

    fn describe(description: &mut Description) {
        let schema = description.component_of::<ErasureRequest>();
        description.takes(schema);
    }
}

/// An empty id would match everything that has none.
fn take_id(call: &mut Call, name: &str) -> Result<Option<String>> {
    let Some(given) = call.body.take(name).filter(|it| *it != json::NULL) else {
        return Ok(None);
    };
    match serde_json::from_slice::<String>(&given) {
        Ok(id) if (1..=MAX_ID_BYTES).contains(&id.len()) => Ok(Some(id)),
        _ => Err(Error::invalid(
            name,
            format!("must be a string of 1 to {MAX_ID_BYTES} bytes"),
        )),
    }
}

fn take_traces(call: &mut Call) -> Result<Vec<TraceId>> {
    let Some(given) = call.body.take("traceIds").filter(|it| *it != json::NULL) else {
        return Ok(Vec::new());
    };
    let ids = json::elements(&given).filter(|ids| (1..=MAX_NAMED_TRACES).contains(&ids.len()));
    let reason = format!("must be an array of 1 to {MAX_NAMED_TRACES} trace ids");
    let ids = ids.ok_or_else(|| Error::invalid("traceIds", reason))?;
    let parse = |(index, id): (usize, &bytes::Bytes)| {
        let bad = || {
            Error::invalid(
                format!("traceIds[{index}]"),
                "must be 32 hex digits, not all zero",
            )
        };
        json::string(id)
            .and_then(|id| id.parse().ok())
            .ok_or_else(bad)
    };
    ids.iter().enumerate().map(parse).collect()
}

fn show(erasures: &Erasures, erasure: &Erasure) -> Result<ErasureProgress> {
    Ok(ErasureProgress {
        id: erasure.id.to_string(),
        stage: erasure.stage.word().to_owned(),
        removed: erasure.removed()?,
        not_reached: erasure.not_reached()?,
        created_at: erasure.created_at.to_string(),
        finished_at: erasure.finished_at.map(|time| time.to_string()),
        error: erasures.held_up().filter(|_| erasure.stage != Stage::Done),
    })
}

async fn begin(erasures: &Erasures, subject: Subject) -> Result<Response, Problem> {
    let begun = show(erasures, &*erasures.begin(subject).await?)?;
    let location = [(header::LOCATION, format!("/api/v1/erasures/{}", begun.id))];
    Ok((StatusCode::ACCEPTED, location, Json(begun)).into_response())
}

async fn progress(erasures: &Erasures, id: Id) -> Result<Json<ErasureProgress>, Problem> {
    Ok(Json(show(erasures, &*erasures.find(&id).await?)?))
}
