//! The records of datasets.

use crate::state::{Column, Extra, Id, Json, JsonArray, JsonObject, Listing, Time, choice, record};

record! {
    pub struct Dataset in "dataset_rows" as "dataset" {
        id: Id [key],
        name: String,
        description: Option<String>,
        metadata: Option<JsonObject>,
        input_schema: Option<Json>,
        ground_truth_schema: Option<Json>,
        request_context_schema: Option<Json>,
        tags: Option<JsonArray>,
        target_type: Option<Id>,
        target_ids: Option<JsonArray>,
        scorer_ids: Option<JsonArray>,
        organization_id: Option<Id> [fixed],
        project_id: Option<Id> [fixed],
        candidate_key: Option<Id> [fixed],
        candidate_id: Option<Id> [fixed],
        version: u64 [computed],
        created_at: Time [computed],
        updated_at: Time [computed],
        target_terms: String [hidden],
        extra: Extra,
    }
}

impl Listing for Dataset {
    const FILTERS: &[Column] = &[
        Self::ID.column,
        Self::TARGET_TYPE.column,
        Self::CANDIDATE_KEY.column,
        Self::CANDIDATE_ID.column,
        Self::ORGANIZATION_ID.column,
        Self::PROJECT_ID.column,
    ];
    const ORDERS: &[Column] = &[
        Self::CREATED_AT.column,
        Self::UPDATED_AT.column,
        Self::NAME.column,
    ];
}

choice!(
    pub enum ToolPolicy {
        Allow = "allow",
        Deny = "deny",
    }
);

record! {
    /// An item has one record for each version of the dataset in which it changed.
    pub struct Item in "dataset_item_rows" as "dataset item" [uncached] {
        dataset_id: Id [key],
        id: Id [key],
        dataset_version: u64 [key, computed],
        /// The dataset version from which the item's next record replaces this one.
        valid_to: Option<u64> [computed],
        is_deleted: bool [computed],
        external_id: Option<Id> [fixed],
        input: Json [heavy],
        ground_truth: Option<Json> [heavy],
        expected_trajectory: Option<Json> [heavy],
        tool_mocks: Option<JsonArray> [heavy],
        unmocked_tool_policy: Option<ToolPolicy>,
        scorer_ids: Option<JsonArray>,
        request_context: Option<JsonObject> [heavy],
        metadata: Option<JsonObject> [heavy],
        source: Option<JsonObject>,
        organization_id: Option<Id> [computed],
        project_id: Option<Id> [computed],
        created_at: Time [computed],
        updated_at: Time [computed],
        /// The input and the ground truth in lower case.
        search_text: String [hidden, heavy],
        extra: Extra,
    }
}

impl Listing for Item {
    const FILTERS: &[Column] = &[Self::ORGANIZATION_ID.column, Self::PROJECT_ID.column];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::UPDATED_AT.column];
}

record! {
    pub struct Version in "dataset_version_rows" as "dataset version" [uncached] {
        dataset_id: Id [key],
        version: u64 [key],
        id: Id [computed],
        created_at: Time [computed],
    }
}

impl Listing for Version {
    const ORDERS: &[Column] = &[Self::VERSION.column];
}
