CREATE TABLE IF NOT EXISTS state_writers
(
    epoch UInt32,
    writer String,
    host String,
    claimed_at DateTime64(3, 'UTC') DEFAULT now64(3)
)
ENGINE = MergeTree
ORDER BY epoch
SHARD BY epoch
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: the server that writes state in each epoch, or none where writer is empty';

CREATE TABLE IF NOT EXISTS idempotency_rows
(
    idempotency_key String,
    fingerprint Int64,
    record_version Nullable(Int64),
    body String,
    created_at DateTime64(3, 'UTC'),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY idempotency_key
TTL toDateTime(created_at) + INTERVAL 1 DAY
SHARD BY idempotency_key
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 5,
    cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1
COMMENT 'Internal: the outcome of each write that had an Idempotency-Key';
