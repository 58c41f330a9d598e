//! Sending prepared requests, as cheaply as a client can, since it shares the cores.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use prost::Message;
use tokio::task::JoinSet;

use super::harness::otlp::{Export, JSON, PROTOBUF, gzip};

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const MOST_TRIES: usize = 3000;

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
pub enum Signal {
    Spans,
    Logs,
    Metrics,
}

impl Signal {
    fn path(self, is_grpc: bool) -> String {
        let (name, service) = match self {
            Self::Spans => ("traces", "trace.v1.TraceService"),
            Self::Logs => ("logs", "logs.v1.LogsService"),
            Self::Metrics => ("metrics", "metrics.v1.MetricsService"),
        };
        if is_grpc {
            return format!("/opentelemetry.proto.collector.{service}/Export");
        }
        format!("/v1/{name}")
    }
}

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
pub enum Transport {
    Protobuf,
    ProtobufGzip,
    Grpc,
    GrpcGzip,
    Json,
    JsonGzip,
}

impl Transport {
    pub fn is_grpc(self) -> bool {
        matches!(self, Self::Grpc | Self::GrpcGzip)
    }

    fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::JsonGzip)
    }

    fn is_gzip(self) -> bool {
        matches!(self, Self::ProtobufGzip | Self::GrpcGzip | Self::JsonGzip)
    }

    pub fn body(self, export: &Export) -> Bytes {
        let mut body = export.encode_to_vec();
        if self.is_json() {
            body = spanhouse::internal::protobuf_to_json::<spanhouse::internal::Traces>(&body);
        }
        if self.is_gzip() {
            body = gzip(&body);
        }
        if self.is_grpc() {
            let mut frame = vec![u8::from(self.is_gzip())];
            frame.put_u32(body.len() as u32);
            body = [frame, body].concat();
        }
        body.into()
    }

    fn request(self, address: &str, signal: Signal, body: Bytes) -> hyper::Request<Full<Bytes>> {
        let (content_type, encoding) = match self {
            _ if self.is_grpc() => ("application/grpc", "grpc-encoding"),
            _ if self.is_json() => (JSON, "content-encoding"),
            _ => (PROTOBUF, "content-encoding"),
        };
        let path = signal.path(self.is_grpc());
        let mut request = hyper::Request::post(format!("http://{address}{path}"));
        request = request
            .header("content-type", content_type)
            .header("te", "trailers");
        if self.is_gzip() {
            request = request.header(encoding, "gzip");
        }
        request.body(Full::new(body)).unwrap()
    }
}

pub struct Sender {
    pub signal: Signal,
    pub transport: Transport,
    /// Host and port.
    pub address: String,
    pub connections: usize,
    /// The time between two requests of any connection, or none to send at once.
    pub pace: Duration,
}

impl Sender {
    /// Sends each body until it is acknowledged. Returns how long each took from when it was due.
    pub async fn send(self, bodies: impl Iterator<Item = Bytes> + Send + 'static) -> Vec<Duration> {
        let (this, bodies) = (Arc::new(self), Arc::new(Mutex::new((0u32..).zip(bodies))));
        let (mut connections, started) = (JoinSet::new(), Instant::now());
        for _ in 0..this.connections {
            let (this, bodies) = (this.clone(), bodies.clone());
            connections.spawn(async move {
                let mut connector = HttpConnector::new();
                connector.set_nodelay(true);
                let mut builder = Client::builder(TokioExecutor::new());
                let client = builder
                    .http2_only(this.transport.is_grpc())
                    .build(connector);
                let (next, mut times) = (|| bodies.lock().unwrap().next(), Vec::new());
                while let Some((number, body)) = next() {
                    let mut due = Instant::now();
                    if !this.pace.is_zero() {
                        due = started + this.pace * number;
                        tokio::time::sleep_until(due.into()).await;
                    }
                    this.deliver(&client, body).await;
                    times.push(due.elapsed());
                }
                times
            });
        }
        connections.join_all().await.concat()
    }

    async fn deliver(&self, client: &Client<HttpConnector, Full<Bytes>>, body: Bytes) {
        let mut last = String::new();
        for _ in 0..MOST_TRIES {
            let sent = client
                .request(
                    self.transport
                        .request(&self.address, self.signal, body.clone()),
                )
                .await;
            last = match sent.map(hyper::Response::into_parts) {
                Ok((head, body)) => {
                    let body = body.collect().await.unwrap_or_default();
                    let grpc = body.trailers().unwrap_or(&head.headers).get("grpc-status");
                    if head.status == 200 && grpc.is_none_or(|status| status == "0") {
                        return;
                    }
                    assert!(
                        !matches!(head.status.as_u16(), 400..=415),
                        "refused for good: {head:?}"
                    );
                    format!("{head:?}")
                }
                Err(error) => error.to_string(),
            };
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        panic!("never acknowledged: {last}");
    }
}
