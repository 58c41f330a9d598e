//! The shared state of the API's handlers. Each project has its own.

use std::sync::Arc;

use metrics_exporter_prometheus::PrometheusHandle;
use parking_lot::Mutex;

use crate::access::Access;
use crate::access::in_flight::Budget;
use crate::backup::Backups;
use crate::domains::Domains;
use crate::ingest::AnyPipeline;
use crate::signals::logs::LogReader;
use crate::signals::metrics::MetricReader;
use crate::signals::spans::{Recount, SpanPipeline, SpanReader};

#[derive(Clone)]
pub struct App {
    /// Of every signal.
    pub pipelines: Arc<[Arc<AnyPipeline>]>,
    pub spans: Arc<SpanPipeline>,
    pub reader: SpanReader,
    pub logs: LogReader,
    pub metric_reader: MetricReader,
    pub recount: Arc<Recount>,
    pub domains: Arc<Domains>,
    pub access: Arc<Access>,
    pub budget: Budget,
    /// `None` with an external ClickHouse.
    pub backups: Option<Arc<Backups>>,
    pub metrics: PrometheusHandle,
    /// Of every project that runs. Only a scrape uses them, to bring their gauges up to date.
    pub all: Arc<Mutex<Vec<App>>>,
}
