CREATE TABLE IF NOT EXISTS erasure_rows
(
    id String,
    stage String,
    subject String,
    round String,
    removed String,
    not_reached String,
    created_at DateTime64(3, 'UTC'),
    finished_at Nullable(DateTime64(3, 'UTC')),
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY id
SHARD BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 5
COMMENT 'Internal: every erasure and its progress. One names its subject only until its records are deleted';

-- An erasure waits until replaced parts are deleted. ClickHouse keeps them in case a power cut takes
-- the part that replaced them, which a sync rules out.
ALTER TABLE span_rows
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE text_rows
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE model_call_rows
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE log_rows
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE metric_rows
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE bucket_summaries
    MODIFY SETTING min_rows_to_fsync_after_merge = 1,
    MODIFY SETTING old_parts_lifetime = 5;

-- These sync already.
ALTER TABLE thread_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE message_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE message_place_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE resource_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE observation_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE observation_head_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE workflow_run_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE workflow_chunk_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE score_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE score_event_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE feedback_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE vector_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE vector_place_rows
    MODIFY SETTING old_parts_lifetime = 5;

ALTER TABLE document_rows
    MODIFY SETTING old_parts_lifetime = 5;
