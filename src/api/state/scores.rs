//! Scores and evals.

use axum::http::Method;

use super::call::given_id;
use super::{Route, Shape};
use crate::domains::scores::{AVERAGE_ARGUMENTS, EVAL_LIST, EVALS, SCORE_LIST, SCORES};
use crate::state::{Outcome, TENANCY};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/scores",
            "List scores",
            |call, _| async move { call.app.state.scores()?.list(&call.criteria).await },
        )
        .lists("scores", &SCORES, &SCORE_LIST),
        Route::new(
            Method::GET,
            "/traces/{traceId}/scores",
            "List the scores of a trace",
            |call, _| async move {
                let call = call.filtered_by("traceId")?;
                call.app.state.scores()?.list(&call.criteria).await
            },
        )
        .lists("scores", &SCORES, &SCORE_LIST),
        Route::new(
            Method::GET,
            "/score-averages",
            "Average scores over time",
            |call, _| async move { call.app.state.scores()?.averages(&call.criteria).await },
        )
        .arguments(SCORE_LIST.filters)
        .arguments(AVERAGE_ARGUMENTS)
        .gives(Shape::Members(&["interval", "averages"])),
        Route::new(
            Method::POST,
            "/scores",
            "Add a score",
            |call, mut body| async move {
                let id = given_id(&mut body)?;
                call.app
                    .state
                    .scores()?
                    .save(&call.request, &id, body)
                    .await
            },
        )
        .writes(&SCORES),
        Route::new(
            Method::GET,
            "/scores/{id}",
            "Get a score",
            |call, _| async move {
                let store = &call.app.state.scores()?.store;
                Ok(Outcome::from(
                    &*store.find(&SCORES, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .arguments(TENANCY)
        .reads(&SCORES),
        Route::new(
            Method::PUT,
            "/scores/{id}",
            "Save a score",
            |call, body| async move {
                call.app
                    .state
                    .scores()?
                    .save(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&SCORES),
        Route::new(
            Method::DELETE,
            "/scores/{id}",
            "Delete a score",
            |call, _| async move {
                let store = &call.app.state.scores()?.store;
                store.delete(&call.request, &SCORES, call.id(0)).await
            },
        ),
        Route::new(Method::GET, "/evals", "List evals", |call, _| async move {
            call.app.state.scores()?.list_evals(&call.criteria).await
        })
        .lists("evals", &EVALS, &EVAL_LIST),
        Route::new(
            Method::POST,
            "/evals",
            "Add an eval",
            |call, mut body| async move {
                let id = given_id(&mut body)?;
                call.app
                    .state
                    .scores()?
                    .save_eval(&call.request, &id, body)
                    .await
            },
        )
        .writes(&EVALS),
        Route::new(
            Method::GET,
            "/evals/{id}",
            "Get an eval",
            |call, _| async move {
                let store = &call.app.state.scores()?.store;
                Ok(Outcome::from(
                    &*store.find(&EVALS, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .reads(&EVALS),
        Route::new(
            Method::PUT,
            "/evals/{id}",
            "Save an eval",
            |call, body| async move {
                call.app
                    .state
                    .scores()?
                    .save_eval(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&EVALS),
        Route::new(
            Method::DELETE,
            "/evals/{id}",
            "Delete an eval",
            |call, _| async move {
                let store = &call.app.state.scores()?.store;
                store.delete(&call.request, &EVALS, call.id(0)).await
            },
        ),
    ]
}
