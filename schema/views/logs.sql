CREATE OR REPLACE VIEW logs
(
    time DateTime64(9, 'UTC') COMMENT 'When it happened, or else when it was observed. A range on it uses an index',
    observed_time Nullable(DateTime64(9, 'UTC')) COMMENT 'When OpenTelemetry first saw it',
    trace_id String COMMENT '32 lower-case hex digits, or empty. Comparing it with a constant uses an index',
    span_id String COMMENT '16 lower-case hex digits, or empty',
    service LowCardinality(String) COMMENT 'The service.name of the resource, or unknown_service',
    severity Enum8('unspecified' = 0, 'trace' = 1, 'debug' = 2, 'info' = 3, 'warn' = 4, 'error' = 5, 'fatal' = 6) COMMENT 'From the number, or else from the text',
    severity_number Int32 COMMENT 'As sent: 1 to 24, or 0 for none',
    severity_text LowCardinality(String) COMMENT 'As sent',
    event_name String COMMENT 'The name of the event, or else the attribute event.name',
    body String COMMENT 'As text, an array or a map as JSON, bytes as base64',
    attributes Map(LowCardinality(String), String) COMMENT 'Values in the same manner',
    resource_attributes Map(String, String) COMMENT 'Of the process that sent it',
    scope_name LowCardinality(String) COMMENT 'The logger or library that made it',
    scope_version LowCardinality(String) COMMENT 'The version of that library',
    scope_attributes Map(String, String) COMMENT 'Of that library',
    flags UInt32 COMMENT 'The flags of OTLP',
    received_at DateTime64(6, 'UTC') COMMENT 'By the clock of spanhouse'
)
AS SELECT
    time,
    if(has_observed_time, fromUnixTimestamp64Nano(toInt64(least(
        toUInt64(toUnixTimestamp64Nano(time) + observed_after_ns), 9223372036854775807)), 'UTC'), NULL) AS observed_time,
    trace_id,
    if(empty(r.span_id), '', lower(hex(r.span_id))) AS span_id,
    service,
    CAST(intDiv(r.severity + 3, 4), 'Enum8(\'unspecified\' = 0, \'trace\' = 1, \'debug\' = 2, \'info\' = 3, \'warn\' = 4, \'error\' = 5, \'fatal\' = 6)') AS severity,
    severity_number,
    severity_text,
    if(r.event_name = '', attributes['event.name'], CAST(r.event_name, 'String')) AS event_name,
    body,
    attributes,
    JSONExtract(CAST(resource, 'String'), 'attributes', 'Map(String, String)') AS resource_attributes,
    JSONExtractString(scope, 'name') AS scope_name,
    JSONExtractString(scope, 'version') AS scope_version,
    JSONExtract(CAST(scope, 'String'), 'attributes', 'Map(String, String)') AS scope_attributes,
    flags,
    fromUnixTimestamp64Micro(toInt64(received_micros), 'UTC') AS received_at
FROM log_rows AS r FINAL
WHERE trace_id NOT IN (SELECT trace_id FROM deleted_traces)
SETTINGS do_not_merge_across_partitions_select_final = 0
COMMENT 'Each log record once';

CREATE OR REPLACE VIEW otel_logs
AS SELECT
    time AS Timestamp,
    trace_id AS TraceId,
    if(empty(span_id), '', lower(hex(span_id))) AS SpanId,
    toUInt8(flags) AS TraceFlags,
    severity_text AS SeverityText,
    toUInt8(severity_number) AS SeverityNumber,
    service AS ServiceName,
    body AS Body,
    toLowCardinality(JSONExtractString(resource, 'schemaUrl')) AS ResourceSchemaUrl,
    CAST(mapSort(JSONExtract(CAST(resource, 'String'), 'attributes', 'Map(String, String)')), 'Map(LowCardinality(String), String)') AS ResourceAttributes,
    toLowCardinality(JSONExtractString(scope, 'schemaUrl')) AS ScopeSchemaUrl,
    CAST(JSONExtractString(scope, 'name'), 'String') AS ScopeName,
    toLowCardinality(JSONExtractString(scope, 'version')) AS ScopeVersion,
    CAST(mapSort(JSONExtract(CAST(scope, 'String'), 'attributes', 'Map(String, String)')), 'Map(LowCardinality(String), String)') AS ScopeAttributes,
    -- The exporter sorts these too, which here would make a filter on one six times as slow.
    attributes AS LogAttributes,
    CAST(event_name, 'String') AS EventName
FROM log_rows FINAL
WHERE trace_id NOT IN (SELECT trace_id FROM deleted_traces)
SETTINGS do_not_merge_across_partitions_select_final = 0
COMMENT 'The log records in the shape of the ClickHouse exporter of the OpenTelemetry Collector';
