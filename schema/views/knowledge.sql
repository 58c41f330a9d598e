CREATE OR REPLACE VIEW knowledge_pages
(
    id String COMMENT 'Its id',
    scope_id Nullable(String) COMMENT 'The page of its scope, which for a scope is itself',
    parent_id Nullable(String) COMMENT 'The page above it',
    is_scope Bool COMMENT 'Whether it is a scope',
    address Nullable(String) COMMENT 'Of a scope, such as org:acme',
    name Nullable(String) COMMENT 'Its name',
    body Nullable(String) COMMENT 'Its text',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it last changed',
    deleted_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was deleted, or merged into another',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'scopeId', 'Nullable(String)') AS scope_id,
    JSONExtract(scalars, 'parentId', 'Nullable(String)') AS parent_id,
    JSONExtract(scalars, 'isScope', 'Bool') AS is_scope,
    JSONExtract(scalars, 'address', 'Nullable(String)') AS address,
    JSONExtract(data, 'name', 'Nullable(String)') AS name,
    JSONExtract(data, 'body', 'Nullable(String)') AS body,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'deletedAt'), 3, 'UTC') AS deleted_at,
    data
FROM document_rows FINAL
WHERE collection = 'knowledgePages' AND NOT row_deleted
COMMENT 'The scopes and pages of knowledge, with the deleted ones';

CREATE OR REPLACE VIEW knowledge_notes
(
    id String COMMENT 'Its id',
    page_id Nullable(String) COMMENT 'Joins knowledge_pages.id',
    text Nullable(String) COMMENT 'What it says',
    stamp_scope_ids Array(String) COMMENT 'The scopes whose readers may see it',
    mentions Array(String) COMMENT 'The pages that it mentions',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    deleted_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was removed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'pageId', 'Nullable(String)') AS page_id,
    JSONExtract(data, 'text', 'Nullable(String)') AS text,
    JSONExtract(data, 'stampScopeIds', 'Array(String)') AS stamp_scope_ids,
    JSONExtract(data, 'mentions', 'Array(String)') AS mentions,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'deletedAt'), 3, 'UTC') AS deleted_at,
    data
FROM document_rows FINAL
WHERE collection = 'knowledgeNotes' AND NOT row_deleted
COMMENT 'The notes on pages of knowledge, with the removed ones';

CREATE OR REPLACE VIEW knowledge_pins
(
    page_id Nullable(String) COMMENT 'Joins knowledge_pages.id',
    kind Nullable(String) COMMENT 'page, or list for the pages under it',
    audience Array(String) COMMENT 'The addresses of the scopes that get it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    JSONExtract(scalars, 'pageId', 'Nullable(String)') AS page_id,
    JSONExtract(scalars, 'kind', 'Nullable(String)') AS kind,
    JSONExtract(data, 'audience', 'Array(String)') AS audience,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'knowledgePins' AND NOT row_deleted AND NOT JSONHas(scalars, 'deletedAt')
COMMENT 'The pages of knowledge that agents are always given';

CREATE OR REPLACE VIEW knowledge_links
(
    page_id String COMMENT 'Joins knowledge_pages.id',
    to_page_ids Array(String) COMMENT 'The pages that it links to',
    unresolved_refs Array(String) COMMENT 'Its links that name no page',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id AS page_id,
    JSONExtract(data, 'toPageIds', 'Array(String)') AS to_page_ids,
    JSONExtract(data, 'unresolvedRefs', 'Array(String)') AS unresolved_refs,
    data
FROM document_rows FINAL
WHERE collection = 'knowledgeLinks' AND NOT row_deleted
COMMENT 'The links in the body of each page of knowledge';

CREATE OR REPLACE VIEW knowledge_activity
(
    id String COMMENT 'Its id',
    action Nullable(String) COMMENT 'Such as page-created or note-added',
    scope_id Nullable(String) COMMENT 'The scope that the page was then in',
    page_id Nullable(String) COMMENT 'Joins knowledge_pages.id',
    note_id Nullable(String) COMMENT 'Joins knowledge_notes.id',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it happened',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'action', 'Nullable(String)') AS action,
    JSONExtract(scalars, 'scopeId', 'Nullable(String)') AS scope_id,
    JSONExtract(scalars, 'pageId', 'Nullable(String)') AS page_id,
    JSONExtract(scalars, 'noteId', 'Nullable(String)') AS note_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'knowledgeActivity' AND NOT row_deleted
COMMENT 'Each change to knowledge';
