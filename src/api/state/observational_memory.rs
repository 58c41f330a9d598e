//! Observational memory, which is part of the memory domain.

use axum::http::Method;

use super::{Route, Shape};
use crate::domains::memory::{GENERATION_ARGUMENTS, GENERATIONS, OWNER};
use crate::state::Outcome;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/observational-memory",
            "Get the current generation of observations",
            |call, _| async move {
                let memory = call.app.state.memory()?;
                memory.current_generation(&call.criteria).await
            },
        )
        .arguments(OWNER)
        .reads(&GENERATIONS),
        Route::new(
            Method::POST,
            "/observational-memory",
            "Start an observational memory",
            |call, body| async move {
                let memory = call.app.state.memory()?;
                memory.start_observing(&call.request, body).await
            },
        )
        .writes(&GENERATIONS),
        Route::new(
            Method::DELETE,
            "/observational-memory",
            "Delete an observational memory",
            |call, _| async move {
                let memory = call.app.state.memory()?;
                memory
                    .delete_generations(&call.request, &call.criteria)
                    .await
            },
        )
        .arguments(OWNER),
        Route::new(
            Method::GET,
            "/observational-memory/generations",
            "List generations of observations",
            |call, _| async move {
                let memory = call.app.state.memory()?;
                memory.list_generations(&call.criteria).await
            },
        )
        .arguments(OWNER)
        .arguments(GENERATION_ARGUMENTS)
        .gives(Shape::List("generations", &GENERATIONS)),
        Route::new(
            Method::GET,
            "/observational-memory/generations/{id}",
            "Get a generation of observations",
            |call, _| async move {
                let store = &call.app.state.memory()?.store;
                let generation = store.find(&GENERATIONS, call.id(0), &call.criteria);
                Ok(Outcome::from(&*generation.await?))
            },
        )
        .reads(&GENERATIONS),
        Route::new(
            Method::PUT,
            "/observational-memory/generations/{id}",
            "Save a generation of observations",
            |call, body| async move {
                let memory = call.app.state.memory()?;
                memory
                    .save_generation(&call.request, call.id(0), body)
                    .await
            },
        )
        .takes(Shape::Fields(&GENERATIONS, &["successor"]))
        .reads(&GENERATIONS),
    ]
}
