//! Several URLs that lead to one database.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{assert_all_there, write};
use crate::harness::{Engine, Setup, spare_port};

/// One more way to a ClickHouse. Dropping it closes its port and its connections.
struct Relay {
    url: Url,
    frozen: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    async fn to(database: &Url) -> Self {
        let (url, target) = (on_spare_port(database), database.port().unwrap());
        let listener = TcpListener::bind(("127.0.0.1", url.port().unwrap()));
        let listener = listener.await.unwrap();
        let (frozen, is_frozen) = watch::channel(false);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let mut is_frozen = is_frozen.clone();
                connections.spawn(async move {
                    let mut far = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
                    tokio::select! {
                        biased;
                        _ = is_frozen.wait_for(|is_frozen| *is_frozen) => {}
                        _ = copy_bidirectional(&mut near, &mut far) => return,
                    }
                    std::future::pending().await
                });
            }
        });
        let _task = AbortOnDropHandle::new(task);
        Self { url, frozen, _task }
    }
}

fn on_spare_port(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_port(Some(spare_port())).unwrap();
    url
}

#[tokio::test]
async fn reads_and_writes_go_on_past_urls_that_are_closed_cut_or_frozen() {
    let database = Engine::shared().await.new_database();
    let closed = on_spare_port(&database);
    let (cut, frozen) = (Relay::to(&database).await, Relay::to(&database).await);
    let urls = format!("{closed}, {},{},{database}", cut.url, frozen.url);
    // Longer than a test waits, so that no timeout can stand in for the failover.
    let setup = Setup::external(database).urls(&urls);
    let setup = setup.set("query_timeout", "1h").set("insert_timeout", "1h");
    let server = setup.set("store_wait_timeout", "1h").start().await;
    write(&server, 1..=5, "first").await;
    assert_all_there(&server, 5, 5, "first").await;

    drop(cut);
    assert_eq!(server.spans(1).await.len(), 3);
    write(&server, 1..=10, "second").await;
    assert_all_there(&server, 10, 10, "second").await;

    frozen.frozen.send_replace(true);
    let (spans, ()) = tokio::join!(server.spans(1), write(&server, 1..=15, "third"));
    assert_eq!(spans.len(), 3);
    assert_all_there(&server, 15, 15, "third").await;
    assert!(server.metric("spanhouse_failovers_total").await >= 3.0);

    let sql = [
        "sql",
        "--clickhouse-url",
        &urls,
        "SELECT count() FROM threads",
    ];
    assert_eq!(server.cli(&sql).await, "15\n");
}

#[tokio::test]
async fn a_named_backend_takes_a_list_too() {
    let other = Engine::shared().await.new_database();
    let first = Relay::to(&other).await;
    let config = format!(
        "[backends]\nother = ['{}', '{other}']\n[domains]\nmemory = 'other'",
        first.url
    );
    let server = Setup::shared().await.config(&config).start().await;
    write(&server, 1..=3, "before").await;
    drop(first);
    write(&server, 4..=6, "after").await;
    assert_eq!(server.json("/api/v1/threads").await["total"], 6);
    let stored = Engine::sql(&other, "SELECT count() FROM threads").await;
    assert_eq!(stored.unwrap(), "6");
}
