CREATE TABLE IF NOT EXISTS observation_rows
(
    id String,
    thread_id Nullable(String),
    resource_id String,
    scope String,
    origin_type String,
    generation_count Int64,
    superseded_by Nullable(String),
    active_observations String,
    buffered_observation_chunks Nullable(String),
    last_observed_at Nullable(DateTime64(3, 'UTC')),
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    extra Nullable(String),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX thread_id_bloom thread_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX resource_id_bloom resource_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every generation. Query the view observational_memory instead';

CREATE TABLE IF NOT EXISTS observation_head_rows
(
    owner_id String,
    owner_field String,
    id String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (owner_id, owner_field)
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: the current generation of each thread or resource';

CREATE VIEW IF NOT EXISTS observational_memory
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
AS (SELECT
    id, thread_id, resource_id, scope, origin_type, generation_count, superseded_by,
    active_observations, buffered_observation_chunks, last_observed_at, created_at, updated_at, extra
FROM observation_rows FINAL
WHERE NOT row_deleted)
COMMENT 'What agents have noted about a thread or a resource, one row for each generation';
