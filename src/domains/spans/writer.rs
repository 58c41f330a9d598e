//! Puts one batch of the journal in ClickHouse, or sets it aside.

use std::sync::Arc;

use anyhow::Context;

use super::{Entry, Error, Spans, block, blocking};
use crate::backoff::Backoff;
use crate::journal::{Batch, Origin, Record};

pub async fn store(spans: Arc<Spans>, batch: Batch) {
    let Batch { records, origin } = batch;
    let Err(refusal) = insert(&spans, records, &origin).await else {
        return;
    };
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

async fn insert(spans: &Spans, records: Vec<Record>, origin: &Origin) -> Result<(), Error> {
    let token = origin.name();
    let encoded = blocking(move || {
        let entries = records
            .into_iter()
            .map(|record| Entry::read(record.payload));
        let entries: Option<Vec<Entry>> = entries.collect();
        let entries = entries.context("the journal holds a kind of record that is unknown here")?;
        Ok(block::encode(&entries, &token))
    });
    let encoded = encoded.await?;
    for insert in &encoded.inserts {
        spans.clickhouse.insert(insert).await?;
    }
    metrics::counter!("spanhouse_spans_stored_total").increment(encoded.spans);
    Ok(())
}
