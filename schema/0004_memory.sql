CREATE TABLE IF NOT EXISTS thread_rows
(
    id String,
    resource_id String,
    title String,
    metadata Nullable(String),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    metadata_terms String,
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX resource_id_bloom resource_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every thread. Query the view threads instead';

CREATE TABLE IF NOT EXISTS message_rows
(
    thread_id String,
    id String,
    resource_id Nullable(String),
    role String,
    type String,
    content String,
    created_at DateTime64(3, 'UTC'),
    metadata_terms String,
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX thread_id_bloom thread_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX resource_id_bloom resource_id TYPE bloom_filter(0.01) GRANULARITY 4
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (thread_id, id)
SHARD BY thread_id
SETTINGS index_granularity = 64, index_granularity_bytes = 1048576, min_compress_block_size = 8192,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every message. Query the view messages instead';

CREATE TABLE IF NOT EXISTS message_place_rows
(
    id String,
    thread_id String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the thread of each message';

CREATE TABLE IF NOT EXISTS resource_rows
(
    id String,
    working_memory Nullable(String),
    metadata Nullable(String),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every resource. Query the view resources instead';
