CREATE OR REPLACE VIEW vector_indexes
(
    name String COMMENT 'Its name',
    dimension Int64 COMMENT 'How many numbers each of its vectors has',
    metric String COMMENT 'cosine, euclidean or dotproduct',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created'
)
AS SELECT name, dimension, metric, created_at
FROM vector_index_rows FINAL
WHERE NOT row_deleted
COMMENT 'Named sets of vectors';

CREATE OR REPLACE VIEW vectors
(
    index_name String COMMENT 'Joins vector_indexes.name',
    resource_id String COMMENT 'The resource_id of its metadata, or empty. Joins threads.resource_id',
    thread_id String COMMENT 'The thread_id of its metadata, or empty. Joins threads.id',
    id String COMMENT 'Its id within the index',
    embedding Array(Float32) COMMENT 'Its numbers',
    metadata String COMMENT 'JSON'
)
AS SELECT index_name, resource_id, thread_id, id, embedding, metadata
FROM vector_rows FINAL
WHERE NOT row_deleted
COMMENT 'Embeddings, such as those of messages for semantic recall';
