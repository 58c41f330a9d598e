//! The domain, and its reads and writes of datasets themselves.

use std::sync::Arc;

use super::records::{Dataset, Item, Version};
use crate::clickhouse::sql;
use crate::domains::experiments::Experiments;
use crate::domains::{Domain, Opening, Tenancy};
use crate::state::{
    Draft, Equals, Error, Id, Level, OwnedTable, Page, Paging, Patch, Record, Request, Result,
    Select, Store, Transaction, json, params,
};

params! {
    pub struct DatasetQuery {
        equals: Equals<Dataset>,
        /// A part of the name, in any case.
        name: Option<String>,
        /// A dataset must have one of them.
        target_id: Vec<String>,
        paging: Paging<Dataset>,
    }
}

/// A dataset's id, and the tenancy that it must be within.
pub struct Scope {
    pub id: Id,
    pub tenancy: Tenancy,
}

pub struct Datasets {
    pub(super) store: Store,
    pub(super) experiments: Option<Arc<Experiments>>,
}

impl Domain for Datasets {
    const NAME: &str = "datasets";
    const TABLES: &[OwnedTable] = &[
        OwnedTable::of::<Dataset>(),
        OwnedTable::of::<Item>(),
        OwnedTable::of::<Version>(),
    ];

    fn open(store: Store, opening: &mut Opening) -> Self {
        let experiments = opening.domain();
        Self { store, experiments }
    }

    async fn work(&self) {
        self.run_purges().await;
    }
}

pub(super) fn finish(mut dataset: Draft<Dataset>) -> Result<Dataset> {
    dataset.target_terms = json::element_terms(dataset.target_ids.as_deref()).join(" ");
    dataset.finish()
}

/// Creating a dataset with a known id is idempotent only if these fields match too.
pub(super) fn check_same_identity(old: &Dataset, new: &Dataset) -> Result<()> {
    for field in [
        Dataset::ORGANIZATION_ID,
        Dataset::PROJECT_ID,
        Dataset::CANDIDATE_KEY,
        Dataset::CANDIDATE_ID,
    ] {
        if (field.get)(old) != (field.get)(new) {
            let message = format!(
                "id is that of a dataset with another {}",
                field.column.member
            );
            return Err(Error::conflict("dataset-id-conflict", message));
        }
    }
    Ok(())
}

impl Datasets {
    async fn within(&self, Scope { id, tenancy }: &Scope) -> Result<Option<Arc<Dataset>>> {
        let dataset = self.store.get::<Dataset>(&[id]).await?;
        Ok(dataset.filter(|it| tenancy.admits(&it.organization_id, &it.project_id)))
    }

    /// One lock covers a dataset with all its items and versions.
    pub(super) async fn lock(
        &self,
        transaction: &mut Transaction,
        scope: &Scope,
    ) -> Result<Option<Arc<Dataset>>> {
        transaction.lock(Level::Collection, &[&scope.id]).await;
        self.within(scope).await
    }

    /// Begins a write whose preconditions are about the dataset.
    pub(super) async fn begin(
        &self,
        request: &Request,
        scope: &Scope,
    ) -> Result<(Transaction, Option<Arc<Dataset>>)> {
        let mut transaction = self.store.begin(request).await?;
        let dataset = self.lock(&mut transaction, scope).await?;
        transaction.require(dataset.as_deref())?;
        Ok((transaction, dataset))
    }

    pub async fn get(&self, scope: Scope) -> Result<Arc<Dataset>> {
        self.within(&scope).await?.ok_or(Dataset::NOT_FOUND)
    }

    pub async fn list(&self, query: DatasetQuery) -> Result<Page<Arc<Dataset>>> {
        let mut select = Select::all()
            .matching(&query.equals)
            .any_term(Dataset::TARGET_TERMS, &json::string_terms(&query.target_id));
        if let Some(name) = query.name {
            select = select.filter(sql!("positionCaseInsensitiveUTF8(name, {name}) > 0", name));
        }
        self.store.list(select, &query.paging).await
    }

    /// Gives the existing dataset if the id is taken by one of the same identity.
    pub async fn create(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Dataset>,
    ) -> Result<Arc<Dataset>> {
        let dataset = Draft::<Dataset>::new()
            .with(Dataset::ID, id.clone())
            .with(Dataset::VERSION, 0)
            .or_now([Dataset::CREATED_AT, Dataset::UPDATED_AT]);
        let dataset = finish(dataset.apply(fields)?)?;
        let tenancy = Tenancy::default();
        let (transaction, old) = self.begin(&request, &Scope { id, tenancy }).await?;
        let Some(old) = old else {
            return transaction.commit_record(dataset).await;
        };
        check_same_identity(&old, &dataset)?;
        transaction.commit(old).await
    }

    /// Replaces the fields that are given.
    pub async fn patch(
        &self,
        request: Request,
        scope: Scope,
        fields: Patch<Dataset>,
    ) -> Result<Arc<Dataset>> {
        let (transaction, old) = self.begin(&request, &scope).await?;
        let mut dataset = Draft::from(&*old.ok_or(Dataset::NOT_FOUND)?).apply(fields)?;
        dataset.updated_at.advance();
        transaction.commit_record(finish(dataset)?).await
    }

    /// Its items and versions go with it. Its experiments stay, without a dataset.
    pub async fn delete(&self, request: Request, scope: Scope) -> Result<()> {
        let (mut transaction, old) = self.begin(&request, &scope).await?;
        let Some(dataset) = old else {
            return transaction.commit(()).await;
        };
        if let Some(experiments) = &self.experiments {
            experiments.detach(&mut transaction, &scope.id).await?;
        }
        let items = Select::by(Item::DATASET_ID, &scope.id);
        transaction.delete_all(items).await?;
        let versions = Select::by(Version::DATASET_ID, &scope.id);
        transaction.delete_all(versions).await?;
        transaction.delete(&*dataset);
        transaction.commit(()).await
    }
}
