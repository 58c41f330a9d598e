//! A real OpenTelemetry Collector forwards to two servers, over TLS and with a token, onto two
//! shards, while servers and shards are killed. It fails unless every span is then there once.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod common;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Parser;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use common::harness::otlp::Export;
use common::harness::{Process, Server, Setup, Shards, eventually, scratch_dir, spare_port};
use common::send::{Sender, Signal, Transport};
use common::workload::{Kind, Workload};
use common::{measure, peers};

const INGEST_TOKEN: &str = "ingest-token-of-the-failover-run";
const READ_TOKEN: &str = "read-token-of-the-failover-run";
const PENDING: &str = r#"spanhouse_journal_pending_records{journal="spans"}"#;

#[derive(Parser)]
struct Options {
    /// Spans a second, to each of the two servers
    #[arg(long, default_value_t = 2000)]
    rate: u64,
    /// How long each shard and each server stays down
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    outage: Duration,
    /// A Collector with the OTLP receiver and exporters [default: build benches/collector]
    #[arg(long)]
    collector: Option<PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A server on ports that outlast a restart.
struct Node {
    setup: Setup,
    server: Server,
}

impl Node {
    async fn start(mut setup: Setup, dir: &Path, http: &reqwest::Client) -> Self {
        for address in ["otlp_grpc_addr", "otlp_http_addr", "api_addr"] {
            setup = setup.set(address, format!("127.0.0.1:{}", spare_port()));
        }
        let setup = setup
            .set("ingest_token", INGEST_TOKEN)
            .set("read_token", READ_TOKEN)
            .set("tls_cert", dir.join("cert.pem").display())
            .set("tls_key", dir.join("key.pem").display());
        let mut server = setup.start().await;
        server.http = http.clone();
        let stranger = server.otlp_post("application/json").bearer_auth("wrong");
        assert_eq!(stranger.body("{}").send().await.unwrap().status(), 401);
        Self { setup, server }
    }

    async fn start_again(&mut self) {
        let http = self.server.http.clone();
        self.server = self.setup.start().await;
        self.server.http = http;
    }
}

/// Writes a certificate and its key, and returns a reader's client that trusts it.
#[allow(deprecated, reason = "the server uses ring too")]
fn certify(dir: &Path) -> reqwest::Client {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(dir.join("cert.pem"), pair.cert.pem()).unwrap();
    fs::write(dir.join("key.pem"), pair.signing_key.serialize_pem()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(pair.cert.der().clone()).unwrap();
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = rustls::ClientConfig::builder_with_provider(provider);
    let tls = tls.with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_root_certificates(roots).with_no_client_auth();
    let bearer = format!("Bearer {READ_TOKEN}").parse().unwrap();
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls);
    let client = client.default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]));
    client.no_proxy().build().unwrap()
}

/// A pipeline for each server, so that neither can make up for what the other loses.
fn collector_config(dir: &Path, ports: [u16; 2], nodes: &[Node; 2]) -> String {
    let exporter = |endpoint: &str| {
        serde_json::json!({
            "endpoint": endpoint,
            "headers": {"authorization": format!("Bearer {INGEST_TOKEN}")},
            "tls": {"ca_file": dir.join("cert.pem")},
            "retry_on_failure": {"initial_interval": "1s", "max_interval": "5s"},
        })
    };
    let [first, second] = ports;
    let grpc = exporter(nodes[0].server.endpoint("otlpGrpc"));
    let http = exporter(nodes[1].server.endpoint("otlpHttp"));
    format!(
        "receivers:
  otlp/first: {{protocols: {{http: {{endpoint: '127.0.0.1:{first}'}}}}}}
  otlp/second: {{protocols: {{http: {{endpoint: '127.0.0.1:{second}'}}}}}}
processors: {{batch: {{}}}}
exporters: {{otlp: {grpc}, otlphttp: {http}}}
service:
  telemetry: {{metrics: {{level: none}}}}
  pipelines:
    traces/first: {{receivers: [otlp/first], processors: [batch], exporters: [otlp]}}
    traces/second: {{receivers: [otlp/second], processors: [batch], exporters: [otlphttp]}}"
    )
}

