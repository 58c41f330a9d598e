//! One budget for the bodies that are in memory, of requests and replies alike, and the one way in
//! which a request's body is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::settings::Settings;

/// The API never refuses this little, so that huge snapshots cannot stop every other workflow.
pub const SMALL_BYTES: usize = 64 << 10;
/// A sender must keep this up on average, or it could hold its share for ever.
const MIN_BYTES_PER_SECOND: f64 = 1024.0;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// That of the API request which this task serves.
    static CURRENT: Lease;
}

#[derive(Debug, thiserror::Error)]
#[error("too many bytes are in flight; try again")]
pub struct Overloaded;

#[derive(Debug)]
pub enum BodyError {
    TooLarge,
    Overloaded,
    Stalled,
    Broken(String),
}

#[derive(Clone)]
pub struct Budget(Arc<Use>);

struct Use {
    size: usize,
    by_all: AtomicUsize,
    by_spans: AtomicUsize,
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(Use {
            size: settings.max_in_flight_size.as_u64() as usize,
            by_all: AtomicUsize::new(0),
            by_spans: AtomicUsize::new(0),
        }))
    }

    pub fn used(&self) -> usize {
        self.0.by_all.load(Relaxed)
    }

    pub fn for_spans(&self) -> Lease {
        self.lease(true)
    }

    pub fn for_api(&self) -> Lease {
        self.lease(false)
    }

    fn lease(&self, is_for_spans: bool) -> Lease {
        Lease(Arc::new(Share {
            budget: self.0.clone(),
            own: AtomicUsize::new(0),
            is_for_spans,
        }))
    }
}

/// One request's share, until the last clone is dropped.
#[derive(Clone)]
pub struct Lease(Arc<Share>);

struct Share {
    budget: Arc<Use>,
    own: AtomicUsize,
    is_for_spans: bool,
}

impl Drop for Share {
    fn drop(&mut self) {
        let own = *self.own.get_mut();
        self.budget.by_all.fetch_sub(own, Relaxed);
        if self.is_for_spans {
            self.budget.by_spans.fetch_sub(own, Relaxed);
        }
    }
}

impl Lease {
    /// Only the others' bytes count against a request, so that a large one gets its turn too. The
    /// bytes are counted even if they are refused.
    pub fn grow(&self, bytes: usize) -> Result<(), Overloaded> {
        let budget = &self.0.budget;
        let own = self.0.own.fetch_add(bytes, Relaxed);
        let is_full = budget.by_all.fetch_add(bytes, Relaxed) - own >= budget.size;
        let fits = if self.0.is_for_spans {
            // A flood of spans leaves half for state, and slow readers leave spans an eighth.
            let room = budget.size / if is_full { 8 } else { 2 };
            budget.by_spans.fetch_add(bytes, Relaxed) - own < room
        } else {
            !is_full || own + bytes <= SMALL_BYTES
        };
        if fits { Ok(()) } else { Err(Overloaded) }
    }

    pub fn bytes(&self) -> usize {
        self.0.own.load(Relaxed)
    }

    /// Runs `work` so that [`reserve`] adds to this lease.
    pub async fn cover<T>(&self, work: impl Future<Output = T>) -> T {
        CURRENT.scope(self.clone(), work).await
    }
}

/// Counts bytes against the API request that this task serves, if it serves one.
pub fn reserve(bytes: usize) -> Result<(), Overloaded> {
    CURRENT
        .try_with(|lease| lease.grow(bytes))
        .unwrap_or(Ok(()))
}

/// How large a body may be, and how slow.
#[derive(Clone, Copy)]
pub struct BodyLimits {
    pub bytes: usize,
    pub patience: Duration,
}

impl BodyLimits {
    pub fn new(settings: &Settings) -> Self {
        Self {
            bytes: settings.max_request_size.as_u64() as usize,
            patience: settings.client_timeout,
        }
    }

    /// Reads a whole body. `declared_len` may learn its length from its start.
    pub async fn read<B>(
        self,
        mut body: B,
        count: impl Fn(usize) -> Result<(), Overloaded>,
        declared_len: fn(&[u8]) -> Option<usize>,
    ) -> Result<Bytes, BodyError>
    where
        B: Body<Data = Bytes, Error: ToString> + Send + Unpin + 'static,
    {
        let (mut bytes, mut expected) = (Vec::new(), body.size_hint().lower() as usize);
        let mut deadline = Instant::now() + self.patience;
        let error = loop {
            if expected.max(bytes.len()) > self.bytes {
                break BodyError::TooLarge;
            }
            let data = match timeout_at(deadline, body.frame()).await {
                Ok(None) => return Ok(bytes.into()),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(error))) => return Err(BodyError::Broken(error.to_string())),
                Err(_) => return Err(BodyError::Stalled),
            };
            if count(data.len()).is_err() {
                break BodyError::Overloaded;
            }
            let earned = Duration::from_secs_f64(data.len() as f64 / MIN_BYTES_PER_SECOND);
            deadline = (deadline + earned).min(Instant::now() + self.patience);
            bytes.reserve(expected.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
            expected = declared_len(&bytes).unwrap_or(expected);
        };
        discard(body);
        Err(error)
    }
}

/// Reads on after a refusal. Many senders look for the answer only once they have sent
/// everything, and take a broken connection as a reason to retry.
pub fn discard(mut body: impl Body + Send + Unpin + 'static) {
    if body.is_end_stream() {
        return;
    }
    tokio::spawn(timeout(DISCARD_TIMEOUT, async move {
        while body.frame().await.is_some_and(|frame| frame.is_ok()) {}
    }));
}
