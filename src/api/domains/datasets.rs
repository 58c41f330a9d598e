//! Datasets, their items and their versions.

use std::sync::Arc;

use bytes::Bytes;
use utoipa::openapi::{RefOr, Schema};

use super::inputs::imported;
use super::outputs::{Plural, Shown};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post, put};
use crate::domains::Tenancy;
use crate::domains::datasets::{
    Dataset, DatasetImport, Datasets, Item, PurgeProgress, Scope, Version,
};
use crate::domains::experiments::ItemPurge;
use crate::state::{Outcome, Patch, Record};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/datasets", "List datasets", Datasets::list),
        post("/datasets", "Create a dataset", Datasets::create).id_in_body(),
        put("/datasets/{id}", "Create a dataset with an id", Datasets::create),
        get("/datasets/{id}", "Get a dataset", Datasets::get),
        patch("/datasets/{id}", "Update a dataset", Datasets::patch),
        delete("/datasets/{id}", "Delete a dataset and its items", Datasets::delete),
        put("/datasets/{id}/import", "Save a dataset and its history as another store has them", Datasets::import),
        get("/datasets/{id}/versions", "List the versions of a dataset", Datasets::list_versions),
        post("/datasets/{id}/versions", "Record a version of a dataset", Datasets::record_version),

        get("/datasets/{id}/items", "List the items of a dataset", Datasets::list_items),
        post("/datasets/{id}/items", "Add items", Datasets::add_items),
        delete("/datasets/{id}/items", "Delete items", Datasets::delete_items).arguments_in_body(),
        get("/datasets/{id}/items/{itemId}", "Get an item of a dataset", Datasets::item),
        patch("/datasets/{id}/items/{itemId}", "Update an item", Datasets::patch_item),
        delete("/datasets/{id}/items/{itemId}", "Delete an item", Datasets::delete_item),
        post("/datasets/{id}/items/{itemId}/purge", "Purge an item", Datasets::purge_item),
        get("/datasets/{id}/items/{itemId}/purge", "Get the progress of a purge", Datasets::purge_progress),
        get("/dataset-items/{itemId}", "Get an item by its id alone", Datasets::item_of_any_dataset),
        get("/dataset-items/{itemId}/history", "List the versions of an item", Datasets::item_history),
    ]
}

impl Plural for Dataset {
    const PLURAL: &str = "datasets";
}

impl Plural for Item {
    const PLURAL: &str = "items";
}

impl Plural for Version {
    const PLURAL: &str = "versions";
}

impl Input for Scope {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let (id, tenancy) = Input::read(call)?;
        Ok(Self { id, tenancy })
    }

    fn describe(description: &mut Description) {
        Tenancy::describe(description);
    }
}

impl Input for DatasetImport {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            items: imported(call)?,
            versions: imported(call)?,
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        let more = ["version", "createdAt", "updatedAt", "items", "versions"];
        description.takes(schemas::patch(Dataset::TABLE, &more));
    }
}

/// Purge progress has no `ETag`, since it may come from either of two backends.
impl Outcome for PurgeProgress {
    fn body(&self) -> Bytes {
        self.0.body()
    }
}

impl Shown for PurgeProgress {
    fn schema(description: &mut Description) -> Option<RefOr<Schema>> {
        <Arc<ItemPurge>>::schema(description)
    }
}
