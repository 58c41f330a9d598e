CREATE OR REPLACE VIEW schedules
(
    id String COMMENT 'Its id',
    cron Nullable(String) COMMENT 'Empty for one that fires once',
    status Nullable(String) COMMENT 'active, paused or completed',
    next_fire_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it is due',
    last_fire_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it last fired',
    last_run_id Nullable(String) COMMENT 'The run that this started',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'cron', 'Nullable(String)') AS cron,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    fromUnixTimestamp64Milli(JSONExtract(scalars, 'nextFireAt', 'Nullable(Int64)'), 'UTC') AS next_fire_at,
    fromUnixTimestamp64Milli(JSONExtract(scalars, 'lastFireAt', 'Nullable(Int64)'), 'UTC') AS last_fire_at,
    JSONExtract(scalars, 'lastRunId', 'Nullable(String)') AS last_run_id,
    data
FROM document_rows FINAL
WHERE collection = 'schedules' AND NOT row_deleted
COMMENT 'Schedules of workflows and agents';

CREATE OR REPLACE VIEW schedule_triggers
(
    id String COMMENT 'Its id',
    schedule_id Nullable(String) COMMENT 'Joins schedules.id',
    run_id Nullable(String) COMMENT 'The run that it started',
    outcome Nullable(String) COMMENT 'Such as published, succeeded or failed',
    scheduled_fire_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was due',
    actual_fire_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it fired',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'scheduleId', 'Nullable(String)') AS schedule_id,
    JSONExtract(scalars, 'runId', 'Nullable(String)') AS run_id,
    JSONExtract(scalars, 'outcome', 'Nullable(String)') AS outcome,
    fromUnixTimestamp64Milli(JSONExtract(scalars, 'scheduledFireAt', 'Nullable(Int64)'), 'UTC') AS scheduled_fire_at,
    fromUnixTimestamp64Milli(JSONExtract(scalars, 'actualFireAt', 'Nullable(Int64)'), 'UTC') AS actual_fire_at,
    data
FROM document_rows FINAL
WHERE collection = 'scheduleTriggers' AND NOT row_deleted
COMMENT 'Each firing of a schedule';

CREATE OR REPLACE VIEW background_tasks
(
    id String COMMENT 'Its id',
    status Nullable(String) COMMENT 'Such as pending, running, completed or failed',
    tool_name Nullable(String) COMMENT 'The tool',
    agent_id Nullable(String) COMMENT 'The agent',
    thread_id Nullable(String) COMMENT 'Joins threads.id',
    run_id Nullable(String) COMMENT 'The run of the agent',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    started_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it began to run',
    completed_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it ended',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'toolName', 'Nullable(String)') AS tool_name,
    JSONExtract(scalars, 'agentId', 'Nullable(String)') AS agent_id,
    JSONExtract(scalars, 'threadId', 'Nullable(String)') AS thread_id,
    JSONExtract(scalars, 'runId', 'Nullable(String)') AS run_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'startedAt'), 3, 'UTC') AS started_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'completedAt'), 3, 'UTC') AS completed_at,
    data
FROM document_rows FINAL
WHERE collection = 'backgroundTasks' AND NOT row_deleted
COMMENT 'Tool calls that run in the background';

