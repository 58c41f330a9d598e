//! The cascade to experiments when a dataset is deleted or one of its items is purged.
//!
//! If both domains share a backend, the cascade is part of the datasets' transaction. Otherwise it
//! is a separate transaction that commits first, so that after a crash between the two, retrying
//! the request finishes the job.

use std::sync::Arc;

use super::domain::Experiments;
use super::records::{Experiment, ItemPurge, ItemResult};
use crate::state::{Field, Id, Level, Record, Request, Result, Select, Store, Target, Transaction};

impl Experiments {
    /// The `datasets` transaction must have locked the dataset, and not yet written.
    pub async fn detach(&self, datasets: &mut Transaction, dataset: &str) -> Result<()> {
        if datasets.is_on(&self.store) {
            return self.detach_in(datasets, dataset).await;
        }
        let mut transaction = self.store.begin(&Request::default()).await?;
        transaction.lock(Level::Collection, &[dataset]).await;
        self.detach_in(&mut transaction, dataset).await?;
        transaction.commit(()).await
    }

    async fn detach_in(&self, transaction: &mut Transaction, dataset: &str) -> Result<()> {
        let select = Select::by(Experiment::DATASET_ID, dataset);
        let experiments = self.lock_and_select(transaction, select, Experiment::ID);
        for mut experiment in experiments.await? {
            (experiment.dataset_id, experiment.dataset_version) = (None, None);
            transaction.put(experiment)?;
        }
        Ok(())
    }

    /// The `datasets` transaction must have locked the item, and not yet written.
    pub async fn purge_results(&self, datasets: &mut Transaction, purge: &ItemPurge) -> Result<()> {
        if datasets.is_on(&self.store) {
            return self.purge_results_in(datasets, purge).await;
        }
        let mut transaction = self.store.begin(&Request::default()).await?;
        transaction.lock(Level::Member, &[&purge.item_id]).await;
        if self.purge(&purge.item_id).await?.is_some() {
            return Ok(());
        }
        self.purge_results_in(&mut transaction, purge).await?;
        transaction.begin_purge(purge.clone())?;
        transaction.commit(()).await
    }

    async fn purge_results_in(
        &self,
        transaction: &mut Transaction,
        purge: &ItemPurge,
    ) -> Result<()> {
        let select = Select::by(ItemResult::ITEM_ID, &purge.item_id);
        let results = self.lock_and_select(transaction, select, ItemResult::EXPERIMENT_ID);
        for mut result in results.await? {
            if let Some(experiment) = self.store.get(&[&result.experiment_id]).await? {
                result.blank_if_purged(&experiment, purge);
            }
            // A result from another dataset is rewritten too, because the purge erases every older
            // row with this item id.
            transaction.put(result)?;
        }
        Ok(())
    }

    /// The purge of an item, as this domain's backend has it.
    pub async fn purge(&self, item: &str) -> Result<Option<Arc<ItemPurge>>> {
        self.store.get(&[item]).await
    }

    /// Runs the purge worker on this domain's backend, unless `datasets` shares it and already
    /// does.
    pub async fn run_purges_apart_from(&self, datasets: &Store, targets: &[Target]) {
        if !self.store.is(datasets) {
            self.store.run_purges::<ItemPurge>(targets).await;
        }
    }

    /// Locks the experiments that the records name. The caller's locks keep new records out.
    async fn lock_and_select<R: Record>(
        &self,
        transaction: &mut Transaction,
        select: Select<R>,
        experiment: Field<R, Id>,
    ) -> Result<Vec<R>> {
        let records = self.store.select(&select.clone().light()).await?;
        let experiments = Vec::from_iter(records.iter().map(|it| &**(experiment.get)(it)));
        transaction.lock(Level::Record, &experiments).await;
        let records = self.store.select(&select).await?;
        Ok(records.into_iter().map(Arc::unwrap_or_clone).collect())
    }
}
