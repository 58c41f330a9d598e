//! Puts one batch of the journal in ClickHouse, or sets it aside.

use std::sync::Arc;

use anyhow::Context;

use super::{Entry, Error, Spans, block, blocking};
use crate::journal::{Batch, Origin};
use crate::support::backoff::Backoff;

/// Encodes at once, so that only the columns stay in memory while ClickHouse takes them.
pub fn store(spans: Arc<Spans>, Batch { records, origin }: Batch) -> impl Future<Output = ()> {
    let entries = records
        .into_iter()
        .map(|record| Entry::read(record.payload));
    let entries: Option<Vec<Entry>> = entries.collect();
    let encoded = entries.map(|entries| block::encode(&entries, &origin.name()));
    async move {
        if let Err(refusal) = insert(&spans, encoded).await {
            set_aside(spans, origin, refusal).await;
        }
    }
}

async fn set_aside(spans: Arc<Spans>, origin: Origin, refusal: Error) {
    let mut backoff = Backoff::default();
    loop {
        let (spans, origin, reason) = (spans.clone(), origin.clone(), refusal.to_string());
        match blocking(move || spans.set_aside.keep(&origin, &reason)).await {
            Ok(path) => {
                metrics::counter!("spanhouse_batches_set_aside_total").increment(1);
                let path = path.display();
                tracing::error!(%path, %refusal, "set a batch aside; `spanhouse replay` sends it again");
                return;
            }
            Err(error) => tracing::error!(%error, %refusal, "cannot set a refused batch aside"),
        }
        backoff.wait().await;
    }
}

async fn insert(spans: &Spans, encoded: Option<block::Encoded>) -> Result<(), Error> {
    let encoded = encoded.context("the journal holds a kind of record that is unknown here")?;
    spans
        .resource_keys
        .store(&spans.clickhouse, encoded.resource_keys)
        .await?;
    for insert in &encoded.inserts {
        spans.clickhouse.insert(insert).await?;
    }
    metrics::counter!("spanhouse_spans_stored_total").increment(encoded.spans);
    Ok(())
}
