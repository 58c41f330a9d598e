CREATE OR REPLACE VIEW metrics
(
    name LowCardinality(String) COMMENT 'The name of the metric. Comparing it with a constant uses an index',
    time DateTime64(9, 'UTC') COMMENT 'By the clock of the sender. A range on it uses an index',
    start_time DateTime64(9, 'UTC') COMMENT 'Since when the point counts, or 1970 if that is unknown',
    kind Enum8('gauge' = 5, 'sum' = 7, 'histogram' = 9, 'exponential_histogram' = 10, 'summary' = 11) COMMENT 'Decides which columns have values',
    temporality Enum8('unspecified' = 0, 'delta' = 1, 'cumulative' = 2) COMMENT 'Add up the points of a delta, and subtract those of a cumulative series',
    is_monotonic Bool COMMENT 'A sum that only grows, which is a counter',
    unit LowCardinality(String) COMMENT 'Such as s, By or {token}',
    description LowCardinality(String) COMMENT 'Of the metric',
    series UInt64 COMMENT 'A hash of the metric, its attributes, its resource and its scope',
    service LowCardinality(String) COMMENT 'The service.name of the resource, or unknown_service',
    attributes Map(String, String) COMMENT 'Values as text, arrays and maps as JSON, bytes as base64',
    value Nullable(Float64) COMMENT 'Of a gauge or a sum',
    int_value Nullable(Int64) COMMENT 'The same exactly, if it was sent as an integer',
    count UInt64 COMMENT 'How many values a histogram or a summary has seen',
    sum Nullable(Float64) COMMENT 'Of those values',
    min Nullable(Float64) COMMENT 'Of the values of a histogram',
    max Nullable(Float64) COMMENT 'Of the values of a histogram',
    bounds Array(Float64) COMMENT 'The upper ends of the buckets of a histogram, but for the last',
    bucket_counts Array(UInt64) COMMENT 'Of a histogram, or of the positive buckets of an exponential one',
    scale Int32 COMMENT 'Each exponential bucket ends at pow(2, pow(2, -scale)) times its start',
    positive_offset Int32 COMMENT 'The index of the first of bucket_counts',
    negative_offset Int32 COMMENT 'The index of the first of negative_counts',
    negative_counts Array(UInt64) COMMENT 'Of the negative buckets of an exponential histogram',
    zero_count UInt64 COMMENT 'Of the values within zero_threshold of zero',
    zero_threshold Float64 COMMENT 'Of an exponential histogram',
    quantiles Array(Tuple(quantile Float64, value Float64)) COMMENT 'Of a summary',
    exemplars Array(Tuple(time DateTime64(9, 'UTC'), value Float64, trace_id String, span_id String, attributes Map(String, String))) COMMENT 'Single measurements, with the spans in which they were made',
    flags UInt32 COMMENT 'The flags of OTLP: 1 marks a point without a value',
    metadata Map(String, String) COMMENT 'Of the metric',
    resource_attributes Map(String, String) COMMENT 'Of the process that sent it',
    scope_name LowCardinality(String) COMMENT 'The library that made it',
    scope_version LowCardinality(String) COMMENT 'The version of that library',
    scope_attributes Map(String, String) COMMENT 'Of that library',
    received_day Date COMMENT 'By the clock of spanhouse'
)
AS SELECT
    name,
    time,
    fromUnixTimestamp64Nano(toInt64(least(start_nanos, 9223372036854775807)), 'UTC') AS start_time,
    kind,
    CAST(if(r.temporality IN (1, 2), r.temporality, 0), 'Enum8(\'unspecified\' = 0, \'delta\' = 1, \'cumulative\' = 2)') AS temporality,
    is_monotonic,
    unit,
    description,
    series,
    service,
    JSONExtract(CAST(labels, 'String'), 'attributes', 'Map(String, String)') AS attributes,
    multiIf(bitTest(present, 0), toFloat64(r.int_value), bitTest(present, 1), double_value, NULL) AS value,
    if(bitTest(present, 0), r.int_value, NULL) AS int_value,
    observations AS count,
    if(bitTest(present, 2), double_value, NULL) AS sum,
    if(bitTest(present, 3), minimum, NULL) AS min,
    if(bitTest(present, 4), maximum, NULL) AS max,
    if(kind = 'summary', [], r.bounds) AS bounds,
    bucket_counts,
    scale,
    positive_offset,
    negative_offset,
    negative_counts,
    zero_count,
    zero_threshold,
    arrayZip(arrayResize(r.bounds, length(quantile_values)), quantile_values) AS quantiles,
    arrayMap(e -> (fromUnixTimestamp64Nano(toInt64(least(e.1, 9223372036854775807)), 'UTC'), e.2 + e.3, e.4, e.5, e.6),
        JSONExtract(r.exemplars, 'Array(Tuple(timeUnixNano UInt64, asInt Int64, asDouble Float64, traceId String, spanId String, filteredAttributes Map(String, String)))')) AS exemplars,
    flags,
    JSONExtract(CAST(r.metadata, 'String'), 'attributes', 'Map(String, String)') AS metadata,
    JSONExtract(CAST(resource, 'String'), 'attributes', 'Map(String, String)') AS resource_attributes,
    JSONExtractString(scope, 'name') AS scope_name,
    JSONExtractString(scope, 'version') AS scope_version,
    JSONExtract(CAST(scope, 'String'), 'attributes', 'Map(String, String)') AS scope_attributes,
    received_day
