CREATE TABLE IF NOT EXISTS vector_index_rows
(
    name String,
    dimension Int64,
    metric String,
    created_at DateTime64(3, 'UTC'),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY name
SHARD BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every vector index. Query the view vector_indexes instead';

-- Sorted by owner, so that a search of one user or thread reads only its own granules.
CREATE TABLE IF NOT EXISTS vector_rows
(
    index_name String,
    resource_id String,
    thread_id String,
    id String,
    embedding Array(Float32),
    metadata String,
    metadata_terms String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (index_name, resource_id, thread_id, id)
SHARD BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, merge_max_block_size = 1024,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every vector. Query the view vectors instead';

CREATE TABLE IF NOT EXISTS vector_place_rows
(
    index_name String,
    id String,
    resource_id String,
    thread_id String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (index_name, id)
SHARD BY id
SETTINGS index_granularity = 1024,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: under which resource and thread each vector is kept in vector_rows';
