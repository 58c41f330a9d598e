CREATE OR REPLACE VIEW priced_model_calls
AS WITH
    -- The JSON of genai::Prices. Hex, because a view's parameter is not escaped again for other shards.
    if({prices:String} = '',
        assumeNotNull((SELECT argMax(value, written_at) FROM usage_notes WHERE name = 'prices')),
        unhex({prices:String})) AS price_settings,
    JSONExtractString(price_settings, 'currency') IN ('', 'USD') AS is_in_dollars,
    arrayFirstIndex(
        priced -> priced = model OR (endsWith(priced, '*') AND startsWith(model, left(priced, -1))),
        JSONExtract(price_settings, 'models', 'Array(String)')) AS price,
    JSONExtract(price_settings, 'rates', 'Array(Tuple(Float64, Float64, Float64, Float64))')[price] AS rate
SELECT
    trace_id,
    if(reinterpretAsUInt64(r.span_id) = 0, '', lower(hex(r.span_id))) AS span_id,
    start_time,
    duration_ns / 1e6 AS duration_ms,
    CAST(r.service, 'String') AS service,
    CAST(r.operation, 'String') AS operation,
    CAST(r.provider, 'String') AS provider,
    CAST(r.model, 'String') AS model,
    CAST(r.agent, 'String') AS agent,
    thread_id,
    user_id,
    input_tokens,
    output_tokens,
    cache_read_tokens,
    cache_write_tokens,
    reasoning_tokens,
    multiIf(
        -- A call of which only the cost is known cannot be priced by its tokens.
        price > 0 AND (input_tokens + output_tokens > 0 OR ifNull(reported_cost, 0) = 0),
        (rate.1 * (toInt64(input_tokens) - cache_read_tokens - cache_write_tokens)
            + rate.2 * cache_read_tokens + rate.3 * cache_write_tokens + rate.4 * output_tokens) / 1e6,
        is_in_dollars, coalesce(reported_cost, list_cost),
        NULL) AS cost
FROM model_call_rows AS r FINAL
WHERE counts AND trace_id NOT IN (SELECT trace_id FROM deleted_traces)
    AND start_time >= fromUnixTimestamp64Nano(toInt64({since:UInt32}) * 1000000000, 'UTC')
    AND start_time <= fromUnixTimestamp64Nano(toInt64({until:UInt32}) * 1000000000 - 1, 'UTC')
-- Small blocks, because the search for a price copies the list of models for every row.
SETTINGS do_not_merge_across_partitions_select_final = 0, max_block_size = 8192
COMMENT 'Internal: model_usage_between at the given prices, or else at those that a server last noted';

CREATE OR REPLACE VIEW model_usage_between
AS SELECT * FROM {database}.priced_model_calls(since = {since:UInt32}, until = {until:UInt32}, prices = '')
COMMENT 'model_usage for the calls that start from since and before until, in Unix seconds';

CREATE OR REPLACE VIEW model_usage
(
    trace_id String COMMENT '32 lower-case hex digits. Empty for a log event outside any trace',
    span_id String COMMENT 'The span that reported these tokens, or in which a log event did',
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
    reasoning_tokens UInt32 COMMENT 'Part of the output',
    cost Nullable(Float64) COMMENT 'In the currency of the settings. NULL for a call that has no price'
)
AS SELECT * FROM {database}.priced_model_calls(since = 0, until = 4294967295, prices = '')
COMMENT 'Each model call once, with tokens and a cost that are safe to add up';
