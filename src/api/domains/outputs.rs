//! How the domains' results and errors become replies.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use utoipa::openapi::{RefOr, Schema};

use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Output};
use crate::state::json::{self, to_json};
use crate::state::{Error, Object, Outcome, Page, Position, Receipt, Record, Result};
use crate::support::work::sized_work;

/// A result that a domain can give. Its [`Outcome`] is the reply's `ETag` and body.
pub trait Shown: Outcome + 'static {
    /// `None` if it has no body.
    fn schema(description: &mut Description) -> Option<RefOr<Schema>>;
}

impl<T: Shown> Output for Result<T> {
    fn respond(self, call: &Call) -> Response {
        let Receipt { version, body } = match self {
            Ok(outcome) => outcome.receipt(!call.minimal),
            Err(Error::Repeated(receipt)) => receipt,
            Err(error) => return Problem::from(error).into_response(),
        };
        let etag = version.map(|version| [(header::ETAG, format!("\"{version}\""))]);
        match body.is_empty() {
            true => (StatusCode::NO_CONTENT, etag, ()).into_response(),
            false => (etag, [(header::CONTENT_TYPE, "application/json")], body).into_response(),
        }
    }

    fn describe(description: &mut Description) {
        description.gives_problem("default");
        description.means("default", "Not carried out");
        let Some(schema) = T::schema(description) else {
            return description.means("204", "Done");
        };
        description.gives_json("200", schema);
        description.means("200", "Done");
    }
}

impl Shown for () {
    fn schema(_: &mut Description) -> Option<RefOr<Schema>> {
        None
    }
}

impl<R: Record> Shown for Arc<R> {
    fn schema(description: &mut Description) -> Option<RefOr<Schema>> {
        Some(schemas::record(description, R::TABLE))
    }
}

/// A record that is also sent or shown in lists.
pub trait Plural: Record {
    /// The member that holds the list.
    const PLURAL: &str;
    /// Mastra has two envelopes for a page: the paging fields are either nested under `pagination`
    /// or, if this is true, beside the list.
    const FLAT: bool = false;
}

fn records<R: Record>(records: &[Arc<R>]) -> Bytes {
    sized_work(records.iter().map(|record| record.weight()).sum(), || {
        json::array(records.iter().map(|record| record.to_json()))
    })
}

impl<R: Plural> Outcome for Vec<Arc<R>> {
    fn body(&self) -> Bytes {
        Object::default().with(R::PLURAL, records(self)).to_json()
    }
}

impl<R: Plural> Shown for Vec<Arc<R>> {
    fn schema(description: &mut Description) -> Option<RefOr<Schema>> {
        Some(schemas::list(description, R::PLURAL, R::TABLE).into())
    }
}

pub fn position(position: &Position) -> Object {
    Object::default()
        .with("total", to_json(position.total))
        .with("page", to_json(position.page))
        .with("perPage", position.per_page.map_or(to_json(false), to_json))
        .with("hasMore", to_json(position.has_more))
}

impl<R: Plural> Outcome for Page<Arc<R>> {
    fn body(&self) -> Bytes {
        let (list, position) = (records(&self.items), position(&self.position));
        sized_work(list.len(), || match R::FLAT {
            true => position.with(R::PLURAL, list).to_json(),
            false => Object::default()
                .with(R::PLURAL, list)
                .with("pagination", position.to_json())
                .to_json(),
        })
    }
}

impl<R: Plural> Shown for Page<Arc<R>> {
    fn schema(description: &mut Description) -> Option<RefOr<Schema>> {
        <Vec<Arc<R>>>::schema(description)
    }
}

/// A result that is shown as an object with these members.
pub trait Members: 'static {
    const NAMES: &[&str];

    /// The JSON of each, in the same order.
    fn values(&self) -> Vec<Bytes>;

    fn etag(&self) -> Option<u64> {
        None
    }
}

impl<T: Members> Outcome for T {
    fn version(&self) -> Option<u64> {
        self.etag()
    }

    fn body(&self) -> Bytes {
        let members = T::NAMES.iter().zip(self.values());
        let object = members.fold(Object::default(), |it, (name, json)| it.with(name, json));
        object.to_json()
    }
}

impl<T: Members> Shown for T {
    fn schema(_: &mut Description) -> Option<RefOr<Schema>> {
        Some(schemas::members(T::NAMES).into())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        let coded = |status, code| Self::new(status, &detail).with_code(code);
        match error {
            Error::Invalid { field, .. } => Self {
                field: Some(field),
                ..Self::new(StatusCode::BAD_REQUEST, detail)
            },
            Error::NotFound(_) => coded(StatusCode::NOT_FOUND, "no-such-record"),
            Error::Conflict { code, details, .. } => Self {
                details: (!details.is_null()).then(|| Box::new(details)),
                ..coded(StatusCode::CONFLICT, code)
            },
            Error::Precondition => coded(StatusCode::PRECONDITION_FAILED, "version-mismatch"),
            Error::KeyReused => coded(StatusCode::UNPROCESSABLE_ENTITY, "idempotency-key-reused"),
            Error::DomainOff(_) => coded(StatusCode::NOT_IMPLEMENTED, "domain-off"),
            Error::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, detail),
            Error::OverLimit(_) => Self::new(StatusCode::TOO_MANY_REQUESTS, detail),
            Error::Unavailable(_) | Error::Repeated(_) => Self::unavailable(detail),
            Error::ClickHouse(error) => error.into(),
        }
    }
}
