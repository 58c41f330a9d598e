//! Outcomes and state errors as HTTP.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::api::problem::Problem;
use crate::state::{Error, Outcome, Result};

pub fn respond(result: Result<Outcome>) -> Response {
    let outcome = match result {
        Ok(outcome) | Err(Error::Repeated(outcome)) => outcome,
        Err(error) => return Problem::from(error).into_response(),
    };
    let etag = outcome
        .version
        .map(|version| [(header::ETAG, format!("\"{version}\""))]);
    match outcome.body.is_empty() {
        true => (StatusCode::NO_CONTENT, etag, ()).into_response(),
        false => (
            etag,
            [(header::CONTENT_TYPE, "application/json")],
            outcome.body,
        )
            .into_response(),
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
            Error::Unavailable(_) | Error::Repeated(_) => Self::unavailable(detail),
            Error::ClickHouse(error) => error.into(),
        }
    }
}
