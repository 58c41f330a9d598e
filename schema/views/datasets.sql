CREATE OR REPLACE VIEW datasets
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
AS SELECT
    id, name, description, metadata, input_schema, ground_truth_schema, request_context_schema,
    tags, target_type, target_ids, scorer_ids, organization_id, project_id, candidate_key,
    candidate_id, version, created_at, updated_at, extra
FROM dataset_rows FINAL
WHERE NOT row_deleted
COMMENT 'Sets of test cases';

CREATE OR REPLACE VIEW dataset_items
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
AS SELECT
    id, dataset_id, dataset_version, external_id, input, ground_truth, expected_trajectory,
    tool_mocks, unmocked_tool_policy, scorer_ids, request_context, metadata, source,
    organization_id, project_id, created_at, updated_at, extra
FROM dataset_item_rows FINAL
WHERE NOT row_deleted AND valid_to IS NULL AND NOT is_deleted
COMMENT 'The items of the latest version of every dataset';

CREATE OR REPLACE VIEW dataset_item_history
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
AS SELECT
    id, dataset_id, dataset_version, valid_to, is_deleted, external_id, input, ground_truth,
    expected_trajectory, tool_mocks, unmocked_tool_policy, scorer_ids, request_context,
    metadata, source, organization_id, project_id, created_at, updated_at, extra
FROM dataset_item_rows FINAL
WHERE NOT row_deleted
COMMENT 'Every version of every item, with deletions';

CREATE OR REPLACE VIEW dataset_versions
(
    id String COMMENT 'The key',
    dataset_id String COMMENT 'Joins datasets.id',
    version Int64 COMMENT 'From 1',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created'
)
AS SELECT
    id, dataset_id, version, created_at
FROM dataset_version_rows FINAL
WHERE NOT row_deleted
COMMENT 'One row for each change to the items of a dataset';
