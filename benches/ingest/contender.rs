//! spanhouse or a peer, running on a database of its own.

use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::net::TcpStream;
use url::Url;

use crate::common::harness::{self, Engine, Process, Server, Setup, scratch_dir};
use crate::common::send::{Signal, Transport};
use crate::common::{create_collector_tables, peers};
use crate::rotel_tables;

const LIBFAKETIME: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
pub enum Name {
    Spanhouse,
    Rotel,
    Collector,
}

pub struct Contender {
    pub database: Url,
    pub signal: Signal,
    program: Program,
    http: reqwest::Client,
}

enum Program {
    Ours(Box<Server>),
    Peer {
        process: Process,
        grpc: String,
        http: String,
        _dir: TempDir,
    },
}

impl Contender {
    pub async fn start(name: Name, signal: Signal, engine: &Engine) -> Self {
        let database = engine.new_database();
        let program = match name {
            Name::Spanhouse => {
                Program::Ours(Setup::external(database.clone()).start().await.into())
            }
            Name::Rotel | Name::Collector => start_peer(name, engine, &database).await,
        };
        Self {
            database,
            signal,
            program,
            http: harness::http_client(),
        }
    }

    /// Starts spanhouse again with its clock set back, since it partitions by the day of receipt.
    pub async fn go_back(&mut self, days: u64) {
        let Program::Ours(server) = &mut self.program else {
            panic!("only spanhouse's clock is moved");
        };
        server.process.terminate().await;
        let setup = server.setup.clone().env("LD_PRELOAD", LIBFAKETIME);
        let setup = setup.env("FAKETIME", format!("-{days}d"));
        **server = setup.env("FAKETIME_DONT_FAKE_MONOTONIC", 1).start().await;
    }

    pub fn pid(&self) -> u32 {
        match &self.program {
            Program::Ours(server) => server.process.pid(),
            Program::Peer { process, .. } => process.pid(),
        }
    }

    pub fn address(&self, transport: Transport) -> String {
        match &self.program {
            Program::Ours(server) if transport.is_grpc() => server.endpoint("otlpGrpc").into(),
            Program::Ours(server) => server.endpoint("otlpHttp").replace("http://", ""),
            Program::Peer { grpc, .. } if transport.is_grpc() => grpc.clone(),
            Program::Peer { http, .. } => http.clone(),
        }
    }

    /// The table with a row for each stored item, and what a row adds to a load's checksum.
    pub fn table_and_checksum(&self) -> (&'static str, &'static str) {
        let is_ours = matches!(self.program, Program::Ours(_));
        match (self.signal, is_ours) {
            (Signal::Spans, true) => ("span_rows", "reinterpretAsUInt64(span_id)"),
            (Signal::Spans, false) => ("otel_traces", "reinterpretAsUInt64(unhex(SpanId))"),
            (Signal::Logs, true) => ("log_rows", "toUInt64(toUnixTimestamp64Nano(time))"),
            (Signal::Logs, false) => ("otel_logs", "toUInt64(toUnixTimestamp64Nano(Timestamp))"),
            (Signal::Metrics, true) => ("metric_rows", "toUInt32(time)"),
            (Signal::Metrics, false) => ("merge('^otel_metrics_')", "toUInt32(TimeUnix)"),
        }
    }

    /// Reads a trace's spans or logs: through our API, or with SQL on a peer's table.
    pub async fn look_up(&self, trace_id: &str) -> Duration {
        let request = match &self.program {
            Program::Ours(server) => {
                let path = match self.signal {
                    Signal::Logs => format!("/api/v1/logs?traceId={trace_id}"),
                    _ => format!("/api/v1/traces/{trace_id}"),
                };
                server.request(reqwest::Method::GET, &path)
            }
            Program::Peer { .. } => {
                let mut root = self.database.clone();
                root.set_path("");
                let (database, table) = (&self.database.path()[1..], self.table_and_checksum().0);
                let sql = format!("SELECT * FROM {database}.{table} WHERE TraceId = '{trace_id}'");
                self.http.post(root).body(sql + " FORMAT JSONEachRow")
            }
        };
        let started = Instant::now();
        let response = request.send().await.unwrap().error_for_status().unwrap();
        let answer = response.text().await.unwrap();
        let took = started.elapsed();
        assert!(answer.contains(trace_id), "{trace_id} was not found");
        took
    }

