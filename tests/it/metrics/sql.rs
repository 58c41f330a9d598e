//! The views of metrics.

use serde_json::json;

use crate::harness::otlp::JSON;
use crate::harness::{Server, Setup};

/// As version 0.165.0 of the Collector's exporter creates them, but for the time zone.
const COMMON: &str = "ResourceAttributes MAP; ResourceSchemaUrl String; ScopeName String; \
    ScopeVersion String; ScopeAttributes MAP; ScopeDroppedAttrCount UInt32; ScopeSchemaUrl String; \
    ServiceName LowCardinality(String); MetricName LowCardinality(String); MetricDescription String; \
    MetricUnit String; Attributes MAP; StartTimeUnix DateTime; TimeUnix DateTime";
const EXEMPLARS: &str = "Exemplars.FilteredAttributes Array(MAP); Exemplars.TimeUnix Array(DateTime); \
    Exemplars.Value Array(Float64); Exemplars.SpanId Array(String); Exemplars.TraceId Array(String)";
const OWN: [(&str, &str); 5] = [
    ("gauge", "Value Float64; Flags UInt32; EXEMPLARS"),
    (
        "sum",
        "Value Float64; Flags UInt32; EXEMPLARS; AggregationTemporality Int32; IsMonotonic Bool",
    ),
    (
        "histogram",
        "Count UInt64; Sum Float64; BucketCounts Array(UInt64); ExplicitBounds Array(Float64); \
         EXEMPLARS; Flags UInt32; Min Float64; Max Float64; AggregationTemporality Int32",
    ),
    (
        "exponential_histogram",
        "Count UInt64; Sum Float64; Scale Int32; ZeroCount UInt64; PositiveOffset Int32; \
         PositiveBucketCounts Array(UInt64); NegativeOffset Int32; NegativeBucketCounts Array(UInt64); \
         EXEMPLARS; Flags UInt32; Min Float64; Max Float64; AggregationTemporality Int32",
    ),
    (
        "summary",
        "Count UInt64; Sum Float64; ValueAtQuantiles.Quantile Array(Float64); \
         ValueAtQuantiles.Value Array(Float64); Flags UInt32",
    ),
];

crate::on_other_versions!(views_have_their_shapes_and_values, check_views);

#[tokio::test]
async fn views_have_their_shapes_and_values_on_the_embedded_version() {
    check_views(Setup::shared().await).await;
}

async fn check_views(setup: Setup) {
    let server = setup.start().await;
    for (kind, own) in OWN {
        let columns = format!(
            "SELECT name || ' ' || replaceAll(type, '(\\'UTC\\')', '') FROM system.columns \
             WHERE database = currentDatabase() AND table = 'otel_metrics_{kind}' ORDER BY position"
        );
        let wanted = format!("{COMMON}; {own}").replace("EXEMPLARS", EXEMPLARS);
        let wanted = wanted.replace("MAP", "Map(LowCardinality(String), String)");
        assert_eq!(server.sql(&columns).await.replace('\n', "; "), wanted);
    }

    let time = "1767225600500000000";
    let attributes = json!([{"key": "n", "value": {"intValue": 7}}, {"key": "a", "value": {}}]);
    let exemplars = json!([
        {"asInt": "3", "traceId": "ab".repeat(16), "spanId": "cd".repeat(8), "filteredAttributes": attributes},
        {"asDouble": 0.1},
        {"asDouble": "-Infinity"},
    ]);
    let metrics = json!([
        {"name": "sum", "sum": {"aggregationTemporality": "AGGREGATION_TEMPORALITY_DELTA", "dataPoints": [
            {"timeUnixNano": time, "asInt": "9007199254740993", "attributes": attributes, "exemplars": exemplars}]}},
        {"name": "histogram", "histogram": {"dataPoints": [
            {"timeUnixNano": time, "count": 3, "min": 0, "bucketCounts": [1, "2"], "explicitBounds": [0.5]}]}},
        {"name": "summary", "summary": {"dataPoints": [
            {"timeUnixNano": time, "quantileValues": [{"value": 1}, {"quantile": 0.5, "value": 2}]}]}},
    ]);
    let body = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]});
    let reply = server
        .post_otlp("/v1/metrics", JSON, body.to_string().into())
        .await;
    assert_eq!(reply.status(), 200);
    server.json("/api/v1/metrics").await;
    for (query, wanted) in [
        (
            "time, temporality, int_value, attributes['n'], arrayMap(e -> e.value, exemplars), \
             exemplars[1].span_id, sum \
             FROM metrics WHERE name = 'sum'",
            "2026-01-01 00:00:00.500000000\tdelta\t9007199254740993\t7\t[3,0.1,-inf]\tcdcdcdcdcdcdcdcd\t\\N",
        ),
        (
            "value, count, sum, min, max, bounds, bucket_counts FROM metrics WHERE name = 'histogram'",
            "\\N\t3\t\\N\t0\t\\N\t[0.5]\t[1,2]",
        ),
        (
            "quantiles, bounds FROM metrics WHERE name = 'summary'",
            "[(0,1),(0.5,2)]\t[]",
        ),
        (
            "TimeUnix, Value, AggregationTemporality, `Exemplars.SpanId`[2], \
             `Exemplars.FilteredAttributes`[1]['n'] FROM otel_metrics_sum",
            "2026-01-01 00:00:00\t9007199254740992\t1\t0000000000000000\t7",
        ),
        // The exporter sorts the keys, so that a series has one map in whatever order they came.
        (
            "Attributes, `Exemplars.FilteredAttributes`[1] FROM otel_metrics_sum",
            "{'a':'','n':'7'}\t{'a':'','n':'7'}",
        ),
        (
            "`ValueAtQuantiles.Quantile` FROM otel_metrics_summary",
            "[0,0.5]",
        ),
    ] {
        assert_eq!(server.sql(&format!("SELECT {query}")).await, wanted);
    }
}

#[tokio::test]
async fn the_manuals_queries_answer_on_the_demo() {
    let server = Server::start().await;
    server.cli(&["demo"]).await;
    server.spans_stored().await;
    let listed = server.json("/api/v1/metrics").await;
    assert_eq!(listed["metrics"].as_array().unwrap().len(), 3);
    let blocks = include_str!("../../../docs/metrics.md")
        .split("```sql\n")
        .skip(1);
    let queries = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    assert!(queries.len() >= 2);
    for query in queries {
        assert_ne!(server.sql(query).await, "", "{query}");
    }
    let measured = server.sql("SELECT sum(count) FROM metrics").await;
    let served = server
        .sql("SELECT count() FROM spans WHERE kind = 'server'")
        .await;
    assert_eq!(measured, served);
}
