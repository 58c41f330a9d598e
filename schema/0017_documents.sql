CREATE TABLE IF NOT EXISTS document_rows
(
    collection String,
    id String,
    data String,
    scalars String,
    row_sequence UInt64,
    row_version UInt64,
    row_deleted Bool
)
ENGINE = ReplacingMergeTree(row_version)
ORDER BY (collection, id)
SHARD BY id
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    non_replicated_deduplication_window = 1000, old_parts_lifetime = 30
COMMENT 'Internal: every version of every document. Query the view of its collection instead';

-- Empty in a run that was saved before this version.
ALTER TABLE workflow_run_rows
    ADD COLUMN IF NOT EXISTS thread_terms String;
