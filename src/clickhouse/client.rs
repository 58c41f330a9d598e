//! One database as the rest of the program sees it: its servers, and whether its schema is set up.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use super::consistency::Writers;
use super::error::Error;
use super::lanes::Lanes;
use super::migrate::{self, Deployment};
use super::query::Query;
use super::schema::Schema;
use super::servers::Servers;
use super::sql::Sql;
use super::tokens::Tokens;
use crate::config::Location;
use crate::config::projects::DEFAULT_PROJECT;
use crate::support::backoff::Backoff;

#[derive(Clone, Copy)]
pub struct Limits {
    pub insert_timeout: Duration,
    pub query_timeout: Duration,
    pub query_memory: u64,
    pub result_bytes: u64,
}

#[derive(Clone)]
pub struct ClickHouse(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub servers: Servers,
    pub limits: Limits,
    project: &'static str,
    /// Sized when the server first answers. Projects share them, as they do the server's memory.
    pub lanes: Arc<OnceLock<Lanes>>,
    pub tokens: Tokens,
    pub insert_error: Mutex<Option<String>>,
    setup: watch::Sender<Setup>,
    migrating: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
enum Setup {
    Unchecked,
    Current(Deployment),
    Unfit(String),
}

impl ClickHouse {
    pub fn new(location: Location, limits: Limits) -> Self {
        Self::with(location, limits, DEFAULT_PROJECT, Arc::default())
    }

    /// That project's database on the same servers.
    pub fn for_project(&self, project: &'static str, database: &str) -> Self {
        let location = self.location().with_database(database);
        Self::with(location, self.0.limits, project, self.0.lanes.clone())
    }

    fn with(
        location: Location,
        limits: Limits,
        project: &'static str,
        lanes: Arc<OnceLock<Lanes>>,
    ) -> Self {
        Self(Arc::new(Inner {
            servers: Servers::new(location),
            limits,
            project,
            lanes,
            tokens: Tokens::default(),
            insert_error: Mutex::default(),
            setup: watch::Sender::new(Setup::Unchecked),
            migrating: tokio::sync::Mutex::default(),
        }))
    }

    pub fn location(&self) -> &Location {
        &self.0.servers.location
    }

    /// Whose database it is. Counters have that as their last label.
    pub fn project(&self) -> &'static str {
        self.0.project
    }

    pub fn counter(&self, name: impl Into<String>) -> metrics::Counter {
        metrics::counter!(name.into(), "project" => self.0.project)
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Closes the idle connections, each of which would hold up the embedded server's exit.
    pub fn disconnect(&self) {
        self.0.servers.disconnect();
    }

    pub async fn ping(&self, patience: Duration) -> Result<(), Error> {
        let servers = &self.0.servers;
        let answer = servers.ask(|server| servers.client(server).query_raw("SELECT 1").execute());
        let answer = timeout(patience, answer).await;
        answer.unwrap_or(Err(Error::TimedOut))
    }

    /// A statement that changes something, and is safe to repeat. Run it with [`Self::execute`].
    pub fn statement(&self, sql: Sql) -> Query {
        Query::new(sql)
    }

    pub async fn execute(&self, statement: Query) -> Result<(), Error> {
        let patience = self.0.limits.insert_timeout;
        self.execute_within(patience, statement).await
    }

    pub async fn execute_within(&self, patience: Duration, statement: Query) -> Result<(), Error> {
        let done = async {
            let deployment = self.deployment().await?;
            let run = |server| self.prepare(server, &statement, deployment).execute();
            self.0.servers.ask(run).await
        };
        self.within(patience, done).await
    }

    /// The client of one server, with the settings that this deployment needs on every request.
    pub(super) fn consistent_client(
        &self,
        server: usize,
        deployment: Deployment,
        writers: Writers,
    ) -> clickhouse::Client {
        let mut client = self.0.servers.client(server);
        let insert_timeout = self.0.limits.insert_timeout;
        for (name, value) in deployment.topology.settings(writers, insert_timeout) {
            client.set_setting(name, value);
        }
        client
    }

    pub(super) fn prepare(
        &self,
        server: usize,
        query: &Query,
        deployment: Deployment,
    ) -> clickhouse::query::Query {
        let client = self.consistent_client(server, deployment, query.lane.writers());
        let mut prepared = client.query_raw(query.sql.as_str());
        for (name, value) in &query.settings {
            if deployment.version.has_setting(name) {
                prepared = prepared.with_setting(*name, value);
            }
        }
        prepared
    }

    /// Bounds the time of `work`. If it finds that the database was dropped or the server replaced
    /// by an older one, the next request sets things up again.
    pub(super) async fn within<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = timeout(patience, work).await;
        let result = result.unwrap_or(Err(Error::TimedOut));
        let is_outdated = |error: &Error| error.is_missing_schema() || error.is_unknown_setting();
        if result.as_ref().is_err_and(is_outdated) {
            self.0.setup.send_replace(Setup::Unchecked);
        }
        result
    }

    /// Brings the schema up to date, once.
    pub async fn ensure_schema(&self) -> Result<(), Error> {
        self.deployment().await.map(drop)
    }

    pub fn has_schema(&self) -> bool {
        matches!(*self.0.setup.borrow(), Setup::Current(_))
    }

    /// What the servers proved to be when the schema was brought up to date.
    pub(super) async fn deployment(&self) -> Result<Deployment, Error> {
        if let Setup::Current(deployment) = *self.0.setup.borrow() {
            return Ok(deployment);
        }
        let _turn = self.0.migrating.lock().await;
        if let Setup::Current(deployment) = *self.0.setup.borrow() {
            return Ok(deployment);
        }
        let result = migrate::run(&self.0.servers, &Schema::built_in()?).await;
        self.0.setup.send_replace(match &result {
            Ok(deployment) => Setup::Current(*deployment),
            Err(Error::Unfit(why)) => Setup::Unfit(why.clone()),
            Err(_) => Setup::Unchecked,
        });
        result
    }

    /// Keeps to a server that answers, and sets the schema up as soon as one does. Resolves if the
    /// database proves unfit.
    pub async fn watch(&self) -> Error {
        tokio::select! {
            error = self.watch_schema() => error,
            never = self.0.servers.watch() => never,
        }
    }

    async fn watch_schema(&self) -> Error {
        let mut setup = self.0.setup.subscribe();
        let mut backoff = Backoff::default();
        loop {
            let seen = setup.borrow_and_update().clone();
            match seen {
                Setup::Unfit(why) => return Error::Unfit(why),
                Setup::Current(_) => drop(setup.changed().await),
                Setup::Unchecked => {
                    backoff.wait().await;
                    let patience = self.0.limits.insert_timeout;
                    timeout(patience, self.ensure_schema()).await.ok();
                }
            }
        }
    }
}
