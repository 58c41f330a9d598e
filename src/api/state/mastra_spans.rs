//! Spans as Mastra's observability domain has them.

use axum::http::Method;

use super::{Route, Shape};
use crate::domains::observability::MASTRA_SPAN_LIST;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::POST,
            "/mastra/spans",
            "Save Mastra spans",
            |call, body| async move { call.app.mastra.save_mastra_spans(body).await },
        )
        .takes(Shape::Members(&["spans"])),
        Route::new(
            Method::PATCH,
            "/mastra/spans",
            "Update Mastra spans",
            |call, body| async move { call.app.mastra.update_mastra_spans(body).await },
        )
        .takes(Shape::Members(&["spans", "onlyRunning"]))
        .gives(Shape::Members(&["updated"])),
        Route::new(
            Method::GET,
            "/mastra/spans",
            "List Mastra spans",
            |call, _| async move { call.app.mastra.list_mastra_spans(&call.criteria).await },
        )
        .arguments(&MASTRA_SPAN_LIST.arguments())
        .gives(Shape::Members(&["spans", "pagination"])),
        Route::new(
            Method::DELETE,
            "/mastra/spans",
            "Delete every Mastra trace",
            |call, _| async move { call.app.mastra.clear_mastra_traces(&call.criteria).await },
        )
        .arguments(&["all"]),
        Route::new(
            Method::GET,
            "/mastra/traces/{traceId}",
            "Get a Mastra trace",
            |call, _| async move {
                call.app
                    .mastra
                    .mastra_trace(call.id(0), &call.criteria)
                    .await
            },
        )
        .arguments(&["spanId", "root", "light"])
        .gives(Shape::Members(&["spans"])),
        Route::new(
            Method::DELETE,
            "/mastra/traces",
            "Delete Mastra traces",
            |call, _| async move {
                let ids = call.criteria.all("id");
                call.app.mastra.delete_mastra_traces(&ids).await
            },
        )
        .takes(Shape::Arguments)
        .arguments(&["id"]),
    ]
}
