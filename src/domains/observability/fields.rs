//! Where each field of a Mastra span is stored. This is a stored format: add names, but never
//! change one.
//!
//! Ids, name and times go in the span's own columns. A value that has no place of its own, or that
//! its place cannot hold exactly, goes as JSON in [`OTHER`], which takes precedence when the span
//! is read.

use sha2::{Digest, Sha256};

use crate::signals::spans::TraceId;
use crate::signals::spans::query::{Owner, Predicate, Test};
use crate::state::json::{self, Object};
use crate::state::{Error, Result, Time};

const PREFIX: &str = "mastra.span.";
pub const OTHER: &str = "mastra.span.other";
/// The attribute with the hashed terms that filters on `metadata`, `scope` and `tags` match.
pub const TERMS: &str = "mastra.span.terms";

/// Kept as plain text, and lists can filter by each.
pub const TEXTS: &[&str] = &[
    "spanType",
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
    "source",
];

/// Kept as JSON text, as they were sent.
pub const PAYLOADS: &[&str] = &[
    "input",
    "output",
    "attributes",
    "links",
    "requestContext",
    "metadata",
    "tags",
    "scope",
    "error",
];

/// Kept in [`OTHER`] unless they are `null`, as they mostly are.
pub const DETAILS: &[&str] = &[
    "externalParentSpanId",
    "resumedFromSpanId",
    "model",
    "provider",
    "outcome",
    "stopReason",
    "stopReasonContext",
    "timeToFirstChunkMs",
    "timeToFirstTokenMs",
    "errorCount",
    "inputPreview",
    "outputPreview",
    "errorPreview",
];

/// What a light read leaves out.
pub const HEAVY: &[&str] = &["input", "output", "attributes", "links", "requestContext"];

/// The attribute that holds one of [`TEXTS`] or [`PAYLOADS`].
pub fn attribute(field: &str) -> String {
    match field {
        "spanType" => format!("{PREFIX}type"),
        _ => format!("{PREFIX}{field}"),
    }
}

/// One of [`TEXTS`] has this value.
pub fn has(field: &str, value: &str) -> Predicate {
    Predicate::Attribute(Owner::Span, attribute(field), Test::equals(value))
}

/// For a bound of a range.
pub fn nanos(Time(millis): Time) -> u64 {
    millis.max(0).cast_unsigned().saturating_mul(1_000_000)
}

pub fn field(attribute: &str) -> Option<&str> {
    match attribute.strip_prefix(PREFIX)? {
        "type" => Some("spanType"),
        field => Some(field),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanKey {
    pub trace_id: TraceId,
    pub span_id: [u8; 8],
}

impl SpanKey {
    pub fn of(span: &Object) -> Result<Self> {
        let id = |name| {
            let missing = || Error::invalid(name, "must be a string that is not empty");
            text(span, name).ok_or_else(missing)
        };
        Ok(Self {
            trace_id: trace_id(&id("traceId")?),
            span_id: span_id(&id("spanId")?),
        })
    }
}

/// Mastra takes any string as an id. One that OTLP could not carry is hashed.
pub fn trace_id(id: &str) -> TraceId {
    id.parse().unwrap_or_else(|_| TraceId(hashed(id)))
}

pub fn span_id(id: &str) -> [u8; 8] {
    let plain = hex::decode_to_array(id).ok().filter(|id| *id != [0; 8]);
    plain.unwrap_or_else(|| hashed(id))
}

fn hashed<const LEN: usize>(id: &str) -> [u8; LEN] {
    let digest = Sha256::digest(id);
    std::array::from_fn(|index| digest[index])
}

/// A member that is a string, unless it is empty.
pub fn text(object: &Object, name: &str) -> Option<String> {
    json::string(object.get(name)?).filter(|text| !text.is_empty())
}

/// One term for each member of the object `field`.
pub fn member_terms(field: &str, object: &Object) -> Vec<String> {
    let term =
        |(key, value): (&[u8], _)| json::term(&[field.as_bytes(), b".", key].concat(), value);
    object.members().map(term).collect()
}
