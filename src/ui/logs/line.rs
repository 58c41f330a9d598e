//! A log record in one line, which opens to all of it.

use crate::signals::attributes::plain;
use crate::signals::logs::{StoredLog, severity};
use crate::ui::address::Address;
use crate::ui::attributes::Attributes;
use crate::ui::format::{self, Moment, Service};
use crate::ui::payload;

const SUMMARY_BYTES: usize = 400;

pub struct Line {
    pub key: String,
    pub time: Moment,
    pub level: &'static str,
    pub service: Service,
    pub summary: String,
    /// Empty if the summary has all of it.
    pub body: String,
    pub attributes: Attributes,
    pub resource: Attributes,
    pub trace: Option<Address>,
    pub context: Address,
}

/// The records of its service around it.
pub fn context_of(log: &StoredLog) -> Address {
    Address::logs()
        .with("service", &log.service)
        .with("around", log.key)
}

impl Line {
    /// Its attributes narrow `search`.
    pub fn new(log: &StoredLog, search: &Address) -> Self {
        let body = log
            .record
            .body
            .as_ref()
            .map(plain::of_any)
            .unwrap_or_default();
        let text = match &body {
            serde_json::Value::String(text) => text.clone(),
            serde_json::Value::Null => String::new(),
            other => other.to_string(),
        };
        let event = Some(log.event_name()).filter(|name| !text.contains(name));
        let summary = format!("{} {text}", event.unwrap_or_default());
        let is_whole = summary.len() <= SUMMARY_BYTES && !text.contains('\n');
        let span = log.span_id.map(hex::encode).unwrap_or_default();
        Self {
            key: log.key.to_string(),
            time: Moment::from_nanos(log.key.time),
            level: severity::level(log.severity),
            service: Service::new(&log.service),
            summary: format::cut(summary.trim(), SUMMARY_BYTES),
            body: if is_whole {
                String::new()
            } else {
                payload::readable(&body)
            },
            attributes: Attributes::new(&log.record.attributes, Some(search)),
            resource: Attributes::new(&log.resource.0.attributes, Some(search)),
            trace: log
                .trace_id
                .map(|id| Address::trace(&id.to_string()).with("span", span)),
            context: context_of(log),
        }
    }
}