FROM metric_rows AS r FINAL
WHERE r.trace_id NOT IN (SELECT trace_id FROM deleted_traces)
SETTINGS do_not_merge_across_partitions_select_final = 0
COMMENT 'Each data point once, of all five kinds of metric';

CREATE OR REPLACE VIEW metric_collector_columns
AS WITH JSONExtract(r.exemplars, 'Array(Tuple(timeUnixNano UInt64, asInt Int64, asDouble Float64, traceId String, spanId String, filteredAttributes Map(String, String)))') AS examples
SELECT
    kind,
    CAST(mapSort(JSONExtract(CAST(resource, 'String'), 'attributes', 'Map(String, String)')), 'Map(LowCardinality(String), String)') AS ResourceAttributes,
    JSONExtractString(CAST(resource, 'String'), 'schemaUrl') AS ResourceSchemaUrl,
    JSONExtractString(CAST(scope, 'String'), 'name') AS ScopeName,
    JSONExtractString(CAST(scope, 'String'), 'version') AS ScopeVersion,
    CAST(mapSort(JSONExtract(CAST(scope, 'String'), 'attributes', 'Map(String, String)')), 'Map(LowCardinality(String), String)') AS ScopeAttributes,
    toUInt32(JSONExtractUInt(CAST(scope, 'String'), 'droppedAttributesCount')) AS ScopeDroppedAttrCount,
    JSONExtractString(CAST(scope, 'String'), 'schemaUrl') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    CAST(description, 'String') AS MetricDescription,
    CAST(unit, 'String') AS MetricUnit,
    CAST(mapSort(JSONExtract(CAST(labels, 'String'), 'attributes', 'Map(String, String)')), 'Map(LowCardinality(String), String)') AS Attributes,
    toDateTime(least(intDiv(start_nanos, 1000000000), 4294967295), 'UTC') AS StartTimeUnix,
    toDateTime(time, 'UTC') AS TimeUnix,
    if(bitTest(present, 0), toFloat64(int_value), double_value) AS Value,
    observations AS Count,
    double_value AS Sum,
    minimum AS Min,
    maximum AS Max,
    bucket_counts AS BucketCounts,
    bounds AS ExplicitBounds,
    scale AS Scale,
    zero_count AS ZeroCount,
    positive_offset AS PositiveOffset,
    negative_offset AS NegativeOffset,
    negative_counts AS NegativeBucketCounts,
    quantile_values AS QuantileValues,
    CAST(arrayMap(e -> mapSort(e.6), examples), 'Array(Map(LowCardinality(String), String))') AS ExemplarAttributes,
    arrayMap(e -> toDateTime(least(intDiv(e.1, 1000000000), 4294967295), 'UTC'), examples) AS ExemplarTimes,
    arrayMap(e -> e.2 + e.3, examples) AS ExemplarValues,
    arrayMap(e -> leftPad(e.5, 16, '0'), examples) AS ExemplarSpanIds,
    arrayMap(e -> leftPad(e.4, 32, '0'), examples) AS ExemplarTraceIds,
    flags AS Flags,
    temporality AS AggregationTemporality,
    is_monotonic AS IsMonotonic
FROM metric_rows AS r FINAL
WHERE r.trace_id NOT IN (SELECT trace_id FROM deleted_traces)
SETTINGS do_not_merge_across_partitions_select_final = 0
COMMENT 'Internal: the columns from which the otel_metrics views choose';

