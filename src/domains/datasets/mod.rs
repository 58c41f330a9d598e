//! Datasets, whose items keep every version.

mod items;
mod purge;
mod reads;

use std::sync::{Arc, LazyLock};

use tokio::sync::Notify;

pub use reads::{ITEM_LIST, VERSION_LIST};

use super::experiments::Experiments;
use crate::state::{
    Criteria, Error, Field, Kind, Level, Listing, Object, Outcome, Request, Result, Row, Select,
    Store, TENANCY, Table, Transaction, json, literal,
};

/// With the id, these say which dataset a repeated creation means.
const IDENTITY: [&str; 4] = ["organizationId", "projectId", "candidateKey", "candidateId"];

pub static DATASETS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::required("name", Kind::Text),
        Field::optional("description", Kind::Text),
        Field::optional("metadata", Kind::Object),
        Field::optional("inputSchema", Kind::Json),
        Field::optional("groundTruthSchema", Kind::Json),
        Field::optional("requestContextSchema", Kind::Json),
        Field::optional("tags", Kind::Array),
        Field::optional("targetType", Kind::Id),
        Field::optional("targetIds", Kind::Array),
        Field::optional("scorerIds", Kind::Array),
        Field::optional("organizationId", Kind::Id).fixed(),
        Field::optional("projectId", Kind::Id).fixed(),
        Field::optional("candidateKey", Kind::Id).fixed(),
        Field::optional("candidateId", Kind::Id).fixed(),
        Field::required("version", Kind::Count).computed(),
        Field::required("createdAt", Kind::Time).computed(),
        Field::required("updatedAt", Kind::Time).computed(),
        Field::terms("targetTerms"),
    ];
    Table::open("dataset_rows", "dataset", 1, fields)
});

/// One row for each version in which an item changed.
pub static ITEMS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("datasetId", Kind::Id),
        Field::required("id", Kind::Id),
        Field::required("datasetVersion", Kind::Count).computed(),
        Field::optional("validTo", Kind::Count).computed(),
        Field::required("isDeleted", Kind::Flag).computed(),
        Field::optional("externalId", Kind::Id).fixed(),
        Field::required("input", Kind::Json).heavy(),
        Field::optional("groundTruth", Kind::Json).heavy(),
        Field::optional("expectedTrajectory", Kind::Json).heavy(),
        Field::optional("toolMocks", Kind::Array).heavy(),
        Field::optional("unmockedToolPolicy", Kind::Choice(&["allow", "deny"])),
        Field::optional("scorerIds", Kind::Array),
        Field::optional("requestContext", Kind::Object).heavy(),
        Field::optional("metadata", Kind::Object).heavy(),
        Field::optional("source", Kind::Object),
        Field::optional("organizationId", Kind::Id).computed(),
        Field::optional("projectId", Kind::Id).computed(),
        Field::required("createdAt", Kind::Time).computed(),
        Field::required("updatedAt", Kind::Time).computed(),
        Field::required("searchText", Kind::Text).hidden().heavy(),
    ];
    Table::open("dataset_item_rows", "dataset item", 3, fields).uncached()
});

pub static VERSIONS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("datasetId", Kind::Id),
        Field::required("version", Kind::Count),
        Field::required("id", Kind::Id).computed(),
        Field::required("createdAt", Kind::Time).computed(),
    ];
    Table::new("dataset_version_rows", "dataset version", 2, fields).uncached()
});

pub const DATASET_LIST: Listing = Listing {
    filters: &[
        "id",
        "targetType",
        "candidateKey",
        "candidateId",
        "organizationId",
        "projectId",
    ],
    others: &["name", "targetId"],
    orders: &["createdAt", "updatedAt", "name"],
    descending: true,
    per_page: Some(100),
};

const NO_DATASET: Error = Error::NotFound("dataset");
const NO_ITEM: Error = Error::NotFound("dataset item");

pub fn tables() -> Vec<&'static Table> {
    vec![&DATASETS, &ITEMS, &VERSIONS]
}

