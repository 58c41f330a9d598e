CREATE TABLE IF NOT EXISTS log_rows
(
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    request_hash UInt64 CODEC(ZSTD(1)),
    place UInt32 CODEC(Delta, ZSTD(1)),
    has_time Bool CODEC(ZSTD(1)),
    has_observed_time Bool CODEC(ZSTD(1)),
    observed_after_ns Int64 CODEC(T64, ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    span_id FixedString(8) CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    severity UInt8 CODEC(ZSTD(1)),
    severity_number Int32 CODEC(T64, ZSTD(1)),
    severity_text LowCardinality(String) CODEC(ZSTD(1)),
    event_name LowCardinality(String) CODEC(ZSTD(1)),
    body String CODEC(ZSTD(1)),
    body_type LowCardinality(String) CODEC(ZSTD(1)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    attribute_types LowCardinality(String) CODEC(ZSTD(1)),
    resource LowCardinality(String) CODEC(ZSTD(1)),
    scope LowCardinality(String) CODEC(ZSTD(1)),
    flags UInt32 CODEC(T64, ZSTD(1)),
    extra String CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1)),
    received_micros UInt64 CODEC(ZSTD(1)),
    INDEX trace_id_bloom trace_id TYPE bloom_filter(0.005) GRANULARITY 1,
    INDEX received_range received_micros TYPE minmax GRANULARITY 8
)
ENGINE = ReplacingMergeTree
PARTITION BY received_day
-- With the bare time here, ClickHouse 26.7 loses up to a second of "time > a DateTime", and of "<".
PRIMARY KEY toStartOfSecond(time)
-- A record has no id. The hash of its request and its place there stand for one.
ORDER BY (toStartOfSecond(time), time, request_hash, place)
SHARD BY request_hash OVER ALL SHARDS
-- As for span_rows, and for the same reasons.
SETTINGS auto_statistics_types = '',
    merge_selector_base = 16, string_serialization_version = 'single_stream',
    prewarm_mark_cache = 1, index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1,
    non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: every copy of every log record. Query the view logs instead';

CREATE TABLE IF NOT EXISTS log_index
(
    trace_id String CODEC(ZSTD(1)),
    first_time DateTime('UTC') CODEC(ZSTD(1)),
    last_time DateTime('UTC') CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(received_day)
PRIMARY KEY trace_id
ORDER BY (trace_id, first_time, last_time, received_day)
SHARD BY trace_id OVER ALL SHARDS
SETTINGS index_granularity = 256, min_compress_block_size = 4096, string_serialization_version = 'single_stream',
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: in which seconds the log records of a trace lie, one row for each batch';
