CREATE OR REPLACE VIEW scores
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
AS SELECT
    id, scorer_id, run_id, score, reason, source, entity_id, entity_type, trace_id, span_id,
    thread_id, resource_id, organization_id, project_id, batch_id, dataset_id, dataset_item_id,
    scorer, entity, input, output, metadata, created_at, updated_at, extra
FROM score_rows FINAL
WHERE NOT row_deleted
COMMENT 'What scorers made of a run';

CREATE OR REPLACE VIEW evals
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
AS SELECT
    id, input, output, result, agent_name, metric_name, instructions, test_info, global_run_id,
    run_id, created_at, extra
FROM eval_rows FINAL
WHERE NOT row_deleted
COMMENT 'The result of one metric on one reply of an agent';
