//! The servers that lead to a database, and which of them is asked.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use clickhouse::Client;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Error, Query, cluster, plain_client};
use crate::config::{Address, Location};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A server that takes longer to answer `SELECT 1` is taken for frozen.
pub const PROBE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Servers {
    pub location: Location,
    /// One for each of the location's addresses.
    clients: RwLock<Vec<Client>>,
    /// It is asked first for as long as it answers.
    current: watch::Sender<usize>,
}

fn connect(location: &Location) -> Vec<Client> {
    let mut clients = Vec::from_iter(location.addresses().iter().map(plain_client));
    for (name, value) in location.cluster.iter().flat_map(cluster::settings) {
        for client in &mut clients {
            client.set_setting(*name, *value);
        }
    }
    clients
}

/// For a statement that is not safe to repeat. It is the last address if no other answers.
pub async fn first_to_answer(location: &Location) -> Address {
    let (servers, mut server) = (Servers::new(location.clone()), 0);
    while server + 1 < servers.count() && !servers.answers(server).await {
        server += 1;
    }
    location.addresses()[server].clone()
}

impl Servers {
    pub fn new(location: Location) -> Self {
        Self {
            clients: RwLock::new(connect(&location)),
            location,
            current: watch::Sender::new(0),
        }
    }

    pub fn count(&self) -> usize {
        self.location.addresses().len()
    }

    pub fn client(&self, server: usize) -> Client {
        let clients = self.clients.read();
        clients.unwrap_or_else(PoisonError::into_inner)[server].clone()
    }

    /// For what must work before the database exists.
    pub fn outside(&self, server: usize) -> Client {
        self.client(server).with_database("system")
    }

    pub fn prepare(&self, server: usize, query: &Query) -> clickhouse::query::Query {
        let mut prepared = self.client(server).query_raw(query.sql.as_str());
        for (name, value) in &query.settings {
            prepared = prepared.with_setting(*name, value);
        }
        for (name, value) in &query.params {
            prepared = prepared.param(name, value);
        }
        prepared
    }

    pub fn disconnect(&self) {
        let clients = self.clients.write();
        *clients.unwrap_or_else(PoisonError::into_inner) = connect(&self.location);
    }

    /// Tries one server after another until one answers, so `attempt` must be safe to repeat.
    pub async fn ask<T, Cause: Into<Error>, Answer: Future<Output = Result<T, Cause>>>(
        &self,
        attempt: impl Fn(usize) -> Answer,
    ) -> Result<T, Error> {
        let mut current = self.current.subscribe();
        let first = *current.borrow_and_update();
        let mut failure = Error::TimedOut;
        for server in self.from(first) {
            let answer = async { attempt(server).await.map_err(Into::into) };
            let answer = tokio::select! {
                answer = answer => answer,
                _ = current.changed(), if server == first => continue,
            };
            match answer {
                Err(error @ Error::Unreachable(_)) => failure = error,
                answer => {
                    self.go_over(first, server);
                    return answer;
                }
            }
        }
        Err(failure)
    }

    fn from(&self, first: usize) -> impl Iterator<Item = usize> {
        (first..self.count()).chain(0..first)
    }

    fn go_over(&self, from: usize, to: usize) {
        let replace = |current: &mut usize| {
            let is_due = *current == from;
            if is_due {
                *current = to;
            }
            is_due
        };
        if from != to && self.current.send_if_modified(replace) {
            let addresses = self.location.addresses();
            let (from, to) = (&addresses[from], &addresses[to]);
            tracing::warn!(%from, %to, "a ClickHouse does not answer; going on with another");
            metrics::counter!("spanhouse_failovers_total").increment(1);
        }
    }

    /// Leaves a server that holds its connections open and says nothing, which no request notices
    /// before its timeout.
    pub async fn watch(&self) -> ! {
        if self.count() == 1 {
            std::future::pending::<()>().await;
        }
        loop {
            let first = *self.current.borrow();
            for server in self.from(first) {
                if self.answers(server).await {
                    self.go_over(first, server);
                    break;
                }
            }
            sleep(PROBE_INTERVAL).await;
        }
    }

    async fn answers(&self, server: usize) -> bool {
        let probe = self.outside(server).query_raw("SELECT 1").execute();
        matches!(timeout(PROBE_PATIENCE, probe).await, Ok(Ok(())))
    }

    /// Tells servers apart, whatever their URLs. `None` if this one lacks the database.
    pub async fn database_id(&self, server: usize) -> Result<Option<String>, Error> {
        let sql = "SELECT toString(uuid) FROM system.databases WHERE name = {name:String}";
        let query = self.outside(server).query_raw(sql);
        let query = query.param("name", self.location.database());
        Ok(query.fetch_optional().await?)
    }
}
