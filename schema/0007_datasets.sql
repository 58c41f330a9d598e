CREATE TABLE IF NOT EXISTS dataset_rows
(
    id String,
    name String,
    description Nullable(String),
    metadata Nullable(String),
    input_schema Nullable(String),
    ground_truth_schema Nullable(String),
    request_context_schema Nullable(String),
    tags Nullable(String),
    target_type Nullable(String),
    target_ids Nullable(String),
    scorer_ids Nullable(String),
    organization_id Nullable(String),
    project_id Nullable(String),
    candidate_key Nullable(String),
    candidate_id Nullable(String),
    version Int64,
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    target_terms String,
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
COMMENT 'Internal: every version of every dataset. Query the view datasets instead';

CREATE TABLE IF NOT EXISTS dataset_item_rows
(
    dataset_id String,
    id String,
    dataset_version Int64,
    valid_to Nullable(Int64),
    is_deleted Bool,
    external_id Nullable(String),
    input String,
    ground_truth Nullable(String),
    expected_trajectory Nullable(String),
    tool_mocks Nullable(String),
    unmocked_tool_policy Nullable(String),
    scorer_ids Nullable(String),
    request_context Nullable(String),
    metadata Nullable(String),
    source Nullable(String),
    organization_id Nullable(String),
    project_id Nullable(String),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    search_text String,
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX id_bloom id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX external_id_bloom external_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (dataset_id, id, dataset_version)
SHARD BY dataset_id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 5,
    cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1
COMMENT 'Internal: every version of every item. Query the view dataset_items instead';

CREATE TABLE IF NOT EXISTS dataset_version_rows
(
    dataset_id String,
    version Int64,
    id String,
    created_at DateTime64(3, 'UTC'),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (dataset_id, version)
SHARD BY dataset_id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: query the view dataset_versions instead';

CREATE TABLE IF NOT EXISTS purge_rows
(
    item_id String,
    dataset_id String,
    stage String,
    purged_at DateTime64(3, 'UTC'),
    finished_at Nullable(DateTime64(3, 'UTC')),
    below_version Int64,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY item_id
SHARD BY item_id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the purged dataset items, and how far each is erased';
