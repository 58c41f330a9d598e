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
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the purged dataset items, and how far each is erased';

CREATE VIEW IF NOT EXISTS datasets
(
    id String COMMENT 'The key',
    name String COMMENT 'For people',
    description Nullable(String) COMMENT 'Free text',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    input_schema Nullable(String) COMMENT 'JSON Schema',
    ground_truth_schema Nullable(String) COMMENT 'JSON Schema',
    request_context_schema Nullable(String) COMMENT 'JSON Schema',
    tags Nullable(String) COMMENT 'JSON array',
    target_type Nullable(String) COMMENT 'The kind of thing that it tests',
    target_ids Nullable(String) COMMENT 'JSON array',
    scorer_ids Nullable(String) COMMENT 'JSON array',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    candidate_key Nullable(String) COMMENT 'With candidate_id, what it was made from',
    candidate_id Nullable(String) COMMENT 'With candidate_key, what it was made from',
    version Int64 COMMENT 'Grows by one with each change to its items',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, name, description, metadata, input_schema, ground_truth_schema, request_context_schema,
    tags, target_type, target_ids, scorer_ids, organization_id, project_id, candidate_key,
    candidate_id, version, created_at, updated_at, extra
FROM dataset_rows FINAL
WHERE NOT row_deleted)
COMMENT 'Sets of test cases';

CREATE VIEW IF NOT EXISTS dataset_items
(
    id String COMMENT 'Joins experiment_results.item_id',
    dataset_id String COMMENT 'Joins datasets.id',
    dataset_version Int64 COMMENT 'The version in which it got this content',
    external_id Nullable(String) COMMENT 'Makes an insert repeatable',
    input String COMMENT 'JSON, what the target is given',
    ground_truth Nullable(String) COMMENT 'JSON, the expected output',
    expected_trajectory Nullable(String) COMMENT 'JSON, the expected steps',
    tool_mocks Nullable(String) COMMENT 'JSON, canned tool results',
    unmocked_tool_policy Nullable(String) COMMENT 'allow or deny',
    scorer_ids Nullable(String) COMMENT 'JSON array',
    request_context Nullable(String) COMMENT 'JSON',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    source Nullable(String) COMMENT 'JSON, where it came from',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, dataset_id, dataset_version, external_id, input, ground_truth, expected_trajectory,
    tool_mocks, unmocked_tool_policy, scorer_ids, request_context, metadata, source,
    organization_id, project_id, created_at, updated_at, extra
FROM dataset_item_rows FINAL
WHERE NOT row_deleted AND valid_to IS NULL AND NOT is_deleted)
COMMENT 'The items of the latest version of every dataset';

CREATE VIEW IF NOT EXISTS dataset_item_history
(
    id String COMMENT 'Joins experiment_results.item_id',
    dataset_id String COMMENT 'Joins datasets.id',
    dataset_version Int64 COMMENT 'The version in which it got this content',
    valid_to Nullable(Int64) COMMENT 'The version that replaced this content, or NULL',
    is_deleted Bool COMMENT 'The item was deleted in dataset_version',
    external_id Nullable(String) COMMENT 'Makes an insert repeatable',
    input String COMMENT 'JSON, what the target is given',
    ground_truth Nullable(String) COMMENT 'JSON, the expected output',
    expected_trajectory Nullable(String) COMMENT 'JSON, the expected steps',
    tool_mocks Nullable(String) COMMENT 'JSON, canned tool results',
    unmocked_tool_policy Nullable(String) COMMENT 'allow or deny',
    scorer_ids Nullable(String) COMMENT 'JSON array',
    request_context Nullable(String) COMMENT 'JSON',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    source Nullable(String) COMMENT 'JSON, where it came from',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, dataset_id, dataset_version, valid_to, is_deleted, external_id, input, ground_truth,
    expected_trajectory, tool_mocks, unmocked_tool_policy, scorer_ids, request_context,
    metadata, source, organization_id, project_id, created_at, updated_at, extra
FROM dataset_item_rows FINAL
WHERE NOT row_deleted)
COMMENT 'Every version of every item, with deletions';

CREATE VIEW IF NOT EXISTS dataset_versions
(
    id String COMMENT 'The key',
    dataset_id String COMMENT 'Joins datasets.id',
    version Int64 COMMENT 'From 1',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created'
)
AS (SELECT
    id, dataset_id, version, created_at
FROM dataset_version_rows FINAL
WHERE NOT row_deleted)
COMMENT 'One row for each change to the items of a dataset';
