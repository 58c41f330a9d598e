//! Deleting the experiments that ended long ago.

use super::domain::Experiments;
use super::records::{Experiment, ItemResult};
use crate::clickhouse::sql;
use crate::state::{Direction, Error, Level, Request, Result, Row, Select, Time, params};

/// They are one transaction, with all their results.
const MAX_PRUNED: u64 = 100;

params! {
    pub struct Pruning {
        completed_before: Option<Time>,
        limit: Option<u64>,
    }
}

pub struct Pruned {
    pub experiments: u64,
    pub results: u64,
    pub has_more: bool,
}

impl Experiments {
    /// The oldest first. One that has not ended stays.
    pub async fn prune(&self, request: Request, pruning: Pruning) -> Result<Pruned> {
        let missing = || Error::invalid("completedBefore", "is required");
        let cutoff = pruning.completed_before.ok_or_else(missing)?;
        let limit = pruning.limit.unwrap_or(MAX_PRUNED).min(MAX_PRUNED);
        let select = Select::<Experiment>::all()
            .filter(sql!("completed_at < {cutoff}", cutoff))
            .order(Experiment::COMPLETED_AT, Direction::Ascending)
            .limit(0, limit + 1);
        let mut transaction = self.store.begin(&request).await?;
        let found = self.store.select(&select).await?;
        let chosen = &found[..found.len().min(limit as usize)];
        let ids = Vec::from_iter(chosen.iter().map(|it| &*it.id));
        transaction.lock(Level::Record, &ids).await;

        // One may have been started again before it was locked.
        let keys = chosen.iter().map(|it| it.key()).collect();
        let current = self.store.get_many::<Experiment>(keys).await?;
        let mut aged = Vec::from_iter(current.into_iter().flatten());
        aged.retain(|it| it.completed_at.is_some_and(|end| end < cutoff));
        let ids = Vec::from_iter(aged.iter().map(|it| &it.id));
        let results = Select::all().one_of(ItemResult::EXPERIMENT_ID, &ids);
        let results = self.store.select(&results.light()).await?;
        results.iter().for_each(|it| transaction.delete(&**it));
        aged.iter().for_each(|it| transaction.delete(&**it));
        let pruned = Pruned {
            experiments: aged.len() as u64,
            results: results.len() as u64,
            has_more: aged.len() < found.len(),
        };
        transaction.commit(pruned).await
    }
}
