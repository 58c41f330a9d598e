CREATE OR REPLACE VIEW threads
(
    id String COMMENT 'Joins messages.thread_id, scores.thread_id and spans.thread_id',
    resource_id String COMMENT 'The user or entity that owns it; joins resources.id',
    title String COMMENT 'Empty until one is given',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it or one of its messages was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS SELECT
    id, resource_id, title, metadata, created_at, updated_at, extra
FROM thread_rows FINAL
WHERE NOT row_deleted
COMMENT 'Conversations';

CREATE OR REPLACE VIEW messages
(
    id String COMMENT 'Unique across threads',
    thread_id String COMMENT 'Joins threads.id',
    resource_id Nullable(String) COMMENT 'The user or entity that owns it; joins resources.id',
    role String COMMENT 'user, assistant, system, signal or tool',
    type String COMMENT 'The format of content, such as v2',
    content String COMMENT 'JSON, as it was sent',
    created_at DateTime64(3, 'UTC') COMMENT 'Orders a thread',
    sequence UInt64 COMMENT 'Orders messages of equal created_at',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS SELECT
    id, thread_id, resource_id, role, type, content, created_at, row_sequence AS sequence, extra
FROM message_rows FINAL
WHERE NOT row_deleted
COMMENT 'The messages of every thread';

CREATE OR REPLACE VIEW resources
(
    id String COMMENT 'Joins threads.resource_id',
    working_memory Nullable(String) COMMENT 'Text that agents keep across threads',
    metadata Nullable(String) COMMENT 'JSON, as it was sent',
    created_at DateTime64(3, 'UTC') COMMENT 'When it was created',
    updated_at DateTime64(3, 'UTC') COMMENT 'When it was last changed',
    extra Nullable(String) COMMENT 'JSON: the members that have no column'
)
AS SELECT
    id, working_memory, metadata, created_at, updated_at, extra
FROM resource_rows FINAL
WHERE NOT row_deleted
COMMENT 'Users and other owners of threads, with their working memory';
