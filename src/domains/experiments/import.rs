//! Taking in an experiment from another store, with the ids and times that it has there.

use foldhash::HashMap;

use super::domain::Experiments;
use super::records::{Experiment, ItemPurge, ItemResult};
use super::results;
use crate::state::{Draft, Error, Id, Level, Patch, Record, Request, Result, Row, Select};

/// An experiment and any of its results.
pub struct ExperimentImport {
    pub fields: Patch<Experiment>,
    pub results: Vec<Patch<ItemResult>>,
}

fn result_of(experiment: &Id, fields: Patch<ItemResult>) -> Result<ItemResult> {
    let result = Draft::<ItemResult>::new().with(ItemResult::EXPERIMENT_ID, experiment.clone());
    results::finish(results::with_defaults(result.import(fields)?))
}

impl Experiments {
    /// Replaces the records of the same keys. The results of a purged item stay blank.
    pub async fn import(&self, request: Request, id: Id, import: ExperimentImport) -> Result<()> {
        let mut experiment = Draft::<Experiment>::new()
            .with(Experiment::ID, id.clone())
            .import(import.fields)?
            .or(Experiment::SKIPPED_COUNT, 0)
            .finish()?;
        let mut results = Vec::new();
        for (index, fields) in import.results.into_iter().enumerate() {
            results.push(result_of(&id, fields).map_err(|error| error.at("results", index))?);
        }
        let mut transaction = self.store.begin(&request).await?;
        let members = Vec::from_iter(results.iter().flat_map(|it| [&*it.item_id, &*it.id]));
        transaction.lock(Level::Member, &members).await;
        let dataset = experiment.dataset_id.as_deref();
        transaction
            .lock(Level::Collection, dataset.as_slice())
            .await;
        let old = transaction.lock_record::<Experiment>(&id).await?;
        experiment.meta.sequence = old.map_or(0, |old| old.meta.sequence);
        self.check_ids_are_free(&results).await?;
        let keys = results.iter().map(|it| ItemPurge::key_of(&[&it.item_id]));
        let purges = self.store.get_many::<ItemPurge>(keys.collect()).await?;
        for (mut result, purge) in results.into_iter().zip(purges) {
            if let Some(purge) = purge {
                result.blank_if_purged(&experiment, &purge);
            }
            transaction.put(result)?;
        }
        transaction.put(experiment)?;
        transaction.commit(()).await
    }

    /// An id may be that of the result which it replaces.
    async fn check_ids_are_free(&self, results: &[ItemResult]) -> Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        let ids = Vec::from_iter(results.iter().map(|it| &it.id));
        let select = Select::all().one_of(ItemResult::ID, &ids).light();
        let stored = self.store.select(&select).await?;
        let mut keys = HashMap::from_iter(stored.iter().map(|it| (&it.id, it.key())));
        for (index, result) in results.iter().enumerate() {
            if *keys.entry(&result.id).or_insert_with(|| result.key()) != result.key() {
                let message = format!("results[{index}].id is that of another result");
                return Err(Error::conflict("already-exists", message));
            }
        }
        Ok(())
    }
}
