use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::status;
use crate::harness::otlp::JSON;
use crate::harness::{Process, Server, Setup, eventually};

const HTTP2_PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
/// An HTTP/2 frame with the head of `GET /`.
const HTTP2_GET: &[u8] = b"\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84";
const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";

/// Its buffer is small, so that a large reply stays with the server until it is read.
async fn open(url: &str, sent: impl AsRef<[u8]>) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let address = url.trim_start_matches("http://").parse().unwrap();
    let mut stream = socket.connect(address).await.unwrap();
    stream.write_all(sent.as_ref()).await.unwrap();
    stream
}

fn head(line: &str, len: usize) -> String {
    format!(
        "{line} HTTP/1.1\r\nhost: localhost\r\ncontent-type: {JSON}\r\ncontent-length: {len}\r\n\r\n"
    )
}

/// All that the server says before it hangs up.
async fn last_words(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut said = Vec::new();
    let closed = tokio::time::timeout(Duration::from_secs(90), stream.read_to_end(&mut said));
    closed.await.expect("the connection stayed open").ok();
    String::from_utf8_lossy(&said).into_owned()
}

async fn until_in_flight(server: &Server, holds: impl Fn(f64) -> bool) {
    let probe = async || holds(server.metric("spanhouse_in_flight_bytes").await);
    eventually("the bytes in flight", probe).await;
}

#[tokio::test]
async fn silent_slow_and_idle_connections_are_closed() {
    let setup = Setup::shared().await.set("client_timeout", "1s");
    let server = setup.set("idle_timeout", "2s").start().await;
    let api = server.endpoint("api");
    let cases = [
        (Vec::new(), ""),
        (b"PRI * HT".into(), ""),
        (b"GET /healthz HTTP/1.1\r\nhost: lo".into(), ""),
        (HTTP2_PREFACE.into(), ""),
        ([HTTP2_PREFACE.as_bytes(), HTTP2_GET].concat(), ""),
        (HEALTH.into(), "HTTP/1.1 200"),
        (format!("{HEALTH}GET /hea").into(), "HTTP/1.1 200"),
        (head("POST /v1/traces", 9).into(), "HTTP/1.1 503"),
        (head("PUT /api/v1/threads/t", 9).into(), "HTTP/1.1 408"),
        (head("POST /sign-in", 9).into(), "HTTP/1.1 408"),
    ];
    let closed = cases.map(async |(sent, answer): (Vec<u8>, _)| {
        let said = last_words(open(api, sent).await).await;
        assert!(said.starts_with(answer), "{said}");
    });
    futures_util::future::join_all(closed).await;

    // No pause is too long here, but the body would never end.
    let trickling = open(api, head("POST /v1/traces", 1 << 20)).await;
    let (reader, mut writer) = trickling.into_split();
    tokio::spawn(async move {
        while writer.write_all(b" ").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });
    last_words(reader).await;
    until_in_flight(&server, |bytes| bytes == 0.0).await;
}

#[tokio::test]
async fn a_request_that_takes_long_is_not_idle() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}/db", silent.local_addr().unwrap());
    let setup = Setup::external(silent.parse().unwrap()).set("ack", "stored");
    let setup = setup.set("store_wait_timeout", "4s");
    let server = setup.set("idle_timeout", "1s").start().await;
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{:032x}", 1));
    assert_eq!(status(delete).await, 503);
}

#[tokio::test]
async fn a_long_download_is_not_idle_whether_or_not_it_is_streamed() {
    let server = Setup::embedded().set("idle_timeout", "2s").start().await;
    // Random, so that the backup is large too.
    let mut random = fastrand::Rng::with_seed(1);
    let blob = String::from_iter((0..16 << 20).map(|_| random.alphanumeric()));
    let run = json!({"snapshot": {"blob": blob}});
    let save = server.call("PUT /workflows/w/runs/r", &run);
    assert_eq!(status(save.header("prefer", "return=minimal")).await, 204);
    server.state_stored().await;
    let download = async |line, end: &[u8]| {
        let mut stream = open(server.endpoint("api"), head(line, 0)).await;
        let mut read = Vec::new();
        while (&mut stream)
            .take(200 << 10)
            .read_to_end(&mut read)
            .await
            .unwrap()
            > 0
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert!(
            read.len() > 10 << 20 && read.ends_with(end),
            "{line}: {}",
            read.len()
        );
    };
    tokio::join!(
        download("GET /api/v1/workflows/w/runs/r", b"}"),
        download("POST /api/v1/backup", b"\r\n0\r\n\r\n"),
    );
}

