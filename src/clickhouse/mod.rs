//! The one way to ClickHouse, embedded or external: bounded reads, retried inserts and the
//! schema's migrations. It knows no domain's SQL.

#![allow(
    dead_code,
    unused_imports,
    reason = "until every query is built with `sql!`"
)]

mod cluster;
mod error;
mod migrate;
pub mod native;
mod query;
mod servers;
mod sql;
mod storage;
mod tokens;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clickhouse::{Client, Compression, RowOwned, RowRead};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use crate::config::{Address, Location};
pub use cluster::{replicated_settings, replicated_statements};
pub use error::Error;
pub use migrate::create_database;
pub use query::{Lane, Query};
use servers::Servers;
pub use servers::first_to_answer;
pub(crate) use sql::sql;
pub use sql::{Bind, Sql};

use crate::support::backoff::Backoff;
use crate::support::outgoing;

/// Below the three seconds after which older servers close an idle connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// Compression runs on the async threads, so it gets small pieces.
const INSERT_PIECE_BYTES: usize = 1 << 20;
/// Which is also the most spans that one trace can have and still be read.
const MAX_RESULT_ROWS: &str = "2000000";
/// Room for long lists of ids.
const MAX_QUERY_BYTES: &str = "16777216";
const MAX_CONCURRENT_READS: usize = 32;

#[derive(Clone, Copy)]
pub struct Limits {
    pub insert_timeout: Duration,
    pub query_timeout: Duration,
    pub query_memory: u64,
    pub result_bytes: u64,
}

#[derive(Clone)]
pub struct ClickHouse(Arc<Inner>);

struct Inner {
    servers: Servers,
    limits: Limits,
    schema: watch::Sender<Schema>,
    migrating: tokio::sync::Mutex<()>,
    reads: Semaphore,
    tokens: tokens::Tokens,
    insert_error: Mutex<Option<String>>,
}

#[derive(Clone, PartialEq)]
enum Schema {
    Unchecked,
    Current,
    Unfit(String),
}

/// One `INSERT`, whole, so that it can be sent again.
pub struct Insert {
    pub table: &'static str,
    /// What follows the table's name, such as `FORMAT Native`.
    pub clause: String,
    /// Names the rows, so that retries do not pile up copies. The table's name is added.
    pub token: String,
    pub data: Vec<Bytes>,
}

/// `text` as an SQL string, in which only letters and digits stand for themselves.
pub fn literal(text: &str) -> String {
    sql!("{text}", text).to_string()
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::trusted(text)
    }
}

impl From<&String> for Sql {
    fn from(text: &String) -> Self {
        Self::trusted(text)
    }
}

/// A client with no settings of ours, for SQL that a user wrote.
pub fn plain_client(address: &Address) -> Client {
    let mut http = HttpConnector::new();
    http.enforce_http(false);
    // Otherwise the last chunk of an insert waits 40 ms for a delayed ack.
    http.set_nodelay(true);
    http.set_connect_timeout(Some(outgoing::CONNECT_TIMEOUT));
    let connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(outgoing::tls_config(&address.url))
        .https_or_http()
        .enable_http1()
        .wrap_connector(http);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .build(connector);
    // On loopback, compression costs both sides CPU and saves nothing.
    let compression = match outgoing::is_loopback(&address.url) {
        true => Compression::None,
        false => Compression::Lz4,
    };
    Client::with_http_client(pool)
        .with_url(address.url.as_str())
        .with_user(&address.user)
        .with_password(&address.password)
        .with_database(&address.database)
        .with_compression(compression)
}

impl ClickHouse {
    pub fn new(location: Location, limits: Limits) -> Self {
        Self(Arc::new(Inner {
            servers: Servers::new(location),
            limits,
            schema: watch::Sender::new(Schema::Unchecked),
            migrating: tokio::sync::Mutex::default(),
            reads: Semaphore::new(MAX_CONCURRENT_READS),
            tokens: tokens::Tokens::default(),
            insert_error: Mutex::default(),
        }))
    }

    pub fn location(&self) -> &Location {
        &self.0.servers.location
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Closes the idle connections, each of which would hold up the embedded server's exit.
    pub fn disconnect(&self) {
        self.0.servers.disconnect();
    }

    /// A read with bounded time, memory and result, which ends when its caller leaves.
    /// Run it with [`Self::fetch`].
    pub fn select(&self, sql: impl Into<Sql>) -> Query {
        let limits = self.0.limits;
        let seconds = limits.query_timeout.as_secs_f64().ceil();
        self.statement(sql)
            .with_setting("max_execution_time", seconds.to_string())
            .with_setting("max_memory_usage", limits.query_memory.to_string())
            .with_setting("max_result_bytes", limits.result_bytes.to_string())
            .with_setting("max_result_rows", MAX_RESULT_ROWS)
            .with_setting("cancel_http_readonly_queries_on_client_close", "1")
            // FINAL must also see a copy that came on another day.
            .with_setting("do_not_merge_across_partitions_select_final", "0")
            // Its four threads take longer to start than most answers take to write.
            .with_setting("output_format_parallel_formatting", "0")
            .with_setting("readonly", "2")
    }

    pub async fn fetch<Row: RowOwned + RowRead>(&self, query: Query) -> Result<Vec<Row>, Error> {
        let rows = |server| self.0.servers.prepare(server, &query).fetch_all();
        self.read(self.0.servers.ask(rows)).await
    }

    /// Like [`Self::fetch`], for rows whose columns are known only at run time.
    pub async fn fetch_row_binary(&self, query: Query) -> Result<Bytes, Error> {
        let bytes = |server| {
            let query = self.0.servers.prepare(server, &query);
            async { query.fetch_bytes("RowBinary")?.collect().await }
        };
        self.read(self.0.servers.ask(bytes)).await
    }

    /// Shows rows to `each` as they come, with no bound on their number or time. After a
    /// failover, it shows some of them again.
    pub async fn stream<Row: RowOwned + RowRead>(
        &self,
        query: Query,
        each: impl Fn(Row),
    ) -> Result<(), Error> {
        let (query, each) = (&query, &each);
        let show = |server| async move {
            let mut rows = self.0.servers.prepare(server, query).fetch::<Row>()?;
            while let Some(row) = rows.next().await? {
                each(row);
                tokio::task::consume_budget().await;
            }
            Ok::<_, Error>(())
        };
        self.0.servers.ask(show).await
    }

    async fn read<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let rows = async {
            let _turn = self.0.reads.acquire().await;
            self.ensure_schema().await?;
            answer.await
        };
        let result = timeout(self.0.limits.query_timeout, rows).await;
        self.noting_missing_schema(result.unwrap_or(Err(Error::TimedOut)))
    }

