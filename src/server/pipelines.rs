//! The running pipelines, one for each signal, with their writers.

use std::sync::Arc;

use anyhow::anyhow;
use futures_util::future::join_all;
use tokio::task::JoinSet;

use super::telemetry;
use crate::clickhouse::ClickHouse;
use crate::config::settings::Settings;
use crate::ingest::{AnyPipeline, Pipeline, Signal, Unconnected};
use crate::wire::Protocol;

/// Dropping this stops their tasks.
pub struct Pipelines {
    clickhouse: ClickHouse,
    settings: Arc<Settings>,
    all: Vec<Arc<AnyPipeline>>,
    writers: JoinSet<anyhow::Error>,
}

impl Pipelines {
    pub fn new(clickhouse: ClickHouse, settings: Arc<Settings>) -> Self {
        Self {
            clickhouse,
            settings,
            all: Vec::new(),
            writers: JoinSet::new(),
        }
    }

    pub fn start<S: Signal>(&mut self, opened: Unconnected<S>) -> Arc<Pipeline<S>> {
        telemetry::describe_signal(self.clickhouse.project(), S::NAME, S::Protocol::NOUN);
        let (pipeline, writer) = opened.connect(self.clickhouse.clone(), &self.settings);
        self.writers.spawn(async {
            let panic = writer.await;
            anyhow!("the writer of {} failed: {panic:?}", S::NAME)
        });
        self.all.push(pipeline.any());
        pipeline
    }

    pub fn all(&self) -> Vec<Arc<AnyPipeline>> {
        self.all.clone()
    }

    /// Resolves if a writer has stopped.
    pub async fn failure(&mut self) -> anyhow::Error {
        match self.writers.join_next().await {
            Some(ended) => ended.unwrap_or_else(|panic| anyhow!("a writer failed: {panic}")),
            None => std::future::pending().await,
        }
    }

    /// Refuses further writes, and gives ClickHouse `shutdown_timeout` to store the rest.
    pub async fn drain(&self) {
        let close = async |pipeline: &Arc<AnyPipeline>| {
            let closed = pipeline.journal().close(self.settings.shutdown_timeout);
            if closed.await.is_err() {
                tracing::warn!(
                    "ClickHouse lacks some {}, which stay in the journal for the next start",
                    pipeline.name()
                );
            }
        };
        join_all(self.all.iter().map(close)).await;
    }
}
