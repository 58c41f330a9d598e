//! The one way to ClickHouse, embedded or external: bounded reads, retried inserts and the
//! schema's migrations. It knows no domain's SQL.

mod address;
mod error;
mod migrate;
pub mod native;

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clickhouse::query::Query;
use clickhouse::{Client, Compression, RowOwned, RowRead};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

pub use address::{Address, DEFAULT_DATABASE};
pub use error::Error;
pub use migrate::create_database;

use crate::backoff::Backoff;
use crate::outgoing;

/// Below the three seconds after which older servers close an idle connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// Compression runs on the async threads, so it gets small pieces.
const INSERT_PIECE_BYTES: usize = 1 << 20;
/// Which is also the most spans that one trace can have and still be read.
const MAX_RESULT_ROWS: &str = "2000000";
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
    address: Address,
    limits: Limits,
    client: RwLock<Client>,
    schema: watch::Sender<Schema>,
    migrating: tokio::sync::Mutex<()>,
    reads: Semaphore,
    insert_error: Mutex<Option<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Schema {
    Unchecked,
    Current,
    Newer { found: u32, known: u32 },
}

/// One `INSERT`, whole, so that it can be sent again.
pub struct Insert {
    pub table: &'static str,
    /// What follows the table's name, such as `FORMAT Native`.
    pub clause: String,
    /// Names the rows, so that ClickHouse drops a repeat. The table's name is added.
    pub token: String,
    pub data: Vec<Bytes>,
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
    pub fn new(address: Address, limits: Limits) -> Self {
        Self(Arc::new(Inner {
            client: RwLock::new(plain_client(&address)),
            address,
            limits,
            schema: watch::Sender::new(Schema::Unchecked),
            migrating: tokio::sync::Mutex::default(),
            reads: Semaphore::new(MAX_CONCURRENT_READS),
            insert_error: Mutex::default(),
        }))
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    fn client(&self) -> Client {
        let client = self.0.client.read();
        client.unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Closes the idle connections, each of which would hold up the embedded server's exit.
    pub fn disconnect(&self) {
        let mut client = self
            .0
            .client
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        *client = plain_client(&self.0.address);
    }

    /// A read with bounded time, memory and result, which ends when its caller leaves.
    /// Bind values with `param`, as `{name:Type}`, and run it with [`Self::fetch`].
    pub fn select(&self, sql: &str) -> Query {
        let limits = self.0.limits;
        let seconds = limits.query_timeout.as_secs_f64().ceil();
        self.client()
            .query_raw(sql)
            .with_setting("max_execution_time", seconds.to_string())
            .with_setting("max_memory_usage", limits.query_memory.to_string())
            .with_setting("max_result_bytes", limits.result_bytes.to_string())
            .with_setting("max_result_rows", MAX_RESULT_ROWS)
            .with_setting("cancel_http_readonly_queries_on_client_close", "1")
            // FINAL must also see a copy that came on another day.
            .with_setting("do_not_merge_across_partitions_select_final", "0")
            .with_setting("readonly", "2")
    }

    pub async fn fetch<Row: RowOwned + RowRead>(&self, query: Query) -> Result<Vec<Row>, Error> {
        self.read(query.fetch_all()).await
    }

    /// Like [`Self::fetch`], for rows whose columns are known only at run time.
    pub async fn fetch_row_binary(&self, query: Query) -> Result<Bytes, Error> {
        self.read(async { query.fetch_bytes("RowBinary")?.collect().await })
            .await
    }

    async fn read<T>(
        &self,
        answer: impl Future<Output = clickhouse::error::Result<T>>,
    ) -> Result<T, Error> {
        let rows = async {
            let _turn = self.0.reads.acquire().await;
            self.ensure_schema().await?;
            Ok(answer.await?)
        };
        let result = timeout(self.0.limits.query_timeout, rows).await;
        self.noting_missing_schema(result.unwrap_or(Err(Error::TimedOut)))
    }

    pub async fn ping(&self, patience: Duration) -> Result<(), Error> {
        let answer = timeout(patience, self.execute(self.statement("SELECT 1"))).await;
        answer.unwrap_or(Err(Error::TimedOut))
    }

    /// A statement that changes something. Run it with [`Self::execute`].
    pub fn statement(&self, sql: &str) -> Query {
        self.client().query_raw(sql)
    }

    pub async fn execute(&self, statement: Query) -> Result<(), Error> {
        let done = timeout(self.0.limits.insert_timeout, statement.execute()).await;
        Ok(done.map_err(|_| Error::TimedOut)??)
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
        let Insert { table, clause, .. } = insert;
        let token = format!("{table}-{}", insert.token);
        let mut request = self
            .client()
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
        let result = migrate::run(&self.client(), &self.0.address.database).await;
        self.0.schema.send_replace(match result {
            Ok(()) => Schema::Current,
            Err(Error::NewerSchema { found, known }) => Schema::Newer { found, known },
            Err(_) => Schema::Unchecked,
        });
        result
    }

    /// Sets the schema up as soon as ClickHouse answers, and resolves if it proves too new.
    pub async fn watch_schema(&self) -> Error {
        let mut schema = self.0.schema.subscribe();
        let mut backoff = Backoff::default();
        loop {
            let seen = *schema.borrow_and_update();
            match seen {
                Schema::Newer { found, known } => return Error::NewerSchema { found, known },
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
