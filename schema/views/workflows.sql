CREATE OR REPLACE VIEW workflow_runs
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
AS SELECT
    workflow_name, run_id, resource_id, status, snapshot, snapshot_bytes, created_at,
    updated_at, extra
FROM workflow_run_rows FINAL
WHERE NOT row_deleted
COMMENT 'Workflow runs, with their latest snapshot';

CREATE OR REPLACE VIEW workflow_definitions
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
AS SELECT
    id, description, metadata, input_schema, output_schema, state_schema,
    request_context_schema, graph, schedule, status, author_id, created_at, updated_at, extra
FROM workflow_definition_rows FINAL
WHERE NOT row_deleted
COMMENT 'The definitions of dynamic workflows';

CREATE OR REPLACE VIEW run_owners
(
    run_id String COMMENT 'Joins workflow_runs.run_id',
    generation Int64 COMMENT 'Each later claim on the run has a higher one',
    owner_id String COMMENT 'The execution that made the latest claim',
    lease_expires_at Nullable(DateTime64(3, 'UTC')) COMMENT 'NULL once the run is released',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last claimed, renewed or released'
)
AS SELECT
    run_id, generation, owner_id, lease_expires_at, updated_at
FROM run_owner_rows FINAL
WHERE NOT row_deleted
COMMENT 'Which execution drives each run, and until when';