CREATE OR REPLACE VIEW otel_metrics_gauge
AS SELECT
    ResourceAttributes, ResourceSchemaUrl, ScopeName, ScopeVersion, ScopeAttributes, ScopeDroppedAttrCount,
    ScopeSchemaUrl, ServiceName, MetricName, MetricDescription, MetricUnit, Attributes, StartTimeUnix, TimeUnix,
    Value, Flags,
    ExemplarAttributes AS `Exemplars.FilteredAttributes`, ExemplarTimes AS `Exemplars.TimeUnix`,
    ExemplarValues AS `Exemplars.Value`, ExemplarSpanIds AS `Exemplars.SpanId`, ExemplarTraceIds AS `Exemplars.TraceId`
FROM metric_collector_columns
WHERE kind = 'gauge'
COMMENT 'The gauges in the shape of the ClickHouse exporter of the OpenTelemetry Collector';

CREATE OR REPLACE VIEW otel_metrics_sum
AS SELECT
    ResourceAttributes, ResourceSchemaUrl, ScopeName, ScopeVersion, ScopeAttributes, ScopeDroppedAttrCount,
    ScopeSchemaUrl, ServiceName, MetricName, MetricDescription, MetricUnit, Attributes, StartTimeUnix, TimeUnix,
    Value, Flags,
    ExemplarAttributes AS `Exemplars.FilteredAttributes`, ExemplarTimes AS `Exemplars.TimeUnix`,
    ExemplarValues AS `Exemplars.Value`, ExemplarSpanIds AS `Exemplars.SpanId`, ExemplarTraceIds AS `Exemplars.TraceId`,
    AggregationTemporality, IsMonotonic
FROM metric_collector_columns
WHERE kind = 'sum'
COMMENT 'The sums in the shape of the ClickHouse exporter of the OpenTelemetry Collector';

CREATE OR REPLACE VIEW otel_metrics_histogram
AS SELECT
    ResourceAttributes, ResourceSchemaUrl, ScopeName, ScopeVersion, ScopeAttributes, ScopeDroppedAttrCount,
    ScopeSchemaUrl, ServiceName, MetricName, MetricDescription, MetricUnit, Attributes, StartTimeUnix, TimeUnix,
    Count, Sum, BucketCounts, ExplicitBounds,
    ExemplarAttributes AS `Exemplars.FilteredAttributes`, ExemplarTimes AS `Exemplars.TimeUnix`,
    ExemplarValues AS `Exemplars.Value`, ExemplarSpanIds AS `Exemplars.SpanId`, ExemplarTraceIds AS `Exemplars.TraceId`,
    Flags, Min, Max, AggregationTemporality
FROM metric_collector_columns
WHERE kind = 'histogram'
COMMENT 'The histograms in the shape of the ClickHouse exporter of the OpenTelemetry Collector';

CREATE OR REPLACE VIEW otel_metrics_exponential_histogram
AS SELECT
    ResourceAttributes, ResourceSchemaUrl, ScopeName, ScopeVersion, ScopeAttributes, ScopeDroppedAttrCount,
    ScopeSchemaUrl, ServiceName, MetricName, MetricDescription, MetricUnit, Attributes, StartTimeUnix, TimeUnix,
    Count, Sum, Scale, ZeroCount, PositiveOffset, BucketCounts AS PositiveBucketCounts, NegativeOffset, NegativeBucketCounts,
    ExemplarAttributes AS `Exemplars.FilteredAttributes`, ExemplarTimes AS `Exemplars.TimeUnix`,
    ExemplarValues AS `Exemplars.Value`, ExemplarSpanIds AS `Exemplars.SpanId`, ExemplarTraceIds AS `Exemplars.TraceId`,
    Flags, Min, Max, AggregationTemporality
FROM metric_collector_columns
WHERE kind = 'exponential_histogram'
COMMENT 'The exponential histograms in the shape of the ClickHouse exporter of the OpenTelemetry Collector';

CREATE OR REPLACE VIEW otel_metrics_summary
AS SELECT
    ResourceAttributes, ResourceSchemaUrl, ScopeName, ScopeVersion, ScopeAttributes, ScopeDroppedAttrCount,
    ScopeSchemaUrl, ServiceName, MetricName, MetricDescription, MetricUnit, Attributes, StartTimeUnix, TimeUnix,
    Count, Sum, ExplicitBounds AS `ValueAtQuantiles.Quantile`, QuantileValues AS `ValueAtQuantiles.Value`, Flags
FROM metric_collector_columns
WHERE kind = 'summary'
COMMENT 'The summaries in the shape of the ClickHouse exporter of the OpenTelemetry Collector';
