-- Two reads, because the index of attributes serves only the map as it is stored. It also finds the rows of the second.
CREATE OR REPLACE VIEW whole_spans
AS SELECT * FROM (
    SELECT trace_id, span_id, parent_span_id, start_time, duration_ns, service, name, kind, status, status_message,
        attribute_types, resource, scope, events, links, flags, extra, operation, provider, model, agent, tool, thread_id,
        user_id, version, r.attributes AS stored_attributes, r.attributes AS attributes
    FROM span_rows AS r FINAL
    WHERE empty(text_chunks) AND trace_id NOT IN (SELECT trace_id FROM deleted_traces)
    UNION ALL
    SELECT trace_id, span_id, parent_span_id, start_time, duration_ns, service, name, kind, status, status_message,
        attribute_types, resource, scope, events, links, flags, extra, operation, provider, model, agent, tool, thread_id,
        user_id, version, r.attributes AS stored_attributes,
        CAST(mapFromArrays(mapKeys(r.attributes), arrayMap(
            (text, ids) -> if(empty(ids), text, arrayStringConcat(arrayMap(id -> dictGet({database}.text_by_id, 'chunk', id), ids))),
            mapValues(r.attributes), arrayResize(text_chunks, length(r.attributes)))), 'Map(LowCardinality(String), String)') AS attributes
    FROM span_rows AS r FINAL
    WHERE notEmpty(text_chunks) AND indexHint(has(mapValues(r.attributes), '\xFF'))
        AND trace_id NOT IN (SELECT trace_id FROM deleted_traces)
    SETTINGS max_block_size = 256
)
SETTINGS do_not_merge_across_partitions_select_final = 0, use_skip_indexes_if_final_exact_mode = 1
COMMENT 'Internal: the current copy of each span, with its shared text put back';

CREATE OR REPLACE VIEW spans
(
    trace_id String COMMENT '32 lower-case hex digits. Comparing it with a constant uses an index',
    span_id String COMMENT '16 lower-case hex digits',
    parent_span_id String COMMENT 'Empty for a root',
    start_time DateTime64(9, 'UTC') COMMENT 'By the clock of the sender. A range on it uses an index',
    duration_ns UInt64 COMMENT 'Zero if the span ends before it starts',
    duration_ms Float64 COMMENT 'The same, in milliseconds',
    service LowCardinality(String) COMMENT 'The service.name of the resource, or unknown_service',
    name LowCardinality(String) COMMENT 'The name of the span',
    kind Enum8('unspecified' = 0, 'internal' = 1, 'server' = 2, 'client' = 3, 'producer' = 4, 'consumer' = 5) COMMENT 'With the numbers of OTLP',
    status Enum8('unset' = 0, 'ok' = 1, 'error' = 2) COMMENT 'With the numbers of OTLP',
    status_message String COMMENT 'Why it failed',
    attributes Map(LowCardinality(String), String) COMMENT 'Values as text, arrays and maps as JSON, bytes as base64. Equality uses an index',
    resource_attributes Map(String, String) COMMENT 'Of the process that sent it, in the same manner',
    scope_name LowCardinality(String) COMMENT 'The library that made it',
    scope_version LowCardinality(String) COMMENT 'The version of that library',
    scope_attributes Map(String, String) COMMENT 'Of that library',
    events Array(Tuple(time DateTime64(9, 'UTC'), name String, attributes Map(String, String))) COMMENT 'In the order sent',
    links Array(Tuple(trace_id String, span_id String, trace_state String, attributes Map(String, String))) COMMENT 'In the order sent',
    trace_state String COMMENT 'The W3C tracestate',
    flags UInt32 COMMENT 'The flags of OTLP',
    operation String COMMENT 'Such as chat, embeddings, execute_tool or invoke_agent, from any dialect',
    provider String COMMENT 'Who serves the model',
    model String COMMENT 'The model that answered, or else the one asked for',
    agent String COMMENT 'As this span names it',
    tool String COMMENT 'The tool that this span ran',
    thread_id String COMMENT 'The conversation, as this span names it',
    user_id String COMMENT 'As this span names it',
    received_at DateTime64(6, 'UTC') COMMENT 'By the clock of spanhouse',
    short_attributes Map(LowCardinality(String), String) COMMENT 'The attributes whose values have under 256 bytes. Far quicker than attributes where spans hold prompts'
)
AS SELECT
    trace_id,
    lower(hex(r.span_id)) AS span_id,
    if(empty(r.parent_span_id), '', lower(hex(r.parent_span_id))) AS parent_span_id,
    start_time,
    duration_ns,
    duration_ns / 1e6 AS duration_ms,
    service,
    name,
    kind,
    status,
    status_message,
    attributes,
    JSONExtract(CAST(resource, 'String'), 'attributes', 'Map(String, String)') AS resource_attributes,
    JSONExtractString(scope, 'name') AS scope_name,
    JSONExtractString(scope, 'version') AS scope_version,
    JSONExtract(CAST(scope, 'String'), 'attributes', 'Map(String, String)') AS scope_attributes,
    arrayMap(e -> (fromUnixTimestamp64Nano(toInt64(least(e.1, 9223372036854775807)), 'UTC'), e.2, e.3),
        JSONExtract(r.events, 'Array(Tuple(timeUnixNano UInt64, name String, attributes Map(String, String)))')) AS events,
    arrayMap(l -> (l.1, l.2, l.3, l.4),
        JSONExtract(r.links, 'Array(Tuple(traceId String, spanId String, traceState String, attributes Map(String, String)))')) AS links,
    JSONExtractString(extra, 'traceState') AS trace_state,
    flags,
    operation,
    provider,
    model,
    agent,
    tool,
    thread_id,
    user_id,
    fromUnixTimestamp64Micro(toInt64(bitAnd(version, 0x1FFFFFFFFFFFFFFF)), 'UTC') AS received_at,
    mapFilter((key, text) -> length(text) < 256 AND text != '\xFF', stored_attributes) AS short_attributes
