//! OTLP over gRPC: the codes that decide whether a sender retries.

use prost::Message;
use tonic::codec::CompressionEncoding;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::otlp::{Export, Span, export, span, text};
use crate::harness::{Server, Setup};

/// Its field 1 is a number, where an export has a message.
#[derive(Clone, Message)]
struct NotAnExport {
    #[prost(uint32, tag = "1")]
    number: u32,
}

async fn call(server: &Server, path: &'static str) -> Status {
    let mut client = tonic::client::Grpc::new(server.grpc_channel().await);
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<NotAnExport, ()>::default();
    let request = tonic::Request::new(NotAnExport { number: 1 });
    client
        .unary(request, path.parse().unwrap(), codec)
        .await
        .unwrap_err()
}

#[tokio::test]
async fn refusals_have_codes_that_are_not_retried() {
    let server = Setup::shared()
        .await
        .set("max_request_size", "6 MiB")
        .start()
        .await;
    let with_prompt = |bytes| {
        export([Span {
            attributes: vec![text("p", "x".repeat(bytes))],
            ..span(1, 1)
        }])
    };
    let mut plain = server.grpc().await;
    for accepted in [with_prompt(5 << 20), Export::default()] {
        assert_eq!(
            plain
                .export(accepted)
                .await
                .unwrap()
                .into_inner()
                .partial_success,
            None
        );
    }
    for mut client in [
        plain.clone(),
        plain.clone().send_compressed(CompressionEncoding::Gzip),
    ] {
        let status = client.export(with_prompt(7 << 20)).await.unwrap_err();
        assert_eq!(status.code(), Code::ResourceExhausted);
        assert!(status.get_details_retry_info().is_none());
    }
    let reply = plain
        .export(export([span(0, 1), span(2, 1)]))
        .await
        .unwrap()
        .into_inner();
    assert_eq!(reply.partial_success.unwrap().rejected_spans, 1);

    let status = call(
        &server,
        "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    )
    .await;
    assert_eq!(status.code(), Code::InvalidArgument);
    assert!(status.get_details_bad_request().is_some());
    let status = call(
        &server,
        "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
    )
    .await;
    assert_eq!(status.code(), Code::Unimplemented);
    assert!(status.message().contains("does not store this signal"));
}
