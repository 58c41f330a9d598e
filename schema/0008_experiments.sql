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
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 5,
    cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1
COMMENT 'Internal: every version of every result. Query the view experiment_results instead';

CREATE VIEW IF NOT EXISTS experiments
(
    id String COMMENT 'Joins experiment_results.experiment_id and scores.run_id',
    name Nullable(String) COMMENT 'For people',
    description Nullable(String) COMMENT 'Free text',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    provenance Nullable(String) COMMENT 'JSON, where it came from',
    runner_attestation Nullable(String) COMMENT 'JSON, what ran it',
    experiment_set_id Nullable(String) COMMENT 'Groups experiments',
    comparison_id Nullable(String) COMMENT 'Groups experiments that are compared',
    variant_id Nullable(String) COMMENT 'Its variant in the comparison',
    trial_index Nullable(Int64) COMMENT 'Its trial of the variant',
    dataset_id Nullable(String) COMMENT 'Joins datasets.id. NULL once the dataset is deleted',
    dataset_version Nullable(Int64) COMMENT 'The version that it ran on',
    target_type Nullable(String) COMMENT 'The kind of thing that was tested',
    target_id Nullable(String) COMMENT 'The thing that was tested',
    agent_version Nullable(String) COMMENT 'The version of the agent',
    scorer_ids Nullable(String) COMMENT 'JSON array',
    status String COMMENT 'pending, running, completed or failed',
    total_items Int64 COMMENT 'How many items it covers',
    succeeded_count Int64 COMMENT 'How many succeeded',
    failed_count Int64 COMMENT 'How many failed',
    skipped_count Int64 COMMENT 'How many were skipped',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    started_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it started',
    completed_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it ended',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, name, description, metadata, provenance, runner_attestation, experiment_set_id,
    comparison_id, variant_id, trial_index, dataset_id, dataset_version, target_type, target_id,
    agent_version, scorer_ids, status, total_items, succeeded_count, failed_count,
    skipped_count, organization_id, project_id, started_at, completed_at, created_at,
    updated_at, extra
FROM experiment_rows FINAL
WHERE NOT row_deleted)
COMMENT 'Runs of a target over a dataset';

CREATE VIEW IF NOT EXISTS experiment_results
(
    id String COMMENT 'Unique across experiments',
    experiment_id String COMMENT 'Joins experiments.id',
    item_id String COMMENT 'Joins dataset_items.id',
    attempt Int64 COMMENT 'From 0',
    item_dataset_version Nullable(Int64) COMMENT 'The version of the item',
    input Nullable(String) COMMENT 'JSON',
    output Nullable(String) COMMENT 'JSON',
    ground_truth Nullable(String) COMMENT 'JSON',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    error Nullable(String) COMMENT 'JSON, null unless it failed',
    started_at DateTime64(3, 'UTC') COMMENT 'When it started',
    completed_at DateTime64(3, 'UTC') COMMENT 'When it ended',
    retry_count Int64 COMMENT 'How often it was retried',
    trace_id Nullable(String) COMMENT 'Joins spans.trace_id',
    status Nullable(String) COMMENT 'needs-review, reviewed, complete or NULL',
    tags Nullable(String) COMMENT 'JSON array',
    comment Nullable(String) COMMENT 'From the review',
    tool_mock_report Nullable(String) COMMENT 'JSON',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, experiment_id, item_id, attempt, item_dataset_version, input, output, ground_truth,
    metadata, error, started_at, completed_at, retry_count, trace_id, status, tags, comment,
    tool_mock_report, organization_id, project_id, created_at, extra
FROM experiment_result_rows FINAL
WHERE NOT row_deleted)
COMMENT 'The result of each attempt at each item of an experiment';
