//! Puts the parts together, starts them in order, and stops them in the reverse.

mod backends;
mod connection;
mod contact;
mod data_dir;
pub mod endpoints;
mod listen;
mod pipelines;
mod project;
mod projects;
mod reload;
mod telemetry;
mod tls;

use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Gate;
use crate::access::in_flight::Budget;
use crate::backup::Stage;
use crate::clickhouse;
use crate::config::projects::DEFAULT_PROJECT;
use crate::config::settings::Settings;
use crate::engine::Engine;
use crate::signals::retention;
use backends::Servers;
pub use data_dir::DataDir;
use endpoints::{Endpoints, SqlEndpoint};
use listen::{Connections, Listener};
use project::{Commons, Journals};
use projects::Projects;
pub use reload::Changes;

/// Runs the whole server until SIGTERM or SIGINT. `load` reads the settings again after each of
/// `changes`, and `announce` is called once the server is ready.
pub async fn serve(
    settings: Arc<Settings>,
    changes: Changes,
    load: impl Fn() -> Result<Settings>,
    announce: impl FnOnce(&Endpoints),
) -> Result<()> {
    retention::check_rules(&settings)?;
    let stop = stop_on_signal()?;
    let metrics = telemetry::install()?;
    let gate = Arc::new(Gate::new(&settings)?);
    let connections = Connections::new(&settings)?;
    let data_dir = DataDir::open(&settings).await?;
    gate.end_orphaned_sign_ins();
    let journals = Journals::open(data_dir.path(), &settings.for_project(DEFAULT_PROJECT))?;
    // Before the engine, so that a taken port is reported before a long download.
    let grpc = Listener::bind("--otlp-grpc-addr", settings.otlp_grpc_addr)?;
    let http = Listener::bind("--otlp-http-addr", settings.otlp_http_addr)?;
    let api = Listener::bind("--api-addr", settings.api_addr)?;

    let (location, engine) = match settings.clickhouse_url.clone() {
        Some(location) => (location, None),
        None => {
            let engine = Engine::start(&settings, data_dir.path());
            let Some(engine) = stop.run_until_cancelled(engine).await.transpose()? else {
                return Ok(());
            };
            (engine.admin.clone().into(), Some(engine))
        }
    };
    let (failures, mut failed) = mpsc::channel(1);
    let commons = Commons {
        data_dir: data_dir.path().to_owned(),
        gate,
        budget: Budget::new(&settings),
        metrics,
        apps: Arc::default(),
        servers: Servers::new(&settings, location)?,
        backups: engine.is_some().then(|| Stage::new(data_dir.path())),
        otlp_url: connections.url(&http),
        closing: CancellationToken::new(),
        tasks: TaskTracker::new(),
        failures,
    };
    let projects = Projects::start(commons, settings.clone(), journals).await?;
    let certificate = settings.tls_cert.as_ref().map(std::path::absolute);
    let mut endpoints = Endpoints {
        otlp_grpc: Some(grpc.reachable_at().to_string()),
        otlp_http: Some(connections.url(&http)),
        api: Some(connections.url(&api)),
        tls_cert: certificate.transpose()?,
        ..Endpoints::default()
    };
    connections.serve(grpc, projects.router(|project| &project.otlp));
    connections.serve(http, projects.router(|project| &project.otlp));
    connections.serve(api, projects.router(|project| &project.site));
    if let Some(engine) = &engine {
        endpoints.set_readers(engine, &settings);
    }
    endpoints.write(data_dir.path())?;
    announce(&endpoints);

    let outcome = tokio::select! {
        () = stop.cancelled() => Ok(()),
        Some(error) = failed.recv() => Err(error),
        never = reload::follow(&projects, settings, changes, load) => never,
    };

    tracing::info!("stopping");
    connections.close().await;
    projects.commons.closing.cancel();
    projects.commons.tasks.close();
    projects.commons.tasks.wait().await;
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
