//! Each service's share of the disk. Services lie mixed in compressed blocks, so a signal's bytes are
//! divided by the sizes that a sample of its rows has before compression.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::sizes::Sizes;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};

/// A sample is so many runs of rows, evenly spread. Each run costs a granule or two.
const RUNS: u64 = 100;
const ROWS_PER_RUN: u64 = 256;
/// A merge may replace a part between the listing and the read.
const TRIES: usize = 3;

#[derive(Default)]
pub struct ServiceSize {
    pub service: String,
    pub span_bytes: u64,
    pub log_bytes: u64,
    pub metric_bytes: u64,
}

impl ServiceSize {
    pub fn bytes(&self) -> u64 {
        self.span_bytes + self.log_bytes + self.metric_bytes
    }
}

#[derive(clickhouse::Row, serde::Deserialize)]
struct Weight {
    short_service: String,
    sampled: u64,
    own: u64,
    chunks: u64,
}

/// The largest first.
pub async fn by_service(clickhouse: &ClickHouse, sizes: &Sizes) -> Result<Vec<ServiceSize>, Error> {
    // Each number stands for the columns of fixed size.
    let span = sql!("100 + byteSize(attributes, events, links, status_message)");
    let chunks = sql!("uniqArray(arrayFlatten(text_chunks))");
    let log = sql!("60 + byteSize(body, attributes)");
    let point = sql!("byteSize(time, bucket_counts, negative_counts, quantile_values, exemplars)");
    let (spans, logs, points) = tokio::try_join!(
        weigh(clickhouse, "span_rows", span, chunks),
        weigh(clickhouse, "log_rows", log, sql!("0")),
        weigh(clickhouse, "metric_rows", point, sql!("0")),
    )?;
    let text = match spans.iter().any(|it| it.chunks > 0) {
        true => sizes.shared_text().bytes,
        false => 0,
    };
    let mut all = BTreeMap::<&str, ServiceSize>::new();
    for (service, bytes) in divide(sizes.spans().bytes - text, &spans, |it| it.own) {
        all.entry(service).or_default().span_bytes += bytes;
    }
    for (service, bytes) in divide(text, &spans, |it| it.chunks) {
        all.entry(service).or_default().span_bytes += bytes;
    }
    for (service, bytes) in divide(sizes.logs().bytes, &logs, |it| it.own) {
        all.entry(service).or_default().log_bytes += bytes;
    }
    for (service, bytes) in divide(sizes.metrics().bytes, &points, |it| it.own) {
        all.entry(service).or_default().metric_bytes += bytes;
    }
    let mut all = Vec::from_iter(all.into_iter().map(|(service, size)| ServiceSize {
        service: service.to_owned(),
        ..size
    }));
    all.sort_by_key(|size| Reverse(size.bytes()));
    Ok(all)
}

fn divide(bytes: u64, weights: &[Weight], weight: fn(&Weight) -> u64) -> Vec<(&str, u64)> {
    let total = weights.iter().map(weight).sum::<u64>().max(1);
    let share = |it| (u128::from(bytes) * u128::from(weight(it)) / u128::from(total)) as u64;
    Vec::from_iter(weights.iter().map(|it| (&*it.short_service, share(it))))
}

async fn weigh(
    clickhouse: &ClickHouse,
    table: &str,
    row_bytes: Sql,
    chunks: Sql,
) -> Result<Vec<Weight>, Error> {
    let mut weights: Vec<Weight> = Vec::new();
    for _ in 0..TRIES {
        let parts = clickhouse.select_of_storage(&[table], |it| {
            sql!(
                "SELECT name, rows FROM system.parts WHERE {it} AND active",
                it
            )
        });
        let (sample, expected) = sample(&clickhouse.fetch(parts).await?);
        let query = sql!(
            "SELECT CAST(leftUTF8(service, 512), 'String') AS short_service, count() AS sampled,
                toUInt64(sum({row_bytes})) AS own, toUInt64({chunks}) AS chunks
             FROM {table} WHERE {sample} GROUP BY short_service",
            row_bytes,
            chunks,
            table = Sql::trusted(table),
            sample,
        );
        let query = clickhouse.select(query).for_few_granules();
        weights = clickhouse
            .fetch(query.with_setting("max_block_size", "1024"))
            .await?;
        if weights.iter().map(|it| it.sampled).sum::<u64>() >= expected / 4 {
            break;
        }
    }
    Ok(weights)
}

/// A condition that ClickHouse's index answers, and how many rows it picks.
fn sample(parts: &[(String, u64)]) -> (Sql, u64) {
    let total: u64 = parts.iter().map(|(_, rows)| rows).sum();
    if total <= 2 * RUNS * ROWS_PER_RUN {
        return (sql!("1"), 0);
    }
    let step = total / RUNS;
    let (mut runs, mut picked, mut next) = (Vec::new(), 0, step / 2);
    for (part, rows) in parts {
        while next < *rows {
            let end = (next + ROWS_PER_RUN).min(*rows);
            runs.push(sql!(
                "_part = {part} AND _part_offset >= {next} AND _part_offset < {end}",
                part,
                next,
                end
            ));
            picked += end - next;
            next += step;
        }
        next -= rows;
    }
    (Sql::any(runs), picked)
}
