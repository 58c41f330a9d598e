CREATE TABLE IF NOT EXISTS run_owner_rows
(
    run_id String,
    generation Int64,
    owner_id String,
    lease_expires_at Nullable(DateTime64(3, 'UTC')),
    updated_at DateTime64(3, 'UTC'),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY run_id
SHARD BY run_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of the claim on every run. Query the view run_owners instead';

CREATE TABLE IF NOT EXISTS run_fence_rows
(
    run_id String,
    generation Int64,
    owner_id String,
    retired_at Nullable(DateTime64(3, 'UTC')),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY run_id
SHARD BY run_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the newest claim on each run that the memory domain was told of';
