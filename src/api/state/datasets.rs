//! Datasets, their items and their versions.

use axum::http::Method;

use super::call::given_id;
use super::{Call, Route, Shape};
use crate::domains::datasets::{
    DATASET_LIST, DATASETS, ITEM_LIST, ITEMS, Scope, VERSION_LIST, VERSIONS,
};
use crate::domains::experiments::PURGES;
use crate::state::{Outcome, TENANCY};

fn scope(call: &Call) -> Scope<'_> {
    Scope {
        id: call.id(0),
        criteria: &call.criteria,
    }
}

pub fn routes() -> Vec<Route> {
    let items = Shape::List("items", &ITEMS);
    vec![
        Route::new(
            Method::GET,
            "/datasets",
            "List datasets",
            |call, _| async move { call.app.state.datasets()?.list(&call.criteria).await },
        )
        .lists("datasets", &DATASETS, &DATASET_LIST),
        Route::new(
            Method::POST,
            "/datasets",
            "Create a dataset",
            |call, mut body| async move {
                let id = given_id(&mut body)?;
                call.app
                    .state
                    .datasets()?
                    .create(&call.request, &id, body)
                    .await
            },
        )
        .writes(&DATASETS),
        Route::new(
            Method::PUT,
            "/datasets/{id}",
            "Create a dataset with an id",
            |call, body| async move {
                call.app
                    .state
                    .datasets()?
                    .create(&call.request, call.id(0), body)
                    .await
            },
        )
        .writes(&DATASETS),
        Route::new(
            Method::GET,
            "/datasets/{id}",
            "Get a dataset",
            |call, _| async move {
                let store = &call.app.state.datasets()?.store;
                Ok(Outcome::from(
                    &*store.find(&DATASETS, call.id(0), &call.criteria).await?,
                ))
            },
        )
        .arguments(TENANCY)
        .reads(&DATASETS),
        Route::new(
            Method::PATCH,
            "/datasets/{id}",
            "Update a dataset",
            |call, body| async move {
                call.app
                    .state
                    .datasets()?
                    .patch(&call.request, scope(&call), body)
                    .await
            },
        )
        .arguments(TENANCY)
        .writes(&DATASETS),
        Route::new(
            Method::DELETE,
            "/datasets/{id}",
            "Delete a dataset and its items",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .delete(&call.request, scope(&call))
                    .await
            },
        )
        .arguments(TENANCY),
        Route::new(
            Method::GET,
            "/datasets/{id}/versions",
            "List the versions of a dataset",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .list_versions(call.id(0), &call.criteria)
                    .await
            },
        )
        .lists("versions", &VERSIONS, &VERSION_LIST),
        Route::new(
            Method::POST,
            "/datasets/{id}/versions",
            "Record a version of a dataset",
            |call, body| async move {
                call.app
                    .state
                    .datasets()?
                    .record_version(&call.request, scope(&call), body)
                    .await
            },
        )
        .arguments(TENANCY)
        .writes(&VERSIONS),
        Route::new(
            Method::GET,
            "/datasets/{id}/items",
            "List the items of a dataset",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .list_items(call.id(0), &call.criteria)
                    .await
            },
        )
        .lists("items", &ITEMS, &ITEM_LIST),
        Route::new(
            Method::POST,
            "/datasets/{id}/items",
            "Add items",
            |call, body| async move {
                call.app
                    .state
                    .datasets()?
                    .add_items(&call.request, scope(&call), body)
                    .await
            },
        )
        .arguments(TENANCY)
        .takes(items)
        .gives(items),
        Route::new(
            Method::DELETE,
            "/datasets/{id}/items",
            "Delete items",
            |call, _| async move {
                let ids = call.criteria.all("id");
                call.app
                    .state
                    .datasets()?
                    .delete_items(&call.request, scope(&call), &ids)
                    .await
            },
        )
        .takes(Shape::Arguments)
        .arguments(&["id"])
        .arguments(TENANCY),
        Route::new(
            Method::GET,
            "/datasets/{id}/items/{itemId}",
            "Get an item of a dataset",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .item(Some(call.id(0)), call.id(1), &call.criteria)
                    .await
            },
        )
        .arguments(&["version"])
        .arguments(TENANCY)
        .reads(&ITEMS),
        Route::new(
            Method::PATCH,
            "/datasets/{id}/items/{itemId}",
            "Update an item",
            |call, body| async move {
                call.app
                    .state
                    .datasets()?
                    .patch_item(&call.request, scope(&call), call.id(1), body)
                    .await
            },
        )
        .arguments(TENANCY)
        .writes(&ITEMS),
        Route::new(
            Method::DELETE,
            "/datasets/{id}/items/{itemId}",
            "Delete an item",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .delete_item(&call.request, scope(&call), call.id(1))
                    .await
            },
        )
        .arguments(TENANCY),
        Route::new(
            Method::POST,
            "/datasets/{id}/items/{itemId}/purge",
            "Purge an item",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .purge_item(&call.request, scope(&call), call.id(1))
                    .await
            },
        )
        .arguments(TENANCY)
        .reads(&PURGES),
        Route::new(
            Method::GET,
            "/datasets/{id}/items/{itemId}/purge",
            "Get the progress of a purge",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .purge_status(call.id(0), call.id(1))
                    .await
            },
        )
        .reads(&PURGES),
        Route::new(
            Method::GET,
            "/dataset-items/{itemId}",
            "Get an item by its id alone",
            |call, _| async move {
                call.app
                    .state
                    .datasets()?
                    .item(None, call.id(0), &call.criteria)
                    .await
            },
        )
        .arguments(&["version"])
        .arguments(TENANCY)
        .reads(&ITEMS),
        Route::new(
            Method::GET,
            "/dataset-items/{itemId}/history",
            "List the versions of an item",
            |call, _| async move { call.app.state.datasets()?.item_history(call.id(0)).await },
        )
        .gives(items),
    ]
}