FROM whole_spans AS r
COMMENT 'Each span once. For tokens, see model_usage';

CREATE OR REPLACE VIEW otel_traces
AS SELECT
    start_time AS Timestamp,
    trace_id AS TraceId,
    span_id AS SpanId,
    parent_span_id AS ParentSpanId,
    trace_state AS TraceState,
    name AS SpanName,
    toLowCardinality(['Unspecified', 'Internal', 'Server', 'Client', 'Producer', 'Consumer'][toInt8(kind) + 1]) AS SpanKind,
    service AS ServiceName,
    CAST(resource_attributes, 'Map(LowCardinality(String), String)') AS ResourceAttributes,
    CAST(scope_name, 'String') AS ScopeName,
    CAST(scope_version, 'String') AS ScopeVersion,
    attributes AS SpanAttributes,
    duration_ns AS Duration,
    toLowCardinality(['Unset', 'Ok', 'Error'][toInt8(status) + 1]) AS StatusCode,
    status_message AS StatusMessage,
    arrayMap(e -> e.1, events) AS `Events.Timestamp`,
    CAST(arrayMap(e -> e.2, events), 'Array(LowCardinality(String))') AS `Events.Name`,
    CAST(arrayMap(e -> e.3, events), 'Array(Map(LowCardinality(String), String))') AS `Events.Attributes`,
    arrayMap(l -> l.1, links) AS `Links.TraceId`,
    arrayMap(l -> l.2, links) AS `Links.SpanId`,
    arrayMap(l -> l.3, links) AS `Links.TraceState`,
    CAST(arrayMap(l -> l.4, links), 'Array(Map(LowCardinality(String), String))') AS `Links.Attributes`
FROM spans
COMMENT 'The spans in the shape of the ClickHouse exporter of the OpenTelemetry Collector';

CREATE OR REPLACE VIEW otel_traces_trace_id_ts
AS SELECT trace_id AS TraceId, min(first_start) AS Start, max(last_start) AS End
FROM trace_index
WHERE trace_id NOT IN (SELECT trace_id FROM deleted_traces)
GROUP BY trace_id
COMMENT 'The seconds in which the first and the last span of each trace start';

