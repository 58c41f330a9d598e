-- ClickHouse sizes a granule by its stored bytes, and a query may rebuild the text of a whole granule at once.
-- So a span with much shared text has zeros in ballast, which no query reads.
ALTER TABLE span_rows
    ADD COLUMN IF NOT EXISTS text_chunks Array(Array(UInt64)) CODEC(Delta(8), ZSTD(1)),
    ADD COLUMN IF NOT EXISTS ballast String CODEC(ZSTD(1));

CREATE TABLE IF NOT EXISTS text_rows
(
    id UInt64 CODEC(Delta, ZSTD(1)),
    text String CODEC(ZSTD(3)),
    overlap UInt8 CODEC(ZSTD(1)),
    received_day Date CODEC(ZSTD(1))
)
ENGINE = MergeTree
PARTITION BY received_day
ORDER BY id
SHARD BY bitShiftRight(id, 32) OVER ALL SHARDS
-- A merge compresses all the text again, so each takes many parts.
SETTINGS auto_statistics_types = '', index_granularity = 128, merge_selector_base = 16,
    string_serialization_version = 'single_stream', prewarm_mark_cache = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'Internal: the chunks of long attribute values, each with the first bytes of what followed it';

CREATE TABLE IF NOT EXISTS text_pools
(
    pool UInt64,
    writer UInt64
)
ENGINE = ReplacingMergeTree
ORDER BY (pool, writer)
SHARD BY pool OVER ALL SHARDS
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 1000
COMMENT 'Internal: who has claimed each range of the ids in text_rows';
