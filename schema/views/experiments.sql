CREATE OR REPLACE VIEW experiments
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
AS SELECT
    id, name, description, metadata, provenance, runner_attestation, experiment_set_id,
    comparison_id, variant_id, trial_index, dataset_id, dataset_version, target_type, target_id,
    agent_version, scorer_ids, status, total_items, succeeded_count, failed_count,
    skipped_count, organization_id, project_id, started_at, completed_at, created_at,
    updated_at, extra
FROM experiment_rows FINAL
WHERE NOT row_deleted
COMMENT 'Runs of a target over a dataset';

CREATE OR REPLACE VIEW experiment_results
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
AS SELECT
    id, experiment_id, item_id, attempt, item_dataset_version, input, output, ground_truth,
    metadata, error, started_at, completed_at, retry_count, trace_id, status, tags, comment,
    tool_mock_report, organization_id, project_id, created_at, extra
FROM experiment_result_rows FINAL
WHERE NOT row_deleted
COMMENT 'The result of each attempt at each item of an experiment';
