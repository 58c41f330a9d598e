-- What the editor of Mastra Studio stores.
CREATE OR REPLACE VIEW agents
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins agent_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'agents' AND NOT row_deleted
COMMENT 'Stored agents';

CREATE OR REPLACE VIEW agent_versions
(
    id String COMMENT 'Its id',
    agent_id Nullable(String) COMMENT 'Joins agents.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'agentId', 'Nullable(String)') AS agent_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'agentVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored agent';

CREATE OR REPLACE VIEW prompt_blocks
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins prompt_block_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'promptBlocks' AND NOT row_deleted
COMMENT 'Stored prompt blocks';

CREATE OR REPLACE VIEW prompt_block_versions
(
    id String COMMENT 'Its id',
    block_id Nullable(String) COMMENT 'Joins prompt_blocks.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'blockId', 'Nullable(String)') AS block_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'promptBlockVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored prompt block';

CREATE OR REPLACE VIEW scorer_definitions
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins scorer_definition_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'scorerDefinitions' AND NOT row_deleted
COMMENT 'Stored scorers';

CREATE OR REPLACE VIEW scorer_definition_versions
(
    id String COMMENT 'Its id',
    scorer_definition_id Nullable(String) COMMENT 'Joins scorer_definitions.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'scorerDefinitionId', 'Nullable(String)') AS scorer_definition_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'scorerDefinitionVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored scorer';

CREATE OR REPLACE VIEW mcp_clients
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins mcp_client_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'mcpClients' AND NOT row_deleted
COMMENT 'Stored MCP clients';

CREATE OR REPLACE VIEW mcp_client_versions
(
    id String COMMENT 'Its id',
    mcp_client_id Nullable(String) COMMENT 'Joins mcp_clients.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'mcpClientId', 'Nullable(String)') AS mcp_client_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'mcpClientVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored MCP client';

CREATE OR REPLACE VIEW mcp_servers
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins mcp_server_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'mcpServers' AND NOT row_deleted
COMMENT 'Stored MCP servers';

CREATE OR REPLACE VIEW mcp_server_versions
(
    id String COMMENT 'Its id',
    mcp_server_id Nullable(String) COMMENT 'Joins mcp_servers.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'mcpServerId', 'Nullable(String)') AS mcp_server_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'mcpServerVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored MCP server';

CREATE OR REPLACE VIEW skills
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins skill_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'skills' AND NOT row_deleted
COMMENT 'Stored skills';

CREATE OR REPLACE VIEW skill_versions
(
    id String COMMENT 'Its id',
    skill_id Nullable(String) COMMENT 'Joins skills.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'skillId', 'Nullable(String)') AS skill_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'skillVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored skill';

CREATE OR REPLACE VIEW workspaces
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'draft, published or archived',
    active_version_id Nullable(String) COMMENT 'Joins workspace_versions.id',
    author_id Nullable(String) COMMENT 'Who made it',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'activeVersionId', 'Nullable(String)') AS active_version_id,
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'workspaces' AND NOT row_deleted
COMMENT 'Stored workspaces';

CREATE OR REPLACE VIEW workspace_versions
(
    id String COMMENT 'Its id',
    workspace_id Nullable(String) COMMENT 'Joins workspaces.id',
    version_number Nullable(Int64) COMMENT 'From 1',
    name Nullable(String) COMMENT 'In this version',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'workspaceId', 'Nullable(String)') AS workspace_id,
    JSONExtract(scalars, 'versionNumber', 'Nullable(Int64)') AS version_number,
    JSONExtract(scalars, 'name', 'Nullable(String)') AS name,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'workspaceVersions' AND NOT row_deleted
COMMENT 'Each version of the settings of a stored workspace';
