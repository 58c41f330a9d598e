//! The definitions of dynamic workflows.

use super::outputs::Plural;
use crate::api::routing::{Route, delete, get, put};
use crate::domains::workflow_definitions::{Definition, WorkflowDefinitions};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let routes = [
        get("/workflow-definitions", "List definitions", WorkflowDefinitions::list),
        get("/workflow-definitions/{id}", "Get a definition", WorkflowDefinitions::get),
        put("/workflow-definitions/{id}", "Create or update a definition", WorkflowDefinitions::upsert),
        delete("/workflow-definitions/{id}", "Delete a definition", WorkflowDefinitions::delete),
        put("/workflow-definitions/{id}/import", "Save a definition as another store has it", WorkflowDefinitions::import),
    ];
    routes.map(|route| route.tag("workflows")).into()
}

impl Plural for Definition {
    const PLURAL: &str = "definitions";
    const FLAT: bool = true;
}
