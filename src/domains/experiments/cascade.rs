//! What happens to experiments when a dataset is deleted or one of its items is purged.
//!
//! On the datasets' own backend that is part of their transaction. On another it is a transaction
//! that commits first, so that after a crash between the two the request can be sent again.

use std::sync::{Arc, LazyLock};

use super::{EXPERIMENTS, Experiments, RESULTS};
use crate::state::json::{self, to_json};
use crate::state::{
    Field, Kind, Level, Object, Outcome, Request, Result, Row, Select, Table, Transaction, Value,
};

/// What is being erased, in order.
pub const PURGE_STAGES: &[&str] = &["journal", "rows", "files", "done"];

/// Kept for good, so that results which are written later are blanked too.
pub static PURGES: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("itemId", Kind::Id),
        Field::required("datasetId", Kind::Id),
        Field::required("stage", Kind::Choice(PURGE_STAGES)),
        Field::required("purgedAt", Kind::Time),
        Field::optional("finishedAt", Kind::Time),
        Field::required("belowVersion", Kind::Count).hidden(),
    ];
    Table::new("purge_rows", "purge", 1, fields)
});

pub(super) const RESULT_CONTENT: [&str; 7] = [
    "input",
    "output",
    "groundTruth",
    "error",
    "toolMockReport",
    "tags",
    "comment",
];

/// `row` without `content` or members that we do not know, and marked as purged.
pub fn blanked(mut row: Row, content: &[&str], purge: &Row) -> Row {
    for name in content {
        row.set_null(name);
    }
    let mark = Object::default()
        .with("__purged", to_json(true))
        .with("purgedAt", json::time(purge.integer("purgedAt")));
    row.without_unknown_members()
        .with("metadata", mark.to_json())
}

pub fn begin_purge(transaction: &mut Transaction, purge: Row) -> Result<Arc<Row>> {
    let version = transaction.version().cast_signed();
    transaction.put(
        purge
            .with("stage", PURGE_STAGES[0])
            .with("belowVersion", version),
    )
}

impl Experiments {
    /// `datasets` has locked the dataset, and has not yet written.
    pub async fn detach(&self, datasets: &mut Transaction, dataset: &str) -> Result<()> {
        if datasets.is_on(&self.store) {
            return self.detach_in(datasets, dataset).await;
        }
        let mut transaction = self.store.begin(&Request::default()).await?;
        transaction.lock(Level::Collection, &[dataset]).await;
        self.detach_in(&mut transaction, dataset).await?;
        transaction.commit(Outcome::default()).await.map(drop)
    }

    async fn detach_in(&self, transaction: &mut Transaction, dataset: &str) -> Result<()> {
        let select = Select::all(&EXPERIMENTS).equal("datasetId", dataset);
        for experiment in self.lock_and_select(transaction, &select, "id").await? {
            let experiment = Row::clone(&experiment).with("datasetId", Value::Null);
            transaction.put(experiment.with("datasetVersion", Value::Null))?;
        }
        Ok(())
    }

    /// `datasets` has locked the item, and has not yet written.
    pub async fn purge_results(&self, datasets: &mut Transaction, purge: &Row) -> Result<()> {
        if datasets.is_on(&self.store) {
            return self.purge_results_in(datasets, purge).await;
        }
        let mut transaction = self.store.begin(&Request::default()).await?;
        transaction
            .lock(Level::Member, &[purge.text("itemId")])
            .await;
        if self
            .store
            .get(&PURGES, &[purge.text("itemId")])
            .await?
            .is_some()
        {
            return Ok(());
        }
        self.purge_results_in(&mut transaction, purge).await?;
        begin_purge(&mut transaction, purge.clone())?;
        transaction.commit(Outcome::default()).await.map(drop)
    }

    async fn purge_results_in(&self, transaction: &mut Transaction, purge: &Row) -> Result<()> {
        let select = Select::all(&RESULTS).equal("itemId", purge.text("itemId"));
        for result in self
            .lock_and_select(transaction, &select, "experimentId")
            .await?
        {
            let experiment = self
                .store
                .get(&EXPERIMENTS, &[result.text("experimentId")])
                .await?;
            let mut result = Row::clone(&result);
            if experiment.is_some_and(|row| row.value("datasetId") == purge.value("datasetId")) {
                result = blanked(result, &RESULT_CONTENT, purge).with("tagTerms", "");
            }
            // Even one of another dataset is written again, as all older rows are to be erased.
            transaction.put(result)?;
        }
        Ok(())
    }

    /// Locks the experiments that the rows name in `field`. The caller's locks keep new rows out.
    async fn lock_and_select(
        &self,
        transaction: &mut Transaction,
        select: &Select,
        field: &str,
    ) -> Result<Vec<Arc<Row>>> {
        let rows = self.store.select(&select.clone().light()).await?;
        let experiments = Vec::from_iter(rows.iter().map(|row| row.text(field)));
        transaction.lock(Level::Record, &experiments).await;
        self.store.select(select).await
    }
}
