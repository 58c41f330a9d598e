//! Workflow runs and their owners.

use bytes::Bytes;

use super::outputs::{Members, Plural};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post, put};
use crate::domains::fence::Fenced;
use crate::domains::workflows::{
    Attempt, MAX_SNAPSHOT_BYTES, NewRun, Run, RunId, RunOwner, RunOwners, RunStatus, RunUpdate,
    Workflows,
};
use crate::state::json::{self, to_json};
use crate::state::{Form, Object, Param, Patch, Record, Request, Row};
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
        delete("/old/workflow-runs", "Delete the runs last changed before a time", Workflows::prune_runs),

        get("/run-owners", "Get the owners of runs", Workflows::owners),
        post("/run-owners/{runId}/claim", "Claim a run", Workflows::claim).arguments_in_body(),
        post("/run-owners/{runId}/renew", "Renew the lease on a run", Workflows::renew)
            .arguments_in_body().path_is_filter("runId"),
        post("/run-owners/{runId}/release", "Release a run", Workflows::release)
            .arguments_in_body().path_is_filter("runId"),
        delete("/old/run-owners", "Delete the run owners last changed before a time", Workflows::prune_owners),
    ]
}

impl Plural for Run {
    const PLURAL: &str = "runs";
    const FLAT: bool = true;
}

/// The parameter `fence`, beside the headers of a write. Memory's writes take it too.
impl Input for Fenced {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            fence: Param::read(&call.arguments, "fence")?,
            request: Request::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        description.query_parameter("fence", schemas::parameter(Form::Text));
        let meaning = "JSON with runId, generation and ownerId. Refuses the write unless that is the run's latest claim.";
        description.explain_parameter("fence", meaning);
    }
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
            expected_status: call.body.take_strings("expectedStatus")?,
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::patch(Run::TABLE, &["expectedStatus"]));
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

fn owner_json(owner: &RunOwner) -> Bytes {
    let fields = Object::or_empty(Some(&owner.to_json()));
    fields.with("live", to_json(owner.is_live())).to_json()
}

impl Members for Attempt {
    const NAMES: &[&str] = &["applied", "owner"];

    fn values(&self) -> Vec<Bytes> {
        let owner = self.owner.as_deref().map_or(json::NULL, owner_json);
        vec![to_json(self.applied), owner]
    }
}

impl Members for RunOwners {
    const NAMES: &[&str] = &["owners"];

    fn values(&self) -> Vec<Bytes> {
        vec![json::array(self.0.iter().map(|owner| owner_json(owner)))]
    }
}
