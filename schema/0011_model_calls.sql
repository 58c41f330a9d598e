ALTER TABLE span_rows
    ADD COLUMN IF NOT EXISTS response_id String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS reported_cost Nullable(Float64) CODEC(ZSTD(1));

CREATE TABLE IF NOT EXISTS model_call_rows
(
    trace_id String CODEC(ZSTD(1)),
    span_id FixedString(8) CODEC(NONE),
    event_hash UInt64 CODEC(ZSTD(1)),
    event_name LowCardinality(String) CODEC(ZSTD(1)),
    start_time DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    duration_ns UInt64 CODEC(T64, ZSTD(1)),
    counts Bool CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    operation LowCardinality(String) CODEC(ZSTD(1)),
    provider LowCardinality(String) CODEC(ZSTD(1)),
    model LowCardinality(String) CODEC(ZSTD(1)),
    agent LowCardinality(String) CODEC(ZSTD(1)),
    thread_id String CODEC(ZSTD(1)),
    user_id String CODEC(ZSTD(1)),
    response_id String CODEC(ZSTD(1)),
    input_tokens UInt32 CODEC(T64, ZSTD(1)),
    output_tokens UInt32 CODEC(T64, ZSTD(1)),
    cache_read_tokens UInt32 CODEC(T64, ZSTD(1)),
    cache_write_tokens UInt32 CODEC(T64, ZSTD(1)),
    reasoning_tokens UInt32 CODEC(T64, ZSTD(1)),
    reported_cost Nullable(Float64) CODEC(ZSTD(1)),
    list_cost Nullable(Float64) CODEC(ZSTD(1)),
    span_version UInt64 CODEC(Delta, ZSTD(1)),
    received_day Date CODEC(ZSTD(1)),
    version UInt64 CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY received_day
PRIMARY KEY (toStartOfFiveMinutes(start_time), trace_id)
-- A span has the hash 0. A log event has the ids of the span in which it was logged, if any.
ORDER BY (toStartOfFiveMinutes(start_time), trace_id, span_id, event_hash)
SHARD BY trace_id
SETTINGS auto_statistics_types = '', index_granularity = 1024, string_serialization_version = 'single_stream',
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: every span and log event that reports tokens or a cost, and whether it counts. Query the view model_usage instead';

CREATE TABLE IF NOT EXISTS trace_marks
(
    has_calls Bool CODEC(ZSTD(1)),
    trace_hash UInt64 CODEC(NONE),
    only_span UInt64 CODEC(NONE),
    piece UInt64 CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1))
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(received_day)
ORDER BY (has_calls, trace_hash)
SHARD BY trace_hash OVER ALL SHARDS
SETTINGS index_granularity = 1024, min_compress_block_size = 8192,
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: the traces that have model calls, or name an agent, a tool, a user or a conversation';

CREATE TABLE IF NOT EXISTS usage_notes
(
    name String,
    value String,
    written_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY name
SHARD BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: the prices of the settings, and the progress of a recount, as JSON';