#[tokio::test]
async fn callers_beyond_the_limit_wait_and_other_addresses_stay_open() {
    let server = Setup::shared()
        .await
        .set("max_connections", 3)
        .start()
        .await;
    let otlp = server.endpoint("otlpHttp");
    let mut crowd = Vec::new();
    for _ in 0..10 {
        crowd.push(open(otlp, "").await);
    }
    let waiting = tokio::spawn(status(server.otlp_post(JSON).body("{}")));
    // Three of the crowd, and the one that asks.
    let open = async || server.metric("spanhouse_connections").await;
    eventually("the places to fill", async || open().await >= 4.0).await;
    assert_eq!(open().await, 4.0);
    assert!(!waiting.is_finished());
    drop(crowd);
    assert_eq!(waiting.await.unwrap(), 200);
}

#[tokio::test]
async fn a_low_limit_on_open_files_is_raised() {
    let setup = Setup::shared().await;
    let serve = setup.command();
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -S -n 100; exec "$0" "$@""#]);
    limited.arg(serve.get_program()).args(serve.get_args());
    limited.envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let mut process = Process::spawn(limited, &setup.data_dir());
    let endpoints = process.ready().await.unwrap();
    let mut crowd = Vec::new();
    for _ in 0..150 {
        crowd.push(open(endpoints["api"].as_str().unwrap(), HEALTH).await);
    }
    for stream in &mut crowd {
        assert_eq!(stream.read_u8().await.unwrap(), b'H');
    }
    assert!(!process.log().contains("cannot accept"));
}

#[tokio::test]
async fn requests_and_replies_of_every_kind_share_one_budget() {
    let setup = Setup::shared().await.set("max_in_flight_size", "1 MiB");
    let setup = setup.set("client_timeout", "1h");
    let server = setup.set("idle_timeout", "5s").start().await;
    let api = server.endpoint("api");
    let run = |bytes| json!({"snapshot": {"status": "running", "blob": "x".repeat(bytes)}});
    let save = |id, bytes| server.call(&format!("PUT /workflows/w/runs/{id}"), &run(bytes));
    let read = |id| server.request(Method::GET, &format!("/api/v1/workflows/w/runs/{id}"));
    let send = || server.otlp_post(JSON).body("{}");
    let unfinished = |line, bytes| open(api, head(line, bytes + 1) + &" ".repeat(bytes));
    assert_eq!(status(save("huge", 12 << 20)).await, 200);

    // Spans have had their half, and state still has room.
    let held = unfinished("POST /v1/traces", 600 << 10).await;
    until_in_flight(&server, |bytes| bytes == f64::from(600 << 10)).await;
    assert_eq!(status(send()).await, 503);
    assert_eq!(status(save("large", 200 << 10)).await, 200);
    // So has another signal, for a little.
    for (bytes, answer) in [(60 << 10, 200), (70 << 10, 503)] {
        let logs = server.post_otlp("/v1/logs", JSON, vec![b' '; bytes]).await;
        assert_eq!(logs.status(), answer);
    }
    drop(held);

    let held = unfinished("PUT /api/v1/threads/t", 1 << 20).await;
    until_in_flight(&server, |bytes| bytes == f64::from(1 << 20)).await;
    for refused in [save("large", 200 << 10), read("large"), read("huge")] {
        assert_eq!(status(refused).await, 503);
    }
    for small in [save("small", 1000), read("small"), send()] {
        assert_eq!(status(small).await, 200);
    }
    // Spans keep an eighth, and no more.
    let spans = unfinished("POST /v1/traces", 128 << 10).await;
    until_in_flight(&server, |bytes| bytes == f64::from(1152 << 10)).await;
    assert_eq!(status(send()).await, 503);
    drop((held, spans));
    until_in_flight(&server, |bytes| bytes == 0.0).await;

    // A reply counts until it is read, or until its reader has run out of time.
    let mut unread = open(api, head("GET /api/v1/workflows/w/runs/huge", 0)).await;
    assert_eq!(unread.read_u8().await.unwrap(), b'H');
    assert_eq!(status(read("huge")).await, 503);
    until_in_flight(&server, |bytes| bytes == 0.0).await;
    let whole = read("huge").send().await.unwrap();
    assert!(whole.content_length().unwrap() > 12 << 20);
    let whole: serde_json::Value = whole.json().await.unwrap();
    assert!(whole["snapshot"] == run(12 << 20)["snapshot"]);
}
