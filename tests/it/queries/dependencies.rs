//! The service graph's links and inferred peers. The model test covers parents.

use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use opentelemetry_proto::tonic::trace::v1::span::{Link, SpanKind};
use reqwest::Method;
use serde_json::json;

use crate::harness::otlp::{Export, START, Span, failure, of_service, span, text, trace_id};
use crate::harness::{Server, Setup};
use SpanKind::{Client, Consumer, Internal, Producer, Server as Serving};

const KAFKA: &str = "messaging.system=kafka messaging.destination.name=parcels";
const CHAT: &str = "gen_ai.operation.name=chat gen_ai.provider.name=openai";

/// A span, with its attributes as `key=value`, in the given service.
struct Made(&'static str, Span);

fn made(service: &'static str, (trace, id): (u128, u64), kind: SpanKind, attributes: &str) -> Made {
    let pairs = attributes
        .split(' ')
        .filter_map(|pair| pair.split_once('='));
    let attributes = pairs.map(|(key, value)| text(key, value)).collect();
    Made(
        service,
        Span {
            kind: kind.into(),
            attributes,
            ..span(trace, id)
        },
    )
}

impl Made {
    fn under(mut self, parent: u64) -> Self {
        self.1.parent_span_id = parent.to_be_bytes().into();
        self
    }

    fn linked(mut self, trace: u128, id: u64) -> Self {
        let Span {
            trace_id, span_id, ..
        } = span(trace, id);
        self.1.links.push(Link {
            trace_id,
            span_id,
            ..Link::default()
        });
        self
    }

    fn failed(mut self) -> Self {
        self.1.status = Some(failure("no"));
        self
    }

    fn into_otlp(self) -> ResourceSpans {
        of_service(self.0, vec![self.1])
    }
}

fn spans() -> Vec<Made> {
    vec![
        // A batch of two messages, one of which a receiving span links to as well.
        made("depot", (1, 1), Producer, KAFKA),
        made("depot", (2, 1), Producer, KAFKA),
        made("courier", (3, 1), Client, KAFKA).linked(1, 1),
        made("courier", (3, 2), Consumer, KAFKA)
            .linked(1, 1)
            .linked(2, 1)
            .failed(),
        // Both a parent and a link.
        made("depot", (4, 1), Producer, KAFKA),
        made("billing", (4, 2), Consumer, KAFKA)
            .under(1)
            .linked(4, 1),
        // A span that receives, above the one that has the link.
        made("audit", (5, 1), Consumer, KAFKA),
        made("audit", (5, 2), Consumer, KAFKA).under(1).linked(4, 1),
        // A link that is no call, and one that leads nowhere.
        made("report", (6, 1), Internal, "").linked(1, 1),
        made("report", (6, 2), Consumer, KAFKA).linked(0, 0),
        // Nothing joins the two ends.
        made(
            "depot",
            (7, 1),
            Producer,
            "messaging.system=rabbitmq messaging.destination=mail",
        ),
        made(
            "mailer",
            (8, 1),
            Consumer,
            "messaging.system=rabbitmq messaging.destination.name=mail",
        ),
        made(
            "depot",
            (9, 1),
            Producer,
            "messaging.system=jms messaging.destination.name=x1 messaging.destination.temporary=true",
        ),
        // Databases by both conventions, one call with a child of our own.
        made(
            "shop",
            (10, 1),
            Client,
            "db.system.name=postgresql db.namespace=stock",
        ),
        made("shop", (10, 2), Internal, "").under(1),
        made(
            "shop",
            (11, 1),
            Client,
            "db.system=postgresql db.name=stock",
        )
        .failed(),
        made("shop", (12, 1), Client, "db.system=redis"),
        made("shop", (13, 1), Client, "service.peer.name=bank"),
        made("shop", (14, 1), Client, "server.address=example.com"),
        // Peers that send spans, if not for every call.
        made("shop", (15, 1), Client, "db.system.name=clickhouse"),
        made("warehouse", (15, 2), Serving, "db.system.name=clickhouse").under(1),
        made("shop", (16, 1), Client, "peer.service=warehouse"),
        // An agent, a call that two libraries record, and a call within its tool.
        made(
            "bot",
            (17, 1),
            Client,
            "gen_ai.operation.name=invoke_agent gen_ai.provider.name=openai",
        ),
        made("bot", (17, 2), Internal, CHAT).under(1),
        made("bot", (17, 3), Client, CHAT).under(2),
        made(
            "bot",
            (17, 4),
            Internal,
            "gen_ai.operation.name=execute_tool",
        )
        .under(3),
        made(
            "bot",
            (17, 5),
            Client,
            "gen_ai.operation.name=chat gen_ai.system=anthropic",
        )
        .under(4)
        .failed(),
        // To be deleted.
        made("gone", (18, 1), Client, "db.system=redis"),
        made("gone", (18, 2), Consumer, KAFKA).linked(1, 1),
    ]
}

const EDGES: [&str; 12] = [
    "bot anthropic 1 1 true",
    "bot openai 1 0 true",
    "depot audit 1 0 null",
    "depot billing 1 0 null",
    "depot courier 2 2 null",
    "depot jms 1 0 true",
    "depot rabbitmq/mail 1 0 true",
    "rabbitmq/mail mailer 1 0 true",
    "shop bank 1 0 true",
    "shop postgresql/stock 2 1 true",
    "shop redis 1 0 true",
    "shop warehouse 1 0 null",
];

/// With whether more follow.
async fn edges(server: &Server, query: &str) -> (Vec<String>, bool) {
    let found = server.json(&format!("/api/v1/dependencies?{query}")).await;
    let edges = found["dependencies"]
        .as_array()
        .unwrap()
        .iter()
        .map(|edge| {
            let members = ["parent", "child", "callCount", "errorCount", "inferred"];
            members
                .map(|key| edge[key].to_string().replace('"', ""))
                .join(" ")
        });
    (edges.collect(), found["hasMore"] == true)
}

async fn check_graph(setup: Setup) {
    let server = setup.start().await;
    let resource_spans = spans().into_iter().map(Made::into_otlp).collect();
    let export = Export { resource_spans };
    for _again in [false, true] {
        server.send(&export).await;
        server.spans_stored().await;
    }
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{}", trace_id(18)));
    assert_eq!(delete.send().await.unwrap().status(), 204);

    let all = EDGES.map(String::from).to_vec();
    assert_eq!(edges(&server, "").await, (all.clone(), false));
    for (page, expected) in all.chunks(4).enumerate() {
        let found = edges(&server, &format!("from=2026-01-01&perPage=4&page={page}")).await;
        assert_eq!(found, (expected.to_vec(), page < 2));
    }
    assert_eq!(
        edges(&server, "from=2026-01-01T00:00:01Z").await,
        (vec![], false)
    );
}

#[tokio::test]
async fn the_graph_has_links_and_inferred_peers() {
    check_graph(Setup::shared().await).await;
}

#[tokio::test]
async fn the_graph_has_them_on_two_shards() {
    check_graph(Setup::sharded().await).await;
}

crate::on_other_versions!(the_graph_has_them, check_graph);

#[tokio::test]
async fn the_reported_consumer_and_database_are_in_the_api_and_on_the_page() {
    let server = Server::start().await;
    for file in ["19-consumer-by-link", "20-database-edge"] {
        let path = format!(
            "{}/tests/data/reports/{file}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        server.cli(&["import", &path]).await;
    }
    let expected = [
        "case19-depot case19-courier 1 0 null",
        "case20 stock-db 1 0 true",
    ];
    assert_eq!(edges(&server, "").await.0, expected);

    let end = START / 1_000_000 * 2;
    let of_jaeger = server
        .json(&format!(
            "/jaeger/api/dependencies?endTs={end}&lookback={end}"
        ))
        .await;
    let linked = json!([{"parent": "case19-depot", "child": "case19-courier", "callCount": 1}]);
    assert_eq!(of_jaeger["data"], linked);

    let page = server.get("/services?from=2026-09-21&to=2026-09-22").await;
    let page = page.text().await.unwrap();
    for title in [
        "case19-depot → case19-courier: 1 call, 0 errors<",
        "case20 → stock-db: 1 call, 0 errors, inferred<",
    ] {
        assert!(page.contains(title), "{title}");
    }
    assert!(page.contains("service=case20") && !page.contains("service=stock-db"));
}
