//! Purging an item: its content is blanked in every version and in every experiment's results,
//! and the state's purge worker then takes the old rows off the disk.

use std::sync::Arc;

use super::domain::{Datasets, Scope};
use super::reads::history_of;
use super::records::{Dataset, Item};
use crate::domains::experiments::{ItemPurge, ItemResult};
use crate::state::{Extra, Id, Level, Raw, Record, Request, Result, Target, Time, params};

const TARGETS: &[Target] = &[Target::new(Item::ID), Target::new(ItemResult::ITEM_ID)];

/// A purge's progress on whichever backend is furthest behind.
pub struct PurgeProgress(pub Arc<ItemPurge>);

params! {
    pub struct PurgeTime {
        /// For an item that was purged in another store. By default, now.
        purged_at: Option<Time>,
    }
}

pub(super) fn blanked(item: Item, purge: &ItemPurge) -> Item {
    Item {
        input: Raw::NULL,
        ground_truth: Some(Raw::NULL),
        expected_trajectory: Some(Raw::NULL),
        tool_mocks: Some(Raw::NULL),
        unmocked_tool_policy: None,
        scorer_ids: Some(Raw::NULL),
        request_context: Some(Raw::NULL),
        metadata: Some(purge.mark()),
        source: Some(Raw::NULL),
        search_text: String::new(),
        extra: Extra::default(),
        ..item
    }
}

impl Datasets {
    pub async fn purge_item(
        &self,
        request: Request,
        scope: Scope,
        id: Id,
        time: PurgeTime,
    ) -> Result<PurgeProgress> {
        let mut transaction = self.store.begin(&request).await?;
        transaction.lock(Level::Member, &[&id]).await;
        let dataset = self.lock(&mut transaction, &scope).await?;
        dataset.ok_or(Dataset::NOT_FOUND)?;
        let history = history_of(&id).equal(Item::DATASET_ID, Some(&scope.id));
        let history = self.store.select(&history).await?;
        transaction.require(Some(&**history.first().ok_or(Item::NOT_FOUND)?))?;
        if self.is_purged(&id).await? {
            let progress = self.purge_progress(scope.id, id).await?;
            return transaction.commit(progress).await;
        }
        let purge = ItemPurge {
            item_id: id,
            dataset_id: scope.id,
            purged_at: time.purged_at.unwrap_or_else(Time::now),
            ..ItemPurge::default()
        };
        if let Some(experiments) = &self.experiments {
            experiments.purge_results(&mut transaction, &purge).await?;
        }
        for item in history {
            transaction.put(blanked(Arc::unwrap_or_clone(item), &purge))?;
        }
        let purge = transaction.begin_purge(purge)?;
        transaction.commit(PurgeProgress(purge)).await
    }

    pub(super) async fn is_purged(&self, item: &str) -> Result<bool> {
        Ok(self.store.get::<ItemPurge>(&[item]).await?.is_some())
    }

    pub async fn purge_progress(&self, dataset: Id, item: Id) -> Result<PurgeProgress> {
        let mut purges = Vec::new();
        if let Some(experiments) = &self.experiments {
            purges.extend(experiments.purge(&item).await?);
        }
        purges.extend(self.store.get(&[&item]).await?);
        purges.retain(|purge| purge.dataset_id == dataset);
        let slowest = purges.into_iter().min_by_key(|purge| purge.stage);
        slowest.map(PurgeProgress).ok_or(ItemPurge::NOT_FOUND)
    }

    pub(super) async fn run_purges(&self) {
        let of_experiments = async {
            if let Some(experiments) = &self.experiments {
                experiments
                    .run_purges_apart_from(&self.store, TARGETS)
                    .await;
            }
        };
        tokio::join!(self.store.run_purges::<ItemPurge>(TARGETS), of_experiments);
    }
}
