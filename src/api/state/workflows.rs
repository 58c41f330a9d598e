//! Workflow runs and workflow definitions.

use axum::http::Method;

use super::{Call, Route, Shape};
use crate::domains::workflow_definitions::{DEFINITION_LIST, DEFINITIONS};
use crate::domains::workflows::{RUN_LIST, RUNS, RunId};
use crate::state::Outcome;

fn run_id(call: &Call) -> RunId<'_> {
    RunId {
        workflow: call.id(0),
        run: call.id(1),
    }
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/workflow-runs",
            "List runs",
            |call, _| async move { call.app.state.workflows()?.list(&call.criteria).await },
        )
        .lists("runs", &RUNS, &RUN_LIST),
        Route::new(
            Method::GET,
            "/workflow-runs/{runId}",
            "Get the newest run of an id",
            |call, _| async move { call.app.state.workflows()?.newest_run(call.id(0)).await },
        )
        .reads(&RUNS),
        Route::new(
            Method::GET,
            "/workflows/{name}/runs",
            "List the runs of a workflow",
            |call, _| async move {
                let call = call.filtered_by("workflowName")?;
                call.app.state.workflows()?.list(&call.criteria).await
            },
        )
        .lists("runs", &RUNS, &RUN_LIST),
        Route::new(
            Method::GET,
            "/workflows/{name}/runs/{runId}",
            "Get a run",
            |call, _| async move { call.app.state.workflows()?.run(run_id(&call)).await },
        )
        .reads(&RUNS),
        Route::new(
            Method::GET,
            "/workflows/{name}/runs/{runId}/status",
            "Get the status of a run",
            |call, _| async move { call.app.state.workflows()?.status(run_id(&call)).await },
        )
        .gives(Shape::Members(&["status"])),
        Route::new(
            Method::PUT,
            "/workflows/{name}/runs/{runId}",
            "Save a run",
            |call, body| async move {
                call.app
                    .state
                    .workflows()?
                    .save(&call.request, run_id(&call), body)
                    .await
            },
        )
        .writes(&RUNS)
        .with_snapshot(),
        Route::new(
            Method::PATCH,
            "/workflows/{name}/runs/{runId}",
            "Merge state into a run",
            |call, body| async move {
                call.app
                    .state
                    .workflows()?
                    .patch(&call.request, run_id(&call), body)
                    .await
            },
        )
        .takes(Shape::Members(&["state", "expectedStatus", "removeState"]))
        .reads(&RUNS)
        .with_snapshot(),
        Route::new(
            Method::DELETE,
            "/workflows/{name}/runs/{runId}",
            "Delete a run",
            |call, _| async move {
                call.app
                    .state
                    .workflows()?
                    .delete(&call.request, run_id(&call))
                    .await
            },
        ),
        Route::new(
            Method::GET,
            "/workflow-definitions",
            "List definitions",
            |call, _| async move {
                call.app
                    .state
                    .workflow_definitions()?
                    .list(&call.criteria)
                    .await
            },
        )
        .lists("definitions", &DEFINITIONS, &DEFINITION_LIST),
        Route::new(
            Method::GET,
            "/workflow-definitions/{id}",
            "Get a definition",
            |call, _| async move {
                let store = &call.app.state.workflow_definitions()?.store;
                Ok(Outcome::from(
                    &*store.find(&DEFINITIONS, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .reads(&DEFINITIONS),
        Route::new(
            Method::PUT,
            "/workflow-definitions/{id}",
            "Create or update a definition",
            |call, body| async move {
                call.app
                    .state
                    .workflow_definitions()?
                    .upsert(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&DEFINITIONS),
        Route::new(
            Method::DELETE,
            "/workflow-definitions/{id}",
            "Delete a definition",
            |call, _| async move {
                let store = &call.app.state.workflow_definitions()?.store;
                store.delete(&call.request, &DEFINITIONS, call.id(0)).await
            },
        ),
    ]
}
