//! One project's parts: its journals, pipelines, state and routes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use metrics_exporter_prometheus::PrometheusHandle;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::backends::{Backends, Servers};
use super::pipelines::Pipelines;
use super::telemetry;
use crate::access::in_flight::Budget;
use crate::access::{Access, Gate};
use crate::backup::{Backups, Stage};
use crate::config::projects::project_dir;
use crate::config::settings::Settings;
use crate::genai::Prices;
use crate::ingest::{Pipeline, Unconnected};
use crate::signals::logs::{LogReader, LogSignal};
use crate::signals::metrics::{MetricReader, MetricSignal};
use crate::signals::retention;
use crate::signals::spans::{Recount, SpanPipeline, SpanReader, SpanSignal};
use crate::{api, mcp, otlp, ui};

/// How long a start waits for a recount, so that a small store that was just upgraded answers in full.
const RECOUNT_PATIENCE: Duration = Duration::from_secs(5);

/// What all projects share.
pub struct Commons {
    pub data_dir: PathBuf,
    pub gate: Arc<Gate>,
    pub budget: Budget,
    pub metrics: PrometheusHandle,
    pub apps: Arc<Mutex<Vec<api::App>>>,
    pub servers: Servers,
    /// `None` with an external ClickHouse.
    pub backups: Option<Arc<Stage>>,
    pub otlp_url: String,
    /// Each project drains its journals once this is cancelled.
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
    pub failures: mpsc::Sender<anyhow::Error>,
}

/// The journals of a project's signals, which open without a ClickHouse.
pub struct Journals {
    spans: Unconnected<SpanSignal>,
    logs: Unconnected<LogSignal>,
    points: Unconnected<MetricSignal>,
}

impl Journals {
    pub fn open(dir: &Path, settings: &Settings) -> Result<Self> {
        Ok(Self {
            spans: Unconnected::open(SpanSignal::new(settings), dir, settings)?,
            logs: Unconnected::open(LogSignal::new(settings), dir, settings)?,
            points: Unconnected::open(MetricSignal::new(settings), dir, settings)?,
        })
    }
}

struct Signals {
    spans: Arc<SpanPipeline>,
    logs: Arc<Pipeline<LogSignal>>,
    points: Arc<Pipeline<MetricSignal>>,
}

pub struct Project {
    pub otlp: Router,
    /// The API, the pages and OTLP: one address is all that the command line needs.
    pub site: Router,
    signals: Signals,
    settings: watch::Sender<Arc<Settings>>,
    /// Every token that its keys have had in this process. A removed one may still be valid elsewhere.
    secrets: RwLock<Vec<String>>,
}

impl Project {
    /// It runs until [`Commons::closing`]. `settings` are the project's own.
    pub async fn start(
        name: &'static str,
        database: &str,
        journals: Journals,
        settings: Settings,
        commons: &Commons,
    ) -> Result<Self> {
        let settings = Arc::new(settings);
        let dir = commons.data_dir.join(project_dir(name));
        let handles = commons.servers.of_project(name, database, &settings);
        let is_embedded = commons.backups.is_some();
        let mut backends = Backends::start(&settings, &dir, handles, is_embedded).await?;
        telemetry::describe_project(name);
        let mut pipelines = Pipelines::new(backends.observability.clone(), settings.clone());
        let signals = Signals {
            spans: pipelines.start(journals.spans),
            logs: pipelines.start(journals.logs),
            points: pipelines.start(journals.points),
        };
        let (current, recount) = (watch::Sender::new(settings.clone()), Recount::new());
        let mut upkeep = signals.keep_up(&settings, recount.clone());
        if signals.spans.clickhouse().has_schema() {
            recount.wait(RECOUNT_PATIENCE).await;
        }
        let app = signals.app(name, &settings, commons, &mut backends, &pipelines, recount);
        let otlp = signals.otlp(&app, &settings)?;
        let site = site(app.clone(), &settings, &commons.otlp_url).await?;
        let (clickhouse, reader) = (signals.spans.clickhouse().clone(), app.reader.clone());
        upkeep.spawn(retention::enforce(clickhouse, reader, current.subscribe()));
        commons.apps.lock().push(app);

        let (closing, failures) = (commons.closing.clone(), commons.failures.clone());
        let secrets = RwLock::new(settings.secrets.clone());
        commons.tasks.spawn(async move {
            let failure = tokio::select! {
                () = closing.cancelled() => None,
                error = backends.failure() => Some(error),
                error = pipelines.failure() => Some(error),
            };
            upkeep.abort_all();
            match failure {
                Some(error) => drop(failures.try_send(error)),
                None => drop(tokio::join!(pipelines.drain(), backends.drain(&settings))),
            }
            drop(pipelines);
            backends.disconnect().await;
        });
        Ok(Self {
            site: otlp::beside_api(site, otlp.clone()).with_state(()),
            otlp,
            signals,
            settings: current,
            secrets,
        })
    }

