//! A log record of the API, as one line for a person.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::terminal::printable;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<Record = Log> {
    /// Newest first.
    pub logs: Vec<Record>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    pub id: String,
    pub span_id: Option<String>,
    time: String,
    trace_id: Option<String>,
    service: String,
    severity: String,
    event_name: String,
    body: Value,
    attributes: Map<String, Value>,
}

impl Log {
    /// The severity, the event, the body and the attributes.
    pub fn message(&self) -> String {
        let severity = match &*self.severity {
            "unspecified" => "-".into(),
            known => known.to_uppercase(),
        };
        let body = match &self.body {
            Value::Null => String::new(),
            Value::String(text) => text.trim_end().to_owned(),
            other => other.to_string(),
        };
        let mut words = vec![format!("{severity:5}"), self.event_name.clone(), body];
        words.extend(
            self.attributes
                .iter()
                .map(|(key, value)| format!("{key}={value}")),
        );
        words.retain(|word| !word.is_empty());
        printable(&words.join(" "))
    }

    /// Also the time, the service and the trace.
    pub fn line(&self) -> String {
        let time = match chrono::DateTime::parse_from_rfc3339(&self.time) {
            Ok(time) => time.format("%F %T%.3f").to_string(),
            Err(_) => printable(&self.time),
        };
        let trace = self
            .trace_id
            .as_ref()
            .map(|id| format!(" trace={}", printable(id)));
        let (service, message) = (printable(&self.service), self.message());
        format!("{time} {service} {message}{}", trace.unwrap_or_default())
    }
}
