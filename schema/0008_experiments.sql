CREATE TABLE IF NOT EXISTS experiment_rows
(
    id String,
    name Nullable(String),
    description Nullable(String),
    metadata Nullable(String),
    provenance Nullable(String),
    runner_attestation Nullable(String),
    experiment_set_id Nullable(String),
    comparison_id Nullable(String),
    variant_id Nullable(String),
    trial_index Nullable(Int64),
    dataset_id Nullable(String),
    dataset_version Nullable(Int64),
    target_type Nullable(String),
    target_id Nullable(String),
    agent_version Nullable(String),
    scorer_ids Nullable(String),
    status String,
    total_items Int64,
    succeeded_count Int64,
    failed_count Int64,
    skipped_count Int64,
    organization_id Nullable(String),
    project_id Nullable(String),
    started_at Nullable(DateTime64(3, 'UTC')),
    completed_at Nullable(DateTime64(3, 'UTC')),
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
COMMENT 'Internal: every version of every experiment. Query the view experiments instead';

CREATE TABLE IF NOT EXISTS experiment_result_rows
(
    experiment_id String,
    item_id String,
    attempt Int64,
    id String,
    item_dataset_version Nullable(Int64),
    input Nullable(String),
    output Nullable(String),
    ground_truth Nullable(String),
    metadata Nullable(String),
    error Nullable(String),
    started_at DateTime64(3, 'UTC'),
    completed_at DateTime64(3, 'UTC'),
    retry_count Int64,
    trace_id Nullable(String),
    status Nullable(String),
    tags Nullable(String),
    comment Nullable(String),
    tool_mock_report Nullable(String),
    organization_id Nullable(String),
    project_id Nullable(String),
    created_at DateTime64(3, 'UTC'),
    tag_terms String,
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX id_bloom id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX item_id_bloom item_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (experiment_id, item_id, attempt)
SHARD BY experiment_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 5,
    cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1
COMMENT 'Internal: every version of every result. Query the view experiment_results instead';
