//! An experiment's result for one attempt at one item, and its review.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::cascade::{PURGES, RESULT_CONTENT, blanked};
use super::{EXPERIMENTS, Experiments, NO_EXPERIMENT};
use crate::state::json::{self, to_json};
use crate::state::{
    Criteria, Error, Field, Kind, Level, Listing, Object, Outcome, Request, Result, Row, Select,
    TENANCY, Table, Transaction, new_id, now,
};

pub static RESULTS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("experimentId", Kind::Id),
        Field::required("itemId", Kind::Id),
        Field::required("attempt", Kind::Count),
        Field::required("id", Kind::Id).fixed(),
        Field::optional("itemDatasetVersion", Kind::Count),
        Field::optional("input", Kind::Json).heavy(),
        Field::optional("output", Kind::Json).heavy(),
        Field::optional("groundTruth", Kind::Json).heavy(),
        Field::optional("metadata", Kind::Object).heavy(),
        Field::optional("error", Kind::Json).heavy(),
        Field::required("startedAt", Kind::Time),
        Field::required("completedAt", Kind::Time),
        Field::required("retryCount", Kind::Count),
        Field::optional("traceId", Kind::Id),
        Field::optional(
            "status",
            Kind::Choice(&["needs-review", "reviewed", "complete"]),
        ),
        Field::optional("tags", Kind::Array),
        Field::optional("comment", Kind::Text).heavy(),
        Field::optional("toolMockReport", Kind::Object).heavy(),
        Field::optional("organizationId", Kind::Id),
        Field::optional("projectId", Kind::Id),
        Field::required("createdAt", Kind::Time).computed(),
        Field::terms("tagTerms"),
    ];
    Table::open("experiment_result_rows", "experiment result", 3, fields).uncached()
});

pub const RESULT_LIST: Listing = Listing {
    filters: &["itemId", "traceId", "status", "organizationId", "projectId"],
    others: &["tag"],
    orders: &["startedAt", "createdAt"],
    descending: false,
    per_page: Some(100),
};

const NO_RESULT: Error = Error::NotFound("experiment result");

/// What becomes of a result for the same item and attempt.
pub enum Existing {
    Conflicts,
    /// But for its id, its time of creation and its comment.
    GivesWay,
}

fn new_result(experiment: &str, body: Object) -> Result<Row> {
    let now = now();
    let mut result = Row::new(&RESULTS)
        .with("experimentId", experiment)
        .updated(body)?;
    for name in [
        "output",
        "groundTruth",
        "metadata",
        "error",
        "tags",
        "toolMockReport",
    ] {
        result = result.or(name, json::NULL);
    }
    let result = result
        .or("attempt", 0)
        .or("retryCount", 0)
        .with("createdAt", now);
    Ok(result.or("startedAt", now).or("completedAt", now))
}

impl Experiments {
    pub async fn list_results(&self, experiment: &str, criteria: &Criteria) -> Result<Outcome> {
        let select = Select::all(&RESULTS).equal("experimentId", experiment);
        let select = select.terms("tagTerms", "AND", &criteria.element_terms("tag"));
        Ok(self
            .store
            .list(select, &RESULT_LIST, criteria)
            .await?
            .nested("results")
            .into())
    }

    async fn result_by_id(&self, experiment: Option<&str>, id: &str) -> Result<Option<Arc<Row>>> {
        let mut select = Select::all(&RESULTS).equal("id", id);
        if let Some(experiment) = experiment {
            select = select.equal("experimentId", experiment);
        }
        self.store.select_one(select).await
    }

    pub async fn result(&self, id: &str, criteria: &Criteria) -> Result<Arc<Row>> {
        let result = self.result_by_id(None, id).await?;
        result
            .filter(|result| criteria.admit(result, TENANCY))
            .ok_or(NO_RESULT)
    }

