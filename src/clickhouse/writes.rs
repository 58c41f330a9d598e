//! Inserts, and their retries.

use std::time::Instant;

use bytes::Bytes;

use super::client::ClickHouse;
use super::consistency::Writers;
use super::error::Error;
use super::insert::Insert;
use crate::support::backoff::Backoff;

/// Compression runs on the async threads, so it gets small pieces.
const PIECE_BYTES: usize = 1 << 20;
/// Copying less than this costs less than sending it alone.
const SMALL_BYTES: usize = 16 << 10;

impl ClickHouse {
    /// Inserts into a table that any number of servers write, retrying for as long as ClickHouse is
    /// unreachable. Fails only if it rejects the data permanently.
    pub async fn insert(&self, insert: &Insert) -> Result<(), Error> {
        self.persist(insert.table, || self.try_insert(insert, Writers::Many))
            .await
    }

    /// A single attempt, for the state writer, which confirms its role before each one.
    pub async fn insert_once(&self, insert: &Insert) -> Result<(), Error> {
        self.report(insert.table, self.try_insert(insert, Writers::One).await)
    }

    /// Retries a step of writing to `table` as [`Self::insert`] does, and reports its failures as
    /// those of an insert.
    pub async fn persist<T, Attempt: Future<Output = Result<T, Error>>>(
        &self,
        table: &'static str,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::default();
        loop {
            match self.report(table, attempt().await) {
                Err(error) if !error.is_bad_data() => backoff.wait().await,
                result => return result,
            }
        }
    }

    async fn try_insert(&self, insert: &Insert, writers: Writers) -> Result<(), Error> {
        let started = Instant::now();
        let sent = async {
            let deployment = self.deployment().await?;
            let to_server = |server| {
                let client = self.consistent_client(server, deployment, writers);
                let under = move |token| send(client.clone(), insert, token);
                self.0.tokens.send(insert, under)
            };
            self.0.servers.ask(to_server).await
        };
        self.within(self.limits().insert_timeout, sent).await?;
        let seconds = metrics::histogram!("spanhouse_insert_seconds", "table" => insert.table, "project" => self.project());
        seconds.record(started.elapsed());
        Ok(())
    }

    fn report<T>(&self, table: &'static str, result: Result<T, Error>) -> Result<T, Error> {
        let Err(error) = &result else {
            if self.0.insert_error.lock().take().is_some() {
                tracing::info!(table, "ClickHouse takes inserts again");
            }
            return result;
        };
        metrics::counter!("spanhouse_insert_errors_total", "table" => table, "project" => self.project()).increment(1);
        if !error.is_bad_data()
            && self
                .0
                .insert_error
                .lock()
                .replace(error.to_string())
                .is_none()
        {
            tracing::warn!(table, %error, "an insert failed; the journal keeps it for a retry");
        }
        result
    }

    /// Why the last insert failed, if none has gone through since.
    pub fn insert_error(&self) -> Option<String> {
        self.0.insert_error.lock().clone()
    }
}

async fn send(client: clickhouse::Client, insert: &Insert, token: String) -> Result<(), Error> {
    let Insert { table, clause, .. } = insert;
    let mut request = client
        .insert_formatted_with(format!("INSERT INTO {table} {clause}"))
        .with_setting("insert_deduplication_token", token)
        .with_setting("async_insert", "0")
        .with_setting("max_partitions_per_insert_block", "0");
    let is_small = |data: &Bytes| data.len() < SMALL_BYTES;
    let runs = insert.data.chunk_by(|a, b| is_small(a) && is_small(b));
    for run in runs.flat_map(|run| run.chunks(PIECE_BYTES / SMALL_BYTES)) {
        let mut data = match run {
            [one] => one.clone(),
            several => several.concat().into(),
        };
        while !data.is_empty() {
            let piece = data.split_to(data.len().min(PIECE_BYTES));
            request.send(piece).await?;
        }
    }
    Ok(request.end().await?)
}
