CREATE TABLE IF NOT EXISTS observation_rows
(
    id String,
    thread_id Nullable(String),
    resource_id String,
    scope String,
    origin_type String,
    generation_count Int64,
    superseded_by Nullable(String),
    active_observations String,
    buffered_observation_chunks Nullable(String),
    last_observed_at Nullable(DateTime64(3, 'UTC')),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX thread_id_bloom thread_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX resource_id_bloom resource_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every generation. Query the view observational_memory instead';

CREATE TABLE IF NOT EXISTS observation_head_rows
(
    owner_id String,
    owner_field String,
    id String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (owner_id, owner_field)
SHARD BY owner_id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the current generation of each thread or resource';
