//! OTLP over gRPC: one unary method.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use tonic::codec::{BufferSettings, EncodeBody, SingleMessageCompressionOverride};
use tonic_prost::ProstEncoder;

use super::intake::{Compression, Format, Intake, Upload};
use super::receiver::{Receiver, Reply};
use super::refusal::Refusal;
use crate::access::in_flight;
use crate::ingest::Signal;

/// A flag for compression, and the message's length.
const PREFIX_LEN: usize = 5;
const CONTENT_TYPE: &str = "application/grpc";

pub fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(CONTENT_TYPE.as_bytes()))
}

pub async fn export<S: Signal>(receiver: &Receiver<S>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if !is_grpc(&head.headers) {
        in_flight::discard(body);
        let refusal = Refusal::Unsupported(
            "this path is for gRPC: send HTTP to /v1/traces, or the like for another signal",
        );
        return super::http::refuse(&refusal, &head.headers);
    }
    let reply = async {
        receiver
            .export(read(&receiver.intake, &head.headers, body).await?)
            .await
    };
    match reply.await {
        Ok(reply) => accept(reply),
        Err(refusal) => refuse(&refusal),
    }
}

async fn read(intake: &Intake, headers: &HeaderMap, body: Body) -> Result<Upload, Refusal> {
    let (frame, memory) = intake.read(body, PREFIX_LEN, frame_len).await?;
    if frame_len(&frame) != Some(frame.len()) {
        return Err(Refusal::Malformed(
            "the call must hold exactly one whole message".into(),
        ));
    }
    let compression = match frame[0] {
        0 => Compression::None,
        _ => Compression::named(headers.get("grpc-encoding"))?,
    };
    Ok(Upload {
        bytes: frame.slice(PREFIX_LEN..),
        format: Format::Protobuf,
        compression,
        memory,
    })
}

fn frame_len(frame: &[u8]) -> Option<usize> {
    let [_, len @ ..] = *frame.first_chunk::<PREFIX_LEN>()?;
    Some(PREFIX_LEN + u32::from_be_bytes(len) as usize)
}

fn accept(reply: Reply) -> Response {
    let encoder = ProstEncoder::new(BufferSettings::new(256, 32 << 10));
    let messages = futures_util::stream::iter([Ok(reply)]);
    let uncompressed = SingleMessageCompressionOverride::default();
    let body = EncodeBody::new_server(encoder, messages, None, uncompressed, None);
    with_grpc_headers(Response::new(Body::new(body)))
}

pub fn refuse(refusal: &Refusal) -> Response {
    with_grpc_headers(refusal.report().1.into_http())
}

fn with_grpc_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
    headers.insert(
        "grpc-accept-encoding",
        HeaderValue::from_static("gzip,zstd,identity"),
    );
    response
}
