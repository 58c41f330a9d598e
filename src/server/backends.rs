//! The ClickHouse databases that the configuration names, and the state that lives in them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::{join_all, select_all, try_join_all};
use tokio::task::JoinSet;

use super::contact::{clickhouse_limits, first_contact};
use crate::clickhouse::ClickHouse;
use crate::config::Location;
use crate::config::routing::{DEFAULT_BACKEND, OBSERVABILITY};
use crate::config::settings::{Ack, Settings};
use crate::domains::documents::Document;
use crate::domains::{Domains, Registration};
use crate::ingest::Pipeline;
use crate::signals::logs::LogSignal;
use crate::signals::metrics::MetricSignal;
use crate::signals::spans::{SpanPipeline, SpanReader};
use crate::state::{Options, Record, Store};

pub struct Backends {
    /// The default backend's comes first.
    stores: Vec<Store>,
    registered: Vec<Registration>,
    /// Where spans go.
    pub observability: ClickHouse,
    tasks: JoinSet<tokio::task::JoinError>,
}

/// The default project's database on each backend, the default backend's first. Every project's
/// handles are made from these.
pub struct Servers(Vec<(String, ClickHouse)>);

impl Servers {
    pub fn new(settings: &Settings, default: Location) -> Result<Self> {
        let mut locations = vec![(DEFAULT_BACKEND, default)];
        for (name, location) in &settings.backends {
            for (other, taken) in &locations {
                ensure!(
                    !taken.overlaps(location),
                    "the backends {other} and {name} are one database: name it once"
                );
            }
            locations.push((name, location.clone()));
        }
        let connect = |(name, location): (&str, _)| {
            (
                name.to_owned(),
                ClickHouse::new(location, clickhouse_limits(settings)),
            )
        };
        Ok(Self(locations.into_iter().map(connect).collect()))
    }

    /// `database` is the project's on the default backend, and `settings` are its own.
    pub fn of_project(&self, project: &'static str, database: &str, settings: &Settings) -> Self {
        let of_backend = |(name, clickhouse): &(String, ClickHouse)| {
            let database = settings
                .backends
                .get(name)
                .map_or(database, Location::database);
            (name.clone(), clickhouse.for_project(project, database))
        };
        Self(self.0.iter().map(of_backend).collect())
    }
}

impl Backends {
    pub async fn start(
        settings: &Settings,
        data_dir: &Path,
        servers: Servers,
        is_embedded: bool,
    ) -> Result<Self> {
        // Every backend's journal is drained, even if no domain is sent there any more.
        let registered = crate::api::registered();
        let tables = registered.iter().flat_map(|domain| domain.tables);
        let tables = Vec::from_iter(tables.map(|owned| owned.table).chain([Document::TABLE]));
        let (mut stores, mut drains) = (Vec::new(), Vec::new());
        for (name, clickhouse) in servers.0 {
            let options = options(settings, &name, is_embedded && name == DEFAULT_BACKEND);
            let dir = data_dir.join("journal/state").join(name);
            let (store, drain) = Store::open(&dir, clickhouse, tables.clone(), options)?;
            stores.push(store);
            drains.push(drain);
        }
        let contact = |store: &Store| {
            let store = store.clone();
            async move { first_contact(&store.clickhouse, store.options.exclusive).await }
        };
        try_join_all(stores.iter().map(contact)).await?;

        let mut tasks = JoinSet::new();
        for (store, drain) in stores.iter().zip(drains) {
            tasks.spawn(store.clone().run(drain));
        }
        let spans = settings.domains.backend(OBSERVABILITY);
        let spans = stores
            .iter()
            .find(|store| Some(&*store.options.backend) == spans);
        let observability = spans.unwrap_or(&stores[0]).clickhouse.clone();
        Ok(Self {
            stores,
            registered,
            observability,
            tasks,
        })
    }

    pub fn default_store(&self) -> Store {
        self.stores[0].clone()
    }

    /// Opens every domain that is not off, and starts its background work.
    pub fn open_domains(
        &mut self,
        settings: &Settings,
        spans: (Arc<SpanPipeline>, SpanReader),
        logs: Arc<Pipeline<LogSignal>>,
        metrics: Arc<Pipeline<MetricSignal>>,
    ) -> Arc<Domains> {
        let (routing, stores) = (settings.domains.clone(), self.stores.clone());
        let domains = Domains::open(&self.registered, routing, stores, spans, logs, metrics);
        let domains = Arc::new(domains);
        let working = domains.clone();
        self.tasks.spawn(async move { working.work().await });
        domains
    }

    /// Resolves if the server cannot go on.
    pub async fn failure(&mut self) -> anyhow::Error {
        let stores = self.stores.iter();
        let schemas = select_all(stores.map(|store| Box::pin(store.clickhouse.watch())));
        tokio::select! {
            (error, ..) = schemas => error.into(),
            panic = self.tasks.join_next() => anyhow!("the writer of state failed: {panic:?}"),
        }
    }

    /// Drains the state journals, which frees the role of writer for another server.
    pub async fn drain(&self, settings: &Settings) {
        let stores = &self.stores;
        let closed = join_all(
            stores
                .iter()
                .map(|store| store.close(settings.shutdown_timeout)),
        );
        for (store, closed) in stores.iter().zip(closed.await) {
            if let Err(error) = closed {
                let backend = &store.options.backend;
                tracing::warn!(backend, %error, "this data folder stays the state writer");
            }
        }
    }

    pub async fn disconnect(mut self) {
        self.tasks.shutdown().await;
        for store in &self.stores {
            store.clickhouse.disconnect();
        }
    }
}

fn options(settings: &Settings, backend: &str, exclusive: bool) -> Options {
    Options {
        backend: backend.to_owned(),
        exclusive,
        ack_stored: settings.ack == Ack::Stored,
        journal_budget: settings.state_journal_budget.as_u64(),
        // One half is for records, the other for the newest messages of threads.
        cache_bytes: settings.state_cache_size.as_u64() / 2,
        vector_cache_bytes: settings.vector_cache_size.as_u64(),
        batch_bytes: settings.batch_size.as_u64(),
        batch_interval: settings.batch_interval,
        wait_timeout: settings.store_wait_timeout,
    }
}
