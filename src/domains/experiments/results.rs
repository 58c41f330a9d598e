//! Saving, reading and reviewing an experiment's results.

use std::sync::Arc;

use super::domain::Experiments;
use super::records::{Experiment, ItemPurge, ItemResult};
use crate::clickhouse::sql;
use crate::domains::Tenancy;
use crate::state::{
    Draft, Equals, Error, Id, Level, Page, Paging, Patch, Raw, Record, Request, Result, Row,
    Select, Transaction, json, params,
};

params! {
    pub struct ResultQuery {
        equals: Equals<ItemResult>,
        /// A result must have all of them.
        tag: Vec<String>,
        paging: Paging<ItemResult>,
    }
}

params! {
    pub struct ReviewQuery {
        experiment_id: Option<Id>,
        organization_id: Vec<Id>,
        project_id: Vec<Id>,
    }
}

/// How many results of one experiment are in each state of review.
#[derive(clickhouse::Row, serde::Deserialize)]
pub struct ReviewCounts {
    pub experiment_id: String,
    pub total: u64,
    pub needs_review: u64,
    pub reviewed: u64,
    pub complete: u64,
}

/// What becomes of a stored result for the same item and attempt.
#[derive(PartialEq)]
enum Existing {
    Conflicts,
    IsReplaced,
}

fn new_result(experiment: Id, fields: Patch<ItemResult>) -> Result<Draft<ItemResult>> {
    let result = Draft::<ItemResult>::new().with(ItemResult::EXPERIMENT_ID, experiment);
    Ok(with_defaults(result.apply(fields)?))
}

pub(super) fn with_defaults(mut result: Draft<ItemResult>) -> Draft<ItemResult> {
    // Mastra shows these as `null` rather than leaving them out.
    result.output.get_or_insert(Raw::NULL);
    result.ground_truth.get_or_insert(Raw::NULL);
    result.metadata.get_or_insert(Raw::NULL);
    result.error.get_or_insert(Raw::NULL);
    result.tags.get_or_insert(Raw::NULL);
    result.tool_mock_report.get_or_insert(Raw::NULL);
    result
        .or(ItemResult::ATTEMPT, 0)
        .or(ItemResult::RETRY_COUNT, 0)
        .or_now([
            ItemResult::CREATED_AT,
            ItemResult::STARTED_AT,
            ItemResult::COMPLETED_AT,
        ])
}

pub(super) fn finish(result: Draft<ItemResult>) -> Result<ItemResult> {
    let mut result = result.finish()?;
    result.tag_terms = json::element_terms(result.tags.as_deref()).join(" ");
    Ok(result)
}

impl Experiments {
    pub async fn list_results(
        &self,
        experiment: Id,
        query: ResultQuery,
    ) -> Result<Page<Arc<ItemResult>>> {
        let select = Select::by(ItemResult::EXPERIMENT_ID, &experiment)
            .matching(&query.equals)
            .all_terms(ItemResult::TAG_TERMS, &json::string_terms(&query.tag));
        self.store.list(select, &query.paging).await
    }

    async fn result_by_id(
        &self,
        experiment: Option<&str>,
        id: &str,
    ) -> Result<Option<Arc<ItemResult>>> {
        let select = Select::by(ItemResult::ID, id).equal(ItemResult::EXPERIMENT_ID, experiment);
        self.store.select_one(select).await
    }

    pub async fn result(&self, id: Id, tenancy: Tenancy) -> Result<Arc<ItemResult>> {
        let result = self.result_by_id(None, &id).await?;
        let result = result.filter(|it| tenancy.admits(&it.organization_id, &it.project_id));
        result.ok_or(ItemResult::NOT_FOUND)
    }

    /// Locks `result`'s item, which a purge locks too, and its experiment. Returns the
    /// experiment, and the result that has the same key now.
    async fn lock_result(
        &self,
        transaction: &mut Transaction,
        result: &ItemResult,
    ) -> Result<(Arc<Experiment>, Option<Arc<ItemResult>>)> {
        let mut members = vec![&*result.item_id, &result.id];
        // A new result may have no id yet.
        members.retain(|id| !id.is_empty());
        transaction.lock(Level::Member, &members).await;
        let experiment = [&*result.experiment_id];
        transaction.lock(Level::Record, &experiment).await;
        let experiment = self.store.get(&experiment).await?;
        let old = self.store.get_key(result.key()).await?;
        transaction.require(old.as_deref())?;
        Ok((experiment.ok_or(Experiment::NOT_FOUND)?, old))
    }