#[derive(Clone)]
pub struct Datasets {
    pub store: Store,
    experiments: Option<Experiments>,
    purge_requested: Arc<Notify>,
}

/// A dataset's id, and the tenancy that it must be within.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub id: &'a str,
    pub criteria: &'a Criteria,
}

fn created(id: &str, body: Object) -> Result<Row> {
    Row::new(&DATASETS)
        .with("id", id)
        .with("version", 0)
        .stamped()
        .updated(body)
}

fn finish(dataset: Row) -> Row {
    let terms = json::element_terms(dataset.bytes("targetIds"));
    dataset.with_terms("targetTerms", &terms)
}

impl Datasets {
    pub fn new(store: Store, experiments: Option<Experiments>) -> Self {
        Self {
            store,
            experiments,
            purge_requested: Arc::default(),
        }
    }

    /// One lock covers a dataset with all its items and versions.
    async fn lock(
        &self,
        transaction: &mut Transaction,
        scope: Scope<'_>,
    ) -> Result<Option<Arc<Row>>> {
        transaction.lock(Level::Collection, &[scope.id]).await;
        let dataset = self.store.get(&DATASETS, &[scope.id]).await?;
        Ok(dataset.filter(|dataset| scope.criteria.admit(dataset, TENANCY)))
    }

    /// Begins a write whose preconditions are about the dataset.
    async fn begin(
        &self,
        request: &Request,
        scope: Scope<'_>,
    ) -> Result<(Transaction, Option<Arc<Row>>)> {
        let mut transaction = self.store.begin(request).await?;
        let dataset = self.lock(&mut transaction, scope).await?;
        transaction.require(dataset.as_deref())?;
        Ok((transaction, dataset))
    }

    pub async fn list(&self, criteria: &Criteria) -> Result<Outcome> {
        let targets = criteria.element_terms("targetId");
        let mut select = Select::all(&DATASETS).terms("targetTerms", "OR", &targets);
        if let Some(name) = criteria.text("name") {
            select = select.filter(&format!(
                "positionCaseInsensitiveUTF8(name, {}) > 0",
                literal(name)
            ));
        }
        let page = self.store.list(select, &DATASET_LIST, criteria).await?;
        Ok(page.nested("datasets").into())
    }

    /// Gives the existing dataset if the id is taken by one of the same identity.
    pub async fn create(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let dataset = finish(created(id, body)?);
        dataset.check()?;
        let criteria = &Criteria::default();
        let (transaction, old) = self.begin(request, Scope { id, criteria }).await?;
        let Some(old) = old else {
            return transaction.commit_record(dataset).await;
        };
        if let Some(name) = IDENTITY
            .iter()
            .find(|name| old.value(name) != dataset.value(name))
        {
            let message = format!("id is that of a dataset with another {name}");
            return Err(Error::conflict("dataset-id-conflict", message));
        }
        transaction.commit(Outcome::from(&*old)).await
    }

    /// Replaces the fields that are given.
    pub async fn patch(
        &self,
        request: &Request,
        scope: Scope<'_>,
        body: Object,
    ) -> Result<Outcome> {
        let (transaction, old) = self.begin(request, scope).await?;
        let dataset = Row::clone(&*old.ok_or(NO_DATASET)?)
            .touched()
            .updated(body)?;
        transaction.commit_record(finish(dataset)).await
    }

    /// Its items and versions go with it. Its experiments stay, without a dataset.
    pub async fn delete(&self, request: &Request, scope: Scope<'_>) -> Result<Outcome> {
        let (mut transaction, old) = self.begin(request, scope).await?;
        let Some(dataset) = old else {
            return transaction.commit(Outcome::default()).await;
        };
        if let Some(experiments) = &self.experiments {
            experiments.detach(&mut transaction, scope.id).await?;
        }
        for table in [&ITEMS, &VERSIONS] {
            transaction
                .delete_all(Select::all(table).equal("datasetId", scope.id))
                .await?;
        }
        transaction.delete(&dataset);
        transaction.commit(Outcome::default()).await
    }
}