    /// Takes over the project's new masking, limits and retention.
    pub fn reconfigure(&self, settings: Settings) {
        self.apply(settings, &mut self.secrets.write());
    }

    /// Returns once the token is masked in whatever arrives.
    pub fn mask(&self, token: String) {
        if self.secrets.read().contains(&token) {
            return;
        }
        let mut secrets = self.secrets.write();
        let mut settings = Settings::clone(&self.settings.borrow());
        settings.secrets = vec![token];
        self.apply(settings, &mut secrets);
    }

    fn apply(&self, mut settings: Settings, secrets: &mut Vec<String>) {
        settings.secrets.retain(|token| !secrets.contains(token));
        secrets.append(&mut settings.secrets);
        settings.secrets.clone_from(secrets);
        self.signals.spans.reconfigure(&settings);
        self.signals.logs.reconfigure(&settings);
        self.signals.points.reconfigure(&settings);
        // Retention is the only listener, and starts its round again when it is told.
        self.settings.send_if_modified(|current| {
            let old = std::mem::replace(current, Arc::new(settings));
            retention::differs(&old, current)
        });
    }
}

impl Signals {
    /// The work that follows ingest, which stops when the result is dropped.
    fn keep_up(&self, settings: &Settings, recount: Arc<Recount>) -> JoinSet<()> {
        let (mut tasks, spans) = (JoinSet::new(), || self.spans.clone());
        tasks.spawn(spans().maintain_usage(Prices::new(settings), recount));
        tasks.spawn(spans().note_older_keys());
        tasks.spawn(spans().keep_up());
        tasks
    }

    fn app(
        &self,
        project: &'static str,
        settings: &Settings,
        commons: &Commons,
        backends: &mut Backends,
        pipelines: &Pipelines,
        recount: Arc<Recount>,
    ) -> api::App {
        let Self {
            spans,
            logs,
            points,
        } = self;
        let reader = SpanReader::new(
            spans.clickhouse().clone(),
            spans.backlog().clone(),
            logs.backlog().clone(),
            Prices::new(settings),
        );
        let of_spans = (spans.clone(), reader.clone());
        let domains = backends.open_domains(settings, of_spans, logs.clone(), points.clone());
        let gate = commons.gate.clone();
        api::App {
            pipelines: pipelines.all().into(),
            spans: spans.clone(),
            reader: reader.with_scores(domains.clone()),
            domains,
            logs: LogReader::new(
                logs.clickhouse().clone(),
                logs.backlog().clone(),
                spans.backlog().clone(),
            ),
            metric_reader: MetricReader::new(points, spans.backlog().clone()),
            recount,
            access: Arc::new(Access { project, gate }),
            budget: commons.budget.clone(),
            backups: commons.backups.clone().map(|stage| {
                let embedded = backends.default_store();
                Arc::new(Backups::new(stage, project, embedded, pipelines.all()))
            }),
            metrics: commons.metrics.clone(),
            all: commons.apps.clone(),
        }
    }

    fn otlp(&self, app: &api::App, settings: &Settings) -> Result<Router> {
        otlp::Routes::new(app.access.clone(), app.budget.clone(), settings)
            .signal(self.spans.clone())
            .signal(self.logs.clone())
            .signal(self.points.clone())
            .into_router()
    }
}

async fn site(app: api::App, settings: &Settings, otlp_url: &str) -> Result<Router> {
    let (access, budget) = (app.access.clone(), app.budget.clone());
    let routes = api::router(app.clone(), settings)?;
    let for_tools = api::surround(routes.clone(), access.clone(), budget.clone());
    let routes = routes.merge(mcp::router(for_tools, access.clone(), settings).await?);
    let pages = ui::add_pages(routes, app, settings, otlp_url.to_owned());
    Ok(api::surround(pages, access, budget))
}
