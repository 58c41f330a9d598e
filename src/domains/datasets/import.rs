//! Taking in a dataset from another store, with the ids, times and versions that it has there.

use super::domain::{self, Datasets, Scope};
use super::items;
use super::purge::blanked;
use super::records::{Dataset, Item, Version};
use crate::domains::Tenancy;
use crate::domains::experiments::ItemPurge;
use crate::state::{Draft, Error, Id, Patch, Record, Request, Result};

/// A dataset and any part of its history.
pub struct DatasetImport {
    pub fields: Patch<Dataset>,
    pub items: Vec<Patch<Item>>,
    pub versions: Vec<Patch<Version>>,
}

fn item_of(dataset: &Dataset, fields: Patch<Item>) -> Result<Item> {
    let item = Draft::<Item>::new().with(Item::DATASET_ID, dataset.id.clone());
    let item = items::finish(item.import(fields)?)?;
    if item.dataset_version > dataset.version {
        let reason = "must not be above the dataset's version";
        return Err(Error::invalid("datasetVersion", reason));
    }
    let possible_ends = item.dataset_version + 1..=dataset.version;
    if item.valid_to.is_some_and(|it| !possible_ends.contains(&it)) {
        let reason = "must be above datasetVersion, and not above the dataset's version";
        return Err(Error::invalid("validTo", reason));
    }
    Ok(item)
}

fn version_of(dataset: &Dataset, fields: Patch<Version>) -> Result<Version> {
    let version = Draft::<Version>::new().with(Version::DATASET_ID, dataset.id.clone());
    version.import(fields)?.finish()
}

impl Datasets {
    /// Replaces the records of the same keys. A purged item stays blank.
    pub async fn import(&self, request: Request, id: Id, import: DatasetImport) -> Result<()> {
        let dataset = Draft::<Dataset>::new().with(Dataset::ID, id.clone());
        let mut dataset = domain::finish(dataset.import(import.fields)?)?;
        let mut items = Vec::new();
        for (index, fields) in import.items.into_iter().enumerate() {
            items.push(item_of(&dataset, fields).map_err(|error| error.at("items", index))?);
        }
        let tenancy = Tenancy::default();
        let (mut transaction, old) = self.begin(&request, &Scope { id, tenancy }).await?;
        if let Some(old) = old {
            domain::check_same_identity(&old, &dataset)?;
            if old.version > dataset.version {
                let message =
                    "version is below that of the stored dataset, which has changed since";
                return Err(Error::conflict("dataset-is-newer", message));
            }
            dataset.meta.sequence = old.meta.sequence;
        }
        let keys = items.iter().map(|item| ItemPurge::key_of(&[&item.id]));
        let purges = self.store.get_many::<ItemPurge>(keys.collect()).await?;
        for (item, purge) in items.into_iter().zip(purges) {
            transaction.put(match purge {
                Some(purge) => blanked(item, &purge),
                None => item,
            })?;
        }
        for (index, fields) in import.versions.into_iter().enumerate() {
            let version = version_of(&dataset, fields);
            transaction.put(version.map_err(|error| error.at("versions", index))?)?;
        }
        transaction.put(dataset)?;
        transaction.commit(()).await
    }
}
