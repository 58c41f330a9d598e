//! The shared memory budget for request and response bodies, and the one function that reads a
//! request's body.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::settings::Settings;

/// API requests up to this size are always admitted, so that huge snapshots cannot block every
/// other workflow.
pub const SMALL_BYTES: usize = 64 << 10;
/// The lowest average upload rate. Without one, a slow sender could hold its share indefinitely.
const MIN_BYTES_PER_SECOND: f64 = 1024.0;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// The lease of the API request that this task is serving.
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
    by_otlp: AtomicUsize,
}

/// One signal's way into the budget.
pub struct SignalBudget {
    budget: Budget,
    used: Arc<AtomicUsize>,
}

impl SignalBudget {
    pub fn lease(&self) -> Lease {
        self.budget.lease(Some(self.used.clone()))
    }
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(Use {
            size: settings.max_in_flight_size.as_u64() as usize,
            by_all: AtomicUsize::new(0),
            by_otlp: AtomicUsize::new(0),
        }))
    }

    pub fn used(&self) -> usize {
        self.0.by_all.load(Relaxed)
    }

    /// Call it once for each signal of each project.
    pub fn for_signal(self) -> SignalBudget {
        SignalBudget {
            budget: self,
            used: Arc::default(),
        }
    }

    pub fn for_api(&self) -> Lease {
        self.lease(None)
    }

    fn lease(&self, by_signal: Option<Arc<AtomicUsize>>) -> Lease {
        Lease(Arc::new(Share {
            budget: self.0.clone(),
            own: AtomicUsize::new(0),
            by_signal,
        }))
    }
}

/// One request's share of the budget, released when the last clone is dropped.
#[derive(Clone)]
pub struct Lease(Arc<Share>);

struct Share {
    budget: Arc<Use>,
    own: AtomicUsize,
    /// What all requests of its signal hold. `None` for the API.
    by_signal: Option<Arc<AtomicUsize>>,
}

impl Drop for Share {
    fn drop(&mut self) {
        let own = *self.own.get_mut();
        self.budget.by_all.fetch_sub(own, Relaxed);
        if let Some(by_signal) = &self.by_signal {
            by_signal.fetch_sub(own, Relaxed);
            self.budget.by_otlp.fetch_sub(own, Relaxed);
        }
    }
}

impl Lease {
    /// Admits a request by the bytes that other requests hold, so that a large one is not starved.
    /// The bytes are added to the lease even if it is refused.
    pub fn grow(&self, bytes: usize) -> Result<(), Overloaded> {
        let budget = &self.0.budget;
        let own = self.0.own.fetch_add(bytes, Relaxed);
        let is_full = budget.by_all.fetch_add(bytes, Relaxed) - own >= budget.size;
        let fits = if let Some(by_signal) = &self.0.by_signal {
            // OTLP may use half of the budget, which leaves the rest for state. It keeps an
            // eighth even when it is used up, for example by slow readers.
            let room = budget.size / if is_full { 8 } else { 2 };
            let by_others = budget.by_otlp.fetch_add(bytes, Relaxed) - own;
            // A project's signal that holds little gets in whatever a flood of another holds,
            // unless so many do that they hold the whole budget twice over.
            let is_modest = by_signal.fetch_add(bytes, Relaxed) + bytes <= budget.size / 16;
            by_others < room
                || (is_modest && (own + bytes <= SMALL_BYTES || by_others < 2 * budget.size))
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

    /// Reads a whole body. `declared_len` extracts the body's length from its first bytes, if the
    /// protocol puts it there.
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

/// Reads and discards the body of a refused request. Many senders read the response only after
/// sending everything, and would retry if the connection broke instead.
pub fn discard(mut body: impl Body + Send + Unpin + 'static) {
    if body.is_end_stream() {
        return;
    }
    tokio::spawn(timeout(DISCARD_TIMEOUT, async move {
        while body.frame().await.is_some_and(|frame| frame.is_ok()) {}
    }));
}
