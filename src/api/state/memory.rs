//! Threads, messages and resources.

use axum::http::Method;

use super::{Route, Shape};
use crate::domains::memory::{HISTORY, MESSAGES, RESOURCES, THREAD_LIST, THREADS};
use crate::state::Outcome;

pub fn routes() -> Vec<Route> {
    let messages = Shape::List("messages", &MESSAGES);
    vec![
        Route::new(
            Method::GET,
            "/threads",
            "List threads",
            |call, _| async move { call.app.state.memory()?.list_threads(&call.criteria).await },
        )
        .lists("threads", &THREADS, &THREAD_LIST),
        Route::new(
            Method::GET,
            "/threads/{id}",
            "Get a thread",
            |call, _| async move {
                call.app
                    .state
                    .memory()?
                    .thread(call.id(0), &call.criteria)
                    .await
            },
        )
        .arguments(&["resourceId"])
        .reads(&THREADS),
        Route::new(
            Method::PUT,
            "/threads/{id}",
            "Save a thread",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .save_thread(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&THREADS),
        Route::new(
            Method::PATCH,
            "/threads/{id}",
            "Update a thread",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .patch_thread(&call.request, call.id(0), body)
                    .await
            },
        )
        .takes(Shape::Fields(&THREADS, &["removeMetadata"]))
        .reads(&THREADS),
        Route::new(
            Method::DELETE,
            "/threads/{id}",
            "Delete a thread and its messages",
            |call, _| async move {
                call.app
                    .state
                    .memory()?
                    .delete_thread(&call.request, call.id(0))
                    .await
            },
        ),
        Route::new(
            Method::POST,
            "/threads/{id}/copies",
            "Copy a thread",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .copy_thread(&call.request, call.id(0), body)
                    .await
            },
        )
        .takes(Shape::Members(&[
            "newThreadId",
            "resourceId",
            "title",
            "metadata",
            "options",
        ]))
        .gives(Shape::Members(&["thread", "messageIdMap"])),
        Route::new(
            Method::GET,
            "/threads/{id}/messages",
            "List the messages of a thread",
            |call, _| async move {
                let call = call.filtered_by("threadId")?;
                call.app.state.memory()?.list_messages(&call.criteria).await
            },
        )
        .lists("messages", &MESSAGES, &HISTORY),
        Route::new(
            Method::GET,
            "/messages",
            "List messages",
            |call, _| async move { call.app.state.memory()?.list_messages(&call.criteria).await },
        )
        .arguments(&["id"])
        .lists("messages", &MESSAGES, &HISTORY),
        Route::new(
            Method::POST,
            "/message-search",
            "List messages by parameters in the body",
            |call, _| async move { call.app.state.memory()?.list_messages(&call.criteria).await },
        )
        .takes(Shape::Arguments)
        .arguments(&["id"])
        .lists("messages", &MESSAGES, &HISTORY),
        Route::new(
            Method::POST,
            "/messages",
            "Save messages",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .save_messages(&call.request, body)
                    .await
            },
        )
        .takes(messages)
        .gives(messages),
        Route::new(
            Method::PATCH,
            "/messages",
            "Update messages",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .patch_messages(&call.request, body)
                    .await
            },
        )
        .takes(messages)
        .gives(messages),
        Route::new(
            Method::DELETE,
            "/messages",
            "Delete messages",
            |call, _| async move {
                call.app
                    .state
                    .memory()?
                    .delete_messages(&call.request, &call.criteria.all("id"))
                    .await
            },
        )
        .takes(Shape::Arguments)
        .arguments(&["id"]),
        Route::new(
            Method::GET,
            "/messages/{id}",
            "Get a message",
            |call, _| async move { call.app.state.memory()?.message(call.id(0)).await },
        )
        .reads(&MESSAGES),
        Route::new(
            Method::DELETE,
            "/messages/{id}",
            "Delete a message",
            |call, _| async move {
                call.app
                    .state
                    .memory()?
                    .delete_messages(&call.request, &[call.id(0)])
                    .await
            },
        ),
        Route::new(
            Method::GET,
            "/resources/{id}",
            "Get a resource",
            |call, _| async move {
                let store = &call.app.state.memory()?.store;
                Ok(Outcome::from(
                    &*store.find(&RESOURCES, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .reads(&RESOURCES),
        Route::new(
            Method::PUT,
            "/resources/{id}",
            "Save a resource",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .save_resource(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&RESOURCES),
        Route::new(
            Method::PATCH,
            "/resources/{id}",
            "Update or create a resource",
            |call, body| async move {
                call.app
                    .state
                    .memory()?
                    .patch_resource(&call.request, call.id(0), body)
                    .await
            },
        )
        .takes(Shape::Fields(&RESOURCES, &["removeMetadata"]))
        .reads(&RESOURCES),
        Route::new(
            Method::DELETE,
            "/resources/{id}",
            "Delete a resource",
            |call, _| async move {
                let store = &call.app.state.memory()?.store;
                store.delete(&call.request, &RESOURCES, call.id(0)).await
            },
        ),
    ]
}
