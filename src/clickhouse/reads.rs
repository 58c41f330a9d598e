//! Reads, each with bounded time, memory and result.

use bytes::Bytes;
use clickhouse::{RowOwned, RowRead};

use super::client::ClickHouse;
use super::error::Error;
use super::lanes::Lanes;
use super::query::{Lane, Query};
use super::sql::Sql;

const MAX_RESULT_ROWS: &str = "2000000";

impl ClickHouse {
    /// A read that is cancelled when its caller disconnects. Run it with [`Self::fetch`].
    pub fn select(&self, sql: Sql) -> Query {
        let limits = self.limits();
        let seconds = limits.query_timeout.as_secs_f64().ceil();
        self.unbounded_select(sql)
            .with_setting("max_execution_time", seconds.to_string())
            .with_setting("max_result_bytes", limits.result_bytes.to_string())
            .with_setting("max_result_rows", MAX_RESULT_ROWS)
    }

    /// A read that a write depends on. It has `insert_timeout`, and none of the limits for users'
    /// queries, so the statement itself must bound its result.
    pub fn select_for_insert(&self, sql: Sql) -> Query {
        self.unbounded_select(sql).in_lane(Lane::Ingest)
    }

    fn unbounded_select(&self, sql: Sql) -> Query {
        self.statement(sql)
            .with_setting("cancel_http_readonly_queries_on_client_close", "1")
            // FINAL must also see a copy that was received on another day, and so is in another
            // partition.
            .with_setting("do_not_merge_across_partitions_select_final", "0")
            // Its four threads take longer to start than most answers take to write.
            .with_setting("output_format_parallel_formatting", "0")
            .with_setting("readonly", "2")
    }

    pub async fn fetch<Row: RowOwned + RowRead>(&self, query: Query) -> Result<Vec<Row>, Error> {
        self.read(&query, clickhouse::query::Query::fetch_all).await
    }

    /// Like [`Self::fetch`], for rows whose columns are known only at run time.
    pub async fn fetch_row_binary(&self, query: Query) -> Result<Bytes, Error> {
        let bytes = |query: clickhouse::query::Query| async {
            query.fetch_bytes("RowBinary")?.collect().await
        };
        self.read(&query, bytes).await
    }

    /// Like [`Self::fetch`], but calls `each` for every row as it arrives, so the result may be of any
    /// size. After a failover or a retry with more memory, some rows are repeated.
    pub async fn fetch_each<Row: RowOwned + RowRead>(
        &self,
        query: Query,
        each: impl Fn(Row),
    ) -> Result<(), Error> {
        let query = query
            .with_setting("max_result_bytes", "0")
            .with_setting("max_result_rows", "0");
        self.read(&query, |query| each_row(query, &each)).await
    }

    /// Calls `each` for every row as it arrives, with no limit on rows or time. After a failover,
    /// some rows are repeated.
    pub async fn stream<Row: RowOwned + RowRead>(
        &self,
        query: Query,
        each: impl Fn(Row),
    ) -> Result<(), Error> {
        let deployment = self.deployment().await?;
        let show = |server| each_row(self.prepare(server, &query, deployment), &each);
        self.0.servers.ask(show).await
    }

    async fn read<T, Answer: Future<Output = clickhouse::error::Result<T>>>(
        &self,
        query: &Query,
        fetch: impl Fn(clickhouse::query::Query) -> Answer,
    ) -> Result<T, Error> {
        let answer = async {
            let (fetch, deployment) = (&fetch, self.deployment().await?);
            let lanes = || Lanes::new(deployment.capacity, self.limits().query_memory);
            let with_memory = |memory: u64| {
                self.0.servers.ask(move |server| {
                    let prepared = self.prepare(server, query, deployment);
                    fetch(prepared.with_setting("max_memory_usage", memory.to_string()))
                })
            };
            let lanes = self.0.lanes.get_or_init(lanes);
            lanes.run(query.lane, with_memory).await
        };
        let patience = match query.lane {
            Lane::Ingest => self.limits().insert_timeout,
            _ => self.limits().query_timeout,
        };
        self.within(patience, answer).await
    }
}

async fn each_row<Row: RowOwned + RowRead>(
    query: clickhouse::query::Query,
    each: &impl Fn(Row),
) -> clickhouse::error::Result<()> {
    let mut rows = query.fetch::<Row>()?;
    while let Some(row) = rows.next().await? {
        each(row);
        tokio::task::consume_budget().await;
    }
    Ok(())
}
