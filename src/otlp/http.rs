//! OTLP over HTTP: protobuf or JSON, answered in kind.

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prost::Message;
use serde_json::json;
use tonic_types::StatusExt;

use super::intake::{Compression, Format, Intake, Upload};
use super::receiver::{Receiver, Reply};
use super::refusal::Refusal;
use crate::access::in_flight;
use crate::ingest::Signal;
use crate::wire::Protocol;

const PROTOBUF: [(header::HeaderName, &str); 1] =
    [(header::CONTENT_TYPE, "application/x-protobuf")];

pub async fn export<S: Signal>(receiver: &Receiver<S>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let reply = async {
        receiver
            .export(read(&receiver.intake, &head, body).await?)
            .await
    };
    match reply.await {
        Ok(reply) => accept::<S::Protocol>(reply, &head.headers),
        Err(refusal) => refuse(&refusal, &head.headers),
    }
}

async fn read(intake: &Intake, head: &Parts, body: Body) -> Result<Upload, Refusal> {
    let (format, compression) = match encoding(head) {
        Ok(encoding) => encoding,
        Err(refusal) => {
            in_flight::discard(body);
            return Err(refusal);
        }
    };
    let (bytes, memory) = intake.read(body, 0, |_| None).await?;
    Ok(Upload {
        bytes,
        format,
        compression,
        memory,
    })
}

fn encoding(head: &Parts) -> Result<(Format, Compression), Refusal> {
    if head.method != Method::POST {
        return Err(Refusal::WrongMethod);
    }
    let format = format(&head.headers).ok_or(Refusal::Unsupported(
        "the Content-Type must be application/x-protobuf or application/json",
    ))?;
    Ok((
        format,
        Compression::named(head.headers.get(header::CONTENT_ENCODING))?,
    ))
}

fn format(headers: &HeaderMap) -> Option<Format> {
    let content_type = headers.get(header::CONTENT_TYPE)?.as_bytes();
    let media_type = content_type.split(|byte| *byte == b';').next()?;
    match &media_type.trim_ascii().to_ascii_lowercase()[..] {
        b"application/x-protobuf" | b"application/protobuf" => Some(Format::Protobuf),
        b"application/json" => Some(Format::Json),
        _ => None,
    }
}

fn accept<P: Protocol>(reply: Reply, headers: &HeaderMap) -> Response {
    if format(headers) == Some(Format::Protobuf) {
        return (PROTOBUF, reply.encode_to_vec()).into_response();
    }
    let partial = reply.partial_success.map(|partial| {
        let rejected = partial.rejected_spans.to_string();
        json!({"partialSuccess": {(P::REJECTED_KEY): rejected, "errorMessage": partial.error_message}})
    });
    Json(partial.unwrap_or_else(|| json!({}))).into_response()
}

/// The body is a `google.rpc.Status`. A sender of neither format is likely a person, and gets JSON.
pub fn refuse(refusal: &Refusal, headers: &HeaderMap) -> Response {
    let (http_status, status) = refusal.report();
    let mut response = match format(headers) {
        Some(Format::Protobuf) => {
            (http_status, PROTOBUF, status.details().to_vec()).into_response()
        }
        _ => (http_status, Json(status_json(&status))).into_response(),
    };
    if let Some(delay) = status
        .get_details_retry_info()
        .and_then(|info| info.retry_delay)
    {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, delay.as_secs().into());
    }
    if http_status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static("Bearer");
        let headers = response.headers_mut();
        headers.insert(header::WWW_AUTHENTICATE, challenge);
    }
    if let Refusal::WrongMethod = refusal {
        response
            .headers_mut()
            .insert(header::ALLOW, HeaderValue::from_static("POST"));
    }
    response
}

fn status_json(status: &tonic::Status) -> serde_json::Value {
    let mut json = json!({"code": status.code() as i32, "message": status.message()});
    if let Some(bad_request) = status.get_details_bad_request() {
        let violations = bad_request.field_violations.iter();
        let violations =
            violations.map(|v| json!({"field": v.field, "description": v.description}));
        json["details"] = json!([{
            "@type": tonic_types::BadRequest::TYPE_URL,
            "fieldViolations": Vec::from_iter(violations),
        }]);
    }
    json
}
