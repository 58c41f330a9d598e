//! Tables of logs and metrics with the columns, order and indexes that Rotel's DDL tool gives them.
//! Rotel cannot write to the Collector's current ones, whose metrics have times in whole seconds.

use url::Url;

use crate::common::harness::Engine;

const LOGS: &str = "Timestamp TIME; TimestampTime DateTime DEFAULT toDateTime(Timestamp); \
    TraceId String; SpanId String; TraceFlags UInt8; SeverityText FEW; SeverityNumber UInt8; \
    ServiceName FEW; Body String; ResourceSchemaUrl FEW; ResourceAttributes MAP; \
    ScopeSchemaUrl FEW; ScopeName String; ScopeVersion FEW; ScopeAttributes MAP; LogAttributes MAP";
const LOG_INDEXES: &str = "INDEX by_trace TraceId TYPE bloom_filter(0.001) GRANULARITY 1, \
    INDEX by_word Body TYPE tokenbf_v1(32768, 3, 0) GRANULARITY 8";
const LOG_KEYS: &str = "PARTITION BY toDate(TimestampTime) PRIMARY KEY (ServiceName, TimestampTime) \
    ORDER BY (ServiceName, TimestampTime, Timestamp)";

const POINTS: &str = "ResourceAttributes MAP; ResourceSchemaUrl String; ScopeName String; \
    ScopeVersion String; ScopeAttributes MAP; ScopeDroppedAttrCount UInt32; ScopeSchemaUrl String; \
    ServiceName FEW; MetricName String; MetricDescription String; MetricUnit String; Attributes MAP; \
    StartTimeUnix TIME; TimeUnix TIME; Flags UInt32; Exemplars Nested(FilteredAttributes MAP, \
    TimeUnix DateTime64(9), Value Float64, SpanId String, TraceId String)";
const HISTOGRAMS: &str = "Count UInt64 CODEC(Delta, ZSTD(1)); Sum Float64; Min Float64; \
    Max Float64; AggregationTemporality Int32";
const POINT_KEYS: &str = "PARTITION BY toDate(TimeUnix) \
    ORDER BY (ServiceName, MetricName, Attributes, toUnixTimestamp64Nano(TimeUnix))";

pub async fn create(database: &Url) {
    let logs = format!("{}, {LOG_INDEXES}", definitions(LOGS));
    create_table(database, "otel_logs", &logs, LOG_KEYS).await;
    for (kind, own) in [
        ("gauge", "Value Float64"),
        (
            "sum",
            "Value Float64; AggregationTemporality Int32; IsMonotonic Bool",
        ),
        (
            "histogram",
            &format!("{HISTOGRAMS}; BucketCounts Array(UInt64); ExplicitBounds Array(Float64)"),
        ),
        (
            "exponential_histogram",
            &format!(
                "{HISTOGRAMS}; Scale Int32; ZeroCount UInt64; PositiveOffset Int32; \
                 PositiveBucketCounts Array(UInt64); NegativeOffset Int32; \
                 NegativeBucketCounts Array(UInt64)"
            ),
        ),
    ] {
        let (name, columns) = (format!("otel_metrics_{kind}"), format!("{POINTS}; {own}"));
        create_table(database, &name, &definitions(&columns), POINT_KEYS).await;
    }
}

/// Compresses every column, and indexes the keys and values of every map.
fn definitions(columns: &str) -> String {
    let mut all = Vec::new();
    for column in columns.split("; ") {
        let typed = column
            .replace("TIME", "DateTime64(9) CODEC(Delta, ZSTD(1))")
            .replace("FEW", "LowCardinality(String)")
            .replace("MAP", "Map(LowCardinality(String), String)");
        let has_codec = typed.contains("CODEC");
        all.push(typed + if has_codec { "" } else { " CODEC(ZSTD(1))" });
        if let Some(map) = column.strip_suffix(" MAP") {
            all.extend(["mapKeys", "mapValues"].map(|part| {
                format!("INDEX {part}{map} {part}({map}) TYPE bloom_filter(0.01) GRANULARITY 1")
            }));
        }
    }
    all.join(", ")
}

async fn create_table(database: &Url, name: &str, definitions: &str, keys: &str) {
    let create = format!("CREATE TABLE {name} ({definitions}) ENGINE = MergeTree {keys}");
    Engine::sql(database, &create).await.unwrap();
}