CREATE OR REPLACE VIEW mastra_traces
(
    id String COMMENT 'The id of the span',
    parentSpanId Nullable(String) COMMENT 'NULL for a root',
    name LowCardinality(String),
    traceId String,
    scope LowCardinality(String) COMMENT 'The library that made the span',
    kind UInt8 COMMENT 'Not the numbers of OTLP: INTERNAL 0, CLIENT 1, SERVER 2, PRODUCER 3, CONSUMER 4',
    attributes String COMMENT 'A JSON object, with typed values',
    status String COMMENT 'JSON with a message and a code that is not that of OTLP: UNSET 0, ERROR 1, OK 2',
    events String COMMENT 'A JSON list',
    links String COMMENT 'A JSON list',
    other String COMMENT 'JSON with the dropped counts, the library, the trace state and the flags',
    startTime UInt64 COMMENT 'Nanoseconds since 1970',
    endTime UInt64 COMMENT 'Nanoseconds since 1970',
    createdAt DateTime64(3, 'UTC') COMMENT 'When spanhouse received it'
)
AS WITH
    -- One code for each attribute: the codes within an array or a map are left out.
    codes -> arrayFilter(
        (code, depth) -> depth = 0,
        splitByString('', codes),
        arrayCumSum(arrayMap(code -> (code IN ('[', '{')) - (code IN (']', '}')), splitByString('', codes)))
    ) AS outer_codes,
    (texts, codes) -> '{' || arrayStringConcat(arrayMap(
        (key, text, code) -> toJSONString(key) || ':' || multiIf(
            code = 'n', 'null',
            code IN ('i', 'd', 'b', ']', '}') AND text NOT IN ('NaN', 'Infinity', '-Infinity'), text,
            toJSONString(text)),
        mapKeys(texts), mapValues(texts), arrayResize(outer_codes(codes), length(texts), 's')), ',') || '}' AS typed_json,
    document -> typed_json(JSONExtract(document, 'attributes', 'Map(String, String)'), JSONExtractString(document, 'types')) AS attributes_of
SELECT
    lower(hex(span_id)) AS id,
    if(empty(parent_span_id), NULL, lower(hex(parent_span_id))) AS parentSpanId,
    name,
    trace_id AS traceId,
    JSONExtractString(r.scope, 'name') AS scope,
    [0, 0, 2, 1, 3, 4][toInt8(r.kind) + 1] AS kind,
    typed_json(CAST(r.attributes, 'Map(String, String)'), CAST(attribute_types, 'String')) AS attributes,
    '{"code":' || ['0', '2', '1'][toInt8(r.status) + 1]
        || if(status_message = '', '', ',"message":' || toJSONString(status_message)) || '}' AS status,
    '[' || arrayStringConcat(arrayMap(e -> '{"name":' || toJSONString(JSONExtractString(e, 'name'))
        || ',"timeUnixNano":"' || toString(JSONExtractUInt(e, 'timeUnixNano'))
        || '","attributes":' || attributes_of(e) || '}', JSONExtractArrayRaw(r.events)), ',') || ']' AS events,
    '[' || arrayStringConcat(arrayMap(l -> '{"traceId":"' || JSONExtractString(l, 'traceId')
        || '","spanId":"' || JSONExtractString(l, 'spanId')
        || '","attributes":' || attributes_of(l) || '}', JSONExtractArrayRaw(r.links)), ',') || ']' AS links,
    '{"droppedAttributesCount":' || toString(JSONExtractUInt(extra, 'dropped', 1))
        || ',"droppedEventsCount":' || toString(JSONExtractUInt(extra, 'dropped', 2))
        || ',"droppedLinksCount":' || toString(JSONExtractUInt(extra, 'dropped', 3))
        || ',"instrumentationLibrary":' || toJSONString(CAST(JSONExtractString(r.scope, 'name'), 'String'))
        || ',"traceState":' || toJSONString(JSONExtractString(extra, 'traceState'))
        || ',"flags":' || toString(flags) || '}' AS other,
    if(JSONHas(extra, 'times'), JSONExtractUInt(extra, 'times', 1), toUInt64(toUnixTimestamp64Nano(start_time))) AS startTime,
    if(JSONHas(extra, 'times'), JSONExtractUInt(extra, 'times', 2), startTime + duration_ns) AS endTime,
    fromUnixTimestamp64Milli(toInt64(intDiv(bitAnd(version, 0x1FFFFFFFFFFFFFFF), 1000)), 'UTC') AS createdAt
FROM whole_spans AS r
COMMENT 'The spans in the shape of the Traces table of Mastra';
