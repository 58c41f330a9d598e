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
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every eval. Query the view evals instead';

CREATE VIEW IF NOT EXISTS scores
(
    id String COMMENT 'The key',
    scorer_id String COMMENT 'The scorer',
    run_id String COMMENT 'The run that was scored, or the experiment',
    score Float64 COMMENT 'The number',
    reason Nullable(String) COMMENT 'Why the scorer gave it',
    source Nullable(String) COMMENT 'LIVE or TEST',
    entity_id Nullable(String) COMMENT 'The agent, workflow or dataset item that was scored',
    entity_type Nullable(String) COMMENT 'The kind of entity_id',
    trace_id Nullable(String) COMMENT 'Joins spans.trace_id',
    span_id Nullable(String) COMMENT 'Joins spans.span_id',
    thread_id Nullable(String) COMMENT 'Joins threads.id',
    resource_id Nullable(String) COMMENT 'The user or entity that owns it; joins resources.id',
    organization_id Nullable(String) COMMENT 'The organization that owns it',
    project_id Nullable(String) COMMENT 'The project that owns it',
    batch_id Nullable(String) COMMENT 'Groups scores that were made together',
    dataset_id Nullable(String) COMMENT 'Joins datasets.id',
    dataset_item_id Nullable(String) COMMENT 'Joins dataset_items.id',
    scorer Nullable(String) COMMENT 'JSON, the description of the scorer',
    entity Nullable(String) COMMENT 'JSON, the description of the entity',
    input Nullable(String) COMMENT 'JSON, what the entity was given',
    output Nullable(String) COMMENT 'JSON, what it produced',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON with the prompts, step results and other members that have no column'
)
AS (SELECT
    id, scorer_id, run_id, score, reason, source, entity_id, entity_type, trace_id, span_id,
    thread_id, resource_id, organization_id, project_id, batch_id, dataset_id, dataset_item_id,
    scorer, entity, input, output, metadata, created_at, updated_at, extra
FROM score_rows FINAL
WHERE NOT row_deleted)
COMMENT 'What scorers made of a run';

CREATE VIEW IF NOT EXISTS evals
(
    id String COMMENT 'The key',
    input String COMMENT 'What the agent was given',
    output String COMMENT 'What it produced',
    result String COMMENT 'JSON, the score and its details',
    agent_name String COMMENT 'The agent',
    metric_name String COMMENT 'The metric, such as Faithfulness',
    instructions String COMMENT 'The system prompt of the agent',
    test_info String COMMENT 'JSON, about the test',
    global_run_id String COMMENT 'Groups the evals of one test run',
    run_id String COMMENT 'The run that was evaluated',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS (SELECT
    id, input, output, result, agent_name, metric_name, instructions, test_info, global_run_id,
    run_id, created_at, extra
FROM eval_rows FINAL
WHERE NOT row_deleted)
COMMENT 'The result of one metric on one reply of an agent';
