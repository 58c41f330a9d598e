//! Failover: the servers that lead to a database, and which of them is in use.

use std::time::Duration;

use clickhouse::Client;
use futures_util::future::join_all;
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::connection::plain_client;
use super::error::Error;
use super::sql::{Sql, sql};
use crate::config::{Address, Location};

/// SQL that tells servers apart, whatever their URLs. The embedded engine has no UUID of its own,
/// and a copied disk keeps its server's.
pub const SERVER_ID: &str = "concat(toString(serverUUID()), hostName(), ':', toString(tcpPort()))";

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A server that takes longer to answer `SELECT 1` is considered frozen.
const PROBE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Servers {
    pub location: Location,
    /// One for each of the location's addresses.
    clients: RwLock<Vec<Client>>,
    /// The server that is tried first, for as long as it answers.
    current: watch::Sender<usize>,
}

fn connect(location: &Location) -> Vec<Client> {
    location.addresses().iter().map(plain_client).collect()
}

/// Picks one server, for a statement that is not idempotent. Falls back to the last address if no
/// other answers.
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
        self.clients.read()[server].clone()
    }

    /// A query with no default database, for what must work before ours exists.
    pub fn outside(&self, server: usize, sql: &Sql) -> clickhouse::query::Query {
        let client = self.client(server).with_database("system");
        client.query_raw(sql.as_str())
    }

    /// Runs DDL on one server, in order.
    pub async fn execute(&self, server: usize, statements: &[Sql]) -> Result<(), Error> {
        let mut client = self.client(server);
        if self
            .location
            .cluster
            .as_ref()
            .is_some_and(|it| it.replicated)
        {
            // The next statement may depend on every replica having made the change.
            client.set_setting("alter_sync", "2");
        }
        for statement in statements {
            client.query_raw(statement.as_str()).execute().await?;
        }
        Ok(())
    }

    pub fn disconnect(&self) {
        *self.clients.write() = connect(&self.location);
    }

    /// The answers of all the servers that give one promptly.
    pub async fn ask_all<T, Answer: Future<Output = clickhouse::error::Result<T>>>(
        &self,
        attempt: impl Fn(usize) -> Answer,
    ) -> Vec<T> {
        let answers = (0..self.count()).map(|server| timeout(PROBE_PATIENCE, attempt(server)));
        let answers = join_all(answers).await;
        answers.into_iter().flatten().flatten().collect()
    }

    /// Tries one server after another until one answers, so `attempt` must be idempotent.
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

    /// Fails over from a frozen server. It keeps its connections open without answering, which a
    /// request would notice only at its timeout.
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
        let probe = self.outside(server, &sql!("SELECT 1")).execute();
        matches!(timeout(PROBE_PATIENCE, probe).await, Ok(Ok(())))
    }
}
