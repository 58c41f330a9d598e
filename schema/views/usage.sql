CREATE OR REPLACE VIEW model_usage_between
AS WITH
    -- values[place] for each of places, all below 2^21. It sorts the questions in among the answers,
    -- because a lambda that indexed the array would get a copy of it for every element.
    (values, places) -> arraySort(arrayConcat(
        arrayMap((place, value) -> bitShiftLeft(toUInt64(place), 42) + value, arrayEnumerate(values), values),
        arrayMap((place, asker) -> bitShiftLeft(toUInt64(place), 42) + bitShiftLeft(toUInt64(asker), 21), places, arrayEnumerate(places))
    )) AS mixed,
    (sorted, skip) -> arrayMap(packed -> toUInt32(packed % 0x200000), arraySlice(arraySort(arrayMap(
        (own, answer) -> bitAnd(own, 0x3FFFFE00000) + answer % 0x200000,
        sorted, arrayFill(packed -> bitAnd(packed, 0x3FFFFE00000) = 0, sorted)
    )), skip + 1)) AS answers,
    (values, places) -> answers(mixed(values, places), length(values)) AS at,
    -- The place of the nearest marked span at or above each. Every round doubles the reach.
    (up, marks, is_needed) -> arrayFold(
        (jumps, round) -> at(jumps, jumps),
        range(if(is_needed, toUInt8(ceil(log2(length(up)))), 0)),
        arrayMap((place, parent, mark) -> toUInt32(if(mark, place, parent)), arrayEnumerate(up), up, marks)
    ) AS nearest,
    trace_ids AS (
        SELECT trace_id FROM span_rows
        WHERE has_usage AND start_time >= toDateTime({since:UInt32}) AND start_time < toDateTime({until:UInt32})
    ),
    current_spans AS (
        SELECT trace_id, span_id, argMax(CAST(
            (start_time, span_id, parent_span_id, has_usage, agent, thread_id, user_id, duration_ns, service, operation,
             provider, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens),
            'Tuple(start_time DateTime64(9, \'UTC\'), id FixedString(8), parent FixedString(8), has_usage UInt8, agent String,
                thread_id String, user_id String, duration_ns UInt64, service String, operation String, provider String,
                model String, input UInt32, output UInt32, cache_read UInt32, cache_write UInt32, reasoning UInt32)'
        ), version) AS span
        FROM span_rows
        WHERE (toStartOfFiveMinutes(start_time), trace_id) IN (
            SELECT toStartOfFiveMinutes(first_start), trace_id FROM trace_index
            WHERE trace_id IN trace_ids AND trace_id NOT IN (SELECT trace_id FROM deleted_traces))
        GROUP BY trace_id, span_id
    ),
    -- One place past the last span stands for no parent.
    traces AS (
        SELECT
            trace_id,
            groupArray(span) AS members,
            argMinIf(span.thread_id, (span.start_time, span.id), span.thread_id != '') AS first_thread,
            argMinIf(span.user_id, (span.start_time, span.id), span.user_id != '') AS first_user,
            toUInt32(length(members) + 1) AS nobody,
            arrayPushBack(arrayMap(
                (parent, place) -> if(parent = place, nobody, least(parent, nobody)),
                arraySlice(arrayEnumerateDense(arrayConcat(members.id, members.parent)), nobody), arrayEnumerate(members)
            ), nobody) AS up,
            arrayPushBack(members.has_usage, 0) AS reports,
            arrayPushBack(members.agent, '') AS agents
        FROM current_spans GROUP BY trace_id
    ),
    resolved AS (
        SELECT
            trace_id, members, first_thread, first_user,
            arrayFilter((place, own) -> own, at(nearest(up, reports, arraySum(reports) > 1), up), reports) AS repeating,
            arraySlice(arrayEnumerateUniq(arrayConcat(repeating, arrayEnumerate(members))), length(repeating) + 1) AS mentions,
            arrayDistinct(agents) AS agent_names,
            arrayPopBack(at(arrayEnumerateDense(agents), nearest(up, arrayMap(name -> name != '', agents),
                length(agent_names) > 1 AND arrayExists((name, own) -> own AND name = '', agents, reports)))) AS agent_numbers,
            arrayMap((member, mention) -> member.has_usage AND mention = 1, members, mentions) AS counts
        FROM traces
    )
SELECT
    trace_id,
    lower(hex(call.id)) AS span_id,
    call.start_time AS start_time,
    call.duration_ns / 1e6 AS duration_ms,
    call.service AS service,
    call.operation AS operation,
    call.provider AS provider,
    call.model AS model,
    agent_names[agent_number] AS agent,
    if(call.thread_id = '', first_thread, call.thread_id) AS thread_id,
    if(call.user_id = '', first_user, call.user_id) AS user_id,
    call.input AS input_tokens,
    call.output AS output_tokens,
    call.cache_read AS cache_read_tokens,
    call.cache_write AS cache_write_tokens,
    call.reasoning AS reasoning_tokens
FROM resolved
ARRAY JOIN
    arrayFilter((member, counted) -> counted, members, counts) AS call,
    arrayFilter((number, counted) -> counted, agent_numbers, counts) AS agent_number
WHERE call.start_time >= toDateTime({since:UInt32}) AND call.start_time < toDateTime({until:UInt32})
COMMENT 'model_usage for the calls that start from since and before until, in Unix seconds. It reads only their traces';

CREATE OR REPLACE VIEW model_usage
(
    trace_id String COMMENT '32 lower-case hex digits',
    span_id String COMMENT 'The span that reported these tokens',
    start_time DateTime64(9, 'UTC') COMMENT 'Of that span',
    duration_ms Float64 COMMENT 'Of that span',
    service String COMMENT 'Of that span',
    operation String COMMENT 'Such as chat or embeddings',
    provider String COMMENT 'Who serves the model',
    model String COMMENT 'The model that answered, or else the one asked for',
    agent String COMMENT 'As the span names it, or else its nearest ancestor that does',
    thread_id String COMMENT 'As the span names it, or else the earliest span of the trace that does',
    user_id String COMMENT 'In the same manner',
    input_tokens UInt32 COMMENT 'Includes the reads and writes of the cache',
    output_tokens UInt32 COMMENT 'Includes reasoning',
    cache_read_tokens UInt32 COMMENT 'Part of the input',
    cache_write_tokens UInt32 COMMENT 'Part of the input',
    reasoning_tokens UInt32 COMMENT 'Part of the output'
)
AS SELECT * FROM {database}.model_usage_between(since = 0, until = 4294967295)
COMMENT 'Tokens that are safe to add up: each span once, and none that has usage below it';
