CREATE TABLE IF NOT EXISTS score_event_rows
(
    score_id String,
    timestamp DateTime64(3, 'UTC'),
    scorer_id String,
    scorer_name Nullable(String),
    scorer_version Nullable(String),
    score_source Nullable(String),
    score Float64,
    reason Nullable(String),
    score_trace_id Nullable(String),
    trace_id Nullable(String),
    span_id Nullable(String),
    entity_type Nullable(String),
    entity_id Nullable(String),
    entity_name Nullable(String),
    entity_version_id Nullable(String),
    parent_entity_type Nullable(String),
    parent_entity_id Nullable(String),
    parent_entity_name Nullable(String),
    parent_entity_version_id Nullable(String),
    root_entity_type Nullable(String),
    root_entity_id Nullable(String),
    root_entity_name Nullable(String),
    root_entity_version_id Nullable(String),
    user_id Nullable(String),
    organization_id Nullable(String),
    resource_id Nullable(String),
    run_id Nullable(String),
    session_id Nullable(String),
    thread_id Nullable(String),
    request_id Nullable(String),
    experiment_id Nullable(String),
    environment Nullable(String),
    service_name Nullable(String),
    execution_source Nullable(String),
    tags Nullable(String),
    scope Nullable(String),
    metadata Nullable(String),
    extra Nullable(String),
    otlp_trace_id String,
    metadata_terms String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX otlp_trace_id_bloom otlp_trace_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY score_id
SHARD BY score_id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every score event. Query the view score_events instead';

CREATE TABLE IF NOT EXISTS feedback_rows
(
    feedback_id String,
    timestamp DateTime64(3, 'UTC'),
    feedback_type String,
    feedback_source String,
    value String,
    numeric_value Nullable(Float64),
    comment Nullable(String),
    feedback_user_id Nullable(String),
    source_id Nullable(String),
    review_status String,
    trace_id Nullable(String),
    span_id Nullable(String),
    entity_type Nullable(String),
    entity_id Nullable(String),
    entity_name Nullable(String),
    entity_version_id Nullable(String),
    parent_entity_type Nullable(String),
    parent_entity_id Nullable(String),
    parent_entity_name Nullable(String),
    parent_entity_version_id Nullable(String),
    root_entity_type Nullable(String),
    root_entity_id Nullable(String),
    root_entity_name Nullable(String),
    root_entity_version_id Nullable(String),
    user_id Nullable(String),
    organization_id Nullable(String),
    resource_id Nullable(String),
    run_id Nullable(String),
    session_id Nullable(String),
    thread_id Nullable(String),
    request_id Nullable(String),
    experiment_id Nullable(String),
    environment Nullable(String),
    service_name Nullable(String),
    execution_source Nullable(String),
    tags Nullable(String),
    scope Nullable(String),
    metadata Nullable(String),
    extra Nullable(String),
    otlp_trace_id String,
    metadata_terms String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool,
    INDEX otlp_trace_id_bloom otlp_trace_id TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY feedback_id
SHARD BY feedback_id
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every piece of feedback. Query the view feedback instead';

-- Only the points of the Mastra adapter have these. The others have 0 and an empty id.
ALTER TABLE metric_rows
    ADD COLUMN IF NOT EXISTS received_micros UInt64 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS trace_id String CODEC(ZSTD(1)),
    ADD INDEX IF NOT EXISTS received_range received_micros TYPE minmax GRANULARITY 1;
