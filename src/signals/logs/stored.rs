//! A stored row, turned back into the log record that was sent.

use anyhow::{Context, Result};
use opentelemetry_proto::tonic::common::v1::AnyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, LogsData, ResourceLogs, ScopeLogs};
use serde::Deserialize;

use super::calls::EVENT_NAME_KEY;
use super::columns::Extra;
use super::key::LogKey;
use crate::genai::{self, exchange::Event};
use crate::signals::attributes::origin::{self, Origins, SharedResource, SharedScope};
use crate::signals::attributes::{documents, values};
use crate::signals::spans::{SpanId, TraceId};

pub struct StoredLog {
    pub key: LogKey,
    pub record: LogRecord,
    /// Only valid ids. The record has them as they were sent.
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
    /// From the number, or else from the text.
    pub severity: u8,
    pub service: String,
    pub resource: SharedResource,
    pub scope: SharedScope,
    pub received_micros: u64,
}

impl StoredLog {
    /// Empty for a record that is no event.
    pub fn event_name(&self) -> &str {
        match self.record.event_name.as_str() {
            "" => self.name_attribute(),
            name => name,
        }
    }

    fn name_attribute(&self) -> &str {
        let mut attributes = self.record.attributes.iter();
        let named = attributes.find(|pair| pair.key == EVENT_NAME_KEY);
        text_of(named.and_then(|pair| pair.value.as_ref()))
    }

    /// As a part of its span's exchange.
    pub fn event(&self) -> Event<'_> {
        let (field, body) = (&self.record.event_name, self.record.body.as_ref());
        let [field, attribute, text] = [field, self.name_attribute(), text_of(body)];
        let name = genai::event_name(field.as_bytes(), attribute.as_bytes(), text.as_bytes());
        Event {
            name: str::from_utf8(name).unwrap_or_default(),
            attributes: &self.record.attributes,
            body,
        }
    }
}

fn text_of(value: Option<&AnyValue>) -> &str {
    match value.and_then(|any| any.value.as_ref()) {
        Some(Value::StringValue(text)) => text,
        _ => "",
    }
}

/// The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize)]
pub struct LogRow {
    time: i64,
    request_hash: u64,
    place: u32,
    has_time: bool,
    has_observed_time: bool,
    observed_after_ns: i64,
    trace_id: String,
    span_id: [u8; 8],
    service: String,
    severity: u8,
    severity_number: i32,
    severity_text: String,
    event_name: String,
    body: String,
    body_type: String,
    attributes: Vec<(String, String)>,
    attribute_types: String,
    resource: String,
    scope: String,
    flags: u32,
    extra: String,
    received_micros: u64,
}

impl LogRow {
    pub fn key(&self) -> LogKey {
        LogKey {
            time: self.time as u64,
            request_hash: self.request_hash,
            place: self.place,
        }
    }
}

pub fn into_logs(rows: Vec<LogRow>) -> Result<Vec<StoredLog>> {
    let mut origins = Origins::default();
    let logs = rows.into_iter().map(|row| {
        let key = row.key();
        read(row, &mut origins).with_context(|| format!("the stored log record {key} is malformed"))
    });
    logs.collect()
}

fn read(row: LogRow, origins: &mut Origins) -> Result<StoredLog> {
    let (key, extra): (_, Extra) = (row.key(), documents::parse(&row.extra)?);
    let span_id = Some(row.span_id).filter(|id| *id != [0; 8]);
    let observed = key.time.wrapping_add_signed(row.observed_after_ns);
    // A body is stored as an attribute's value is, but has no code at all if it is absent.
    let body = values::read([(String::new(), row.body)], &row.body_type).pop();
    let record = LogRecord {
        time_unix_nano: extra
            .time
            .unwrap_or(if row.has_time { key.time } else { 0 }),
        observed_time_unix_nano: if row.has_observed_time { observed } else { 0 },
        severity_number: row.severity_number,
        severity_text: row.severity_text,
        body: body
            .filter(|_| !row.body_type.is_empty())
            .and_then(|pair| pair.value),
        attributes: values::read(row.attributes, &row.attribute_types),
        dropped_attributes_count: extra.dropped_attributes_count.unwrap_or(0),
        flags: row.flags,
        trace_id: hex::decode(extra.trace_id.as_ref().unwrap_or(&row.trace_id))?,
        span_id: match extra.span_id {
            Some(invalid) => hex::decode(invalid)?,
            None => span_id.map(Vec::from).unwrap_or_default(),
        },
        event_name: row.event_name,
    };
    Ok(StoredLog {
        key,
        record,
        trace_id: row.trace_id.parse().ok(),
        span_id,
        severity: row.severity,
        service: row.service,
        resource: origins.resource(row.resource)?,
        scope: origins.scope(row.scope)?,
        received_micros: row.received_micros,
    })
}

/// Groups records by resource and scope, as OTLP has them.
pub fn to_logs_data(logs: impl IntoIterator<Item = StoredLog>) -> LogsData {
    let resource_logs = origin::group(
        logs.into_iter()
            .map(|log| (log.resource, log.scope, log.record)),
        |(scope, schema_url), log_records| ScopeLogs {
            scope: Some(scope),
            log_records,
            schema_url,
        },
        |(resource, schema_url), scope_logs| ResourceLogs {
            resource: Some(resource),
            scope_logs,
            schema_url,
        },
    );
    LogsData { resource_logs }
}
