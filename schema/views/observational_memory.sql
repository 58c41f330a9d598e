CREATE OR REPLACE VIEW observational_memory
(
    id String COMMENT 'Of this generation',
    thread_id Nullable(String) COMMENT 'Joins threads.id. NULL if the memory is that of a whole resource',
    resource_id String COMMENT 'Joins resources.id',
    scope String COMMENT 'thread or resource',
    origin_type String COMMENT 'initial, or reflection if it condenses the generation before it',
    generation_count Int64 COMMENT 'From 0',
    superseded_by Nullable(String) COMMENT 'The next generation, or NULL for the current one',
    active_observations String COMMENT 'The text that the agent is given',
    buffered_observation_chunks Nullable(String) COMMENT 'JSON: observations that are not yet active',
    last_observed_at Nullable(DateTime64(3, 'UTC')) COMMENT 'Messages up to this time have been observed',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column, such as token counts'
)
AS SELECT
    id, thread_id, resource_id, scope, origin_type, generation_count, superseded_by,
    active_observations, buffered_observation_chunks, last_observed_at, created_at, updated_at, extra
FROM observation_rows FINAL
WHERE NOT row_deleted
COMMENT 'What agents have noted about a thread or a resource, one row for each generation';
