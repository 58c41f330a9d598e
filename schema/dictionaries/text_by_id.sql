-- What follows CREATE DICTIONARY text_by_id.
-- A dictionary is the only way in which an expression can read another table by key. It logs in to its own server.
-- Its query lists every id that it lacks, which can be a million.
(
    id UInt64,
    chunk String DEFAULT '�' EXPRESSION left(text, length(text) - overlap)
)
PRIMARY KEY id
SOURCE(CLICKHOUSE({source} TABLE 'text_rows'))
LAYOUT(CACHE(SIZE_IN_CELLS 32768 MAX_THREADS_FOR_UPDATES 2))
LIFETIME(MIN 60 MAX 60)
SETTINGS(max_query_size = 1000000000, max_ast_elements = 100000000, max_expanded_ast_elements = 100000000,
    select_sequential_consistency = 1, skip_unavailable_shards = 0)
COMMENT 'Internal: text_rows by id'
