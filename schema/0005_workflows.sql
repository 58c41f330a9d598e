CREATE TABLE IF NOT EXISTS workflow_run_rows
(
    run_id String,
    workflow_name String,
    resource_id Nullable(String),
    status Nullable(String),
    snapshot Nullable(String),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    summary String,
    snapshot_bytes Int64,
    chunks Int64,
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (run_id, workflow_name)
SHARD BY run_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every run. Query the view workflow_runs instead';

CREATE TABLE IF NOT EXISTS workflow_chunk_rows
(
    run_id String,
    workflow_name String,
    chunk Int64,
    data String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (run_id, workflow_name, chunk)
SHARD BY run_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: snapshots above 1 MiB, in pieces';

CREATE TABLE IF NOT EXISTS workflow_definition_rows
(
    id String,
    description Nullable(String),
    metadata Nullable(String),
    input_schema String,
    output_schema String,
    state_schema Nullable(String),
    request_context_schema Nullable(String),
    graph String,
    schedule Nullable(String),
    status String,
    source String,
    author_id Nullable(String),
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
COMMENT 'Internal: every version of every definition. Query the view workflow_definitions instead';
