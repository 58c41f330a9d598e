//! The definitions of dynamic workflows, which an app loads when it starts.

use std::sync::LazyLock;

use crate::state::{
    Criteria, Error, Field, Kind, Listing, Object, Outcome, Request, Result, Row, Select, Store,
    Table, json,
};

pub static DEFINITIONS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::optional("description", Kind::Text),
        Field::optional("metadata", Kind::Object),
        Field::required("inputSchema", Kind::Json),
        Field::required("outputSchema", Kind::Json),
        Field::optional("stateSchema", Kind::Json),
        Field::optional("requestContextSchema", Kind::Json),
        Field::required("graph", Kind::Json),
        Field::optional("schedule", Kind::Json),
        Field::required("status", Kind::Choice(&["active", "archived"])),
        Field::required("source", Kind::Text).computed(),
        Field::optional("authorId", Kind::Id),
        Field::required("createdAt", Kind::Time).computed(),
        Field::required("updatedAt", Kind::Time).computed(),
    ];
    Table::open("workflow_definition_rows", "workflow definition", 1, fields)
});

pub const DEFINITION_LIST: Listing = Listing {
    filters: &["status", "authorId"],
    others: &[],
    orders: &["createdAt", "updatedAt"],
    descending: false,
    per_page: None,
};

pub fn tables() -> Vec<&'static Table> {
    vec![&DEFINITIONS]
}

pub struct WorkflowDefinitions {
    pub store: Store,
}

impl WorkflowDefinitions {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn list(&self, criteria: &Criteria) -> Result<Outcome> {
        let page = self
            .store
            .list(Select::all(&DEFINITIONS), &DEFINITION_LIST, criteria);
        Ok(page.await?.flat("definitions").into())
    }

    /// Creates the definition, or replaces the fields that are given.
    pub async fn upsert(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let definition = match transaction.lock_record(&DEFINITIONS, id).await? {
            Some(old) => Row::clone(&old).touched(),
            None => Row::new(&DEFINITIONS)
                .with("id", id)
                .with("source", "storage")
                .stamped(),
        };
        let definition = definition.updated(body)?.or("status", "active");
        for name in ["inputSchema", "outputSchema", "graph"] {
            if definition.bytes(name) == Some(&json::NULL) {
                return Err(Error::invalid(name, "must not be null"));
            }
        }
        transaction.commit_record(definition).await
    }
}
