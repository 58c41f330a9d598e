//! The domain, and its reads and writes of experiments themselves.

use std::sync::Arc;

use super::records::{Experiment, ItemPurge, ItemResult, Status};
use crate::domains::scores::Scores;
use crate::domains::{Domain, Opening, Tenancy};
use crate::state::{
    Draft, Equals, Error, Id, Level, OwnedTable, Page, Paging, Patch, Record, Request, Result,
    Select, Store, Transaction,
};

pub struct Experiments {
    pub(super) store: Store,
    pub(super) scores: Option<Arc<Scores>>,
}

impl Domain for Experiments {
    const NAME: &str = "experiments";
    const TABLES: &[OwnedTable] = &[
        OwnedTable::of::<Experiment>(),
        OwnedTable::of::<ItemResult>(),
        OwnedTable::of::<ItemPurge>().permanent(),
    ];

    fn open(store: Store, opening: &mut Opening) -> Self {
        let scores = opening.domain();
        Self { store, scores }
    }
}

fn within(experiment: Option<Arc<Experiment>>, tenancy: &Tenancy) -> Option<Arc<Experiment>> {
    experiment.filter(|it| tenancy.admits(&it.organization_id, &it.project_id))
}

impl Experiments {
    pub async fn get(&self, id: Id, tenancy: Tenancy) -> Result<Arc<Experiment>> {
        within(self.store.get(&[&id]).await?, &tenancy).ok_or(Experiment::NOT_FOUND)
    }

    pub async fn list(
        &self,
        equals: Equals<Experiment>,
        paging: Paging<Experiment>,
    ) -> Result<Page<Arc<Experiment>>> {
        let select = Select::all().matching(&equals);
        self.store.list(select, &paging).await
    }

    pub async fn create(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Experiment>,
    ) -> Result<Arc<Experiment>> {
        let experiment = Draft::<Experiment>::new()
            .with(Experiment::ID, id.clone())
            .apply(fields)?
            .or(Experiment::STATUS, Status::Pending)
            .or(Experiment::TOTAL_ITEMS, 0)
            .or(Experiment::SUCCEEDED_COUNT, 0)
            .or(Experiment::FAILED_COUNT, 0)
            .or(Experiment::SKIPPED_COUNT, 0);
        let mut transaction = self.store.begin(&request).await?;
        // A dataset that is being deleted must find every experiment that names it.
        let dataset = experiment.dataset_id.as_deref();
        transaction
            .lock(Level::Collection, dataset.as_slice())
            .await;
        if transaction.lock_record::<Experiment>(&id).await?.is_some() {
            let message = "id is that of another experiment";
            return Err(Error::conflict("already-exists", message));
        }
        let experiment = experiment.or_now([Experiment::CREATED_AT, Experiment::UPDATED_AT]);
        transaction.commit_record(experiment.finish()?).await
    }

    /// Replaces the fields that are given.
    pub async fn patch(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Experiment>,
    ) -> Result<Arc<Experiment>> {
        let mut transaction = self.store.begin(&request).await?;
        let old = transaction.lock_record::<Experiment>(&id).await?;
        let old = old.ok_or(Experiment::NOT_FOUND)?;
        let mut experiment = Draft::from(&*old).apply(fields)?.finish()?;
        experiment.updated_at.advance();
        transaction.commit_record(experiment).await
    }

    pub async fn delete(&self, request: Request, id: Id, tenancy: Tenancy) -> Result<()> {
        let (mut transaction, experiment) = self.without_results(&request, &id, &tenancy).await?;
        if let Some(experiment) = experiment {
            transaction.delete(&*experiment);
        }
        transaction.commit(()).await
    }

    pub async fn delete_results(&self, request: Request, id: Id, tenancy: Tenancy) -> Result<()> {
        let (transaction, _) = self.without_results(&request, &id, &tenancy).await?;
        transaction.commit(()).await
    }

    /// Begins by deleting the results of the experiment, if it is within the tenancy.
    async fn without_results(
        &self,
        request: &Request,
        id: &str,
        tenancy: &Tenancy,
    ) -> Result<(Transaction, Option<Arc<Experiment>>)> {
        let mut transaction = self.store.begin(request).await?;
        let experiment = within(transaction.lock_record(id).await?, tenancy);
        if experiment.is_some() {
            let results = Select::by(ItemResult::EXPERIMENT_ID, id);
            transaction.delete_all(results).await?;
        }
        Ok((transaction, experiment))
    }
}
