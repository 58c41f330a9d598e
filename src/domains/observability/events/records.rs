//! The records of score events and feedback.

use crate::state::{Extra, Id, Json, JsonArray, JsonObject, Time, choice, record};

/// A [`record!`] that ends with the fields which say where an event happened.
macro_rules! event_record {
    ($name:ident in $table:literal as $noun:literal { $($own:tt)+ }) => {
        record! {
            pub struct $name in $table as $noun [uncached] {
                $($own)+
                trace_id: Option<Id>,
                span_id: Option<Id>,
                entity_type: Option<Id>,
                entity_id: Option<Id>,
                entity_name: Option<Id>,
                entity_version_id: Option<Id>,
                parent_entity_type: Option<Id>,
                parent_entity_id: Option<Id>,
                parent_entity_name: Option<Id>,
                parent_entity_version_id: Option<Id>,
                root_entity_type: Option<Id>,
                root_entity_id: Option<Id>,
                root_entity_name: Option<Id>,
                root_entity_version_id: Option<Id>,
                user_id: Option<Id>,
                organization_id: Option<Id>,
                resource_id: Option<Id>,
                run_id: Option<Id>,
                session_id: Option<Id>,
                thread_id: Option<Id>,
                request_id: Option<Id>,
                experiment_id: Option<Id>,
                environment: Option<Id>,
                service_name: Option<Id>,
                execution_source: Option<Id>,
                tags: Option<JsonArray> [heavy],
                scope: Option<JsonObject> [heavy],
                metadata: Option<JsonObject> [heavy],
                extra: Extra,
                /// `trace_id` as the tables of spans spell it, or empty.
                otlp_trace_id: String [hidden],
                metadata_terms: String [hidden, heavy],
            }
        }
    };
}

event_record!(ScoreEvent in "score_event_rows" as "score event" {
    score_id: Id [key],
    timestamp: Time,
    scorer_id: Id,
    scorer_name: Option<Id>,
    scorer_version: Option<Id>,
    score_source: Option<Id>,
    score: f64,
    reason: Option<String> [heavy],
    score_trace_id: Option<Id>,
});

choice!(
    pub enum ReviewStatus {
        NeedsReview = "needs-review",
        Reviewed = "reviewed",
    }
);

event_record!(Feedback in "feedback_rows" as "feedback" {
    feedback_id: Id [key],
    timestamp: Time,
    feedback_type: Id,
    feedback_source: String,
    /// A number or a string.
    value: Json [heavy],
    numeric_value: Option<f64> [hidden],
    comment: Option<String> [heavy],
    feedback_user_id: Option<Id>,
    source_id: Option<Id>,
    review_status: ReviewStatus,
});
