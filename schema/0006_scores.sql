CREATE TABLE IF NOT EXISTS score_rows
(
    id String,
    scorer_id String,
    run_id String,
    score Float64,
    reason Nullable(String),
    source Nullable(String),
    entity_id Nullable(String),
    entity_type Nullable(String),
    trace_id Nullable(String),
    span_id Nullable(String),
    thread_id Nullable(String),
    resource_id Nullable(String),
    organization_id Nullable(String),
    project_id Nullable(String),
    batch_id Nullable(String),
    dataset_id Nullable(String),
    dataset_item_id Nullable(String),
    scorer Nullable(String),
    entity Nullable(String),
    input Nullable(String),
    output Nullable(String),
    metadata Nullable(String),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX run_id_bloom run_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX trace_id_bloom trace_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every score. Query the view scores instead';

CREATE TABLE IF NOT EXISTS eval_rows
(
    id String,
    input String,
    output String,
    result String,
    agent_name String,
    metric_name String,
    instructions String,
    test_info String,
    global_run_id String,
    run_id String,
    created_at DateTime64(3, 'UTC'),
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX run_id_bloom run_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every eval. Query the view evals instead';
