CREATE TABLE IF NOT EXISTS span_rows
(
    trace_id String CODEC(ZSTD(1)),
    span_id FixedString(8) CODEC(NONE),
    parent_span_id FixedString(8) CODEC(ZSTD(1)),
    start_time DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    duration_ns UInt64 CODEC(T64, ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    name LowCardinality(String) CODEC(ZSTD(1)),
    kind Enum8('unspecified' = 0, 'internal' = 1, 'server' = 2, 'client' = 3, 'producer' = 4, 'consumer' = 5) CODEC(ZSTD(1)),
    status Enum8('unset' = 0, 'ok' = 1, 'error' = 2) CODEC(ZSTD(1)),
    status_message String CODEC(ZSTD(1)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    attribute_types LowCardinality(String) CODEC(ZSTD(1)),
    resource LowCardinality(String) CODEC(ZSTD(1)),
    scope LowCardinality(String) CODEC(ZSTD(1)),
    events String CODEC(ZSTD(1)),
    links String CODEC(ZSTD(1)),
    flags UInt32 CODEC(ZSTD(1)),
    extra String CODEC(ZSTD(1)),
    operation String CODEC(ZSTD(1)),
    provider String CODEC(ZSTD(1)),
    model String CODEC(ZSTD(1)),
    agent String CODEC(ZSTD(1)),
    tool String CODEC(ZSTD(1)),
    thread_id String CODEC(ZSTD(1)),
    user_id String CODEC(ZSTD(1)),
    has_usage Bool CODEC(ZSTD(1)),
    input_tokens UInt32 CODEC(ZSTD(1)),
    output_tokens UInt32 CODEC(ZSTD(1)),
    cache_read_tokens UInt32 CODEC(ZSTD(1)),
    cache_write_tokens UInt32 CODEC(ZSTD(1)),
    reasoning_tokens UInt32 CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1)),
    version UInt64 CODEC(ZSTD(1)),
    INDEX trace_id_bloom trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX attribute_values_bloom mapValues(attributes) TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY received_day
PRIMARY KEY (toStartOfFiveMinutes(start_time), trace_id)
ORDER BY (toStartOfFiveMinutes(start_time), trace_id, span_id)
SHARD BY trace_id OVER ALL SHARDS
-- A merge costs twice an insert, so each takes many parts. A lookup inflates one block of every column,
-- and is often the first to read its part, so the marks are cached as they are written.
-- No statistics, and no minmax index on start_time: with either, ClickHouse 26.7 loses the last second
-- of "start_time < a DateTime".
SETTINGS auto_statistics_types = '',
    merge_selector_base = 16, min_compress_block_size = 8192, string_serialization_version = 'single_stream',
    prewarm_mark_cache = 1, index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1,
    non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: every copy of every span. Query the view spans instead';

CREATE TABLE IF NOT EXISTS trace_index
(
    trace_id String CODEC(ZSTD(1)),
    first_start DateTime('UTC') CODEC(ZSTD(1)),
    last_start DateTime('UTC') CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(received_day)
PRIMARY KEY trace_id
ORDER BY (trace_id, first_start, last_start, received_day)
SHARD BY trace_id OVER ALL SHARDS
-- Small granules, each compressed alone, because every id costs one of them in every part.
SETTINGS index_granularity = 256, min_compress_block_size = 4096, string_serialization_version = 'single_stream',
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: where the spans of a trace lie, one row for each batch and five minutes of start';

CREATE TABLE IF NOT EXISTS deleted_traces
(
    trace_id String,
    deleted_at DateTime('UTC')
)
ENGINE = ReplacingMergeTree
ORDER BY trace_id
SHARD BY trace_id OVER ALL SHARDS
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: traces that stay hidden, whatever is replayed or sent again';

CREATE TABLE IF NOT EXISTS resource_keys
(
    key String
)
ENGINE = ReplacingMergeTree
ORDER BY key
SHARD BY key
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: every attribute key that some resource has';
