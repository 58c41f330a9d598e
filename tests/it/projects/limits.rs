use prost::Message;
use tonic::Code;
use tonic_types::StatusExt;

use super::{BLOG, RELOADED, SHOP, two_projects};
use crate::harness::otlp::{Export, PROTOBUF, Span, export, span, text};
use crate::harness::{Server, Setup};

fn large(number: u64) -> Export {
    let attributes = vec![text("payload", "x".repeat(100_000))];
    export([Span {
        attributes,
        ..span(1, number)
    }])
}

/// How many requests were taken before the first 429, and its text.
async fn flood(server: &Server) -> (u64, String) {
    for taken in 0..100 {
        let request = server
            .otlp_post(PROTOBUF)
            .body(large(taken + 1).encode_to_vec());
        let response = request.send().await.unwrap();
        if response.status() != 200 {
            assert_eq!(
                (
                    response.status().as_u16(),
                    &response.headers()["retry-after"]
                ),
                (429, &1.into())
            );
            return (taken, response.text().await.unwrap());
        }
    }
    panic!("nothing was refused");
}

#[tokio::test]
async fn a_project_over_its_rate_is_held_back_and_the_others_go_on() {
    let setup = Setup::shared().await;
    let free = two_projects(&setup);
    let limited = free.replace(
        "[projects.blog]",
        "max_ingest_rate = '1 kB'\n[projects.blog]",
    );
    let mut server = setup.config(&limited).start().await;
    let (taken, why) = flood(server.present(SHOP)).await;
    assert!(
        taken == 1 && why.contains("max_ingest_rate"),
        "{taken}: {why}"
    );
    let mut request = tonic::Request::new(large(9));
    let bearer = format!("Bearer {SHOP}").parse().unwrap();
    request.metadata_mut().insert("authorization", bearer);
    let refusal = server.grpc().await.export(request).await.unwrap_err();
    assert!(
        refusal.code() == Code::ResourceExhausted && refusal.get_details_retry_info().is_some()
    );
    assert_eq!(
        server
            .metric("spanhouse_requests_limited_total{project=\"shop\"}")
            .await,
        2.0
    );

    for number in 1..=3 {
        server.present(BLOG).send(&large(number)).await;
    }
    server.reconfigure(&free, RELOADED).await;
    server.present(SHOP).send(&large(2)).await;
    assert_eq!(server.spans(1).await.len(), 2);
}

#[tokio::test]
async fn in_an_outage_a_project_fills_only_its_own_journal() {
    let closed = format!("http://127.0.0.1:{}/db", crate::harness::spare_port());
    let setup = Setup::external(closed.parse().unwrap());
    let toml = two_projects(&setup).replace(
        "[projects.blog]",
        "journal_budget = '300 kB'\n[projects.blog]",
    );
    let mut server = setup.config(&toml).start().await;
    let (taken, why) = flood(server.present(SHOP)).await;
    assert!(
        taken == 2 && why.contains("journal_budget"),
        "{taken}: {why}"
    );
    for number in 1..=5 {
        server.present(BLOG).send(&large(number)).await;
    }
}
