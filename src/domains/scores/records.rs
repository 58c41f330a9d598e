//! The records of scores and evals.

use crate::state::{Column, Extra, Id, Json, JsonObject, Listing, Time, choice, record};

choice!(
    pub enum Source {
        Live = "LIVE",
        Test = "TEST",
    }
);

record! {
    /// Step results and prompts, which change with Mastra's scorers, are kept in `extra`.
    pub struct Score in "score_rows" as "score" [uncached] {
        id: Id [key],
        scorer_id: Id,
        run_id: Id,
        score: f64,
        reason: Option<String> [heavy],
        source: Option<Source>,
        entity_id: Option<Id>,
        entity_type: Option<Id>,
        trace_id: Option<Id>,
        span_id: Option<Id>,
        thread_id: Option<Id>,
        resource_id: Option<Id>,
        organization_id: Option<Id>,
        project_id: Option<Id>,
        batch_id: Option<Id>,
        dataset_id: Option<Id>,
        dataset_item_id: Option<Id>,
        scorer: Option<JsonObject> [heavy],
        entity: Option<JsonObject> [heavy],
        input: Option<Json> [heavy],
        output: Option<Json> [heavy],
        metadata: Option<JsonObject> [heavy],
        created_at: Time,
        updated_at: Time,
        extra: Extra,
    }
}

impl Listing for Score {
    const FILTERS: &[Column] = &[
        Self::SCORER_ID.column,
        Self::RUN_ID.column,
        Self::ENTITY_ID.column,
        Self::ENTITY_TYPE.column,
        Self::SOURCE.column,
        Self::TRACE_ID.column,
        Self::SPAN_ID.column,
        Self::THREAD_ID.column,
        Self::RESOURCE_ID.column,
        Self::BATCH_ID.column,
        Self::DATASET_ID.column,
        Self::DATASET_ITEM_ID.column,
        Self::ORGANIZATION_ID.column,
        Self::PROJECT_ID.column,
    ];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::SCORE.column];
}

record! {
    /// The result of one metric on one reply, as Mastra stored them before it had scorers.
    pub struct Eval in "eval_rows" as "eval" [uncached] {
        id: Id [key],
        input: String [heavy],
        output: String [heavy],
        result: JsonObject [heavy],
        agent_name: Id,
        metric_name: Id,
        instructions: String [heavy],
        test_info: JsonObject [heavy],
        global_run_id: Id,
        run_id: Id,
        created_at: Time,
        extra: Extra,
    }
}

impl Listing for Eval {
    const FILTERS: &[Column] = &[
        Self::AGENT_NAME.column,
        Self::METRIC_NAME.column,
        Self::RUN_ID.column,
        Self::GLOBAL_RUN_ID.column,
    ];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column];
}
