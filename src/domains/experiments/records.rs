//! The records of experiments.

use crate::state::json::to_json;
use crate::state::{
    Column, Direction, Extra, Id, Json, JsonArray, JsonObject, Listing, Object, Purge, PurgeFields,
    Stage, Time, choice, record,
};

choice! {
    pub enum Status { Pending = "pending", Running = "running", Completed = "completed", Failed = "failed" }
}

record! {
    pub struct Experiment in "experiment_rows" as "experiment" {
        id: Id [key],
        name: Option<String>,
        description: Option<String>,
        metadata: Option<JsonObject>,
        provenance: Option<JsonObject>,
        runner_attestation: Option<JsonObject>,
        experiment_set_id: Option<Id>,
        comparison_id: Option<Id>,
        variant_id: Option<Id>,
        trial_index: Option<u64>,
        dataset_id: Option<Id> [fixed],
        dataset_version: Option<u64> [fixed],
        target_type: Option<Id>,
        target_id: Option<Id>,
        agent_version: Option<Id>,
        scorer_ids: Option<JsonArray>,
        status: Status,
        total_items: u64,
        succeeded_count: u64,
        failed_count: u64,
        skipped_count: u64,
        organization_id: Option<Id> [fixed],
        project_id: Option<Id> [fixed],
        started_at: Option<Time>,
        completed_at: Option<Time>,
        created_at: Time [computed],
        updated_at: Time [computed],
        extra: Extra,
    }
}

impl Listing for Experiment {
    const FILTERS: &[Column] = &[
        Self::DATASET_ID.column,
        Self::TARGET_TYPE.column,
        Self::TARGET_ID.column,
        Self::AGENT_VERSION.column,
        Self::STATUS.column,
        Self::EXPERIMENT_SET_ID.column,
        Self::COMPARISON_ID.column,
        Self::VARIANT_ID.column,
        Self::TRIAL_INDEX.column,
        Self::ORGANIZATION_ID.column,
        Self::PROJECT_ID.column,
    ];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::STATUS.column];
}

choice! {
    pub enum Review { Needed = "needs-review", Reviewed = "reviewed", Complete = "complete" }
}

record! {
    /// An experiment's result for one attempt at one item, and its review.
    pub struct ItemResult in "experiment_result_rows" as "experiment result" [uncached] {
        experiment_id: Id [key],
        item_id: Id [key],
        attempt: u64 [key],
        id: Id [fixed],
        item_dataset_version: Option<u64>,
        input: Option<Json> [heavy],
        output: Option<Json> [heavy],
        ground_truth: Option<Json> [heavy],
        metadata: Option<JsonObject> [heavy],
        error: Option<Json> [heavy],
        started_at: Time,
        completed_at: Time,
        retry_count: u64,
        trace_id: Option<Id>,
        status: Option<Review>,
        tags: Option<JsonArray>,
        comment: Option<String> [heavy],
        tool_mock_report: Option<JsonObject> [heavy],
        organization_id: Option<Id>,
        project_id: Option<Id>,
        created_at: Time [computed],
        tag_terms: String [hidden],
        extra: Extra,
    }
}

impl Listing for ItemResult {
    const FILTERS: &[Column] = &[
        Self::ITEM_ID.column,
        Self::TRACE_ID.column,
        Self::STATUS.column,
        Self::ORGANIZATION_ID.column,
        Self::PROJECT_ID.column,
    ];
    const ORDERS: &[Column] = &[Self::STARTED_AT.column, Self::CREATED_AT.column];
    const DIRECTION: Direction = Direction::Ascending;
}

impl ItemResult {
    /// Blanks every field that may quote the item, if `purge` belongs to the dataset that
    /// `experiment` ran on.
    pub(super) fn blank_if_purged(&mut self, experiment: &Experiment, purge: &ItemPurge) {
        if experiment.dataset_id.as_ref() != Some(&purge.dataset_id) {
            return;
        }
        self.input = Some(Json::NULL);
        self.output = Some(Json::NULL);
        self.ground_truth = Some(Json::NULL);
        self.error = Some(Json::NULL);
        self.tool_mock_report = Some(JsonObject::NULL);
        self.tags = Some(JsonArray::NULL);
        self.tag_terms.clear();
        self.comment = None;
        self.extra = Extra::default();
        self.metadata = Some(purge.mark());
    }
}

record! {
    /// The purge of a dataset item. It is kept for good, on the backends of both datasets and
    /// experiments, so that results which are written later are blanked too.
    pub struct ItemPurge in "purge_rows" as "purge" {
        item_id: Id [key],
        dataset_id: Id,
        stage: Stage,
        purged_at: Time,
        finished_at: Option<Time>,
        below_version: u64 [hidden],
    }
}

impl Purge for ItemPurge {
    const FIELDS: PurgeFields<Self> = PurgeFields {
        subject: Self::ITEM_ID,
        stage: Self::STAGE,
        finished_at: Self::FINISHED_AT,
        below_version: Self::BELOW_VERSION,
    };
}

impl ItemPurge {
    /// The metadata of a purged item or result.
    pub fn mark(&self) -> JsonObject {
        let mark = Object::default().with("__purged", to_json(true));
        mark.with("purgedAt", to_json(self.purged_at)).into()
    }
}
