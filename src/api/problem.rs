//! Errors as `application/problem+json`, and extractors whose failures are such errors.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::in_flight::{BodyError, BodyLimits, Overloaded};
use crate::signals::spans::{self, NoScores};
use crate::{clickhouse, journal, traceql};

pub const PROBLEM_JSON: &str = "application/problem+json";

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub status: u16,
    pub title: String,
    /// What went wrong, for a person to read.
    pub detail: String,
    /// The parameter or field that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Names the kind of refusal, for a program to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Box<str>>,
    /// More about it, depending on `code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub details: Option<Box<serde_json::Value>>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            detail: detail.to_string(),
            field: None,
            code: None,
            details: None,
        }
    }

    pub fn with_code(self, code: &str) -> Self {
        let code = Some(code.into());
        Self { code, ..self }
    }

    pub fn invalid(field: impl ToString, why: impl std::fmt::Display) -> Self {
        let field = field.to_string();
        let problem = Self::new(StatusCode::BAD_REQUEST, format!("{field}: {why}"));
        let field = Some(field);
        Self { field, ..problem }
    }

    pub fn bad_query(field: &str, error: &traceql::Error) -> Self {
        let details = serde_json::json!({"line": error.line, "column": error.column});
        Self {
            details: Some(Box::new(details)),
            ..Self::invalid(field, error).with_code("bad-traceql")
        }
    }

    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// The caller should try again.
    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// Why a body was not read.
    pub fn of_body(error: BodyError, limits: BodyLimits) -> Self {
        match error {
            BodyError::TooLarge => Self::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("body is over the limit of {} bytes", limits.bytes),
            ),
            BodyError::Overloaded => Self::unavailable(Overloaded),
            BodyError::Stalled => {
                Self::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving")
            }
            BodyError::Broken(why) => Self::invalid("body", why),
        }
    }

    pub fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!("a request failed: {error:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status_code();
        let content_type = [(header::CONTENT_TYPE, PROBLEM_JSON)];
        let mut response = (status, content_type, Json(&self)).into_response();
        // Kept for routes that rewrite errors into another format.
        response.extensions_mut().insert(self);
        if [
            StatusCode::SERVICE_UNAVAILABLE,
            StatusCode::TOO_MANY_REQUESTS,
        ]
        .contains(&status)
        {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

impl From<clickhouse::Error> for Problem {
    fn from(error: clickhouse::Error) -> Self {
        match error {
            clickhouse::Error::Unreadable(_) => Self::internal(error),
            _ if error.is_bad_pattern() => {
                Self::invalid("query", format!("expected a regular expression. {error}"))
            }
            _ if error.is_too_large() => Self::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                format!("this asks for more than the server's limits allow: narrow it. {error}"),
            ),
            _ => Self::unavailable(error),
        }
    }
}

impl From<journal::AppendError> for Problem {
    fn from(error: journal::AppendError) -> Self {
        Self::unavailable(error)
    }
}

impl From<journal::NotStored> for Problem {
    fn from(error: journal::NotStored) -> Self {
        Self::unavailable(error)
    }
}

impl From<spans::Error> for Problem {
    fn from(error: spans::Error) -> Self {
        match error {
            spans::Error::ClickHouse(error) => error.into(),
            spans::Error::Internal(error) => Self::internal(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<spans::query::ReadError> for Problem {
    fn from(error: spans::query::ReadError) -> Self {
        use spans::query::ReadError;
        match error {
            ReadError::NotStored(error) => error.into(),
            ReadError::ClickHouse(error) => error.into(),
            ReadError::Internal(error) => Self::internal(error),
            ReadError::BadQuery(error) => Self::bad_query("query", &error),
            ReadError::Scores(NoScores::ClickHouse(error)) => error.into(),
            ReadError::Scores(NoScores::Off) => {
                Self::new(StatusCode::NOT_IMPLEMENTED, error).with_code("domain-off")
            }
            ReadError::Scores(NoScores::Unavailable(_)) => Self::unavailable(error),
            ReadError::TooManySpans
            | ReadError::TooLargeToSummarise(_)
            | ReadError::TooLargeToExamine(_)
            | ReadError::TooMuchWork(..) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        }
    }
}

/// The path's parameters.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, App: Send + Sync> FromRequestParts<App> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        match axum::extract::Path::from_request_parts(parts, app).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(Problem::new(rejection.status(), rejection.body_text())),
        }
    }
}

/// The query string. A repeated parameter fills a `Vec`.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, App: Send + Sync> FromRequestParts<App> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Problem> {
        Self::parse(parts.uri.query().unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Query<T> {
    pub fn parse(query: &str) -> Result<Self, Problem> {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        match serde_path_to_error::deserialize(serde_html_form::Deserializer::new(pairs)) {
            Ok(value) => Ok(Self(value)),
            Err(error) if error.path().iter().len() == 0 => {
                Err(Problem::new(StatusCode::BAD_REQUEST, error.inner()))
            }
            Err(error) => Err(Problem::invalid(error.path(), error.inner())),
        }
    }
}
