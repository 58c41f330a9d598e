//! The four kinds of event, and the SQL that reads Mastra's fields from the table of each.

use super::records::{Feedback, ScoreEvent};
use super::{logs, metrics};
use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::logs::LogKey;
use crate::state::{self, Choice, Column, Error, Record, Result, Table, choice};

choice!(
    pub enum Kind {
        Logs = "logs",
        Metrics = "metrics",
        Scores = "scores",
        Feedback = "feedback",
    }
);

/// The text fields that all kinds have.
const CONTEXT: &[&str] = &[
    "traceId",
    "spanId",
    "entityType",
    "entityId",
    "entityName",
    "entityVersionId",
    "parentEntityType",
    "parentEntityId",
    "parentEntityName",
    "parentEntityVersionId",
    "rootEntityType",
    "rootEntityId",
    "rootEntityName",
    "rootEntityVersionId",
    "userId",
    "organizationId",
    "resourceId",
    "runId",
    "sessionId",
    "threadId",
    "requestId",
    "experimentId",
    "environment",
    "serviceName",
    "executionSource",
    "source",
];

impl Kind {
    fn own_fields(self) -> &'static [&'static str] {
        match self {
            Self::Logs => &["logId", "level"],
            Self::Metrics => &["metricId", "name", "provider", "model", "costUnit"],
            Self::Scores => &[
                "scoreId",
                "scorerId",
                "scorerName",
                "scorerVersion",
                "scoreSource",
                "scoreTraceId",
                "score",
            ],
            Self::Feedback => &[
                "feedbackId",
                "feedbackType",
                "feedbackSource",
                "feedbackUserId",
                "sourceId",
                "reviewStatus",
                "value",
            ],
        }
    }

    /// The fields by which some kind can be filtered and grouped.
    pub(super) fn all_fields() -> impl Iterator<Item = &'static str> {
        let own = Self::ALL.iter().flat_map(|kind| kind.own_fields());
        CONTEXT.iter().chain(own).copied()
    }

    pub(super) fn has_field(self, name: &str) -> bool {
        CONTEXT.contains(&name) || self.own_fields().contains(&name)
    }

    /// The field as a `Nullable(String)`. An error is about `parameter`.
    pub(super) fn field(self, name: &str, parameter: &str) -> Result<Sql> {
        let text = match (self, name) {
            _ if !self.has_field(name) => None,
            // Mastra's older name for the source that matters most to each kind.
            (Self::Logs | Self::Metrics, "source" | "executionSource") => {
                let read = if self == Self::Logs {
                    logs::field
                } else {
                    metrics::field
                };
                Some(sql!(
                    "coalesce({new}, {old})",
                    new = read("executionSource"),
                    old = read("source")
                ))
            }
            (Self::Scores, "source") => Some(ScoreEvent::SCORE_SOURCE.to_sql()),
            (Self::Feedback, "source") => Some(Feedback::FEEDBACK_SOURCE.to_sql()),
            (Self::Logs, _) => Some(logs::field(name)),
            (Self::Metrics, _) => Some(metrics::field(name)),
            (Self::Scores, _) => column_text(ScoreEvent::TABLE, name),
            (Self::Feedback, _) => column_text(Feedback::TABLE, name),
        };
        let unknown = || {
            let reason = format!("cannot be used: {} have no field {name}", self.word());
            Error::invalid(parameter, reason)
        };
        Ok(sql!(
            "CAST({text}, 'Nullable(String)')",
            text = text.ok_or_else(unknown)?
        ))
    }

    /// As an `Array(String)`.
    pub(super) fn tags(self) -> Sql {
        let json = match self {
            Self::Logs => logs::field("tags"),
            Self::Metrics => metrics::field("tags"),
            _ => sql!("tags"),
        };
        sql!("JSONExtract(ifNull({json}, ''), 'Array(String)')", json)
    }

    pub(super) fn is_state(self) -> bool {
        matches!(self, Self::Scores | Self::Feedback)
    }

    pub(super) fn table(self) -> &'static str {
        match self {
            Self::Logs => "log_rows",
            Self::Metrics => "metric_rows",
            Self::Scores => ScoreEvent::TABLE.name,
            Self::Feedback => Feedback::TABLE.name,
        }
    }

    /// From `FROM` to the end of `WHERE`, for each event once.
    pub(super) fn events(self, condition: &Sql) -> Sql {
        let table = Sql::trusted(self.table());
        match self.is_state() {
            true => sql!("FROM {table} FINAL WHERE {condition}", table, condition),
            // Their copies are equal, so they can be tested before they are merged.
            false => sql!("FROM {table} FINAL PREWHERE {condition}", table, condition),
        }
    }

    /// Whether a row is an event that Mastra sent.
    pub(super) fn is_mastras(self) -> Sql {
        match self {
            Self::Logs => sql!("place = {it}", it = LogKey::IDENTIFIED),
            Self::Metrics => sql!("received_micros > 0"),
            _ => sql!("NOT row_deleted"),
        }
    }

    pub(super) fn time(self) -> Sql {
        Sql::trusted(if self.is_state() { "timestamp" } else { "time" })
    }

    /// The trace's id as the tables of spans spell it, or empty.
    pub(super) fn trace(self) -> Sql {
        Sql::trusted(if self.is_state() {
            "otlp_trace_id"
        } else {
            "trace_id"
        })
    }

    /// A number that grows with each event that arrives. Only OTLP's logs can share one.
    pub(super) fn arrival(self) -> Sql {
        Sql::trusted(if self.is_state() {
            "row_sequence"
        } else {
            "received_micros"
        })
    }

    /// What aggregates work on. It is `NULL` for feedback in words.
    pub(super) fn number(self) -> Option<Sql> {
        match self {
            Self::Logs => None,
            Self::Metrics => Some(sql!("double_value")),
            Self::Scores => Some(ScoreEvent::SCORE.to_sql()),
            Self::Feedback => Some(Feedback::NUMERIC_VALUE.to_sql()),
        }
    }
}

fn column_text(table: &Table, member: &str) -> Option<Sql> {
    let column: &Column = table.columns.iter().find(|it| it.member == member)?;
    Some(match column.kind {
        state::Kind::Json => sql!(
            "if(startsWith({column}, '\"'), JSONExtractString({column}), {column})",
            column
        ),
        _ => column.to_sql(),
    })
}
