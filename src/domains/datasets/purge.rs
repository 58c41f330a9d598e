//! Purging an item: one transaction blanks its content, and a worker then takes the old rows off
//! the disk. The worker's progress is a row too, so it goes on after a restart.

use std::sync::Arc;
use std::time::Duration;

use super::items::CONTENT;
use super::{Datasets, ITEMS, NO_DATASET, NO_ITEM, Scope};
use crate::domains::experiments::{PURGE_STAGES, PURGES, RESULTS, begin_purge, blanked};
use crate::state::{Erasure, Error, Level, Outcome, Request, Result, Row, Select, Store, now};

/// How soon the worker notices that this server became the writer, or tries again.
const POLL: Duration = Duration::from_secs(1);

impl Datasets {
    /// The backends that can hold an item's content.
    fn stores(&self) -> Vec<&Store> {
        let other = self
            .experiments
            .iter()
            .map(|experiments| &experiments.store);
        other
            .filter(|other| !other.is(&self.store))
            .chain([&self.store])
            .collect()
    }

    pub async fn purge_item(
        &self,
        request: &Request,
        scope: Scope<'_>,
        id: &str,
    ) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        transaction.lock(Level::Member, &[id]).await;
        self.lock(&mut transaction, scope)
            .await?
            .ok_or(NO_DATASET)?;
        let history = self.history(Some(scope.id), id).await?;
        transaction.require(Some(history.first().ok_or(NO_ITEM)?))?;
        if self.store.get(&PURGES, &[id]).await?.is_some() {
            return transaction
                .commit(self.purge_status(scope.id, id).await?)
                .await;
        }
        let purge = Row::new(&PURGES)
            .with("itemId", id)
            .with("datasetId", scope.id)
            .with("purgedAt", now());
        if let Some(experiments) = &self.experiments {
            experiments.purge_results(&mut transaction, &purge).await?;
        }
        for item in history {
            transaction.put(blanked(Row::clone(&item), &CONTENT, &purge).with("searchText", ""))?;
        }
        let purge = begin_purge(&mut transaction, purge)?;
        let requested = self.purge_requested.clone();
        transaction.on_commit(move || requested.notify_one());
        transaction.commit(purge.to_json().into()).await
    }

    /// The purge on the backend that is furthest behind.
    pub async fn purge_status(&self, dataset: &str, id: &str) -> Result<Outcome> {
        let mut purges = Vec::new();
        for store in self.stores() {
            purges.extend(store.get(&PURGES, &[id]).await?);
        }
        purges.retain(|purge| purge.text("datasetId") == dataset);
        purges.sort_by_key(|purge| PURGE_STAGES.iter().position(|s| *s == purge.text("stage")));
        Ok(purges
            .first()
            .ok_or(Error::NotFound("purge"))?
            .to_json()
            .into())
    }

    /// Finishes purges, for as long as it is polled.
    pub async fn run_purges(self) -> ! {
        let mut finished_in = Vec::new();
        loop {
            let epochs = Vec::from_iter(self.stores().into_iter().map(Store::epoch));
            if epochs != finished_in {
                match self.finish_purges().await {
                    Ok(()) => finished_in = epochs,
                    Err(error) => tracing::debug!(%error, "a purge is held up; trying again"),
                }
            }
            if tokio::time::timeout(POLL, self.purge_requested.notified())
                .await
                .is_ok()
            {
                finished_in.clear();
            }
        }
    }

    async fn finish_purges(&self) -> Result<()> {
        for store in self
            .stores()
            .into_iter()
            .filter(|store| store.epoch().is_some())
        {
            let unfinished = Select::all(&PURGES).filter("stage != 'done'");
            let purges = store.select(&unfinished).await?;
            if purges.is_empty() {
                continue;
            }
            let erasure = |purge: &Arc<Row>| Erasure {
                id: purge.text("itemId").to_owned(),
                below_version: purge.integer("belowVersion").cast_unsigned(),
            };
            let erasures = Vec::from_iter(purges.iter().map(erasure));
            let tables = [(&*ITEMS, "id"), (&*RESULTS, "itemId")];
            store.erase_journal().await?;
            set_stage(store, &purges, "rows").await?;
            store.erase_rows(&tables, &erasures).await?;
            set_stage(store, &purges, "files").await?;
            store.erase_parts(&tables).await?;
            set_stage(store, &purges, "done").await?;
        }
        Ok(())
    }
}

/// Only the worker writes a purge again, so it needs no lock.
async fn set_stage(store: &Store, purges: &[Arc<Row>], stage: &str) -> Result<()> {
    let mut transaction = store.begin(&Request::default()).await?;
    for purge in purges {
        let finished = (stage == "done").then(now);
        transaction.put(
            Row::clone(purge)
                .with("stage", stage)
                .with("finishedAt", finished),
        )?;
    }
    transaction.commit(Outcome::default()).await.map(drop)
}
