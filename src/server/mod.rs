//! Puts the parts together, starts them in order, and stops them in the reverse.

mod backends;
mod connection;
mod contact;
mod data_dir;
pub mod endpoints;
mod listen;
mod pipelines;
mod telemetry;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::access::Access;
use crate::access::in_flight::Budget;
use crate::backup::Backups;
use crate::clickhouse;
use crate::config::settings::Settings;
use crate::engine::Engine;
use crate::genai::Prices;
use crate::ingest::Unconnected;
use crate::signals::logs::{LogReader, LogSignal};
use crate::signals::metrics::{MetricReader, MetricSignal};
use crate::signals::spans::{Recount, SpanReader, SpanSignal};
use crate::{api, mcp, otlp, ui};
use backends::Backends;
pub use data_dir::DataDir;
use endpoints::{Endpoints, SqlEndpoint};
use listen::{Connections, Listener};
use pipelines::Pipelines;

/// How long a start waits for a recount, so that a small store that was just upgraded answers in full.
const RECOUNT_PATIENCE: Duration = Duration::from_secs(5);

/// Runs the whole server until SIGTERM or SIGINT. `announce` is called once it is ready.
pub async fn serve(settings: &Settings, announce: impl FnOnce(&Endpoints)) -> Result<()> {
    let stop = stop_on_signal()?;
    let metrics = telemetry::install()?;
    let access = Arc::new(Access::new(settings)?);
    let connections = Connections::new(settings)?;
    let data_dir = DataDir::open(settings).await?;
    let spans = Unconnected::open(SpanSignal::new(settings), data_dir.path(), settings)?;
    let logs = Unconnected::open(LogSignal::new(settings), data_dir.path(), settings)?;
    let points = Unconnected::open(MetricSignal::new(settings), data_dir.path(), settings)?;
    // Before the engine, so that a taken port is reported before a long download.
    let grpc = Listener::bind("--otlp-grpc-addr", settings.otlp_grpc_addr)?;
    let http = Listener::bind("--otlp-http-addr", settings.otlp_http_addr)?;
    let api = Listener::bind("--api-addr", settings.api_addr)?;

    let (location, engine) = match settings.clickhouse_url.clone() {
        Some(location) => (location, None),
        None => {
            let engine = Engine::start(settings, data_dir.path());
            let Some(engine) = stop.run_until_cancelled(engine).await.transpose()? else {
                return Ok(());
            };
            (engine.admin.clone().into(), Some(engine))
        }
    };
    let mut backends =
        Backends::start(settings, data_dir.path(), location, engine.is_some()).await?;

    let mut pipelines = Pipelines::new(backends.observability.clone(), settings);
    let spans = pipelines.start(spans);
    let logs = pipelines.start(logs);
    let points = pipelines.start(points);
    let endpoints = Endpoints {
        otlp_grpc: Some(grpc.reachable_at().to_string()),
        otlp_http: Some(connections.url(&http)),
        api: Some(connections.url(&api)),
        tls_cert: settings
            .tls_cert
            .as_ref()
            .map(std::path::absolute)
            .transpose()?,
        clickhouse: engine
            .as_ref()
            .map(|engine| SqlEndpoint::new(&engine.reader, engine)),
    };
    let budget = Budget::new(settings);
    let otlp = otlp::Routes::new(access.clone(), budget.clone(), settings)
        .signal(spans.clone())
        .signal(logs.clone())
        .signal(points.clone())
        .into_router()?;
    connections.serve(grpc, otlp.clone());
    connections.serve(http, otlp.clone());
    let (prices, recount) = (Prices::new(settings), Recount::new());
    let usage = spans
        .clone()
        .maintain_usage(prices.clone(), recount.clone());
    let usage = AbortOnDropHandle::new(tokio::spawn(usage));
    let older_keys = AbortOnDropHandle::new(tokio::spawn(spans.clone().note_older_keys()));
    let upkeep = AbortOnDropHandle::new(tokio::spawn(spans.clone().keep_up()));
    if spans.clickhouse().has_schema() {
        recount.wait(RECOUNT_PATIENCE).await;
    }
    let reader = SpanReader::new(
        spans.clickhouse().clone(),
        spans.backlog().clone(),
        logs.backlog().clone(),
        prices,
    );
    let domains = backends.open_domains(
        settings,
        (spans.clone(), reader.clone()),
        logs.clone(),
        points.clone(),
    );
    let app = api::App {
        pipelines: pipelines.all().into(),
        spans: spans.clone(),
        reader: reader.with_scores(domains.clone()),
        domains,
        logs: LogReader::new(
            logs.clickhouse().clone(),
            logs.backlog().clone(),
            spans.backlog().clone(),
        ),
        metric_reader: MetricReader::new(&points, spans.backlog().clone()),
        recount,
        access: access.clone(),
        budget: budget.clone(),
        backups: engine.is_some().then(|| {
            let embedded = backends.default_store();
            Arc::new(Backups::new(data_dir.path(), embedded, pipelines.all()))
        }),
        metrics,
    };
    let routes = api::router(app.clone(), settings)?;
    let for_tools = api::surround(routes.clone(), access.clone(), budget.clone());
    let routes = routes.merge(mcp::router(for_tools, access.clone(), settings).await?);
    let otlp_url = endpoints.otlp_http.clone().unwrap_or_default();
    let site = api::surround(
        ui::add_pages(routes, app, settings, otlp_url),
        access,
        budget,
    );
    // With OTLP here too, one address is all that the command line needs.
    connections.serve(api, otlp::beside_api(site, otlp));
    endpoints.write(data_dir.path())?;
    announce(&endpoints);

    let outcome = tokio::select! {
        () = stop.cancelled() => Ok(()),
        error = backends.failure() => Err(error),
        error = pipelines.failure() => Err(error),
    };

    tracing::info!("stopping");
    drop((usage, older_keys, upkeep));
    connections.close().await;
    if outcome.is_ok() {
        tokio::join!(pipelines.drain(), backends.drain(settings));
    }
    drop(pipelines);
    backends.disconnect().await;
    if let Some(engine) = engine {
        engine.stop().await;
    }
    outcome
}

/// Runs only the embedded ClickHouse, until SIGTERM or SIGINT.
pub async fn run_engine(settings: &Settings, announce: impl FnOnce(&Endpoints)) -> Result<()> {
    let stop = stop_on_signal()?;
    listen::raise_file_limit()?;
    let data_dir = DataDir::open(settings).await?;
    let engine = Engine::start(settings, data_dir.path());
    let Some(engine) = stop.run_until_cancelled(engine).await.transpose()? else {
        return Ok(());
    };
    clickhouse::create_database(
        &clickhouse::plain_client(&engine.admin),
        &engine.admin.database,
    )
    .await?;
    let endpoints = Endpoints {
        clickhouse: Some(SqlEndpoint::new(&engine.admin, &engine)),
        ..Endpoints::default()
    };
    endpoints.write(data_dir.path())?;
    announce(&endpoints);
    stop.cancelled().await;
    engine.stop().await;
    Ok(())
}

/// A second signal ends the process at once, which loses nothing that was acknowledged.
fn stop_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if trigger.is_cancelled() {
                crate::support::partial::remove_all_and_exit(130);
            }
            trigger.cancel();
        }
    });
    Ok(stop)
}
