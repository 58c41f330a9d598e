CREATE TABLE IF NOT EXISTS bucket_changes
(
    bucket UInt32,
    writer UInt64,
    changed_micros UInt64,
    received_day Date
)
ENGINE = ReplacingMergeTree(changed_micros)
PARTITION BY toYYYYMM(received_day)
ORDER BY (bucket, writer)
SHARD BY bucket
SETTINGS auto_statistics_types = '', merge_selector_base = 16,
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: when each writer last changed the spans that start in each five minutes';

CREATE TABLE IF NOT EXISTS bucket_summaries
(
    bucket UInt32,
    stamp UInt64,
    version UInt64,
    span_count UInt64,
    operations Array(Tuple(service String, name String, kind Int8, status Int8, first_second UInt32, last_second UInt32)) CODEC(ZSTD(1)),
    operation_bins Array(Array(UInt16)) CODEC(Delta(2), ZSTD(1)),
    operation_counts Array(Array(UInt32)) CODEC(ZSTD(1)),
    edges Array(Tuple(parent String, child String, parent_is_inferred Bool, child_is_inferred Bool, calls UInt64, errors UInt64)) CODEC(ZSTD(1)),
    received_day Date
)
ENGINE = ReplacingMergeTree(version)
-- The first day on which one of its spans was received, so that it goes when any of them does.
PARTITION BY received_day
ORDER BY bucket
SHARD BY bucket
SETTINGS auto_statistics_types = '', index_granularity = 16, string_serialization_version = 'single_stream',
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: for each five minutes, a histogram of durations for each operation, and the calls between services';
