//! Why a span failed: its status message, and the exception that it recorded or logged.

use opentelemetry_proto::tonic::common::v1::KeyValue;

use super::outline;
use crate::signals::logs::StoredLog;
use crate::signals::spans::StoredSpan;
use crate::ui::attributes::text_of;
use crate::ui::format;

pub struct Failure {
    /// Empty if the span gave none.
    pub reason: String,
    pub stack: String,
}

impl Failure {
    /// `logs` are the span's own, oldest first. Of several exceptions, the last ended it.
    pub fn of(stored: &StoredSpan, logs: &[StoredLog]) -> Option<Self> {
        if !outline::failed(stored) {
            return None;
        }
        let events = stored.span.events.iter().rev().map(|it| &it.attributes);
        let logged = logs.iter().rev().map(|log| &log.record.attributes);
        let places = events.chain([&stored.span.attributes]).chain(logged);
        let exception = places
            .map(|pairs| ["type", "message", "stacktrace"].map(|it| text(pairs, "exception", it)))
            .find(|said| said.iter().any(|text| !text.is_empty()));
        let [kind, message, stack] = exception.unwrap_or_default();
        let own = ["type", "message"].map(|it| text(&stored.span.attributes, "error", it));
        let reasons = [
            stored.status().1.to_owned(),
            sentence([kind, message]),
            sentence(own),
        ];
        let reason = reasons.iter().find(|text| !text.trim().is_empty());
        Some(Self {
            reason: reason.map(|it| format::long_text(it)).unwrap_or_default(),
            stack: format::long_text(&stack),
        })
    }
}

fn text(pairs: &[KeyValue], group: &str, member: &str) -> String {
    let key = format!("{group}.{member}");
    let found = pairs.iter().find(|pair| pair.key == key);
    found.map(text_of).unwrap_or_default()
}

fn sentence(parts: [String; 2]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}
