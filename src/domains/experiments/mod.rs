//! Experiments over a dataset, and their result for each item.

mod cascade;
mod compare;
mod results;

use std::sync::{Arc, LazyLock};

pub use cascade::{PURGE_STAGES, PURGES, begin_purge, blanked};
pub use compare::{COMPARISON_LIST, average_scores};
pub use results::{Existing, RESULT_LIST, RESULTS};

use crate::state::{
    Criteria, Error, Field, Kind, Level, Listing, Object, Outcome, Request, Result, Row, Select,
    Store, TENANCY, Table, Transaction,
};

pub static EXPERIMENTS: LazyLock<Table> = LazyLock::new(|| {
    let statuses = &["pending", "running", "completed", "failed"];
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::optional("name", Kind::Text),
        Field::optional("description", Kind::Text),
        Field::optional("metadata", Kind::Object),
        Field::optional("provenance", Kind::Object),
        Field::optional("runnerAttestation", Kind::Object),
        Field::optional("experimentSetId", Kind::Id),
        Field::optional("comparisonId", Kind::Id),
        Field::optional("variantId", Kind::Id),
        Field::optional("trialIndex", Kind::Count),
        Field::optional("datasetId", Kind::Id).fixed(),
        Field::optional("datasetVersion", Kind::Count).fixed(),
        Field::optional("targetType", Kind::Id),
        Field::optional("targetId", Kind::Id),
        Field::optional("agentVersion", Kind::Id),
        Field::optional("scorerIds", Kind::Array),
        Field::required("status", Kind::Choice(statuses)),
        Field::required("totalItems", Kind::Count),
        Field::required("succeededCount", Kind::Count),
        Field::required("failedCount", Kind::Count),
        Field::required("skippedCount", Kind::Count),
        Field::optional("organizationId", Kind::Id).fixed(),
        Field::optional("projectId", Kind::Id).fixed(),
        Field::optional("startedAt", Kind::Time),
        Field::optional("completedAt", Kind::Time),
        Field::required("createdAt", Kind::Time).computed(),
        Field::required("updatedAt", Kind::Time).computed(),
    ];
    Table::open("experiment_rows", "experiment", 1, fields)
});

pub const EXPERIMENT_LIST: Listing = Listing {
    filters: &[
        "datasetId",
        "targetType",
        "targetId",
        "agentVersion",
        "status",
        "experimentSetId",
        "comparisonId",
        "variantId",
        "trialIndex",
        "organizationId",
        "projectId",
    ],
    others: &[],
    orders: &["createdAt", "status"],
    descending: true,
    per_page: Some(100),
};

const NO_EXPERIMENT: Error = Error::NotFound("experiment");

pub fn tables() -> Vec<&'static Table> {
    vec![&EXPERIMENTS, &RESULTS]
}

#[derive(Clone)]
pub struct Experiments {
    pub store: Store,
}

impl Experiments {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn list(&self, criteria: &Criteria) -> Result<Outcome> {
        let page = self
            .store
            .list(Select::all(&EXPERIMENTS), &EXPERIMENT_LIST, criteria);
        Ok(page.await?.nested("experiments").into())
    }

    pub async fn create(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut experiment = Row::new(&EXPERIMENTS).with("id", id).updated(body)?;
        for count in [
            "totalItems",
            "succeededCount",
            "failedCount",
            "skippedCount",
        ] {
            experiment = experiment.or(count, 0);
        }
        let mut transaction = self.store.begin(request).await?;
        // A dataset that is being deleted must find every experiment that names it.
        let dataset = experiment.optional_text("datasetId");
        transaction
            .lock(Level::Collection, dataset.as_slice())
            .await;
        if transaction.lock_record(&EXPERIMENTS, id).await?.is_some() {
            return Err(Error::conflict(
                "already-exists",
                "id is that of another experiment",
            ));
        }
        transaction
            .commit_record(experiment.or("status", "pending").stamped())
            .await
    }

    /// Replaces the fields that are given.
    pub async fn patch(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let old = transaction
            .lock_record(&EXPERIMENTS, id)
            .await?
            .ok_or(NO_EXPERIMENT)?;
        transaction
            .commit_record(Row::clone(&old).touched().updated(body)?)
            .await
    }

    pub async fn delete(
        &self,
        request: &Request,
        id: &str,
        criteria: &Criteria,
    ) -> Result<Outcome> {
        let (mut transaction, experiment) = self.without_results(request, id, criteria).await?;
        if let Some(experiment) = experiment {
            transaction.delete(&experiment);
        }
        transaction.commit(Outcome::default()).await
    }

    pub async fn delete_results(
        &self,
        request: &Request,
        id: &str,
        criteria: &Criteria,
    ) -> Result<Outcome> {
        let (transaction, _) = self.without_results(request, id, criteria).await?;
        transaction.commit(Outcome::default()).await
    }

    /// Begins by deleting the results of the experiment, if it is within the tenancy.
    async fn without_results(
        &self,
        request: &Request,
        id: &str,
        criteria: &Criteria,
    ) -> Result<(Transaction, Option<Arc<Row>>)> {
        let mut transaction = self.store.begin(request).await?;
        let experiment = transaction.lock_record(&EXPERIMENTS, id).await?;
        let experiment = experiment.filter(|row| criteria.admit(row, TENANCY));
        if experiment.is_some() {
            transaction
                .delete_all(Select::all(&RESULTS).equal("experimentId", id))
                .await?;
        }
        Ok((transaction, experiment))
    }
}
