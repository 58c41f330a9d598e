//! Stands between a server and the shared ClickHouse, and mistreats inserts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, header};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpListener;
use tokio::sync::watch;
use url::{Url, form_urlencoded};

use crate::harness::otlp::trace_id;
use crate::harness::{Engine, eventually};

/// Delete this trace before [`Fault::OnlyTokenKept`].
pub const UNSEEN_TRACE: u128 = u128::MAX;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Fault {
    None,
    /// Each is passed on after this long, even if its sender has given up.
    Slow(Duration),
    /// Each is passed on once the fault ends, even if its sender has given up.
    Frozen,
    /// Each gets these settings, so that ClickHouse itself refuses it.
    Settings(&'static str),
    /// Each is stored, and its connection is then closed without an answer.
    ReplyDropped,
    /// Each leaves its deduplication token and none of its rows, and gets no answer. That is what
    /// remains of one if ClickHouse is killed between noting the token and renaming the part.
    OnlyTokenKept,
    /// Every request, of any kind, has its connection closed.
    Down,
}

pub struct Proxy {
    /// A new database, by way of the proxy.
    pub url: Url,
    inner: Arc<Inner>,
}

struct Inner {
    clickhouse_port: u16,
    client: Client<HttpConnector, Full<Bytes>>,
    fault: watch::Sender<Fault>,
    /// Inserts that the present fault has met: of spans, and of state.
    hits: [AtomicU64; 2],
}

impl Proxy {
    pub async fn start() -> Self {
        let engine = Engine::shared().await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut url = engine.new_database();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        let mut client = Client::builder(TokioExecutor::new());
        let inner = Arc::new(Inner {
            clickhouse_port: engine.port(),
            client: client.pool_max_idle_per_host(0).build_http(),
            fault: watch::Sender::new(Fault::None),
            hits: Default::default(),
        });
        let shared = inner.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                let shared = shared.clone();
                // In a task of its own, which goes on when the sender leaves.
                let service = service_fn(move |request| {
                    let passed = tokio::spawn(shared.clone().pass(request));
                    async { passed.await? }
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { url, inner }
    }

    pub fn set(&self, fault: Fault) {
        self.inner.fault.send_replace(fault);
        self.inner
            .hits
            .iter()
            .for_each(|hits| hits.store(0, SeqCst));
    }

    pub async fn until_spans_hit(&self) {
        let is_hit = async || self.inner.hits[0].load(SeqCst) > 0;
        eventually("the fault to meet an insert of spans", is_hit).await;
    }

    /// Waits until the fault has met that many inserts of spans, and as many of state.
    pub async fn until_hit(&self, times: u64) {
        eventually("the fault to meet inserts", async || {
            self.inner
                .hits
                .iter()
                .all(|hits| hits.load(SeqCst) >= times)
        })
        .await;
    }
}

impl Inner {
    /// Spares the index and the writer's claims, so that the fault gets as far as the records.
    fn fault_for(&self, query: &str) -> Fault {
        if *self.fault.borrow() == Fault::Down {
            return Fault::Down;
        }
        if !query.contains("_rows") || !query.contains("INSERT") {
            return Fault::None;
        }
        let is_text = query.contains("text_rows");
        // Text comes before its spans, so it too is spared once it has met the fault.
        if is_text && self.hits[0].load(SeqCst) > 0 {
            return Fault::None;
        }
        self.hits[usize::from(!is_text && !query.contains("span_rows"))].fetch_add(1, SeqCst);
        *self.fault.borrow()
    }

    async fn pass(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Failure> {
        let (mut head, body) = request.into_parts();
        let mut body = body.collect().await?.to_bytes();
        let mut query = head.uri.query().unwrap_or_default().to_owned();
        let fault = self.fault_for(&query);
        match fault {
            Fault::Slow(delay) => tokio::time::sleep(delay).await,
            Fault::Frozen => drop(self.fault.subscribe().wait_for(|now| *now != fault).await),
            Fault::Settings(settings) => query = format!("{query}&{settings}"),
            Fault::OnlyTokenKept => (query, body) = (with_an_unseen_row(&query), Bytes::new()),
            Fault::Down => return Err("ClickHouse is down".into()),
            Fault::None | Fault::ReplyDropped => {}
        }
        head.uri = format!("http://127.0.0.1:{}/?{query}", self.clickhouse_port).parse()?;
        head.headers.remove(header::TRANSFER_ENCODING);
        head.headers
            .insert(header::CONTENT_LENGTH, body.len().into());
        let request = Request::from_parts(head, Full::new(body));
        let (mut head, body) = self.client.request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        if matches!(fault, Fault::ReplyDropped | Fault::OnlyTokenKept) {
            return Err("the reply is dropped".into());
        }
        head.headers.remove(header::TRANSFER_ENCODING);
        Ok(Response::from_parts(head, Full::new(body)))
    }
}

/// The same request, but for one row that no view shows: a tombstone, an unused chunk, or a span of
/// [`UNSEEN_TRACE`].
fn with_an_unseen_row(query: &str) -> String {
    let replace = |sql: &str| match sql.split_whitespace().nth(2).unwrap() {
        "span_rows" => format!(
            "INSERT INTO span_rows (trace_id, received_day) VALUES ('{}', toDate(now('UTC')))",
            trace_id(UNSEEN_TRACE)
        ),
        "text_rows" => "INSERT INTO text_rows (id) VALUES (0)".into(),
        table => format!("INSERT INTO {table} (row_deleted) VALUES (true)"),
    };
    let mut changed = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "query" => changed.append_pair(&name, &replace(&value)),
            _ => changed.append_pair(&name, &value),
        };
    }
    changed.finish()
}
