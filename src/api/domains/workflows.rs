//! Workflow runs.

use bytes::Bytes;

use super::outputs::{Members, Plural};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, put};
use crate::domains::workflows::{
    MAX_SNAPSHOT_BYTES, NewRun, Run, RunId, RunStatus, RunUpdate, Workflows,
};
use crate::state::json::to_json;
use crate::state::{Object, Patch};
use crate::support::work::sized_work;

/// A snapshot with the rest of its request.
const MAX_BODY: usize = MAX_SNAPSHOT_BYTES + (1 << 20);

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/workflow-runs", "List runs", Workflows::list),
        get("/workflow-runs/{runId}", "Get the newest run of an id", Workflows::newest_run),
        get("/workflows/{name}/runs", "List the runs of a workflow", Workflows::list)
            .path_is_filter("workflowName"),
        get("/workflows/{name}/runs/{runId}", "Get a run", Workflows::run),
        get("/workflows/{name}/runs/{runId}/status", "Get the status of a run", Workflows::status),
        put("/workflows/{name}/runs/{runId}", "Save a run", Workflows::save).max_body(MAX_BODY),
        patch("/workflows/{name}/runs/{runId}", "Merge state into a run", Workflows::patch)
            .max_body(MAX_BODY),
        delete("/workflows/{name}/runs/{runId}", "Delete a run", Workflows::delete),
    ]
}

impl Plural for Run {
    const PLURAL: &str = "runs";
    const FLAT: bool = true;
}

impl Input for RunId {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let (workflow, run) = (call.next_id(), call.next_id());
        Ok(Self { workflow, run })
    }
}

impl Input for NewRun {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            snapshot: call.body.take_required("snapshot")?,
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        <Patch<Run>>::describe(description);
    }
}

impl Input for RunUpdate {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let json = call.body.take_required("state")?;
        let mut state = sized_work(json.len(), || Object::parse("state", &json))?;
        // Mastra sends `expectedStatus` inside `state`, but it must not end up in the snapshot.
        let inner = state.take_strings("expectedStatus")?;
        Ok(Self {
            state,
            expected_status: call.body.take_strings("expectedStatus")?.or(inner),
            remove_state: call.body.take_strings("removeState")?.unwrap_or_default(),
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&[
            "state",
            "expectedStatus",
            "removeState",
        ]));
    }
}

impl Members for RunStatus {
    const NAMES: &[&str] = &["status"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(&self.status)]
    }

    fn etag(&self) -> Option<u64> {
        Some(self.version)
    }
}