    async fn commit_result(
        &self,
        transaction: Transaction,
        experiment: &Experiment,
        result: Draft<ItemResult>,
    ) -> Result<Arc<ItemResult>> {
        let mut result = finish(result)?;
        if let Some(purge) = self.store.get::<ItemPurge>(&[&result.item_id]).await? {
            result.blank_if_purged(experiment, &purge);
        }
        transaction.commit_record(result).await
    }

    /// Refuses a second result for the same item and attempt.
    pub async fn add_result(
        &self,
        request: Request,
        experiment: Id,
        fields: Patch<ItemResult>,
    ) -> Result<Arc<ItemResult>> {
        let result = new_result(experiment, fields)?;
        self.write_result(&request, result, Existing::Conflicts)
            .await
    }

    /// Replaces a result for the same item and attempt. It keeps its id, its creation time and,
    /// unless a new one is given, its comment.
    pub async fn save_result(
        &self,
        request: Request,
        experiment: Id,
        fields: Patch<ItemResult>,
    ) -> Result<Arc<ItemResult>> {
        let result = new_result(experiment, fields)?;
        self.write_result(&request, result, Existing::IsReplaced)
            .await
    }

    async fn write_result(
        &self,
        request: &Request,
        mut result: Draft<ItemResult>,
        existing: Existing,
    ) -> Result<Arc<ItemResult>> {
        let mut transaction = self.store.begin(request).await?;
        let (experiment, old) = self.lock_result(&mut transaction, &result).await?;
        if let Some(old) = old {
            if existing == Existing::Conflicts {
                let message = "itemId and attempt are those of another result of this experiment";
                return Err(Error::conflict("already-exists", message));
            }
            result.take_place_of(Some(&old), ItemResult::CREATED_AT);
            result.comment = result.comment.take().or_else(|| old.comment.clone());
            result = result.with(ItemResult::ID, old.id.clone());
        } else if !result.lacks(ItemResult::ID)
            && self.result_by_id(None, &result.id).await?.is_some()
        {
            let message = "id is that of another result";
            return Err(Error::conflict("already-exists", message));
        }
        let result = result.or(ItemResult::ID, Id::random());
        self.commit_result(transaction, &experiment, result).await
    }

    pub async fn patch_result(
        &self,
        request: Request,
        id: Id,
        fields: Patch<ItemResult>,
    ) -> Result<Arc<ItemResult>> {
        let mut transaction = self.store.begin(&request).await?;
        let experiment = fields.text(ItemResult::EXPERIMENT_ID);
        let found = self.result_by_id(experiment.as_deref(), &id).await?;
        let found = found.ok_or(ItemResult::NOT_FOUND)?;
        let (experiment, old) = self.lock_result(&mut transaction, &found).await?;
        let old = old
            .filter(|old| old.id == id)
            .ok_or(ItemResult::NOT_FOUND)?;
        let result = Draft::from(&*old).apply(fields)?;
        self.commit_result(transaction, &experiment, result).await
    }

    /// For each experiment that has results.
    pub async fn review_summary(&self, query: ReviewQuery) -> Result<Vec<ReviewCounts>> {
        let select = Select::all()
            .equal(ItemResult::EXPERIMENT_ID, query.experiment_id.as_deref())
            .any_of(ItemResult::ORGANIZATION_ID, &query.organization_id)
            .any_of(ItemResult::PROJECT_ID, &query.project_id);
        let columns = sql!(
            "experiment_id, count() AS total,
             countIf(ifNull(status, '') = 'needs-review') AS needs_review,
             countIf(ifNull(status, '') = 'reviewed') AS reviewed,
             countIf(ifNull(status, '') = 'complete') AS complete"
        );
        let rest = sql!("GROUP BY experiment_id ORDER BY experiment_id");
        self.store.aggregate(&select, columns, rest).await
    }
}