CREATE OR REPLACE VIEW thread_states
(
    thread_id Nullable(String) COMMENT 'Joins threads.id',
    type Nullable(String) COMMENT 'Such as task or goal',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    JSONExtract(scalars, 'threadId', 'Nullable(String)') AS thread_id,
    JSONExtract(scalars, 'type', 'Nullable(String)') AS type,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'threadStates' AND NOT row_deleted
COMMENT 'The task lists, goals and other state of threads';

CREATE OR REPLACE VIEW notifications
(
    thread_id Nullable(String) COMMENT 'Joins threads.id',
    source Nullable(String) COMMENT 'Where it came from',
    kind Nullable(String) COMMENT 'As its source names it',
    status Nullable(String) COMMENT 'Such as pending, delivered or seen',
    priority Nullable(String) COMMENT 'Such as low, medium or high',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    JSONExtract(scalars, 'threadId', 'Nullable(String)') AS thread_id,
    JSONExtract(scalars, 'source', 'Nullable(String)') AS source,
    JSONExtract(scalars, 'kind', 'Nullable(String)') AS kind,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    JSONExtract(scalars, 'priority', 'Nullable(String)') AS priority,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'notifications' AND NOT row_deleted
COMMENT 'Notifications for threads';

CREATE OR REPLACE VIEW harness_sessions
(
    id String COMMENT 'Its id',
    owner_id Nullable(String) COMMENT 'Who owns it',
    resource_id Nullable(String) COMMENT 'Joins resources.id',
    thread_id Nullable(String) COMMENT 'Joins threads.id',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    last_activity_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last used',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'ownerId', 'Nullable(String)') AS owner_id,
    JSONExtract(scalars, 'resourceId', 'Nullable(String)') AS resource_id,
    JSONExtract(scalars, 'threadId', 'Nullable(String)') AS thread_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'lastActivityAt'), 3, 'UTC') AS last_activity_at,
    data
FROM document_rows FINAL
WHERE collection = 'harnessSessions' AND NOT row_deleted
COMMENT 'The sessions of a harness';

CREATE OR REPLACE VIEW channel_installations
(
    id String COMMENT 'Its id',
    platform Nullable(String) COMMENT 'Such as slack',
    agent_id Nullable(String) COMMENT 'The agent',
    status Nullable(String) COMMENT 'pending, active or error',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'platform', 'Nullable(String)') AS platform,
    JSONExtract(scalars, 'agentId', 'Nullable(String)') AS agent_id,
    JSONExtract(scalars, 'status', 'Nullable(String)') AS status,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'channelInstallations' AND NOT row_deleted
COMMENT 'Agents that are installed on chat platforms';

CREATE OR REPLACE VIEW channel_configs
(
    id String COMMENT 'The platform',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was last changed',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'updatedAt'), 3, 'UTC') AS updated_at,
    data
FROM document_rows FINAL
WHERE collection = 'channelConfigs' AND NOT row_deleted
COMMENT 'The settings of each chat platform';

CREATE OR REPLACE VIEW tool_provider_connections
(
    author_id Nullable(String) COMMENT 'Who connected it',
    provider_id Nullable(String) COMMENT 'The provider',
    connection_id Nullable(String) COMMENT 'As the provider names it',
    toolkit Nullable(String) COMMENT 'The tools that it is for',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    JSONExtract(scalars, 'authorId', 'Nullable(String)') AS author_id,
    JSONExtract(scalars, 'providerId', 'Nullable(String)') AS provider_id,
    JSONExtract(scalars, 'connectionId', 'Nullable(String)') AS connection_id,
    JSONExtract(scalars, 'toolkit', 'Nullable(String)') AS toolkit,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'toolProviderConnections' AND NOT row_deleted
COMMENT 'Accounts that are connected to providers of tools';

CREATE OR REPLACE VIEW favorites
(
    user_id Nullable(String) COMMENT 'The user',
    entity_type Nullable(String) COMMENT 'agent or skill',
    entity_id Nullable(String) COMMENT 'Joins agents.id or skills.id',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    JSONExtract(scalars, 'userId', 'Nullable(String)') AS user_id,
    JSONExtract(scalars, 'entityType', 'Nullable(String)') AS entity_type,
    JSONExtract(scalars, 'entityId', 'Nullable(String)') AS entity_id,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'favorites' AND NOT row_deleted
COMMENT 'The favorite agents and skills of users';

CREATE OR REPLACE VIEW blobs
(
    id String COMMENT 'The hash of its content',
    size Nullable(Int64) COMMENT 'In bytes',
    mime_type Nullable(String) COMMENT 'If it is known',
    created_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it was created',
    data String COMMENT 'JSON, the whole record'
)
AS SELECT
    id,
    JSONExtract(scalars, 'size', 'Nullable(Int64)') AS size,
    JSONExtract(scalars, 'mimeType', 'Nullable(String)') AS mime_type,
    parseDateTime64BestEffortOrNull(JSONExtractString(scalars, 'createdAt'), 3, 'UTC') AS created_at,
    data
FROM document_rows FINAL
WHERE collection = 'blobs' AND NOT row_deleted
COMMENT 'The files of skills, by their content';
