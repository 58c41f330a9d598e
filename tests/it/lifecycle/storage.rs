//! `GET /api/v1/storage` and `spanhouse storage`.

use serde_json::{Value, json};

use crate::harness::Setup;
use crate::harness::logs::{logs_of, record};
use crate::harness::metrics::{gauge, metrics_of, point};
use crate::harness::otlp::{Export, Span, of_service, span, text};

#[tokio::test]
async fn the_disk_is_shown_by_signal_and_service() {
    check_storage(Setup::shared().await).await;
}

#[tokio::test]
async fn the_disk_of_two_shards_is_added_up() {
    check_storage(Setup::sharded().await).await;
}

async fn check_storage(setup: Setup) {
    let server = setup.start().await;
    let empty = server.json("/api/v1/storage").await;
    assert_eq!(empty["logs"], json!({"bytes": 0, "keptBytes": 0}));
    assert_eq!(empty["services"], json!([]));

    // Too many to be read whole. A tenth of them are so wide that they take most of the room.
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    for trace in 1..=52_000 {
        match trace % 10 {
            0 => wide.push(Span {
                attributes: Vec::from_iter(
                    (0..10).map(|key| text(&key.to_string(), "x".repeat(200))),
                ),
                ..span(trace, 1)
            }),
            _ => narrow.push(span(trace, 1)),
        }
    }
    let resource_spans = vec![of_service("narrow", narrow), of_service("wide", wide)];
    server.send(&Export { resource_spans }).await;
    server
        .send_logs(&logs_of("talker", [record(0, "hi")]))
        .await;
    let points = metrics_of("meter", [gauge("load", [point(0, 1, 1)])]);
    server.send_metrics(&points).await;
    let thread = json!({"resourceId": "r"});
    server.done("PUT /threads/t", thread).await;
    server.spans_stored().await;
    server.state_stored().await;
    server.log_bodies("").await;
    server.data_points("").await;

    let storage: Value = serde_json::from_str(&server.cli(&["storage", "--json"]).await).unwrap();
    let bytes = |kind: &str| storage[kind]["bytes"].as_u64().unwrap();
    let kinds = ["spans", "logs", "metrics", "state", "journals"];
    assert!(kinds.iter().all(|kind| bytes(kind) > 0), "{storage}");
    assert_eq!(bytes("deadLetters"), 0);
    assert_eq!(storage["bytes"], kinds.map(bytes).iter().sum::<u64>());
    let of_table = "SELECT sum(bytes_on_disk) FROM system.parts
        WHERE database = currentDatabase() AND table = '{}' AND active";
    let on_servers = server.on_storage("log_rows", of_table).await;
    let on_servers = on_servers.iter().map(|it| it.parse::<u64>().unwrap());
    assert_eq!(bytes("logs"), on_servers.sum::<u64>());

    let services = storage["services"].as_array().unwrap();
    let share = |service: &str, member: &str, kind: &str| {
        let found = services.iter().find(|it| it["service"] == service);
        found.unwrap()[member].as_f64().unwrap() / bytes(kind) as f64
    };
    assert_eq!(services[0]["service"], "wide");
    let wide = share("wide", "estimatedSpanBytes", "spans");
    let narrow = share("narrow", "estimatedSpanBytes", "spans");
    assert!(
        (0.5..0.8).contains(&wide) && wide + narrow > 0.999,
        "{storage}"
    );
    assert_eq!(share("talker", "estimatedLogBytes", "logs"), 1.0);
    assert_eq!(share("meter", "estimatedMetricBytes", "metrics"), 1.0);

    let printed = server.cli(&["storage"]).await;
    for words in ["dead letters", "estimated", "talker"] {
        assert!(printed.contains(words), "{printed}");
    }
}
