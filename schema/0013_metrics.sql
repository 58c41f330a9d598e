CREATE TABLE IF NOT EXISTS metric_rows
(
    name LowCardinality(String) CODEC(ZSTD(1)),
    series UInt64 CODEC(ZSTD(1)),
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    excess_nanos UInt64 CODEC(ZSTD(1)),
    start_nanos UInt64 CODEC(ZSTD(1)),
    int_value Int64 CODEC(Delta, ZSTD(1)),
    double_value Float64 CODEC(ZSTD(1)),
    observations UInt64 CODEC(Delta, ZSTD(1)),
    twin UInt32 CODEC(ZSTD(1)),
    present UInt8 CODEC(ZSTD(1)),
    kind Enum8('gauge' = 5, 'sum' = 7, 'histogram' = 9, 'exponential_histogram' = 10, 'summary' = 11) CODEC(ZSTD(1)),
    temporality Int32 CODEC(ZSTD(1)),
    is_monotonic Bool CODEC(ZSTD(1)),
    unit LowCardinality(String) CODEC(ZSTD(1)),
    description LowCardinality(String) CODEC(ZSTD(1)),
    metadata LowCardinality(String) CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    resource LowCardinality(String) CODEC(ZSTD(1)),
    scope LowCardinality(String) CODEC(ZSTD(1)),
    labels LowCardinality(String) CODEC(ZSTD(1)),
    minimum Float64 CODEC(ZSTD(1)),
    maximum Float64 CODEC(ZSTD(1)),
    bounds Array(Float64) CODEC(ZSTD(1)),
    bucket_counts Array(UInt64) CODEC(T64, ZSTD(1)),
    negative_counts Array(UInt64) CODEC(T64, ZSTD(1)),
    quantile_values Array(Float64) CODEC(ZSTD(1)),
    scale Int32 CODEC(ZSTD(1)),
    positive_offset Int32 CODEC(ZSTD(1)),
    negative_offset Int32 CODEC(ZSTD(1)),
    zero_count UInt64 CODEC(ZSTD(1)),
    zero_threshold Float64 CODEC(ZSTD(1)),
    exemplars String CODEC(ZSTD(1)),
    flags UInt32 CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY received_day
PRIMARY KEY (name, toStartOfHour(time), series)
-- The values are in the key, so that a point replaces only a copy of itself.
ORDER BY (name, toStartOfHour(time), series, time, excess_nanos, start_nanos, twin, int_value, double_value, observations)
SHARD BY series OVER ALL SHARDS
SETTINGS auto_statistics_types = '', merge_selector_base = 16, string_serialization_version = 'single_stream',
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: every copy of every data point. Query the view metrics instead';
