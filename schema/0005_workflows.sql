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
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every definition. Query the view workflow_definitions instead';

CREATE VIEW IF NOT EXISTS workflow_runs
(
    workflow_name String COMMENT 'With run_id, the key',
    run_id String COMMENT 'Joins scores.run_id',
    resource_id Nullable(String) COMMENT 'The user or entity that owns it; joins resources.id',
    status Nullable(String) COMMENT 'As in the snapshot, such as running, suspended or success',
    snapshot Nullable(String) COMMENT 'JSON, as it was sent. NULL above 1 MiB, where the API has it',
    snapshot_bytes Int64 COMMENT 'The size of the snapshot',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    workflow_name, run_id, resource_id, status, snapshot, snapshot_bytes, created_at,
    updated_at, extra
FROM workflow_run_rows FINAL
WHERE NOT row_deleted)
COMMENT 'Workflow runs, with their latest snapshot';

CREATE VIEW IF NOT EXISTS workflow_definitions
(
    id String COMMENT 'Joins workflow_runs.workflow_name',
    description Nullable(String) COMMENT 'Free text',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    input_schema String COMMENT 'JSON Schema',
    output_schema String COMMENT 'JSON Schema',
    state_schema Nullable(String) COMMENT 'JSON Schema',
    request_context_schema Nullable(String) COMMENT 'JSON Schema',
    graph String COMMENT 'JSON, the steps',
    schedule Nullable(String) COMMENT 'JSON, when it runs by itself',
    status String COMMENT 'active or archived',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, description, metadata, input_schema, output_schema, state_schema,
    request_context_schema, graph, schedule, status, author_id, created_at, updated_at, extra
FROM workflow_definition_rows FINAL
WHERE NOT row_deleted)
COMMENT 'The definitions of dynamic workflows';