    /// Locks `result`'s item, which a purge locks too, and its experiment. Returns the
    /// experiment, and the result that has the same key now.
    async fn lock_result(
        &self,
        transaction: &mut Transaction,
        result: &Row,
    ) -> Result<(Arc<Row>, Option<Arc<Row>>)> {
        let experiment = result.text("experimentId");
        let members = [result.optional_text("itemId"), result.optional_text("id")];
        transaction
            .lock(
                Level::Member,
                &Vec::from_iter(members.into_iter().flatten()),
            )
            .await;
        transaction.lock(Level::Record, &[experiment]).await;
        let experiment = self.store.get(&EXPERIMENTS, &[experiment]).await?;
        let old = self
            .store
            .get_many(&RESULTS, vec![result.key()])
            .await?
            .pop()
            .flatten();
        transaction.require(old.as_deref())?;
        Ok((experiment.ok_or(NO_EXPERIMENT)?, old))
    }

    async fn commit_result(
        &self,
        transaction: Transaction,
        experiment: &Row,
        mut result: Row,
    ) -> Result<Outcome> {
        let purge = self.store.get(&PURGES, &[result.text("itemId")]).await?;
        if let Some(purge) = purge.filter(|p| p.value("datasetId") == experiment.value("datasetId"))
        {
            result = blanked(result, &RESULT_CONTENT, &purge);
        }
        let terms = json::element_terms(result.bytes("tags"));
        transaction
            .commit_record(result.with_terms("tagTerms", &terms))
            .await
    }

    pub async fn save_result(
        &self,
        request: &Request,
        experiment: &str,
        body: Object,
        existing: Existing,
    ) -> Result<Outcome> {
        let mut result = new_result(experiment, body)?;
        let mut transaction = self.store.begin(request).await?;
        let (experiment, old) = self.lock_result(&mut transaction, &result).await?;
        if let Some(old) = old {
            if let Existing::Conflicts = existing {
                let message = "itemId and attempt are those of another result of this experiment";
                return Err(Error::conflict("already-exists", message));
            }
            result = result.replacing(Some(&old)).with("id", old.text("id"));
            result = result.or("comment", old.value("comment").clone());
        } else if let Some(id) = result.optional_text("id")
            && self.result_by_id(None, id).await?.is_some()
        {
            return Err(Error::conflict(
                "already-exists",
                "id is that of another result",
            ));
        }
        self.commit_result(transaction, &experiment, result.or("id", new_id()))
            .await
    }

    pub async fn patch_result(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let experiment = body.get("experimentId").and_then(|json| json::string(json));
        let found = self
            .result_by_id(experiment.as_deref(), id)
            .await?
            .ok_or(NO_RESULT)?;
        let (experiment, old) = self.lock_result(&mut transaction, &found).await?;
        let old = old.filter(|old| old.text("id") == id).ok_or(NO_RESULT)?;
        self.commit_result(transaction, &experiment, Row::clone(&old).updated(body)?)
            .await
    }

    /// For each experiment with results, how many are in each state of review.
    pub async fn review_summary(&self, criteria: &Criteria) -> Result<Outcome> {
        let mut select = RESULT_LIST.filter(Select::all(&RESULTS), criteria)?;
        if let Some(experiment) = criteria.text("experimentId") {
            select = select.equal("experimentId", experiment);
        }
        let columns = "experiment_id, count(), countIf(ifNull(status, '') = 'needs-review'),
            countIf(ifNull(status, '') = 'reviewed'), countIf(ifNull(status, '') = 'complete')";
        let rest = "GROUP BY experiment_id ORDER BY experiment_id";
        let rows: Vec<(String, u64, u64, u64, u64)> =
            self.store.aggregate(&select, columns, rest).await?;
        let counts = rows
            .into_iter()
            .map(|(id, total, needs_review, reviewed, complete)| {
                json!({
                    "experimentId": id, "total": total,
                    "needsReview": needs_review, "reviewed": reviewed, "complete": complete,
                })
            });
        Ok(to_json(json!({"counts": Vec::from_iter(counts)})).into())
    }
}
