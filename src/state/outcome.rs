//! What a caller asks of a write beyond its data, and what a request comes to.

use std::sync::LazyLock;

use bytes::Bytes;

use super::{Error, Field, Kind, Result, Row, Table, now};

pub(super) static OUTCOMES: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("idempotencyKey", Kind::Id),
        Field::required("fingerprint", Kind::Count),
        Field::optional("recordVersion", Kind::Count),
        Field::required("body", Kind::Json),
        Field::required("createdAt", Kind::Time),
    ];
    Table::new("idempotency_rows", "outcome", 1, fields).uncached()
});

#[derive(Clone, Default)]
pub struct Request {
    pub idempotency: Option<Idempotency>,
    /// The record must exist, and unless the list is `None` be in one of these versions.
    pub if_match: Option<Option<Vec<u64>>>,
    pub if_absent: bool,
    /// The caller does not want the record back.
    pub minimal: bool,
}

#[derive(Clone)]
pub struct Idempotency {
    pub key: String,
    /// Tells a repeat from another request under the same key.
    pub fingerprint: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The version of the record, if the request is about one.
    pub version: Option<u64>,
    /// JSON, or nothing.
    pub body: Bytes,
}

impl From<&Row> for Outcome {
    fn from(row: &Row) -> Self {
        Self {
            version: Some(row.version),
            body: row.to_json(),
        }
    }
}

impl From<Bytes> for Outcome {
    fn from(body: Bytes) -> Self {
        Self {
            version: None,
            body,
        }
    }
}

impl Request {
    pub(super) fn allows(&self, current: Option<&Row>) -> bool {
        match (&self.if_match, current) {
            (_, Some(_)) if self.if_absent => false,
            (Some(_), None) => false,
            (Some(Some(versions)), Some(row)) => versions.contains(&row.version),
            _ => true,
        }
    }
}

impl Idempotency {
    pub(super) fn remember(&self, outcome: &Outcome) -> Row {
        Row::new(&OUTCOMES)
            .with("idempotencyKey", self.key.as_str())
            .with("fingerprint", i64::from(self.fingerprint))
            .with("recordVersion", outcome.version.map(u64::cast_signed))
            .with("body", outcome.body.clone())
            .with("createdAt", now())
    }

    pub(super) fn recall(&self, row: &Row) -> Result<Outcome> {
        if row.integer("fingerprint") != i64::from(self.fingerprint) {
            return Err(Error::KeyReused);
        }
        let version = row.integer("recordVersion").cast_unsigned();
        Ok(Outcome {
            version: (version != 0).then_some(version),
            body: row.bytes("body").cloned().unwrap_or_default(),
        })
    }
}
