//! A Mastra log as an OTLP record, and any stored record as a Mastra log.

use bytes::Bytes;
use opentelemetry_proto::tonic::common::v1::AnyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, LogsData, ResourceLogs, ScopeLogs};
use prost::Message;
use serde_json::{Map, Value as Json};

use super::attributes::{Envelope, Layout, by_service, time_json};
use crate::clickhouse::{Sql, sql};
use crate::signals::attributes::plain;
use crate::signals::logs::{LogKey, StoredLog};
use crate::state::json::{self, Object};
use crate::state::{Error, Result};

pub const LAYOUT: Layout = Layout {
    prefix: "mastra.log.",
    id: "logId",
    own: "data",
};

/// Each with the first of OTLP's severities that it stands for.
const LEVELS: [(&str, u8); 5] = [
    ("debug", 5),
    ("info", 9),
    ("warn", 13),
    ("error", 17),
    ("fatal", 21),
];
const ENVIRONMENT: &str = "deployment.environment.name";

pub fn to_otlp(envelope: &Envelope, mut log: Object) -> Result<LogRecord> {
    let mut take_text = |name| log.take(name).and_then(|json| json::string(&json));
    let level = take_text("level").and_then(|level| LEVELS.iter().find(|it| it.0 == level));
    let expected = || Error::invalid("level", "must be debug, info, warn, error or fatal");
    let (level, severity) = level.ok_or_else(expected)?;
    let message =
        take_text("message").ok_or_else(|| Error::invalid("message", "must be a string"))?;
    let mut attributes = LAYOUT.take_own(&mut log);
    attributes.extend(LAYOUT.attributes(&log));
    Ok(LogRecord {
        time_unix_nano: envelope.nanos,
        severity_number: i32::from(*severity),
        severity_text: level.to_uppercase(),
        body: Some(AnyValue {
            value: Some(Value::StringValue(message)),
        }),
        attributes,
        trace_id: envelope.trace_id.clone(),
        span_id: envelope.span_id.clone(),
        ..LogRecord::default()
    })
}

/// Each record is beside its service.
pub fn request(records: Vec<(String, LogRecord)>) -> Bytes {
    let resource_logs = by_service(records).map(|(resource, scope, log_records)| ResourceLogs {
        resource: Some(resource),
        scope_logs: vec![ScopeLogs {
            scope: Some(scope),
            log_records,
            ..ScopeLogs::default()
        }],
        ..ResourceLogs::default()
    });
    let resource_logs = resource_logs.collect();
    LogsData { resource_logs }.encode_to_vec().into()
}

pub fn from_stored(log: &StoredLog) -> Bytes {
    let message = match log.record.body.as_ref().map(plain::of_any) {
        Some(Json::String(text)) => text,
        None | Some(Json::Null) => log.event_name().to_owned(),
        Some(other) => other.to_string(),
    };
    let mut event = Map::new();
    let mut set = |name: &str, value: Json| event.insert(name.to_owned(), value);
    set("logId", log.key.to_string().into());
    set("timestamp", time_json(log.key.time));
    set("level", level(log.severity).into());
    set("message", message.into());
    set("traceId", log.trace_id.map(|id| id.to_string()).into());
    set("spanId", log.span_id.map(hex::encode).into());
    if log.key.place != LogKey::IDENTIFIED {
        set("serviceName", log.service.as_str().into());
        let environment = log
            .resource
            .0
            .attributes
            .iter()
            .find(|it| it.key == ENVIRONMENT);
        set(
            "environment",
            environment.map(plain::value).filter(Json::is_string).into(),
        );
    }
    LAYOUT.read(&log.record.attributes, &mut event);
    json::to_json(event)
}

/// Mastra has no level for a record without a severity, and none below `debug`.
fn level(severity: u8) -> &'static str {
    let severity = if severity == 0 { LEVELS[1].1 } else { severity };
    LEVELS
        .iter()
        .rfind(|it| it.1 <= severity)
        .unwrap_or(&LEVELS[0])
        .0
}

/// What [`from_stored`] gives for a field, in SQL.
pub fn field(name: &str) -> Sql {
    let of_others = |text| {
        sql!(
            "if(place = {it}, NULL, {text})",
            it = LogKey::IDENTIFIED,
            text
        )
    };
    let otherwise = match name {
        "level" => {
            let levels = Vec::from_iter((0..=24).map(level));
            return sql!("{levels}[severity + 1]", levels);
        }
        "logId" => sql!(
            "lower(hex(concat(reverse(reinterpretAsFixedString(toUnixTimestamp64Nano(time))),
                 reverse(reinterpretAsFixedString(request_hash)), reverse(reinterpretAsFixedString(place)))))"
        ),
        "traceId" => sql!("nullIf(trace_id, '')"),
        "spanId" => sql!("if(empty(span_id), NULL, lower(hex(span_id)))"),
        "serviceName" => of_others(sql!("CAST(service, 'String')")),
        "environment" => of_others(sql!(
            "nullIf(CAST(JSONExtractString(resource, 'attributes', {key}), 'String'), '')",
            key = ENVIRONMENT
        )),
        _ => sql!("NULL"),
    };
    sql!(
        "if(mapContains(attributes, {key}), attributes[{key}], {otherwise})",
        key = LAYOUT.key(name),
        otherwise
    )
}