    /// Finds the newest traces that have the phrase, in either case. It has only letters and spaces.
    pub async fn search_for(&self, phrase: &str) -> Duration {
        let started = Instant::now();
        let is_found = match &self.program {
            Program::Ours(server) => {
                let found = server.json(&format!("/api/v1/traces?q={phrase}")).await;
                found["traces"][0].is_object()
            }
            Program::Peer { .. } => {
                let sql = format!(
                    "SELECT TraceId FROM otel_traces
                     WHERE arrayExists(it -> position(lower(it), lower('{phrase}')) > 0, SpanAttributes.values)
                     GROUP BY TraceId ORDER BY min(Timestamp) DESC LIMIT 20"
                );
                !Engine::sql(&self.database, &sql).await.unwrap().is_empty()
            }
        };
        assert!(is_found, "{phrase} was not found");
        started.elapsed()
    }

    pub async fn finish(self) {
        drop(self.program);
        let remove = format!("DROP DATABASE {} SYNC", &self.database.path()[1..]);
        Engine::sql(&self.database, &remove).await.unwrap();
    }
}

async fn start_peer(name: Name, engine: &Engine, database: &Url) -> Program {
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [grpc, http] = free.map(|socket| socket.local_addr().unwrap().to_string());
    let dir = scratch_dir();
    let command = if name == Name::Rotel {
        create_collector_tables(database).await;
        rotel_tables::create(database).await;
        rotel(database, &grpc, &http)
    } else {
        let config = dir.path().join("collector.yaml");
        std::fs::write(&config, collector_config(engine, database, &grpc, &http)).unwrap();
        let mut collector = Command::new(peers::collector_binary());
        collector.arg("--config").arg(config);
        collector
    };
    let process = Process::spawn(command, &dir.path().join("peer"));
    for address in [&grpc, &http] {
        let listens = async || TcpStream::connect(address).await.is_ok();
        harness::eventually("the peer to listen", listens).await;
    }
    Program::Peer {
        process,
        grpc,
        http,
        _dir: dir,
    }
}

/// With its defaults, as in its README: batches of 8,192 spans or 200 ms, and LZ4.
fn rotel(database: &Url, grpc: &str, http: &str) -> Command {
    let mut rotel = Command::new(peers::rotel_binary());
    rotel.args(["start", "--exporter", "clickhouse"]);
    rotel.args(["--otlp-grpc-endpoint", grpc, "--otlp-http-endpoint", http]);
    for (option, value) in [
        ("endpoint", &*database.origin().ascii_serialization()),
        ("database", &database.path()[1..]),
        ("user", database.username()),
        ("password", database.password().unwrap()),
    ] {
        rotel.args([&format!("--clickhouse-exporter-{option}"), value]);
    }
    rotel
}

/// The batching of the exporter's README. Without `block_on_overflow` it would drop spans. Its
/// queue counts spans, because the default of 1,000 requests is too short for a batch of the trickle.
fn collector_config(engine: &Engine, database: &Url, grpc: &str, http: &str) -> String {
    let (port, name) = (&engine.login["nativePort"], &database.path()[1..]);
    let (user, password) = (database.username(), database.password().unwrap());
    format!(
        "
receivers:
  otlp:
    protocols:
      grpc: {{endpoint: '{grpc}'}}
      http: {{endpoint: '{http}'}}
exporters:
  clickhouse:
    endpoint: tcp://127.0.0.1:{port}
    database: {name}
    username: {user}
    password: '{password}'
    timeout: 60s
    sending_queue:
      block_on_overflow: true
      sizer: items
      queue_size: 32000
      batch: {{min_size: 5000, flush_timeout: 5s}}
service:
  telemetry:
    metrics: {{level: none}}
  pipelines:
    traces: {{receivers: [otlp], exporters: [clickhouse]}}
    logs: {{receivers: [otlp], exporters: [clickhouse]}}
    metrics: {{receivers: [otlp], exporters: [clickhouse]}}
"
    )
}
