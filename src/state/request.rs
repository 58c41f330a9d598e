//! What a caller asks of a write beyond its data: preconditions and an idempotency key.

use std::sync::Arc;

use bytes::Bytes;

use super::error::{Error, Result};
use super::receipt::{Outcome, Receipt};
use super::record::row::{Meta, Record, record};
use super::record::value::{Id, Json, Raw};
use super::time::Time;

record! {
    /// The stored response to the request that had this idempotency key.
    pub(super) struct Remembered in "idempotency_rows" as "outcome" [uncached] {
        idempotency_key: Id [key],
        fingerprint: u64,
        record_version: Option<u64>,
        body: Json [heavy],
        created_at: Time,
    }
}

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
    /// A hash of the request, which tells a retry from a different request under the same key.
    pub fingerprint: u32,
}

impl<R: Record> Outcome for Arc<R> {
    fn version(&self) -> Option<u64> {
        Some(self.meta().version)
    }

    fn body(&self) -> Bytes {
        crate::support::work::sized_work(self.weight(), || self.to_json())
    }
}

impl Request {
    /// Whether the preconditions hold for a record in this version, or for none.
    pub(super) fn allows(&self, current: Option<u64>) -> bool {
        match (&self.if_match, current) {
            (_, Some(_)) if self.if_absent => false,
            (Some(_), None) => false,
            (Some(Some(versions)), Some(version)) => versions.contains(&version),
            _ => true,
        }
    }
}

impl Idempotency {
    pub(super) fn remember(&self, receipt: Receipt) -> Remembered {
        Remembered {
            idempotency_key: self.key.as_str().into(),
            fingerprint: self.fingerprint.into(),
            record_version: receipt.version,
            body: Raw(receipt.body),
            created_at: Time::now(),
            meta: Meta::default(),
        }
    }

    pub(super) fn recall(&self, remembered: &Remembered) -> Result<Receipt> {
        if remembered.fingerprint != u64::from(self.fingerprint) {
            return Err(Error::KeyReused);
        }
        Ok(Receipt {
            version: remembered.record_version,
            body: remembered.body.0.clone(),
        })
    }
}
