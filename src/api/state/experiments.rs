//! Experiments and their results.

use axum::http::Method;

use super::call::given_id;
use super::{Route, Shape};
use crate::domains::experiments::{
    COMPARISON_LIST, EXPERIMENT_LIST, EXPERIMENTS, Existing, RESULT_LIST, RESULTS,
};
use crate::state::{Outcome, TENANCY};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/experiments",
            "List experiments",
            |call, _| async move { call.app.state.experiments()?.list(&call.criteria).await },
        )
        .lists("experiments", &EXPERIMENTS, &EXPERIMENT_LIST),
        Route::new(
            Method::POST,
            "/experiments",
            "Create an experiment",
            |call, mut body| async move {
                let id = given_id(&mut body)?;
                call.app
                    .state
                    .experiments()?
                    .create(&call.request, &id, body)
                    .await
            },
        )
        .writes(&EXPERIMENTS),
        Route::new(
            Method::PUT,
            "/experiments/{id}",
            "Create an experiment with an id",
            |call, body| async move {
                call.app
                    .state
                    .experiments()?
                    .create(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&EXPERIMENTS),
        Route::new(
            Method::GET,
            "/experiments/{id}",
            "Get an experiment",
            |call, _| async move {
                let store = &call.app.state.experiments()?.store;
                Ok(Outcome::from(
                    &*store.find(&EXPERIMENTS, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .arguments(TENANCY)
        .reads(&EXPERIMENTS),
        Route::new(
            Method::PATCH,
            "/experiments/{id}",
            "Update an experiment",
            |call, body| async move {
                call.app
                    .state
                    .experiments()?
                    .patch(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&EXPERIMENTS),
        Route::new(
            Method::DELETE,
            "/experiments/{id}",
            "Delete an experiment and its results",
            |call, _| async move {
                call.app
                    .state
                    .experiments()?
                    .delete(&call.request, call.id(0), &call.criteria)
                    .await
            },
        )
        .arguments(TENANCY),
        Route::new(
            Method::GET,
            "/experiments/{id}/comparison/{otherId}",
            "Compare two experiments",
            |call, _| async move {
                let (ids, scores) = ([call.id(0), call.id(1)], call.app.state.scores().ok());
                call.app
                    .state
                    .experiments()?
                    .compare(ids, scores, &call.criteria)
                    .await
            },
        )
        .arguments(&COMPARISON_LIST.arguments())
        .gives(Shape::Members(&[
            "a",
            "b",
            "averages",
            "items",
            "pagination",
        ])),
        Route::new(
            Method::GET,
            "/experiments/{id}/results",
            "List the results of an experiment",
            |call, _| async move {
                call.app
                    .state
                    .experiments()?
                    .list_results(call.id(0), &call.criteria)
                    .await
            },
        )
        .lists("results", &RESULTS, &RESULT_LIST),
        Route::new(
            Method::POST,
            "/experiments/{id}/results",
            "Add a result",
            |call, body| async move {
                call.app
                    .state
                    .experiments()?
                    .save_result(&call.request, call.id(0), body, Existing::Conflicts)
                    .await
            },
        )
        .writes(&RESULTS),
        Route::new(
            Method::PUT,
            "/experiments/{id}/results",
            "Add or replace a result",
            |call, body| async move {
                call.app
                    .state
                    .experiments()?
                    .save_result(&call.request, call.id(0), body, Existing::GivesWay)
                    .await
            },
        )
        .writes(&RESULTS),
        Route::new(
            Method::DELETE,
            "/experiments/{id}/results",
            "Delete the results of an experiment",
            |call, _| async move {
                call.app
                    .state
                    .experiments()?
                    .delete_results(&call.request, call.id(0), &call.criteria)
                    .await
            },
        )
        .arguments(TENANCY),
        Route::new(
            Method::GET,
            "/experiment-results/{id}",
            "Get a result",
            |call, _| async move {
                let result = call
                    .app
                    .state
                    .experiments()?
                    .result(call.id(0), &call.criteria)
                    .await?;
                Ok(Outcome::from(&*result))
            },
        )
        .arguments(TENANCY)
        .reads(&RESULTS),
        Route::new(
            Method::PATCH,
            "/experiment-results/{id}",
            "Update a result",
            |call, body| async move {
                call.app
                    .state
                    .experiments()?
                    .patch_result(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&RESULTS),
        Route::new(
            Method::GET,
            "/review-summary",
            "Count results by their state of review",
            |call, _| async move {
                call.app
                    .state
                    .experiments()?
                    .review_summary(&call.criteria)
                    .await
            },
        )
        .arguments(&["experimentId"])
        .arguments(TENANCY)
        .gives(Shape::Members(&["counts"])),
    ]
}
