//! The flat, readable JSON of log records.

use serde::Serialize;
use utoipa::ToSchema;

use super::span_view::ScopeView;
use crate::signals::attributes::plain::{Attributes, Plain};
use crate::signals::logs::{StoredLog, severity};
use crate::support::clock::rfc3339;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogList<'a> {
    /// Newest first.
    logs: Vec<LogView<'a>>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Log)]
struct LogView<'a> {
    /// Made by spanhouse, and the same if the request is sent again.
    id: String,
    /// When it happened, or else when it was observed.
    time: String,
    /// As sent, which is `0` for none.
    time_unix_nano: String,
    observed_time: Option<String>,
    observed_time_unix_nano: String,
    trace_id: Option<String>,
    span_id: Option<String>,
    service: &'a str,
    /// `unspecified`, `trace`, `debug`, `info`, `warn`, `error` or `fatal`: from the number, or else
    /// from the text.
    severity: &'static str,
    severity_number: i32,
    severity_text: &'a str,
    /// The name of the event, or else the attribute `event.name`.
    event_name: &'a str,
    #[schema(value_type = Value)]
    body: Plain<'a>,
    #[schema(value_type = Object)]
    attributes: Attributes<'a>,
    /// The resource's attributes.
    #[schema(value_type = Object)]
    resource: Attributes<'a>,
    scope: ScopeView<'a>,
    flags: u32,
    /// By the server's clock.
    received_at: String,
}

impl<'a> LogList<'a> {
    pub fn new(logs: &'a [StoredLog], next_cursor: Option<String>) -> Self {
        let logs = logs.iter().map(LogView::new).collect();
        Self { logs, next_cursor }
    }
}

impl<'a> LogView<'a> {
    fn new(log: &'a StoredLog) -> Self {
        let record = &log.record;
        let observed = record.observed_time_unix_nano;
        Self {
            id: log.key.to_string(),
            time: rfc3339(log.key.time),
            time_unix_nano: record.time_unix_nano.to_string(),
            observed_time: (observed != 0).then(|| rfc3339(observed)),
            observed_time_unix_nano: observed.to_string(),
            trace_id: log.trace_id.map(|id| id.to_string()),
            span_id: log.span_id.map(hex::encode),
            service: &log.service,
            severity: severity::level(log.severity),
            severity_number: record.severity_number,
            severity_text: &record.severity_text,
            event_name: log.event_name(),
            body: Plain(record.body.as_ref()),
            attributes: Attributes(&record.attributes),
            resource: Attributes(&log.resource.0.attributes),
            scope: ScopeView::new(&log.scope.0),
            flags: record.flags,
            received_at: rfc3339(log.received_micros * 1000),
        }
    }
}