async fn start_collector(binary: &Path, dir: &Path, ports: [u16; 2], config: &str) -> Process {
    let path = dir.join("collector.yaml");
    fs::write(&path, config).unwrap();
    let mut command = Command::new(binary);
    command.arg("--config").arg(path).env_clear();
    let collector = Process::spawn(command, &dir.join("collector"));
    for port in ports {
        let listens = async || TcpStream::connect(("127.0.0.1", port)).await.is_ok();
        eventually("the Collector to listen", listens).await;
    }
    collector
}

/// As the query in [`main`] shows them.
fn ids(export: &Export) -> impl Iterator<Item = String> {
    let scopes = export.resource_spans.iter().flat_map(|it| &it.scope_spans);
    let spans = scopes.flat_map(|scope| &scope.spans);
    spans.map(|span| hex::encode(&span.trace_id) + &hex::encode(&span.span_id))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let binary = options.collector.unwrap_or_else(peers::collector_binary);
    let scratch = scratch_dir();
    let (dir, ports) = (scratch.path(), [spare_port(), spare_port()]);
    let http = certify(dir);
    let mut shards = Shards::own().await;
    let [a, b] = shards.new_database();
    let mut nodes = [
        Node::start(Setup::cluster(vec![a.clone(), b.clone()]), dir, &http).await,
        Node::start(Setup::cluster(vec![b, a]), dir, &http).await,
    ];
    let config = collector_config(dir, ports, &nodes);
    let collector = start_collector(&binary, dir, ports, &config).await;

    let (mut sent, started) = (HashSet::new(), Instant::now());
    for (round, (node, shard)) in nodes.iter_mut().zip(&mut shards.0).enumerate() {
        let (period, mut senders) = (options.outage * 5, JoinSet::new());
        let spans = (options.rate as f64 * period.as_secs_f64()) as u64;
        for (seed, port) in (round as u64 * 2..).zip(ports) {
            let workload = Workload::new(Kind::Services, seed, spans, period, measure::now_nanos());
            let workload = workload.inspect(|export| sent.extend(ids(export)));
            let bodies = Vec::from_iter(workload.map(|export| Transport::Protobuf.body(&export)));
            let sender = Sender {
                signal: Signal::Spans,
                transport: Transport::Protobuf,
                address: format!("127.0.0.1:{port}"),
                connections: 2,
                pace: period / bodies.len() as u32,
            };
            senders.spawn(sender.send(bodies.into_iter()));
        }
        // The server dies with a backlog, and the shard that dies is the one that it asks first.
        let pause = || tokio::time::sleep(options.outage);
        pause().await;
        shard.kill();
        pause().await;
        let backlog = node.server.metric(PENDING).await;
        assert!(backlog > 0.0, "the kill would test nothing");
        node.server.process.kill();
        shard.start_again().await;
        pause().await;
        node.start_again().await;
        senders.join_all().await;
        let number = round + 1;
        println!("killed shard {number}, then server {number} with {backlog} requests unstored");
    }

    let server = &nodes[0].server;
    eventually("as many spans as were sent", async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let count = server.sql("SELECT count() FROM spans").await;
        count.parse::<usize>().unwrap() >= sent.len()
    })
    .await;
    let stored = server.sql("SELECT trace_id || span_id FROM spans").await;
    let stored = Vec::from_iter(stored.lines());
    let distinct = HashSet::<&str>::from_iter(stored.iter().copied());
    let lost = sent.iter().filter(|id| !distinct.contains(&***id)).count();
    let extra = stored.len() + lost - sent.len();
    let retries = collector.log().matches("Will retry").count();
    let rows = server.on_storage("span_rows", "SELECT count() FROM {}");
    let (rows, seconds) = (rows.await.join(" and "), started.elapsed().as_secs());
    println!(
        "{} spans sent in {seconds} s: {lost} lost, {extra} shown twice; {rows} rows on the \
         shards; the Collector sent {retries} requests again",
        sent.len()
    );
    assert_eq!((lost, extra), (0, 0));
    for node in &nodes {
        let stats = node.server.json("/api/v1/stats").await;
        assert_eq!(stats["total"]["spanCount"], sent.len());
    }
}
