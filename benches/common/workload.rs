//! Seeded OTLP requests, none of which repeats.

use std::time::Duration;

use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::{InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::Event;

use super::harness::otlp::{Any, Export, Span, attribute, failure, of_service, text};
use super::outbox::Outbox;

pub const SERVICES: [&str; 11] = [
    "frontend",
    "cart",
    "checkout",
    "payment",
    "shipping",
    "catalog",
    "currency",
    "email",
    "ads",
    "recommendation",
    "assistant",
];
pub const NOUNS: [&str; 8] = [
    "orders", "items", "users", "prices", "quotes", "reviews", "sessions", "stock",
];
const WORDS: &str = "the of and to in is you that it for on are with as be at this have from or by \
    order refund customer invoice shipment policy account delivery product question answer context \
    please summarize following document section result table value error because however therefore";
const PODS: usize = 3;

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
pub enum Kind {
    /// About 400 bytes a span, 512 spans a request, and a trace's spans spread over requests.
    Services,
    /// Agent turns with prompts of 2 to 50 kB that never repeat, 32 spans a request.
    Agents,
    /// Conversations that resend their history with every model call, 32 spans a request.
    Conversations,
    /// Questions about a picture each, 8 spans a request.
    Images,
    /// The services' spans, four to a request, over 1,000 connections.
    Trickle,
}

impl Kind {
    pub fn spans_per_request(self) -> usize {
        match self {
            Self::Services => 512,
            Self::Agents | Self::Conversations => 32,
            Self::Images => 8,
            Self::Trickle => 4,
        }
    }
}

pub struct Workload {
    kind: Kind,
    rng: Rng,
    /// Of the next trace, in nanoseconds.
    now: u64,
    nanos_per_span: u64,
    outbox: Outbox,
    words: Vec<&'static str>,
}

impl Workload {
    /// At least `spans` spans, which start over the `period` before `end_nanos`.
    pub fn new(kind: Kind, seed: u64, spans: u64, period: Duration, end_nanos: u64) -> Self {
        Self {
            kind,
            rng: Rng::with_seed(seed),
            now: end_nanos - period.as_nanos() as u64,
            nanos_per_span: period.as_nanos() as u64 / spans,
            outbox: Outbox::new(SERVICES.len() * PODS, spans, kind.spans_per_request()),
            words: WORDS.split(' ').collect(),
        }
    }

    fn add_trace(&mut self) {
        let (trace_id, count) = (self.rng.u128(1..).to_be_bytes(), self.rng.usize(3..18));
        let mut made: Vec<(u64, u64, u64)> = Vec::new();
        for _ in 0..count {
            let root = (0, self.now, 2_000_000 << self.rng.u32(0..9));
            let (parent, from, within) = self.rng.choice(&made).copied().unwrap_or(root);
            let (span_id, duration) = (self.rng.u64(1..), self.rng.u64(within / 4..=within));
            let start = from + self.rng.u64(0..=within - duration);
            let (service, mut span) = self.describe(parent == 0);
            span.trace_id = trace_id.into();
            span.span_id = span_id.to_be_bytes().into();
            span.parent_span_id = if parent == 0 {
                vec![]
            } else {
                parent.to_be_bytes().into()
            };
            (span.start_time_unix_nano, span.end_time_unix_nano) = (start, start + duration);
            span.flags = 0x101;
            if self.rng.u32(0..100) == 0 {
                self.fail(&mut span);
            }
            made.push((span_id, start, duration));
            let process = service * PODS + self.rng.usize(..PODS);
            self.outbox.push(process, span);
        }
        self.now += self.nanos_per_span * count as u64;
    }

    /// The service, and a span with a name, a kind and attributes.
    fn describe(&mut self, is_root: bool) -> (usize, Span) {
        let service = if is_root {
            0
        } else {
            self.rng.usize(1..SERVICES.len() - 1)
        };
        let noun = NOUNS[self.rng.usize(..NOUNS.len())];
        let model_calls = if self.kind == Kind::Agents { 50 } else { 3 };
        let (service, (kind, name, attributes)) = match self.rng.u32(0..100) {
            _ if is_root => (service, self.http_server(noun)),
            share if share < model_calls => (SERVICES.len() - 1, self.model_call()),
            share if share % 4 == 0 => (service, self.http_server(noun)),
            share if share % 4 == 1 => (service, self.database(noun)),
            share if share % 4 == 2 => (service, self.rpc(noun)),
            _ => (service, self.internal(noun)),
        };
        (
            service,
            Span {
                name,
                kind,
                attributes,
                ..Span::default()
            },
        )
    }

    fn http_server(&mut self, noun: &str) -> (i32, String, Vec<KeyValue>) {
        let rng = &mut self.rng;
        let method = if rng.u8(..4) == 0 { "POST" } else { "GET" };
        let attributes = vec![
            text("http.request.method", method),
            text("http.route", format!("/api/{noun}/:id")),
            text("url.path", format!("/api/{noun}/{}", rng.u32(..100_000))),
            text("url.scheme", "https"),
            int(
                "http.response.status_code",
                if rng.u8(..20) == 0 { 404 } else { 200 },
            ),
            int("http.response.body.size", rng.i64(200..20_000)),
            text("server.address", "shop.example"),
            text("client.address", format!("198.51.100.{}", rng.u8(..))),
            text("network.protocol.version", "1.1"),
            text(
                "user_agent.original",
                format!(
                    "Mozilla/5.0 (X11; Linux x86_64) Firefox/{}.0",
                    rng.u8(128..140)
                ),
            ),
            text(
                "app.customer.id",
                format!("customer-{}", rng.u32(..200_000)),
            ),
        ];
        (2, format!("{method} /api/{noun}/:id"), attributes)
    }

    fn database(&mut self, noun: &str) -> (i32, String, Vec<KeyValue>) {
        let query = format!(
            "SELECT id, name, price, updated_at FROM {noun} WHERE id = $1 AND tenant = $2 LIMIT 50"
        );
        let attributes = vec![
            text("db.system.name", "postgresql"),
            text("db.namespace", "shop"),
            text("db.collection.name", noun),
            text("db.query.text", query),
            int("db.response.returned_rows", self.rng.i64(0..50)),
            text(
                "server.address",
                format!("postgres-{}.shop.example", self.rng.u8(..3)),
            ),
            int("server.port", 5432),
            text("db.operation.name", "SELECT"),
            self.thread(),
        ];
        (3, format!("SELECT {noun}"), attributes)
    }

    fn rpc(&mut self, noun: &str) -> (i32, String, Vec<KeyValue>) {
        let attributes = vec![
            text("rpc.system", "grpc"),
            text("rpc.service", format!("shop.v1.{noun}")),
            text("rpc.method", "Get"),
            int("rpc.grpc.status_code", 0),
            text(
                "network.peer.address",
                format!("192.0.2.{}", self.rng.u8(..40)),
            ),
            int("network.peer.port", self.rng.i64(32_768..61_000)),
            text("server.address", format!("{noun}.shop.example")),
            text("app.request.id", format!("{:032x}", self.rng.u128(..))),
            self.thread(),
        ];
        (3, format!("shop.v1.{noun}/Get"), attributes)
    }

    fn thread(&mut self) -> KeyValue {
        let name = format!("request-handler-pool-{}", self.rng.u8(..16));
        text("thread.name", name)
    }

    fn internal(&mut self, noun: &str) -> (i32, String, Vec<KeyValue>) {
        let attributes = vec![
            text("code.function.name", format!("shop::{noun}::refresh")),
            attribute("app.cache.hit", Any::BoolValue(self.rng.bool())),
            attribute(
                "app.amount",
                Any::DoubleValue(f64::from(self.rng.u32(..50_000)) / 100.0),
            ),
        ];
        (1, format!("refresh {noun}"), attributes)
    }

    fn model_call(&mut self) -> (i32, String, Vec<KeyValue>) {
        let bytes = if self.kind == Kind::Agents {
            self.rng.usize(2_000..50_000)
        } else {
            self.rng.usize(100..600)
        };
        let mut prompt = String::with_capacity(bytes + 16);
        while prompt.len() < bytes {
            prompt.push_str(self.words[self.rng.usize(..self.words.len())]);
            prompt.push(' ');
        }
        let model = ["small-1", "large-2"][self.rng.usize(..2)];
        let attributes = vec![
            text("gen_ai.operation.name", "chat"),
            text("gen_ai.provider.name", "example"),
            text("gen_ai.request.model", model),
            text(
                "gen_ai.conversation.id",
                format!("thread-{}", self.rng.u32(..20_000)),
            ),
            int("gen_ai.usage.input_tokens", bytes as i64 / 4),
            int("gen_ai.usage.output_tokens", self.rng.i64(10..500)),
            text(
                "gen_ai.input.messages",
                format!(r#"[{{"role":"user","content":"{prompt}"}}]"#),
            ),
        ];
        (3, format!("chat {model}"), attributes)
    }

    fn fail(&mut self, span: &mut Span) {
        let message = format!("timed out after {} ms", self.rng.u32(100..5000));
        span.status = Some(failure(&message));
        span.events.push(Event {
            time_unix_nano: span.end_time_unix_nano,
            name: "exception".into(),
            attributes: vec![
                text("exception.type", "TimeoutError"),
                text("exception.message", message),
            ],
            dropped_attributes_count: 0,
        });
    }

    fn export(process: usize, spans: Vec<Span>) -> Export {
        let service = SERVICES[process / PODS];
        let mut of_process = of_service(service, spans);
        of_process.resource = Some(resource_of(process / PODS, process % PODS, PODS));
        of_process.scope_spans[0].scope = Some(InstrumentationScope {
            name: format!("shop/{service}"),
            version: "0.63.0".into(),
            ..InstrumentationScope::default()
        });
        Export {
            resource_spans: vec![of_process],
        }
    }
}

impl Iterator for Workload {
    type Item = Export;

    fn next(&mut self) -> Option<Export> {
        while !self.outbox.is_done() {
            match self.outbox.take() {
                Some((process, spans)) => return Some(Self::export(process, spans)),
                None => self.add_trace(),
            }
        }
        None
    }
}

/// Of one of the `pods` of the service with this number.
pub fn resource_of(number: usize, pod: usize, pods: usize) -> Resource {
    let (service, process) = (SERVICES[number], number * pods + pod);
    let described = [
        text("service.version", format!("1.{}.0", number)),
        text("service.namespace", "shop"),
        text(
            "service.instance.id",
            format!("{:032x}", Rng::with_seed(process as u64).u128(..)),
        ),
        text("deployment.environment.name", "production"),
        text("host.name", format!("node-{pod}")),
        text("k8s.pod.name", format!("{service}-7d9f8b6c5-{pod}")),
        text("telemetry.sdk.name", "opentelemetry"),
        text("telemetry.sdk.language", "go"),
        text("telemetry.sdk.version", "1.38.0"),
        text("k8s.namespace.name", "shop"),
        text("cloud.region", "eu-west-1"),
        text("os.type", "linux"),
        int("process.pid", 1 + pod as i64),
    ];
    let mut resource = of_service(service, Vec::new()).resource.unwrap();
    let described = described.into_iter().take(9 + number % 5);
    resource.attributes.extend(described);
    resource
}

pub fn int(key: &str, value: i64) -> KeyValue {
    attribute(key, Any::IntValue(value))
}
