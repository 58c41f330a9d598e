//! One HTTP/1.1 or HTTP/2 connection, with its timeouts.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::response::Response;
use futures_util::stream;
use http_body_util::{BodyExt, Collected};
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const HTTP2_WINDOW: u32 = 4 << 20;
const HTTP2_FRAME: u32 = 256 << 10;
/// A response is written in pieces of this size, to detect whether the client is still reading.
const PIECE_BYTES: usize = 256 << 10;
/// The grace period for a client to notice that its connection is closing.
const GOODBYE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Rules {
    pub tls: Option<TlsAcceptor>,
    /// For the handshake, and again for the head of the first request.
    pub client_timeout: Duration,
    pub idle_timeout: Duration,
    pub closing: CancellationToken,
}

impl Rules {
    pub async fn converse(&self, stream: TcpStream, router: Router) {
        stream.set_nodelay(true).ok();
        let Some(tls) = &self.tls else {
            return self.serve(stream, router).await;
        };
        // Boxed, or every plain connection would carry room for TLS.
        let handshake = Box::pin(timeout(self.client_timeout, tls.accept(stream)));
        match self.closing.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.serve(Box::new(stream), router).await,
            Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
            _ => {}
        }
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        router: Router,
    ) {
        let mut builder = Builder::new(TokioExecutor::new());
        builder
            .http2()
            .initial_stream_window_size(HTTP2_WINDOW)
            .initial_connection_window_size(HTTP2_WINDOW)
            .max_frame_size(HTTP2_FRAME);
        let (router, activity) = (TowerToHyperService::new(router), Activity::new());
        let service = service_fn(|request| {
            let (handling, response) = (activity.begin(), router.call(request));
            async move {
                let (head, body) = response.await?.into_parts();
                let body = watched(body, &handling.0).await;
                Ok::<_, Infallible>(Response::from_parts(head, body))
            }
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let idle = async {
            sleep(self.client_timeout.min(self.idle_timeout)).await;
            if activity.state().has_begun {
                activity.rests_for(self.idle_timeout).await;
            }
        };
        let patience = tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = idle => GOODBYE,
            () = self.closing.cancelled() => self.idle_timeout,
        };
        connection.as_mut().graceful_shutdown();
        activity.state().last = Instant::now();
        tokio::select! {
            _ = connection => {}
            () = activity.rests_for(patience) => {}
        }
    }
}

#[derive(Clone)]
struct Activity(Arc<Mutex<State>>);

struct State {
    has_begun: bool,
    /// Requests that have no reply yet. Their handlers have time limits of their own.
    handling: usize,
    last: Instant,
}

struct Handling(Activity);

impl Activity {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            has_begun: false,
            handling: 0,
            last: Instant::now(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    fn begin(&self) -> Handling {
        let mut state = self.state();
        state.has_begun = true;
        state.handling += 1;
        Handling(self.clone())
    }

    async fn rests_for(&self, period: Duration) {
        loop {
            let left = match &*self.state() {
                State {
                    handling: 0, last, ..
                } => period.saturating_sub(last.elapsed()),
                _ => period,
            };
            if left.is_zero() {
                return;
            }
            sleep(left).await;
        }
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.handling -= 1;
        state.last = Instant::now();
    }
}

/// Counts it as activity whenever the reader has taken a piece of a large or streamed body.
async fn watched(body: Body, activity: &Activity) -> Body {
    let body = match body.size_hint().exact() {
        Some(len) if len <= PIECE_BYTES as u64 => return body,
        Some(_) => in_pieces(body).await,
        None => body,
    };
    let activity = activity.clone();
    Body::new(body.map_frame(move |frame| {
        activity.state().last = Instant::now();
        frame
    }))
}

async fn in_pieces(body: Body) -> Body {
    let pieces = match body.collect().await.map(Collected::to_bytes) {
        Ok(whole) => Vec::from_iter(
            whole
                .chunks(PIECE_BYTES)
                .map(|piece| Ok(whole.slice_ref(piece))),
        ),
        Err(error) => vec![Err(error)],
    };
    Body::from_stream(stream::iter(pieces))
}
