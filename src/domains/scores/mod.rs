//! What scorers and evals made of an agent's work.

mod averages;
mod evals;

use std::sync::LazyLock;

pub use averages::AVERAGE_ARGUMENTS;
pub use evals::{EVAL_LIST, EVALS};

use crate::state::{
    Criteria, Field, Kind, Listing, Object, Outcome, Request, Result, Row, Select, Store, Table,
};

/// Step results and prompts, which change with Mastra's scorers, are kept as unnamed members.
pub static SCORES: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::required("scorerId", Kind::Id),
        Field::required("runId", Kind::Id),
        Field::required("score", Kind::Number),
        Field::optional("reason", Kind::Text).heavy(),
        Field::optional("source", Kind::Choice(&["LIVE", "TEST"])),
        Field::optional("entityId", Kind::Id),
        Field::optional("entityType", Kind::Id),
        Field::optional("traceId", Kind::Id),
        Field::optional("spanId", Kind::Id),
        Field::optional("threadId", Kind::Id),
        Field::optional("resourceId", Kind::Id),
        Field::optional("organizationId", Kind::Id),
        Field::optional("projectId", Kind::Id),
        Field::optional("batchId", Kind::Id),
        Field::optional("datasetId", Kind::Id),
        Field::optional("datasetItemId", Kind::Id),
        Field::optional("scorer", Kind::Object).heavy(),
        Field::optional("entity", Kind::Object).heavy(),
        Field::optional("input", Kind::Json).heavy(),
        Field::optional("output", Kind::Json).heavy(),
        Field::optional("metadata", Kind::Object).heavy(),
        Field::required("createdAt", Kind::Time),
        Field::required("updatedAt", Kind::Time),
    ];
    Table::open("score_rows", "score", 1, fields).uncached()
});

pub const SCORE_LIST: Listing = Listing {
    filters: &[
        "scorerId",
        "runId",
        "entityId",
        "entityType",
        "source",
        "traceId",
        "spanId",
        "threadId",
        "resourceId",
        "batchId",
        "datasetId",
        "datasetItemId",
        "organizationId",
        "projectId",
    ],
    others: &["from", "to"],
    orders: &["createdAt", "score"],
    descending: true,
    per_page: Some(100),
};

pub fn tables() -> Vec<&'static Table> {
    vec![&SCORES, &EVALS]
}

pub struct Scores {
    pub store: Store,
}

fn in_period(table: &'static Table, criteria: &Criteria) -> Result<Select> {
    let select = Select::all(table).time("createdAt", ">=", criteria.time("from")?);
    Ok(select.time("createdAt", "<=", criteria.time("to")?))
}

impl Scores {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn list(&self, criteria: &Criteria) -> Result<Outcome> {
        let page = self
            .store
            .list(in_period(&SCORES, criteria)?, &SCORE_LIST, criteria);
        Ok(page.await?.nested("scores").into())
    }

    pub async fn save(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let score = Row::new(&SCORES).with("id", id).updated(body)?;
        self.replace(request, &SCORES, score.stamped()).await
    }

    async fn replace(&self, request: &Request, table: &'static Table, row: Row) -> Result<Outcome> {
        row.check()?;
        let mut transaction = self.store.begin(request).await?;
        let old = transaction.lock_record(table, row.text("id")).await?;
        transaction
            .commit_record(row.replacing(old.as_deref()))
            .await
    }
}
