CREATE TABLE IF NOT EXISTS nested_keys
(
    key String
)
ENGINE = ReplacingMergeTree
ORDER BY key
SHARD BY key
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: every attribute key that some array, event, link or scope of a span has, after a word for its place';