    pub async fn ping(&self, patience: Duration) -> Result<(), Error> {
        let answer = timeout(patience, self.execute(self.statement("SELECT 1"))).await;
        answer.unwrap_or(Err(Error::TimedOut))
    }

    /// A statement that changes something, and is safe to repeat. Run it with [`Self::execute`].
    pub fn statement(&self, sql: impl Into<Sql>) -> Query {
        Query::new(sql.into()).with_setting("max_query_size", MAX_QUERY_BYTES)
    }

    pub async fn execute(&self, statement: Query) -> Result<(), Error> {
        let run = |server| self.0.servers.prepare(server, &statement).execute();
        let done = timeout(self.0.limits.insert_timeout, self.0.servers.ask(run)).await;
        done.unwrap_or(Err(Error::TimedOut))
    }

    /// Inserts, however long ClickHouse is away. Fails only if it refuses the data for good.
    pub async fn insert(&self, insert: &Insert) -> Result<(), Error> {
        let mut backoff = Backoff::default();
        loop {
            match self.insert_once(insert).await {
                Err(error) if !error.is_bad_data() => backoff.wait().await,
                result => return result,
            }
        }
    }

    /// One try, for a caller that has something to check before each.
    pub async fn insert_once(&self, insert: &Insert) -> Result<(), Error> {
        let (table, started) = (insert.table, Instant::now());
        let result = timeout(self.0.limits.insert_timeout, self.try_insert(insert)).await;
        let result = self.noting_missing_schema(result.unwrap_or(Err(Error::TimedOut)));
        let Err(error) = result else {
            let seconds = metrics::histogram!("spanhouse_insert_seconds", "table" => table);
            seconds.record(started.elapsed());
            if self.set_insert_error(None) {
                tracing::info!(table, "ClickHouse takes inserts again");
            }
            return Ok(());
        };
        metrics::counter!("spanhouse_insert_errors_total", "table" => table).increment(1);
        if !error.is_bad_data() && !self.set_insert_error(Some(error.to_string())) {
            tracing::warn!(table, %error, "an insert failed; the journal keeps it for a retry");
        }
        Err(error)
    }

    async fn try_insert(&self, insert: &Insert) -> Result<(), Error> {
        self.ensure_schema().await?;
        let send = |server| {
            let under = move |token| self.send(server, insert, token);
            self.0.tokens.send(insert, under)
        };
        self.0.servers.ask(send).await
    }

    async fn send(&self, server: usize, insert: &Insert, token: String) -> Result<(), Error> {
        let Insert { table, clause, .. } = insert;
        let mut request = self
            .0
            .servers
            .client(server)
            .insert_formatted_with(format!("INSERT INTO {table} {clause}"))
            .with_setting("insert_deduplication_token", token)
            .with_setting("async_insert", "0")
            .with_setting("max_partitions_per_insert_block", "0");
        for mut data in insert.data.iter().cloned() {
            while !data.is_empty() {
                let piece = data.split_to(data.len().min(INSERT_PIECE_BYTES));
                request.send(piece).await?;
            }
        }
        Ok(request.end().await?)
    }

    /// Why the last insert failed, if none has gone through since.
    pub fn insert_error(&self) -> Option<String> {
        let error = self.0.insert_error.lock();
        error.unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns whether there was one before.
    fn set_insert_error(&self, error: Option<String>) -> bool {
        let slot = self.0.insert_error.lock();
        std::mem::replace(&mut *slot.unwrap_or_else(PoisonError::into_inner), error).is_some()
    }

    /// A database that was dropped or replaced under us is set up again.
    fn noting_missing_schema<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        if result.as_ref().is_err_and(Error::is_missing_schema) {
            self.0.schema.send_replace(Schema::Unchecked);
        }
        result
    }

    /// Brings the schema up to date, once.
    pub async fn ensure_schema(&self) -> Result<(), Error> {
        let is_current = || *self.0.schema.borrow() == Schema::Current;
        if is_current() {
            return Ok(());
        }
        let _turn = self.0.migrating.lock().await;
        if is_current() {
            return Ok(());
        }
        let result = migrate::run(&self.0.servers).await;
        self.0.schema.send_replace(match &result {
            Ok(()) => Schema::Current,
            Err(Error::Unfit(why)) => Schema::Unfit(why.clone()),
            Err(_) => Schema::Unchecked,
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
        let mut schema = self.0.schema.subscribe();
        let mut backoff = Backoff::default();
        loop {
            let seen = schema.borrow_and_update().clone();
            match seen {
                Schema::Unfit(why) => return Error::Unfit(why),
                Schema::Current => drop(schema.changed().await),
                Schema::Unchecked => {
                    backoff.wait().await;
                    let patience = self.0.limits.insert_timeout;
                    timeout(patience, self.ensure_schema()).await.ok();
                }
            }
        }
    }
}
