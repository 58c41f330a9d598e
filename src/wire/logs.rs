//! OTLP's logs service, and its messages.

use super::protocol::{Ids, Protocol};
use super::schema::{ANY_VALUE, KEY_VALUE, Kind, Message, RESOURCE, SCOPE, message};
use super::shape::Shape;

pub struct Logs;

impl Protocol for Logs {
    type Ids = LogIds;

    const REQUEST: &'static Message = &REQUEST;
    const SHAPE: Shape = Shape::Logs;
    const ITEM: &'static Message = &LOG_RECORD;
    const ITEM_NAME: u32 = log_record::EVENT_NAME;
    const ITEM_ATTRIBUTES: u32 = log_record::ATTRIBUTES;
    const NOUN: &'static str = "log record";

    const HTTP_PATH: &'static str = "/v1/logs";
    const GRPC_PATH: &'static str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
    const REJECTED_KEY: &'static str = "rejectedLogRecords";
}

/// OTLP says that a record with an invalid id belongs to no trace, so none is rejected for its ids.
#[derive(Default)]
pub struct LogIds {
    trace: [u8; 16],
}

impl Ids for LogIds {
    #[inline]
    fn note(&mut self, number: u32, id: &[u8]) {
        if number == log_record::TRACE_ID {
            self.trace = id.try_into().unwrap_or_default();
        }
    }

    #[inline]
    fn trace_id(&self) -> Result<[u8; 16], &'static str> {
        Ok(self.trace)
    }
}

/// By number.
#[rustfmt::skip]
pub const SEVERITIES: &[&str] = &[
    "unspecified",
    "trace", "trace2", "trace3", "trace4",
    "debug", "debug2", "debug3", "debug4",
    "info", "info2", "info3", "info4",
    "warn", "warn2", "warn3", "warn4",
    "error", "error2", "error3", "error4",
    "fatal", "fatal2", "fatal3", "fatal4",
];

message! { REQUEST, request, "the request":
    RESOURCE_LOGS = 1, "resourceLogs", Kind::Message(&RESOURCE_LOGS), MANY;
}
message! { RESOURCE_LOGS, resource_logs, "resourceLogs":
    RESOURCE = 1, "resource", Kind::Message(&RESOURCE), ONE;
    SCOPE_LOGS = 2, "scopeLogs", Kind::Message(&SCOPE_LOGS), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { SCOPE_LOGS, scope_logs, "scopeLogs":
    SCOPE = 1, "scope", Kind::Message(&SCOPE), ONE;
    LOG_RECORDS = 2, "logRecords", Kind::Message(&LOG_RECORD), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { LOG_RECORD, log_record, "a log record":
    TIME = 1, "timeUnixNano", Kind::Fixed64, ONE;
    SEVERITY_NUMBER = 2, "severityNumber", Kind::Enum("SEVERITY_NUMBER_", SEVERITIES), ONE;
    SEVERITY_TEXT = 3, "severityText", Kind::Text, ONE;
    BODY = 5, "body", Kind::Message(&ANY_VALUE), ONE;
    ATTRIBUTES = 6, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 7, "droppedAttributesCount", Kind::Uint32, ONE;
    FLAGS = 8, "flags", Kind::Fixed32, ONE;
    TRACE_ID = 9, "traceId", Kind::Id(16), ONE;
    SPAN_ID = 10, "spanId", Kind::Id(8), ONE;
    OBSERVED_TIME = 11, "observedTimeUnixNano", Kind::Fixed64, ONE;
    EVENT_NAME = 12, "eventName", Kind::Text, ONE;
}
